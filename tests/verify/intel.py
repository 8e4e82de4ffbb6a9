# SPDX-License-Identifier: Apache-2.0
"""Asks AttestationApp, the sample program of Intel's quote verification library, for a verdict."""

import re
import struct
import subprocess
from dataclasses import dataclass

PROGRAM = "AttestationApp"
STEPS = ("PCK certificate chain", "TCB info", "QeIdentity", "Quote")
BEGIN, END = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----"
# The results that rate an authentic quote, and Intel's words for them in the collateral.
RATINGS = {
    "OK": "UpToDate",
    "TCB_SW_HARDENING_NEEDED": "SWHardeningNeeded",
    "TCB_CONFIGURATION_NEEDED": "ConfigurationNeeded",
    "TCB_CONFIGURATION_AND_SW_HARDENING_NEEDED": "ConfigurationAndSWHardeningNeeded",
    "TCB_OUT_OF_DATE": "OutOfDate",
    "TCB_OUT_OF_DATE_CONFIGURATION_NEEDED": "OutOfDateConfigurationNeeded",
}
# The evaluation number and the advisories, in version 2 of the summary that the program writes.
SUMMARY = struct.Struct("<28xI16x450s550x")


@dataclass(frozen=True)
class Rating:
    status: str
    advisories: frozenset[str]
    evaluation: int


def judge(folder, quote, members, root, at):
    """Returns a Rating if the quote is authentic, and otherwise the first complaint."""
    # The program does not read the PCK chain from the quote, so it gets the quote's own bytes.
    pck, end, issuers = quote[max(quote.find(BEGIN), 0) :].partition(END)
    inputs = {
        "quote": quote,
        "pckCert": pck + end,
        "pckSignChain": issuers.rstrip(b"\0"),
        "trustedRootCaCert": root.encode(),
        "rootCaCrl": bytes.fromhex(members["root_ca_crl"]),
        "intermediateCaCrl": bytes.fromhex(members["pck_crl"]),
        "tcbInfo": _signed("tcbInfo", members, "tcb_info"),
        "qeIdentity": _signed("enclaveIdentity", members, "qe_identity"),
    }
    # It also takes only one chain for both documents, so each chain gets a run.
    tcb_chain, qe_chain = members["tcb_info_issuer_chain"], members["qe_identity_issuer_chain"]
    results = _run(folder, inputs | {"tcbSignChain": tcb_chain.encode()}, at)
    if qe_chain != tcb_chain:
        again = _run(folder, inputs | {"tcbSignChain": qe_chain.encode()}, at)
        results["QeIdentity"] = again["QeIdentity"]

    *others, rating = (results[step] for step in STEPS)
    if complaint := next((result for result in others if result != "OK"), None):
        return complaint
    if rating not in RATINGS:
        return rating
    evaluation, advisories = SUMMARY.unpack((folder / "summary").read_bytes())
    names = frozenset(re.findall(r"[^,\0]+", advisories.decode()))
    return Rating(RATINGS[rating], names, evaluation)


def _signed(name, members, member):
    return f'{{"{name}":{members[member]},"signature":"{members[member + "_signature"]}"}}'.encode()


def _run(folder, inputs, at):
    folder.mkdir(exist_ok=True)
    (folder / "summary").unlink(missing_ok=True)
    command = [PROGRAM, f"--expirationDate={at}", "--verificationCollateralInfo=summary"]
    for name, content in inputs.items():
        (folder / name).write_bytes(content)
        command.append(f"--{name}={name}")
    # Its exit status is 0 whatever the verdict.
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    found = re.findall(r"^(.*) verification (?:OK!|failed with status: STATUS_(\w+))", log, re.M)
    assert tuple(step for step, _ in found) == STEPS, log
    return {step: result or "OK" for step, result in found}
