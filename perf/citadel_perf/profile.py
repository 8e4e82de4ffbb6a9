# SPDX-License-Identifier: Apache-2.0
"""Finds in which of the kernel's functions a guest's instructions are spent."""

import bisect
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from citadel_vm.guest import Guest

from . import tables
from .places import PROGRAMS
from .testbed import TIMEOUT

PERIOD = 20_011  # a prime, so that it keeps step with no loop
FUNCTIONS_SHOWN = 40
USER_SPACE = "(user space)"


def by_function(samples: str, symbols: str) -> Counter[str]:
    """Takes the output of guest/sampler.c and /proc/kallsyms."""
    rows = map(str.split, symbols.splitlines())
    code = [(int(row[0], 16), row[2]) for row in rows if len(row) >= 3 and row[1] in "tTwW"]
    starts = [(0, USER_SPACE), *sorted(entry for entry in code if entry[0])]
    counts: Counter[str] = Counter()
    for address, count in map(str.split, samples.splitlines()):
        after = bisect.bisect(starts, int(address, 16), key=lambda entry: entry[0])
        counts[starts[after - 1][1]] += int(count)
    return counts


@contextmanager
def printed(guest: Guest, title: str) -> Iterator[None]:
    """Prints a profile of all that the guest does in the "with" block."""
    symbols = guest.run(["cat", "/proc/kallsyms"], timeout=TIMEOUT).stdout
    with guest.spawn([PROGRAMS / "sampler", PERIOD]) as sampler:
        sampler.read_until("ready\n")
        yield
        sampler.close_stdin()
        counts = by_function(sampler.wait(TIMEOUT).check().stdout, symbols)
    rows = [
        (name, f"{count:,}", f"{count / counts.total():.2%}")
        for name, count in counts.most_common(FUNCTIONS_SHOWN)
    ]
    print(tables.markdown((title, "samples", "share"), rows), end="\n\n", flush=True)
