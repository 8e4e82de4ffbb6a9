# SPDX-License-Identifier: Apache-2.0
"""Whether a quote is authentic: dcap-qvl's verdict, and the checks of the chain that it omits."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime

import dcap_qvl
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from . import certificates, conformance
from .collateral import Collateral
from .errors import Refusal
from .quote import Quote

# dcap-qvl reports every failure as text. The first of these words in it names the check.
CHECK_BY_WORDS = (
    ("Revoked", "revocation"),
    ("chain", "chain"),
    ("ignature", "signature"),
    ("QE ", "quoting enclave"),
    ("TCB level", "TCB status"),
    ("Fmspc", "collateral"),
)


@dataclass(frozen=True)
class Level:
    """How Intel rates the patch level of a platform or of its quoting enclave."""

    status: str
    advisories: list[str]


@dataclass(frozen=True)
class Verdict:
    platform: Level
    quoting_enclave: Level
    expires: datetime
    evaluations: dict[str, int]  # by the document's name

    @property
    def evaluation(self) -> int:
        """The verdict is only as recent as the older of the documents."""
        return min(self.evaluations.values())


def platform_of(quote: Quote) -> tuple[str, str]:
    """The FMSPC and the kind of PCK authority, by which a PCCS finds collateral."""
    try:
        parsed = dcap_qvl.parse_quote(quote.raw)
        return parsed.fmspc(), parsed.ca()
    except ValueError as error:
        raise Refusal("quote", f"its PCK certificate names no platform: {error}") from error


def verify(quote: Quote, collateral: Collateral, root: x509.Certificate, time: datetime) -> Verdict:
    """Accepts any status but Revoked; the caller judges it."""
    expires = collateral.check_dates(time)
    members = asdict(collateral)
    for name, chain in collateral.signer_chains().items():
        # Otherwise any platform's PCK key, which also leads to the root, could rate all platforms.
        if not certificates.issued_directly(chain[0], root):
            raise Refusal(
                "collateral signer", f"the signer in {name} was not issued directly by the root"
            )
        # Two PEM parsers can disagree on which certificate is first, so pass on what was checked.
        members[name] = certificates.chain_text(chain)
    try:
        verified = dcap_qvl.verify_with_root_ca(
            quote.raw,
            dcap_qvl.QuoteCollateralV3.from_json(json.dumps(members)),
            root.public_bytes(Encoding.DER),
            int(time.timestamp()),
        )
    except ValueError as error:
        raise _refusal(str(error)) from error
    conformance.check_pck_chain(quote.pck_chain, root, time)
    conformance.check_collateral(collateral, root, _pce_id(quote))
    report = json.loads(verified.to_json())
    platform, quoting_enclave = (
        Level(report[part]["status"], report[part]["advisory_ids"])
        for part in ("platform_status", "qe_status")
    )
    return Verdict(platform, quoting_enclave, expires, collateral.evaluations())


def _pce_id(quote: Quote) -> bytes:
    extension = dcap_qvl.parse_quote(quote.raw).pck_extension()
    if extension is None:
        raise Refusal("quote", "its PCK certificate names no platform")
    return bytes(extension.pce_id)


def _refusal(message: str) -> Refusal:
    reason = message.partition("Stack backtrace:")[0].replace("\n\nCaused by:", ":")
    check = next((check for words, check in CHECK_BY_WORDS if words in reason), "quote")
    return Refusal(check, reason)
