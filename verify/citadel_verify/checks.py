# SPDX-License-Identifier: Apache-2.0
"""Whether an authentic quote is the one that the user asked for."""

from collections.abc import Collection

from .dcap import Verdict
from .errors import Refusal
from .evidence import Evidence
from .options import Options
from .quote import FLAG_DEBUG, FLAG_PROVISION_KEY, Report


def check_flags(report: Report) -> None:
    if report.flags & FLAG_DEBUG:
        raise Refusal("debug", "this is a debug enclave, whose memory the host can read and change")
    if report.flags & FLAG_PROVISION_KEY:
        raise Refusal("provisioning key", "the enclave has access to it, which no monitor needs")


def check_identity(report: Report, options: Options) -> None:
    for check, found, wanted in (
        ("MRENCLAVE", report.mrenclave, options.mrenclave),
        ("MRSIGNER", report.mrsigner, options.mrsigner),
    ):
        if wanted is not None and found != wanted:
            raise Refusal(check, f"the enclave's is {found.hex()}, not {wanted.hex()}")
    if options.product is not None and report.product != options.product:
        raise Refusal("product", f"the enclave's is {report.product}, not {options.product}")
    if options.min_svn is not None and report.svn < options.min_svn:
        raise Refusal("SVN", f"the enclave's is {report.svn}, below --min-svn {options.min_svn}")


def check_evaluation(verdict: Verdict, options: Options) -> None:
    least = options.min_tcb_evaluation
    if least is None or verdict.evaluation >= least:
        return
    findings = " and ".join(
        f"the {name} has number {number}"
        for name, number in verdict.evaluations.items()
        if number < least
    )
    advice = (
        "the PCCS has no newer collateral, or withholds it"
        if options.early_collateral
        else "--pccs with --early-collateral asks for the newest"
    )
    raise Refusal("TCB evaluation", f"{findings}, below --min-tcb-evaluation {least}; {advice}")


def check_levels(verdict: Verdict, statuses: Collection[str], advisories: Collection[str]) -> None:
    """Names everything that is not allowed at once, so that one more run is enough."""
    check = "advisories"
    findings, flags = [], []
    for name, level in (
        ("platform", verdict.platform),
        ("quoting enclave", verdict.quoting_enclave),
    ):
        if level.status != "UpToDate" and level.status not in statuses:
            check = "TCB status"
            findings.append(f"the {name} is {level.status}")
            flags.append(f"--allow-status {level.status}")
        if unexpected := [found for found in level.advisories if found not in advisories]:
            findings.append(f"the {name} is subject to {', '.join(unexpected)}")
            flags += [f"--allow-advisory {found}" for found in unexpected]
    if findings:
        remedy = " ".join(dict.fromkeys(flags))
        raise Refusal(check, f"{'; '.join(findings)}; to accept that, give {remedy}")


def check_raw_data(report: Report, wanted: bytes) -> None:
    if report.report_data != wanted:
        raise Refusal("report data", f"the quote holds {report.report_data.hex()}")


def check_nonce(evidence: Evidence, nonce: bytes) -> None:
    if evidence.nonce != nonce:
        raise Refusal("nonce", "the evidence answers another nonce, so it may be a replay")


def check_binding(report: Report, evidence: Evidence, nonce: bytes) -> None:
    if report.report_data != evidence.report_data(nonce):
        raise Refusal(
            "report data",
            "the quote does not bind this nonce, state, key, owner, policy and store version",
        )


def check_claims(evidence: Evidence, options: Options) -> None:
    if evidence.state == "unconfirmed" and not options.allow_unconfirmed:
        raise Refusal(
            "unconfirmed",
            "no TPM vouches for the store as it is now, so it may be an old copy, or root could "
            "still undo your last change; to look at it all the same, give --allow-unconfirmed",
        )
    if not evidence.has_store and (options.policy_hash is not None or options.min_store_version):
        raise Refusal(
            "state",
            f"the monitor is {evidence.state}, so it has no policy or store to compare with "
            "--policy-hash or --min-store-version",
        )
    if options.policy_hash is not None and evidence.policy_hash != options.policy_hash:
        found = evidence.policy_hash.hex() if evidence.policy_hash else "none"
        raise Refusal("policy", f"the monitor's is {found}, not {options.policy_hash.hex()}")
    if options.min_store_version is not None and evidence.store_version < options.min_store_version:
        raise Refusal(
            "store version",
            f"it is {evidence.store_version}, below --min-store-version "
            f"{options.min_store_version}",
        )
