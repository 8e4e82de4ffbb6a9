# SPDX-License-Identifier: Apache-2.0
"""When two hosts are not linked, and what `why` then says."""

import pytest
from cluster import ECHO, PEER_PORT, eventually, under
from lab import MARKER
from packets import conversations
from sites import SECRET, endorsement, release, row

pytestmark = pytest.mark.slow

# A point on the curve, and no monitor's key.
WRONG_KEY = "09" + "00" * 31


def refused(host, member, peer, cause):
    """Sending fails all along, and `why` comes to give this cause."""

    def says_why():
        for kind in ("udp", "tcp"):
            assert member.failure("echo", peer.alias, ECHO, MARKER, kind) == "EHOSTUNREACH"
        refusal = host.why()
        print(refusal["reason"])
        assert refusal["destination"] == f"peer:{peer.hostname}"
        return cause in refusal["reason"]

    eventually(says_why)


def mend(pair, here, there):
    assert MARKER not in there.texts()
    pair.apply(*pair.rows(SECRET))
    here.await_link(pair.hosts[1])


def test_a_wrong_key(pair):
    north, south = pair.hosts
    north.apply(north.row(), south.row(key=WRONG_KEY), south.release())
    here, there = pair.serve()
    refused(north, here, south, "its monitor's key is not the one in this host's row")
    refused(south, there, north, "no row of peers there has this monitor's key")
    mend(pair, here, there)


def test_a_one_sided_row(pair):
    north, south = pair.hosts
    south.apply(north.row(), south.row())
    here, there = pair.serve()
    refused(north, here, south, f"one-sided: no row there releases '{SECRET}' to this host")
    assert there.failure("echo", north.alias, ECHO, MARKER) == "EACCES"
    assert "'peer:north'" in south.why()["obstacles"][0]["row"]
    south.apply(north.row(), south.row(), north.release(who="user:bob"))
    refused(north, here, south, "the rows there are for another user")
    mend(pair, here, there)


def test_a_tag_of_another_kind_or_of_none(pair):
    north, south = pair.hosts
    common = (*pair.rows(), row("grants", who="anyone", tag="study", privilege="add"))
    secret = (*common, row("tags", name="study"), release("output", "study"))
    secret += (north.release("study"), south.release("study"))
    north.apply(*secret)
    here = north.start(under("study"))
    here.serve(ECHO)
    refused(north, here, south, "the policy there does not name the tag 'study'")
    pair.apply(*secret)
    south.start(under("study")).serve(ECHO)
    here.await_link(south)

    north.apply(*(line.replace("study", "trial") for line in secret), *secret[2:])
    south.apply(
        *pair.rows(),
        row("tags", name="trial", kind="integrity"),
        endorsement("peer:north", "trial"),
    )
    refused(north, north.start(under("trial")), south, "the tag 'trial' is of another kind there")


def test_permissive_mode_links_nothing(pair):
    north, south = pair.hosts
    pair.apply(*pair.rows(), row("settings", name="mode", value="permissive"))
    here, there = pair.serve()
    refused(north, here, south, "neither permissive mode nor a trial counts")
    mend(pair, here, there)


def test_a_replayed_handshake(pair):
    with pair.hub.recording() as frames:
        members = dict(zip(pair.hosts, pair.linked(), strict=True))
    whole = next(talk for talk in conversations(frames) if len(talk) == 4)
    offer, answer, key, _ = (packet.payload.decode("latin-1") for packet in whole)
    caller, called = sorted(pair.hosts, key=lambda host: host.port.address != whole[0].source)

    # The caller's half gets a fresh answer, and no key. The link stands.
    player = caller.start(["env"])
    stream = player.connect(called.port.address, PEER_PORT)
    player.send(stream, offer)
    assert player.receive(stream, len(answer)) not in ("", answer)
    player.send(stream, key)
    assert player.receive(stream, 1) == ""
    assert "replayed" in called.out("citadel log --kind link", user="root")
    assert members[caller].echo(called.alias, ECHO, "still") == "still"

    # The other half makes no link either.
    called.guest.run("gatewayctl stop")
    try:
        player = called.start(["env"])
        player.answer_with(PEER_PORT, answer)
        caller.apply(*caller.rows)
        refused(caller, members[caller], called, "replayed, forged or damaged")
        player.end()
    finally:
        called.guest.run("gatewayctl start")
    members[caller].await_link(called)
    assert MARKER not in members[called].texts()
