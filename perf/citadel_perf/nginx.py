# SPDX-License-Identifier: Apache-2.0
"""Debian's nginx serving a small file to wrk."""

import re
from collections.abc import Iterator

from citadel_vm.guest import Guest
from citadel_vm.host import CHECKOUT, Error

from .configurations import DATA, USER, Configuration

PROGRAM = "/usr/sbin/nginx"
PORT = 8443  # as in nginx.conf
URL = f"http://127.0.0.1:{PORT}/page"
PAGE = "x" * 100
INSTRUCTIONS_PER_SECOND = 1e9  # of the guest's clock
RUN_SECONDS = "0.25"  # likewise
RUN_TIMEOUT = 600


def instructions_per_request(wrk_output: str) -> float:
    """Refusals are cheap, so a run in which any request failed must not count."""
    rate = re.search(r"^Requests/sec: +([\d.]+)$", wrk_output, re.MULTILINE)
    if not rate or not float(rate[1]) or re.search("Non-2xx|Socket errors", wrk_output):
        raise Error(f"not every request succeeded:\n{wrk_output}")
    return INSTRUCTIONS_PER_SECOND / float(rate[1])


def _serves_page(guest: Guest) -> bool:
    return guest.run(["curl", "--silent", "--max-time", "1", URL], check=False).stdout == PAGE


def _load(guest: Guest) -> float:
    # wrk's shortest duration, a second, takes 20 to emulate. It also reports when interrupted.
    interrupt = ["timeout", "--foreground", "--preserve-status", "--signal=INT", RUN_SECONDS]
    wrk = ["wrk", "--threads=1", "--connections=1", URL]
    return instructions_per_request(guest.run([*interrupt, *wrk], timeout=RUN_TIMEOUT).stdout)


def small_responses(guest: Guest, configuration: Configuration, runs: int) -> Iterator[float]:
    guest.write(f"{DATA}/page", PAGE, user=USER)
    starter = configuration.confine(guest, PROGRAM, [PORT])
    server = [PROGRAM, "-p", DATA, "-e", "error.log", "-c", str(CHECKOUT / "perf/nginx.conf")]
    with guest.spawn([*starter, *server], user=USER):
        guest.wait_for_port(PORT)
        if not _serves_page(guest):
            raise Error("nginx does not serve the page")
        # These bring both programs into the guest's memory.
        guest.run(["wrk", "--version"], check=False)
        _load(guest)
        for _ in range(runs):
            yield _load(guest)
        if configuration.close_ports(guest) and _serves_page(guest):
            raise Error("nginx was not confined: it still serves without its rule")
