# SPDX-License-Identifier: Apache-2.0
"""Objects that look like a process's own, or like a copy, and are in fact shared."""

import os
import socket
import struct
from contextlib import suppress

import pytest
from channels import MARKER
from file_calls import PAGE, open_as, pread, read_all
from fuse_server import fuse
from probes import Buffer
from sites import ALICE, SECRET, TRUSTED, release
from sockets import address, bind, listen, receive, set_option, unix_address
from tasks import CLONE_NEWUSER, count_time, error_of

NAME = MARKER.decode()
EXT4_IOC_MOVE_EXT = 0xC028660F
PR_SET_KEEPCAPS = 8
each_label = pytest.mark.parametrize("tags", [(), (SECRET,)], ids=["unlabelled", "secret"])


def test_root_cannot_sample_a_labelled_process(site):
    target = site.process(SECRET).pid
    assert error_of(count_time, site.process(), site.process().pid) is None
    assert error_of(count_time, site.process(), target) == "EACCES"


@each_label
@pytest.mark.parametrize("name", ["projid_map", "uid_map"])
def test_the_id_maps_of_a_shared_namespace(site, tags, name):
    reader = site.process(uid=ALICE)
    reader.call("unshare", CLONE_NEWUSER)
    writer = reader.clone()
    fd = writer.open(f"/proc/self/{name}", os.O_WRONLY)
    # With other credentials than the file's, the check of capabilities is about nobody's own.
    writer.change(add=tags).call("prctl", PR_SET_KEEPCAPS, 1)
    assert error_of(writer.write, fd, b"4711 %d 1\n" % ALICE) == ("EPERM" if tags else None)
    assert (b"4711" in reader.read_file(f"/proc/self/{name}")) == (not tags)


@each_label
@pytest.mark.parametrize("way", ["read", "lseek"])
def test_text_left_in_a_shared_listing(site, tags, way):
    reader = site.process()
    fd = reader.open("/proc/net/unix")
    writer = reader.clone().change(add=tags)
    path = f"{site.directory(*tags)}/{NAME}"
    bind(writer, unix_address(path))
    offset = read_all(writer, "/proc/net/unix").index(path.encode())
    if way == "read":
        assert len(writer.read(fd, offset)) == offset
    else:
        writer.call("lseek", fd, offset, os.SEEK_SET)
    assert (MARKER in reader.read(fd, PAGE)) == (not tags)


@each_label
def test_the_options_of_a_socket_in_sock_diag(site, tags):
    size = 0x12340
    owner, reader = site.process(*tags), site.process()
    fd = bind(owner, address("0.0.0.0", 0), socket.SOCK_STREAM)
    set_option(owner, fd, socket.SOL_SOCKET, socket.SO_RCVBUF, size // 2)
    by_family, dump, memory_info, bound_inactive = 20, 0x301, 1 << 6, 1 << 13
    body = struct.pack("3BxI48x", socket.AF_INET, socket.IPPROTO_TCP, memory_info, bound_inactive)
    diag = reader.call("socket", socket.AF_NETLINK, socket.SOCK_DGRAM, 4)
    reader.write(diag, struct.pack("IHH8x", 16 + len(body), by_family, dump) + body)
    assert (struct.pack("I", size) in receive(reader, diag)) == (not tags)


@each_label
def test_the_name_of_a_socket_that_connects_under_a_release(site, tags):
    server, client = f"{site.directory()}/socket", site.process(*tags)
    site.apply(release(f"connect:{server}"))
    listen(site.process(), unix_address(server))
    fd = bind(client, unix_address(f"{site.directory(*tags)}/{NAME}"), socket.SOCK_STREAM)
    client.call("connect", fd, unix_address(server), len(unix_address(server)))
    assert (MARKER in read_all(site.process(), "/proc/net/unix")) == (not tags)


@pytest.mark.parametrize("tags", [(), (TRUSTED,)], ids=["unlabelled", "trusted"])
def test_swapping_extents_writes_to_the_donor(site, tags):
    process, path = site.process(), site.file(*tags, content=b"true".ljust(PAGE))
    donor = open_as(process, tags, path) if tags else process.open(path, os.O_RDWR)
    own = process.open(site.file(content=b"fake".ljust(PAGE)), os.O_RDWR)
    process.call("syncfs", own)
    move = Buffer(struct.pack("II4Q", 0, donor, 0, 0, 1, 0))
    assert process.error("ioctl", own, EXT4_IOC_MOVE_EXT, move) == ("EACCES" if tags else None)
    # Behind the page cache, the donor is left with blocks that read as zeros.
    process.call("fadvise64", donor, 0, 0, os.POSIX_FADV_DONTNEED)
    assert pread(process, donor).startswith(b"true" if tags else bytes(4))


@each_label
def test_a_file_handle_is_not_sent_to_a_fuse_server(site, tags):
    with fuse(site) as (server, path):
        process = site.process()
        fd = server.call(process, "open", f"{path}/file", os.O_RDONLY)
        handle = struct.pack("Ii3I", 12, 0x81, 0, 4711, 0)
        process.change(add=tags)
        with pytest.raises(OSError, match="denied" if tags else "Stale"):
            server.call(process, "open_by_handle_at", fd, handle, os.O_RDONLY)


@each_label
def test_reading_ahead_on_fuse_is_sent_out(site, tags):
    with fuse(site) as (server, path):
        process = site.process()
        fd = server.call(process, "open", f"{path}/file", os.O_RDONLY)
        process.change(add=tags)
        assert error_of(server.call, process, "readahead", fd, 0, PAGE) == (
            "EACCES" if tags else None
        )


def test_the_inode_that_anonymous_files_share_takes_no_value(site):
    writer, reader, state = site.process(SECRET), site.process(), Buffer(144)
    times = struct.pack("4q", 4711, 0, 4711, 0)
    writer.call("utimensat", writer.call("memfd_create", "own", 0), None, times, 0)
    with suppress(OSError):
        writer.call("utimensat", writer.call("eventfd2", 0, 0), None, times, 0)
    reader.call("fstat", reader.call("eventfd2", 0, 0), state)
    assert struct.pack("q", 4711) not in state.data
