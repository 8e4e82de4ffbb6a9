# SPDX-License-Identifier: Apache-2.0
"""How two monitors link a shared network, and all that stops them."""

import os
import random
import time

import pytest
from kernel_end import Kernel
from link_messages import (
    ALICE,
    ALLOW,
    BOB,
    READ,
    REFUSE,
    WRITE,
    Rows,
    inner_address,
    mapped,
    pb,
    peer,
    refusal,
    subject,
)
from nacl.bindings import crypto_scalarmult_base
from peer_end import NAME, Foreigner, Handshake, Host, link, padded

AGREED, ABSENT = pb.PEER_VERDICT_AGREED, pb.PEER_VERDICT_ABSENT
LINKED = "a shared network was linked to the peer"
FORGED = "replayed, forged or damaged"
NO_RUN = "no run there has"


@pytest.fixture(scope="module")
def hosts(sanitized_dir, tmp_path_factory):
    """Two monitors. Each test begins by giving them policies."""
    folder = tmp_path_factory.mktemp("peers")
    kernels = [Kernel(sanitized_dir / "bin/citadel-monitor", folder / name) for name in "ab"]
    try:
        yield (
            Host(kernels[0].start(), "a", "192.0.2.1:7420"),
            Host(kernels[1].start(), "b", "[2001:db8::2]:7420"),
        )
    finally:
        for kernel in kernels:
            (kernel.state / "log").unlink(missing_ok=True)
            kernel.close()


@pytest.fixture
def a(hosts):
    return hosts[0]


@pytest.fixture
def b(hosts):
    return hosts[1]


@pytest.fixture
def pair(a, b):
    """A network on each host, with a label that both release."""
    a.release(b, "t", "u")
    b.release(a, "u", "t")
    return a.announce("t"), b.announce("t", number=7)


@pytest.fixture
def other(a):
    """A peer of a's, to which it releases `t`, and a's network with that label."""
    other = Foreigner()
    a.release(other, "t")
    other.network = a.announce("t", number=3)
    return other


def assert_matching(here, there):
    for one, two in ((here, there), (there, here)):
        tunnel, far = one.tunnels[-1], two.tunnels[-1]
        assert tunnel.peer_key == crypto_scalarmult_base(far.private_key)
        assert (tunnel.term, tunnel.address) == (one.host.term, inner_address(two.host.key))
        assert tunnel.endpoint.port == far.port
        assert tunnel.endpoint.address == mapped(two.host.address.rpartition(":")[0].strip("[]"))


def assert_no_keys(*hosts):
    assert not [t for host in hosts for t in host.tunnels if t.private_key or t.peer_key]


def test_a_link_gives_matching_tunnels_and_both_logs_record_it(a, b, pair):
    here, there = pair
    handshake = Handshake(here, b).move(2)
    assert a.tunnels == b.tunnels == []
    assert handshake.finish()
    assert_matching(here, there)
    assert (here.tunnels[0].port, there.tunnels[0].port) == (7421, 7427)
    assert [len(message) for message in handshake.messages] == [608, 560, 528, 528]

    # The gateway repeats it each minute, which changes nothing.
    assert link(there, a)
    for host, far in ((a, b), (b, a)):
        assert host.tunnels[0] == host.tunnels[1]
        [event] = host.logged()
        assert (event.text, event.detail.destination) == (LINKED, f"peer:{far.name}")
        assert (event.detail.uid, event.detail.subject_label.secrecy) == (ALICE, ["t"])
        [status] = host.peers().peers
        assert (status.name, status.key, status.address) == (far.name, far.key, far.address)
        assert (status.inner_address, status.links) == (inner_address(far.key), 1)
        assert not status.trouble


def test_the_gateway_and_status_are_told_no_key_and_no_name(a, b):
    tag = "a-tag-with-a-long-name"
    a.release(b, tag)
    b.release(a, tag)
    here, _ = a.announce(tag), b.announce(tag)
    assert link(here, b)
    a.peers(), b.peers()
    seen = a.seen + b.seen + a.kernel.status().SerializeToString()
    secrets = [key for t in a.tunnels + b.tunnels for key in (t.private_key, t.peer_key)]
    assert [s for s in (*secrets, NAME, tag.encode(), here.owner.label, b.key) if s in seen] == [
        b.key
    ]


