# SPDX-License-Identifier: Apache-2.0
"""Disks that version 0.1.0 wrote boot whole. ./release-disks says what is on them."""

import json
import subprocess
from pathlib import Path

import pytest

MEDICAL = "citadel run --secrecy medical --"


@pytest.fixture(scope="module")
def upgraded(new_module_guest, tmp_path_factory):
    disks = tmp_path_factory.mktemp("disks")
    archive = Path(__file__).with_name("release-0.1.0-disks.tar.xz")
    subprocess.run(["tar", "--extract", "--file", archive, "-C", disks], check=True)
    return new_module_guest(disks=disks, monitor="native")


def is_refused(guest, command, user):
    result = guest.run(command, user=user, check=False)
    return result.status != 0 and "Permission denied" in result.stderr


@pytest.mark.parametrize("path", ["records/applied", "records/made", "labelled"])
def test_a_file_keeps_its_secrecy_however_it_got_it(upgraded, path):
    command = f"cat /srv/{path}"
    assert is_refused(upgraded, command, "alice")
    assert upgraded.run(f"{MEDICAL} {command}", user="alice").stdout == f"{Path(path).name}\n"


def test_a_tag_that_was_made_at_run_time_keeps_its_name(upgraded):
    command = "cat /srv/customers/acme"
    assert is_refused(upgraded, command, "root")
    assert upgraded.run(f"citadel run --secrecy customer/acme -- {command}").stdout == "invoice\n"


def test_a_file_keeps_its_integrity(upgraded):
    assert is_refused(upgraded, "echo forged >/srv/vetted/file", "root")
    assert upgraded.read("/srv/vetted/file") == b"honest\n"


def test_the_kernel_knows_the_named_files_again(upgraded):
    copy = f"{MEDICAL} cp /srv/records/made /srv"
    assert is_refused(upgraded, f"{copy}/customers", "alice")
    upgraded.run(f"{copy}/outbox", user="alice")
    assert upgraded.read("/srv/outbox/made", user="bob") == b"made\n"
    upgraded.run("citadel status --check")


def test_the_log_is_whole_and_goes_on(upgraded):
    def applies():
        entries = map(json.loads, upgraded.run("citadel log --json").stdout.splitlines())
        return sum(entry["kind"] == "policy" for entry in entries)

    assert applies() == 1
    upgraded.run("citadel apply /srv/policy.sql")
    assert applies() == 2
    upgraded.run("citadel log --verify")
