# SPDX-License-Identifier: Apache-2.0
"""A label belongs to an address space: who shares it, what blocks its change, what moves too."""

import errno
import mmap
import os
import struct

import pytest
from file_calls import PAGE, map_page, memfd, pread, socket_pair
from probes import CLONE_FILES, CLONE_FS, CLONE_VFORK, CLONE_VM, THREAD, Refused, Struct
from sites import ALICE, SECRET, TRUSTED

from citadel_vm.guest import TEST_PROGRAMS

ONE = struct.pack("Q", 1)
EPOLL_CTL_ADD = 1
AUTOMATIC = f"UPDATE grants SET automatic = 1 WHERE tag = '{SECRET}' AND privilege = 'add';"


def assert_blocked(process, reason, **change):
    before = process.label()
    with pytest.raises(Refused, match=reason) as refusal:
        process.change(**change)
    assert refusal.value.errno == errno.EBUSY
    assert process.label() == before


@pytest.mark.parametrize("tag", [SECRET, TRUSTED])
@pytest.mark.parametrize("kind", ["anonymous", "memfd", "file"])
def test_a_shared_mapping_blocks_a_change_until_it_goes(site, kind, tag):
    process = site.process(uid=ALICE)
    fd = -1 if kind == "anonymous" else memfd(process, b"page")
    if kind == "file":
        fd = process.open(site.file(content=b"page"), os.O_RDWR)
    page = map_page(process, fd)
    assert_blocked(process, "a mapping that the new label does not allow", add=[tag])
    process.call("munmap", page, PAGE)
    assert process.change(add=[tag]).label() == {tag}


def test_mappings_that_the_new_label_allows_do_not_block(site):
    process = site.process()
    public = process.open(site.file(content=b"page"), os.O_RDWR)
    map_page(process, public, mmap.PROT_READ)
    private = map_page(process, public, flags=mmap.MAP_PRIVATE)
    process.change(add=[SECRET]).poke(private, b"mine")
    assert pread(process, public) == b"page"


@pytest.mark.parametrize(
    ("flag", "reason"),
    [(CLONE_FILES, "shares its descriptors"), (CLONE_FS, "shares its working directory")],
)
def test_sharing_with_another_process_blocks_a_change(site, flag, reason):
    parent = site.process()
    child = parent.clone(flag)
    for process in (parent, child):
        assert_blocked(process, reason, add=[SECRET])
    child.call("unshare", flag)
    assert (child.change(add=[SECRET]).label(), parent.label()) == ({SECRET}, set())


@pytest.mark.parametrize("flags", [THREAD, CLONE_VM], ids=["thread", "CLONE_VM"])
def test_tasks_on_one_address_space_share_a_label(site, flags):
    first = site.process()
    public = first.open(site.file(), os.O_WRONLY)
    second, forked = first.clone(flags), first.clone()
    second.change(add=[SECRET])
    assert first.label() == {SECRET}
    assert first.error("write", public, b"x", 1) == "EACCES"
    assert forked.error("write", public, b"x", 1) is None
    first.change(remove=[SECRET])
    assert second.error("write", public, b"x", 1) is None


def test_a_vfork_child_labels_its_parent(site):
    parent = site.process()
    public = parent.open(site.file(), os.O_WRONLY)
    parent.write(public, b"x")
    parent.clone(CLONE_VM | CLONE_VFORK).change(add=[SECRET]).exit()
    parent.finish()
    assert parent.label() == {SECRET}
    assert parent.error("write", public, b"x", 1) == "EACCES"


@pytest.fixture
def secret_program(site):
    path = f"{site.directory()}/probe"
    site.guest.run(["cp", TEST_PROGRAMS / "probe", path])
    site.root.relabel(path, add=[SECRET])
    return path


def execution_error(process, path):
    return process.error("execve", path, Struct("2P", path, None), Struct("P", None))


@pytest.mark.parametrize("uid", [ALICE, 0])
def test_executing_a_file_reads_it(site, secret_program, uid):
    assert execution_error(site.process(uid=uid), secret_program) == "EACCES"
    assert site.process(SECRET, uid=uid).execute(secret_program).label() == {SECRET}


def test_a_process_with_integrity_executes_only_what_has_it(site):
    path = f"{site.directory()}/probe"
    site.guest.run(["cp", TEST_PROGRAMS / "probe", path])
    assert execution_error(site.process(TRUSTED), path) == "EACCES"
    site.root.relabel(path, add=[TRUSTED])
    assert site.process(TRUSTED).execute(path).label() == {TRUSTED}


