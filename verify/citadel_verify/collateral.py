# SPDX-License-Identifier: Apache-2.0
"""What Intel publishes about a platform: revocation lists, TCB levels, the quoting enclave."""

import json
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Self

from cryptography import x509

from . import certificates, files
from .errors import Refusal
from .parsing import from_hex, from_time, json_object, time_text


@dataclass(frozen=True)
class Collateral:
    """The members of dcap-qvl's JSON file. Chains are PEM; lists and signatures are hex."""

    root_ca_crl: str
    pck_crl: str
    pck_crl_issuer_chain: str
    tcb_info: str
    tcb_info_signature: str
    tcb_info_issuer_chain: str
    qe_identity: str
    qe_identity_signature: str
    qe_identity_issuer_chain: str

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            members = json_object(files.read(path, "collateral"))
        except ValueError as error:
            raise Refusal("collateral", f"{path} {error}") from error
        names = [field.name for field in fields(cls)]
        for name in names:
            value = members.get(name)
            if not isinstance(value, str) or not value.isascii():
                raise Refusal("collateral", f'{path} needs "{name}" as a string of ASCII')
        return cls(**{name: members[name] for name in names})

    def save(self, path: Path) -> None:
        files.replace(path, json.dumps(asdict(self), indent=2) + "\n", "collateral")

    def signer_chains(self) -> dict[str, list[x509.Certificate]]:
        """The chains of the two signed documents, by the names of their members."""
        return {
            name: certificates.parse_chain(getattr(self, name).encode(), "collateral", name)
            for name in ("tcb_info_issuer_chain", "qe_identity_issuer_chain")
        }

    def evaluations(self) -> dict[str, int]:
        """Each document's TCB evaluation number. Ask only once dcap-qvl has accepted them."""
        return {
            name: json_object(text)["tcbEvaluationDataNumber"]
            for name, text in (
                ("TCB information", self.tcb_info),
                ("quoting enclave's identity", self.qe_identity),
            )
        }

    def check_dates(self, time: datetime) -> datetime:
        """Returns when the first part of the collateral expires."""
        ends = []
        for name, text, period_of in (
            ("TCB information", self.tcb_info, _document_period),
            ("quoting enclave's identity", self.qe_identity, _document_period),
            ("root's revocation list", self.root_ca_crl, _list_period),
            ("PCK revocation list", self.pck_crl, _list_period),
        ):
            try:
                start, end = period_of(text)
            except certificates.MALFORMED as error:
                raise Refusal("collateral", f"the {name} is malformed") from error
            if not start <= time <= end:
                advice = "fetch it again with --pccs" if time > end else "check the clock"
                raise Refusal(
                    "dates",
                    f"the {name} holds from {time_text(start)} to {time_text(end)}, not at "
                    f"{time_text(time)}; {advice}, or judge old evidence with --at",
                )
            ends.append(end)
        return min(ends)


def _document_period(text: str) -> tuple[datetime, datetime]:
    members = json_object(text)
    return from_time(members.get("issueDate")), from_time(members.get("nextUpdate"))


def _list_period(text: str) -> tuple[datetime, datetime]:
    revocations = x509.load_der_x509_crl(from_hex(text))
    if revocations.next_update_utc is None:
        raise ValueError("never expires")
    return revocations.last_update_utc, revocations.next_update_utc
