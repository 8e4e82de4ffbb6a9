# SPDX-License-Identifier: Apache-2.0
"""Boots the guests and runs what was chosen. A failure is noted, and the rest goes on."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from statistics import median

from citadel_vm import apparmor, monitor
from citadel_vm.guest import Guest
from citadel_vm.host import Error
from citadel_vm.options import Options

from . import nginx, profile, scale
from .configurations import BASELINE, LABELLED, Configuration
from .model import MISS, Figure, Guests, Probe, Reading, Results, Samples, Workload, compare, find
from .peers import PEERS, Landlock
from .progress import Progress
from .testbed import Effort, Testbed
from .workloads import CONFIGURATIONS, Choice

BOOT_SECONDS = 10
MOST_AGAINST_LANDLOCK = 1.003
COLUMNS = (*(each.name for each in CONFIGURATIONS), MISS)


def against_peers(figures: Sequence[Figure]) -> Iterator[Reading]:
    """Labelled nginx has to be ahead of each, except that it may be a little behind Landlock."""
    ours = find(figures, nginx.SMALL, LABELLED.name)
    for peer in PEERS:
        if ours and (theirs := find(figures, nginx.SMALL, peer.name)):
            name = f"{nginx.SMALL}, labelled against {peer.name}"
            ratio, unit = ours.median / theirs.median, "times the cost"
            if isinstance(peer, Landlock):
                yield Reading(name, ratio, unit, MOST_AGAINST_LANDLOCK, "at most")
            else:
                yield Reading(name, ratio, unit, 1, "under")


class Runner:
    def __init__(
        self,
        image: Path,
        baseline: Path,
        host: str,
        choice: Choice,
        efforts: Sequence[Effort],
        jobs: int,
    ) -> None:
        self._image = image
        self._baseline = baseline
        self._host = host
        self._choice = choice
        self._efforts = efforts
        self._jobs = jobs
        self._guests: list[Guest] = []
        self._interrupted = False
        self._progress = Progress(self._seconds())
        self._results = Results({"kernel": image.name, "monitor": host, "quick": efforts[0].quick})

    def run(self) -> Results:
        for probe in self._choice.host_probes:
            with self._noting_failure(probe.name):
                self._results.readings += probe.read()
            self._progress.report(probe.name, probe.seconds)
        for effort in self._efforts:
            figures = self._compare(effort)
            if effort.wall_clock:
                self._results.wall_clock_figures = figures
            else:
                self._results.figures = figures
                self._results.readings += against_peers(figures)
            self._probe(effort, figures)
        if any(probe.guests != Guests.ONE for probe in self._choice.probes):
            for host in set(monitor.HOSTS) - set(monitor.available_hosts()):
                self._results.skipped.append(f"the monitor under {host}, which is not on PATH")
        return self._results

    def _seconds(self) -> float:
        choice = self._choice
        seconds = sum(probe.seconds for probe in choice.host_probes)
        work = sum(workload.seconds for workload in choice.workloads)
        for effort in self._efforts:
            seconds += len(choice.configurations) * (BOOT_SECONDS + work) if work else 0
            for probes in self._probes_by_host(effort).values():
                seconds += BOOT_SECONDS + sum(probe.seconds for probe in probes)
        return seconds or 1

    def _probes_by_host(self, effort: Effort) -> dict[str, list[Probe]]:
        planned = defaultdict(list)
        for probe in self._choice.probes:
            if not effort.wall_clock or probe.guests == Guests.EACH_HOST_AND_CLOCK:
                hosts = [self._host] if probe.guests == Guests.ONE else monitor.available_hosts()
                for host in hosts:
                    planned[host].append(probe)
        return planned

    @contextmanager
    def _noting_failure(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Error, OSError) as error:
            if self._interrupted:
                raise
            self._results.errors.append(f"{what}: {error}")
            self._progress.report(f"FAILED: {what}: {error}")

    def _side_by_side(self, effort: Effort, tasks: Sequence[Callable[[], None]]) -> None:
        """Guests that tell the time must not compete."""
        with ThreadPoolExecutor(1 if effort.wall_clock else self._jobs) as pool:
            futures = [pool.submit(task) for task in tasks]
            try:
                for future in futures:
                    future.result()
            except BaseException:
                self._interrupted = True
                pool.shutdown(wait=False, cancel_futures=True)
                for guest in self._guests:
                    guest.power_off()
                raise

    @contextmanager
    def _booted(self, configuration: Configuration, effort: Effort, host: str) -> Iterator[Testbed]:
        options = Options(
            lsm=configuration.lsm,
            monitor=host,
            apparmor_profile=False,
            icount=not effort.wall_clock,
            kernel_arguments=[scale.KERNEL_ARGUMENT],
            reveal=[folder for folder in [apparmor.FOLDER] if folder.exists()],
        )
        self._progress.report(f"{configuration.name}: booting, to count {effort.unit}")
        with Guest(self._baseline if configuration is BASELINE else self._image, options) as guest:
            self._guests.append(guest)
            if self._interrupted:
                raise Error("interrupted")
            bed = Testbed(guest, configuration, effort)
            verdict = "refused" if configuration.lsm else "readable"
            self._progress.report(f"{configuration.name}: the canary is {verdict}", BOOT_SECONDS)
            yield bed

    def _profiled(self, bed: Testbed, name: str) -> AbstractContextManager[None]:
        if not bed.effort.profiling:
            return nullcontext()
        return profile.printed(bed.guest, f"{name}; {bed.configuration.name}")

    def _compare(self, effort: Effort) -> list[Figure]:
        workloads = self._choice.workloads
        samples: dict[str, Samples] = {workload.name: {} for workload in workloads}
        configurations = self._choice.configurations if workloads else ()
        tasks = [partial(self._measure, each, effort, samples) for each in configurations]
        self._side_by_side(effort, tasks)
        figures = []
        for workload in workloads:
            taken = samples[workload.name]
            if BASELINE.name in taken:
                in_order = {name: taken[name] for name in COLUMNS if name in taken}
                figures += compare(workload, in_order, effort.unit)
        return figures

    def _measure(
        self, configuration: Configuration, effort: Effort, samples: dict[str, Samples]
    ) -> None:
        def batch_of(workload: Workload) -> object:
            return workload.name if effort.profiling else workload.measure

        with (
            self._noting_failure(configuration.name),
            self._booted(configuration, effort, self._host) as bed,
        ):
            is_peer = configuration in PEERS
            chosen = (one for one in self._choice.workloads if one.with_peers or not is_peer)
            for _, grouped in itertools.groupby(chosen, batch_of):
                batch = list(grouped)
                with (
                    self._noting_failure(f"{configuration.name}, {batch[0].group}"),
                    self._profiled(bed, batch[0].name),
                ):
                    for workload, taken in zip(batch, batch[0].measure(bed, batch), strict=True):
                        samples[workload.name] |= taken
                        cost = f"{median(taken[configuration.name]):,.0f} per {workload.per}"
                        message = f"{configuration.name}: {workload.name}: {cost}"
                        self._progress.report(message, workload.seconds)

    def _probe(self, effort: Effort, figures: Sequence[Figure]) -> None:
        planned = self._probes_by_host(effort)
        readings: dict[str, list[Reading]] = {host: [] for host in planned}

        def probe_under(host: str) -> None:
            with self._noting_failure(host), self._booted(LABELLED, effort, host) as bed:
                for probe in planned[host]:
                    name = f"{probe.name} ({host})"
                    with self._noting_failure(name), self._profiled(bed, name):
                        readings[host] += probe.read(bed, figures)
                    self._progress.report(name, probe.seconds)

        self._side_by_side(effort, [partial(probe_under, host) for host in planned])
        self._results.readings += itertools.chain(*readings.values())
