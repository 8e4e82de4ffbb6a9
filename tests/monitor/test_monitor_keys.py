# SPDX-License-Identifier: Apache-2.0
"""Keys for signing: the owner's orders, who may sign, and published test vectors."""

import hashlib
import re
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from link_messages import ALICE, BOB, Rows, pb, subject
from nacl.signing import SigningKey, VerifyKey

OK, REFUSED, INVALID = pb.CODE_OK, pb.CODE_REFUSED, pb.CODE_INVALID
DIGEST = hashlib.sha256(b"a message").digest()
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
# From Debian's python3-cryptography-vectors.
PUBLISHED = Path("/usr/lib/python3/dist-packages/cryptography_vectors/asymmetric")


@pytest.fixture
def web(kernel):
    kernel.apply(Rows().tags("a", "b").signer(ALICE, "web"))
    assert kernel.set_key("web", "p256").code == OK
    return keys(kernel)["web"].public_key


def keys(kernel, caller=None):
    result = kernel.relay(pb.ACTION_CALL, {"keys": {}}, caller=caller or subject())[1]
    return {key.name: key for key in result.keys.keys}


def verify(point, signature):
    pair = utils.encode_dss_signature(*map(int.from_bytes, (signature[:32], signature[32:])))
    key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    key.verify(pair, DIGEST, ec.ECDSA(utils.Prehashed(hashes.SHA256())))


def may_sign(kernel, caller):
    result = kernel.sign(caller, "web", DIGEST)
    assert result.code in (OK, REFUSED)
    assert bool(result.signature) == (result.code == OK) == keys(kernel, caller)["web"].usable
    return result.code == OK


@pytest.mark.parametrize("hashing", ["224", "256", "384", "512"])
def test_p256_gives_nists_signatures(run_program, hashing):
    """CAVP's vectors for FIPS 186, which give the nonce of each signature."""
    text = (PUBLISHED / "ECDSA/FIPS_186-3/SigGen.txt").read_text()
    section = text.split(f"[P-256,SHA-{hashing}]")[1].split("[")[0]
    cases = [dict(re.findall(r"(\w+) = (\w+)", part)) for part in section.strip().split("\n\n")]
    arguments = []
    for case in cases:
        digest = hashlib.new(f"sha{hashing}", bytes.fromhex(case["Msg"])).hexdigest()
        arguments += [case["d"], digest, case["k"]]
    wanted = ["04{Qx}{Qy} {R}{S}".format(**case) for case in cases]
    assert len(wanted) == 15
    assert run_program("tests/p256-probe", *arguments).stdout.splitlines() == wanted


def test_ed25519_gives_its_authors_signatures(kernel):
    kernel.apply(Rows().signer(ALICE, "web"))
    lines = (PUBLISHED / "Ed25519/sign.input").read_text().splitlines()[::128]
    assert len(lines) == 8
    for line in lines:
        pair, public, message, signed, _ = map(bytes.fromhex, line.split(":"))
        assert kernel.set_key("web", "ed25519", pair[:32]).code == OK
        assert keys(kernel)["web"].public_key == public
        assert kernel.sign(subject(), "web", message).signature == signed[:64]
        assert kernel.set_key("web", None).code == OK


def test_a_key_lasts_until_it_is_removed(kernel, web):
    assert kernel.set_key("web", "ed25519").code == pb.CODE_EXISTS
    signatures = [kernel.restart().sign(subject(), "web", DIGEST).signature for _ in range(2)]
    assert signatures[0][:32] != signatures[1][:32], "a nonce came twice"
    for signature in signatures:
        verify(web, signature)
    assert [kernel.set_key("web", None).code for _ in range(2)] == [OK, pb.CODE_NOT_FOUND]
    assert kernel.restart().sign(subject(), "web", DIGEST).code == pb.CODE_NOT_FOUND

    assert kernel.set_key("web", "ed25519").code == OK
    assert "replaced" in kernel.sign(subject(), "web", DIGEST, public_key=web).message
    public = keys(kernel)["web"].public_key
    signature = kernel.sign(subject(), "web", DIGEST, public_key=public).signature
    assert VerifyKey(public).verify(DIGEST, signature) == DIGEST


def test_an_order_is_the_owners_and_works_once(kernel, web):
    removal = {"name": "web"}
    forged = kernel.order(SigningKey.generate(), signing_key=removal)
    order = kernel.order(signing_key=removal)
    assert kernel.call(order={"order": forged}).code == REFUSED
    assert kernel.call(order={"order": order}, admin=False).code == REFUSED
    assert keys(kernel)["web"].public_key == web
    assert kernel.call(order={"order": order}).code == OK
    assert kernel.set_key("web", "p256").code == OK
    assert "replay" in kernel.call(order={"order": order}).message
    assert list(keys(kernel)) == ["web"]


def test_bad_keys_and_digests_are_refused(kernel, web):
    for private in bytes(32), P256_ORDER.to_bytes(32), b"\1" * 31, b"\1" * 33:
        assert kernel.set_key("other", "p256", private).code == INVALID
    for name in "", "a b", "n" * 65:
        assert kernel.set_key(name, "p256").code == INVALID
    assert list(keys(kernel)) == ["web"]
    assert kernel.set_key("other", "p256", (P256_ORDER - 1).to_bytes(32)).code == OK
    codes = [kernel.sign(subject(), "web", bytes(size)).code for size in (0, 1, 64, 65)]
    assert codes == [INVALID, OK, OK, INVALID]


def test_only_those_whom_a_row_names_may_sign(kernel, web):
    a, b, both = kernel.label("a"), kernel.label("b"), kernel.label("a", "b")
    callers = [subject(), subject(a), subject(both), subject(b), subject(a, BOB)]
    assert [may_sign(kernel, caller) for caller in callers] == [True] * 4 + [False]
    kernel.apply(Rows().tags("a", "b").signer(ALICE, "web", tag="a").signer("anyone", "other"))
    assert [may_sign(kernel, caller) for caller in callers] == [False, True, True, False, False]
    kernel.apply(Rows().signer(ALICE, "web", until=1).signer(ALICE, "web", program="/bin/nginx"))
    nginx = kernel.named_file(pb.NAMED_FILE_KIND_PROGRAM, "/bin/nginx")
    assert [may_sign(kernel, subject(program=file)) for file in (0, nginx)] == [False, True]


def test_uses_are_counted_and_the_log_has_neither_key_nor_message(kernel):
    private = SigningKey.generate().encode()
    kernel.apply(Rows().signer(ALICE, "web"))
    assert kernel.set_key("web", "ed25519", private).code == OK
    assert all(kernel.sign(subject(), "web", DIGEST).signature for _ in range(50))
    assert sum(count for _, count in kernel.events(pb.LOG_KIND_SIGNATURE)) == 50
    places = [event.SerializeToString() for event, _ in kernel.events(*range(1, 32))]
    places += [kernel.monitor.log().encode(), *kernel.store().values()]
    assert not any(value in place for place in places for value in (private, DIGEST))


def test_the_most_keys_fit_one_answer(kernel):
    made = 0
    while (code := kernel.set_key(f"{made:064}", "p256").code) == OK:
        made += 1
    assert (made, code, len(keys(kernel))) == (128, pb.CODE_LIMIT, 128)
