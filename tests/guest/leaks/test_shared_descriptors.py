# SPDX-License-Identifier: Apache-2.0
"""The offset and flags of an open file, and what is left in a pipe, tell its other holders nothing.

Each test runs with an unlabelled job too, which shows that the holder would have seen the value.
"""

import fcntl
import os
import select
import socket
import stat
import struct
import termios

import pytest
from file_calls import PAGE, Layers, filled, map_page, memfd, read_all, ready
from probes import THREAD, Buffer
from sites import OTHER, SECRET, Site, release, row
from sockets import message, socket_pair
from tasks import error_of, new_memory, wait_until_blocked

from citadel_vm.guest import TEST_PROGRAMS

CONTENT = b"0123456789"
EPOLL_CTL_ADD = 1
each_label = pytest.mark.parametrize("tags", [(), (SECRET,)], ids=["unlabelled", "secret"])


def offset(probe, fd):
    return probe.call("lseek", fd, 0, os.SEEK_CUR)


def is_nonblocking(probe, fd):
    return bool(probe.call("fcntl", fd, fcntl.F_GETFL) & os.O_NONBLOCK)


def unread(probe, fd):
    count = Buffer(4)
    probe.call("ioctl", fd, termios.FIONREAD, count)
    return count.unpack("i")[0]


# Each gives a job with the tags, the holder's descriptor, and the job's for the same open file.
def inherited(site, holder, tags, make):
    fd = make()
    return holder.clone().change(add=tags), fd, fd


def passed(site, holder, tags, make):
    near, far = socket_pair(holder)
    job, fd, rights = holder.clone().change(add=tags), make(), Buffer(24)
    sent = Buffer(struct.pack("Qiii4x", 20, socket.SOL_SOCKET, socket.SCM_RIGHTS, fd))
    holder.call("sendmsg", near, message(b".", control=sent), 0)
    job.call("recvmsg", far, message(Buffer(1), control=rights), 0)
    return job, fd, rights.unpack("16xi")[0]


def tainted_by_exec(site, holder, tags, make):
    path = site.file()
    site.guest.run(["install", TEST_PROGRAMS / "probe", f"{path}.exe"])
    if tags:
        site.root.relabel(f"{path}.exe", add=tags)
    site.apply(row("grants", who="user:root", tag=SECRET, privilege="add", automatic=True))
    fd = make()
    job = holder.clone().execute(f"{path}.exe")
    assert job.label() == set(tags)
    return job, fd, fd


each_way = pytest.mark.parametrize("share", [inherited, passed, tainted_by_exec])
MOVES = {
    "lseek": lambda job, fd: job.call("lseek", fd, 4, os.SEEK_SET),
    "relative": lambda job, fd: job.call("lseek", fd, -6, os.SEEK_END),
    "read": lambda job, fd: job.read(fd, 2),
    "splice": lambda job, fd: job.call("splice", fd, None, job.pipe()[1], None, 2, 0),
    "sendfile": lambda job, fd: job.call("sendfile", memfd(job), fd, None, 2),
}


@each_label
@each_way
@pytest.mark.parametrize("flags", [os.O_RDONLY, os.O_RDWR], ids=["read-only", "writable"])
def test_the_offset(site, tags, share, flags):
    holder, path = site.process(), site.file(content=CONTENT)

    def make():
        fd = holder.open(path, flags)
        holder.read(fd, 2)
        return fd

    for name, move in MOVES.items():
        job, held, fd = share(site, holder, tags, make)
        move(job, fd)
        assert (name, offset(holder, held)) == (name, 2 if tags else 4)
        assert job.read(fd) == CONTENT[4:]
        if share is tainted_by_exec:
            break


@each_label
def test_the_offset_in_a_directory_an_overlay_and_a_memfd(site, tags):
    holder, layers = site.process(), Layers.make(site)
    site.root.write_file(f"{layers.lower}/file", CONTENT)
    with layers.mounted(site) as merged:
        folder = holder.open(layers.lower, os.O_DIRECTORY)
        files = [holder.open(f"{merged}/file"), memfd(holder, CONTENT)]
        job = holder.clone().change(add=tags)
        assert b"file" in filled(job, "getdents64", folder)
        assert [job.read(fd, 4) for fd in files] == [CONTENT[:4]] * 2
        assert [bool(offset(holder, fd)) for fd in (folder, *files)] == [not tags] * 3
        site.hub.clear()


@each_label
def test_the_offset_of_a_file_that_is_open_only_for_writing(site, tags):
    holder = site.process()
    fd = holder.open(site.file(), os.O_WRONLY)
    holder.clone().change(add=tags).call("lseek", fd, 4711, os.SEEK_SET)
    assert offset(holder, fd) == (0 if tags else 4711)


