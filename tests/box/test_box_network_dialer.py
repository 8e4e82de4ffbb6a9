# SPDX-License-Identifier: Apache-2.0
"""The dialer, when a box whose kernel is broken says what no agent would."""

import ipaddress
import json
import select
import socket
from collections import defaultdict
from queue import SimpleQueue

import pytest
from boxes import TIMEOUT, wait_until
from bundles import release, signer
from loopback import Server, stall

from citadel_box import dialer
from citadel_box.connection import RESET_ON_CLOSE
from citadel_box.folder import Folder
from citadel_vm.agent import MAX_CHUNK, NUMBER, Message

LOOPBACK = ipaddress.IPv6Address("::ffff:127.0.0.1").packed
LIMIT = 3
RESET, END = (Message.SIGNAL, NUMBER.pack(0)), (Message.STDIN, b"")


class BrokenBox:
    """Stands where the agent would, and obeys nothing."""

    def __init__(self, folder, sign):
        self.folder, self._sign = folder, sign
        self.sent = defaultdict(list)
        self._receivers = []
        self._awaited = defaultdict(SimpleQueue, {dialer.PROXY[1]: SimpleQueue()})
        self.dialer = dialer.Dialer(folder, self)

    def attach(self, receiver):
        self._receivers.append(receiver)
        return self._receivers.index(receiver)

    def send(self, kind, number, payload):
        self.sent[self._receivers[number]].append((kind, payload))
        if kind == Message.ACCEPT:
            self._awaited[NUMBER.unpack(payload)[0]].put(self._receivers[number])

    def allow(self, *servers):
        self._sign(*(release(f"connect:127.0.0.1:{server.port}") for server in servers))
        for server in servers:
            self.dialer.listen(server.port)

    def connect(self, server, address=LOOPBACK):
        connection = self._awaited[server.port].get(timeout=TIMEOUT)
        connection.deliver(Message.ACCEPTED, address)
        return connection

    def problems(self):
        return [note["problem"] for note in json.loads(self.folder.refused.read_text())]


@pytest.fixture
def box(build_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(dialer, "MAX_CONNECTIONS", LIMIT)
    monkeypatch.setattr(dialer, "STALL_SECONDS", 0)
    return BrokenBox(Folder(tmp_path), signer(build_dir, tmp_path, monkeypatch))


def was_reset(client):
    poll = select.poll()
    poll.register(client, 0)
    return bool(poll.poll(0))


@pytest.mark.parametrize("last", [b"", bytes(MAX_CHUNK << 9)], ids=["unclosed", "unread"])
def test_a_connection_counts_for_as_long_as_the_host_has_it(box, last):
    others = []

    def count_the_others(client):
        earlier = server.clients[: server.clients.index(client)]
        others.append(sum(not was_reset(each) for each in earlier))

    with Server(count_the_others) as server:
        box.allow(server)
        for count in range(1, LIMIT + 3):
            connection = box.connect(server)
            wait_until(lambda count=count: len(others) == count)
            connection.deliver(Message.STDOUT, last)
            connection.deliver(Message.EXITED, NUMBER.pack(0))
    assert max(others) == LIMIT - 1
    assert "its server had stalled" in box.problems()[0]


@pytest.mark.parametrize("change", ["row", "bundle"])
def test_the_host_cuts_what_it_can_no_longer_allow(box, change):
    with Server(stall) as revoked, Server(stall) as kept:
        box.allow(revoked, kept)
        connections = [box.connect(server) for server in (revoked, kept)]
        for server, connection in zip((revoked, kept), connections, strict=True):
            connection.deliver(Message.STDOUT, b"a")
            wait_until(lambda server=server: server.clients)
            assert server.clients[0].recv(1) == b"a"
        if change == "row":
            box.allow(kept)
        else:
            box.folder.bundle.unlink()
        with pytest.raises(ConnectionResetError):
            revoked.clients[0].recv(1)
        assert RESET in box.sent[connections[0]]
        if change == "row":
            connections[1].deliver(Message.STDOUT, b"b")
            assert kept.clients[0].recv(1) == b"b"
        assert ("no row" if change == "row" else "check of the policy failed") in box.problems()[0]


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_server_s_last_words_arrive_and_so_does_how_it_ended(box, is_whole):
    """Until the box takes those words, only the sending thread can learn of the end."""

    def upload():
        taken = (Message.OUTPUT_TAKEN, NUMBER.pack(1))
        count = sent.count(taken)
        connection.deliver(Message.STDOUT, b"more")
        wait_until(lambda: sent.count(taken) > count or RESET in sent)
        return RESET in sent

    with Server(lambda client: client.sendall(b"bye")) as server:
        box.allow(server)
        connection = box.connect(server)
        sent = box.sent[connection]
        wait_until(lambda: (Message.STDIN, b"bye") in sent)
        if not is_whole:
            server.clients[0].setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        server.clients[0].close()
        assert not any(upload() for _ in range(3))
        connection.deliver(Message.STDIN_TAKEN, NUMBER.pack(1))
        wait_until(upload)
    assert (END in sent) == is_whole


def test_a_box_that_ignores_the_pace_loses_the_connection(box):
    with Server(stall) as server:
        box.allow(server)
        connection = box.connect(server)
        wait_until(lambda: server.clients)
        for _ in range(100):
            connection.deliver(Message.STDIN_TAKEN, NUMBER.pack(1))
        wait_until(lambda: was_reset(server.clients[0]))


def test_a_malformed_address_costs_only_its_connection(box):
    with Server(stall) as server:
        box.allow(server)
        box.connect(server, b"short").deliver(Message.EXITED, NUMBER.pack(1))
        box.connect(server)
        wait_until(lambda: server.clients)


def test_ports_do_not_take_all_of_the_agent_s_places(box):
    for port in range(1000, 1000 + dialer.MAX_PORTS_EVER + 1):
        assert not box.folder.refused.exists()
        box.dialer.listen(port)
    assert len(box.sent) == dialer.MAX_PORTS_EVER + 1
    assert "since the box started" in box.problems()[0]
