# SPDX-License-Identifier: Apache-2.0
"""Nobody, root included, takes over a process that has more privilege, or the monitor."""

import os

import pytest
from file_calls import MS_BIND
from probes import AT_FDCWD, Refused
from sites import ALICE, SECRET, release
from takeover import REFUSALS, WAYS, seize
from tasks import (
    CLONE_NEWNS,
    CLONE_NEWUSER,
    PTRACE_TRACEME,
    count_time,
    error_of,
    wait_status,
)

from citadel_vm.guest import TEST_PROGRAMS

each_way = pytest.mark.parametrize("control", WAYS.values(), ids=WAYS)


@pytest.fixture
def program(site):
    """A copy of the probe, and a test of whether a process has the release that names it."""
    path, released = f"{site.directory()}/probe", site.directory()
    site.guest.run(["cp", TEST_PROGRAMS / "probe", path])
    site.apply(release(f"directory:{released}", program=path))

    def has_release(probe):
        flags = os.O_WRONLY | os.O_CREAT
        return not probe.error("openat", AT_FDCWD, f"{released}/{site.unique()}", flags, 0o666)

    return path, has_release


@each_way
def test_root_cannot_control_the_monitor(site, control):
    assert error_of(control, site.process(), site.process().pid) is None
    assert error_of(control, site.process(), site.guest.monitor.pid()) in REFUSALS


def test_root_cannot_sample_the_monitor(site):
    assert error_of(count_time, site.process(), site.process().pid) is None
    assert error_of(count_time, site.process(), site.guest.monitor.pid()) in REFUSALS


def test_root_cannot_control_any_thread_of_the_monitor(site):
    threads = site.guest.run(["ls", f"/proc/{site.guest.monitor.pid()}/task"]).stdout.split()
    assert {error_of(seize, site.process(), int(thread)) for thread in threads} == {"EPERM"}


@each_way
def test_a_stripped_process_cannot_control_one_that_is_not(site, control):
    stripped, peer = (site.process(SECRET).change(strip=True) for _ in range(2))
    assert error_of(control, stripped, site.process(SECRET).pid) in REFUSALS
    assert error_of(control, stripped, peer.pid) is None


def test_a_named_program_cannot_be_controlled(site, program):
    named = site.process(SECRET).execute(program[0])
    for control in WAYS.values():
        assert error_of(control, site.process(SECRET), site.process(SECRET).pid) is None
        assert error_of(control, site.process(SECRET), named.pid) in REFUSALS


def test_a_program_that_starts_traced_has_no_privilege(site, program):
    path, has_release = program
    assert has_release(site.process(SECRET).execute(path))
    tracer, command = site.process(SECRET), site.process(SECRET)
    seize(tracer, command.pid)
    command = command.execute(path)
    assert not has_release(command)
    # Its tracer may have left anything behind.
    tracer.exit()
    wait_status(site.root, tracer)
    assert not has_release(command)


def test_memory_opened_before_an_exec_gives_no_hold_on_the_program(site, program):
    holder, command = site.process(SECRET), site.process(SECRET)
    fd = holder.open(f"/proc/{command.pid}/mem", os.O_RDWR)
    assert holder.call("pwrite64", fd, b"!", 1, command.arena_address) == 1
    command = command.execute(program[0])
    assert holder.error("pwrite64", fd, b"!", 1, command.arena_address) == "EACCES"


def test_a_program_among_its_users_mounts_has_no_privilege(site, program):
    path, has_release = program
    assert has_release(site.process(SECRET, uid=ALICE).execute(path))
    command = site.process(uid=ALICE)
    command.call("unshare", CLONE_NEWUSER | CLONE_NEWNS)
    for name, text in (("setgroups", "deny"), ("uid_map", "{0} {0} 1"), ("gid_map", "{0} {0} 1")):
        command.write_file(f"/proc/self/{name}", text.format(ALICE).encode(), flags=0)
    command.call("mount", site.directory(), "/usr/lib", None, MS_BIND, None)
    assert not has_release(command.change(add=[SECRET]).execute(path))


def test_a_parent_with_another_label_cannot_be_asked_to_trace(site):
    parent = site.process()
    assert parent.clone().change(add=[SECRET]).error("ptrace", PTRACE_TRACEME) == "EPERM"
    assert parent.clone().error("ptrace", PTRACE_TRACEME) is None


def test_neither_end_of_a_trace_can_change_label(site):
    tracer, traced = site.process(), site.process()
    seize(tracer, traced.pid)
    for probe, reason in ((tracer, "tracing another"), (traced, "being traced")):
        with pytest.raises(Refused, match=reason):
            probe.change(add=[SECRET])
    tracer.exit()
    wait_status(site.root, tracer)
    assert traced.change(add=[SECRET]).label() == {SECRET}
