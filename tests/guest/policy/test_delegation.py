# SPDX-License-Identifier: Apache-2.0
"""Delegations and tokens belong to one process, and have limits. Privileges can be given up."""

import os

import pytest
from library_calls import (
    DECLARATIONS,
    FAMILY,
    GUARDED,
    KEY,
    VOUCHED,
    can_add,
    create,
    delegate,
    delegate_often,
    error_in,
    grant,
    log_entries,
    new_token,
    outcome,
    present,
    take_back,
)
from link_messages import pb
from nacl.signing import SigningKey
from probes import CLONE_VFORK, CLONE_VM, THREAD
from sites import ALICE, BOB, OTHER, SECRET, TRUSTED, release, row
from takeover import REFUSALS, WAYS
from tasks import PTRACE_SEIZE, error_of, wait_status

from citadel_vm.guest import TEST_PROGRAMS

PROBE = TEST_PROGRAMS / "probe"
MAX_CHAIN, MAX_GIVEN = 16, 1024
# More than one user may give to one process, and fewer.
TOO_MANY, FEW = 200, 128
AUTOMATIC = "automatic"
GIVERS = 5000
ROWS = (
    *DECLARATIONS,
    row("tags", name=AUTOMATIC),
    grant("anyone", AUTOMATIC, "add", automatic=1),
    *(grant(ALICE, tag, power) for tag in (GUARDED, VOUCHED) for power in ("add", "remove")),
    grant(ALICE, FAMILY, "create"),
    grant(f"group:{GIVERS}", GUARDED, "add"),
    grant(KEY, GUARDED, "add"),
    grant(KEY, FAMILY, "add"),
    release("directory:/srv", GUARDED, KEY),
)


@pytest.fixture(scope="module")
def module_site(shared_site):
    shared_site.apply(*ROWS)
    yield shared_site
    shared_site.reset()


@pytest.fixture
def site(module_site):
    """One policy serves the whole file."""
    yield module_site
    module_site.hub.clear()


@pytest.fixture
def alice(site):
    return site.process(uid=ALICE)


@pytest.fixture
def bob(site):
    return site.process(uid=BOB)


@pytest.fixture(params=["delegation", "token"])
def new_holder(request, site, alice):
    """Makes a process of bob's that may add GUARDED."""

    def make():
        holder = site.process(uid=BOB)
        if request.param == "token":
            return present(holder, new_token(site, GUARDED))
        delegate(alice, holder)
        return holder

    return make


def test_it_lasts_across_exec_and_serves_all_threads(bob, new_holder):
    assert not can_add(bob, GUARDED)
    assert can_add(new_holder().execute(PROBE), GUARDED)
    assert can_add(new_holder().clone(THREAD), GUARDED)


def test_children_do_not_get_it(new_holder):
    holder = new_holder()
    assert not can_add(holder.clone(), GUARDED)
    spawned = holder.clone(CLONE_VM | CLONE_VFORK).execute(PROBE)
    holder.finish()
    assert not can_add(spawned, GUARDED)
    assert can_add(holder, GUARDED)


def test_a_holder_cannot_be_controlled(site, new_holder):
    holder = new_holder()
    for control in WAYS.values():
        assert error_of(control, site.process(), holder.pid) in REFUSALS
        assert error_of(control, site.process(), holder.clone().pid) is None


def test_all_survives_a_restart_of_the_monitor(site, alice, bob):
    loser, token = site.process(uid=BOB), new_token(site, GUARDED)
    delegate(alice, bob)
    number = delegate(alice, loser)
    presenter = present(site.process(uid=BOB), token)
    made = create(alice, FAMILY)
    site.guest.monitor.kill()
    site.guest.monitor.start()
    take_back(alice, number)
    assert [can_add(probe, GUARDED) for probe in (bob, presenter, loser)] == [True, True, False]
    assert "has been used" in outcome(present, loser, token)
    assert can_add(alice, made)


def test_only_the_giver_takes_back_and_still_can_after_exec(site, alice, bob):
    keeper = site.process(uid=BOB)
    delegate(alice, keeper)
    number = delegate(alice, bob)
    assert "no such delegation" in outcome(take_back, alice.clone(), number)
    alice = alice.execute(PROBE)
    assert "no such delegation" in outcome(take_back, alice, number + 1)
    for _ in range(2):
        take_back(alice, number)
    alice.exit()
    assert (can_add(bob, GUARDED), can_add(keeper, GUARDED)) == (False, True)


