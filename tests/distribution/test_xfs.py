# SPDX-License-Identifier: Apache-2.0
"""XFS has ioctls that name a file by a handle, and some that take two files."""

import os
import struct

import pytest
from file_calls import get_xattr, mounted, open_as, pread
from probes import Buffer, Struct
from sites import SECRET, Site

from citadel_vm import qemu

PATH_TO_HANDLE, OPEN_BY_HANDLE, READLINK_BY_HANDLE = 0xC0385869, 0xC038586B, 0xC038586C
ATTRMULTI_BY_HANDLE, EXCHANGE_RANGE = 0x4048587B, 0x40285881
ATTR_REMOVE, ATTR_SECURE, TO_EOF, HAS_EXCHANGE_RANGE = 3, 8, 1, 1 << 6
REQUEST = "IPIPIPP"


@pytest.fixture(scope="module")
def guest_options():
    return {"file_system": "xfs"}


def handle_of(root, path):
    handle, length = Buffer(64), Buffer(4)
    root.call(
        "ioctl",
        root.open("/srv"),
        PATH_TO_HANDLE,
        Struct(REQUEST, 0, path, 0, None, 0, handle, length),
    )
    return handle.data[: length.unpack("I")[0]]


def by_handle(root, command, path, out=None, more=("", ())):
    handle = handle_of(root, path)
    fields = (0, None, 0, handle, len(handle), out, struct.pack("I", 64), *more[1])
    return root.error("ioctl", root.open("/srv"), command, Struct(REQUEST + more[0], *fields))


def test_a_label_cannot_be_removed_by_a_handle(site, bare):
    def remove_label(root, path):
        operation = Struct("IiPPII", ATTR_REMOVE, 0, "citadel", None, 0, ATTR_SECURE)
        return by_handle(root, ATTRMULTI_BY_HANDLE, path, more=("IP", (1, operation)))

    path = site.file(SECRET)
    label = get_xattr(site.root, path)
    assert remove_label(site.process(), path) == "EPERM"
    assert get_xattr(site.root, path) == label

    path = bare.file()
    bare.root.call("setxattr", path, "security.citadel", label, len(label), 0)
    assert remove_label(bare.process(), path) is None
    assert bare.root.error("getxattr", path, "security.citadel", None, 0) == "ENODATA"


def test_nothing_is_opened_or_read_by_a_handle(site, bare):
    for where, error in ((bare, None), (site, "EPERM")):
        root, link = where.process(), f"{where.directory()}/link"
        root.call("symlink", "target", link)
        assert by_handle(root, OPEN_BY_HANDLE, where.file()) == error
        assert by_handle(root, READLINK_BY_HANDLE, link, Buffer(64)) == error


def test_inodes_cannot_be_listed(site, bare):
    command = "xfs_io -c bulkstat /srv"
    assert "bs_size" in bare.guest.run(command).stdout
    assert "bs_size" not in site.guest.run(command, check=False).stdout


@pytest.mark.parametrize(
    "command",
    ["xfs_info {top}", "xfs_growfs {top}", "xfs_bmap {path}", "xfs_io -c 'resvsp 0 1m' {path}"],
)
def test_its_upkeep_works(site, command):
    """The tools look for the disk by the name that it was mounted under."""
    with mounted(site, "xfs", source="/dev/vda") as top:
        assert site.guest.run(command.format(top=top, path=site.file(content=b"a"))).stderr == ""


@pytest.fixture
def exchanging(new_guest, tmp_path):
    """Debian 12's mkfs is older than the feature."""
    disk = tmp_path / "srv.img"
    qemu.make_disk(disk, "1G", "xfs")
    shown = qemu.run_tool("xfs_db", "-c", "sb 0", "-c", "print features_incompat", disk)
    features = int(shown.split()[-1], 0) | HAS_EXCHANGE_RANGE
    qemu.run_tool(
        "xfs_db", "-x", "-c", "sb 0", "-c", f"write -d features_incompat {features}", disk
    )
    return Site(new_guest(file_system="xfs", disks=tmp_path, cpus=1))


def test_a_secret_files_blocks_cannot_be_exchanged_with_a_public_ones(exchanging):
    site, root = exchanging, exchanging.process()

    def exchange(*tags):
        own = root.open(site.file(content=b"public"), os.O_RDWR)
        path = site.file(*tags, content=b"theirs")
        other = open_as(root, tags, path) if tags else root.open(path, os.O_RDWR)
        error = root.error("ioctl", own, EXCHANGE_RANGE, struct.pack("i28xQ", other, TO_EOF))
        return error, pread(root, own)

    assert exchange() == (None, b"theirs")
    assert exchange(SECRET) == ("EACCES", b"public")
