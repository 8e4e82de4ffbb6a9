# SPDX-License-Identifier: Apache-2.0
"""Keys that tests import, and checking what the monitor signs with them."""

import hashlib
import json

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils
from link_messages import pb
from sites import row

from citadel_vm.host import BUILD

MODULE = BUILD / "lib/citadel-pkcs11.so"
SCALAR = hashlib.sha256(b"the key that tests import").digest()
KEYS = {
    "web": ec.derive_private_key(int.from_bytes(SCALAR), ec.SECP256R1()),
    "edwards": ed25519.Ed25519PrivateKey.from_private_bytes(SCALAR[::-1]),
}
DIGEST = hashlib.sha256(b"a message").digest()


def signer(who="user:alice", key="web", **columns):
    return row("signers", who=who, key=key, **columns)


def pem(name):
    key = KEYS[name]
    return key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())


def import_keys(guest):
    for name in KEYS:
        guest.run(["citadel", "key", "import", name], input=pem(name))


def verify(signature, digest=DIGEST, public=None):
    """Raises unless it is r and s for that digest, under the key `web` or this one."""
    assert len(signature) == 64
    der = utils.encode_dss_signature(int.from_bytes(signature[:32]), int.from_bytes(signature[32:]))
    public = public or KEYS["web"].public_key()
    public.verify(der, digest, ec.ECDSA(utils.Prehashed(hashes.SHA256())))


def sign_call(key="web", data=DIGEST):
    return pb.Call(sign=pb.SignCall(key=key, data=data))


def sign(probe, key="web", data=DIGEST):
    return probe.request(pb.ACTION_SIGN, sign_call(key, data))[1].signature


def logged(guest, *options):
    lines = guest.run(["citadel", "log", "--json", *options]).stdout.splitlines()
    return [*map(json.loads, lines)]


def since_last_apply(guest, *kinds):
    entries = logged(guest, "--kind=policy", *(f"--kind={kind}" for kind in kinds))
    last = max(at for at, entry in enumerate(entries) if entry["kind"] == "policy")
    return entries[last + 1 :]
