# SPDX-License-Identifier: Apache-2.0
"""The ways of booting the kernel and confining a workload that are compared."""

from collections.abc import Sequence

from citadel_vm.guest import Guest
from citadel_vm.host import Error

from . import policy
from .places import CANARY, USER, as_user


class Configuration:
    """With no LSM: the baseline. The others override what they do differently."""

    name = "no LSM"
    lsm = ""
    labelled = False

    def load_policy(self, guest: Guest) -> None:
        pass

    def starter(self) -> list[str]:
        """What root starts a workload with, to have it confined and run by USER."""
        return as_user()

    def exempt_starter(self) -> list[str]:
        """As starter(), for a process that the policy lets read the canary."""
        return as_user()

    def label(self, guest: Guest, path: str, *tags: str) -> None:
        """Give these tags to a file of USER's, if the workload is to be labelled."""

    def prove(self, guest: Guest) -> None:
        """Show that the module, and nothing else, keeps the canary from the workload."""
        if _read_canary(guest, self.exempt_starter()) != "read":
            raise Error(f"{CANARY} is unreadable even unconfined, so it would prove nothing")
        outcome = _read_canary(guest, self.starter())
        if self.lsm and outcome == "read":
            raise Error(f"{self.name} is not enforcing: the workload read {CANARY}")
        if outcome not in ("read", "refused"):
            raise Error(f"{self.name} cannot start a workload: {outcome}")


def _read_canary(guest: Guest, starter: Sequence[str]) -> str:
    """A starter that fails must not pass for a refusal, so a refusal has a status of its own."""
    script = 'read -r line <"$0" || exit 77; test "$line" = alive'
    result = guest.run([*starter, "sh", "-c", script, CANARY], check=False)
    return {0: "read", 77: "refused"}.get(result.status, f"{result.status} {result.stderr}")


def citadel_run(*tags: str, options: Sequence[str] = ()) -> list[str]:
    return [*as_user(), "citadel", "run", *(f"--secrecy={tag}" for tag in tags), *options, "--"]


class Unlabelled(Configuration):
    """Citadel enforces a policy that the workload has no part in."""

    name = "unlabelled"
    lsm = "citadel"

    def load_policy(self, guest: Guest) -> None:
        policy.apply(guest)

    def exempt_starter(self) -> list[str]:
        return citadel_run("canary")


class Labelled(Unlabelled):
    """The workload is more secret than what it reads, and writes under releases."""

    name = "labelled"
    labelled = True

    def starter(self) -> list[str]:
        return citadel_run(policy.LOW, policy.HIGH)

    def label(self, guest: Guest, path: str, *tags: str) -> None:
        guest.run(["citadel", "label", *(f"--add={tag}" for tag in tags), path], user=USER)


BASELINE = Configuration()
UNLABELLED = Unlabelled()
LABELLED = Labelled()
