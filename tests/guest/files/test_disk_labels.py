# SPDX-License-Identifier: Apache-2.0
"""Labels on a disk that has been through other boots, one of them without Citadel."""

import os
from contextlib import closing

import pytest
from file_calls import XATTR, get_xattr, open_error, set_xattr
from sites import ALICE, OTHER, SECRET, TRUSTED, Site

FORGED = {
    "empty": b"",
    "short": b"\1" + b"i" * 15,
    "long": b"\1" + b"i" * 17,
    "later-version": b"\2" + b"i" * 16,
    "zero-id": b"\1" + bytes(16),
    "unknown-id": b"\1" + b"i" * 16,
}


@pytest.fixture(scope="module")
def rebooted(new_module_guest, tmp_path_factory):
    disks = tmp_path_factory.mktemp("disks")
    with closing(new_module_guest(disks=disks)) as guest:
        first = Site(guest)
        first.root.call("mkdir", "/srv/records", 0o777)
        first.root.relabel("/srv/records", add=[SECRET])
        first.process(SECRET).write_file("/srv/records/made", b"secret")
        first.root.write_file("/srv/trusted", b"honest")
        first.root.relabel("/srv/trusted", add=[TRUSTED])

    with closing(new_module_guest(disks=disks, lsm="lockdown")) as guest:
        root = Site(guest).root
        assert root.read_file("/srv/records/made") == b"secret"
        for name, value in FORGED.items():
            root.write_file(f"/srv/{name}", b"content")
            root.call("mkdir", f"/srv/{name}.d", 0o777)
            for path in (f"/srv/{name}", f"/srv/{name}.d"):
                assert set_xattr(root, path, value) is None
        root.write_file("/srv/plain", b"content")
    return Site(new_module_guest(disks=disks))


def test_labels_survive_a_reboot(rebooted):
    root = rebooted.root
    assert open_error(root, "/srv/records/made") == "EACCES"
    assert open_error(root, "/srv/trusted", os.O_WRONLY) == "EACCES"
    reader = rebooted.process(SECRET)
    assert reader.read_file("/srv/records/made") == b"secret"
    assert reader.label("/srv/records/made") == {SECRET}
    assert rebooted.process(TRUSTED).read_file("/srv/trusted") == b"honest"


@pytest.mark.parametrize("name", FORGED)
def test_a_label_that_makes_no_sense_is_refused_to_all(rebooted, name):
    path = f"/srv/{name}"
    for tags, uid in (((), 0), ((), ALICE), ((SECRET, OTHER), 0)):
        process = rebooted.process(*tags, uid=uid)
        assert process.read_file("/srv/plain") == b"content"
        assert open_error(process, path) == "EACCES"
        assert open_error(process, path, os.O_WRONLY) == "EACCES"
        assert open_error(process, f"{path}.d/inner") == "EACCES"
        assert process.error("removexattr", path, XATTR) == "EPERM"
    assert get_xattr(rebooted.root, path) == FORGED[name]
