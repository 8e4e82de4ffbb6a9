# SPDX-License-Identifier: Apache-2.0
"""job.py RECORDS RESULT [SCHEDULER] estimates the mean stay in hospital for each diagnosis.

RECORDS is a CSV file with the columns `diagnosis` and `days`. With no SCHEDULER, the work is done
in this process. Nothing here knows of Citadel.
"""

import csv
import json
import random
import sys
from collections import defaultdict
from pathlib import Path

RESAMPLES = 200


def estimate(diagnosis: str, stays: list[int]) -> tuple[str, dict[str, float]]:
    """The mean, with a 90% interval by the bootstrap."""
    draw, count = random.Random(diagnosis), len(stays)
    means = sorted(sum(draw.choices(stays, k=count)) / count for _ in range(RESAMPLES))
    tail = RESAMPLES // 20
    return diagnosis, {"mean": sum(stays) / count, "low": means[tail], "high": means[-tail - 1]}


def on_cluster(scheduler: str, stays: dict[str, list[int]]) -> dict[str, dict[str, float]]:
    from distributed import Client, as_completed

    results = {}
    with Client(scheduler) as client:
        tasks = client.map(estimate, list(stays), list(stays.values()))
        for task in as_completed(tasks):
            diagnosis, result = task.result()
            results[diagnosis] = result
            print(f"{len(results)} of {len(stays)} done", flush=True)
    return results


def main(records: str, result: str, scheduler: str | None = None) -> None:
    stays = defaultdict(list)
    with open(records, newline="", encoding="utf-8-sig") as file:
        for record in csv.DictReader(file):
            stays[record["diagnosis"]].append(int(record["days"]))
    results = (
        on_cluster(scheduler, stays) if scheduler else dict(map(estimate, stays, stays.values()))
    )
    Path(result).write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
