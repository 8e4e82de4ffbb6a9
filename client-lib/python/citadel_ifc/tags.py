# SPDX-License-Identifier: Apache-2.0
"""Tags that are made at run time."""

from dataclasses import dataclass
from enum import Enum

from . import _abi
from ._library import result
from ._values import c_text, items_of, text_of


class Kind(Enum):
    SECRECY = "secrecy"
    INTEGRITY = "integrity"


@dataclass(frozen=True, slots=True)
class Tag:
    """`uid` is its creator, who holds `add` and `remove` while the policy declares the family."""

    name: str
    kind: Kind
    uid: int


def _tag_from(raw: _abi.citadel_tag) -> Tag:
    return Tag(text_of(raw.name), Kind.INTEGRITY if raw.integrity else Kind.SECRECY, raw.uid)


def create_tag(name: str) -> Tag:
    """Make a tag such as "customer/acme", for ever. For "customer/*", the monitor picks the name.

    The caller must be unlabelled, and hold `create` on the family.
    """
    with result(_abi.citadel_tag, "citadel_tag_create", c_text(name)) as raw:
        return _tag_from(raw)


def list_tags() -> list[Tag]:
    """The tags that the caller's user has made, by name; for an admin, that anyone has."""
    with result(_abi.citadel_tags, "citadel_tag_list") as raw:
        return [_tag_from(tag) for tag in items_of(raw.tags)]