def test_each_label_name_and_term_has_its_own_keys(a, b, pair):
    keys = set()
    for term in range(2):
        for number, (tags, name) in enumerate(
            [("t", NAME), ("u", NAME), ("tu", NAME), ("t", b"a/2")]
        ):
            fields = {"number": 10 + number, "serial": 10**6 + number, "name": name}
            here, there = a.announce(*tags, **fields), b.announce(*tags, **fields)
            assert link(here, b)
            assert_matching(here, there)
            keys |= {here.tunnels[-1].private_key, there.tunnels[-1].private_key}
        assert len(keys) == 8 * (term + 1)
        # As when a lease lapses: the epoch stays.
        a.term += 1
        b.term += 1
    stale = {"caller": here.owner, "shared": a.shared(**fields, term=a.term - 2)}
    assert a.attempt("ANNOUNCE", stale).message == "the term has ended"


def test_one_policy_serves_both_hosts_and_gives_each_its_port(a, b):
    rows = (
        Rows().tags("t").peer("a", a.key, "192.0.2.1:8000").peer("b", b.key, "[2001:db8::2]:64511")
    )
    rows.release(ALICE, "t", "peer:a").release(ALICE, "t", "peer:b")
    a.apply(rows)
    b.apply(rows)
    here, there = a.announce("t"), b.announce("t", number=1024)
    assert (here.peers, there.peers) == ([2], [1])
    assert (a.step("PORT").port, b.step("PORT").port) == (8000, 64511)
    assert [item.is_this_host for item in a.peers().peers] == [True, False]
    assert a.attempt("DIAL", network=here.serial, peer=1).code == pb.CODE_NOT_FOUND
    assert link(here, b, to=2)
    assert_matching(here, there)
    assert there.tunnels[0].port == 65535
    for rows, port in ((a.rows(a), 7420), (Rows(), 0)):
        a.apply(rows)
        assert a.step("PORT").port == port


def test_only_the_networks_that_remain_are_kept(a, b, pair):
    here, there = pair
    assert link(here, b)
    b.step("FORGET", remaining=[there.serial + 1, there.serial])
    assert b.peers().peers[0].links == 1
    b.step("FORGET", remaining=[there.serial + 1])
    assert b.peers().peers[0].links == 0
    assert not link(here, b)


def test_a_tunnel_that_keeps_failing_is_logged_once(a, b, pair):
    before = len(a.kernel.events(pb.LOG_KIND_LINK))
    for _ in range(3):
        assert link(pair[0], b)
        a.step("NO_TUNNEL", network=pair[0].serial, peer=1)
    (made, _), (failed, _) = a.kernel.events(pb.LOG_KIND_LINK)[before:]
    assert ("was linked" in made.text, "could not be set up" in failed.text) == (True, True)
    logged = len(a.logged())
    for _ in range(4):
        assert link(pair[0], b)
    [again] = a.logged()[logged:]
    assert "was linked" in again.text


def test_a_worker_is_told_addresses_and_cannot_link(a, b, pair):
    def address(name):
        return a.kernel.relay(pb.ACTION_GATEWAY, {"host": {"name": name}})[1].inner_address

    assert [address(name) for name in ("", "b", "c")] == [*map(inner_address, (a.key, b.key)), b""]
    assert a.kernel.relay(pb.ACTION_SHARE_NETWORK)[0].own_address == inner_address(a.key)
    dial = {"network": pair[0].serial, "peer": 1}
    assert a.attempt("DIAL", {"for_link": False}, **dial).code == pb.CODE_INVALID
    assert a.kernel.call(link={"step": "LINK_STEP_DIAL", **dial}).code == pb.CODE_INVALID
    assert a.kernel.relay(pb.ACTION_GATEWAY, {"authority": {}}, for_link=True)[1].code
    assert a.step("DIAL", **dial).message


