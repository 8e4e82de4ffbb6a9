# SPDX-License-Identifier: Apache-2.0
"""Kills, torn writes and full disks, natively and under gramine-direct.

CITADEL_KILLS is the number of kills at random moments, for each host.
"""

import itertools
import os
import random
import re
import shutil
import threading
from collections import Counter
from contextlib import suppress
from functools import partial

import pytest
from kernel_end import Gone
from link_messages import MAKER, Rows, pb, subject
from owner_end import BLOCK_SIZE, LOG_BLOCKS

KILLS = int(os.environ.get("CITADEL_KILLS", "40"))
TAGS = [f"t{n}" for n in range(300)]


@pytest.fixture(params=["native", "gramine-direct"])
def faulty(request, new_kernel):
    kernel = new_kernel(program="tests/faulty-monitor")
    if request.param == "gramine-direct":
        request.getfixturevalue("host_under")(kernel)
    return kernel


class Ledger:
    """Makes changes, and notes each that is acknowledged."""

    def __init__(self, kernel):
        self.kernel = kernel
        self.version, self.serial, self.labels = 1, 0, {}
        self.recorded = Counter()

    def apply(self, filler):
        """Large enough to have the journal compacted."""
        rows = Rows().tags(*TAGS, because=filler * 1000).grant(MAKER, "t0", "remove")
        result = self.kernel.commit(self.kernel.bundle(rows))[1]
        if result.code == pb.CODE_OK:
            self.version += 1
            self.serial = result.status.policy_serial

    def label(self, *tags):
        reply = self.kernel.change(subject(uid=MAKER), add=tags)[0]
        if reply.granted:
            self.version += reply.label not in self.labels
            self.labels[reply.label] = {*tags}

    def let_out(self):
        """Publishes a file, and takes the tag off another."""
        for label in [label for label, tags in self.labels.items() if tags == {"t0"}]:
            maker = subject(uid=MAKER)
            self.recorded[pb.LOG_KIND_PUBLISH] += self.kernel.publish(maker, label)[0].granted
            reply = self.kernel.relabel(maker, label, remove=["t0"])[0]
            self.recorded[pb.LOG_KIND_REMOVAL] += reply.granted

    def check_records(self):
        """All that took effect is in the log, which says so of any act that did not."""
        for kind, count in self.recorded.items():
            assert len(self.kernel.events(kind)) >= count
        serials = [0]
        for event, _ in self.kernel.events(pb.LOG_KIND_POLICY, pb.LOG_KIND_OWNER):
            if event.retracts:
                serials.pop()
            else:
                serials.append(int(re.search(r"serial (\d+)", event.text)[1]))
        assert serials[-1] == self.kernel.status().policy_serial

    def check(self, in_doubt, labels=None):
        """A change that was under way may have been made, or not."""
        status = self.kernel.status()
        assert 0 <= status.store_version - self.version <= in_doubt
        assert status.policy_serial >= self.serial
        assert status.owner_key == bytes(self.kernel.owner.verify_key)
        for label in self.labels if labels is None else labels:
            assert self.kernel.tags(label) == self.labels[label]
        self.version = status.store_version


def assert_log_is_whole(kernel):
    head, blocks = kernel.flush_log(), kernel.blocks()
    assert [block.number for block in blocks] == [*range(1, head.number + 1)]
    assert [block.previous for block in blocks[1:]] == [block.hash for block in blocks[:-1]]
    assert blocks[-1].hash == head.hash


def live_a_life(ledger):
    """From provisioning through two compactions."""
    ledger.kernel.start()
    for tag, filler in [("t0", "x"), ("t1", "y")]:
        ledger.apply(filler)
        ledger.label(tag)
    ledger.let_out()
    ledger.kernel.stop()


def strike_each_write(kernel, **fault):
    """Returns how many there were."""
    launch = kernel.launch
    for due in itertools.count(1):
        shutil.rmtree(kernel.state, ignore_errors=True)
        kernel.state.mkdir()
        # Otherwise Gramine would have to fill it each time.
        with (kernel.state / "log").open("wb") as log:
            log.truncate(LOG_BLOCKS * BLOCK_SIZE if launch != kernel.launch_natively else 0)
        kernel.reboot().launch = partial(launch, env={**fault, "FAULT_AT": str(due)})
        ledger, in_doubt = Ledger(kernel), 1
        # A monitor that is killed as it stops has the wrong status.
        with suppress(Gone, AssertionError):
            live_a_life(ledger)
            in_doubt = 0
        kernel.monitor.wait()
        if "fault injected" not in kernel.monitor.log():
            assert (ledger.version, ledger.recorded.total(), in_doubt) == (5, 2, 0)
            return due - 1
        kernel.launch = launch
        kernel.start()
        ledger.check(in_doubt)
        ledger.check_records()
        assert_log_is_whole(kernel)
        kernel.stop()
        kernel.close()
    return None


@pytest.mark.parametrize("fault", ["kill", "tear", "fail", "stuck"])
def test_a_fault_at_any_write_of_the_store_loses_nothing(faulty, fault):
    assert strike_each_write(faulty, FAULT=fault) > 50


@pytest.mark.parametrize("fault", ["kill", "tear", "fail", "stuck"])
def test_a_fault_at_any_write_of_the_log_leaves_it_whole(faulty, fault):
    assert strike_each_write(faulty, FAULT=fault, FAULT_IN_LOG="1") >= 12


def test_kills_at_random_moments(faulty):
    chance, ledger = random.Random(1), Ledger(faulty.start())
    fresh_tags = itertools.combinations(TAGS, 2)
    ledger.apply("x")
    for _ in range(KILLS):
        known = len(ledger.labels)
        killer = threading.Timer(chance.uniform(0, 0.1), faulty.monitor.popen.kill)
        killer.start()
        with suppress(Gone):
            for step in itertools.count():
                # Few enough new labels for one user's quota.
                if step < 4 and chance.random() < 0.8:
                    ledger.label(*next(fresh_tags))
                else:
                    ledger.apply(chance.choice("xyz"))
        killer.join()
        faulty.close()
        # Half of these die again, as they start and repair.
        if chance.random() < 0.5:
            process = faulty.spawn()
            faulty.admit(process, faulty.shake_hands(process))
            killer = threading.Timer(chance.uniform(0, 0.02), process.popen.kill)
            killer.run()
            faulty.close()
        faulty.start()
        ledger.check(1, [*ledger.labels][known:])
    ledger.check(0)
    ledger.check_records()
    assert len(ledger.labels) > KILLS / 20
    assert_log_is_whole(faulty)
