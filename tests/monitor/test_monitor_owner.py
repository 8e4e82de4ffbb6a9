# SPDX-License-Identifier: Apache-2.0
"""The data key's way to a monitor, recovery, rotation and repair."""

import shutil

import owner_end
import pytest
from link_messages import UNKNOWN_LABEL, Rows, pb
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey

OK, REFUSED, INVALID = pb.CODE_OK, pb.CODE_REFUSED, pb.CODE_INVALID


def lock(kernel):
    """Returns the evidence of a monitor that has lost its key file."""
    kernel.stop()
    (kernel.state / "key").unlink()
    return kernel.start_waiting().call_mailbox(attest={"nonce": bytes(32)}).evidence


def rotate(kernel, to, /, **fields):
    order = kernel.order(rotation={"owner_key": to}, **fields)
    return kernel.call(order={"order": order})


def test_a_new_monitor_waits_for_its_owner(new_kernel):
    kernel = new_kernel().start_waiting()
    waiting = kernel.call_mailbox(status={}).waiting
    assert (waiting.stage, "citadel init" in waiting.cause) == (pb.STAGE_NEW, True)
    evidence = kernel.call_mailbox(attest={"nonce": bytes(32)}).evidence
    assert (evidence.stage, evidence.quote, evidence.wrapped_keys) == (pb.STAGE_NEW, b"", [])
    assert kernel.call_mailbox(download={}).code == REFUSED
    assert kernel.call_mailbox(order={"order": b"CITADELO\xff"}).code == INVALID
    assert kernel.call_mailbox(order={"order": kernel.order(rotation={})}).code == REFUSED
    assert "another monitor" in kernel.hand_over(to=owner_end.link_key(bytes(32))).message
    assert "signature" in kernel.hand_over(signer=SigningKey.generate()).message
    assert "kept for SGX" in kernel.hand_over(for_sgx=True).message
    assert kernel.store() == {}

    assert kernel.hand_over().code == OK
    assert kernel.resume().key == owner_end.link_key(kernel.data_key)
    assert not [*kernel.state.glob("mailbox*")]
    again = owner_end.handover(kernel.owner, kernel.key, bytes(32))
    assert kernel.call(order={"order": again}).code == REFUSED


def test_a_waiting_monitor_stops_and_does_not_share_its_mailbox(new_kernel):
    kernel = new_kernel().start_waiting()
    second = kernel.spawn()
    second.notify(pb.NOTICE_NO_KEY)
    assert "another monitor is waiting" in second.failure()
    assert kernel.call_mailbox(status={}).code == OK
    kernel.stop()
    assert not [*kernel.state.iterdir()]


def test_recovery_on_a_new_machine(kernel, new_kernel):
    status = kernel.apply(Rows().tags("a"))
    label = kernel.label("a")
    kernel.stop()
    other = new_kernel("copy")
    shutil.copytree(kernel.state, other.state, ignore=shutil.ignore_patterns("key"))
    evidence = other.start_waiting().call_mailbox(attest={"nonce": bytes(32)}).evidence
    assert evidence.stage == pb.STAGE_LOCKED
    (keys,) = {owner_end.unseal(kernel.owner, wrapped) for wrapped in evidence.wrapped_keys}
    assert keys == b"\1\0" + kernel.data_key + bytes(kernel.owner.verify_key)

    before = other.store()
    assert "another store's" in other.hand_over().message
    assert other.store() == before
    # Whoever hands the key over does not thereby become the owner.
    assert other.hand_over(data_key=kernel.data_key).code == OK
    assert (other.resume().key, other.tags(label)) == (kernel.key, {"a"})
    found = other.restart().status()
    assert (found.owner_key, found.policy_hash) == (status.owner_key, status.policy_hash)


def test_rotation(kernel):
    old, new = kernel.owner, SigningKey.generate()
    key = bytes(new.verify_key)
    stale = kernel.order(rotation={"owner_key": bytes(old.verify_key)}, key=new)
    assert rotate(kernel, key, key=new).code == REFUSED
    assert rotate(kernel, key, monitor_key=bytes(32)).code == REFUSED
    assert {rotate(kernel, bad).code for bad in (b"", key[1:], bytes(32))} == {INVALID}
    order = {"order": kernel.order(rotation={"owner_key": key})}
    assert kernel.call(order=order, admin=False).code == REFUSED
    assert kernel.call(order=order).status.owner_key == key

    assert "replay" in kernel.call(order={"order": stale}).message
    assert kernel.apply_bundle(kernel.bundle(Rows())).code == REFUSED
    kernel.owner = new
    kernel.restart().apply(Rows())
    for wrapped in lock(kernel).wrapped_keys:
        assert kernel.data_key in owner_end.unseal(new, wrapped)
        with pytest.raises(CryptoError):
            owner_end.unseal(old, wrapped)
    owners = [block.owner_key for block in kernel.blocks()]
    assert (owners[0], owners[-1]) == (bytes(old.verify_key), key)


def test_rotation_ends_an_apply_that_the_old_owner_began(kernel):
    kernel.upload(kernel.bundle(Rows().tags("a").path("/srv", "a")))
    instruction = kernel.step()[0].instruction
    assert rotate(kernel, bytes(SigningKey.generate().verify_key)).code == OK
    result = kernel.step(
        pb.STEP_RESOLVED, index=instruction.index, resolved=kernel.resolve(instruction)
    )[1]
    assert (result.code, kernel.status().policy_serial) == (REFUSED, 0)


def test_a_rotation_ends_a_repair(kernel):
    def repair(**fields):
        call = {"order": {"order": kernel.order(repair={"label": {}}, **fields)}}
        return kernel.relay(pb.ACTION_RELABEL, call, object=UNKNOWN_LABEL, admin=True)[1].code

    assert repair(serial=1000) == OK
    assert rotate(kernel, bytes(kernel.owner.verify_key), serial=1001).code == OK
    assert [repair(serial=serial) for serial in (1000, 1001, 1002)] == [REFUSED, REFUSED, OK]


def test_repair(kernel):
    kernel.apply(Rows().tags("a", "b", "c").conflict("a", "c"))
    a, b = kernel.label("a"), kernel.label("b")

    def order(*tags, **fields):
        return kernel.order(repair={"label": {"secrecy": tags}}, **fields)

    def repair(signed, label=UNKNOWN_LABEL, admin=True, **fields):
        call = {"order": {"order": signed}}
        return kernel.relay(pb.ACTION_RELABEL, call, object=label, admin=admin, **fields)[0]

    assert not repair(order("a", key=SigningKey.generate())).granted
    assert not repair(order("a"), admin=False).granted
    assert not repair(order("a", "c")).granted
    assert not repair(order("none")).granted
    assert kernel.call(order={"order": order("a")}).code == INVALID

    signed = order("a")
    assert repair(signed).label == a
    assert repair(signed, b"", damaged=True).label == a
    assert [repair(signed, known).label for known in (b, b"")] == [b, b""]
    assert not repair(signed, handle=2).granted
    kernel.restart()
    assert not repair(signed).granted
    reply = repair(order())
    assert (reply.granted, reply.label) == (True, b"")
