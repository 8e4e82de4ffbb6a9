# SPDX-License-Identifier: Apache-2.0
"""A user who floods Citadel meets a stated limit, takes bounded memory, and starves nobody."""

import json
import os
import re
import signal
import time
from contextlib import contextmanager
from typing import NamedTuple

import pytest
from kernel_limits import kernel_limit
from sites import ALICE, BOB, SECRET, Site, release, row
from sockets import address
from tasks import stat_field, wait_for_state, wait_status

# How many act at once.
CROWD = int(os.environ.get("CITADEL_CROWD", "600"))
FLOODERS = 256
CACHE_SIZE = kernel_limit("CACHE_DEPTH") << kernel_limit("CACHE_HASH_BITS")
MAX_RINGS, MAX_USER_RINGS = kernel_limit("MAX_RINGS"), kernel_limit("MAX_USER_RINGS")
MAX_USER_LABELS = 4096  # docs/internals/storage.md

# The bytes that kmalloc() gives for each, and what the rest of the kernel may take meanwhile.
RESERVATION_SIZE, RING_SIZE, LABEL_SIZE = 192, 4096, 32
SLACK = 256 * 1024

# As in flood/flood.c.
TAGS = [f"t{number}" for number in range(13)]
PORT, REFUSALS_PER_LABEL, MAX_ATTEMPTS = 9, 64, 1_000_000

TIMEOUT = 900
ROWS = [
    *(row("tags", name=tag) for tag in TAGS),
    *(row("grants", who="anyone", tag=t, privilege=p) for t in TAGS for p in ("add", "remove")),
    *(release("output", tag) for tag in (SECRET, *TAGS)),
    # No outcome is to depend on how fast the guest is.
    row("settings", name="wait_seconds", value=300),
    row("settings", name="lease_seconds", value=3600),
]


def loopback_release(who):
    return release(f"connect:127.0.0.0/8:{PORT}", who=who)


