# SPDX-License-Identifier: Apache-2.0
"""Asynchronous I/O, and whatever else uses a process's memory after a call has returned."""

import errno
import os
import struct

import lending
import pytest
from file_calls import PAGE, map_page, memfd, open_as, pread
from lending import Aio, Ring, own_page
from probes import THREAD, Buffer, Refused
from sites import ALICE, SECRET, TRUSTED, endorsement, release

from citadel_vm.guest import TEST_PROGRAMS

# Each with the error of a kernel that lacks it, and its name in a refused label change.
WAYS = [
    (lending.io_uring, errno.ENOSYS, "io_uring"),
    (lending.aio, errno.ENOSYS, "AIO"),
    (lending.vmsplice, errno.ENOSYS, "vmsplice"),
    (lending.zerocopy, errno.EOPNOTSUPP, "MSG_ZEROCOPY"),
    (lending.userfaultfd, errno.ENOSYS, "userfaultfd"),
    (lending.seccomp_listener, errno.EINVAL, "seccomp listener"),
]
each_engine = pytest.mark.parametrize("engine", [Ring, Aio])


def test_each_way_is_refused_to_labelled_processes(site):
    site.apply(release("anywhere"), endorsement("anywhere"))
    for uid in (ALICE, 0):
        plain, *labelled = (site.process(*tags, uid=uid) for tags in ([], [SECRET], [TRUSTED]))
        for lend, number, _ in WAYS:
            lend(plain)
            for process in labelled:
                with pytest.raises(OSError, match=os.strerror(number)):
                    lend(process)


@pytest.mark.parametrize(("lend", "word"), [way[::2] for way in WAYS], ids=[w[2] for w in WAYS])
def test_earlier_use_by_any_thread_blocks_a_label_change(site, lend, word):
    for uid in (ALICE, 0):
        process = site.process(uid=uid)
        thread = process.clone(THREAD)
        process.change(add=[SECRET]).change(remove=[SECRET])
        lend(thread)
        for tag in (SECRET, TRUSTED):
            with pytest.raises(Refused, match=word) as refusal:
                process.change(add=[tag])
            assert refusal.value.errno == errno.EBUSY
        assert process.label() == set()


def test_a_seccomp_filter_without_a_listener_is_allowed(site):
    process = site.process()
    lending.seccomp_listener(process, flags=0)
    lending.seccomp_listener(process.change(add=[SECRET]), flags=0)
    assert process.label() == {SECRET}


def test_a_seccomp_listener_watches_children_too(site):
    parent = site.process()
    lending.seccomp_listener(parent)
    with pytest.raises(Refused, match="seccomp listener"):
        parent.clone().change(add=[SECRET])


def test_a_socket_made_ready_for_zerocopy_only_copies(site):
    site.apply(release("anywhere"))
    process = site.process()
    fd = lending.zerocopy_socket(process)
    process.change(add=[SECRET])
    with pytest.raises(OSError, match=os.strerror(errno.ENOBUFS)):
        lending.zerocopy(process, fd)
    lending.zerocopy(process, fd, flags=0)


def test_an_inherited_ring_is_of_no_use(site):
    register_probe = 8
    parent = site.process()
    ring = Ring(parent)
    child = parent.clone()
    with pytest.raises(Refused, match="mapping"):
        child.change(add=[SECRET])
    for mapping in (ring.rings, ring.entry):
        child.call("munmap", mapping, PAGE)
    child.change(add=[SECRET])
    for process, error in ((parent, None), (child, "ENOSYS")):
        assert process.error("io_uring_enter", ring.fd, 0, 0, 0, 0, 0) == error
        assert process.error("io_uring_register", ring.fd, register_probe, Buffer(16), 0) == error
    with pytest.raises(PermissionError):
        map_page(child, ring.fd)


def test_a_userfaultfd_that_follows_a_fork_blocks_the_childs_change(site):
    api, register, feature_event_fork, mode_missing = 0xC018AA3F, 0xC020AA00, 2, 1
    parent = site.process()
    fd, page = lending.userfaultfd(parent), own_page(parent)
    handler = parent.clone()
    parent.call("ioctl", fd, api, struct.pack("3Q", 0xAA, feature_event_fork, 0))
    parent.call("ioctl", fd, register, struct.pack("4Q", page, PAGE, mode_missing, 0))
    handler.start("read", fd, Buffer(32), 32)
    child = parent.clone()
    handler.finish()
    with pytest.raises(Refused, match="userfaultfd"):
        child.change(add=[SECRET])
    # The handler could register the range again.
    child.call("munmap", page, PAGE)
    with pytest.raises(Refused, match="userfaultfd"):
        child.change(add=[SECRET])
    assert child.execute(str(TEST_PROGRAMS / "probe")).change(add=[SECRET]).label() == {SECRET}


@each_engine
def test_asynchronous_reads_are_judged(site, engine):
    process = site.process()
    secret = open_as(process, [SECRET], site.file(SECRET, content=b"secret"))
    public = process.open(site.file(content=b"public"))
    queue, page = engine(process), own_page(process)
    assert queue.transfer(public, page, 6, write=False) == 6
    assert queue.transfer(secret, page, 6, write=False) == -errno.EACCES
    assert process.peek(page, 6) == b"public"


@each_engine
def test_asynchronous_writes_are_judged(site, engine):
    process, path = site.process(), site.file(TRUSTED, content=b"honest")
    trusted, public = open_as(process, [TRUSTED], path), process.open(site.file(), os.O_RDWR)
    queue, page = engine(process), own_page(process, b"forged")
    assert queue.transfer(public, page, 6, write=True) == 6
    assert queue.transfer(trusted, page, 6, write=True) == -errno.EACCES
    assert (pread(process, public), site.root.read_file(path)) == (b"forged", b"honest")


@each_engine
def test_an_asynchronous_write_upwards_needs_no_reservation_beforehand(site, engine):
    process, path = site.process(), site.file(SECRET)
    fd = process.open(path, os.O_WRONLY)
    queue, page = engine(process), own_page(process, b"upward")
    site.apply()
    assert queue.transfer(fd, page, 6, write=True) == 6
    assert site.process(SECRET).read_file(path) == b"upward"


def test_a_child_does_not_write_to_the_pages_that_its_parent_lent(site):
    parent = site.process()
    (outlet, inlet), page = parent.pipe(), own_page(parent, b"harmless")
    lending.vmsplice(parent, page, inlet)
    lending.vmsplice(parent, page, inlet)
    parent.poke(page, b"too late")
    assert parent.read(outlet, 8) == b"too late"
    child = parent.clone()
    parent.call("munmap", page, PAGE)
    child.change(add=[SECRET]).poke(page, b"a secret")
    assert parent.read(outlet, 8) == b"too late"


def test_a_memfd_whose_pages_are_in_a_pipe_keeps_its_label(site):
    reader = site.process()
    outlet, inlet = reader.pipe()
    writer = reader.clone()
    spliced, other = memfd(writer, b"harmless"), memfd(writer, b"harmless")
    writer.call("splice", spliced, Buffer(8), inlet, None, 8, 0)
    writer.change(add=[SECRET])
    assert writer.error("write", other, b"a secret", 8) is None
    assert writer.error("write", spliced, b"a secret", 8) == "EACCES"
    assert reader.read(outlet) == b"harmless"
