# SPDX-License-Identifier: Apache-2.0
"""The command line: runs workloads under each configuration, and writes out the results."""

import argparse
import shlex
import sys
from pathlib import Path

from citadel_vm import build, monitor, qemu
from citadel_vm.host import BUILD, Error, positive, say

from . import archive, docs, machine, plots, tables, workloads
from .model import Results
from .runner import Runner
from .testbed import Effort


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Count the instructions that Citadel costs, and fail if a bound is exceeded."
    )
    add = parser.add_argument
    add("patterns", nargs="*", metavar="WORKLOAD", help="a name or a group; * matches anything")
    add("--list", action="store_true", help="name the groups and workloads")
    add(
        "--configurations",
        "-c",
        action="append",
        default=[],
        metavar="LIST",
        help="boot only these and the baseline: unlabelled, labelled, citadel (both), landlock,"
        " apparmor, selinux, smack, peers (all four)",
    )
    add("--quick", action="store_true", help="fewer samples and sizes, at smaller scales")
    add("--runs", type=positive, help="take the median of so many (5, or 3 if quick)")
    add("--jobs", "-j", type=positive, default=1, help="guests to run side by side (%(default)s)")
    add(
        "--clock",
        choices=("instructions", "wall", "both"),
        help="what to measure by (both where KVM works, else instructions)",
    )
    add("--profile", action="store_true", help="print kernel profiles instead of figures")
    add(
        "--json",
        type=Path,
        default=BUILD / "bench.json",
        help="where to write every sample (build/bench.json)",
    )
    add("--report", type=Path, default=BUILD / "bench", help="the folder for the table and plots")
    add("--from", dest="source", type=Path, metavar="JSON", help="report an earlier run")
    add("--docs", action="store_true", help="put the results in the docs, whatever the bounds")
    build.add_options(add)
    return parser.parse_args()


def _efforts(arguments: argparse.Namespace) -> list[Effort]:
    both = qemu.kvm_works() and not arguments.profile
    clock = arguments.clock or ("both" if both else "instructions")
    runs = arguments.runs or (3 if arguments.quick else 5)
    return [
        Effort(arguments.quick, runs, wall_clock=name == "wall", profiling=arguments.profile)
        for name in ("instructions", "wall")
        if clock in (name, "both")
    ]


def _measure(arguments: argparse.Namespace) -> Results:
    against_debian = arguments.kernel == "distribution"
    choice = workloads.choose(
        arguments.patterns or (workloads.AGAINST_DEBIAN if against_debian else ()),
        arguments.configurations or (["citadel"] if against_debian else []),
        quick=arguments.quick,
    )
    host = monitor.choose_host(arguments.monitor)
    image = build.guest_image(arguments.kernel, build=not arguments.no_build)
    if choice.host_probes and not arguments.no_build:
        build.make(*{probe.target for probe in choice.host_probes})
    baseline = (
        build.kernel_image("debian", build=not arguments.no_build) if against_debian else image
    )
    results = Runner(image, baseline, host, choice, _efforts(arguments), arguments.jobs).run()
    if against_debian:
        results.conditions["baseline"] = "Debian's kernel"
    results.conditions |= machine.describe()
    results.conditions["command"] = shlex.join(["perf/run", *sys.argv[1:]])
    return results


def _report(results: Results, folder: Path) -> None:
    table = tables.everything(results)
    print(table, end="", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "table.md").write_text(table)
    for old in {plots.file_name(one.group) for one in workloads.WORKLOADS}:
        (folder / old).unlink(missing_ok=True)
    plots.draw(results.figures, folder)
    say(f"bench: the table and the plots are in {folder}")


def main() -> int:
    arguments = _arguments()
    if arguments.list:
        print(*(f"{one.group:14}{one.name}" for one in workloads.EVERYTHING), sep="\n")
        return 0
    if arguments.source:
        results = archive.from_json(arguments.source.read_text())
    elif arguments.profile:
        # Sampling adds to every cost, so the figures are of no use.
        return 1 if _measure(arguments).errors else 0
    else:
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        results = _measure(arguments)
        arguments.json.write_text(archive.as_json(results))
        say(f"bench: every sample is in {arguments.json}")
    _report(results, arguments.report)
    if arguments.docs:
        docs.update(results)
    if results.errors:
        raise Error(f"failed: {'; '.join(error.splitlines()[0] for error in results.errors)}")
    if not arguments.docs and (over := results.exceeded()):
        raise Error(f"over the bound: {'; '.join(over)}")
    return 0