@pytest.mark.parametrize("flags", [CLONE_VM | CLONE_VFORK, CLONE_VM], ids=["vfork", "CLONE_VM"])
def test_taint_from_a_program_falls_on_the_new_address_space(site, secret_program, flags):
    site.apply(AUTOMATIC)
    parent = site.process(uid=ALICE)
    assert parent.clone(flags).execute(secret_program).label() == {SECRET}
    if flags & CLONE_VFORK:
        parent.finish()
    assert parent.label() == set()
    parent.read_file(secret_program)
    assert parent.label() == {SECRET}


def test_an_exec_that_fails_does_not_taint(site):
    path = site.file(content=b"not a program")
    site.root.call("chmod", path, 0o777)
    site.root.relabel(path, add=[SECRET])
    site.apply(AUTOMATIC)
    process = site.process()
    assert execution_error(process, path) == "ENOEXEC"
    assert process.label() == set()


def test_a_read_that_cannot_taint_is_refused(site):
    path = site.file(SECRET, content=b"secret")
    site.apply(AUTOMATIC)
    process = site.process()
    page = map_page(process)
    with pytest.raises(PermissionError):
        process.read_file(path)
    process.call("munmap", page, PAGE)
    assert process.read_file(path) == b"secret"


def new_eventfd(process):
    return (process.call("eventfd2", 0, os.O_NONBLOCK),) * 2


def new_memfd(process):
    return (memfd(process),) * 2


# Each gives the end to read and the end to write.
OBJECTS = {
    "eventfd": new_eventfd,
    "pipe": lambda process: process.pipe(),
    "socket pair": socket_pair,
    "memfd": new_memfd,
}
each_object = pytest.mark.parametrize("kind", OBJECTS)


@each_object
@pytest.mark.parametrize("tag", [SECRET, TRUSTED])
def test_what_a_process_alone_holds_changes_label_with_it(site, kind, tag):
    process = site.process(uid=ALICE)
    outlet, inlet = OBJECTS[kind](process)
    process.call("dup", inlet)
    process.clone(THREAD).change(add=[tag])
    process.write(inlet, ONE)
    assert (pread(process, outlet) if kind == "memfd" else process.read(outlet)) == ONE
    # It has the label; it is not merely open to its maker.
    child = process.clone().change(remove=[tag])
    call = ("read", outlet, ONE, 8) if tag == SECRET else ("write", inlet, ONE, 8)
    assert child.error(*call) == "EACCES"


@each_object
def test_what_is_shared_keeps_its_label(site, kind):
    process = site.process()
    _, inlet = OBJECTS[kind](process)
    other = process.clone()
    assert process.change(add=[SECRET]).error("write", inlet, ONE, 8) == "EACCES"
    assert other.error("write", inlet, ONE, 8) is None


@pytest.mark.parametrize("kind", ["pipe", "socket pair"])
def test_an_end_keeps_its_label_if_another_process_has_the_other(site, kind):
    writer = site.process()
    outlet, inlet = OBJECTS[kind](writer)
    reader = writer.clone()
    writer.close(outlet)
    reader.close(inlet)
    writer.write(inlet, b"public")
    assert writer.change(add=[SECRET]).error("write", inlet, b"secret", 6) == "EACCES"
    assert reader.read(outlet) == b"public"


@pytest.mark.parametrize("kind", ["pipe", "memfd"])
def test_what_another_process_opened_anew_keeps_its_label(site, kind):
    process = site.process()
    outlet, inlet = OBJECTS[kind](process)
    process.write(inlet, b"public")
    other = site.process()
    fd = other.open(f"/proc/{process.pid}/fd/{outlet}", os.O_NONBLOCK)
    assert process.change(add=[SECRET]).error("write", inlet, b"secret", 6) == "EACCES"
    assert other.read(fd) == b"public"


def watch(watcher, fd):
    epoll = watcher.call("epoll_create1", 0)
    watcher.call("epoll_ctl", epoll, EPOLL_CTL_ADD, fd, struct.pack("=IQ", 1, 0))
    return epoll


@pytest.mark.parametrize("kind", ["eventfd", "pipe", "socket pair"])
@pytest.mark.parametrize(("watcher", "error"), [("itself", None), ("another", "EACCES")])
def test_what_is_in_an_epoll_elsewhere_keeps_its_label(site, kind, watcher, error):
    process = site.process()
    outlet, inlet = OBJECTS[kind](process)
    if watcher == "itself":
        watch(process, outlet)
    else:
        # An epoll goes on watching a file that its process has closed.
        other = process.clone()
        watch(other, outlet)
        for fd in {outlet, inlet}:
            other.close(fd)
    assert process.change(add=[SECRET]).error("write", inlet, ONE, 8) == error
