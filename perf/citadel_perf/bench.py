# SPDX-License-Identifier: Apache-2.0
"""Runs each workload under each configuration, in a guest whose clock counts instructions."""

import argparse
from pathlib import Path

from citadel_vm import build, monitor
from citadel_vm.guest import Guest
from citadel_vm.host import BUILD, Error, positive, say
from citadel_vm.options import Options

from . import report
from .configurations import CANARY, CONFIGURATIONS, DATA, USER, Configuration
from .workloads import WORKLOADS, Workload


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Count the instructions that Citadel costs, and fail if a bound is exceeded."
    )
    add = parser.add_argument
    add("--runs", type=positive, default=5, help="take the median of so many (%(default)s)")
    add("--json", type=Path, default=BUILD / "bench.json", help="where to write every sample")
    build.add_options(add)
    return parser.parse_args()


def _measure(
    image: Path, workload: Workload, configuration: Configuration, arguments: argparse.Namespace
) -> list[float]:
    samples = []
    options = Options(lsm=configuration.lsm, monitor=arguments.monitor, icount=True)
    say(f"bench: {workload.name}; {configuration.name}")
    with Guest(image, options) as guest:
        guest.run(["install", "-d", "-o", USER, DATA])
        guest.write(CANARY, "alive\n")
        for cost in workload.measure(guest, configuration, arguments.runs):
            samples.append(cost)
            say(f"bench:   run {len(samples)} of {arguments.runs}: {cost:,.0f} {workload.unit}")
    return samples


def main() -> int:
    arguments = _arguments()
    image = build.guest_image(arguments.kernel, build=not arguments.no_build)
    figures = []
    for workload in WORKLOADS:
        samples = {each.name: _measure(image, workload, each, arguments) for each in CONFIGURATIONS}
        compared = report.compare(workload, samples)
        print(report.table(compared), end="\n\n", flush=True)
        figures += compared
    conditions = {"kernel": image.name, "monitor": monitor.choose_host(arguments.monitor)}
    arguments.json.write_text(report.as_json(figures, conditions))
    say(f"bench: every sample is in {arguments.json}")
    if over := [f"{one.workload} ({one.configuration})" for one in figures if one.too_costly]:
        raise Error(f"over the bound: {'; '.join(over)}")
    return 0
