# SPDX-License-Identifier: Apache-2.0
"""The command line. Wrong usage exits with status 2."""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NoReturn, TypeVar
from urllib.parse import urlsplit

from . import VERSION
from .evidence import KEY_SIZE, MAX_STORE_VERSION, ZEROS
from .parsing import from_hex, from_time

T = TypeVar("T")

PROGRAM = "citadel-verify"
STATUSES = (
    "UpToDate",
    "SWHardeningNeeded",
    "ConfigurationNeeded",
    "ConfigurationAndSWHardeningNeeded",
    "OutOfDate",
    "OutOfDateConfigurationNeeded",
)
EVIDENCE_ONLY = ("nonce", "policy_hash", "min_store_version", "owner", "key", "image")
SGX_ONLY = (
    *("product", "min_svn", "collateral", "pccs", "save_collateral", "early_collateral"),
    *("min_tcb_evaluation", "allow_status", "allow_advisory", "at", "root_ca"),
)
IMAGE_ONLY = ("fingerprint", "allow_program", "allow_firmware")

USAGE = """\
%(prog)s EVIDENCE --nonce HEX ENCLAVE COLLATERAL [--image FILE] [OPTION]...
       %(prog)s EVIDENCE --nonce HEX --image FILE [OPTION]...
       %(prog)s --quote FILE --report-data HEX ENCLAVE COLLATERAL [OPTION]...
       %(prog)s --challenge FILE --tpm-ca FILE | --answer HEX
       %(prog)s --new-nonce"""
DESCRIPTION = """\
Checks which code is enforcing which policy and which kernel the host booted, from
what 'citadel attest' wrote, and pins that monitor. Run it on the owner's machine."""
EPILOG = """\
example:
  nonce=$(citadel-verify --new-nonce)
  ssh host citadel attest --nonce $nonce -o evidence.json
  scp host:evidence.json .
  citadel-verify evidence.json --nonce $nonce --mrenclave $mrenclave \\
      --pccs https://pccs.example:8081

The exit status is 0 if verified, 1 if refused or failed, and 2 on wrong usage."""


@dataclass(frozen=True)
class Options:
    evidence: Path | None
    nonce: bytes | None
    quote: Path | None
    report_data: bytes | None
    mrenclave: bytes | None
    mrsigner: bytes | None
    product: int | None
    min_svn: int | None
    collateral: Path | None
    pccs: str | None
    save_collateral: Path | None
    early_collateral: bool
    min_tcb_evaluation: int | None
    allow_status: list[str]
    allow_advisory: list[str]
    at: datetime | None
    root_ca: Path | None
    policy_hash: bytes | None
    min_store_version: int | None
    owner: bytes | None
    key: Path | None
    allow_older: bool
    no_pin: bool
    json: bool
    new_nonce: bool
    image: Path | None
    fingerprint: bytes | None
    allow_program: list[bytes]
    allow_firmware: bool
    allow_unconfirmed: bool
    challenge: Path | None
    tpm_ca: Path | None
    answer: bytes | None

    @property
    def sgx(self) -> bool:
        """The owner says whether there is an enclave to check. The host has no say in it."""
        return self.mrenclave is not None or self.mrsigner is not None


def parse(arguments: Sequence[str] | None) -> Options:
    parser = _parser()
    options = Options(**vars(parser.parse_args(arguments)))
    if problem := _nonce_problem(options) if options.new_nonce else _problem(options):
        parser.error(problem)
    return options


def _nonce_problem(options: Options) -> str | None:
    # A script must not take the status 0 of --new-nonce for a verdict.
    if options.evidence or options.quote or options.challenge or options.answer:
        return "--new-nonce verifies nothing; give it by itself"
    return None


def _first_given(options: Options, names: Sequence[str]) -> str | None:
    for name in names:
        value = getattr(options, name)
        if value is not None and value is not False and value != []:
            return f"--{name.replace('_', '-')}"
    return None


def _challenge_problem(options: Options) -> str | None:
    if options.evidence or options.quote or options.image or (options.challenge and options.answer):
        return "--challenge and --answer verify no evidence; give each by itself"
    if (options.challenge is None) != (options.tpm_ca is None):
        return "--challenge and --tpm-ca go together"
    return "--challenge and --answer write pins, so not with --no-pin" if options.no_pin else None


def _problem(options: Options) -> str | None:
    if options.challenge or options.tpm_ca or options.answer:
        return _challenge_problem(options)
    if problem := _input_problem(options):
        return problem
    if options.image is None and (flag := _first_given(options, IMAGE_ONLY)):
        return f"{flag} needs --image"
    if options.sgx or options.image is None or _first_given(options, SGX_ONLY):
        return _enclave_problem(options)
    return None


def _enclave_problem(options: Options) -> str | None:
    if not options.sgx:
        return "name the enclave with --mrenclave, or with --mrsigner, --product and --min-svn"
    if options.mrsigner is not None and None in (options.product, options.min_svn):
        return "--mrsigner needs --product and --min-svn"
    if (options.collateral is None) == (options.pccs is None):
        return "give either --collateral or --pccs"
    if options.early_collateral and options.pccs is None:
        return "--early-collateral needs --pccs"
    return None