def test_an_independent_initiator(a, other):
    reply, answer = other.offer(a, ["t"])
    assert answer == pb.PeerAnswer(verdict=AGREED)
    assert not a.tunnels
    key = pb.PeerKey(public_key=os.urandom(32), number=5)
    theirs = other.read(pb.PeerKey, a.carry(other.write(padded(key)), reply.session).message)
    [tunnel] = a.tunnels
    assert theirs == pb.PeerKey(public_key=crypto_scalarmult_base(tunnel.private_key), number=3)
    assert (tunnel.peer_key, tunnel.endpoint.port) == (key.public_key, 9005)


def test_an_independent_responder(a, other):
    step = other.network.dial()
    offer = other.start().read(pb.PeerOffer, step.message)
    assert offer == pb.PeerOffer(network=NAME, label={"secrecy": ["t"]})
    assert other.noise.noise_protocol.handshake_state.rs.public_bytes == a.key
    step = a.carry(other.write(padded(pb.PeerAnswer(verdict=AGREED))), step.session)
    theirs = other.read(pb.PeerKey, step.message)
    assert not a.tunnels
    assert a.carry(
        other.write(padded(pb.PeerKey(public_key=b"k" * 32, number=1))), step.session
    ).linked
    [tunnel] = a.tunnels
    assert (tunnel.peer_key, crypto_scalarmult_base(tunnel.private_key)) == (
        b"k" * 32,
        theirs.public_key,
    )


def test_a_wrong_key(a, b, pair):
    wrong = Foreigner()
    a.release(wrong, "t")
    here = a.announce("t")
    reply = b.carry(here.dial().message)
    assert (reply.message, reply.session) == (b"", 0)
    assert "wrong key" in b.peers().trouble
    assert "wrong key" in b.logged()[0].text
    a.step("HUNG_UP", network=here.serial, peer=1)
    assert "its monitor's key is not the one" in here.why(wrong.key)
    assert a.trouble in here.why(wrong.key)
    assert_no_keys(a, b)
    a.release(b, "t")
    assert link(a.announce("t"), b)


def test_a_key_of_small_order_is_never_dialled(a):
    a.apply(Rows().tags("t").peer("b", bytes(32)).release(ALICE, "t", "peer:b"))
    assert "is no monitor's" in a.attempt("DIAL", network=a.announce("t").serial, peer=1).message


def test_a_replayed_handshake_links_nothing_and_cuts_nothing(a, b, pair):
    here, _ = pair
    recorded = Handshake(here, b)
    assert recorded.finish()
    offer, answer, first_key, last_key = recorded.messages
    a.tunnels, b.tunnels = [], []

    reply = b.carry(first_key, b.carry(offer).session)
    assert (reply.message, reply.linked, b.tunnels) == (b"", False, [])
    assert FORGED in b.trouble
    assert FORGED in b.logged()[-1].text
    assert not Handshake(here, b).move(3).attempt(last_key).link.linked
    assert [host.peers().peers[0].links for host in (a, b)] == [1, 1]
    reply = a.carry(answer, here.dial().session)
    assert (reply.message, reply.session, a.tunnels) == (b"", 0, [])
    assert FORGED in a.trouble
    assert a.peers().peers[0].links == 1


def test_a_session_takes_one_message(a, b, pair):
    handshake = Handshake(pair[0], b).move(2)
    session = handshake.sessions[b]
    assert handshake.finish()
    again = b.attempt("CARRY", session=session, message=handshake.messages[2])
    assert (again.message, len(b.tunnels)) == ("the session has ended", 1)


def no_row(rows):
    rows.policy.peers[0].key = Foreigner().key.hex()
    return rows.tags("t").release(ALICE, "t", "peer:a")


def to_another(rows):
    return rows.tags("t").peer("c", b"c" * 32).release(ALICE, "t", "peer:c")


def permissive(rows):
    return rows.tags("t").setting("mode", "permissive")


