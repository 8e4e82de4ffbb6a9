# SPDX-License-Identifier: Apache-2.0
"""Calls that look harmless, but carry a value of the caller's choice to others."""

import mmap
import os
import socket
import struct

import pytest
import sockets
from file_calls import PAGE, map_page, read_all
from probes import Buffer, Struct
from sites import SECRET
from tasks import wait_status

FSGETXATTR, FSSETXATTR = 0x801C581F, 0x401C5820
SCTP_CONNECTX3 = 111
MPOL_BIND, MPOL_F_STATIC_NODES, MPOL_F_ADDR = 2, 1 << 15, 2
NETLINK_CONNECTOR, PROCESS_EVENTS, LISTEN, EXITED = 11, 1, 1, 0x80000000

each_label = pytest.mark.parametrize("tags", [(), (SECRET,)], ids=["unlabelled", "secret"])


@each_label
def test_sctps_option_that_connects(site, tags):
    process, port = site.process(), sockets.new_port(site)
    kind = socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK
    listener, fd = (process.call("socket", socket.AF_INET, kind, socket.IPPROTO_SCTP) for _ in "ab")
    where = sockets.address("127.0.0.1", port)
    process.call("bind", listener, where, len(where))
    process.call("listen", listener, 1)
    if tags:
        process.change(add=tags)
    request = Struct("iiP", 0, len(where), where)
    error = process.error(
        "getsockopt", fd, socket.IPPROTO_SCTP, SCTP_CONNECTX3, request, struct.pack("i", 16)
    )
    assert (error == "EACCES") == bool(tags)
    assert (b" %d " % port in read_all(site.root, "/proc/net/sctp/assocs")) != bool(tags)


@each_label
def test_the_memory_policy_of_a_public_file(site, tags):
    path, nodes = site.file(content=bytes(PAGE), inside="/dev/shm"), struct.pack("Q", 0x4D34726B)
    job, reader = site.process(*tags), site.process()
    page = map_page(job, job.open(path), mmap.PROT_READ)
    job.call("mbind", page, PAGE, MPOL_BIND | MPOL_F_STATIC_NODES, nodes, 65, 0)
    seen, page = Buffer(256), map_page(reader, reader.open(path), mmap.PROT_READ)
    reader.call("get_mempolicy", None, seen, 2048, page, MPOL_F_ADDR)
    assert seen.data.startswith(nodes) != bool(tags)


@each_label
def test_an_exit_status_in_the_process_connector(site, tags):
    listener = site.process()
    fd = listener.call("socket", socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_CONNECTOR)
    listener.call("bind", fd, struct.pack("HHII", socket.AF_NETLINK, 0, 0, PROCESS_EVENTS), 12)
    listener.write(fd, struct.pack("IHHII4IHHI", 40, 3, 0, 0, 0, 1, 1, 0, 0, 4, 0, LISTEN))
    for process, code in ((site.process(*tags), 42), (site.process(), 43)):
        process.exit(code)
        wait_status(site.root, process)
    codes = set()
    while 43 not in codes:
        what, status = struct.unpack_from("36xI20xI", listener.read(fd))
        codes |= {status >> 8} if what == EXITED else set()
    assert (42 in codes) != bool(tags)


@each_label
def test_a_files_project(site, tags):
    """The quotas list the projects that have files."""
    job = site.process(*tags)
    fd, attributes = job.open(site.file(*tags), os.O_RDWR), Buffer(28)
    job.call("ioctl", fd, FSGETXATTR, attributes)
    assert job.error("ioctl", fd, FSSETXATTR, attributes.data) == ("EACCES" if tags else None)