def _input_problem(options: Options) -> str | None:
    if (options.evidence is None) == (options.quote is None):
        return "give either EVIDENCE or --quote"
    if (options.quote is None) != (options.report_data is None):
        return "--quote and --report-data go together"
    if options.quote is not None:
        if flag := _first_given(options, EVIDENCE_ONLY):
            return f"{flag} needs EVIDENCE, not --quote"
    elif options.nonce is None:
        return "give the --nonce that you gave to 'citadel attest'"
    elif options.nonce == ZEROS:
        return "a nonce of zeros proves nothing fresh; make one with --new-nonce"
    return None


def _type(convert: Callable[[str], T]) -> Callable[[str], T]:
    """Has argparse show the words of a ValueError."""

    def converted(text: str) -> T:
        try:
            return convert(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return converted


def _number(text: str, highest: int) -> int:
    if not re.fullmatch("[0-9]{1,20}", text) or int(text) > highest:
        raise ValueError(f"must be a number from 0 to {highest}")
    return int(text)


def _path(text: str) -> Path:
    if not text:
        raise ValueError("must name a file")
    return Path(text)


def _status(text: str) -> str:
    if text == "Revoked":
        raise ValueError("Revoked can never be allowed")
    if text not in STATUSES:
        raise ValueError(f"must be one of {', '.join(STATUSES)}")
    return text


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise ValueError("must be a URL like https://pccs.example:8081")
    return text


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: {message}\nTry '{PROGRAM} --help'.\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog=PROGRAM,
        usage=USAGE,
        description=DESCRIPTION,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    file = _type(_path)
    hex32, hex64 = (_type(partial(from_hex, size=size)) for size in (KEY_SIZE, 64))
    short, long = (_type(partial(_number, highest=top)) for top in (0xFFFF, MAX_STORE_VERSION))

    add = parser.add_argument
    add("--version", action="version", version=f"{PROGRAM} {VERSION}")
    add("--json", action="store_true", help="print the result as JSON")
    add("--new-nonce", action="store_true", help="print a random nonce and exit")

    add = parser.add_argument_group("what to check").add_argument
    add("evidence", metavar="EVIDENCE", nargs="?", type=file, help="from 'citadel attest'")
    add("--nonce", metavar="HEX", type=hex32, help="the nonce that you chose for it")
    add("--quote", metavar="FILE", type=file, help="any binary SGX quote instead; pins nothing")
    add("--report-data", metavar="HEX", type=hex64, help="all 64 bytes that it must hold")

    add = parser.add_argument_group("ENCLAVE (either measurement, or both)").add_argument
    add("--mrenclave", metavar="HEX", type=hex32, help="exactly this build")
    add("--mrsigner", metavar="HEX", type=hex32, help="any build by this signer, with:")
    add("--product", metavar="N", type=short, help="this product number")
    add("--min-svn", metavar="N", type=short, help="at least this security version")

    add = parser.add_argument_group("COLLATERAL (one of the first two)").add_argument
    add("--collateral", metavar="FILE", type=file, help="read it, and use no network")
    add("--pccs", metavar="URL", type=_type(_url), help="fetch it from this server")
    add("--save-collateral", metavar="FILE", type=file, help="keep it for --collateral")
    add("--early-collateral", action="store_true", help="ask --pccs for Intel's newest ratings")
    add(
        "--min-tcb-evaluation",
        metavar="N",
        type=_type(partial(_number, highest=0xFFFFFFFF)),
        help="require at least this TCB evaluation number",
    )

    add = parser.add_argument_group("the platform").add_argument
    add(
        "--allow-status",
        metavar="S",
        type=_type(_status),
        action="append",
        default=[],
        help="accept this TCB status beside UpToDate; repeatable",
    )
    add(
        "--allow-advisory",
        metavar="ID",
        action="append",
        default=[],
        help="accept this advisory, like INTEL-SA-00615; repeatable",
    )
    add("--at", metavar="TIME", type=_type(from_time), help="not now: ISO 8601 or Unix seconds")
    add("--root-ca", metavar="FILE", type=file, help="trust this root instead of Intel's")

    add = parser.add_argument_group("the boot, by the TPM's quote").add_argument
    add("--image", metavar="FILE", type=file, help="the unified kernel image that you signed")
    add("--fingerprint", metavar="HEX", type=hex32, help="the host's TPM, which is then pinned")
    add(
        "--allow-program",
        metavar="HEX",
        type=hex32,
        action="append",
        default=[],
        help="accept this program before the image; repeatable",
    )
    add("--allow-firmware", action="store_true", help="accept and pin firmware that has changed")

    add = parser.add_argument_group("pinning a TPM by its maker's certificate").add_argument
    add("--challenge", metavar="FILE", type=file, help="print one, for 'citadel tpm show --json'")
    add("--tpm-ca", metavar="FILE", type=file, help="the maker's issuing certificates")
    add("--answer", metavar="HEX", type=hex32, help="what 'citadel tpm answer' printed")

    add = parser.add_argument_group("the monitor").add_argument
    add("--policy-hash", metavar="HEX", type=hex32, help="require this policy")
    add("--min-store-version", metavar="N", type=long, help="require a store at least this new")
    add("--owner", metavar="HEX", type=hex32, help="require this owner, not that of --key")
    add("--key", metavar="FILE", type=file, help="the owner's key, beside which pins are kept")
    add("--allow-older", action="store_true", help="accept a store that went back")
    add("--allow-unconfirmed", action="store_true", help="accept a store that its TPM does not")
    add("--no-pin", action="store_true", help="compare with the pins, but write none")
    return parser
