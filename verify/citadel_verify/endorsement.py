# SPDX-License-Identifier: Apache-2.0
"""A challenge that only a TPM with its maker's certificate, and with the named keys, can open."""

import hmac
import secrets
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.decrepit.ciphers.modes import CFB
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.kbkdf import KBKDFHMAC, CounterLocation, Mode

from . import certificates, files, tpm
from .errors import Refusal
from .parsing import json_object

HALF = tpm.HASH_SIZE // 2


def _certified_key(members: object, authorities: Path) -> rsa.RSAPublicKey:
    issuers = certificates.load_all(authorities, "TPM maker")
    if not isinstance(members, dict) or members.get("certificate") is None:
        raise Refusal("TPM maker", "the TPM has no certificate; pin it by --fingerprint instead")
    stored = tpm.member(members, "certificate")
    try:
        # A TPM may pad it. Being over 255 bytes, it has its length in the third and fourth.
        certificate = x509.load_der_x509_certificate(stored[: 4 + int.from_bytes(stored[2:4])])
        key, issuer = certificate.public_key(), certificate.issuer.rfc4514_string()
    except (*certificates.MALFORMED, UnsupportedAlgorithm) as error:
        raise Refusal("TPM maker", "the TPM's certificate is malformed") from error
    if not any(certificates.issued_directly(certificate, one) for one in issuers):
        raise Refusal("TPM maker", f"the certificate is from {issuer}, which {authorities} lacks")
    if not isinstance(key, rsa.RSAPublicKey):
        raise Refusal("TPM maker", "the TPM's certificate is not for an RSA key")
    return key


def _derive(seed: bytes, label: bytes, context: bytes, size: int) -> bytes:
    """The TPM's KDFa, which is that of NIST SP 800-108."""
    position = CounterLocation.BeforeFixed
    kdf = KBKDFHMAC(SHA256(), Mode.CounterMode, size, 4, 4, position, label, context, None)
    return kdf.derive(seed)


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(2) + data


def _seal(endorsement_key: rsa.RSAPublicKey, key: bytes, secret: bytes) -> dict[str, str]:
    """TPM2_MakeCredential, for an endorsement key of the default template."""
    seed, name = secrets.token_bytes(tpm.HASH_SIZE), tpm.name_of(key)
    cipher = Cipher(algorithms.AES(_derive(seed, b"STORAGE", name, 16)), CFB(bytes(16)))
    sealed = cipher.encryptor().update(_sized(secret))
    check = hmac.digest(_derive(seed, b"INTEGRITY", b"", tpm.HASH_SIZE), sealed + name, "sha256")
    oaep = padding.OAEP(padding.MGF1(SHA256()), SHA256(), b"IDENTITY\0")
    return {
        "credential": (_sized(check) + sealed).hex(),
        "seed": endorsement_key.encrypt(seed, oaep).hex(),
    }


def make_challenge(path: Path, authorities: Path) -> tuple[dict[str, object], bytes, bytes]:
    """For what "citadel tpm show --json" wrote: a challenge, the fingerprint and the answer."""
    try:
        members = json_object(files.read(path, "TPM"))
    except ValueError as error:
        raise Refusal("TPM", f"{path} {error}") from error
    identity = tpm.Identity.parse(members)
    key = _certified_key(members, authorities)
    answer = secrets.token_bytes(2 * HALF)
    challenge = {
        "format": tpm.FORMAT,
        "quote_key": _seal(key, identity.quote_key, answer[:HALF]),
        "session_key": _seal(key, identity.session_key, answer[HALF:]),
    }
    return challenge, identity.fingerprint, answer
