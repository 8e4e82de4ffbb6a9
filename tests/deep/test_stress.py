# SPDX-License-Identifier: Apache-2.0
"""Labelled and unlabelled stress-ng, while the policy changes and the monitor is killed."""

import os
import time
from collections import Counter
from itertools import count

import stressors
from probes import AT_FDCWD
from sites import SECRET, Site, release, row

SECONDS = int(os.environ.get("CITADEL_STRESS_SECONDS", "600"))
# The time is shared among the groups, so that each has this many turns.
TURNS = 2
MIN_TURN_SECONDS = 3
TIMEOUT = 300
LABELLED = ["citadel", "run", "--secrecy", SECRET, "--private-tmp", "--private-net", "--"]
# Labelled, these are refused. They run all the same, for the sake of the paths that refuse.
REFUSED = stressors.GROUPS["lending"].split()
# Labelled, it may not choose its System V key, at which stress-ng starts no stressor at all.
ABORTS = "sem-sysv"
# A lapse would stop the labelled stressors, and so is kept longer than any restart.
POLICY = (
    release("output"),
    row("settings", name="lease_seconds", value="600"),
    row("settings", name="wait_seconds", value="300"),
)


class Disturber:
    """Applies policies and restarts the monitor, and checks that verdicts follow."""

    def __init__(self, site):
        self.site, self.rounds = site, 0
        self.outbox = site.directory()

    def disturb(self):
        site, released = self.site, self.rounds % 2 == 0
        site.apply(*POLICY, *[release(f"directory:{self.outbox}")] * released)
        writer = site.process(SECRET)
        site.guest.monitor.kill()
        # This question waits for the next monitor.
        writer.start("mkdirat", AT_FDCWD, f"{self.outbox}/{self.rounds}", 0o777)
        site.guest.monitor.start()
        try:
            allowed = writer.finish() == 0
        except PermissionError:
            allowed = False
        assert allowed == released
        site.hub.clear()
        self.rounds += 1


def take_turn(site, disturber, names, seconds):
    """Returns the operations that the unlabelled stressors did, and the labelled."""
    command = stressors.command(names, seconds)
    confined = stressors.command([name for name in names if name != ABORTS], seconds)
    # The labelled one gets to its folder after it has its label.
    in_folder = ["env", "--chdir", site.directory(SECRET)]
    processes = [
        site.guest.spawn(command, cwd=site.directory()),
        site.guest.spawn([*LABELLED, *in_folder, *confined], cwd="/"),
    ]
    for process in processes:
        process.read_until("dispatching hogs", TIMEOUT, stderr=True)
    deadline = time.monotonic() + seconds
    disturber.disturb()
    while time.monotonic() < deadline:
        disturber.disturb()
    plain, labelled = (process.wait(TIMEOUT).stderr for process in processes)
    print(plain, labelled)
    site.guest.console.check()
    assert stressors.complainers(plain) == set()
    return stressors.operations(plain), stressors.operations(labelled)


def test_stress_under_changing_policies_and_monitors(new_guest):
    site = Site(new_guest(cpus=4, memory=2048))
    site.apply(*POLICY)
    disturber = Disturber(site)
    groups = [names.split() for names in stressors.GROUPS.values()]
    seconds = max(MIN_TURN_SECONDS, SECONDS // (TURNS * len(groups)))
    totals = {"unlabelled": Counter(), "labelled": Counter()}

    deadline = time.monotonic() + SECONDS
    for turn in count():
        if turn >= len(groups) and time.monotonic() >= deadline:
            break
        done = take_turn(site, disturber, groups[turn % len(groups)], seconds)
        for total, operations in zip(totals.values(), done, strict=True):
            total.update(operations)

    print(f"{turn} turns, {disturber.rounds} policies and restarts, operations: {totals}")
    usable = {name for names in groups for name in names} - set(REFUSED)
    for kind, total in totals.items():
        idle = {name for name in usable if not total[name]}
        assert len(idle) <= len(usable) // 5, f"these did no {kind} work: {sorted(idle)}"
