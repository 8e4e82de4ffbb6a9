# SPDX-License-Identifier: Apache-2.0
"""Signing and presenting tokens."""

import os
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from . import _abi
from ._library import call, result
from ._values import Path, c_key, c_number, c_text, key_of, text_of
from .errors import invalid
from .status import monitor_status


@dataclass(frozen=True, slots=True)
class Token:
    """Whoever has `text` can present it, so repr() leaves it out. `signer` is the public key."""

    text: str = field(repr=False)
    signer: bytes


def read_seed(path: Path) -> bytes:
    """The seed in a key file that `citadel token --public-key` made."""
    with open(path, "rb") as file:
        words = file.read(256).split()
    if len(words) == 3 and words[:2] == [b"citadel-owner-key", b"1"]:
        digits = words[2].lower()
        if len(digits) == 2 * _abi.CITADEL_KEY_SIZE and not digits.strip(b"0123456789abcdef"):
            return bytes.fromhex(digits.decode())
    raise invalid(f"{os.fsdecode(path)} is not a Citadel key")


def sign_token(
    seed: bytes,
    tag: str,
    *,
    expires: datetime | timedelta = timedelta(minutes=5),
    monitor_key: bytes | None = None,
) -> Token:
    """Sign a token for one tag and one monitor, with the seed of an Ed25519 key.

    It can be presented once, in the 31 days before it expires. `monitor_key` is by default that of
    this machine's monitor; if it is given, no Citadel kernel is needed.
    """
    if isinstance(expires, timedelta):
        end = time.time() + expires.total_seconds()
    else:
        end = expires.timestamp()
    if monitor_key is None:
        monitor_key = monitor_status().monitor_key
    with result(
        _abi.citadel_token,
        "citadel_token_sign",
        c_key(seed, "a seed"),
        c_key(monitor_key, "a monitor's key"),
        c_text(tag),
        c_number(int(end), 64, "the time of expiry"),
    ) as raw:
        return Token(text_of(raw.text), key_of(raw.signer))


def present_token(token: Token | str) -> None:
    """Use up a token, so that its signer's rows for its tag count for this process.

    That lasts across exec, until the process presents another; children do not get it. The caller
    must have no secrecy tag yet.
    """
    call("citadel_token_present", c_text(token.text if isinstance(token, Token) else token))
