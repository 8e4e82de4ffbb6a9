# SPDX-License-Identifier: Apache-2.0
"""Memory that the kernel can read later blocks a label change, however it came to be lent."""

import errno
import mmap
import socket
import struct

import lending
import pytest
from file_calls import PAGE, READ_WRITE
from probes import THREAD, Buffer, Refused
from sites import SECRET, release
from sockets import accept, address, connect, listen, message, new_port, set_option
from tasks import sysctl, wait_for_state, wait_until

SOL_XDP, XDP_UMEM_REG, AF_XDP = 283, 4, 44
MAP_HUGETLB, MADV_POPULATE_WRITE, HUGE = 0x40000, 23, 2 << 20


def memory(probe, kind):
    """The address of 2 MiB that are in use."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | (MAP_HUGETLB if kind == "hugetlb" else 0)
    start = probe.call("mmap", 0, 2 * HUGE, READ_WRITE, flags, -1, 0)
    start += -start % HUGE
    if kind == "transparent":
        probe.call("madvise", start, HUGE, mmap.MADV_HUGEPAGE)
    probe.call("madvise", start, HUGE, MADV_POPULATE_WRITE)
    return start


def may_change(process):
    try:
        process.change(add=[SECRET]).change(remove=[SECRET])
    except Refused as refusal:
        assert (refusal.errno, "pinned" in str(refusal)) == (errno.EBUSY, True)  # noqa: PT017
        return False
    return True


@pytest.mark.parametrize("kind", ["small", "transparent", "hugetlb"])
def test_memory_that_an_xdp_socket_has_pinned(site, kind):
    process = site.process()
    if process.error("socket", AF_XDP, socket.SOCK_RAW, 0) == "EAFNOSUPPORT":
        pytest.skip("the guest's kernel is built without CONFIG_XDP_SOCKETS")
    with sysctl(site, "vm/nr_hugepages", "2"):
        start, fd = memory(process, kind), process.call("socket", AF_XDP, socket.SOCK_RAW, 0)
        assert may_change(process)
        set_option(process, fd, SOL_XDP, XDP_UMEM_REG, struct.pack("QQI12x", start, PAGE, PAGE))
        assert not may_change(process)
        process.close(fd)
        wait_until(lambda: may_change(process))
        process.exit()


def test_memory_that_is_only_in_use_is_no_obstacle(site):
    """Threads leave new pages in their processors' batches, and a child shares the old ones."""
    process = site.process()
    threads = [process.clone(THREAD) for _ in range(4)]
    memory(process, "small")
    process.clone()
    for thread in threads:
        lending.own_page(thread, b"written")
    assert may_change(process)


class Stall:
    """A page whose first use waits until end()."""

    def __init__(self, probe):
        api, register, mode_missing = 0xC018AA3F, 0xC020AA00, 1
        self.page, self.fd = lending.own_page(probe), probe.call("userfaultfd", 0)
        probe.call("ioctl", self.fd, api, struct.pack("3Q", 0xAA, 0, 0))
        probe.call("ioctl", self.fd, register, struct.pack("4Q", self.page, PAGE, mode_missing, 0))
        self.handler = probe.clone(THREAD)

    def wait(self):
        self.handler.read(self.fd, 32)

    def end(self):
        self.handler.close(self.fd)


def tcp_pair(site, process):
    where = address("127.0.0.1", new_port(site))
    listener = listen(site.root, where)
    return connect(process, where), accept(site.root, listener)


def test_asking_for_zerocopy_counts_as_lending_before_the_socket_is_ready_for_it(site):
    """Another holder could make it ready between the check and the send."""
    process = site.process()
    fd, _ = tcp_pair(site, process)
    process.call("sendto", fd, b".", 1, 0, None, 0)
    assert may_change(process)
    process.call("sendto", fd, b".", 1, lending.MSG_ZEROCOPY, None, 0)
    with pytest.raises(Refused, match="MSG_ZEROCOPY"):
        process.change(add=[SECRET])


@pytest.mark.parametrize("tags", [(), (SECRET,)], ids=["unlabelled", "secret"])
def test_a_socket_that_is_made_ready_for_zerocopy_during_a_send(site, tags):
    """The send waits for the socket's lock, behind a holder who is stalled in a page fault."""
    site.apply(release("anywhere"))
    holder = site.process()
    fd, far = tcp_pair(site, holder)
    setter, job = holder.clone(), holder.clone().change(add=tags)
    page, observer = lending.own_page(job, b"harmless"), site.process(*tags)
    job.call("sendto", fd, b"-", 1, 0, None, 0)

    stall = Stall(holder)
    holder.start("sendto", fd, stall.page, 1, 0, None, 0)
    stall.wait()
    setter.start("setsockopt", fd, socket.SOL_SOCKET, lending.SO_ZEROCOPY, struct.pack("i", 1), 4)
    wait_for_state(site.root, setter.pid, "D")
    job.start("sendto", fd, page, 8, lending.MSG_ZEROCOPY, None, 0)
    wait_for_state(observer, job.pid, "D")
    stall.end()
    assert [probe.finish() for probe in (holder, setter, job)] == [1, 0, 8]

    # Only a send that lent its pages is reported in the error queue.
    assert site.root.read(far) == b"-\0harmless"
    flags = socket.MSG_ERRQUEUE | socket.MSG_DONTWAIT
    assert job.error("recvmsg", fd, message(Buffer(8)), flags) == ("EAGAIN" if tags else None)