def test_taking_back_reaches_past_a_receiver_that_has_ended(site, alice, bob):
    first, second = site.process(uid=BOB), site.process(uid=BOB)
    number = delegate(alice, bob)
    for receiver in (first, second):
        delegate(bob, receiver)
    bob.exit()
    wait_status(site.root, bob)
    assert can_add(first, GUARDED)
    take_back(alice, number)
    assert not can_add(second, GUARDED)
    assert first.label() == {GUARDED}
    texts = [entry["text"] for entry in log_entries(site, "--kind", "delegation", "-n", "4")]
    assert texts == [
        f"gave add on '{GUARDED}' to pid {bob.pid}",
        f"passed on add on '{GUARDED}' to pid {first.pid}",
        f"passed on add on '{GUARDED}' to pid {second.pid}",
        f"took add on '{GUARDED}' back from pid {bob.pid}",
    ]


@pytest.mark.parametrize(
    ("giver", "receiver", "allowed"),
    [
        ((SECRET,), (), False),
        ((SECRET,), (OTHER,), False),
        ((), (TRUSTED,), False),
        ((SECRET,), (SECRET,), True),
        ((), (SECRET,), True),
        ((TRUSTED,), (), True),
    ],
)
def test_a_delegation_is_a_flow(site, giver, receiver, allowed):
    giver, receiver = site.process(*giver, uid=ALICE), site.process(*receiver, uid=BOB)
    assert ("allowed" if allowed else "may not flow") in outcome(delegate, giver, receiver)
    assert can_add(receiver, GUARDED) == allowed


def test_the_integrity_of_a_more_secret_receiver_refuses_in_silence(site, alice):
    receiver = site.process(SECRET, TRUSTED, uid=BOB)
    assert delegate(alice, receiver) == 1
    assert not can_add(receiver.change(remove=[TRUSTED]), GUARDED)
    assert delegate(alice, receiver) == 2
    assert can_add(receiver, GUARDED)


def test_create_can_be_delegated(alice, bob):
    assert "may not create" in outcome(create, bob, FAMILY)
    assert "on a family" in outcome(delegate, alice, bob, GUARDED, "create")
    delegate(alice, bob, FAMILY, "create")
    made = create(bob, FAMILY)
    assert (can_add(alice, made), can_add(bob, made)) == (False, True)


def test_a_receiver_that_has_ended(site, alice, bob):
    assert outcome(delegate, alice, bob) == "allowed"
    pidfd = alice.call("pidfd_open", bob.pid, 0)
    bob.exit()
    wait_status(site.root, bob)
    call = pb.Call(delegate=pb.DelegateCall(tag=GUARDED, privilege="add"))
    assert "has ended" in outcome(alice.request, pb.ACTION_DELEGATE, call, fd=pidfd)
    assert "not a pidfd" in outcome(alice.request, pb.ACTION_DELEGATE, call, fd=0)


def test_a_chain_is_only_so_long(site, alice, bob):
    holder = alice
    for _ in range(MAX_CHAIN):
        giver, holder = holder, bob.clone()
        delegate(giver, holder)
    assert "passed on too often" in outcome(delegate, holder, bob)
    assert (can_add(holder, GUARDED), can_add(bob, GUARDED)) == (True, False)


def test_one_user_fills_only_a_part_of_a_receiver(site, alice, bob):
    assert error_in(delegate_often(alice, bob, FEW)) is None
    assert error_in(delegate_often(alice, bob, TOO_MANY - FEW)) == "EDQUOT"
    others = [site.process().become(GIVERS + i, GIVERS) for i in range(1, 4)]
    for other in others[:2]:
        assert outcome(delegate, other, bob) == "allowed"
        assert error_in(delegate_often(other, bob, TOO_MANY)) == "EDQUOT"
    assert "holds too many" in outcome(lambda: [delegate(others[2], bob) for _ in range(4)])
    take_back(alice, 1)
    assert outcome(delegate, alice, bob) == "allowed"
    assert can_add(bob, GUARDED)


def test_a_full_receiver_that_is_more_secret_fails_in_silence(site, alice):
    receiver = site.process(SECRET, uid=BOB)
    assert pb.Reply.FromString(delegate_often(alice, receiver, TOO_MANY)).delegation == TOO_MANY
    delegate(alice, receiver, GUARDED, "remove")
    assert can_add(receiver, GUARDED)
    assert "may not remove" in outcome(receiver.change, remove=[GUARDED])
    take_back(alice, 1)
    delegate(alice, receiver, GUARDED, "remove")
    assert outcome(receiver.change, remove=[GUARDED]) == "allowed"


def test_a_process_has_only_so_many_out_whether_or_not_they_arrived(site, alice, bob):
    """Else the limit would tell it how many a more secret receiver had room for."""
    assert error_in(delegate_often(alice, site.process(uid=BOB), FEW)) is None
    assert error_in(delegate_often(alice, site.process(SECRET), MAX_GIVEN - FEW)) is None
    assert "too many delegations out" in outcome(delegate, alice, bob)
    assert delegate(alice, bob, for_good=True) == 0
    assert can_add(bob, GUARDED)
    take_back(alice, MAX_GIVEN)
    assert delegate(alice, bob) == MAX_GIVEN + 1


