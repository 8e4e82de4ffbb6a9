# SPDX-License-Identifier: Apache-2.0
"""What a process leaves behind by only reading: it is hidden, or else held to a low rate."""

import fcntl
import mmap
import os
import stat
import struct
import termios
from contextlib import suppress

import pytest
from file_calls import map_page, memfd, names
from kernel_limits import kernel_limit
from probes import AT_FDCWD, Buffer
from sites import ALICE, OTHER, SECRET, release
from sockets import socket_pair
from tasks import error_of, guest_time, wait_until_blocked

IN_ACCESS, IN_MODIFY, IN_CLOSE_WRITE, IN_CLOSE_NOWRITE, IN_OPEN = 1, 2, 8, 0x10, 0x20
READING = IN_OPEN | IN_ACCESS | IN_CLOSE_NOWRITE
FUTEX_WAIT, FUTEX_WAKE = 0, 1
IPC_PRIVATE, IPC_NOWAIT = 0, 0o4000
TURNS_PER_SECOND, SAVED_TURNS = kernel_limit("TURNS_PER_SECOND"), kernel_limit("SAVED_TURNS")
each_label = pytest.mark.parametrize("tags", [(), (SECRET,)], ids=["unlabelled", "secret"])


def watch(probe, path):
    fd = probe.call("inotify_init1", os.O_NONBLOCK)
    probe.call("inotify_add_watch", fd, path, READING | IN_MODIFY | IN_CLOSE_WRITE)
    return fd


def events(probe, fd):
    """All the kinds that have come, of a watch on a file."""
    kinds = 0
    with suppress(BlockingIOError):
        for (mask,) in struct.iter_unpack("4xI8x", probe.read(fd, 1024)):
            kinds |= mask
    return kinds


@pytest.mark.parametrize(
    ("reader", "watcher", "seen"),
    [
        ((), (), True),
        ((SECRET,), (), False),
        ((SECRET,), (OTHER,), False),
        ((SECRET,), (SECRET,), True),
        ((), (SECRET,), True),
    ],
)
def test_events_for_opening_reading_and_closing(site, reader, watcher, seen):
    path, observer = site.file(content=b"public"), site.process(*watcher)
    fd = watch(observer, path)
    assert site.process(*reader).read_file(path) == b"public"
    assert events(observer, fd) == (READING if seen else 0)


@each_label
def test_fanotify_events(site, tags):
    mark_add, path, observer = 1, site.file(content=b"public"), site.process()
    fd = observer.call("fanotify_init", 2, os.O_RDONLY)  # FAN_NONBLOCK
    observer.call("fanotify_mark", fd, mark_add, READING, AT_FDCWD, path)
    site.process(*tags).read_file(path)
    assert error_of(observer.read, fd) == ("EAGAIN" if tags else None)


@each_label
@pytest.mark.parametrize("flags", [os.O_RDONLY, os.O_WRONLY], ids=["reading", "writing"])
@pytest.mark.parametrize("alone", [True, False], ids=["held alone", "left by the parent"])
def test_the_event_for_closing_what_was_opened_before(site, tags, flags, alone):
    path, parent, observer = site.file(), site.process(), site.process()
    fd = parent.open(path, flags)
    job = (parent if alone else parent.clone()).change(add=tags)
    if not alone:
        parent.close(fd)
    watching = watch(observer, path)
    job.close(fd)
    assert bool(events(observer, watching)) == (not tags)


def test_a_released_write_has_its_events(site):
    folder, observer = site.directory(), site.process()
    site.apply(release(f"directory:{folder}"))
    site.root.write_file(f"{folder}/file", b"")
    fd = watch(observer, f"{folder}/file")
    site.process(SECRET).write_file(f"{folder}/file", b"released", flags=0)
    assert events(observer, fd) == IN_MODIFY | IN_CLOSE_WRITE


def access_time(probe, path):
    state = Buffer(144)
    probe.call("lstat", path, state)
    return state.unpack("72xq")[0]


def link_to_a_file(site):
    path = f"{site.directory()}/link"
    site.root.call("symlink", site.file(), path)
    return path