@pytest.fixture(scope="module")
def own_site(new_module_guest):
    """Labels are never freed, so these tests keep theirs out of the shared guest."""
    guest = new_module_guest(memory=1024 + CROWD // 4)
    # Each thread of a crowd may hold a descriptor. Commands inherit the limit of the guest's agent.
    guest.run(f"prlimit --pid $PPID --nofile={1024 + CROWD}")
    assert int(guest.run("ulimit -n", user=ALICE).stdout) > CROWD
    return Site(guest)


@pytest.fixture
def site(own_site):
    own_site.apply(*ROWS, loopback_release("user:bob"))
    yield own_site
    own_site.hub.clear()


class Outcome(NamedTuple):
    succeeded: int
    failed: int
    reasons: set[str]


class Flood:
    """A run of flood/flood.c that is ready to start."""

    def __init__(self, site, kind, threads, attempts, user=ALICE, cwd=None):
        self.threads = threads
        command = ["flood", kind, threads, attempts]
        self.process = site.guest.spawn(command, user=user, cwd=cwd or site.directory())
        assert self.process.readline(TIMEOUT) == "ready"

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.__exit__(*exception)

    def start(self):
        self.process.write("\n")

    def outcome(self, threads):
        """Of the next threads to finish."""
        self.threads -= threads
        lines = [self.process.readline(TIMEOUT).split(" ", 2) for _ in range(threads)]
        succeeded, failed, reasons = zip(*lines, strict=True)
        return Outcome(sum(map(int, succeeded)), sum(map(int, failed)), {*reasons} - {""})

    def finish(self):
        outcome = self.outcome(self.threads)
        self.process.wait(TIMEOUT).check()
        return outcome

    def run(self):
        self.start()
        return self.finish()


class Usage:
    """What the kernel holds, to compare with later."""

    def __init__(self, site):
        self.guest = site.guest
        self._counters = self.counters()
        self._memory = self._measure()

    def counters(self):
        status = json.loads(self.guest.run(["citadel", "status", "--json"]).stdout)
        return {**status["kernel"], "decisions": status["monitor"]["decisions"]}

    def growth(self, counter):
        return self.counters()[counter] - self._counters[counter]

    def _measure(self):
        # Shrinking empties the CPUs' lists and KASAN's quarantine, which count as in use.
        script = "for f in /sys/kernel/slab/kmalloc-*/shrink; do echo 1 >$f; done"
        slabs = self.guest.run(f"{script}; cat /proc/slabinfo").stdout
        caches = re.findall(r"^kmalloc-(?:\w+-)?(\d+)(k?) +(\d+)", slabs, re.MULTILINE)
        assert caches
        return sum(int(size) * (1024 if k else 1) * int(used) for size, k, used in caches)

    def check_memory(self, bound):
        """What RCU has yet to free goes within seconds, and a leak never does."""
        deadline = time.monotonic() + 60
        while (growth := self._measure() - self._memory) > bound + SLACK:
            assert time.monotonic() < deadline, f"{growth} bytes are in use, not {bound}"
            time.sleep(0.5)


class Bystander:
    """Bob, whose every question is a new one."""

    def __init__(self, site):
        self.site = site
        self.probe = site.process(SECRET, uid=BOB)
        self.fd = self.probe.call("socket", 2, 2, 0)  # AF_INET, SOCK_DGRAM

    def start_asking(self, port=PORT):
        high, low = divmod(self.site.unique(), 256)
        where = address(f"127.200.{high}.{low}", port)
        self.probe.start("connect", self.fd, where, len(where))

    def check_served(self):
        for _ in range(5):
            self.start_asking()
            assert self.probe.finish(TIMEOUT) == 0
            assert self.probe.label() == {SECRET}


@contextmanager
def monitor_paused(site):
    pid = site.guest.monitor.pid()
    running = f"grep -hE '^State:.[^T]' /proc/{pid}/task/*/status"
    site.guest.run(f"kill -STOP {pid}; while {running}; do sleep 0.05; done")
    try:
        yield
    finally:
        site.guest.run(f"kill -CONT {pid}")


def wait_until_idle(site):
    """Until nothing runs but the one who looks."""
    script = "until sleep 0.5 && grep -qx 'procs_running 1' /proc/stat; do :; done"
    site.guest.run(script, timeout=TIMEOUT)


@pytest.mark.parametrize("kind", ["misses", "requests", "writes", "changes"])
def test_a_crowd_waits_its_turn(site, kind):
    folder = site.directory()
    site.apply(*ROWS, loopback_release("anyone"), release(f"directory:{folder}"))
    with Flood(site, kind, CROWD, CROWD, cwd=folder) as flood:
        # A new policy ends every reservation.
        site.apply(*ROWS, loopback_release("anyone"), release(f"directory:{folder}"))
        bob, usage = Bystander(site), Usage(site)
        with monitor_paused(site):
            flood.start()
            wait_until_idle(site)
            bob.start_asking()
        assert bob.probe.finish(TIMEOUT) == 0
        assert flood.finish() == (CROWD, 0, set())
    if kind == "writes":
        # Theirs, and those of the probes for their link to the hub.
        assert usage.growth("questions") < 10
    usage.check_memory(CROWD * RESERVATION_SIZE)


def test_those_who_follow_a_question_outlive_its_asker(site):
    folder = site.directory()
    site.apply(*ROWS, release(f"directory:{folder}"))
    first = site.process(SECRET)
    fd = first.open(f"{folder}/file", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    others, observer = [first.clone(), first.clone()], site.process(SECRET)
    site.apply(*ROWS, release(f"directory:{folder}"))
    for probe in (first, *others, observer):
        probe.call("getpid")
    stat_field(observer, first.pid, 3)
    with monitor_paused(site):
        for probe in (first, *others):
            probe.start("write", fd, b".", 1)
            wait_for_state(observer, probe.pid, "D")
        site.root.call("kill", first.pid, signal.SIGKILL)
        wait_status(site.root, first)
    assert [probe.finish() for probe in others] == [1, 1]
    assert site.root.read_file(f"{folder}/file") == b".."


@pytest.mark.parametrize("kind", ["misses", "requests"])
def test_another_user_is_answered_during_a_flood(site, kind):
    bob, usage = Bystander(site), Usage(site)
    with Flood(site, kind, FLOODERS, MAX_ATTEMPTS) as flood:
        flood.start()
        for _ in range(3):
            bob.check_served()
        flood.process.close_stdin()
        outcome = flood.finish()
    assert FLOODERS < outcome.succeeded + outcome.failed < MAX_ATTEMPTS
    assert outcome.reasons == ({"EACCES"} if kind == "misses" else set())
    usage.check_memory(min(outcome.failed, CACHE_SIZE) * RESERVATION_SIZE)


@pytest.mark.slow
def test_misses_fill_the_cache_and_no_more(site):
    bob, usage, misses = Bystander(site), Usage(site), CACHE_SIZE + CACHE_SIZE // 16
    with Flood(site, "misses", 64, misses) as flood:
        assert flood.run() == (0, misses, {"EACCES"})
    assert usage.growth("questions") >= misses
    assert CACHE_SIZE // 2 < usage.growth("reservations") <= CACHE_SIZE
    usage.check_memory(CACHE_SIZE * RESERVATION_SIZE)
    bob.check_served()


def test_refusals_are_cached_and_push_out_nobody_elses(site):
    bob, usage, labels = Bystander(site), Usage(site), MAX_RINGS + 8
    bob.start_asking(PORT + 1)
    with pytest.raises(PermissionError):
        bob.probe.finish()
    refusals = labels * REFUSALS_PER_LABEL
    # The labels count against this user, and so leave alice's quota whole.
    with Flood(site, "refusals", 1, refusals, user=2003) as flood:
        flood.start()
        bob.check_served()
        assert flood.finish() == (0, refusals, {"EACCES"})
    assert usage.growth("refusals") > refusals
    questions = usage.growth("questions")
    assert questions < 10 * labels
    assert f":{PORT + 1}" in site.guest.run(["citadel", "why"], user="bob").stdout
    usage.check_memory(
        MAX_USER_RINGS * RING_SIZE + labels * LABEL_SIZE + questions * RESERVATION_SIZE
    )


@pytest.mark.slow
def test_a_user_makes_only_so_many_labels(site):
    bob, usage, excess = Bystander(site), Usage(site), 200
    # A user who has made none in other tests.
    with Flood(site, "labels", 32, MAX_USER_LABELS + excess, user=2004) as flood:
        flood.start()
        bob.check_served()
        outcome = flood.finish()
    reason = f"this needs a new label, and user 2004 has made {MAX_USER_LABELS}, which is the limit"
    reason += (
        "; the owner can raise it with this row in the policy: INSERT INTO quotas"
        f" (who, name, value) VALUES ('user:2004', 'labels_per_user', {2 * MAX_USER_LABELS});"
    )
    assert outcome == (MAX_USER_LABELS, excess, {reason})
    assert usage.growth("labels") == MAX_USER_LABELS
    usage.check_memory(MAX_USER_LABELS * LABEL_SIZE)
    assert site.process("t0", uid=2004).label() == {"t0"}
    assert site.process(*TAGS, uid=BOB).label() == {*TAGS}
