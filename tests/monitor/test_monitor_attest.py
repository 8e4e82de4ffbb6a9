# SPDX-License-Identifier: Apache-2.0
"""The monitor's evidence, from a stand-in for /dev/attestation, as citadel-verify judges it."""

import json
import os
import subprocess

import pytest
from gramine_host import quote_hanging
from link_messages import ALICE, ALLOW, REFUSE, WRITE, Rows, accept, pb, subject

NONCE = bytes(range(32))


@pytest.fixture
def enclave(standin, new_kernel):
    return standin.host(new_kernel(program="tests/standin-monitor"))


@pytest.fixture
def verify(build_dir, standin, tmp_path):
    def run(evidence, **changes):
        members = {
            "format": 1,
            "host": "gramine-sgx",
            "state": ("running", "new", "locked")[evidence.stage],
            "nonce": NONCE.hex(),
            "store_version": evidence.store_version,
        }
        for name in ("key", "owner_key", "policy_hash", "quote"):
            members[name] = getattr(evidence, name).hex() or None
        (tmp_path / "evidence").write_text(json.dumps(members | changes))
        command = [
            *(build_dir / "bin/citadel-verify", tmp_path / "evidence", "--json", "--no-pin"),
            *("--nonce", NONCE.hex(), "--key", tmp_path / "absent"),
            *standin.platform.arguments(tmp_path),
        ]
        result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
        return result.get("check", "verified")

    return run


def test_the_quote_binds_each_claim(enclave, verify):
    status = enclave.start().apply(Rows().tags("a"))
    assert status.host == pb.HOST_GRAMINE_SGX
    evidence = enclave.call(attest={"nonce": NONCE}).evidence
    assert (evidence.key, evidence.owner_key) == (enclave.key, bytes(enclave.owner.verify_key))
    assert (evidence.policy_hash, evidence.store_version) == (status.policy_hash, 2)
    assert verify(evidence) == "verified"
    for name in ("key", "owner_key", "policy_hash"):
        assert verify(evidence, **{name: "11" * 32}) == "report data"
    assert verify(evidence, store_version=3) == "report data"
    assert verify(enclave.call(attest={"nonce": bytes(32)}).evidence) == "report data"


def test_a_waiting_monitor_is_attested(enclave, verify):
    new = enclave.start_waiting().call_mailbox(attest={"nonce": NONCE}).evidence
    assert (verify(new), verify(new, state="locked")) == ("verified", "report data")
    assert "not kept for SGX" in enclave.hand_over(for_sgx=False).message
    assert enclave.hand_over().code == pb.CODE_OK
    enclave.resume().stop()

    (enclave.state / "key.sgx").write_bytes(b"sealed under another key")
    locked = enclave.start_waiting().call_mailbox(attest={"nonce": NONCE}).evidence
    assert (locked.stage, verify(locked)) == (pb.STAGE_LOCKED, "verified")
    assert "EDMM=" in enclave.call_mailbox(status={}).waiting.cause
    assert locked.key not in (new.key, enclave.key)


@pytest.mark.parametrize("quote", [b"", bytes(16 << 10)], ids=len)
def test_no_evidence_without_a_quote(enclave, standin, quote):
    enclave.start()
    standin.mint = lambda data: quote
    result = enclave.call(attest={"nonce": NONCE})
    assert (result.code, "cannot get a quote" in result.message) == (pb.CODE_FAILED, True)
    assert not result.HasField("evidence")


def ask_for_quotes(kernel, *nonces):
    """Sends the requests, numbered from 1001, and does not wait for their replies."""
    bodies = (pb.Call(attest={"nonce": nonce}).SerializeToString() for nonce in nonces)
    fields = {"action": pb.ACTION_CALL, "caller": subject(uid=0), "admin": True}
    records = [{"relay": {"id": n, "body": body, **fields}} for n, body in enumerate(bodies, 1001)]
    kernel.send_sealed(pb.ToMonitor(records=records).SerializeToString())


def results(kernel, count):
    return {reply.id: pb.Result.FromString(reply.body) for reply in kernel.replies(count)}


def patient_rows():
    return Rows().setting("wait_seconds", "300").tags("a").release(ALICE, "a", "accept:1")


def do_all_else(kernel):
    label = kernel.label("a")
    assert kernel.verdict(subject(label), WRITE, b"", accept(1)) == ALLOW
    assert kernel.verdict(subject(label), WRITE, b"", accept(2)) == REFUSE
    kernel.renew()
    # These two wait for the log's file, which cannot be opened meanwhile.
    assert len(kernel.events(pb.LOG_KIND_RELEASE)) == 1
    kernel.apply(patient_rows())
    assert not kernel.status().log_problem


