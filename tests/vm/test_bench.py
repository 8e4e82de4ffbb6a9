# SPDX-License-Identifier: Apache-2.0
"""The benchmark's arithmetic, and the clock that it rests on."""

import pytest

from citadel_perf import nginx, report
from citadel_perf.workloads import WORKLOADS
from citadel_vm.host import Error

WRK = "  12500 requests in 1.00s, 4.1MB read\n{}Requests/sec:  {}\nTransfer/sec:      4.10MB\n"


def test_rate_becomes_instructions():
    assert nginx.instructions_per_request(WRK.format("", "12500.00")) == 80_000


@pytest.mark.parametrize(
    "output",
    [
        WRK.format("  Non-2xx or 3xx responses: 12500\n", "12500.00"),
        WRK.format("  Socket errors: connect 0, read 9, write 0, timeout 0\n", "12500.00"),
        WRK.format("", "0.00"),
        "unable to connect to 127.0.0.1:8443 Connection refused\n",
    ],
)
def test_run_with_failed_requests_does_not_count(output):
    with pytest.raises(Error, match="not every request succeeded"):
        nginx.instructions_per_request(output)


def test_medians_are_held_to_their_bounds():
    samples = {"no LSM": [99, 100, 900], "unlabelled": [1, 103, 104], "labelled": [104, 104, 900]}
    figures = report.compare(WORKLOADS[0], samples)
    assert [figure.overhead_percent for figure in figures] == pytest.approx([0, 3, 4])
    assert [figure.too_costly for figure in figures] == [False, True, False]
    assert report.table(figures).count("EXCEEDED") == 1


def test_clock_counts_instructions(new_guest):
    """The loop has two instructions. The rest is the timer's interrupts."""
    nanoseconds = int(new_guest(lsm="", icount=True).run(["count-down", 100_000_000]).stdout)
    assert 200_000_000 <= nanoseconds < 220_000_000
