# SPDX-License-Identifier: Apache-2.0
"""What run-time tags cost the monitor, on the host. Run it by "make bench-tags"."""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from kernel_end import Kernel
from link_messages import Rows, pb, subject

FEW, MANY = 100, 100_000
# Enough creations among many tags to pay for a compaction or two.
ROUNDS, PER_ROUND = 60, 100
MAX_RATIO, MAX_START_SECONDS, MAX_MIB = 2, 2, 200


def create(kernel, count):
    body = pb.Call(create={"name": "customer/*"}).SerializeToString()
    relays = [pb.Relay(action=pb.ACTION_CALL, caller=subject(), body=body) for _ in range(count)]
    assert not any(pb.Result.FromString(r.body).code for r in kernel.exchange("relay", *relays))


def filled(program, folder, count):
    """A stopped monitor's store. It is filled in memory, where syncing is free, and then moved."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        kernel = Kernel(program, Path(scratch, "state")).start()
        kernel.apply(Rows().family("customer/*").setting("tags_per_user", "500000"))
        for _ in range(count // 100):
            create(kernel, 100)
        kernel.stop()
        kernel.state = shutil.copytree(kernel.state, folder)
    return kernel


def processor_seconds(kernel):
    return int(Path(f"/proc/{kernel.monitor.popen.pid}/schedstat").read_text().split()[0]) / 1e9


def one_round(kernel):
    """The elapsed time of one creation, and the deciding thread's processor time."""
    start, used = time.perf_counter(), processor_seconds(kernel)
    for _ in range(PER_ROUND):
        create(kernel, 1)
    return (time.perf_counter() - start) / PER_ROUND, (processor_seconds(kernel) - used) / PER_ROUND


def peak_mib(kernel):
    status = Path(f"/proc/{kernel.monitor.popen.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def measure(program, folder):
    few, many = filled(program, folder / "few", FEW), filled(program, folder / "many", MANY)
    start = time.perf_counter()
    many.start()
    start_seconds, costs = time.perf_counter() - start, {FEW: [], MANY: []}
    # In turns, so that both meet the same disk. The small store starts afresh each time.
    for number in range(ROUNDS):
        few.state = shutil.copytree(folder / "few", folder / f"few{number}")
        costs[FEW].append(one_round(few.reboot().start()))
        few.close()
        costs[MANY].append(one_round(many))
    mib = peak_mib(many)
    many.close()
    means = {size: [*map(statistics.mean, zip(*got, strict=True))] for size, got in costs.items()}
    return means, start_seconds, mib


def main():
    program = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory(dir=program.parent) as folder:
        means, start_seconds, mib = measure(program, Path(folder))
    for size, (elapsed, used) in means.items():
        print(f"one more tag among {size:,}: {elapsed * 1e6:.0f} µs, {used * 1e6:.0f} of processor")
    ratio = max(large / small for small, large in zip(*means.values(), strict=True))
    print(f"ratio {ratio:.2f} (at most {MAX_RATIO})")
    print(f"start with {MANY:,} tags: {start_seconds:.2f} s (at most {MAX_START_SECONDS})")
    print(f"peak memory: {mib:.0f} MiB (under {MAX_MIB})")
    return ratio > MAX_RATIO or start_seconds > MAX_START_SECONDS or mib >= MAX_MIB


if __name__ == "__main__":
    sys.exit(main())
