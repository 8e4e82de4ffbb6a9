# SPDX-License-Identifier: Apache-2.0
"""Label changes raced against mapping, lending and splicing. See file-races/file-race.c."""

import pytest
from file_calls import mounted
from sites import SECRET

from citadel_vm.guest import TEST_PROGRAMS


def race(site, rival, directory):
    command = [TEST_PROGRAMS / "file-race", rival, SECRET, f"{directory}/file"]
    won, lost, leaked = map(int, site.guest.run(command, user="alice", timeout=600).stdout.split())
    assert leaked == 0
    assert min(won, lost) >= 20, "the threads did not race"


@pytest.mark.parametrize("rival", ["mmap", "vmsplice", "zerocopy", "aio", "io_uring"])
def test_one_of_a_label_change_and_its_rival_fails(site, rival):
    race(site, rival, site.directory())


def test_splice_against_relabelling_on_ext4(site):
    race(site, "splice", site.directory())


def test_splice_against_relabelling_on_tmpfs(site):
    with mounted(site, "tmpfs") as directory:
        race(site, "splice", directory)
