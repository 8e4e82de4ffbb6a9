# SPDX-License-Identifier: Apache-2.0
"""Each check refuses by itself, beside the same quote passing."""

import json

import minting
import pytest
from citadel_verify.options import STATUSES
from cryptography.hazmat.primitives.serialization import Encoding
from verifying import MONITOR_KEY, NONCE, OTHER, OWNER, POLICY, WAITING, report_data

SIGNER = ("--mrsigner", minting.MRSIGNER.hex(), "--product", 7, "--min-svn", 3)
WRONG = bytes.fromhex(OTHER)


@pytest.fixture(autouse=True)
def the_unchanged_quote_passes(bench):
    bench.verify("--no-pin", *SIGNER).passes()


def test_what_it_prints(bench):
    text = bench.verify().passes().stdout
    for word in ("a running monitor", "NOT Intel's", MONITOR_KEY, OWNER, POLICY):
        assert word in text
    result = json.loads(bench.verify("--json").passes().stdout)
    expected = {
        "verified": True,
        "intel_root": False,
        "state": "running",
        "key": MONITOR_KEY,
        "owner_key": OWNER,
        "policy_hash": POLICY,
        "store_version": 40,
        "mrenclave": minting.MRENCLAVE.hex(),
        "product": 7,
        "svn": 3,
    }
    assert {name: result[name] for name in expected} == expected


def test_a_refusal_as_json(bench):
    run = bench.verify("--json", "--mrenclave", OTHER)
    result = json.loads(run.stdout)
    assert (run.status, result["verified"], result["check"]) == (1, False, "MRENCLAVE")
    assert result["reason"] in run.stderr


@pytest.mark.parametrize(
    ("change", "check", "word"),
    [
        ({"mrenclave": WRONG}, "MRENCLAVE", OTHER),
        ({"mrsigner": WRONG}, "MRSIGNER", OTHER),
        ({"product": 8}, "product", "8"),
        ({"svn": 2}, "SVN", "--min-svn"),
        ({"flags": 0x07}, "debug", "debug enclave"),
        ({"flags": 0x15}, "provisioning key", "access"),
        ({"version": 4}, "quote", "version 3"),
        ({"tee": 0x81}, "quote", "not an SGX quote"),
        ({"certification_type": 3}, "quote", "no PCK certificates"),
        ({"padding": b"\0"}, "quote", "trailing"),
        ({"qe_mrsigner": WRONG}, "quoting enclave", "MRSIGNER"),
        ({"qe_product": 2}, "quoting enclave", "ISVPRODID"),
        ({"qe_svn": 7}, "quoting enclave", "ISVSVN"),
        ({"qe_flags": 0x17}, "quoting enclave", "Debug"),
        ({"qe_flags": 0x05}, "quoting enclave", "ATTRIBUTES"),
        ({"qe_report_data": WRONG * 2}, "quoting enclave", "hash"),
    ],
)
def test_a_changed_quote(bench, change, check, word):
    bench.verify(*SIGNER, evidence=bench.evidence(change)).refuses(check, word)
    assert not bench.keys.exists()


def test_a_signer_alone_admits_other_and_newer_builds(bench):
    flags = bench.platform.arguments(bench.folder)[:4]
    evidence = bench.write(bench.evidence({"mrenclave": WRONG, "svn": 4}))
    bench.command(evidence, "--nonce", NONCE, *flags, *SIGNER).passes()


@pytest.mark.parametrize(
    "offset", [30, 48 + 64, 48 + 383, 436, 436 + 128 + 70, 436 + 128 + 384], ids=str
)
def test_a_bit_flipped_under_a_signature(bench, offset):
    evidence = bench.evidence()
    quote = bytearray.fromhex(evidence["quote"])
    quote[offset] ^= 1
    bench.verify(evidence=evidence | {"quote": quote.hex()}).refuses("signature")


def test_a_test_root_must_be_named(bench):
    flags = bench.platform.arguments(bench.folder)[2:]
    bench.command(bench.write(), "--nonce", NONCE, *flags).refuses("root", "--root-ca")


