# SPDX-License-Identifier: Apache-2.0
"""What a network that spans two hosts carries, and who gets none of it."""

import json
import os

import pytest
from cluster import ECHO, PEER_PORT, eventually, under
from lab import MARKER, RUN
from packets import UDP, packets
from sites import OTHER, SECRET, release

pytestmark = pytest.mark.slow

# The types of the two messages of WireGuard's handshake.
FIRST, SECOND = 1, 2
# Without this, no labelled process can talk to WireGuard at all.
UNBOUND_ROOT = release("anywhere", SECRET, "user:root")


def test_any_port_carries_both_ways(pair):
    ports = (1, 53, 443, PEER_PORT, PEER_PORT + 1, 65535)
    members = pair.linked(user="root")
    for member, host in zip(members, pair.hosts, strict=True):
        member.serve(*ports[:2], address=member.resolve(host.alias))
        member.serve(*ports[2:])
    for member in members:
        for host in pair.hosts:
            for port in ports:
                for kind in ("tcp", "udp"):
                    assert member.echo(host.alias, port, f"{port}", kind) == f"{port}"
    here, there = members
    for host in pair.hosts:
        assert here.resolve(host.alias) == there.resolve(host.alias)
    north, south = pair.hosts
    assert here.resolve(north.alias) != here.resolve(south.alias)
    assert here.failure("connect", south.alias, ECHO + 1) == "ECONNREFUSED"
    # These are cut into several packets.
    for kind, size in (("udp", 8000), ("tcp", 100_000)):
        text = os.urandom(size // 2).hex()
        assert here.echo(south.alias, ECHO, text, kind) == text


def test_what_arrives_is_confined(pair):
    north, south = pair.hosts
    here, there = pair.linked()
    outside = north.start(["env"])
    outside.serve(ECHO)
    here.echo(south.alias, ECHO, MARKER)
    arrived, public, labelled = there.texts()[-1], south.folder(), south.folder(SECRET)
    assert there.failure("write", f"{public}/copy", arrived) == "EACCES"
    for kind in ("tcp", "udp"):
        assert there.failure("echo", north.port.address, ECHO, arrived, kind) == "EACCES"
    assert outside.heard() == []
    assert south.start(["env"]).echo(north.port.address, ECHO, "public") == "public"
    there.write(f"{labelled}/copy", arrived)
    assert south.out(f"cat {labelled}/copy", RUN) == MARKER
    assert "Permission denied" in south.sh(f"cat {labelled}/copy", user="root", status=1).stderr


def test_others_get_nothing_by_joining_or_listening(pair):
    north, south = pair.hosts
    pair.apply(*pair.rows(SECRET, OTHER))
    here, there = pair.linked()
    address = here.resolve(north.alias)
    others = [
        south.start(under(OTHER)),
        south.start(under(SECRET, OTHER)),
        south.start(under()),
        south.start(under(SECRET, network="play")),
        south.start(user="root"),
        south.start(["env"], user="root"),
    ]
    for other in others:
        other.serve(ECHO)
    for kind in ("tcp", "udp"):
        assert here.echo(south.alias, ECHO, MARKER, kind) == MARKER
    for other in others:
        assert other.network() != there.network()
        assert other.failure("echo", address, ECHO, "intruder", patience=10)
        assert other.heard() == []
    assert "intruder" not in here.texts()


def test_others_get_nothing_by_entering_routing_or_capturing(pair):
    north, south = pair.hosts
    here, there = pair.linked()
    enter, address = south.entering(there), there.resolve(north.alias)
    insider, outsider = (
        south.start(command, "root") for command in ([*RUN, "--", *enter], ["env"])
    )
    assert insider.network() == there.network()
    assert insider.failure("start_capture") == "EACCES"
    outsider.start_capture()
    north.start(["env"]).send_from("", south.port.address, ECHO, "public")
    with pair.hub.recording() as frames:
        for kind in ("tcp", "udp"):
            assert here.echo(south.alias, ECHO, MARKER, kind) == MARKER
    eventually(lambda: outsider.frames_with("public"))
    assert not outsider.frames_with(MARKER)
    assert not any(MARKER.encode() in frame for frame in frames)

    send = f"bash -c 'echo intruder >/dev/udp/{address}/{ECHO}'"
    for command in ((), ["citadel", "run", "--secrecy", OTHER], [*RUN, "--secrecy", OTHER]):
        assert south.sh(f"{' '.join(enter)} {send}", command, user="root", status=None).status
    # This one is inside already when it takes on the further tag.
    assert there.sh(f"citadel run --secrecy {OTHER} -- {send}; echo $?").endswith("\n1\n")

    route = f"241.0.0.0/8 via {north.port.address}"
    south.guest.run(f"ip route add {route}")
    north.guest.run("echo 1 >/proc/sys/net/ipv4/ip_forward")
    try:
        with pair.hub.recording() as frames:
            for kind in ("tcp", "udp"):
                assert outsider.failure("echo", address, ECHO, "intruder", kind, patience=3)
        assert any(b"intruder" in frame for frame in frames)
    finally:
        south.guest.run(f"ip route delete {route}")
        north.guest.run("echo 0 >/proc/sys/net/ipv4/ip_forward")
    assert not any("intruder" in text for text in here.texts())
    assert there.sh(send) == ""
    eventually(lambda: "intruder\n" in here.texts())


def test_root_under_the_label_cannot_touch_the_device(pair):
    north, south = pair.hosts
    here, _ = pair.linked()
    root = north.start([*RUN, "--", *north.entering(here)], "root")
    key = "A" * 42 + "E="
    for command in ("wg show peers private-key", "ip link delete peers"):
        assert "Permission denied" in root.sh(command)
    north.apply(*north.rows, UNBOUND_ROOT)
    here.await_link(south)
    # Even so it cannot. The same commands work on a device of root's own, in the same network.
    assert root.sh("ip link add own type wireguard") == ""
    changes = (
        f"echo {key} | wg set DEVICE private-key /dev/stdin",
        "wg set DEVICE listen-port 9999",
        f"wg set DEVICE peer {key} endpoint 192.0.2.99:9 allowed-ips 0.0.0.0/0",
    )
    for command in (*changes, "wg show DEVICE private-key", "wg showconf DEVICE"):
        assert "Unable to" not in root.sh(command.replace("DEVICE", "own"))
        assert "Operation not supported" in root.sh(command.replace("DEVICE", "peers"))
    assert root.sh("wg show interfaces") == "own\n"
    assert "immutable" in root.sh("ip link set peers netns 1")
    assert "RTNETLINK" in root.sh("ip link delete peers")
    move = "unshare --net sh -c 'nsenter --net=/proc/$PPID/ns/net ip link set DEVICE netns $$; :'"
    assert "immutable" in root.sh(move.replace("DEVICE", "peers"))
    assert root.sh(move.replace("DEVICE", "own")) == ""
    assert root.sh("ip link add gone type wireguard && ip link delete gone") == ""
    assert "peers" not in north.out("ip -brief link; wg show interfaces", user="root")
    assert here.echo(south.alias, ECHO, "still") == "still"


def test_each_label_has_its_own_keys_and_port(pair):
    """WireGuard answers only a first message that was made for its own key."""
    north, south = pair.hosts
    pair.apply(*pair.rows(SECRET, OTHER))
    runs = {tag: pair.serve(under(tag)) for tag in (SECRET, OTHER)}
    address, firsts = runs[SECRET][0].resolve(south.alias), {}
    for here, there in runs.values():
        eventually(lambda here=here: not here.failure("connect", address, ECHO, "udp"))
        eventually(lambda there=there: not there.failure("connect", north.alias, ECHO, "udp"))
    with pair.hub.partition(south.port), pair.hub.recording() as frames:
        for tag, (here, _) in runs.items():
            here.send(here.connect(address, ECHO, "udp"), tag)
            used = {first.port for first in firsts.values()}
            firsts[tag] = eventually(lambda used=used: messages(frames, FIRST, used))[0]
        # So that it sends no more of them.
        north.apply()
    mine, other = firsts.values()
    assert mine.source_port != other.source_port

    sender = north.start(["env"])

    def offer(first, port):
        handle = sender.connect(south.port.address, port, "udp")
        sender.send(handle, first.payload.decode("latin-1"))
        return handle

    for first, wrong in ((mine, other), (other, mine)):
        assert sender.failure("receive", offer(first, wrong.port), 1, 5) == "ETIMEDOUT"
        assert sender.receive(offer(first, first.port), 1) == chr(SECOND)


def messages(frames, kind, except_ports):
    found = packets(frames, UDP)
    return [one for one in found if one.payload[0] == kind and one.port not in except_ports]


def test_no_host_lends_its_gateway(pair):
    _, south = pair.hosts
    south.apply(*south.rows, release(f"connect:127.0.0.1:{ECHO + 1}"))
    outside = south.start(["env"])
    outside.serve(ECHO + 1)
    here, there = pair.linked()
    assert there.echo("127.0.0.1", ECHO + 1, "released") == "released"
    listening = {
        (kind, int(fields[1].partition(":")[2], 16))
        for kind, state in (("tcp", "0A"), ("udp", "07"))
        for fields in map(str.split, there.sh(f"cat /proc/net/{kind}").splitlines())
        if fields[3] == state
    }
    gateways = listening - {("tcp", ECHO), ("udp", ECHO)}
    assert gateways
    for kind, port in {*gateways, ("tcp", ECHO + 1), ("tcp", 53), ("udp", 53)}:
        assert here.failure("echo", south.alias, port, MARKER, kind, patience=10) == "ECONNREFUSED"
    assert here.failure("echo", "127.0.0.1", ECHO + 1, MARKER) == "ECONNREFUSED"
    assert outside.texts() == ["released"]


def test_no_packet_involves_a_monitor(pair):
    _, south = pair.hosts
    here, _ = pair.linked()
    address = here.resolve(south.alias)

    def counters():
        states = [host.status() for host in pair.hosts]
        return [(one["kernel"]["questions"], one["monitor"]["decisions"]) for one in states]

    counters()
    before = counters()
    with pair.hub.recording() as frames:
        for kind in ("tcp", "udp"):
            assert here.say(here.connect(address, ECHO, kind), MARKER, 200) == MARKER
    assert len(frames) >= 800
    assert counters() == before
    assert here.failure("connect", "241.0.0.1", ECHO) == "EACCES"
    assert counters() != before


def test_both_logs_record_the_link(pair):
    def links(host, other):
        lines = host.out("citadel log --kind link --json", user="root").splitlines()
        return sum(
            entry["count"]
            for entry in map(json.loads, lines)
            if (entry["user"], entry["destination"]) == ("alice", f"peer:{other.hostname}")
            and entry["subject_label"]["secrecy"] == [SECRET]
            and "was linked" in entry["text"]
        )

    north, south = pair.hosts
    before = links(north, south), links(south, north)
    pair.linked(under(SECRET, network="logged"))
    assert links(north, south) > before[0]
    assert links(south, north) > before[1]
