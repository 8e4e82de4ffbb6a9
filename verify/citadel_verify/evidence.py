# SPDX-License-Identifier: Apache-2.0
"""The file that "citadel attest" writes, and how its members are bound to the quote."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from . import files
from .errors import Refusal
from .parsing import from_hex, json_object

FORMATS = (1, 2)
HOSTS = ("native", "gramine-direct", "gramine-sgx")
# In the order of their bytes in the report data. Format 1 lacks the last two.
STATES = ("running", "new", "locked", "unconfirmed", "rotating")
KEY_SIZE = 32
ZEROS = bytes(KEY_SIZE)
MAX_STORE_VERSION = 2**64 - 1


@dataclass(frozen=True)
class Evidence:
    """What the host claims. None of it counts until it is found in a verified quote."""

    state: str
    nonce: bytes
    key: bytes
    owner_key: bytes | None
    policy_hash: bytes | None
    store_version: int
    quote: bytes
    format: int = 1
    bound_to: bytes | None = None
    tpm: object = None  # as the file has it

    @classmethod
    def load(cls, path: Path, *, sgx: bool = True) -> Self:
        try:
            return cls._from_members(json_object(files.read(path, "evidence")), sgx)
        except ValueError as error:
            raise Refusal("evidence", f"{path} {error}") from error

    @classmethod
    def _from_members(cls, members: dict[str, Any], sgx: bool) -> Self:
        version = _integer(members, "format")
        if version not in FORMATS:
            raise ValueError("is in a format that this version cannot read")
        host = _choice(members, "host", HOSTS)
        if sgx and _member(members, "quote") is None:
            raise Refusal(
                "quote",
                f"there is no hardware evidence: the monitor (host: {host}) gave no SGX quote, "
                "so nothing is attested",
            )
        evidence = cls(
            state=_choice(members, "state", STATES if version > 1 else STATES[:-2]),
            nonce=_bytes(members, "nonce", KEY_SIZE),
            key=_bytes(members, "key", KEY_SIZE),
            owner_key=_optional_key(members, "owner_key"),
            policy_hash=_optional_key(members, "policy_hash"),
            store_version=_integer(members, "store_version"),
            quote=_bytes(members, "quote", None) if sgx else b"",
            format=version,
            bound_to=_optional_key(members, "bound_to") if version > 1 else None,
            tpm=members.get("tpm"),
        )
        of_store = evidence.owner_key or evidence.policy_hash or evidence.store_version
        if of_store and not evidence.has_store:
            raise ValueError("gives a waiting monitor an owner, a policy or a store version")
        return evidence

    @property
    def running(self) -> bool:
        return self.state == "running"

    @property
    def has_store(self) -> bool:
        return self.running or self.state == "unconfirmed"

    def report_data(self, nonce: bytes) -> bytes:
        """What the quote must hold if these claims answer the verifier's nonce."""
        fields = (
            f"citadel report {self.format}".encode(),
            nonce,
            bytes([STATES.index(self.state)]),
            self.key,
            self.owner_key or ZEROS,
            self.policy_hash or ZEROS,
            self.store_version.to_bytes(8, "little"),
            self.bound_to or ZEROS if self.format > 1 else b"",
        )
        return hashlib.sha512(b"".join(fields)).digest()


def _member(members: dict[str, Any], name: str) -> object:
    if name not in members:
        raise ValueError(f'has no "{name}"')
    return members[name]


def _malformed(name: str, rule: object) -> ValueError:
    return ValueError(f'is malformed: "{name}" {rule}')


def _integer(members: dict[str, Any], name: str) -> int:
    value = _member(members, name)
    if type(value) is not int or not 0 <= value <= MAX_STORE_VERSION:
        raise _malformed(name, "must be an unsigned 64-bit integer")
    return value


def _choice(members: dict[str, Any], name: str, choices: tuple[str, ...]) -> str:
    value = _member(members, name)
    if not isinstance(value, str) or value not in choices:
        raise _malformed(name, f"must be one of {', '.join(choices)}")
    return value


def _bytes(members: dict[str, Any], name: str, size: int | None) -> bytes:
    value = _member(members, name)
    try:
        return from_hex(value, size)
    except ValueError as error:
        raise _malformed(name, error) from error


def _optional_key(members: dict[str, Any], name: str) -> bytes | None:
    """Zeros are hashed as null is, so they must also mean the same."""
    if _member(members, name) is None:
        return None
    key = _bytes(members, name, KEY_SIZE)
    return None if key == ZEROS else key
