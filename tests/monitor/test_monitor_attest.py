# SPDX-License-Identifier: Apache-2.0
"""The monitor's evidence, from a stand-in for /dev/attestation, as citadel-verify judges it."""

import json
import subprocess

import pytest
from link_messages import Rows, pb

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
    assert locked.key not in (new.key, enclave.key)


@pytest.mark.parametrize("quote", [b"", bytes(16 << 10)], ids=len)
def test_no_evidence_without_a_quote(enclave, standin, quote):
    enclave.start()
    standin.mint = lambda data: quote
    result = enclave.call(attest={"nonce": NONCE})
    assert (result.code, "cannot get a quote" in result.message) == (pb.CODE_FAILED, True)
    assert not result.HasField("evidence")


def test_without_sgx_nothing_is_attested(kernel, verify):
    assert kernel.call(attest={"nonce": NONCE}, admin=False).code == pb.CODE_REFUSED
    assert kernel.call(attest={"nonce": NONCE[1:]}).code == pb.CODE_INVALID
    evidence = kernel.call(attest={"nonce": NONCE}).evidence
    assert (evidence.host, evidence.key, evidence.quote) == (pb.HOST_NATIVE, kernel.key, b"")
    assert verify(evidence) == "quote"