def test_an_offset_that_is_more_secret_than_the_first_label(site):
    holder = site.process(SECRET)
    fd = holder.open(site.file(SECRET, content=CONTENT))
    assert holder.clone().change(add=[OTHER]).read(fd, 4) == CONTENT[:4]
    assert offset(holder, fd) == 0
    assert holder.clone().read(fd, 4) == CONTENT[:4]
    assert offset(holder, fd) == 4


def test_a_released_file_keeps_one_offset_for_all_its_writers(site):
    folder, holder = site.directory(), site.process()
    site.apply(release(f"directory:{folder}"))
    fd = holder.open(f"{folder}/log", os.O_RDWR | os.O_CREAT)
    job = holder.clone().change(add=[SECRET])
    holder.write(fd, b"one ?")
    job.call("lseek", fd, -1, os.SEEK_CUR)
    job.write(fd, b"two ")
    holder.write(fd, b"three")
    assert site.root.read_file(f"{folder}/log") == b"one two three"


@pytest.mark.parametrize("source", ["{command} <{path}", "cat {path} | {command}"])
def test_the_processes_of_a_job_share_its_input(site, source):
    site.apply(release("output"))
    path = site.file(content=b"first\nsecond\nthird\n")
    script = 'read a; (read b; echo "$b"); echo "$a"; cat'
    command = f"citadel run --secrecy {SECRET} -- sh -c '{script}'"
    output = site.guest.run(source.format(command=command, path=path)).stdout
    assert output == "second\nfirst\nthird\n"


def test_a_long_input_arrives_whole_and_an_unread_one_is_left(site):
    site.apply(release("output"), release("output", OTHER))
    run, inner = (f"citadel run --secrecy {tag} --" for tag in (SECRET, OTHER))
    expected = site.guest.run("seq 2 100000 | cksum").stdout
    nested = f"seq 100000 | {run} sh -c 'read one; {inner} cksum'"
    assert site.guest.run(nested).stdout == expected
    assert site.guest.run(f"echo kept | {{ {run} true; cat; }}").stdout == "kept\n"


def test_opening_standard_input_again_skips_nothing(site):
    site.apply(release("output"))
    script = "read a; head -c2 /dev/stdin; cat"
    command = f"seq 3 | citadel run --secrecy {SECRET} -- sh -c '{script}'"
    assert site.guest.run(command).stdout == "2\n3\n"


def test_an_inherited_flock_can_be_taken_again_and_cleared(site):
    path, holder, rival = site.file(), site.process(), site.process()
    fd, other = holder.open(path), rival.open(path)
    holder.call("flock", fd, fcntl.LOCK_EX)
    job = holder.clone().change(add=[SECRET])
    job.call("flock", fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert rival.error("flock", other, fcntl.LOCK_SH | fcntl.LOCK_NB) == "EAGAIN"
    job.call("flock", fd, fcntl.LOCK_UN)
    assert rival.error("flock", other, fcntl.LOCK_SH | fcntl.LOCK_NB) is None


@each_label
@pytest.mark.parametrize("whence", [os.SEEK_CUR, os.SEEK_END])
def test_a_lock_does_not_tell_an_appender_the_offset_or_the_size(site, tags, whence):
    holder = site.process()
    fd = holder.open(site.file(*tags), os.O_WRONLY)
    holder.write(fd, CONTENT)
    ranges = (struct.pack("hhqqi4x", fcntl.F_WRLCK, whence, -back, 1, 0) for back in (10, 11))
    errors = [holder.error("fcntl", fd, fcntl.F_SETLK, where) for where in ranges]
    assert errors == (["EACCES"] * 2 if tags else [None, "EINVAL"])


def test_locks_outlast_the_copy(site):
    path, job, rival = site.file(content=CONTENT), site.process(), site.process()
    whole = struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 0, 0, 0)
    fd = job.open(path)
    job.call("flock", fd, fcntl.LOCK_SH)
    job.call("fcntl", fd, fcntl.F_SETLK, whole)
    # The mapping holds the open file too, so the process is not seen to hold it alone.
    mapping = map_page(job, fd, protection=1)
    assert job.change(add=[SECRET]).read(fd) == CONTENT
    job.call("munmap", mapping, PAGE)
    other = rival.open(path, os.O_RDWR)

    def attempts():
        exclusive = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0)
        return [
            rival.error("flock", other, fcntl.LOCK_EX | fcntl.LOCK_NB),
            rival.error("fcntl", other, fcntl.F_SETLK, exclusive),
        ]

    assert attempts() == ["EAGAIN"] * 2
    job.close(fd)
    assert attempts() == [None] * 2