@pytest.mark.parametrize("tags", [(), (SECRET,)], ids=["told", "silent"])
def test_a_traced_process_is_given_nothing(site, alice, tags):
    tracer, traced = site.process(*tags), site.process(*tags, uid=BOB)
    tracer.call("ptrace", PTRACE_SEIZE, traced.pid, 0, 0)
    assert ("allowed" if tags else "being traced") in outcome(delegate, alice, traced)
    tracer.exit()
    wait_status(site.root, tracer)
    assert not can_add(traced, GUARDED)
    delegate(alice, traced)
    assert can_add(traced, GUARDED)


def test_a_token_is_not_spent_by_a_traced_or_secret_process(site, bob):
    token, traced = new_token(site, GUARDED), site.process(uid=BOB)
    site.process().call("ptrace", PTRACE_SEIZE, traced.pid, 0, 0)
    assert "being traced" in outcome(present, traced, token)
    assert "before a secrecy tag" in outcome(present, site.process(SECRET), token)
    assert can_add(present(bob, token), GUARDED)


def test_tokens_that_do_not_count(site, bob):
    for reason, token in {
        "expired": new_token(site, GUARDED, seconds=-1),
        "at most 31 days": new_token(site, GUARDED, seconds=32 * 24 * 3600),
        "another monitor": new_token(site, GUARDED, monitor_key=b"k" * 32),
        "with a row for the key": new_token(site, GUARDED, signer=SigningKey(bytes(32))),
        "not a Citadel token": "?",
    }.items():
        assert reason in outcome(present, bob, token)
    assert not can_add(bob, GUARDED)
    assert can_add(present(bob, new_token(site, GUARDED)), GUARDED)


def test_a_token_serves_one_tag_until_the_next_token(site, alice, bob):
    first, second = create(alice, FAMILY), create(alice, FAMILY)
    present(bob, new_token(site, first))
    assert not can_add(bob, second)
    present(bob, new_token(site, second))
    assert (can_add(bob, first), can_add(bob, second)) == (False, True)


def test_a_reservation_for_a_token_does_not_serve_a_child(site, bob):
    public = site.file()
    child = present(bob, new_token(site, GUARDED)).change(add=[GUARDED]).clone()
    assert error_of(bob.open, public, os.O_WRONLY) is None
    assert error_of(child.open, public, os.O_WRONLY) == "EACCES"


def test_a_stripped_receiver_cannot_use_what_is_dangerous(alice, bob):
    stripped = bob.clone().change(strip=True)
    for receiver, expected in ((bob, "allowed"), (stripped, "given up")):
        for tag, power in ((GUARDED, "add"), (GUARDED, "remove"), (VOUCHED, "add")):
            delegate(alice, receiver, tag, power)
        assert can_add(receiver, GUARDED)
        assert expected in outcome(receiver.change, remove=[GUARDED])
        assert expected in outcome(receiver.change, add=[VOUCHED])


def test_a_frozen_process_and_its_descendants_have_no_privilege(site, alice):
    secret = site.file(AUTOMATIC, content=b"text")
    frozen, thawed = alice.clone(), alice.clone()
    # This leaves a reservation that the frozen one must not share.
    assert thawed.read_file(secret) == b"text"
    frozen.request(pb.ACTION_CHANGE, freeze=True)
    delegate(alice, frozen)
    for probe in (frozen, frozen.clone(), frozen.clone().execute(PROBE)):
        assert error_of(probe.open, secret) == "EACCES"
        assert "given up all" in outcome(probe.change, add=[GUARDED])
        assert "given up all" in outcome(create, probe, FAMILY)
        assert "given up all" in outcome(delegate, probe, alice)
    assert can_add(thawed, GUARDED)


def test_a_frozen_process_keeps_its_releases(site, bob):
    present(bob, new_token(site, GUARDED)).change(add=[GUARDED], freeze=True)
    assert error_of(bob.open, site.file(), os.O_WRONLY) is None
    assert not can_add(bob, SECRET)


def test_a_frozen_process_controls_only_its_like(site):
    frozen, peer = (site.process().change(freeze=True) for _ in range(2))
    stripped = site.process().change(strip=True)
    assert frozen.error("ptrace", PTRACE_SEIZE, stripped.pid, 0, 0) == "EPERM"
    assert frozen.error("ptrace", PTRACE_SEIZE, peer.pid, 0, 0) is None
