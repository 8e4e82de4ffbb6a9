# SPDX-License-Identifier: Apache-2.0
"""Certificate chains, and the root that they must lead to."""

import warnings
from collections.abc import Iterable
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding

from . import files
from .errors import Refusal

# The SHA-256 of the certificate "Intel SGX Root CA", with which each of Intel's chains ends.
INTEL_ROOT = "44a0196b2b99f889b8e149e95b807a350e7424964399e885a7cbb8ccfab674d3"

MALFORMED = (ValueError, x509.InvalidVersion, Warning)


def parse_chain(pem: bytes, check: str, name: str) -> list[x509.Certificate]:
    try:
        with warnings.catch_warnings(action="error"):
            return x509.load_pem_x509_certificates(pem)
    except MALFORMED as error:
        raise Refusal(check, f"{name} is not a series of PEM certificates") from error


def chain_text(chain: Iterable[x509.Certificate]) -> str:
    return b"".join(member.public_bytes(Encoding.PEM) for member in chain).decode()


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(SHA256()).hex()


def load_root(path: Path) -> x509.Certificate:
    content = files.read(path, "root")
    try:
        if b"-----BEGIN" not in content:
            return x509.load_der_x509_certificate(content)
        (root,) = x509.load_pem_x509_certificates(content)
    except MALFORMED as error:
        raise Refusal("root", f"{path} must hold one certificate, in PEM or DER") from error
    return root


def load_all(path: Path, check: str) -> list[x509.Certificate]:
    """Any number in PEM, or one in DER."""
    content = files.read(path, check)
    if b"-----BEGIN" in content:
        return parse_chain(content, check, str(path))
    try:
        return [x509.load_der_x509_certificate(content)]
    except MALFORMED as error:
        raise Refusal(check, f"{path} must hold certificates, in PEM or DER") from error


def find_intel_root(chain: Iterable[x509.Certificate]) -> x509.Certificate:
    for member in chain:
        if fingerprint(member) == INTEL_ROOT:
            return member
    raise Refusal(
        "root", "the quote's chain does not end at Intel's root; --root-ca names another root"
    )


def issued_directly(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True
