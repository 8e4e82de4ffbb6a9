# SPDX-License-Identifier: Apache-2.0
"""Archives that are made here from the manual, well signed but ill formed."""

import hashlib
import io
import json
import struct
import subprocess
import tarfile

import pytest
from link_messages import pb, sign
from nacl.signing import SigningKey

MONITOR = SigningKey.generate()
MONITOR_KEY = bytes(MONITOR.verify_key.to_curve25519_public_key()).hex()
MEDICAL = json.dumps({"secrecy": ["medical"], "integrity": []})
FILE, FOLDER, LINK, HARD = tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def entry(name, kind=FILE, target="", tags=MEDICAL):
    made = tarfile.TarInfo(name)
    made.type, made.linkname = kind, target
    made.pax_headers = {"SCHILY.xattr.citadel.tags": tags} if tags else {}
    return made


@pytest.fixture
def listing(citadel, tmp_path):
    citadel("token", "--public-key", "--key", "owner.key")
    (tmp_path / "identity").write_text(citadel("backup", "--identity", "--key", "owner.key").stdout)

    def run(*entries, status=0, signer=MONITOR, version=1):
        stream = io.BytesIO()
        with tarfile.open(fileobj=stream, mode="w", format=tarfile.PAX_FORMAT) as tar:
            for one in entries:
                tar.addfile(one)
        digest = hashlib.blake2b(stream.getvalue(), digest_size=32).digest()
        payload = pb.Seal(signer=bytes(MONITOR.verify_key), digest=digest).SerializeToString()
        seal = sign(payload, signer, version, b"CITADELA", b"citadel seal 1")
        plain = stream.getvalue() + struct.pack("<32sI988s", b"", len(seal), seal)
        command = ["age", "-e", "-i", "identity", "-o", "a.age"]
        subprocess.run(command, input=plain, cwd=tmp_path, check=True)
        options = ("--key", "owner.key", "--monitor", MONITOR_KEY)
        return citadel("restore", "--list", "a.age", *options, status=status)

    return run


def test_a_good_one_is_listed_as_text(listing):
    entries = (
        entry("a", FOLDER),
        entry("a/\x1b[2J"),
        entry("a/z", HARD, "a/\x1b[2J"),
        entry("a.b"),
    )
    names = ("a/", "a/\\x1b[2J", "a/z", "a.b")
    assert listing(*entries).stdout == "".join(f"secrecy=medical  {name}\n" for name in names)
    assert "signature is not" in listing(*entries, status=1, signer=SigningKey.generate()).stderr
    assert "has format 2" in listing(*entries, status=1, version=2).stderr


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([entry("../x")], "could lead outside"),
        ([entry("/etc/x")], "could lead outside"),
        ([entry("a", FOLDER), entry("a/../../x")], "could lead outside"),
        ([entry("x", HARD, "/etc/shadow")], "could lead outside"),
        ([entry("a", LINK, "/etc"), entry("a/x")], "in no folder"),
        ([entry("a/x")], "in no folder"),
        ([entry("x"), entry("x")], "out of order"),
        ([entry("x", tarfile.CHRTYPE)], "of a kind"),
        ([entry("x", tags="")], "does not say what its tags are"),
        ([entry("x", tags='{"secrecy":"medical","integrity":[]}')], "malformed"),
    ],
)
def test_a_bad_one_is_refused_whole(listing, entries, message):
    refused = listing(entry("0"), *entries, status=1)
    assert message in refused.stderr
    assert not refused.stdout