def test_all_else_goes_on_while_a_quote_hangs(enclave, standin, verify):
    first = enclave.start().apply(patient_rows())
    with standin.hanging() as asked:
        ask_for_quotes(enclave, NONCE)
        assert asked.wait(60)
        do_all_else(enclave)
    evidence = results(enclave, 1)[1001].evidence
    assert (verify(evidence), evidence.policy_hash) == ("verified", first.policy_hash)


def test_under_gramine_all_else_goes_on_too(new_kernel, host_under, standin, verify, tmp_path):
    enclave, folder = host_under(new_kernel(), sealing_key="1"), tmp_path / "gramine"
    enclave.start().apply(Rows().setting("wait_seconds", "1"))
    with quote_hanging(folder) as is_waiting:
        assert "not given a quote in time" in enclave.call(attest={"nonce": bytes(32)}).message
        enclave.monitor.poll(lambda: is_waiting() or None)
        enclave.apply(patient_rows())
        ask_for_quotes(enclave, NONCE)
        do_all_else(enclave)
    evidence = results(enclave, 1)[1001].evidence
    assert evidence.quote == (folder / "quote").read_bytes()
    evidence.quote = standin.platform.quote((folder / "user_report_data").read_bytes())
    assert verify(evidence) == "verified"


def test_a_late_quote_is_an_error_and_goes_to_nobody_else(enclave, standin, verify):
    enclave.start().apply(Rows().setting("wait_seconds", "1"))
    with standin.hanging():
        for nonce in (bytes(32), b"1" * 32):
            result = enclave.call(attest={"nonce": nonce})
            assert (result.code, result.HasField("evidence")) == (pb.CODE_FAILED, False)
            assert "aesmd has not given a quote in time" in result.message
        enclave.apply(patient_rows())
        ask_for_quotes(enclave, NONCE)
        enclave.renew()
    assert verify(results(enclave, 1)[1001].evidence) == "verified"


def test_eight_requests_can_wait_and_each_gets_its_own_quote(enclave, standin):
    nonces = [bytes([number]) * 32 for number in range(9)]
    standin.mint = lambda data: data
    enclave.start().apply(patient_rows())
    with standin.hanging():
        ask_for_quotes(enclave, *nonces)
        refused = results(enclave, 1)[1009]
        assert (refused.code, "waiting for a quote" in refused.message) == (pb.CODE_LIMIT, True)
    quotes = [result.evidence.quote for result in results(enclave, 8).values()]
    alone = [enclave.call(attest={"nonce": nonce}).evidence.quote for nonce in nonces]
    assert (quotes, len({*alone})) == (alone[:8], 9)


def test_the_monitor_stops_in_good_order_while_a_quote_hangs(enclave, standin):
    enclave.start().apply(patient_rows())
    with standin.hanging() as asked:
        ask_for_quotes(enclave, NONCE)
        assert asked.wait(60)
        enclave.stop()
        # In place of the monitor, or the stand-in would wait for a reader.
        reader = os.open(standin.folder / "quote", os.O_RDWR)
    assert os.read(reader, 1)
    os.close(reader)
    assert enclave.start().events(pb.LOG_KIND_DROPPED) == []


@pytest.mark.slow
def test_a_waiting_monitor_gives_up_on_a_quote(enclave, standin, verify):
    enclave.start_waiting()
    with standin.hanging():
        late = enclave.call_mailbox(attest={"nonce": bytes(32)})
        assert "aesmd has not given a quote in time" in late.message
        assert enclave.call_mailbox(status={}).waiting.stage == pb.STAGE_NEW
    assert verify(enclave.call_mailbox(attest={"nonce": NONCE}).evidence) == "verified"


def test_an_enclave_names_the_clock_after_a_sudden_end(enclave, new_kernel):
    assert "clock" not in enclave.start().restart().monitor.log()
    for kernel in (enclave, new_kernel("outside").start()):
        kernel.flush_log()
        kernel.monitor.popen.kill()
        kernel.monitor.popen.wait()
        assert ("clock was stepped back" in kernel.start().monitor.log()) == (kernel is enclave)


def test_without_sgx_nothing_is_attested(kernel, verify):
    assert kernel.call(attest={"nonce": NONCE}, admin=False).code == pb.CODE_REFUSED
    assert kernel.call(attest={"nonce": NONCE[1:]}).code == pb.CODE_INVALID
    evidence = kernel.call(attest={"nonce": NONCE}).evidence
    assert (evidence.host, evidence.key, evidence.quote) == (pb.HOST_NATIVE, kernel.key, b"")
    assert verify(evidence) == "quote"
