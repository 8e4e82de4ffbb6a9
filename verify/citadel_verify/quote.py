# SPDX-License-Identifier: Apache-2.0
"""The layout of an SGX ECDSA quote of version 3. Nothing here checks a signature."""

import re
import struct
from dataclasses import dataclass
from typing import Self

from cryptography import x509

from . import certificates
from .errors import Refusal

# Version, type of attestation key (2 is P-256), and type of TEE (0 is SGX).
HEADER = struct.Struct("<HHI40x")
SUPPORTED = (3, 2, 0)
# Flags, MRENCLAVE, MRSIGNER, product, SVN and report data.
REPORT = struct.Struct("<48xQ8x32s32x32s96xHH60x64s")
# The quote's signature and key, then the quoting enclave's report and its signature.
SIGNATURES_SIZE = 64 + 64 + REPORT.size + 64
PCK_CHAIN = 5
# No signature covers the chain's text, and PEM parsers differ in what else they pass over.
PLAIN_PEM = re.compile(
    rb"(-----BEGIN CERTIFICATE-----\r?\n([A-Za-z0-9+/=]+\r?\n)+"
    rb"-----END CERTIFICATE-----[\r\n]*)+\0*"
)

FLAG_DEBUG = 0x02
FLAG_PROVISION_KEY = 0x10


@dataclass(frozen=True)
class Report:
    """What the processor says of the enclave."""

    flags: int
    mrenclave: bytes
    mrsigner: bytes
    product: int
    svn: int
    report_data: bytes


@dataclass(frozen=True)
class Quote:
    raw: bytes
    report: Report
    pck_chain: list[x509.Certificate]

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        whole = _Reader(raw)
        if HEADER.unpack(whole.take(HEADER.size)) != SUPPORTED:
            raise Refusal("quote", "it is not an SGX quote of version 3 with a P-256 key")
        report = Report(*REPORT.unpack(whole.take(REPORT.size)))
        signed = _Reader(whole.take(whole.number(4)))
        whole.finish()

        signed.take(SIGNATURES_SIZE)
        signed.take(signed.number(2))  # the quoting enclave's authentication data
        kind = signed.number(2)
        chain = signed.take(signed.number(4))
        signed.finish()
        if kind != PCK_CHAIN:
            raise Refusal(
                "quote",
                f"it holds no PCK certificates (certification data of type {kind}); "
                "set up the host's quote provider library",
            )
        pck_chain = certificates.parse_chain(chain, "quote", "its PCK chain")
        if not PLAIN_PEM.fullmatch(chain):
            raise Refusal("quote", "its PCK chain holds something other than PEM certificates")
        return cls(raw, report, pck_chain)


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._rest = content

    def take(self, size: int) -> bytes:
        if size > len(self._rest):
            raise Refusal("quote", "it is cut short")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def finish(self) -> None:
        if self._rest:
            raise Refusal("quote", f"it has trailing bytes ({len(self._rest)})")
