# SPDX-License-Identifier: Apache-2.0
"""The monitor in a guest. The work is done there by bin/monitorctl."""

import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from .host import BUILD, Error
from .layout import OWNER_CONFIG

if TYPE_CHECKING:
    from .guest import Guest

HOSTS = ("native", "gramine-direct")  # QEMU gives its guests no SGX
LAUNCHER = "/run/monitor-launcher"
MANIFEST_FOLDER = BUILD / "gramine"
START_TIMEOUT = 180.0


def available_hosts() -> list[str]:
    """The best comes last."""
    return [host for host in HOSTS if host == "native" or shutil.which(host)]


def choose_host(wanted: str | None) -> str:
    available = available_hosts()
    if wanted and wanted not in available:
        raise Error(f"cannot host the monitor: {wanted} is not on PATH")
    return wanted or available[-1]


class Monitor:
    def __init__(self, guest: "Guest", host: str) -> None:
        self._guest = guest
        self.host = host

    def host_paths(self) -> list[Path]:
        """What the guest must see of the host's in order to start the monitor."""
        return [] if self.host == "native" else [self._gramine().parents[1]]

    def launcher(self) -> str:
        """A shell script that becomes the monitor."""
        if self.host == "native":
            return "cd / && exec citadel-monitor\n"
        folder, gramine = (shlex.quote(str(path)) for path in (MANIFEST_FOLDER, self._gramine()))
        return f"cd {folder} && exec {gramine} citadel-monitor\n"

    def _gramine(self) -> Path:
        return Path(shutil.which(self.host) or self.host).resolve()

    def start(self) -> None:
        """Start it, and wait until it is ready or says that it is waiting for its data key."""
        self._guest.run(["monitorctl", "start"], timeout=START_TIMEOUT)

    def stop(self) -> None:
        """Ask it to exit, if it is running, and wait until it has."""
        self._guest.run(["monitorctl", "stop"])

    def kill(self) -> None:
        """As stop(), but with SIGKILL."""
        self._guest.run(["monitorctl", "kill"])

    def pid(self) -> int:
        return int(self._guest.run(["monitorctl", "pid"]).stdout)

    def log(self) -> str:
        """All that it has printed since the guest booted."""
        return self._guest.run(["monitorctl", "log"]).stdout

    def provision(self) -> None:
        """Make root the owner, unless an earlier boot on these disks has done so."""
        self._guest.run(f"test -e {OWNER_CONFIG}/owner.key || citadel init")
