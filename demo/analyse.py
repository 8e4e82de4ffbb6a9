# SPDX-License-Identifier: Apache-2.0
"""usage: analyse.py RECORDS REPORT. An ordinary report job, which knows nothing of Citadel."""

import csv
import sys
from collections import defaultdict


def main(records: str, report: str) -> None:
    ages = defaultdict(list)
    with open(records, newline="") as source:
        for row in csv.DictReader(source):
            ages[row["diagnosis"]].append(int(row["age"]))
    with open(report, "w") as target:
        for diagnosis, group in sorted(ages.items()):
            line = f"{diagnosis}: {len(group)} patients, mean age {sum(group) / len(group):.0f}"
            print(line, file=target)
            print(line)


if __name__ == "__main__":
    main(*sys.argv[1:])