def test_a_root_in_der(bench):
    root = bench.folder / "root.der"
    root.write_bytes(bench.platform.root.certificate.public_bytes(Encoding.DER))
    bench.verify("--root-ca", root).passes()


def test_a_pck_from_another_root(bench):
    bench.verify(evidence=bench.evidence({"pck": minting.Platform().pck})).refuses("chain")


@pytest.mark.parametrize("period", [(-9, -1), (1, 9)])
def test_certificates_outside_their_dates(bench, period):
    platform = bench.platform
    bench.verify(evidence=bench.evidence({"pck": platform.issue_pck(period)})).refuses("chain")
    signer = platform.issue("Test SGX TCB Signing", platform.root, period=period)
    bench.verify(tcb_signer=signer).refuses("chain")


@pytest.mark.parametrize("party", ["pck", "authority", "signer"])
def test_a_revoked_certificate(bench, party):
    bench.verify(revoked=[bench.platform.issue_pck()]).passes()
    bench.verify(revoked=[getattr(bench.platform, party)]).refuses("revocation")


@pytest.mark.parametrize("part", ["tcb", "qe", "root_crl", "pck_crl"])
@pytest.mark.parametrize(("period", "advice"), [((-9, -1), "--pccs"), ((1, 9), "clock")])
def test_collateral_outside_its_dates(bench, part, period, advice):
    bench.verify(**{f"{part}_period": period}).refuses("dates", advice)


def test_collateral_for_another_platform(bench):
    bench.verify(fmspc=bytes(6)).refuses("collateral", "Fmspc")
    bench.verify(least_cpu_svn=minting.CPU_SVN + 1).refuses("TCB status")


@pytest.mark.parametrize("signer", ["tcb_signer", "qe_signer"])
def test_a_platform_cannot_sign_collateral(bench, signer):
    bench.verify(**{signer: bench.platform.pck}).refuses("collateral signer", "directly")


def verify_with_members(bench, members):
    path = bench.folder / "changed.json"
    path.write_text(json.dumps(members))
    return bench.verify("--collateral", path)


def test_a_signer_hidden_under_another_pem_label(bench):
    platform = bench.platform
    members = platform.collateral(tcb_signer=platform.pck)
    hidden = platform.pck.chain.replace("CERTIFICATE", "OTHER", 4)
    members["tcb_info_issuer_chain"] = hidden + platform.signer.chain
    assert verify_with_members(bench, members).status == 1


@pytest.mark.parametrize(("document", "part"), [("tcb_info", ""), ("qe_identity", "qe_")])
def test_edited_collateral(bench, document, part):
    members = bench.platform.collateral(**{f"{part}status": "OutOfDate"})
    members[document] = members[document].replace("OutOfDate", "UpToDate")
    verify_with_members(bench, members).refuses("signature", document)


@pytest.mark.parametrize("name", ["root_ca_crl", "pck_crl"])
def test_a_revocation_list_by_someone_else(bench, name):
    members = bench.platform.collateral() | {name: minting.Platform().collateral()[name]}
    run = verify_with_members(bench, members)
    assert run.status == 1
    assert "Crl" in run.stderr


@pytest.mark.parametrize(
    ("part", "name", "status"),
    [("", "platform", status) for status in STATUSES[1:]]
    + [("qe_", "quoting enclave", "OutOfDate")],
)
def test_a_status_needs_its_own_flag(bench, status, part, name):
    rating = {f"{part}status": status}
    others = [f"--allow-status={other}" for other in STATUSES if other != status]
    bench.verify(*others, **rating).refuses("TCB status", name, f"--allow-status {status}")
    assert status in bench.verify("--allow-status", status, **rating).passes().stdout


def test_a_worse_status_does_not_hide_the_other(bench):
    rating = {"status": "SWHardeningNeeded", "qe_status": "OutOfDate"}
    bench.verify("--allow-status=OutOfDate", **rating).refuses("TCB status", "platform")


@pytest.mark.parametrize("part", ["status", "qe_status"])
def test_revoked_is_never_allowed(bench, part):
    everything = [f"--allow-status={status}" for status in STATUSES]
    bench.verify(*everything, **{part: "Revoked"}).refuses("revocation")


