# SPDX-License-Identifier: Apache-2.0
"""Who may sign, what the log and `why` say of it, and that a flood of it holds up no decision."""

import json
import os
from collections import Counter

from kernel_limits import kernel_limit
from link_messages import pb
from probes import Refused
from signing import KEYS, sign, sign_call, signer, since_last_apply, verify
from sites import ALICE, BOB, OTHER, SECRET, TRUSTED, release, row
from sockets import address
from tasks import start_request, wait_for_state


def signs(probe, key="web"):
    try:
        signature = sign(probe, key)
    except Refused as refusal:
        if "no row of signers" not in str(refusal):
            raise
        return False
    verify(signature)
    return True


def test_only_those_whom_a_row_names_sign_and_each_use_is_counted(site):
    rows = signer(tag=SECRET), signer("group:3000"), signer("user:bob", "edwards", tag=TRUSTED)
    site.apply(*rows, row("settings", name="mode", value="permissive"))
    alice = site.process(SECRET, uid=ALICE)
    assert all(signs(alice) for _ in range(5))
    assert signs(site.process(SECRET, OTHER, uid=ALICE))
    assert signs(site.process().become(BOB, groups=[3000]))
    for tags, uid in ((), ALICE), ((OTHER,), ALICE), ((SECRET,), BOB), ((SECRET,), 0), ((), 0):
        assert not signs(site.process(*tags, uid=uid))
    assert not signs(alice, "edwards")
    assert not signs(site.process(uid=BOB), "edwards")
    assert sign(site.process(TRUSTED, uid=BOB), "edwards", b"text") == KEYS["edwards"].sign(b"text")

    counts = Counter()
    for entry in since_last_apply(site.guest, "signature"):
        tags = entry["subject_label"]["secrecy"] + entry["subject_label"]["integrity"]
        counts[entry["user"], entry["text"].split()[-1], *sorted(tags)] += entry["count"]
    assert counts == {
        ("alice", "web", SECRET): 5,
        ("alice", "web", OTHER, SECRET): 1,
        ("bob", "web"): 1,
        ("bob", "edwards", TRUSTED): 1,
    }
    site.apply(signer(tag=SECRET, until="2001-01-01"))
    assert not signs(alice)


def test_why_and_the_log_give_the_missing_row_and_flows_shows_it(site):
    guest = site.guest
    warned = site.apply(signer("user:bob", "absent"), signer("user:bob")).stderr
    assert warned.count("the monitor has no key") == warned.count("no key 'absent'") == 1
    alice = site.process(SECRET, uid=ALICE)
    assert not signs(alice)
    [refusal] = json.loads(guest.run("citadel why --json").stdout)
    missing = refusal["obstacles"][0]["row"]
    assert (refusal["object"], missing) == (
        "a key",
        f"INSERT INTO signers (who, tag, key) VALUES ('user:alice', '{SECRET}', 'web');",
    )
    assert f"\n-- {missing}\n" in guest.run("citadel log --rows").stdout

    dry_run = ["citadel", "apply", "--dry-run", "--json", "-"]
    preview = json.loads(guest.run(dry_run, input=site.policy(signer(key="new"))).stdout)
    assert [change["table"] for change in preview["added"]] == ["signers"]
    assert any("no key 'new'" in warning["message"] for warning in preview["warnings"])
    site.apply(missing, signer("user:bob", "edwards"))
    assert signs(alice)
    assert signer(tag=SECRET) in guest.run("citadel policy").stdout
    for user, own in ("alice", ("web", SECRET)), ("bob", ("edwards", None)):
        seen = json.loads(guest.run("citadel flows --json", user=user).stdout)["signers"]
        assert [(one["key"], one["tag"]) for one in seen] == [own]


def test_a_flood_of_signing_holds_up_no_decision(site):
    """Each signer has a label of its own, so the log has the order in which all were served."""
    guest, count = site.guest, kernel_limit("MAX_IN_FLIGHT") + 8
    tags = [f"t{bit}" for bit in range(count.bit_length())]
    site.apply(
        *(row("tags", name=tag) for tag in tags),
        *(row("grants", who="anyone", tag=tag, privilege="add") for tag in tags),
        *(signer(), signer("user:bob"), release("connect:127.0.0.1:9")),
        row("settings", name="wait_seconds", value=300),
        row("settings", name="lease_seconds", value=3600),
    )
    labels = ([tag for bit, tag in enumerate(tags) if n >> bit & 1] for n in range(count))
    signers = [*(site.process(*label, uid=ALICE) for label in labels), site.process(uid=BOB)]
    askers = [site.process(SECRET, uid=uid) for uid in (ALICE, BOB)]
    devices = [probe.open("/dev/citadel", os.O_RDWR) for probe in signers]
    sockets = [probe.call("socket", 2, 2, 0) for probe in askers]  # AF_INET, SOCK_DGRAM
    observer, where = site.process(SECRET, *tags), address("127.0.0.1", 9)
    for probe in signers + askers:
        wait_for_state(observer, probe.pid, "S")

    pid = guest.monitor.pid()
    guest.run(
        f"kill -STOP {pid}; while grep -hE '^State:.[^T]' /proc/{pid}/task/*/status; do :; done"
    )
    try:
        for probe, device in zip(signers, devices, strict=True):
            start_request(probe, device, pb.ACTION_SIGN, sign_call())
            wait_for_state(observer, probe.pid, "D")
        for probe, socket in zip(askers, sockets, strict=True):
            probe.start("connect", socket, where, len(where))
            wait_for_state(observer, probe.pid, "D")
    finally:
        guest.run(f"kill -CONT {pid}")
    assert [probe.finish() for probe in askers] == [0, 0]
    for probe, device in zip(signers, devices, strict=True):
        probe.finish()
        verify(pb.Result.FromString(pb.Reply.FromString(probe.read(device)).body).signature)

    served = [
        (entry["kind"], entry["user"])
        for entry in since_last_apply(guest, "signature", "release")
        if entry["kind"] == "signature" or entry["destination"] == "connect:127.0.0.1:9"
    ]
    assert set(served[:4]) == {(k, u) for k in ("signature", "release") for u in ("alice", "bob")}
    assert served[4:] == [("signature", "alice")] * (count - 1)


def test_a_change_needs_root_and_the_owners_key(site):
    def status(command, user="root"):
        return site.guest.run(f"citadel key {command}", user=user, check=False).status

    assert status("create new -o /srv/order") == 0
    site.guest.run("chmod 644 /srv/order")
    assert status("--order /srv/order", "alice") == status("create new --key /absent") == 1
    assert status("--order /srv/order") == status("remove new") == 0
    assert status("--order /srv/order") == 1
