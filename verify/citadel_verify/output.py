# SPDX-License-Identifier: Apache-2.0
"""A result as text for people, and as JSON."""

from dataclasses import asdict
from typing import Any

from .certificates import INTEL_ROOT
from .dcap import Level
from .evidence import Evidence
from .parsing import time_text
from .verifier import Result

HEADLINES = {
    "running": "a running monitor",
    "new": "a new monitor, which waits for 'citadel init'",
    "locked": "a locked monitor, which waits for 'citadel recover'",
}


def as_json(result: Result) -> dict[str, Any]:
    report, verdict = result.report, result.verdict
    return {
        "verified": True,
        "intel_root": result.root == INTEL_ROOT,
        "root_sha256": result.root,
        "time": time_text(result.time),
        "collateral_expires": time_text(verdict.expires),
        "platform": asdict(verdict.platform),
        "quoting_enclave": asdict(verdict.quoting_enclave),
        "mrenclave": report.mrenclave.hex(),
        "mrsigner": report.mrsigner.hex(),
        "product": report.product,
        "svn": report.svn,
        "report_data": report.report_data.hex(),
        **(_claims(result.evidence) if result.evidence else {}),
        "written": [str(path) for path in result.pinning.written],
        "warnings": result.pinning.warnings,
    }


def _claims(evidence: Evidence) -> dict[str, Any]:
    return {
        "state": evidence.state,
        "key": evidence.key.hex(),
        "owner_key": evidence.owner_key.hex() if evidence.owner_key else None,
        "policy_hash": evidence.policy_hash.hex() if evidence.policy_hash else None,
        "store_version": evidence.store_version,
    }


def as_text(result: Result) -> str:
    report, verdict, evidence = result.report, result.verdict, result.evidence
    root = "Intel's" if result.root == INTEL_ROOT else f"NOT Intel's, but --root-ca {result.root}"
    rows = [
        ("verified", HEADLINES[evidence.state] if evidence else "an SGX quote"),
        ("root", root),
        ("as of", f"{time_text(result.time)}; collateral expires {time_text(verdict.expires)}"),
        ("platform", _level_text(verdict.platform)),
        ("quoting enclave", _level_text(verdict.quoting_enclave)),
        ("MRENCLAVE", report.mrenclave.hex()),
        ("MRSIGNER", report.mrsigner.hex()),
        ("product", f"{report.product}, SVN {report.svn}"),
        *(_claim_rows(evidence) if evidence else []),
        *(("wrote", str(path)) for path in result.pinning.written),
    ]
    return "\n".join(f"{name + ':':<17}{value}" for name, value in rows)


def _claim_rows(evidence: Evidence) -> list[tuple[str, str]]:
    if not evidence.running:
        return [("handover key", evidence.key.hex())]
    claims = _claims(evidence)
    return [
        ("monitor key", claims["key"]),
        ("owner", claims["owner_key"] or "none"),
        ("policy", claims["policy_hash"] or "none"),
        ("store version", str(evidence.store_version)),
    ]


def _level_text(level: Level) -> str:
    return ", ".join([level.status, *level.advisories])
