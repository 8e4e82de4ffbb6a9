# SPDX-License-Identifier: Apache-2.0
"""A host that is linked to two others does not join them."""

import pytest
from cluster import ECHO
from lab import MARKER, RUN
from sites import SECRET, release

pytestmark = pytest.mark.slow


def test_no_host_forwards_between_peers(new_cluster):
    cluster = new_cluster("middle", "west", "east", cpus=1)
    middle, west, east = cluster.hosts
    cluster.apply(*cluster.rows(SECRET))
    east.apply(*cluster.rows(), middle.release())
    # So that root can switch on forwarding there.
    middle.apply(*middle.rows, release("anywhere", SECRET, "user:root"))
    between, sender, receiver = cluster.linked()
    through, goal = (sender.resolve(host.alias) for host in (middle, east))

    router = middle.start([*RUN, "--", *middle.entering(between)], "root")
    assert router.sh("echo 1 >/proc/sys/net/ipv4/ip_forward") == ""
    root = west.start([*RUN, "--", *west.entering(sender)], "root")
    assert root.sh(f"ip route add {goal} via {through} dev peers") == ""
    for kind in ("tcp", "udp"):
        assert sender.failure("echo", goal, ECHO, MARKER, kind) == "EHOSTUNREACH"

    # Nor does a packet pass that has the other's address as its source.
    origin = sender.resolve(west.alias)
    assert router.sh(f"ip address add {origin}/32 dev lo") == ""
    router.send_from(origin, goal, ECHO, MARKER)
    router.send_from(through, goal, ECHO, "honest")
    assert between.echo(goal, ECHO, "last", "udp") == "last"
    assert "honest" in receiver.texts()
    assert MARKER not in receiver.texts()
    assert router.sh(f"ip address delete {origin}/32 dev lo") == ""

    east.apply(*cluster.rows(SECRET))
    sender.await_link(east)
    with cluster.hub.partition(middle.port):
        assert sender.echo(goal, ECHO, "direct") == "direct"
    cluster.end_members()
