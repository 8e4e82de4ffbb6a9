# SPDX-License-Identifier: Apache-2.0
"""The guest's users: the host's, so that Debian's services find theirs, and two examples."""

from dataclasses import dataclass
from pathlib import Path

from .host import Error

EXAMPLE_USERS = {"alice": 2001, "bob": 2002}  # each with a group of the same name and number


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int
    groups: tuple[int, ...]
    home: str


ROOT = User("root", 0, 0, (0,), "/root")


def _host_rows(path: str, columns: int) -> list[list[str]]:
    """The rows of passwd or group, without those that would clash with the example users."""
    taken = {*EXAMPLE_USERS, *map(str, EXAMPLE_USERS.values())}
    rows = (line.split(":") for line in Path(path).read_text(errors="replace").splitlines())
    return [row for row in rows if len(row) == columns and not {row[0], row[2]} & taken]


class Accounts:
    def __init__(self) -> None:
        self._users = _host_rows("/etc/passwd", 7)
        self._groups = _host_rows("/etc/group", 4)
        for row in self._groups:
            row[3] = ",".join(name for name in row[3].split(",") if name not in EXAMPLE_USERS)
        for name, number in EXAMPLE_USERS.items():
            self._users.append([name, "*", *[str(number)] * 2, "", f"/home/{name}", "/bin/bash"])
            self._groups.append([name, "*", str(number), ""])

    def files(self) -> dict[str, str]:
        """The files in /etc that describe them. With "*", nobody looks in /etc/shadow."""
        ranges = "".join(
            f"{name}:{100000 * index}:65536\n" for index, name in enumerate(EXAMPLE_USERS, 1)
        )
        # They are mounted over the host's, so the host must have them.
        subordinate = [name for name in ("subuid", "subgid") if Path("/etc", name).exists()]
        return dict.fromkeys(subordinate, ranges) | {
            name: "".join(":".join([row[0], "*", *row[2:]]) + "\n" for row in rows)
            for name, rows in (("passwd", self._users), ("group", self._groups))
        }

    def find(self, user: str | int) -> User:
        """Look a user up by name or number. A number needs no account."""
        for name, _, uid, gid, _, home, _ in self._users:
            if str(user) in (name, uid):
                others = (int(row[2]) for row in self._groups if name in row[3].split(","))
                return User(name, int(uid), int(gid), (int(gid), *others), home)
        if str(user).isdecimal():
            return User(str(user), int(user), int(user), (), "/")
        raise Error(f"the guest has no user '{user}'")
