# SPDX-License-Identifier: Apache-2.0
"""A stand-in for SGX and /dev/attestation, for build/tests/standin-monitor.

It seals nothing: to play a microcode update, damage or remove key.sgx in the state folder.
"""

import os
import threading
from contextlib import contextmanager
from functools import partial

from minting import Platform


class StandIn:
    """Mints a quote, under a test root, for each report data that a monitor writes."""

    def __init__(self, folder, platform=None):
        self.folder, self.platform = folder, platform or Platform()
        # What the next quotes are: for example, lambda data: b"" for a failure.
        self.mint = self.platform.quote
        folder.mkdir()
        (folder / "attestation_type").write_text("dcap")
        for name in ("user_report_data", "quote"):
            os.mkfifo(folder / name)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while data := (self.folder / "user_report_data").read_bytes():
            (self.folder / "quote").write_bytes(self.mint(data))

    @contextmanager
    def hanging(self):
        """As aesmd does while its PCCS is out of reach. Gives an Event for the first request."""
        asked, released, mint = threading.Event(), threading.Event(), self.mint

        def wait_and_mint(data):
            asked.set()
            released.wait()
            return mint(data)

        self.mint = wait_and_mint
        try:
            yield asked
        finally:
            self.mint = mint
            released.set()

    def close(self):
        (self.folder / "user_report_data").write_bytes(b"")
        self._thread.join()

    def host(self, kernel):
        """Has a Kernel, made for tests/standin-monitor, start its monitors here."""
        env = {"STANDIN_ATTESTATION": str(self.folder), "STANDIN_SEALED": str(kernel.state)}
        kernel.launch, kernel.for_sgx = partial(kernel.launch_natively, env=env), True
        return kernel
