# SPDX-License-Identifier: Apache-2.0
"""What Intel's own library requires of chains and collateral, and dcap-qvl does not.

These checks come after dcap-qvl's, so the documents are signed and their members have the right
types.
"""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

from cryptography import x509

from . import certificates
from .collateral import Collateral
from .errors import Refusal
from .parsing import json_object, time_text

PCK_NAME = "SGX PCK Certificate"
SIGNER_NAME = "SGX TCB Signing"
TCB_VERSIONS = (2, 3)
# The only type that Intel has defined, in which levels are compared component by component.
TCB_TYPE = 0
QUOTING_STATUSES = ("UpToDate", "OutOfDate", "Revoked")


def check_pck_chain(
    chain: Sequence[x509.Certificate], root: x509.Certificate, time: datetime
) -> None:
    linked = all(certificates.issued_directly(*pair) for pair in pairwise(chain))
    if not linked or list(chain[2:]) != [root] or chain[1] == root:
        raise Refusal(
            "chain", "the quote must hold a PCK certificate, its authority and the root, in order"
        )
    if not _is_named(chain[0], PCK_NAME):
        raise Refusal("chain", f'the first certificate in the quote is not an "{PCK_NAME}"')
    start, end = root.not_valid_before_utc, root.not_valid_after_utc
    if not start <= time <= end:
        raise Refusal(
            "chain",
            f"the root holds from {time_text(start)} to {time_text(end)}, not at {time_text(time)}",
        )


def check_collateral(collateral: Collateral, root: x509.Certificate, pce_id: bytes) -> None:
    for name, (signer, *rest) in collateral.signer_chains().items():
        if not _is_named(signer, SIGNER_NAME):
            raise Refusal("collateral signer", f'the signer in {name} is not for "{SIGNER_NAME}"')
        if rest != [root]:
            raise Refusal("chain", f"{name} must hold the signer and the root, and nothing else")
    _check_tcb_info(json_object(collateral.tcb_info), pce_id)
    _check_identity(json_object(collateral.qe_identity))


def _is_named(certificate: x509.Certificate, phrase: str) -> bool:
    names = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return any(phrase in str(name.value) for name in names)


def _check_tcb_info(members: dict[str, Any], pce_id: bytes) -> None:
    if members["version"] not in TCB_VERSIONS or members["tcbType"] != TCB_TYPE:
        raise Refusal(
            "collateral",
            f"the TCB information is of version {members['version']} and type "
            f"{members['tcbType']}, which this verifier cannot read",
        )
    if members["pceId"].lower() != pce_id.hex():
        raise Refusal(
            "collateral",
            f"the TCB information is for the PCE ID {members['pceId']}, but the platform's is "
            f"{pce_id.hex()}",
        )
    levels = [
        (level["tcb"]["pcesvn"], *(part["svn"] for part in level["tcb"]["sgxtcbcomponents"]))
        for level in members["tcbLevels"]
        if "sgxtcbcomponents" in level["tcb"]
    ]
    if len(set(levels)) != len(levels):
        raise Refusal("collateral", "the TCB information rates one level twice")


def _check_identity(members: dict[str, Any]) -> None:
    for name in ("miscselect", "attributes"):
        if int(members[name], 16) & ~int(members[f"{name}Mask"], 16):
            raise Refusal(
                "collateral", f"the quoting enclave's identity has {name} outside their mask"
            )
    # dcap-qvl takes the first level that the enclave reaches, and Intel the highest.
    versions = [level["tcb"]["isvsvn"] for level in members["tcbLevels"]]
    if versions != sorted(set(versions), reverse=True):
        raise Refusal("collateral", "the quoting enclave's levels are not in descending order")
    for level in members["tcbLevels"]:
        if level["tcbStatus"] not in QUOTING_STATUSES:
            raise Refusal("collateral", f"a quoting enclave cannot be {level['tcbStatus']}")
