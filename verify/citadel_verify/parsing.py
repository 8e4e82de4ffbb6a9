# SPDX-License-Identifier: Apache-2.0
"""Strict readers of hex, JSON and times. Each raises ValueError with the end of a sentence."""

import json
import re
from datetime import UTC, datetime
from typing import Any


def from_hex(text: object, size: int | None = None) -> bytes:
    digits = "[0-9a-fA-F]" + (f"{{{2 * size}}}" if size else "+")
    if isinstance(text, str) and re.fullmatch(digits, text) and len(text) % 2 == 0:
        return bytes.fromhex(text)
    raise ValueError(f"must be {2 * size} hex digits" if size else "must be pairs of hex digits")


def json_object(content: bytes | str) -> dict[str, Any]:
    """Refuses repeated members, which another program might read differently."""
    try:
        text = content if isinstance(content, str) else content.decode()
        found = json.loads(text, object_pairs_hook=_unique_members)
    except RecursionError as error:
        raise ValueError("is nested too deeply") from error
    except ValueError as error:
        raise ValueError(f"is not valid JSON: {error}") from error
    if not isinstance(found, dict):
        raise ValueError("is not a JSON object")
    return found


def _unique_members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("a member is repeated")
    return members


def from_time(text: object) -> datetime:
    """Takes Unix seconds or ISO 8601, which is in UTC unless it names a zone."""
    try:
        if not isinstance(text, str):
            raise ValueError
        if text.isdecimal():
            return datetime.fromtimestamp(int(text), UTC)
        time = datetime.fromisoformat(text)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        if time.timestamp() < 0:
            raise ValueError
    except (ValueError, OverflowError, OSError) as error:
        raise ValueError("must be Unix seconds, or a time like 2025-07-01T12:00:00Z") from error
    return time.replace(microsecond=0)


def time_text(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")
