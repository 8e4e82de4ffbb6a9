# SPDX-License-Identifier: Apache-2.0
"""A release covers its own destination, for its own user and program, and no more."""

import os
import socket
import struct

import pytest
from file_calls import can_create
from probes import Buffer
from sites import ALICE, BOB, OTHER, SECRET, release
from sockets import address, bind, connect, listen, new_port, new_socket, unix_address

from citadel_vm.guest import TEST_PROGRAMS

CREATE = os.O_WRONLY | os.O_CREAT
PROBE = str(TEST_PROGRAMS / "probe")


def test_directory(site):
    released, public = site.directory(), site.directory()
    inner = site.directory(inside=released)
    site.apply(release(f"directory:{released}"))
    writer = site.process(SECRET)
    writer.write_file(f"{inner}/report", b"total")
    assert site.root.read_file(f"{inner}/report") == b"total"
    assert site.root.label(f"{inner}/report") == set()
    assert not can_create(writer, public)


def test_directory_is_the_tree_that_was_there(site):
    released = site.directory()
    site.apply(release(f"directory:{released}"))
    site.root.call("rename", released, f"{released}.old")
    site.root.call("mkdir", released, 0o777)
    writer = site.process(SECRET)
    assert not can_create(writer, released)
    assert can_create(writer, f"{released}.old")


def test_a_hard_link_does_not_extend_a_directory(site):
    released, outside = site.directory(), site.file()
    site.apply(release(f"directory:{released}"))
    writer = site.process(SECRET)
    assert writer.error("link", outside, f"{released}/own") == "EACCES"
    site.root.call("link", outside, f"{released}/planted")
    assert writer.error("open", f"{released}/planted", os.O_WRONLY) == "EACCES"
    site.root.call("unlink", outside)
    assert writer.error("open", f"{released}/planted", os.O_WRONLY) is None


def test_two_tags_need_two_releases(site):
    outer = site.directory()
    inner = site.directory(inside=outer)
    site.apply(release(f"directory:{outer}"), release(f"directory:{inner}", OTHER))
    writer = site.process(SECRET, OTHER)
    assert not can_create(writer, outer)
    assert can_create(writer, inner)


@pytest.mark.parametrize(
    ("who", "allowed", "refused"),
    [
        ("user:alice", {"uid": ALICE}, {"uid": BOB}),
        ("group:4242", {"uid": BOB, "gid": 4242}, {"uid": BOB}),
        ("group:4242", {"uid": BOB, "groups": [7, 4242]}, {"uid": BOB, "groups": [7]}),
    ],
)
def test_a_reservation_serves_only_those_it_was_made_for(site, who, allowed, refused):
    released = site.directory()
    site.apply(release(f"directory:{released}", who=who))
    assert can_create(site.process(SECRET).become(**allowed), released)
    assert not can_create(site.process(SECRET).become(**refused), released)


@pytest.mark.parametrize(
    ("row", "allowed", "refused"),
    [
        ("127.0.0.1:{}", "127.0.0.1", "127.0.0.2"),
        ("127.0.1.0/24:{}", "127.0.1.9", "127.0.2.9"),
        ("127.0.0.1:{}", "::ffff:127.0.0.1", "::ffff:127.0.0.2"),
        ("[::1]:{}", "::1", "127.0.0.1"),
    ],
)
def test_connect(site, row, allowed, refused):
    port = new_port(site)
    site.apply(release("connect:" + row.format(port)))
    server, client = site.process(), site.process(SECRET)
    listener, _ = (listen(server, address("::", number)) for number in (port, port + 1))
    client.write(connect(client, address(allowed, port)), b"total")
    assert server.read(server.call("accept", listener, None, None)) == b"total"
    for elsewhere in (address(refused, port), address(allowed, port + 1)):
        with pytest.raises(PermissionError):
            connect(client, elsewhere)


def test_accept_and_its_revocation(site):
    port = new_port(site)
    site.apply(release(f"accept:{port}"))
    server, client = site.process(SECRET), site.process()
    with pytest.raises(PermissionError):
        listen(server, address("127.0.0.1", port + 1))
    listener = listen(server, address("127.0.0.1", port))
    near = connect(client, address("127.0.0.1", port))
    far = server.call("accept", listener, None, None)
    server.write(far, b"total")
    assert client.read(near) == b"total"
    site.apply()
    assert server.error("write", far, b"more", 4) == "EACCES"