SETTERS = {
    "fcntl": lambda job, fd: job.call("fcntl", fd, fcntl.F_SETFL, os.O_NONBLOCK),
    "ioctl": lambda job, fd: job.call("ioctl", fd, termios.FIONBIO, struct.pack("i", 1)),
}
# What the holder opens, and whether the job can be given a copy of it.
OPENERS = {
    "file": (lambda site, holder: holder.open(site.file()), True),
    "null": (lambda site, holder: holder.open("/dev/null", os.O_RDWR), True),
    "pipe's outlet": (lambda site, holder: holder.pipe(0)[0], True),
    "pipe's inlet": (lambda site, holder: holder.pipe(0)[1], False),
    "socket": (lambda site, holder: socket_pair(holder)[0], False),
    "eventfd": (lambda site, holder: holder.call("eventfd2", 0, 0), False),
    "terminal": (lambda site, holder: holder.open("/dev/ptmx", os.O_RDWR), False),
    "citadel": (lambda site, holder: holder.open("/dev/citadel", os.O_RDWR), False),
    "secret file": (lambda site, holder: holder.open(site.file(SECRET), os.O_WRONLY), False),
}


@each_label
@pytest.mark.parametrize("setter", SETTERS)
def test_the_status_flags(site, tags, setter):
    for name, (make, copied) in OPENERS.items():
        holder = site.process()
        fd = make(site, holder)
        job, works = holder.clone().change(add=tags), copied or not tags
        assert (name, error_of(SETTERS[setter], job, fd)) == (name, None if works else "EACCES")
        assert (name, is_nonblocking(job, fd)) == (name, works)
        assert (name, is_nonblocking(holder, fd)) == (name, not tags)


@each_label
def test_the_flags_of_a_message_queue(site, tags):
    holder = site.process()
    fd = holder.call("mq_open", f"q{site.unique()}", os.O_CREAT | os.O_RDONLY, 0o600, None)
    job = holder.clone().change(add=tags)
    job.call("mq_getsetattr", fd, struct.pack("q56x", os.O_NONBLOCK), None)
    assert (is_nonblocking(job, fd), is_nonblocking(holder, fd)) == (True, not tags)


def test_the_flags_of_what_is_released_or_held_alone_can_be_set(site):
    site.apply(release("output"))
    holder = site.process()
    holder.call("dup2", holder.pipe(0)[1], 1)
    job = holder.clone()
    own = [job.open(site.file(), os.O_WRONLY), job.call("socket", socket.AF_INET, 1, 0)]
    job.change(add=[SECRET], keep_output=True)
    for fd in (1, *own):
        SETTERS["fcntl"](job, fd)
        assert is_nonblocking(job, fd)
    assert is_nonblocking(holder, 1)


@each_label
def test_shutting_down_a_socket(site, tags):
    holder = site.process()
    near, far = socket_pair(holder)
    job = holder.clone().change(add=tags)
    assert job.error("shutdown", far, socket.SHUT_WR) == ("EACCES" if tags else None)
    assert ready(holder, near) == (not tags)


TAKERS = {
    "read": lambda job, fd, size: job.read(fd, size),
    "splice": lambda job, fd, size: (
        job.call("splice", fd, None, (own := job.pipe())[1], None, size, 0) and job.read(own[0])
    ),
}


@each_label
@each_way
@pytest.mark.parametrize("taker", TAKERS)
def test_how_much_is_read_from_a_pipe(site, tags, share, taker):
    holder = site.process()

    def make():
        outlet, inlet = holder.pipe(0)
        holder.write(inlet, CONTENT)
        return outlet

    job, held, fd = share(site, holder, tags, make)
    assert unread(holder, held) == len(CONTENT)
    assert TAKERS[taker](job, fd, 3) == CONTENT[:3]
    assert unread(holder, held) == (0 if tags else 7)
    assert (unread(job, fd), ready(job, fd)) == (7, True)
    assert TAKERS[taker](job, fd, 100) == CONTENT[3:]
    assert not ready(job, fd)


@each_label
@pytest.mark.parametrize("named", [True, False], ids=["FIFO", "/proc/self/fd"])
def test_how_much_is_read_from_a_pipe_that_the_job_opens(site, tags, named):
    holder, path = site.process(), f"{site.directory()}/fifo"
    holder.call("mknod", path, stat.S_IFIFO | 0o666, 0)
    held = holder.open(path, os.O_RDWR) if named else holder.pipe()[1]
    holder.write(held, CONTENT)
    job = holder.clone().change(add=tags)
    assert job.read(job.open(path if named else f"/proc/self/fd/{held}"), 3) == CONTENT[:3]
    assert unread(holder, held) == (0 if tags else 7)


