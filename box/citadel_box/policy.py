# SPDX-License-Identifier: Apache-2.0
"""A box's policy: the rows that its options stand for, after those of --policy."""

import hashlib
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from citadel_vm.host import Error

from . import places
from .settings import MAX_TAGS, PUBLISHERS, Settings
from .text import tell

MAX_PORTS = 32


def citadel(*arguments: str | Path, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Run the host's own command, which must succeed."""
    command = [places.BIN / "citadel", *arguments]
    result = subprocess.run(command, input=given, capture_output=True, check=False)
    if result.returncode:
        raise Error(result.stderr.decode(errors="replace").strip().removeprefix("citadel: "))
    return result


def _row(table: str, **cells: str) -> str:
    values = ", ".join("'" + value.replace("'", "''") + "'" for value in cells.values())
    return f"INSERT INTO {table} ({', '.join(cells)}) SELECT {values}"


def _own_rows(settings: Settings) -> Iterator[tuple[str, str]]:
    """Each with the option that it comes from."""
    for tag in settings.tags:
        origin = f"the tag '{tag}'"
        yield origin, _row("tags", name=tag) + " EXCEPT SELECT name FROM tags"
        adders, printers = (
            f"group:{gid}" for gid in (settings.adders(tag), settings.printers(tag))
        )
        given = f"runs that have --secrecy {tag}"
        because = f"{given} or --may-add {tag}"
        yield origin, _row("grants", who=adders, tag=tag, privilege="add", because=because)
        because = f"{given}, and citadel box diff"
        yield origin, _row("releases", who=printers, tag=tag, destination="output", because=because)
        who, because = f"group:{PUBLISHERS}", "citadel box publish; no run is in this group"
        yield origin, _row("grants", who=who, tag=tag, privilege="remove", because=because)
    for path, mark in settings.marks.items():
        yield from ((f"--in {path}", _row("paths", path=path, tag=tag)) for tag in mark.tags)
    for allowed in settings.allowed:
        tag, equals, destination = allowed.partition("=")
        if not equals or not destination.strip() or not allowed.isprintable():
            raise Error(
                f"--allow takes TAG=DESTINATION, such as project=host:example.com, not {allowed!r}"
            )
        who = f"user:{settings.account.uid}"
        row = _row("releases", who=who, tag=tag, destination=destination, because="--allow")
        yield f"--allow '{allowed}'", row


class Draft:
    def __init__(self, settings: Settings) -> None:
        self._name = settings.policy_name
        given = re.sub(r"\r\n?", "\n", settings.policy_text)
        self._given_lines = given.count("\n") + 1
        rows = list(_own_rows(settings))
        self._origins = [origin for origin, _ in rows]
        # The semicolon ends a last statement that lacks one.
        self.text = (given + "\n;" + "".join(f"{row};\n" for _, row in rows)).encode()
        self.digest = hashlib.sha256(self.text).hexdigest()

    def origin(self, line: int) -> str:
        own = line - self._given_lines - 1
        return self._origins[own] if 0 <= own < len(self._origins) else f"{self._name}:{line}"

    def retold(self, message: str) -> str:
        """What the compiler said, with each place as the user knows it."""
        return re.sub(
            r"^[^:\n]*:(\d+)(?=: )", lambda at: self.origin(int(at[1])), message, flags=re.M
        )


def check(settings: Settings) -> None:
    """Compile the policy, say what is doubtful in it, and note its tags and ports."""
    draft = Draft(settings)
    try:
        result = citadel("check", "--json", "--state", places.MONITOR_STATE, "-", given=draft.text)
    except Error as error:
        raise Error(draft.retold(str(error))) from None
    rows = json.loads(result.stdout)
    for warning in rows["warnings"]:
        tell(f"{draft.origin(warning['line'])}: warning: {warning['message']}")
    for row in rows["paths"]:
        if row["path"] not in settings.marks or row["tag"] not in settings.marks[row["path"]].tags:
            raise Error(f"{settings.policy_name}: a box takes no paths row; use --in PATH:TAG")
    for row in rows["tags"]:
        if row["kind"] != "secrecy" and row["name"] in settings.tags:
            raise Error(f"{settings.policy_name}: '{row['name']}' must be a secrecy tag")
        if row["kind"] == "secrecy" and row["name"] not in settings.tags and "*" not in row["name"]:
            settings.tags.append(row["name"])
    if len(settings.tags) > MAX_TAGS:
        raise Error(f"a box can have at most {MAX_TAGS} tags")
    addresses = (
        re.fullmatch(r"connect:[^/].*:(\d+)", row["destination"]) for row in rows["releases"]
    )
    settings.ports = sorted({int(address[1]) for address in addresses if address})
    if len(settings.ports) > MAX_PORTS:
        raise Error(f"the connect: rows of a box can name at most {MAX_PORTS} ports")
