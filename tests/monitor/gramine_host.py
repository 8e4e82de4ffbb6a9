# SPDX-License-Identifier: Apache-2.0
"""Monitors under gramine-direct on the host, with the link on a UDP port."""

import fcntl
import hashlib
import shutil
import signal
import socket
from contextlib import contextmanager
from functools import partial

from kernel_end import Process

MANIFEST = "citadel-monitor.manifest"
SGX = """
[fs.insecure__keys]
stand_in = "{}"
[[fs.mounts]]
path = "/dev/attestation/attestation_type"
uri = "file:citadel-monitor.manifest"
[[fs.mounts]]
path = "/dev/attestation/quote"
uri = "file:quote"
[[fs.mounts]]
path = "/dev/attestation/user_report_data"
uri = "file:user_report_data"
"""


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@contextmanager
def quote_hanging(folder):
    """Gives a function that says whether the monitor is waiting.

    Gramine waits for aesmd inside open(). It opens no FIFO of the host's, but a lease on the file
    holds it up in the same place, for 45 s at most.
    """
    with (folder / "quote").open("r+b") as quote:
        # The holder is sent a signal, and this one is ignored.
        fcntl.fcntl(quote, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(quote, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield lambda: fcntl.fcntl(quote, fcntl.F_GETLEASE) != fcntl.F_WRLCK


class GramineHost:
    """The manifest is the production one, but for the program, its link and its folder.

    With a sealing key, it also stands in for SGX: it has the files by which the monitor knows an
    enclave and gets a quote, and gives that key to the encrypted mount.
    """

    def __init__(self, build_dir, folder):
        self.folder = folder
        program = folder / "bin/citadel-monitor"
        shutil.copytree(build_dir / "gramine", folder)
        production_hash = sha256(program)
        shutil.copy(build_dir / "tests/datagram-monitor", program)
        self.manifest = (folder / MANIFEST).read_text().replace(production_hash, sha256(program))
        (folder / "dev").mkdir()
        (folder / "quote").write_text("not a real quote")
        (folder / "user_report_data").touch()

    def host(self, kernel, sealing_key=None):
        kernel.state.mkdir(exist_ok=True)
        (self.folder / "dev/tpmrm0").unlink(missing_ok=True)
        (self.folder / "dev/tpmrm0").symlink_to(kernel.tpm_device)
        kernel.launch = partial(self.launch, kernel.state, sealing_key)
        kernel.for_sgx = bool(sealing_key)
        return kernel

    def launch(self, state, sealing_key, env=None):
        link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        link.bind(("127.0.0.1", 0))
        settings = "".join(f', "{name}={value}"' for name, value in (env or {}).items())
        manifest = self.manifest
        for old, new in [
            ("file:/var/lib/citadel", f"file:{state}"),
            ("dev:/dev/citadel-monitor", "dev:/dev/null"),
            ('"dev:/dev"', f'"dev:{self.folder}/dev"'),
            ("dev:/dev/tpmrm0", f"dev:{self.folder}/dev/tpmrm0"),
            ("allowed_files = [", 'allowed_files = ["file:quote", "file:user_report_data",'),
            ('"citadel-monitor",', f'"citadel-monitor", "{link.getsockname()[1]}"{settings}'),
            ("_sgx_mrsigner", "stand_in" if sealing_key else "_sgx_mrsigner"),
        ]:
            assert old in manifest
            manifest = manifest.replace(old, new)
        (self.folder / MANIFEST).write_text(
            manifest + (SGX.format(sealing_key * 32) if sealing_key else "")
        )
        process = Process(link, ["gramine-direct", "citadel-monitor"], cwd=self.folder)
        process.wait_for_frame()
        link.connect(link.recvfrom(16)[1])
        return process
