# SPDX-License-Identifier: Apache-2.0
"""Reserving tells what an operation would come to, and spares it the round trip."""

import os
import socket
from functools import partial

import pytest
from library_calls import (
    accepting,
    connecting,
    grant,
    kernel_status,
    outcome,
    reading,
    reserve,
    round_trips,
    writing,
)
from link_messages import ALLOW, REFUSE, TAINT, pb
from sites import OTHER, SECRET, TRUSTED, release, row
from sockets import accept, address, connect, listen, new_port, send_to, socket_pair
from tasks import error_of

MAX_FLOWS = 256
AUTOMATIC = "automatic"


def use_path(probe, path, flags):
    fd = probe.open(path, flags)
    return probe.write(fd, b"x") if flags else probe.read(fd)


def file_cases(site, probe, released):
    """Each case is a name, a flow, its verdict, and the operation that it stands for."""
    for name, path, read, write in (
        ("public", site.file(), ALLOW, REFUSE),
        ("released", site.file(inside=released), ALLOW, ALLOW),
        ("equal", site.file(SECRET), ALLOW, ALLOW),
        ("higher", site.file(SECRET, OTHER), REFUSE, ALLOW),
        ("trusted", site.file(SECRET, TRUSTED), ALLOW, REFUSE),
    ):
        fd = probe.open(path, os.O_PATH)
        yield f"read {name}", reading(fd), read, partial(use_path, probe, path, os.O_RDONLY)
        yield f"write {name}", writing(fd), write, partial(use_path, probe, path, os.O_WRONLY)


def directory_cases(site, probe, released):
    for name, path, read, write in (
        ("public", site.directory(), ALLOW, REFUSE),
        ("released", released, ALLOW, ALLOW),
        ("higher", site.directory(SECRET, OTHER), REFUSE, REFUSE),
    ):
        fd = probe.open(path, os.O_PATH)
        yield f"list {name}", reading(fd), read, partial(probe.open, path)
        yield f"make in {name}", writing(fd), write, partial(probe.write_file, f"{path}/new", b"x")


def stream_cases(probe, streams):
    for name, (source, sink, read, write) in streams.items():
        yield f"read {name}", reading(source), read, partial(probe.read, source, 1)
        yield f"write {name}", writing(sink), write, partial(probe.write, sink, b"x")


def network_cases(probe, port):
    for number, verdict in ((port, ALLOW), (port + 1, REFUSE)):
        for host in ("127.0.0.1", "::1"):
            where = address(host, number)
            fd = probe.call("socket", where[0], socket.SOCK_DGRAM, 0)
            send = partial(send_to, probe, fd, b"x", where)
            yield f"send to {host} {number}", connecting(number, host), verdict, send
    for number, verdict in ((port + 2, ALLOW), (port + 3, REFUSE)):
        serve = partial(listen, probe, address("127.0.0.1", number))
        yield f"listen on {number}", accepting(number), verdict, serve


def make_cases(site):
    """A secret process, and what it might do. The new policy leaves nothing reserved."""
    released, port, _ = site.directory(), new_port(site), new_port(site)
    parent = site.process()
    pipe, pair = parent.pipe(), socket_pair(parent)
    parent.write(pipe[1], b"x")
    parent.write(pair[1], b"x")
    streams = {"pipe": (*pipe, ALLOW, REFUSE), "socket pair": (*pair, ALLOW, REFUSE)}
    for number, verdict in ((port, ALLOW), (port + 1, REFUSE)):
        listener = listen(parent, address("127.0.0.1", number))
        client = connect(parent, address("127.0.0.1", number))
        parent.write(accept(parent, listener), b"x")
        streams[f"TCP {number}"] = (client, client, ALLOW, verdict)
    probe = parent.clone().change(add=[SECRET])
    cases = [
        *file_cases(site, probe, released),
        *directory_cases(site, probe, released),
        *stream_cases(probe, streams),
        *network_cases(probe, port),
    ]
    destinations = (f"connect:127.0.0.1:{port}", f"connect:[::1]:{port}", f"accept:{port + 2}")
    site.apply(*map(release, (f"directory:{released}", *destinations)))
    # Its own way to the hub, and to /dev/citadel.
    reserve(probe)
    return probe, cases


def perform(site, cases):
    """The verdict on each operation, and the names of those that moved each counter."""
    verdicts, asked, decided = {}, [], []
    before = round_trips(site)
    for name, _, _, operation in cases:
        verdicts[name] = {None: ALLOW, "EACCES": REFUSE}[error_of(operation)]
        after = round_trips(site)
        asked += [name] * (after[0] != before[0])
        decided += [name] * (after[1] != before[1])
        before = after
    return verdicts, asked, decided


def test_reserved_operations_go_as_foretold_and_ask_nothing(site):
    probe, cases = make_cases(site)
    expected = {name: verdict for name, _, verdict, _ in cases}
    refusals = kernel_status(site).refusals
    verdicts = reserve(probe, *(flow for _, flow, _, _ in cases))
    assert dict(zip(expected, verdicts, strict=True)) == expected
    assert kernel_status(site).refusals == refusals
    assert perform(site, cases) == (expected, [], [])
    assert kernel_status(site).refusals > refusals


def test_without_reserving_the_same_operations_do_ask(site):
    _, cases = make_cases(site)
    verdicts, asked, decided = perform(site, cases)
    assert verdicts == {name: verdict for name, _, verdict, _ in cases}
    assert asked == decided
    assert {name.split()[0] for name in asked} >= {"read", "write", "make", "send", "listen"}


def test_a_flow_that_would_taint_does_not(site):
    site.apply(row("tags", name=AUTOMATIC), grant("anyone", AUTOMATIC, "add", automatic=1))
    probe, path = site.process(), site.file(AUTOMATIC)
    fds = [probe.open(name, os.O_PATH) for name in (path, site.directory(AUTOMATIC))]
    assert reserve(probe, *map(reading, fds)) == [TAINT, TAINT]
    assert probe.label() == set()
    probe.open(path)
    assert probe.label() == {AUTOMATIC}
    assert reserve(probe, *map(reading, fds)) == [ALLOW, ALLOW]


def test_a_full_batch_serves_other_processes_until_the_policy_changes(site):
    ports = range(3000, 3000 + MAX_FLOWS)
    site.apply(*(release(f"connect:127.0.0.1:{port}") for port in ports[::3]))
    probe, flows = site.process(SECRET), [*map(connecting, ports)]
    expected = [REFUSE if i % 3 else ALLOW for i in range(MAX_FLOWS)]
    assert "too many flows" in outcome(reserve, probe, *flows, flows[0])
    assert reserve(probe, *flows) == expected
    child, before = probe.clone(), round_trips(site)
    assert reserve(child, *flows) == expected
    assert round_trips(site) == before
    site.apply()
    assert reserve(probe, flows[0]) == [REFUSE]


@pytest.mark.parametrize("tags", [(), (SECRET,)], ids=["unlabelled", "labelled"])
def test_what_cannot_be_reserved(site, tags):
    probe = site.process(*tags)
    source, _ = probe.pipe()
    datagrams, _ = socket_pair(probe, socket.SOCK_DGRAM)
    assert reserve(probe, reading(source)) == [ALLOW]
    assert "not open" in outcome(reserve, probe, reading(source), reading(600))
    assert "can be reserved" in outcome(reserve, probe, writing(datagrams))
    for flow in (pb.Flow(fd=source), accepting(0), accepting(65536)):
        assert "malformed" in outcome(reserve, probe, flow)