ONE_SIDED = "one-sided: no row there releases 't' to this host", "one-sided: it offered 't'"
REFUSALS = {
    "no row of peers": (
        no_row,
        "no row of peers there has this monitor's key",
        "no row of peers has the key",
    ),
    "no release": (lambda rows: rows.tags("t"), *ONE_SIDED),
    "a release to another peer": (to_another, *ONE_SIDED),
    "permissive mode": (permissive, *ONE_SIDED),
    "a trial": (lambda rows: rows.tags("t").trial(ALICE, "t"), *ONE_SIDED),
    "another user's row": (lambda rows: rows.tags("t").release(BOB, "t", "peer:a"), NO_RUN, ""),
    "a row that has ended": (
        lambda rows: rows.tags("t").release(ALICE, "t", "peer:a", until=1),
        NO_RUN,
        "",
    ),
    "anywhere, for one program": (
        lambda rows: rows.tags("t").release(ALICE, "t", "anywhere", program="/p"),
        NO_RUN,
        "",
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_each_side_checks_its_own_rows(a, b, pair, case):
    make, said_here, said_there = REFUSALS[case]
    here, _ = pair
    assert link(here, b)
    b.apply(make(b.rows(a)))
    there = b.announce("t")
    assert there.peers == {no_row: [1], to_another: [2]}.get(make, [])
    assert not link(here, b)
    assert said_here in here.why(b.key)
    # The tunnel that was there is taken away.
    assert (a.tunnels[-1].address, a.tunnels[-1].peer_key) == (inner_address(b.key), b"")
    assert (b.tunnels, a.peers().peers[0].links) == ([], 0)
    trouble = b.peers().trouble if make is no_row else b.trouble
    assert said_there in trouble
    assert bool(trouble) == bool(said_there)
    if not there.peers:
        assert b.attempt("DIAL", network=there.serial, peer=1).code == pb.CODE_NOT_FOUND
        assert "a link needs a row here" in there.why(a.key)


def test_every_tag_needs_its_row(a, b):
    a.release(b, "t", "u", "only-here")
    b.apply(b.rows(a).tags("t", "u").release(ALICE, "t", "anywhere"))
    assert b.announce("t", "u").peers == []
    both, unknown = a.announce("t", "u"), a.announce("t", "only-here", number=2)
    assert not link(both, b)
    assert "releases 'u' to" in both.why(b.key)
    assert not link(unknown, b)
    assert "does not name the tag 'only-here'" in unknown.why(b.key)
    assert b.trouble == "it offered a tag that this policy does not name"
    assert_no_keys(a, b)
    b.announce("t", number=2)
    assert link(a.announce("t", number=3), b)


def test_a_tag_of_another_kind(a, b):
    a.release(b, "mixed")
    b.apply(b.rows(a).integrity("mixed").endorse(ALICE, "mixed", "peer:a"))
    here, there = a.announce("mixed"), b.announce("mixed")
    for network, far in ((here, b), (there, a)):
        assert not link(network, far)
        assert far.trouble == "the tag 'mixed' is of another kind there"
        assert far.trouble in network.why(far.key)
    assert_no_keys(a, b)


def test_an_integrity_tag_needs_an_endorsement_on_each_side(a, b):
    def apply(host, far, endorsed):
        rows = host.rows(far).tags("t").integrity("i").release(ALICE, "t", f"peer:{far.name}")
        host.apply(rows.endorse(ALICE, "i", f"peer:{far.name}") if endorsed else rows)
        return host.announce("t", "i")

    here, there = apply(a, b, True), apply(b, a, False)
    assert (here.peers, there.peers) == ([1], [])
    assert not link(here, b)
    assert "no row there endorses 'i' from this host" in here.why(b.key)
    there = apply(b, a, True)
    assert link(here, b)
    assert_matching(here, there)


@pytest.mark.parametrize(
    ("tags", "name"), [("t", b"bob" + NAME[5:]), ("t", NAME + b"2"), ("u", NAME), ("tu", NAME)]
)
def test_another_user_name_or_label_is_another_network(a, b, pair, tags, name):
    network = a.announce(*tags, name=name, number=2)
    assert not link(network, b)
    assert_no_keys(a, b)
    assert NO_RUN in network.why(b.key)
    assert (a.trouble, b.trouble, a.logged(), b.logged()) == ("", "", [], [])
    assert link(pair[0], b)


def test_users_match_by_name_and_not_by_number(a, b, pair):
    b.release(a, "t", to="group:50")
    assert b.announce("t", uid=BOB).peers == []
    there = b.announce(owner=subject(b.kernel.label("t"), BOB, groups=[50]))
    assert link(pair[0], b)
    assert_matching(pair[0], there)


def test_a_run_time_tag_links_only_where_a_row_names_it(a, b):
    def apply(host, far, *released):
        rows = host.rows(far).family("c/*").tags("c/declared")
        for tag in released:
            rows.release(ALICE, tag, f"peer:{far.name}")
        host.apply(rows)
        host.kernel.create("c/made")
        return host.announce(owner=subject(host.kernel.change(subject(), add=["c/made"])[0].label))

    assert apply(a, b, "c/*").peers == apply(b, a, "c/*").peers == []
    b.announce("c/declared", number=2)
    assert link(a.announce("c/declared", number=2), b)
    here = apply(a, b, "c/made")
    assert not link(here, b)
    assert "does not name the tag 'c/made'" in here.why(b.key)
    there = apply(b, a, "c/made")
    assert link(here, b)
    assert_matching(here, there)


def test_an_answer_tells_of_a_run_only_if_the_rows_release_it(a):
    other, stranger = Foreigner(), Foreigner()
    rows = a.rows(other).tags("t", "kept", "bobs", "ended").family("d/*")
    rows.release(ALICE, "t", "peer:other").release(ALICE, "d/*", "peer:other")
    a.apply(rows.release(BOB, "bobs", "peer:other").release(ALICE, "ended", "peer:other", until=1))
    labels = [["t"], ["kept"], ["bobs"], ["ended"], ["kept", "t"], ["d/made"]]

    def answers(who):
        return [
            (answer.verdict, answer.tag, len(reply.message), bool(reply.session), reply.network)
            for reply, answer in (who.offer(a, tags) for tags in labels)
        ]

    before = answers(other), answers(stranger)
    assert a.kernel.create("d/made").code == pb.CODE_OK
    for number, tags in enumerate(labels[:-1], 1):
        a.announce(*tags, number=number)
    a.announce(owner=subject(a.kernel.change(subject(), add=["d/made"])[0].label), number=9)
    after = answers(other), answers(stranger)
    assert (before[0][0][0], after[0][0][0]) == (ABSENT, AGREED)
    assert (before[0][1:], before[1]) == (after[0][1:], after[1])
    assert {answer[:2] for answer in after[1]} == {(pb.PEER_VERDICT_NO_ROW, 0)}
    assert {answer[2] for answer in before[0] + after[0] + after[1]} == {560}


@pytest.mark.parametrize("renewed", [False, True])
def test_until_ends_the_epoch_and_a_handshake_under_way(a, b, pair, renewed):
    until = int(time.time()) + 3
    b.apply(b.rows(a).tags("t").release(ALICE, "t", "peer:a", until=until))
    there, epoch = b.announce("t"), b.kernel.epoch
    handshake = Handshake(pair[0], b).move(2)
    if not handshake.last.message:
        pytest.skip("the machine is too busy for a row that lasts two seconds")
    time.sleep(max(0, until + 0.1 - time.time()))
    if renewed:
        b.kernel.renew()
        assert b.kernel.epoch != epoch
    assert handshake.attempt().code == pb.CODE_NOT_FOUND
    assert b.attempt("DIAL", network=there.serial, peer=1).code == pb.CODE_NOT_FOUND
    assert not link(pair[0], b)
    assert_no_keys(a, b)


@pytest.mark.parametrize("event", ["rows deleted", "rows reordered", "term", "forgotten"])
@pytest.mark.parametrize("moves", [1, 2, 3])
def test_a_handshake_does_not_outlast_its_rows_term_or_network(a, b, pair, moves, event):
    handshake = Handshake(pair[0], b).move(moves)
    network, far, number = (pair[1], a, 7) if moves == 2 else (pair[0], b, 1)
    host = network.host
    if event == "forgotten":
        host.step("FORGET")
    else:
        if event == "term":
            host.term += 1
        elif event == "rows deleted":
            host.apply(host.rows(far).tags("t"))
        else:
            host.apply(host.rows(Foreigner(), far).tags("t").release(ALICE, "t", "anywhere"))
        host.announce("t", serial=network.serial, number=number)
    assert handshake.attempt().code == pb.CODE_NOT_FOUND
    assert_no_keys(host)


def test_crossing_handshakes_agree_in_any_order(a, b, pair):
    chance = random.Random(0)
    for _ in range(12):
        here, there = a.announce("t"), b.announce("t", number=7)
        order = [Handshake(here, b), Handshake(there, a)] * 4
        chance.shuffle(order)
        for handshake in order:
            handshake.move()
        assert_matching(here, there)
        for network in (here, there):
            first, second = network.tunnels
            assert first == second


def test_a_late_refusal_does_not_cut_a_newer_link(a, b, pair):
    here, _ = pair
    b.step("FORGET")
    late = Handshake(here, b).move()
    assert link(b.announce("t"), a)
    assert not late.finish()
    assert (len(a.tunnels), a.peers().peers[0].links) == (1, 1)


def test_a_restart_keeps_nothing_and_a_rotation_changes_the_address(new_kernel, b):
    a = Host(new_kernel().start(), "a", "192.0.2.1:7420")
    a.release(b, "t")
    b.release(a, "t")
    here, there = a.announce("t"), b.announce("t")
    assert link(here, b)
    handshake = Handshake(here, b).move()
    a.kernel.restart()
    a.term += 1
    assert handshake.attempt().code == pb.CODE_NOT_FOUND
    assert not link(there, a)
    here = a.announce("t", serial=here.serial)
    assert link(there, a)
    assert_matching(here, there)
    assert a.tunnels[0].private_key != a.tunnels[-1].private_key

    old, handshake = inner_address(a.key), Handshake(here, b).move()
    assert not a.kernel.rotate().code
    a.term += 1
    assert handshake.attempt().code == pb.CODE_NOT_FOUND
    here = a.announce("t", serial=here.serial, address=old)
    assert here.peers == []
    assert "key has changed" in here.why(b.key)
    b.release(a, "t")
    there = b.announce("t")
    assert not link(there, a)
    a.announce("t")
    assert link(there, a)


def test_only_an_admin_is_told_of_links_and_troubles(a, b, pair):
    assert link(pair[0], b)
    a.step("UNREACHABLE", network=a.announce("u", number=2).serial, peer=1)
    a.carry(b"x")
    for admin in (False, True):
        peers = a.peers(admin)
        [status] = peers.peers
        told = status.links, status.trouble, status.trouble_time, peers.trouble, peers.trouble_time
        assert {bool(item) for item in told} == {admin}
        assert status.address == b.address
    assert f"nothing answers at {b.address}" in status.trouble


def test_retries_and_strangers_do_not_fill_the_log(a, b, pair):
    b.apply(b.rows(a).tags("t", "u"))
    networks = pair[0], a.announce("u", number=2)
    for network in networks * 5:
        assert not link(network, b)
    assert len(a.logged()) == len(b.logged()) == 2
    for _ in range(30):
        Foreigner().offer(b, ["t"])
    assert len(b.logged()) == 2 + 16

    # Once a link has come up, the same trouble is news again.
    b.release(a, "t")
    assert link(b.announce("t"), a)
    b.apply(b.rows(a).tags("t"))
    assert not link(pair[0], b)
    first, _, linked, again = (event.text for event in a.logged())
    assert (linked, again) == (LINKED, first)


def test_a_missing_row_is_suggested_with_no_program(a, b):
    rows = a.rows(b).tags("t").integrity("i").release(ALICE, "t", "output", program="/p")
    a.apply(rows)
    program = a.kernel.named_file(pb.NAMED_FILE_KIND_PROGRAM, "/p")
    asker = subject(a.kernel.label("t", "i"), program=program)
    for operation, row in (
        (WRITE, "releases (who, tag, destination) VALUES ('user:1000', 't', 'peer:b');"),
        (READ, "endorsements (who, tag, source) VALUES ('user:1000', 'i', 'peer:b');"),
    ):
        assert a.kernel.verdict(asker, operation, b"", peer(b.key)) == REFUSE
        [obstacle] = a.kernel.explain(refusal(asker, operation, b"", peer(b.key))).obstacles
        assert obstacle.row == f"INSERT INTO {row}"
    nowhere = a.kernel.explain(refusal(asker, WRITE, b"", peer(b"z" * 32)))
    assert nowhere.reason == "no row of peers is for the host at that address"
    a.apply(rows.release(ALICE, "t", "peer:b"))
    assert a.kernel.verdict(asker, WRITE, b"", peer(b.key)) == ALLOW


def many_peers(rows, count):
    for n in range(count):
        address = f"[2001:db8:1111:2222:3333:4444:5555:{0x1000 + n:x}]:64511"
        rows.peer(f"{n:063}", bytes([n % 256, n // 256]) + b"k" * 30, address)
    return rows


def test_256_peers_fit_with_all_their_troubles(a):
    result = a.kernel.apply_bundle(a.kernel.bundle(many_peers(Rows(), 257)))
    assert (result.code, result.line) == (pb.CODE_LIMIT, 257)
    a.apply(many_peers(Rows().tags("t").release(ALICE, "t", "anywhere"), 256))
    network = a.announce("t")
    assert network.peers == [*range(1, 257)]
    for number in (*range(1, 49), 256):
        a.step("HUNG_UP", network=network.serial, peer=number)
    assert a.attempt("HUNG_UP", network=network.serial, peer=257).code == pb.CODE_NOT_FOUND
    pages = [a.peers(start=start) for start in range(0, 256, 48)]
    assert [page.more for page in pages] == [True] * 5 + [False]
    assert [int(item.name) for page in pages for item in page.peers] == [*range(256)]
    assert pages[-1].peers[-1].trouble
    assert not a.peers(start=2**32 - 1).peers


def test_1024_networks(a, b, pair):
    owner = pair[1].owner
    for number in range(1, 1025):
        there = b.announce(owner=owner, number=number, name=b"alice/%d" % number)
    for fields in ({"number": 1025}, {"number": 0}, {"name": b""}):
        assert (
            b.attempt("ANNOUNCE", {"caller": owner, "shared": b.shared(**fields)}).code
            == pb.CODE_INVALID
        )
    assert b.attempt("ANNOUNCE", {"caller": owner}).code == pb.CODE_INVALID
    for label in (b"", b"no such label 16"):
        assert b.attempt("ANNOUNCE", {"caller": subject(label), "shared": b.shared()}).code
    here = a.announce("t", name=b"alice/1024")
    assert link(here, b)
    assert_matching(here, there)


def test_the_largest_label_links(a, b):
    tags = [f"{n:0120}" for n in range(64)]
    a.release(b, *tags)
    b.release(a, *reversed(tags))
    here, there = (host.announce(*tags, name=b"n" * 127) for host in (a, b))
    assert link(here, b)
    assert_matching(here, there)


@pytest.mark.parametrize(("later", "kept"), [(127, True), (128, False)])
def test_a_session_is_kept_until_128_more_have_begun(b, pair, later, kept):
    handshake = Handshake(pair[0], b).move()
    for _ in range(later):
        pair[0].dial()
    assert handshake.attempt().code == (pb.CODE_OK if kept else pb.CODE_NOT_FOUND)


@pytest.mark.parametrize("moves", range(4))
def test_a_damaged_message_ends_the_handshake(a, b, pair, moves):
    def flip(at):
        return lambda m: m[: at % len(m)] + bytes([m[at] ^ 1]) + m[at % len(m) + 1 :]

    damages = [flip(at) for at in (0, 40, 90, -1)]
    damages += [lambda m, size=size: m[:size] for size in (0, 1, 16, 32, 48, 96, 97, -1)]
    damages += [lambda m: m + b"\0", lambda m: bytes(len(m)), lambda m: m.ljust(32000, b"x")]
    receiver = a if moves % 2 else b
    for damage in damages:
        handshake = Handshake(pair[0], b).move(moves)
        result = handshake.attempt(damage(handshake.last.message))
        assert (result.code, result.link.message, result.link.session) == (pb.CODE_OK, b"", 0)
        assert receiver.tunnels == []
    assert FORGED in receiver.trouble if moves else "wrong key" in b.peers().trouble
    assert link(pair[0], b)


def test_offers_that_decrypt_but_are_wrong(a, other):
    good = pb.PeerOffer(network=NAME, label={"secrecy": ["t"]}).SerializeToString()
    many = pb.PeerOffer(network=NAME, label={"secrecy": ["t"] * 65})
    payloads = [
        b"",
        good,
        bytes(512),
        padded(b""),
        padded(b"\xff"),
        padded(good + b"\x78\1"),
        padded(many),
    ]
    payloads += [padded(pb.PeerOffer(network=NAME)), padded(pb.PeerOffer(label={"secrecy": ["t"]}))]
    payloads += [padded(pb.PeerOffer(network=NAME, label={"secrecy": ["t\0x"]}))]
    for payload in payloads:
        assert a.carry(other.start(a.key).write(payload)).message == b""
    assert a.carry(other.start(a.key, b"citadel link 1").write(padded(good))).message == b""
    for fields in ({}, {"secrecy": ["t", "t"]}, {"secrecy": ["t"], "name": b"n" * 30000}):
        assert other.offer(a, **fields)[1].verdict == ABSENT
    for name in ("", "\x1b[2J", "x" * 20000):
        assert other.offer(a, ["t", name])[1] == pb.PeerAnswer(
            verdict="PEER_VERDICT_UNKNOWN_TAG", tag=1
        )
        assert a.trouble == "it offered a tag that this policy does not name"
    assert other.offer(a, ["t"])[1].verdict == AGREED


def test_answers_and_keys_that_decrypt_but_are_wrong(a, other):
    for answer in (
        {},
        {"verdict": 7},
        {"verdict": -1},
        {"verdict": AGREED, "tag": 1},
        {"verdict": 4, "tag": 256},
    ):
        step = other.network.dial()
        other.start().read(pb.PeerOffer, step.message)
        assert not a.carry(other.write(padded(pb.PeerAnswer(**answer))), step.session).message
        assert FORGED in a.trouble
    for size, number in ((0, 1), (31, 1), (33, 1), (32, 0), (32, 1025), (32, 1024)):
        assert not a.tunnels
        session = other.offer(a, ["t"])[0].session
        key = pb.PeerKey(public_key=b"k" * size, number=number)
        assert a.carry(other.write(padded(key)), session).linked == ((size, number) == (32, 1024))
    assert a.attempt("DIAL", network=other.network.serial, peer=0).code == pb.CODE_NOT_FOUND


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (Rows().peer("B", b"b" * 32), "must be written"),
        (Rows().peer("b", b"b" * 31), "64 hexadecimal digits"),
        (Rows().peer("b", b"b" * 32, "192.0.2.1:07420"), "must be written"),
        (Rows().peer("b", b"b" * 32).peer("b", b"c" * 32), "line 1"),
        (Rows().peer("b", b"b" * 32).peer("c", b"b" * 32), "the same key"),
        (Rows().peer("b", b"b" * 32).peer("c", b"bbb" + b"c" * 29), "the same address"),
        (Rows().tags("t").release(ALICE, "t", "peer:b"), "no row of peers has the name 'b'"),
        (
            Rows().tags("t").peer("b", b"b" * 32).release(ALICE, "t", "peer:b", program="/p"),
            "no program",
        ),
    ],
)
def test_the_monitor_checks_the_rows_itself(a, rows, message):
    assert message in a.kernel.apply_bundle(a.kernel.bundle(rows)).message
