# SPDX-License-Identifier: Apache-2.0
"""What stops the traffic between two hosts, and what it recovers from."""

import itertools
import os
from contextlib import ExitStack

import pytest
from cluster import ECHO, PEER_PORT, eventually, under
from packets import UDP, packets
from sites import OTHER, SECRET, release, row

from citadel_vm.hub import DEVICE

pytestmark = pytest.mark.slow

SIDES = pytest.mark.parametrize("side", [0, 1], ids=["sender", "receiver"])


class Traffic:
    """Numbered datagrams from the first host to the second, on a socket that stays connected."""

    def __init__(self, pair):
        self.sender, self.receiver = pair.linked()
        self.sender.start_counting(pair.hosts[1].alias, ECHO)
        self.flows()

    def _latest(self):
        return max((int(text) for text in self.receiver.texts() if text.isdigit()), default=0)

    def flows(self):
        sent = self.sender.count()
        eventually(lambda: self._latest() > sent)

    def has_stopped(self):
        """Whether none arrives of the next 40 that are sent."""
        sent = self.sender.count()
        eventually(lambda: self.sender.count() > sent + 40)
        return self._latest() <= sent


@SIDES
@pytest.mark.parametrize("table", ["releases", "peers"])
def test_deleting_the_row_stops_it_by_the_time_apply_returns(pair, side, table):
    host, traffic = pair.hosts[side], Traffic(pair)
    stream = traffic.sender.connect(pair.hosts[1].alias, ECHO)
    assert not traffic.has_stopped()
    host.apply(*(pair.rows() if table == "releases" else ()))
    traffic.sender.send(stream, "held back")
    assert traffic.has_stopped()
    assert "held back" not in traffic.receiver.texts()
    host.apply(*pair.rows(SECRET))
    traffic.flows()
    assert traffic.sender.receive(stream, 9) == "held back"


@SIDES
def test_until_stops_it(pair, side):
    host, other, traffic = pair.hosts[side], pair.hosts[1 - side], Traffic(pair)
    end = int(host.out("date +%s")) + 30
    host.apply(*pair.rows(), other.release(until=end))
    traffic.flows()
    host.sh(f"while [ $(date +%s) -le {end} ]; do sleep 0.5; done")
    assert traffic.has_stopped()


@SIDES
def test_a_lapsed_lease_stops_it(pair, side):
    host, traffic = pair.hosts[side], Traffic(pair)
    monitor = host.guest.monitor.pid()

    def sends():
        """The receiver echoes all that it gets. Without a lease, neither could print."""
        with pair.hub.recording() as frames:
            host.guest.run("sleep 2")
        return any(packet.source == host.port.address for packet in packets(frames, UDP))

    assert sends()
    host.guest.run(f"kill -STOP {monitor}")
    try:
        # It lasts 15 seconds.
        host.guest.run("sleep 16")
        assert not sends()
    finally:
        host.guest.run(f"kill -CONT {monitor}")
    traffic.flows()


@SIDES
def test_a_monitors_restart_heals(pair, side):
    monitor, traffic = pair.hosts[side].guest.monitor, Traffic(pair)
    monitor.kill()
    try:
        assert traffic.has_stopped()
    finally:
        monitor.start()
    traffic.flows()


@SIDES
def test_a_gateways_restart_heals(pair, side):
    host, traffic = pair.hosts[side], Traffic(pair)
    host.guest.run("gatewayctl stop")
    try:
        traffic.flows()
        host.apply(*host.rows)
        assert traffic.has_stopped()
    finally:
        host.guest.run("gatewayctl start")
    traffic.flows()
    traffic.sender.await_link(pair.hosts[1])


def test_a_partition_heals(pair):
    north, south = pair.hosts
    traffic = Traffic(pair)
    stream = traffic.sender.connect(south.alias, ECHO)
    with pair.hub.partition(south.port):
        traffic.sender.send(stream, "delayed")
        assert traffic.has_stopped()
        north.apply(*north.rows)

        def says_why():
            assert traffic.sender.failure("connect", south.alias, ECHO) == "EHOSTUNREACH"
            return "nothing answers at" in north.why()["reason"]

        eventually(says_why)
    traffic.flows()
    assert traffic.sender.receive(stream, 7) == "delayed"


def test_a_link_is_made_and_carries_despite_loss(pair):
    text, dropped = os.urandom(50_000).hex(), pair.hub.dropped
    with pair.hub.losing(0.15):
        here, _ = pair.linked()
        assert here.echo(pair.hosts[1].alias, ECHO, text, patience=600) == text
    assert pair.hub.dropped > dropped + 10


def test_a_peers_reboot_heals(pair):
    north, south = pair.hosts
    here, _ = pair.linked()
    address = here.resolve(south.alias)
    south.guest.power_off()
    south.end_members()
    south.guest.boot()
    outside = south.start(["env"])
    outside.serve(ECHO)
    assert here.failure("echo", south.alias, ECHO, "nobody", "udp", patience=3)
    there = south.start()
    there.serve(ECHO)
    here.await_link(south)
    there.await_link(north)
    assert here.resolve(south.alias) == address
    assert outside.heard() == []


def test_a_host_with_all_of_a_users_networks_still_links(pair):
    north, south = pair.hosts
    tags = [f"crowd{number}" for number in range(8)]
    rows = [row("tags", name=tag) for tag in tags]
    rows += [row("grants", who="user:alice", tag=tag, privilege="add") for tag in tags]
    north.apply(*north.rows, *rows, *(release("output", tag) for tag in tags))
    hold = ["--", "sh", "-c", "echo in && read -r _"]
    with ExitStack() as runs:
        for tag, number in itertools.islice(itertools.product(tags, range(16)), 127):
            run = north.guest.spawn([*under(tag, network=f"n{number}"), *hold], user="alice")
            runs.enter_context(run)
            runs.callback(run.close_stdin)
            assert run.readline() == "in"
        _, there = pair.linked()
        there.await_link(north)
        assert "too many already" in north.sh("true", under(OTHER), status=125).stderr
    assert south.status()["peers"]["hosts"][0]["links"] == 1


def test_the_hosts_may_move_to_ipv6(pair):
    traffic = Traffic(pair)
    places = {host: f"2001:db8::{number}" for number, host in enumerate(pair.hosts, 1)}
    for host, address in places.items():
        host.guest.run(f"ip address add {address}/64 dev {DEVICE} nodad")
    rows = (host.row(address=f"[{address}]:{PEER_PORT}") for host, address in places.items())
    pair.apply(*rows, *(host.release() for host in pair.hosts))
    traffic.flows()
    long_text = "packets of full size " * 1000
    with pair.hub.recording() as frames:
        assert traffic.receiver.echo(pair.hosts[0].alias, ECHO, long_text) == long_text
    assert frames
    assert not list(packets(frames, UDP)), "it still goes by IPv4"
