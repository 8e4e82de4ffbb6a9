# SPDX-License-Identifier: Apache-2.0
"""A task remembers the files and peers that it may use, while nothing that counts changes."""

import os

import pytest
from sites import ALICE, BOB, OTHER, SECRET, TRUSTED, endorsement, release
from sockets import accept, address, connect, listen, new_port
from tasks import PTRACE_SEIZE, error_of

from citadel_vm.guest import TEST_PROGRAMS

# The first asks, the second is remembered, and the third is answered from memory.
USES = 3
# More than a task remembers, so that some share a slot.
FILES = 9


def write_error(probe, fd):
    return error_of(probe.write, fd, b"x")


def warm(probe, path):
    fd = probe.open(path, os.O_RDWR)
    assert [write_error(probe, fd) for _ in range(USES)] == [None] * USES
    return fd


@pytest.fixture
def released(site):
    return site.directory()


@pytest.fixture
def report(site, released):
    return site.file(inside=site.directory(inside=released))


@pytest.mark.parametrize("moved", [str, os.path.dirname], ids=["file", "parent"])
def test_a_file_that_is_moved_out(site, released, report, moved):
    outside = f"{site.directory()}/moved"
    site.apply(release(f"directory:{released}"))
    writer = site.process(SECRET)
    fd = warm(writer, report)
    site.root.call("rename", moved(report), outside)
    assert write_error(writer, fd) == "EACCES"
    site.root.call("rename", outside, moved(report))
    assert write_error(writer, fd) is None


def test_a_file_that_gains_a_name_outside(site, released, report):
    outside = f"{site.directory()}/link"
    site.apply(release(f"directory:{released}"))
    writer = site.process(SECRET)
    fd = warm(writer, report)
    site.root.call("link", report, outside)
    assert write_error(writer, fd) == "EACCES"
    site.root.call("unlink", report)
    assert write_error(writer, fd) == "EACCES"
    site.root.call("unlink", outside)
    assert write_error(writer, fd) is None


def test_a_new_policy(site, released, report):
    site.apply(release(f"directory:{released}"))
    writer = site.process(SECRET)
    fd = warm(writer, report)
    site.apply()
    assert write_error(writer, fd) == "EACCES"


@pytest.mark.parametrize(
    ("who", "before", "after"),
    [
        ("user:alice", ("setresuid", -1, ALICE, -1), ("setresuid", -1, 0, -1)),
        ("group:4242", ("setresgid", -1, 4242, -1), ("setresgid", -1, BOB, -1)),
        ("group:4242", ("setgroups", 1, (4242).to_bytes(4, "little")), ("setgroups", 0, None)),
    ],
    ids=["user", "group", "groups"],
)
def test_other_ids(site, released, report, who, before, after):
    site.apply(release(f"directory:{released}", who=who))
    writer = site.process(SECRET)
    writer.call(*before)
    fd = warm(writer, report)
    writer.call(*after)
    assert write_error(writer, fd) == "EACCES"
    writer.call(*before)
    assert write_error(writer, fd) is None


def test_another_label(site, released, report):
    site.apply(release(f"directory:{released}"))
    writer = site.process(SECRET)
    fd = warm(writer, report)
    assert write_error(writer.change(add=[OTHER]), fd) == "EACCES"
    assert write_error(writer.change(remove=[OTHER]), fd) is None


def test_a_file_that_is_relabelled(site, released, report):
    site.apply(release(f"directory:{released}"))
    writer = site.process(SECRET)
    fd = warm(writer, report)
    writer.change(remove=[SECRET]).relabel(fd, add=[TRUSTED])
    assert write_error(writer.change(add=[SECRET]), fd) == "EACCES"


@pytest.mark.parametrize("loss", ["exec", "tracer"])
def test_a_program_that_no_longer_counts(site, released, report, loss):
    path = f"{site.directory()}/probe"
    site.guest.run(["cp", TEST_PROGRAMS / "probe", path])
    site.apply(release(f"directory:{released}", program=path))
    writer = site.process(SECRET).execute(path)
    fd = warm(writer, report)
    if loss == "exec":
        writer = writer.execute(str(TEST_PROGRAMS / "probe"))
    else:
        site.process(SECRET).execute(path).call("ptrace", PTRACE_SEIZE, writer.pid, 0, 0)
    assert write_error(writer, fd) == "EACCES"


def test_reading_is_not_writing(site, released):
    inside = site.file(inside=released, content=b"x" * USES)
    site.root.relabel(inside, add=[OTHER])
    site.apply(endorsement(f"directory:{released}"))
    reader = site.process(OTHER)
    fd = reader.open(inside, os.O_RDWR)
    reader.change(add=[SECRET, TRUSTED])
    assert [reader.read(fd, 1) for _ in range(USES)] == [b"x"] * USES
    assert write_error(reader, fd) == "EACCES"


def test_one_file_is_not_taken_for_another(site, released):
    paths = [site.file(inside=released) for _ in range(FILES)]
    outside = f"{site.directory()}/moved"
    site.apply(release(f"directory:{released}"))
    writer = site.process(SECRET)
    moved, *others = (warm(writer, path) for path in paths)
    site.root.call("rename", paths[0], outside)
    for fd in others:
        assert [write_error(writer, fd) for _ in range(USES)] == [None] * USES
        assert write_error(writer, moved) == "EACCES"


def connection(sender, receiver, port, accepts):
    """The sender's end of a TCP connection, which it accepted or made."""
    where = address("127.0.0.1", port)
    if not accepts:
        listen(receiver, where)
        return connect(sender, where)
    listener = listen(sender, where)
    connect(receiver, where)
    return accept(sender, listener)


@pytest.mark.parametrize("accepts", [True, False], ids=["accept", "connect"])
def test_one_peer_is_not_taken_for_another(site, accepts):
    port, sender, receiver = new_port(site), site.process(), site.process()
    rule = release(f"accept:{port}" if accepts else f"connect:127.0.0.1:{port}", who="user:root")
    site.apply(rule)
    released, other_port = (connection(sender, receiver, at, accepts) for at in (port, port + 1))
    # The same port, at another address or from the other side.
    elsewhere = address("127.0.0.2", port)
    listen(receiver, elsewhere)
    other_address = connect(sender, elsewhere)
    sender.change(add=[SECRET])

    def after_sending(fd):
        assert [write_error(sender, released) for _ in range(USES)] == [None] * USES
        return write_error(sender, fd)

    assert after_sending(other_port) == after_sending(other_address) == "EACCES"
    sender.call("setresuid", -1, ALICE, -1)
    assert write_error(sender, released) == "EACCES"
    sender.call("setresuid", -1, 0, -1)
    assert after_sending(released) is None
    site.apply()
    assert write_error(sender, released) == "EACCES"