# What is made, and how it is used.
USES = {
    "read": (lambda site: site.file(content=b"."), lambda job, path: job.read_file(path)),
    "mmap": (
        lambda site: site.file(content=b"."),
        lambda job, path: map_page(job, job.open(path), mmap.PROT_READ),
    ),
    "list": (lambda site: site.directory(), names),
    "follow": (link_to_a_file, lambda job, path: job.open(path)),
    "readlink": (link_to_a_file, lambda job, path: job.call("readlink", path, Buffer(64), 64)),
}


def touches(site, job, path, use):
    long_ago, no_follow = struct.pack("4q", 1, 0, 1, 0), 0x100
    owner = site.process(*site.root.label(path))
    owner.call("utimensat", AT_FDCWD, path, long_ago, no_follow)
    use(job, path)
    return access_time(owner, path) != 1


@each_label
def test_access_times(site, tags):
    job = site.process(*tags)
    for name, (make, use) in USES.items():
        assert (name, touches(site, job, make(site), use)) == (name, not tags)
    assert touches(site, job, site.file(*tags, content=b"."), USES["read"][1])


@each_label
@pytest.mark.parametrize("sharing", [mmap.MAP_SHARED, mmap.MAP_PRIVATE], ids=["shared", "private"])
def test_futexes_in_memory_that_it_may_only_read(site, tags, sharing):
    path, waiter = site.file(content=bytes(4)), site.process()
    job = site.process(*tags)
    words = [map_page(each, each.open(path), mmap.PROT_READ, sharing) for each in (waiter, job)]
    waiter.start("futex", words[0], FUTEX_WAIT, 0, None)
    wait_until_blocked(site.root, waiter, "futex")
    assert job.error("futex", words[1], FUTEX_WAKE, 1) == ("EACCES" if tags else None)
    waker = site.process()
    own = map_page(waker, waker.open(path), mmap.PROT_READ)
    assert waker.call("futex", own, FUTEX_WAKE, 1) == (1 if tags else 0)
    assert waiter.finish() == 0
    waiting = job.error("futex", words[1], FUTEX_WAIT, 0, bytes(16))
    assert waiting == ("EACCES" if tags else "ETIMEDOUT")


def test_futexes_in_memory_of_its_own_label(site):
    job = site.process(SECRET)
    word = map_page(job, memfd(job, bytes(4)), mmap.PROT_READ)
    assert job.error("futex", word, FUTEX_WAIT, 0, bytes(16)) == "ETIMEDOUT"


# Each prepares an object in an unlabelled holder, and gives the call for a job's n-th use of it.
def flock(site, holder):
    fd = holder.open(site.file())
    return lambda n: ("flock", fd, fcntl.LOCK_EX if n % 2 else fcntl.LOCK_SH)


def record_lock(site, holder):
    fd = holder.open(site.file())
    return lambda n: ("fcntl", fd, fcntl.F_SETLK, struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 0, 0, 0))


def unlocking_anothers_lock(site, holder):
    fd = socket_pair(holder)[0]
    return lambda n: ("flock", fd, fcntl.LOCK_UN)


def size_of_a_receive(site, holder):
    near, far = socket_pair(holder)
    holder.write(near, bytes(1000))
    return lambda n: ("read", far, Buffer(8), 1 + n % 2)


def terminal_input(site, holder):
    master = holder.open("/dev/ptmx", os.O_RDWR)
    holder.call("ioctl", master, 0x40045431, struct.pack("i", 0))  # TIOCSPTLCK
    slave = holder.call("ioctl", master, 0x5441, os.O_RDONLY | os.O_NOCTTY)  # TIOCGPTPEER
    holder.call("ioctl", master, termios.TCSETS, bytes(17) + bytes([0] * 6 + [1]) + bytes(12))
    holder.write(master, bytes(1000))
    return lambda n: ("read", slave, Buffer(1), 1)


def pipe_that_is_open_both_ways(site, holder):
    fd = holder.open(fifo(site), os.O_RDWR)
    holder.write(fd, bytes(1000))
    return lambda n: ("read", fd, Buffer(1), 1)


