# SPDX-License-Identifier: Apache-2.0
"""Real programs under a label: PostgreSQL serving pgbench, and the start of an isolated run."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from citadel_vm.host import Error

from . import policy
from .configurations import LABELLED
from .model import Figure, Probe, Reading, Samples, Workload
from .places import DATA, PROGRAMS, USER, as_user
from .testbed import TIMEOUT, Testbed

GROUP = "real programs"
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/lib/postgresql"))
# Nothing may wait for the disk, or start by the clock.
SETTINGS = "-c listen_addresses= -c fsync=off -c autovacuum=off -c checkpoint_timeout=1d"
BUBBLEWRAP = ("bwrap", "--unshare-all", "--ro-bind", "/", "/", "true")
MOST_AGAINST_BUBBLEWRAP = 2.0
WITH_A_HOME = "alice"
_STARTER_ROWS = f"""
INSERT INTO grants (who, tag, privilege) VALUES ('user:{WITH_A_HOME}', '{policy.LOW}', 'add');
INSERT INTO releases (who, tag, destination)
VALUES ('user:{WITH_A_HOME}', '{policy.LOW}', 'output');
"""


def instructions_per_transaction(pgbench_output: str) -> float:
    rate = re.search(r"^tps = ([\d.]+) \(without initial", pgbench_output, re.MULTILINE)
    if not rate or "failed transactions: 0 " not in pgbench_output:
        raise Error(f"not every transaction succeeded:\n{pgbench_output}")
    return 1e9 / float(rate[1])


def _pgbench(bed: Testbed, _workloads: Sequence[Workload]) -> Iterator[Samples]:
    guest, configuration = bed.guest, bed.configuration
    folder = f"{DATA}/postgres-{bed.new_numbers(1)}"

    def run(program: str, *arguments: str) -> str:
        command = [*configuration.starter(), str(POSTGRES / program), *arguments]
        return guest.run(command, cwd="/", timeout=TIMEOUT).stdout

    def pgbench(*arguments: str) -> str:
        return run("pgbench", "--host", folder, "--no-vacuum", *arguments, "postgres")

    guest.run(["install", "-d", "-o", USER, folder])
    configuration.label(guest, folder, policy.LOW, policy.HIGH)
    run("initdb", "--no-sync", "--no-locale", "--auth=trust", f"{folder}/data")
    # The same kind of shared memory whether or not /dev/shm may be written.
    options = f"-k {shlex.quote(folder)} {SETTINGS} -c dynamic_shared_memory_type=sysv"
    run("pg_ctl", "start", "-D", f"{folder}/data", "-l", f"{folder}/log", "-o", options)
    try:
        pgbench("--initialize", "--init-steps=dtGp")
        load = ("--random-seed=1", f"--transactions={bed.effort.repeats(200, 50)}")
        pgbench(*load)
        samples = [instructions_per_transaction(pgbench(*load)) for _ in range(bed.effort.runs)]
        ready = guest.run([*as_user(), POSTGRES / "pg_isready", "--host", folder], check=False)
        if configuration.labelled == (ready.status == 0):
            raise Error(f"an unlabelled client got the wrong answer: {ready.stdout}")
    finally:
        run("pg_ctl", "stop", "--mode=immediate", "-D", f"{folder}/data")
    yield {configuration.name: samples}


def _start_cost(bed: Testbed, command: Sequence[str]) -> float:
    """The first run is left out, since it reads the programs in and may make a layer."""
    runs = str(2 * bed.effort.runs + 2)
    starts = [str(PROGRAMS / "starts"), runs, *command]
    costs = bed.guest.run(starts, user=WITH_A_HOME, cwd="/", timeout=TIMEOUT).stdout.split()
    return median(map(int, costs[1:]))


def _starts(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    policy.apply(bed.guest, _STARTER_ROWS)
    sandbox = _start_cost(bed, BUBBLEWRAP)
    yield Reading(f"start of `{shlex.join(BUBBLEWRAP)}`", sandbox, "instructions")
    for words, tags in (("no tag", ()), ("a tag", (f"--secrecy={policy.LOW}",))):
        cost = _start_cost(bed, ["citadel", "run", *tags, "--isolate", "--", "true"])
        name = f"start of `--isolate -- true` with {words}"
        yield Reading(name, cost / sandbox, "times that", MOST_AGAINST_BUBBLEWRAP)


WORKLOADS = (
    Workload(
        "pgbench",
        GROUP,
        "transaction",
        _pgbench,
        {LABELLED.name: 2},
        "the server, its client and its files have one label",
        seconds=60,
        in_quick=False,
        with_peers=False,
    ),
)
PROBES = (Probe("start of an isolated run", GROUP, _starts, seconds=20),)
