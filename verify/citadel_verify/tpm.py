# SPDX-License-Identifier: Apache-2.0
"""A TPM's keys and its quote. Each has one fixed layout here, and anything else is refused."""

import hashlib
import struct
from dataclasses import dataclass
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256

from .errors import Refusal
from .event_log import SHA256_ID
from .parsing import from_hex

FORMAT = 1
HASH_SIZE = 32
SHA256_NAME = SHA256_ID.to_bytes(2)
REGISTERS = (0, 2, 4, 7, 12, 13)

# TPMT_PUBLIC up to the point: ECC, SHA-256, the attributes, no policy, and the parameters for
# P-256. Both keys are restricted, were made in the TPM and cannot leave it. One signs with ECDSA.
QUOTE_KEY = bytes.fromhex("0023 000b 00050472 0000 0010 0018000b 0003 0010")
SESSION_KEY = bytes.fromhex("0023 000b 00030472 0000 000600800043 0010 0003 0010")
POINT = struct.Struct(">H32sH32s")

# TPMS_ATTEST: its start, the signer, the caller's data, the clock and the firmware's version, the
# choice of registers, and their hash. A restricted key signs this start only if the TPM wrote it.
QUOTE = struct.Struct(">6sH34xH32s25x10sH32s")
QUOTE_START = b"\xffTCG\x80\x18"
CHOICE = b"\0\0\0\1" + SHA256_NAME + b"\3" + sum(1 << n for n in REGISTERS).to_bytes(3, "little")


def _sha256(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def member(members: object, name: str, size: int | None = None) -> bytes:
    try:
        return from_hex(members.get(name) if isinstance(members, dict) else None, size)
    except ValueError as error:
        raise Refusal("TPM", f'"{name}" {error}') from error


def _point(key: bytes, template: bytes, name: str) -> ec.EllipticCurvePublicKey:
    if key.startswith(template) and len(key) == len(template) + POINT.size:
        x_size, x, y_size, y = POINT.unpack_from(key, len(template))
        try:
            if x_size == y_size == HASH_SIZE:
                return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), b"\4" + x + y)
        except ValueError:
            pass
    raise Refusal("TPM key", f"the {name} is not a restricted P-256 key that stays in its TPM")


@dataclass(frozen=True)
class Identity:
    """Keys that say that they are a TPM's. Only a pin shows that they are."""

    quote_key: bytes
    session_key: bytes

    @classmethod
    def parse(cls, members: object) -> Self:
        if not isinstance(members, dict) or members.get("format") != FORMAT:
            raise Refusal("TPM", "it is not described in a format that this version can read")
        identity = cls(member(members, "quote_key"), member(members, "session_key"))
        _point(identity.quote_key, QUOTE_KEY, "quote key")
        _point(identity.session_key, SESSION_KEY, "session key")
        return identity

    @property
    def fingerprint(self) -> bytes:
        return _sha256(_sha256(self.quote_key), _sha256(self.session_key))


def name_of(key: bytes) -> bytes:
    """What the TPM calls a key."""
    return SHA256_NAME + _sha256(key)


def verify_quote(members: object, identity: Identity, report_data: bytes) -> dict[int, bytes]:
    """The registers, as they were when the key signed for this report data."""
    quote = member(members, "quote", QUOTE.size)
    r, s = (int.from_bytes(member(members, name)) for name in "rs")
    try:
        key = _point(identity.quote_key, QUOTE_KEY, "quote key")
        key.verify(encode_dss_signature(r, s), quote, ec.ECDSA(SHA256()))
    except InvalidSignature as error:
        raise Refusal("TPM signature", "the quote is not signed by the TPM's key") from error
    start, signer_size, data_size, data, choice, hash_size, digest = QUOTE.unpack(quote)
    if (start, signer_size, data_size, hash_size) != (QUOTE_START, 34, HASH_SIZE, HASH_SIZE):
        raise Refusal("TPM quote", "what the key signed is not a quote")
    if data != _sha256(report_data):
        raise Refusal("TPM quote", "it was not made for this nonce and this monitor's claims")
    claimed = members.get("pcrs") if isinstance(members, dict) else None
    registers = {number: member(claimed, str(number), HASH_SIZE) for number in REGISTERS}
    if choice != CHOICE or digest != _sha256(*registers.values()):
        raise Refusal("TPM quote", "it is not of the PCRs that the evidence lists")
    return registers