def fifo(site):
    path = f"{site.directory()}/fifo"
    site.root.call("mknod", path, stat.S_IFIFO | 0o666, 0)
    return path


def opening_a_fifo(site, holder):
    path = fifo(site)
    return lambda n: ("open", path, os.O_RDONLY | os.O_NONBLOCK)


def opening_a_leased_file(site, holder):
    path = site.file()
    holder.call("fcntl", holder.open(path), fcntl.F_SETLEASE, fcntl.F_RDLCK)
    return lambda n: ("open", path, os.O_RDONLY)


def picking_a_message(site, holder):
    queue = holder.call("msgget", IPC_PRIVATE, 0o666)
    for n in range(2 * SAVED_TURNS):
        holder.call("msgsnd", queue, struct.pack("q", 1 + n), 0, 0)
    return lambda n: ("msgrcv", queue, Buffer(8), 0, 1 + n, IPC_NOWAIT)


def taking_from_a_posix_queue(site, holder):
    room = struct.pack("3q40x", 0, 2 * SAVED_TURNS, 1)
    fd = holder.call("mq_open", f"q{site.unique()}", os.O_CREAT | os.O_RDWR, 0o600, room)
    for _ in range(2 * SAVED_TURNS):
        holder.call("mq_timedsend", fd, b".", 1, 0, None)
    return lambda n: ("mq_timedreceive", fd, Buffer(1), 1, None, None)


def seeking_in_a_secret_file_that_another_opened(site, holder):
    fd = holder.open(site.file(SECRET), os.O_WRONLY)
    return lambda n: ("lseek", fd, n, os.SEEK_SET)


def user_ids(site, holder):
    return lambda n: ("setresuid", 3000 + n, -1, -1)


METERED = [
    flock,
    record_lock,
    unlocking_anothers_lock,
    size_of_a_receive,
    terminal_input,
    pipe_that_is_open_both_ways,
    opening_a_fifo,
    opening_a_leased_file,
    picking_a_message,
    taking_from_a_posix_queue,
    seeking_in_a_secret_file_that_another_opened,
    user_ids,
]


def least_seconds(uses):
    return (uses - SAVED_TURNS) / TURNS_PER_SECOND


@pytest.mark.parametrize("prepare", METERED)
def test_it_works_but_only_so_often(site, prepare):
    """However slow the guest is, the uses cannot be over too soon."""
    holder, uses = site.process(), 2 * SAVED_TURNS
    call = prepare(site, holder)
    job = holder.clone().change(add=[SECRET])
    start = guest_time(site)
    for n in range(uses):
        job.call(*call(n))
    assert guest_time(site) - start >= least_seconds(uses)


def test_a_users_processes_share_their_turns_whatever_their_labels(site):
    path, jobs = site.file(), [site.process(tag, uid=ALICE) for tag in (SECRET, OTHER) * 4]
    descriptors, rounds, start = [job.open(path) for job in jobs], 4, guest_time(site)
    for _ in range(rounds):
        for job, fd in zip(jobs, descriptors, strict=True):
            job.start("flock", fd, fcntl.LOCK_SH)
        assert [job.finish() for job in jobs] == [0] * len(jobs)
    assert guest_time(site) - start >= least_seconds(rounds * len(jobs))


def test_trying_the_lock_of_a_more_secret_file_takes_a_turn(site):
    prober, uses = site.process(), 2 * SAVED_TURNS
    fd, start = prober.open(site.file(SECRET), os.O_WRONLY), guest_time(site)
    for _ in range(uses):
        prober.call("flock", fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert guest_time(site) - start >= least_seconds(uses)


def test_a_metered_lock_keeps_writers_out(site):
    path, job, writer = site.file(), site.process(SECRET), site.process()
    fd, other = job.open(path), writer.open(path, os.O_WRONLY)
    job.call("flock", fd, fcntl.LOCK_SH)
    assert writer.error("flock", other, fcntl.LOCK_EX | fcntl.LOCK_NB) == "EAGAIN"
    job.call("flock", fd, fcntl.LOCK_UN)
    assert writer.error("flock", other, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