def test_a_released_port_is_not_for_connecting_from(site):
    port = new_port(site)
    site.apply(release(f"accept:{port}"))
    listen(site.process(), address("127.0.0.1", port + 1))
    client = site.process(SECRET)
    here, there = address("127.0.0.1", port), address("127.0.0.1", port + 1)
    fd = new_socket(client, here)
    client.call("bind", fd, here, len(here))
    assert client.error("connect", fd, there, len(there)) == "EACCES"


@pytest.mark.parametrize("connected_first", [False, True])
def test_unix_socket(site, connected_first):
    named, other = (f"{site.directory()}/socket" for _ in range(2))
    site.apply(release(f"connect:{named}"))
    server, client = site.process(), site.process()
    listener = listen(server, unix_address(named))
    listen(server, unix_address(other))
    fd = connect(client, unix_address(named)) if connected_first else None
    client.change(add=[SECRET])
    client.write(fd or connect(client, unix_address(named)), b"total")
    assert server.read(server.call("accept", listener, None, None)) == b"total"
    with pytest.raises(PermissionError):
        connect(client, unix_address(other))


def test_a_datagram_socket_is_covered_again_when_its_path_is_back(site):
    named = f"{site.directory()}/socket"
    site.apply(release(f"connect:{named}"))
    server, client = site.process(), site.process(SECRET)
    inbox = bind(server, unix_address(named))
    fd = connect(client, unix_address(named), socket.SOCK_DGRAM)
    client.write(fd, b"first")
    server.call("rename", named, f"{named}.away")
    with pytest.raises(FileNotFoundError):
        connect(site.process(SECRET), unix_address(named), socket.SOCK_DGRAM)
    assert client.error("write", fd, b"lost", 4) == "EACCES"
    server.call("rename", f"{named}.away", named)
    client.write(fd, b"second")
    assert [server.read(inbox), server.read(inbox)] == [b"first", b"second"]


def test_output_is_what_the_outermost_run_had(site):
    site.apply(release("output"))
    reader = site.process()
    (first, first_end), (_, second_end) = reader.pipe(), reader.pipe()
    command = reader.clone()
    command.call("dup2", first_end, 1)
    command.change(keep_output=True)
    command.call("dup2", second_end, 1)
    command.change(add=[SECRET], keep_output=True)
    assert command.error("write", 1, b"total", 5) == "EACCES"
    command.write_file(f"/proc/self/fd/{first_end}", b"total", flags=0)
    assert reader.read(first) == b"total"


def test_anywhere(site):
    public = site.directory()
    writer = site.process(SECRET)
    assert not can_create(writer, public)
    site.apply(release("anywhere"))
    assert can_create(writer, public)
    writer.call("socket", socket.AF_NETLINK, socket.SOCK_RAW, 0)


@pytest.fixture
def program(site):
    """A copy of the probe that may write to a directory, and that directory."""
    path, released = f"{site.directory()}/probe", site.directory()
    site.guest.run(["cp", PROBE, path])
    site.apply(release(f"directory:{released}", program=path))
    return path, released


def runs_as_program(site, path, released):
    command = site.process(SECRET).execute(path)
    allowed = can_create(command, released)
    command.exit()
    return allowed


def test_program(site, program):
    path, released = program
    assert runs_as_program(site, path, released)
    assert not runs_as_program(site, PROBE, released)
    assert not can_create(site.process(SECRET).execute(path).execute(PROBE), released)


@pytest.mark.parametrize("change", ["echo >>{0}", "truncate -s +1 {0}", "cp {0} {0}2; mv {0}2 {0}"])
def test_a_program_counts_until_it_is_written_or_replaced(site, program, change):
    path, released = program
    assert runs_as_program(site, path, released)
    site.guest.run(change.format(path))
    assert not runs_as_program(site, path, released)


def test_a_program_starts_in_secure_mode_and_is_not_dumpable(site, program):
    at_secure, pr_get_auxv, pr_get_dumpable = 23, 0x41555856, 3
    for path, named in ((program[0], 1), (PROBE, 0)):
        command, vector = site.process(uid=ALICE).execute(path), Buffer(512)
        command.call("prctl", pr_get_auxv, vector, 512)
        assert dict(struct.iter_unpack("2Q", vector.data))[at_secure] == named
        assert command.call("prctl", pr_get_dumpable) == 1 - named


def test_a_program_does_not_count_in_a_user_namespace(site, program):
    path, released = program
    command = site.process(SECRET).execute(path)
    fd = command.open(f"{released}/report", CREATE)
    command.write(fd, b"total")
    command.call("unshare", 0x10000000)
    assert command.error("write", fd, b"more", 4) == "EACCES"
