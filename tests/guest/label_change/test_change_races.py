# SPDX-License-Identifier: Apache-2.0
"""A call that was checked under one label does not move data under the next."""

import fcntl
import os
import struct

import pytest
from channels import MARKER
from file_calls import PAGE
from probes import CLONE_VFORK, CLONE_VM, THREAD, Refused
from sites import SECRET, TRUSTED, release, row
from tasks import error_of, new_memory, read_at, stat_field, wait_until_blocked

from citadel_vm.guest import TEST_PROGRAMS

ARG_START = 48
UFFDIO_API, UFFDIO_REGISTER = 0xC018AA3F, 0xC020AA00
PROBE = str(TEST_PROGRAMS / "probe")
AUTOMATIC = row("grants", who="anyone", tag=SECRET, privilege="add", automatic=1)


@pytest.mark.parametrize("automatic", [False, True], ids=["explicit", "automatic"])
@pytest.mark.parametrize("released", [False, True], ids=["unreleased", "released"])
@pytest.mark.parametrize("begun", [False, True], ids=["waiting", "half-done"])
def test_a_blocked_write_does_not_take_a_secret_from_its_buffer(site, automatic, released, begun):
    site.apply(*[AUTOMATIC] * automatic, *[release("anywhere")] * released)
    secret, reader = site.file(SECRET, content=MARKER), site.process()
    outlet, inlet = reader.pipe(0)
    reader.call("fcntl", inlet, fcntl.F_SETPIPE_SZ, PAGE)
    other = reader.clone()
    buffer, writer = new_memory(other, 2 * PAGE), other.clone(THREAD)
    if begun:
        writer.start("write", inlet, buffer, 2 * PAGE)
    else:
        writer.write(inlet, bytes(PAGE))
        writer.start("write", inlet, buffer + PAGE, PAGE)
    wait_until_blocked(site.root, writer, "write")

    if not automatic:
        other.change(add=[SECRET])
    assert other.call("read", other.open(secret), buffer + PAGE, PAGE) == len(MARKER)
    assert reader.read(outlet, PAGE) == bytes(PAGE)
    if begun:
        # It is cut short, as by a signal, and the rest is a new call.
        assert writer.finish() == PAGE
        writer.start("write", inlet, buffer + PAGE, PAGE)
    assert error_of(writer.finish) == (None if released else "EACCES")
    reader.call("fcntl", outlet, fcntl.F_SETFL, os.O_NONBLOCK)
    if released:
        assert reader.read(outlet).startswith(MARKER)
    else:
        assert error_of(reader.read, outlet) == "EAGAIN"


def test_a_blocked_read_does_not_bring_input_into_a_trusted_process(site):
    for tags, error in (((), None), ((TRUSTED,), "EACCES")):
        writer = site.process()
        outlet, inlet = writer.pipe(0)
        other = writer.clone()
        buffer, reader = new_memory(other), other.clone(THREAD)
        reader.start("read", outlet, buffer, PAGE)
        wait_until_blocked(site.root, reader, "read")
        other.change(add=tags)
        writer.write(inlet, MARKER)
        assert error_of(reader.finish) == error
        assert (other.peek(buffer, len(MARKER)) == MARKER) == (not error)


def plant(target):
    """Put the marker where both mem and cmdline show it, and return its offset in each."""
    start = int(stat_field(target, "self", ARG_START))
    target.poke(start, MARKER)
    return {"mem": start, "cmdline": 0}


each_file = pytest.mark.parametrize("file", ["mem", "cmdline"])


@each_file
def test_a_file_opened_before_a_change_is_judged_by_the_new_label(site, file):
    reader, target = site.process(), site.process()
    fd, offset = reader.open(f"/proc/{target.pid}/{file}"), plant(target)[file]
    assert read_at(reader, fd, offset, 8) == MARKER
    target.change(add=[SECRET])
    assert error_of(read_at, reader, fd, offset, 8) == "EACCES"
    assert read_at(reader.change(add=[SECRET]), fd, offset, 8) == MARKER


@each_file
def test_a_change_waits_for_a_read_that_is_under_way(site, file):
    keeper, target = site.process(), site.process()
    fd, offset = keeper.open(f"/proc/{target.pid}/{file}"), plant(target)[file]
    # The read passes its check, then stalls on the reader's own buffer.
    buffer, reader = new_memory(keeper), keeper.clone(THREAD)
    faults = keeper.call("userfaultfd", 0)
    keeper.call("ioctl", faults, UFFDIO_API, struct.pack("3Q", 0xAA, 0, 0))
    keeper.call("ioctl", faults, UFFDIO_REGISTER, struct.pack("4Q", buffer, PAGE, 1, 0))
    reader.start("pread64", fd, buffer, 8, offset)
    keeper.read(faults, 32)

    with pytest.raises(Refused, match="did not leave the kernel"):
        target.change(add=[SECRET])
    keeper.close(faults)
    assert reader.finish() == 8
    assert target.change(add=[SECRET]).label() == {SECRET}


@pytest.mark.parametrize("tainted_by_exec", [False, True])
def test_cmdline_opened_before_an_exec_is_judged_by_the_new_label(site, tainted_by_exec):
    program = f"{site.directory()}/probe"
    site.guest.run(["cp", PROBE, program])
    reader, peer, target = site.process(), site.process(SECRET), site.process()
    fd, peer_fd = (probe.open(f"/proc/{target.pid}/cmdline") for probe in (reader, peer))
    assert read_at(reader, fd, 0).startswith(b"probe")
    if tainted_by_exec:
        site.root.relabel(program, add=[SECRET])
        site.apply(AUTOMATIC)
    else:
        target.change(add=[SECRET])
    assert target.execute(program, MARKER.decode()).label() == {SECRET}
    assert error_of(read_at, reader, fd, 0) == "EACCES"
    assert MARKER in read_at(peer, peer_fd, 0)


def test_mem_opened_on_a_vfork_child_stays_with_the_parent(site):
    reader, parent = site.process(), site.process()
    memory, child = new_memory(parent), parent.clone(CLONE_VM | CLONE_VFORK)
    fd = reader.open(f"/proc/{child.pid}/mem")
    child.execute(PROBE)
    parent.finish()
    parent.poke(memory, MARKER)
    assert read_at(reader, fd, memory, 8) == MARKER
    parent.change(add=[SECRET])
    assert error_of(read_at, reader, fd, memory, 8) == "EACCES"


def test_threads_that_exit_do_not_hold_up_a_change(site):
    for _ in range(10):
        process = site.process()
        leavers = [process.clone(THREAD) for _ in range(4)]
        for leaver in leavers:
            leaver.start("exit", 0)
        assert process.change(add=[SECRET]).label() == {SECRET}


def test_a_visitor_that_sleeps_does_not_hold_up_a_change(site):
    target, visitor = site.process(), site.process()
    _, inlet = visitor.pipe(0)
    visitor.call("fcntl", inlet, fcntl.F_SETPIPE_SZ, PAGE)
    visitor.write(inlet, bytes(PAGE))
    visitor.start("splice", visitor.open(f"/proc/{target.pid}/mounts"), None, inlet, None, 64, 0)
    wait_until_blocked(site.root, visitor, "splice")
    target.change(add=[SECRET])
    assert error_of(visitor.finish) == "EACCES"
