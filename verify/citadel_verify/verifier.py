# SPDX-License-Identifier: Apache-2.0
"""Runs the checks in order."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from . import boot, certificates, checks, dcap, files, pccs, pins
from .boot import Boot
from .collateral import Collateral
from .evidence import Evidence
from .options import Options
from .quote import Quote, Report


@dataclass(frozen=True)
class Enclave:
    report: Report
    verdict: dcap.Verdict
    root: str  # its SHA-256
    time: datetime


@dataclass(frozen=True)
class Result:
    """All of this has been verified. Without an enclave, the evidence is only the host's word."""

    enclave: Enclave | None
    boot: Boot | None = None
    evidence: Evidence | None = None
    pinning: pins.Outcome = field(default_factory=pins.Outcome)


def verify(options: Options) -> Result:
    if options.quote is not None:
        assert options.report_data is not None
        found = _verify_quote(files.read(options.quote, "quote"), options)
        checks.check_raw_data(found.report, options.report_data)
        return Result(found)

    assert options.evidence is not None
    assert options.nonce is not None
    evidence = Evidence.load(options.evidence, sgx=options.sgx)
    enclave = _verify_quote(evidence.quote, options) if options.sgx else None
    checks.check_nonce(evidence, options.nonce)
    if enclave:
        checks.check_binding(enclave.report, evidence, options.nonce)
    booted = boot.verify(evidence, options) if options.image else None
    checks.check_claims(evidence, options)
    return Result(enclave, booted, evidence, pins.check_and_pin(evidence, booted, options))


def _verify_quote(raw: bytes, options: Options) -> Enclave:
    quote = Quote.parse(raw)
    checks.check_flags(quote.report)
    if options.root_ca is not None:
        root = certificates.load_root(options.root_ca)
    else:
        root = certificates.find_intel_root(quote.pck_chain)
    collateral = _collateral(quote, options)
    time = options.at or datetime.now(UTC).replace(microsecond=0)
    verdict = dcap.verify(quote, collateral, root, time)
    checks.check_evaluation(verdict, options)
    if options.save_collateral is not None:
        collateral.save(options.save_collateral)
    checks.check_identity(quote.report, options)
    checks.check_levels(verdict, options.allow_status, options.allow_advisory)
    return Enclave(quote.report, verdict, certificates.fingerprint(root), time)


def _collateral(quote: Quote, options: Options) -> Collateral:
    if options.pccs is not None:
        return pccs.fetch(options.pccs, quote, early=options.early_collateral)
    assert options.collateral is not None
    return Collateral.load(options.collateral)
