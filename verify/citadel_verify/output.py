# SPDX-License-Identifier: Apache-2.0
"""A result as text for people, and as JSON."""

from dataclasses import asdict
from typing import Any

from .boot import Boot
from .certificates import INTEL_ROOT
from .dcap import Level
from .evidence import Evidence
from .parsing import time_text
from .verifier import Enclave, Result

HEADLINES = {
    "running": "a running monitor",
    "new": "a new monitor, which waits for 'citadel init'",
    "locked": "a locked monitor, which waits for 'citadel recover'",
    "unconfirmed": "a monitor whose store no TPM vouches for",
    "rotating": "a running monitor's one-time key, for 'citadel rotate --data-key'",
}


def as_json(result: Result) -> dict[str, Any]:
    return {
        "verified": True,
        "sgx": result.enclave is not None,
        **(_enclave(result.enclave) if result.enclave else {}),
        "boot": _boot(result.boot) if result.boot else None,
        **(_claims(result.evidence) if result.evidence else {}),
        "written": [str(path) for path in result.pinning.written],
        "warnings": result.pinning.warnings,
    }


def _boot(boot: Boot) -> dict[str, Any]:
    return {
        "tpm": boot.fingerprint.hex(),
        "image": boot.image.digest.hex(),
        "command_line": boot.image.command_line,
        "firmware": {str(number): value.hex() for number, value in boot.firmware.items()},
    }


def _enclave(enclave: Enclave) -> dict[str, Any]:
    report, verdict = enclave.report, enclave.verdict
    return {
        "intel_root": enclave.root == INTEL_ROOT,
        "root_sha256": enclave.root,
        "time": time_text(enclave.time),
        "collateral_expires": time_text(verdict.expires),
        "tcb_evaluation": verdict.evaluation,
        "platform": asdict(verdict.platform),
        "quoting_enclave": asdict(verdict.quoting_enclave),
        "mrenclave": report.mrenclave.hex(),
        "mrsigner": report.mrsigner.hex(),
        "product": report.product,
        "svn": report.svn,
        "report_data": report.report_data.hex(),
    }


def _claims(evidence: Evidence) -> dict[str, Any]:
    return {
        "state": evidence.state,
        "key": evidence.key.hex(),
        "owner_key": evidence.owner_key.hex() if evidence.owner_key else None,
        "policy_hash": evidence.policy_hash.hex() if evidence.policy_hash else None,
        "store_version": evidence.store_version,
        "bound_to": evidence.bound_to.hex() if evidence.bound_to else None,
    }


def as_text(result: Result) -> str:
    enclave, evidence = result.enclave, result.evidence
    subject = HEADLINES[evidence.state] if evidence else "an SGX quote"
    unchecked = ("monitor", f"NOT verified; root on the host says that it is {subject}, with:")
    rows = [
        ("verified", subject if enclave else "the boot, but no enclave"),
        *(_enclave_rows(enclave) if enclave else []),
        *(_boot_rows(result.boot) if result.boot else []),
        *([] if enclave else [unchecked]),
        *(_claim_rows(evidence) if evidence else []),
        *(("wrote", str(path)) for path in result.pinning.written),
    ]
    return "\n".join(f"{name + ':':<17}{value}" for name, value in rows)


def _boot_rows(boot: Boot) -> list[tuple[str, str]]:
    return [
        ("TPM", boot.fingerprint.hex()),
        ("image", f"{boot.image.digest.hex()}, under Secure Boot"),
        ("command line", boot.image.command_line),
    ]


def _enclave_rows(enclave: Enclave) -> list[tuple[str, str]]:
    report, verdict = enclave.report, enclave.verdict
    root = "Intel's" if enclave.root == INTEL_ROOT else f"NOT Intel's, but --root-ca {enclave.root}"
    return [
        ("root", root),
        ("as of", f"{time_text(enclave.time)}; collateral expires {time_text(verdict.expires)}"),
        ("TCB evaluation", str(verdict.evaluation)),
        ("platform", _level_text(verdict.platform)),
        ("quoting enclave", _level_text(verdict.quoting_enclave)),
        ("MRENCLAVE", report.mrenclave.hex()),
        ("MRSIGNER", report.mrsigner.hex()),
        ("product", f"{report.product}, SVN {report.svn}"),
    ]


def _claim_rows(evidence: Evidence) -> list[tuple[str, str]]:
    if not evidence.has_store:
        return [("handover key", evidence.key.hex())]
    claims = _claims(evidence)
    return [
        ("monitor key", claims["key"]),
        ("owner", claims["owner_key"] or "none"),
        ("policy", claims["policy_hash"] or "none"),
        ("store version", str(evidence.store_version)),
        *([("bound to", claims["bound_to"])] if evidence.bound_to else []),
    ]


def _level_text(level: Level) -> str:
    return ", ".join([level.status, *level.advisories])