@pytest.mark.parametrize("call", ["read", "splice"])
def test_a_reader_of_a_pipe_waits_for_data_and_for_the_end(site, call):
    holder = site.process()
    outlet, inlet = holder.pipe(0)
    job = holder.clone()
    job.close(inlet)
    observer, sink = job.change(add=[SECRET]).clone(THREAD), memfd(job)
    arguments = (Buffer(64), 64) if call == "read" else (None, sink, None, 64, 0)
    for end, count in ((False, len(CONTENT)), (True, 0)):
        job.start(call, outlet, *arguments)
        wait_until_blocked(observer, job, call)
        holder.close(inlet) if end else holder.write(inlet, CONTENT)
        assert job.finish() == count


def test_a_fault_in_the_readers_memory_does_not_pick_an_amount(site):
    holder = site.process()
    outlet, inlet = holder.pipe()
    holder.write(inlet, bytes(3 * PAGE))
    job = holder.clone().change(add=[SECRET])
    room = new_memory(job, 3 * PAGE)
    job.call("mprotect", room + PAGE, PAGE, 0)
    assert job.call("read", outlet, room, 3 * PAGE) == PAGE
    assert (unread(holder, outlet), unread(job, outlet)) == (0, 2 * PAGE)


def test_a_buffer_is_not_taken_for_an_end_of_the_pipe(site):
    """Else the pipe would seem to be held alone, and take the writer's next label."""
    writer = site.process()
    outlet, inlet = writer.pipe(0)
    reader = writer.clone()
    reader.close(inlet)
    reader.start("read", outlet, Buffer(16), 16)
    wait_until_blocked(site.root, reader, "read")
    writer.change(add=[OTHER]).change(remove=[OTHER]).change(add=[SECRET])
    assert error_of(writer.write, inlet, b"secret") == "EACCES"
    writer.change(remove=[SECRET]).write(inlet, b"public!")
    assert reader.finish() == len(b"public!")


def test_a_reader_keeps_its_input_through_many_labels(site):
    holder = site.process()
    outlet, inlet = holder.pipe()
    holder.write(inlet, CONTENT)
    job = holder.clone().change(add=[SECRET])
    for number, letter in enumerate(CONTENT):
        assert job.read(outlet, 1) == bytes([letter])
        job.change(**{"remove" if number % 2 else "add": [OTHER]})


def test_epoll_knows_of_what_is_buffered(site):
    holder, event = site.process(), Buffer(12)
    outlet, inlet = holder.pipe()
    job = holder.clone().change(add=[SECRET])
    epoll = job.call("epoll_create1", 0)
    job.call("epoll_ctl", epoll, EPOLL_CTL_ADD, outlet, struct.pack("=IQ", select.EPOLLIN, 0))
    assert job.call("epoll_wait", epoll, event, 1, 0) == 0
    holder.write(inlet, b"ab")
    for letter in (b"a", b"b"):
        assert job.call("epoll_wait", epoll, event, 1, 0) == 1
        assert job.read(outlet, 1) == letter
    assert job.call("epoll_wait", epoll, event, 1, 0) == 0


@each_label
def test_the_offset_that_another_process_sees_through_epoll(site, tags):
    """It need not hold the file to do so."""
    holder = site.process()
    fd, epoll = holder.open("/proc/sys/kernel/ostype"), holder.call("epoll_create1", 0)
    holder.call("epoll_ctl", epoll, EPOLL_CTL_ADD, fd, struct.pack("=IQ", select.EPOLLIN, 0))
    job = holder.clone()
    job.close(epoll)
    holder.close(fd)
    assert job.change(add=tags).read(fd, 3) == b"Lin"
    assert (b" pos:3 " in read_all(holder, f"/proc/self/fdinfo/{epoll}")) == (not tags)


@each_label
def test_the_flags_of_a_mount_context(site, tags):
    set_flag, holder = 0, site.process()
    fd = holder.call("fsopen", "tmpfs", 0)
    job = holder.clone().change(add=tags)
    assert job.error("fsconfig", fd, set_flag, "ro", None, 0) == ("EPERM" if tags else None)


def test_the_rules_of_a_landlock_rule_set(new_guest):
    holder, connect_tcp, port_rule = Site(new_guest(lsm="landlock,citadel")).process(), 2, 2
    if holder.error("landlock_create_ruleset", None, 0, 1) == "ENOSYS":
        pytest.skip("the guest's kernel is built without Landlock")

    def make(probe):
        return probe.call("landlock_create_ruleset", struct.pack("2Q", 0, connect_tcp), 16, 0)

    def add(probe, fd):
        return probe.error("landlock_add_rule", fd, port_rule, struct.pack("2Q", connect_tcp, 7), 0)

    shared = make(holder)
    job = holder.clone()
    own = make(job)
    assert add(job, shared) is None
    job.change(add=[SECRET])
    assert (add(job, shared), add(job, own)) == ("EACCES", None)
