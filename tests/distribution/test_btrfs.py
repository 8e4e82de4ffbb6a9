# SPDX-License-Identifier: Apache-2.0
"""Btrfs can show or copy a whole subvolume in one ioctl."""

import os
import struct

import pytest
from file_calls import mounted, open_error
from probes import Buffer
from sites import SECRET, TRUSTED, row

MARKER, NAME = "P-1042,asthma", "P-1042-has-asthma"
TREE_SEARCH, INO_LOOKUP, INO_PATHS = 0xD0009411, 0xD0009412, 0xC0389423
SUBVOL_INFO, SUBVOL_ROOTREF, INO_LOOKUP_USER = 0x81F8943C, 0xD000943D, 0xD000943E
ENCODED_READ = 0x80809440


@pytest.fixture(scope="module")
def guest_options():
    return {"file_system": "btrfs"}


def subvolume(site):
    """It has a public file, and a folder of records that is labelled if that can be done."""
    path = f"/srv/volume{site.unique()}"
    site.guest.run(
        f"btrfs subvolume create {path} && cd {path} && echo open >public && "
        f"mkdir -p records/{NAME} && echo {MARKER} >records/{NAME}/file && sync"
    )
    inode = int(site.guest.run(f"stat -c %i {path}/records/{NAME}").stdout)
    if site.guest.options.has_citadel:
        site.guest.run(f"citadel label -r --add {SECRET} {path}/records")
    return path, inode


def test_a_snapshot_has_the_labels_of_its_original(site):
    path, _ = subvolume(site)
    site.guest.run(f"btrfs subvolume snapshot {path} {path}.copy")
    records = f"{path}.copy/records/{NAME}/file"
    assert site.root.read_file(f"{path}.copy/public") == b"open\n"
    assert open_error(site.root, records) == "EACCES"
    assert site.process(SECRET).read_file(records) == f"{MARKER}\n".encode()
    site.guest.run(f"btrfs subvolume delete {path}.copy")


def test_a_snapshot_keeps_its_labels_when_it_is_mounted_by_itself(site):
    path, _ = subvolume(site)
    with mounted(site, "btrfs", f"subvol={os.path.basename(path)}", source="/dev/vda") as top:
        assert open_error(site.root, f"{top}/public") is None
        assert open_error(site.root, f"{top}/records") == "EACCES"


def test_a_labelled_process_cannot_make_a_snapshot(site):
    path, _ = subvolume(site)
    command = f"btrfs subvolume snapshot {path} {path}/records/copy"
    assert site.guest.run(f"citadel run --secrecy {SECRET} -- {command}", check=False).status
    assert open_error(site.process(SECRET), f"{path}/records/copy") == "ENOENT"


def test_send_is_refused(site, bare):
    def send(where):
        path, _ = subvolume(where)
        where.guest.run(f"btrfs subvolume snapshot -r {path} {path}.copy")
        return where.guest.run(f"btrfs send {path}.copy", check=False)

    assert MARKER in send(bare).stdout
    refused = send(site)
    assert (bool(refused.status), MARKER in refused.stdout) == (True, False)
    assert "could reach other files" in site.guest.run("citadel why").stdout


def search(root, fd, _inode):
    """Every record of this subvolume: a small file's data is among them."""
    every = struct.pack("3Q", 0, 2**64 - 1, 0)
    found = Buffer(struct.pack("Q16s16s16s3I4028x", 0, every, every, every, 0, 255, 100))
    root.call("ioctl", fd, TREE_SEARCH, found)
    return found.data


def look_up(root, fd, inode):
    found = Buffer(struct.pack("2Q4080x", 0, inode))
    root.call("ioctl", fd, INO_LOOKUP, found)
    return found.data


def paths(root, fd, inode):
    found = root.call("mmap", 0, 4096, 3, 0x22, -1, 0)
    root.call("ioctl", fd, INO_PATHS, struct.pack("2Q32xQ", inode, 4096, found))
    return root.peek(found, 4096)


@pytest.mark.parametrize("ask", [search, look_up, paths])
def test_names_cannot_be_read_from_its_records(site, bare, ask):
    def answer(where):
        (path, inode), root = subvolume(where), where.process()
        return ask(root, root.open(path), inode)

    assert NAME.encode() in answer(bare)
    with pytest.raises(PermissionError):
        answer(site)


@pytest.mark.parametrize("command", [SUBVOL_INFO, SUBVOL_ROOTREF, INO_LOOKUP_USER])
def test_where_a_subvolume_lies_is_not_told(site, bare, command):
    def error(where):
        root, (path, inode) = where.process(), subvolume(where)
        request = Buffer(struct.pack("Q4088x", inode))
        return root.error("ioctl", root.open(path), command, request)

    assert error(bare) in (None, "ENOENT")
    assert error(site) == "EPERM"


def test_what_was_cut_from_a_compressed_file_cannot_be_read(site, bare):
    def extent_size(where):
        root, path = where.process(), where.file()
        where.guest.run(
            f"btrfs property set {path} compression zlib && yes | head -c 65536 >{path} && "
            f"sync && truncate --size=4096 {path} && sync"
        )
        room = root.call("mmap", 0, 1 << 17, 3, 0x22, -1, 0)
        root.poke(room, struct.pack("2Q", room + 16, 1 << 16))
        request = Buffer(struct.pack("2Q112x", room, 1))
        root.call("ioctl", root.open(path), ENCODED_READ, request)
        return request.unpack("40xQ80x")[0]

    assert extent_size(bare) == 65536
    with pytest.raises(PermissionError):
        extent_size(site)


@pytest.mark.parametrize(
    "command",
    [
        "subvolume list /srv",
        "subvolume show {path}",
        "subvolume get-default /srv",
        "filesystem usage /srv",
        "filesystem df /srv",
        "filesystem defragment {path}/public",
        "filesystem resize max /srv",
        "device stats /srv",
        "property set {path} ro true",
        "scrub start -B /srv",
        "balance start -dusage=0 /srv",
    ],
)
def test_its_upkeep_works(site, command):
    path, _ = subvolume(site)
    assert "ERROR" not in site.guest.run(f"btrfs {command.format(path=path)}").stderr


def test_a_subvolume_is_listed_with_its_path_only_if_that_is_public(site):
    path, _ = subvolume(site)
    site.guest.run(f"mkdir -p {path}/a/b && btrfs subvolume create {path}/a/b/inner")
    assert "/a/b/inner\n" in site.guest.run("btrfs subvolume list /srv").stdout
    site.root.relabel(f"{path}/a", add=[SECRET])
    assert "/a/b/" not in site.guest.run("btrfs subvolume list /srv", check=False).stdout
    site.root.relabel(f"{path}/a", remove=[SECRET])


def test_a_subvolume_that_the_policy_names_cannot_be_deleted(site):
    path = f"/srv/named{site.unique()}"
    site.guest.run(f"btrfs subvolume create {path}")
    site.apply(row("paths", path=path, tag=TRUSTED))
    assert site.guest.run(f"btrfs subvolume delete {path}", check=False).status
    site.apply()
    site.root.relabel(path, remove=[TRUSTED])
    site.guest.run(f"btrfs subvolume delete {path}")
