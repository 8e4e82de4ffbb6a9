# SPDX-License-Identifier: Apache-2.0
"""The citadel-verify command."""

import json
import os
import secrets
import sys
from collections.abc import Sequence

from . import endorsement, output, pins
from .errors import Refusal
from .evidence import KEY_SIZE
from .options import PROGRAM, Options, parse
from .verifier import verify


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    try:
        status, text = _run(options)
    except Refusal as refusal:
        status, text = _refuse(refusal, options)
    except KeyboardInterrupt:
        status, text = _refuse(Refusal("interrupted", "there is no verdict"), options)
    except BaseException as error:  # a panic in dcap-qvl is not an Exception
        status, text = _refuse(Refusal("internal error", repr(error)), options)
    try:
        if text:
            # A path that is not UTF-8 must not stop the result from being printed.
            print(text.encode(errors="backslashreplace").decode(), flush=True)
    except OSError as error:
        _say(f"cannot print the result: {error.strerror}")
        # Python would otherwise try again as it exits, and report that too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def _run(options: Options) -> tuple[int, str]:
    if options.new_nonce:
        nonce = secrets.token_hex(KEY_SIZE)
        return 0, json.dumps({"nonce": nonce}) if options.json else nonce
    if options.challenge and options.tpm_ca:
        challenge, fingerprint, answer = endorsement.make_challenge(
            options.challenge, options.tpm_ca
        )
        pins.remember_challenge(fingerprint, answer, options)
        return 0, json.dumps(challenge)
    if options.answer:
        pinned, path = pins.pin_by_answer(options.answer, options)
        members = {"fingerprint": pinned, "written": [str(path)]}
        return 0, json.dumps(members) if options.json else f"pinned the TPM {pinned} in {path}"
    result = verify(options)
    for warning in result.pinning.warnings:
        _say(f"warning: {warning}")
    return 0, json.dumps(output.as_json(result)) if options.json else output.as_text(result)


def _refuse(refusal: Refusal, options: Options) -> tuple[int, str]:
    _say(str(refusal))
    members = {"verified": False, "check": refusal.check, "reason": refusal.reason}
    return 1, json.dumps(members) if options.json else ""


def _say(line: str) -> None:
    print(f"{PROGRAM}: {line}", file=sys.stderr)
