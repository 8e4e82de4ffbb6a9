# SPDX-License-Identifier: Apache-2.0
"""The store's disk, really full, under a real kernel. The last test ends the site."""

import json
import os
from contextlib import contextmanager

import pytest
from library_calls import grant, log_entries, outcome, publish
from sites import ALICE, SECRET, Site, release, row
from tasks import error_of

STATE = "/var/lib/citadel"
# As root, so that it takes the blocks that ext4 keeps for root too.
FILL = f"""
for size in 256M 16M 1M 64K 4K 1K; do
    while fallocate -l $size $(mktemp {STATE}/filler.XXXXXX); do :; done
done 2>/dev/null; sync
"""
TAGS = [f"t{number}" for number in range(40)]


@pytest.fixture(scope="module")
def site(new_module_guest):
    return Site(new_module_guest())


@contextmanager
def full_disk(guest):
    guest.run(FILL)
    try:
        assert guest.run(f"echo x >{STATE}/filler.last", check=False).status
        yield
    finally:
        guest.run(f"rm {STATE}/filler.*; sync")


def monitor_status(guest):
    return json.loads(guest.run("citadel status --json").stdout)["monitor"]


def test_a_refusal_for_want_of_space_is_not_cached(site):
    site.apply(
        *(row("tags", name=tag) for tag in TAGS),
        *(grant("anyone", tag, "add", automatic=1) for tag in TAGS),
    )
    # Each read needs a label that is new to the store, which soon needs more of the disk.
    site.process(SECRET, uid=ALICE)
    paths = {site.file(tag): tag for tag in TAGS}
    with full_disk(site.guest):
        for path in paths:
            probe = site.process(SECRET, uid=ALICE)
            if error := error_of(probe.open, path):
                break
    assert error == "EACCES"
    probe.open(path)
    assert probe.label() == {SECRET, paths[path]}


def test_a_log_that_cannot_be_written_lets_nothing_out(site):
    out, source = site.directory(), site.file(SECRET, content=b"x")
    site.apply(release(f"directory:{out}"))
    alice, labelled = site.process(uid=ALICE), site.process(SECRET, uid=ALICE)
    files = alice.open(source, os.O_PATH), alice.open(copy := site.file(), os.O_WRONLY)
    site.guest.run(f"citadel status --check && chattr +i {STATE}/log")
    try:
        assert "the log cannot be written" in outcome(publish, alice, *files)
        assert "the log cannot be written" in outcome(site.root.relabel, source, remove=[SECRET])
        assert error_of(labelled.write_file, f"{out}/a", b"x") == "EACCES"
        assert (site.root.read_file(copy), site.root.label(source)) == (b"", {SECRET})
        assert "log          failing: " in site.guest.run("citadel status").stdout
        assert site.guest.run("citadel status --check", check=False).status == 1
    finally:
        site.guest.run(f"chattr -i {STATE}/log")
    site.guest.run("citadel log --export /tmp/log && citadel status --check")
    labelled.write_file(f"{out}/a", b"x")
    publish(alice, *files)
    assert site.root.read_file(copy) == b"x"


def test_the_owner_revokes_and_a_publication_outlasts_a_power_cut(site):
    out, source, copy = site.directory(), site.file(SECRET, content=b"x"), site.file()
    untagged = site.file(SECRET)
    with full_disk(site.guest):
        for _ in range(2):
            site.apply(release(f"directory:{out}"))
            probe = site.process(SECRET, uid=ALICE)
            probe.write_file(f"{out}/{site.unique()}", b"x")
            site.apply()
            assert error_of(probe.write_file, f"{out}/{site.unique()}", b"x") == "EACCES"
            site.guest.run("monitorctl restart")
        assert not monitor_status(site.guest)["log_problem"]
        alice = site.process(uid=ALICE)
        publish(alice, alice.open(source, os.O_PATH), alice.open(copy, os.O_WRONLY))
        site.root.relabel(untagged, remove=[SECRET])
        site.guest.power_off()
        site.guest.boot()
        found = log_entries(site, "--kind=publish", "--kind=removal", "-n2")
        assert [entry["kind"] for entry in found] == ["publish", "removal"]
        assert found[0]["object"] == source
    assert "But events were lost" in site.guest.run("citadel log --verify").stdout