@pytest.mark.parametrize("part", ["advisories", "qe_advisories"])
def test_an_advisory_needs_its_own_flag(bench, part):
    rating = {part: ["SA-1", "SA-2"]}
    bench.verify("--allow-advisory=SA-1", **rating).refuses("advisories", "--allow-advisory SA-2")
    bench.verify("--allow-advisory=SA-1", "--allow-advisory=SA-2", **rating).passes()


@pytest.mark.parametrize(
    "change",
    [
        {"key": OTHER},
        {"owner_key": OTHER},
        {"owner_key": None},
        {"policy_hash": OTHER},
        {"policy_hash": None},
        {"store_version": 41},
        {"store_version": 40 + 2**56},
    ],
    ids=str,
)
def test_an_altered_member(bench, change):
    bench.verify("--no-pin", evidence=bench.evidence(**change)).passes()
    bench.verify(evidence=bench.evidence() | change).refuses("report data")


@pytest.mark.parametrize(
    ("true", "claimed"), [("new", "locked"), ("locked", "running"), ("running", "new")]
)
def test_an_altered_state(bench, true, claimed):
    evidence = bench.evidence(state=true, **WAITING)
    bench.verify("--no-pin", evidence=evidence).passes()
    bench.verify(evidence=evidence | {"state": claimed}).refuses("report data")


def test_a_replay(bench):
    old = bench.evidence(nonce=OTHER)
    bench.verify(evidence=old).refuses("nonce")
    bench.verify(evidence=old | {"nonce": NONCE}).refuses("report data")


@pytest.mark.parametrize("index", [0, 32, 63])
def test_all_of_the_report_data_counts(bench, index):
    evidence = bench.evidence()
    data = bytearray(report_data(evidence))
    data[index] ^= 1
    evidence["quote"] = bench.platform.quote(bytes(data)).hex()
    bench.verify(evidence=evidence).refuses("report data")


@pytest.mark.parametrize(
    ("part", "name", "other"),
    [("tcb", "TCB information", "identity"), ("qe", "identity", "TCB information")],
)
def test_the_least_evaluation_number(bench, part, name, other):
    older = {f"{part}_members": {"tcbEvaluationDataNumber": 16}}
    run = bench.verify("--min-tcb-evaluation", 17, **older)
    run.refuses("TCB evaluation", f"{name} has number 16", "--early-collateral")
    assert other not in run.stderr
    assert not bench.keys.exists()
    text = bench.verify("--min-tcb-evaluation", 16, **older).passes().stdout
    assert "TCB evaluation:  16\n" in text
    assert json.loads(bench.verify("--json", **older).passes().stdout)["tcb_evaluation"] == 16


@pytest.mark.parametrize("part", ["tcb", "qe"])
def test_a_malformed_evaluation_number(bench, part):
    for number in (-1, 2**32, "17", 17.0, True, None):
        members = {f"{part}_members": {"tcbEvaluationDataNumber": number}}
        bench.verify("--min-tcb-evaluation", 1, **members).refuses("quote", "decode")


def test_the_policy(bench):
    bench.verify("--policy-hash", POLICY).passes()
    bench.verify("--policy-hash", OTHER).refuses("policy", POLICY)
    bench.verify("--policy-hash", POLICY, evidence=bench.evidence(policy_hash=None)).refuses(
        "policy", "none"
    )


def test_the_least_store_version(bench):
    bench.verify("--min-store-version", 40).passes()
    bench.verify("--min-store-version", 41).refuses("store version", "40")


@pytest.mark.parametrize("flags", [("--policy-hash", POLICY), ("--min-store-version", 1)])
def test_a_waiting_monitor_enforces_no_policy(bench, flags):
    bench.verify(*flags, evidence=bench.evidence(state="locked", **WAITING)).refuses("state")


@pytest.mark.parametrize("host", ["native", "gramine-direct", "gramine-sgx"])
def test_no_quote_never_passes(bench, host):
    evidence = bench.evidence(host=host) | {"quote": None}
    lenient = ("--allow-older", "--allow-status=OutOfDate", "--collateral", bench.folder / "none")
    bench.verify(*lenient, evidence=evidence).refuses("quote", "no hardware evidence")
    assert not bench.keys.exists()
