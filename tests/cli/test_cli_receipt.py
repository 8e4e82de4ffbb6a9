# SPDX-License-Identifier: Apache-2.0
"""`citadel receipt` on the host, with receipts that are written here as storage.md describes."""

import base64
import hashlib
import json

import pytest
from link_messages import pb
from nacl.signing import SigningKey
from review_site import ALICE, BOB, CAROL, RECEIPT, digest, listing

MONITOR, FORGER = SigningKey(bytes(range(32))), SigningKey(bytes(32))
MONITOR_KEY = bytes(MONITOR.verify_key.to_curve25519_public_key()).hex()
FILES = [(b"a b", b"one\n"), (b"deep/c", b"")]
LIST = "file {} 4 a\\x20b\nfile {} 0 deep/c\n".format(*(digest(data) for _, data in FILES))


def signed(key=MONITOR, named=None, context=b"citadel receipt 1", **fields):
    signer = bytes((named or key).verify_key)
    fields = {"time": 1800000000, "tags": ["medical"], "sha256": bytes(32), **fields}
    payload = pb.Receipt(signer=signer, publisher=ALICE, **fields).SerializeToString()
    signature = key.sign(context + hashlib.sha256(payload).digest()).signature
    envelope = pb.Envelope(format=1, payload=payload, signature=signature).SerializeToString()
    return f"signed {base64.b64encode(b'CITADELR' + envelope).decode()}\n"


def of_submission(**options):
    approvals = [pb.ReceiptApproval(uid=uid, time=1800000000) for uid in (BOB, CAROL)]
    listed = hashlib.sha256(listing(FILES)[1]).digest()
    fields = {"submission": bytes(16), "submitter": ALICE, "list_sha256": listed}
    return "citadel-receipt 1\n" + signed(approvals=approvals, **fields, **options) + LIST


def with_other_tag(text):
    """The signature is left as it was."""
    encoded = text.split()[3]
    altered = base64.b64decode(encoded).replace(b"medical", b"trivial")
    return text.replace(encoded, base64.b64encode(altered).decode())


GENUINE = of_submission()


@pytest.fixture
def check(citadel, tmp_path):
    (tmp_path / "deep").mkdir()
    for name, data in FILES:
        (tmp_path / name.decode()).write_bytes(data)

    def run(text, *options, **settings):
        (tmp_path / RECEIPT).write_bytes(text.encode() if isinstance(text, str) else text)
        return citadel("receipt", RECEIPT, "--monitor", MONITOR_KEY, *options, **settings)

    return run


def test_a_receipt_reads_the_same_however_it_was_saved(check):
    clean = check(GENUINE)
    assert f"Approved: by user {CAROL} at 2027-01-15T08:00:00Z\n" in clean.stdout
    assert (clean.stdout.count(" matches "), clean.stderr) == (2, "")
    for text in GENUINE.replace("\n", "\r\n"), "\ufeff" + GENUINE, GENUINE.rstrip():
        assert check(text).stdout == clean.stdout


FORGERIES = {
    "another key": (of_submission(key=FORGER), "and not by the monitor"),
    "a borrowed name": (of_submission(key=FORGER, named=MONITOR), "signature"),
    "another kind of signature": (of_submission(context=b"citadel seal 1"), "signature"),
    "another tag": (with_other_tag(GENUINE), "signature"),
    "another name": (GENUINE.replace("deep/c", "deep/d"), "list of files was altered"),
    "another size": (GENUINE.replace(" 4 ", " 5 "), "list of files was altered"),
    "another digest": (GENUINE.replace(digest(b""), "0" * 64), "list of files was altered"),
    "one file more": (GENUINE + f"file {'0' * 64} 0 z\n", "list of files was altered"),
    "one file less": (GENUINE.rsplit("file ", 1)[0], "list of files was altered"),
    "no list": (GENUINE.removesuffix(LIST), "list of files was altered"),
    "a remark": (GENUINE + "Approved: by the director\n", "nobody signed"),
    "two receipts": (GENUINE + signed(destination=b"z"), "do not belong together"),
    "no signature": ("citadel-receipt 1\n", "no signed part"),
    "cut short": (GENUINE[:100], "receipt"),
    "a later format": (GENUINE.replace("receipt 1", "receipt 2"), "has format 2"),
    "UTF-16": (GENUINE.encode("utf-16"), "UTF-16"),
    "empty": ("", "empty"),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forgery_is_refused_and_not_shown(check, forgery):
    text, message = FORGERIES[forgery]
    result = check(text, status=1)
    assert message in result.stderr
    assert not result.stdout


def test_the_signer_must_be_known(check, citadel, without_citadel):
    check(GENUINE)
    assert "no monitor is known here" in citadel("receipt", RECEIPT, status=1).stderr


def test_the_files_beside_it_are_compared(check, tmp_path):
    def found(status):
        (receipt,) = json.loads(check(GENUINE, "--json", status=status).stdout)["publications"]
        return [each["found"] for each in receipt["files"]]

    (tmp_path / "deep/more").touch()
    assert "does not cover deep/more" in check(GENUINE).stderr
    (tmp_path / "a b").write_text("One\n")
    assert found(1) == ["differs", "matches"]
    (tmp_path / "a b").unlink()
    assert found(1) == ["missing", "matches"]
    (tmp_path / "deep/c").unlink()
    assert found(0) == ["unchecked", "unchecked"]
    assert "none was checked" in check(GENUINE).stderr


def test_a_publication_without_review_says_so(check):
    name, data = FILES[0]
    line = signed(destination=b"/srv/out/" + name, sha256=hashlib.sha256(data).digest())
    shown = check("citadel-receipt 1\n" + line).stdout
    assert f"Published without review: by user {ALICE}" in shown
    assert "matches     /srv/out/a b\n" in shown
    mixed = check("citadel-receipt 1\n" + line + signed(key=FORGER), status=1)
    assert "do not belong together" in mixed.stderr
