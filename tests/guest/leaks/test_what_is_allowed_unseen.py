# SPDX-License-Identifier: Apache-2.0
"""Operations that a labelled process is allowed, with the values that it chose taken out."""

import fcntl
import os
import socket
import struct

import pytest
from file_calls import read_all
from probes import Buffer
from sites import ALICE, BOB, OTHER, SECRET, release
from sockets import CLONE_NEWNET
from tasks import CLONE_NEWNS, CLONE_NEWPID

LOCK = "hhqqi4x"
START = 0x4D34726B
LISTMOUNT, NS_GET_MNTNS_ID, STATMOUNT_ROOT = 458, 0x8008B705, 2**64 - 1
IPC_CREAT, IPC_EXCL, IPC_RMID = 0o1000, 0o2000, 0
NETLINK_AUDIT, RTM_GETADDR, RTM_NEWADDR, RTM_NEWQDISC = 9, 22, 20, 36
REQUEST, DUMP = 1, 0x300
MS_BIND, MS_SHARED, FSCONFIG_CMD_CREATE = 0x1000, 0x100000, 6

labelled_or_not = pytest.mark.parametrize("tags", [(), (SECRET,)], ids=["unlabelled", "labelled"])


def lock(probe, fd, kind, start=0, length=0, command=fcntl.F_SETLK):
    return probe.error("fcntl", fd, command, Buffer(struct.pack(LOCK, kind, 0, start, length, 0)))


def conflict(probe, fd):
    """The kind, start, length and pid of the lock that keeps a writer out."""
    found = Buffer(struct.pack(LOCK, fcntl.F_WRLCK, 0, 0, 0, 0))
    probe.call("fcntl", fd, fcntl.F_GETLK, found)
    kind, _, *rest = found.unpack(LOCK)
    return kind, *rest


@labelled_or_not
@pytest.mark.parametrize("command", [fcntl.F_SETLK, fcntl.F_OFD_SETLK], ids=["posix", "ofd"])
def test_a_read_lock_on_a_public_file_shows_no_range_or_pid(site, tags, command):
    path = site.file()
    reader, writer = site.process(*tags, uid=ALICE), site.process(uid=BOB)
    theirs, ours = reader.open(path), writer.open(path, os.O_RDWR)
    assert not lock(reader, theirs, fcntl.F_RDLCK, START, 10, command)
    assert not lock(reader, theirs, fcntl.F_UNLCK, START, 4, command)

    pid = reader.pid if command == fcntl.F_SETLK else -1
    assert conflict(writer, ours) == (fcntl.F_RDLCK, *((0, 0, -1) if tags else (START + 4, 6, pid)))
    assert (str(START + 4).encode() in read_all(writer, "/proc/locks")) == (not tags)
    assert lock(writer, ours, fcntl.F_WRLCK, START + 5, 1) == "EAGAIN"
    # Else the writer could search for the range.
    assert (lock(writer, ours, fcntl.F_WRLCK, 0, 1) == "EAGAIN") == bool(tags)
    assert not lock(writer, ours, fcntl.F_RDLCK, START, 10)

    assert not lock(reader, theirs, fcntl.F_UNLCK, START + 4, 6, command)
    assert not lock(writer, ours, fcntl.F_WRLCK)


@labelled_or_not
def test_a_flock_on_a_public_file_shows_no_pid(site, tags):
    path = site.file()
    holder, other = site.process(*tags, uid=ALICE), site.process(uid=BOB)
    holder.call("flock", holder.open(path), fcntl.LOCK_SH)
    assert other.error("flock", other.open(path), fcntl.LOCK_EX | fcntl.LOCK_NB) == "EAGAIN"
    assert (f" {holder.pid} ".encode() in read_all(other, "/proc/locks")) == (not tags)


@labelled_or_not
@pytest.mark.parametrize("path", [None, "/proc/self/stat", "/proc/sys/net/core/somaxconn"])
def test_a_lock_on_what_anyone_can_reach_shows_no_range(site, tags, path):
    holder = site.process(*tags)
    holder.call("unshare", CLONE_NEWNET)
    fd = holder.open(path) if path else holder.call("eventfd2", 0, 0)
    assert not lock(holder, fd, fcntl.F_RDLCK)
    assert not lock(holder, fd, fcntl.F_UNLCK, 0, START)
    assert (str(START).encode() in read_all(site.process(), "/proc/locks")) == (not tags)


def test_a_release_gives_exact_ranges(site):
    folder = site.directory()
    path = site.file(inside=folder)
    site.apply(release(f"directory:{folder}"))
    reader, writer = site.process(SECRET, uid=ALICE), site.process(uid=BOB)
    assert not lock(reader, reader.open(path), fcntl.F_RDLCK, START, 10)
    assert conflict(writer, writer.open(path)) == (fcntl.F_RDLCK, START, 10, reader.pid)


def test_a_refused_lock_is_named_and_is_not_taken_for_another_s(site):
    probe = site.process(uid=ALICE)
    fd = probe.open(site.file(), os.O_RDWR)
    assert not lock(probe, fd, fcntl.F_WRLCK, 1, 1)
    probe.change(add=[SECRET])
    assert lock(probe, fd, fcntl.F_WRLCK, START, 1) == "EPERM"
    assert "a lock on part of it" in site.guest.run("citadel why").stdout


