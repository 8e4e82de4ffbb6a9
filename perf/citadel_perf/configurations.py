# SPDX-License-Identifier: Apache-2.0
"""The ways of booting the kernel and confining a workload that are compared."""

from collections.abc import Sequence

from citadel_vm.guest import Guest
from citadel_vm.host import Error

USER = "www-data"  # who runs the confined programs
DATA = "/srv/data"  # the folder that they work in
CANARY = "/srv/canary"  # a file that only an enforcing LSM keeps from USER


def _canary_is_readable(guest: Guest) -> bool:
    return not guest.run(["cat", CANARY], user=USER, check=False).status


class Configuration:
    """With no LSM: the baseline. The others override what they do differently."""

    name = "no LSM"
    lsm = ""

    def confine(self, guest: Guest, program: str, ports: Sequence[int]) -> list[str]:
        """Let a program use DATA and serve on these ports. Returns what to start it with."""
        if not _canary_is_readable(guest):
            raise Error(f"{CANARY} is unreadable even with no LSM, so it would prove nothing")
        return []

    def close_ports(self, guest: Guest) -> bool:
        """Take the ports away from the running program, if it depends on a rule for them."""
        return False


class Unlabelled(Configuration):
    """Citadel enforces a policy that the workload has no part in."""

    name = "unlabelled"
    lsm = "citadel"

    def confine(self, guest: Guest, program: str, ports: Sequence[int]) -> list[str]:
        self._apply(guest, [CANARY])
        return []

    def _apply(self, guest: Guest, paths: Sequence[str], releases: Sequence[str] = ()) -> None:
        statements = [
            "INSERT INTO tags (name) VALUES ('secret');",
            f"INSERT INTO grants (who, tag, privilege) VALUES ('user:{USER}', 'secret', 'add');",
            *(f"INSERT INTO paths (path, tag) VALUES ('{path}', 'secret');" for path in paths),
            *releases,
        ]
        guest.write("/root/policy.sql", "\n".join(statements))
        guest.run(["citadel", "apply", "/root/policy.sql"])
        if _canary_is_readable(guest):
            raise Error(f"Citadel is not enforcing: an unlabelled process read {CANARY}")


class Labelled(Unlabelled):
    """The workload and its data are labelled, and its clients are not."""

    name = "labelled"

    def confine(self, guest: Guest, program: str, ports: Sequence[int]) -> list[str]:
        releases = [
            "INSERT INTO releases (who, program, tag, destination)"
            f" VALUES ('user:{USER}', '{program}', 'secret', 'accept:{port}');"
            for port in ports
        ]
        self._apply(guest, [CANARY, DATA], releases)
        return ["citadel", "run", "--secrecy", "secret", "--"]

    def close_ports(self, guest: Guest) -> bool:
        self._apply(guest, [CANARY, DATA])
        return True


BASELINE = Configuration()
CONFIGURATIONS = (BASELINE, Unlabelled(), Labelled())