def test_each_label_has_keys_of_its_own(site):
    key = START + site.unique()
    probes = [site.process(*tags, uid=ALICE) for tags in ((SECRET,), (OTHER,), ())]
    made = [probe.call("shmget", key, 4096, IPC_CREAT | IPC_EXCL | 0o666) for probe in probes]
    assert len(set(made)) == 3
    assert [probe.call("shmget", key, 0, 0) for probe in probes] == made
    assert site.process(SECRET, uid=BOB).call("shmget", key, 0, 0) == made[0]
    assert read_all(probes[2], "/proc/sysvipc/shm").count(str(key).encode()) == 1
    for probe, number in zip(probes, made, strict=True):
        probe.call("shmctl", number, IPC_RMID, None)


def routing_socket(probe):
    return probe.call("socket", socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)


def port(number):
    return struct.pack("HHII", socket.AF_NETLINK, 0, number, 0)


def request(kind, flags=REQUEST):
    return struct.pack("IHHII", 40, kind, flags, 1, 0) + bytes(24)


@labelled_or_not
def test_a_routing_socket_s_port_is_not_the_sender_s_choice(site, tags):
    sender, other = site.process(*tags, uid=ALICE), site.process(uid=BOB)
    sender.call("bind", routing_socket(sender), port(START), 12)
    sender.write(routing_socket(sender), request(RTM_GETADDR, REQUEST | DUMP))
    for number in (START, sender.pid):
        taken = other.error("bind", routing_socket(other), port(number), 12) == "EADDRINUSE"
        assert taken == (not tags)


@labelled_or_not
def test_a_routing_socket_only_asks(site, tags):
    listener, sender = site.process(uid=BOB), site.process(*tags)
    listener.call("bind", routing_socket(listener), port(START), 12)
    fd = routing_socket(sender)
    asking = request(RTM_GETADDR, REQUEST | DUMP)
    sender.write(fd, asking)
    refused = [
        sender.error("sendto", fd, message, len(message), 0, port(peer), 12) == "EACCES"
        for message, peer in (
            (request(RTM_NEWADDR), 0),
            (request(RTM_NEWQDISC), 0),
            (asking + request(RTM_NEWADDR), 0),
            (asking, START),
        )
    ]
    assert refused == [bool(tags)] * 4


@labelled_or_not
def test_an_audit_socket_seems_not_to_exist(site, tags):
    error = site.process(*tags).error("socket", socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_AUDIT)
    assert (error == "EPROTONOSUPPORT") if tags else not error


@labelled_or_not
def test_a_labelled_mount_table_cannot_be_listed_by_its_id(site, tags):
    outside, inside, number = site.process(), site.process(*tags), Buffer(8)
    outside.call("unshare", CLONE_NEWNS)
    inside.call("unshare", CLONE_NEWNS)
    # The ids come in order.
    outside.call("ioctl", outside.open("/proc/self/ns/mnt"), NS_GET_MNTNS_ID, number)
    asked = struct.pack("IIQQQ", 32, 0, STATMOUNT_ROOT, 0, number.unpack("Q")[0] + 1)
    error = outside.error(LISTMOUNT, asked, Buffer(80), 10, 0)
    assert (error == "ENOENT") if tags else not error


@labelled_or_not
def test_a_detached_mount_of_another_label_cannot_be_changed(site, tags):
    holder = site.process()
    tree = holder.call("open_tree", -100, site.directory(), 1)
    sender = holder.clone()
    if tags:
        sender.change(add=tags)
    sender.call("unshare", CLONE_NEWNS)
    read_only = struct.pack("4Q", 1, 0, 0, 0)
    errors = [
        sender.error("mount_setattr", tree, "", 0x1000, read_only, 32),
        sender.error("move_mount", tree, "", -100, "/mnt", 4),
    ]
    assert [bool(error) for error in errors] == [bool(tags)] * 2


def child_with_its_own_mounts(parent, tags):
    child = parent.clone()
    if tags:
        child.change(add=tags)
    child.call("unshare", CLONE_NEWNS)
    return child


@labelled_or_not
def test_another_label_s_mount_context_cannot_be_used_up(site, tags):
    holder = site.process()
    context = holder.call("fsopen", "tmpfs", 0)
    holder.call("fsconfig", context, FSCONFIG_CMD_CREATE, None, None, 0)
    sender = child_with_its_own_mounts(holder, tags)
    assert sender.error("fsmount", context, 0, 0) == ("EPERM" if tags else None)
    assert holder.error("fsmount", context, 0, 0) == (None if tags else "EBUSY")


@labelled_or_not
def test_a_mounted_namespace_file_gives_no_peer_in_another_label_s_table(site, tags):
    holder, theirs, ours = site.process(), site.file(), site.file()
    holder.call("unshare", CLONE_NEWNS)
    holder.call("mount", "/proc/self/ns/uts", theirs, None, MS_BIND, None)
    holder.call("mount", None, theirs, None, MS_SHARED, None)
    fd = holder.open(theirs, os.O_PATH)
    sender = child_with_its_own_mounts(holder, tags)
    error = sender.error("mount", f"/proc/self/fd/{fd}", ours, None, MS_BIND, None)
    assert error == ("EINVAL" if tags else None)


@labelled_or_not
def test_a_pidfd_does_not_show_the_pid_in_a_labelled_namespace(site, tags):
    parent, other = site.process(*tags), site.process()
    parent.call("unshare", CLONE_NEWPID)
    parent.clone()
    (pid,) = read_all(parent, f"/proc/self/task/{parent.pid}/children").split()
    text = read_all(other, f"/proc/self/fdinfo/{other.call('pidfd_open', int(pid), 0)}")
    assert text.split(b"NSpid:")[1].split() == ([pid] if tags else [pid, b"1"])
