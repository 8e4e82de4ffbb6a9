# SPDX-License-Identifier: Apache-2.0
"""What the benchmark rests on in a guest: its clock, its counters, canary and senders."""

import pytest

from citadel_perf import covert, syscalls
from citadel_perf.configurations import LABELLED
from citadel_perf.model import MISS
from citadel_perf.peers import Landlock, SELinux
from citadel_perf.places import CANARY, PROGRAMS, as_user
from citadel_perf.tally import Tally
from citadel_perf.testbed import Effort, Testbed
from citadel_vm.host import Error

EFFORT = Effort(quick=True, runs=1)


@pytest.fixture(scope="module")
def labelled(new_module_guest):
    return Testbed(new_module_guest(lsm=LABELLED.lsm, icount=True), LABELLED, EFFORT)


@pytest.fixture(scope="module")
def selinux(new_module_guest):
    return Testbed(new_module_guest(lsm=SELinux.lsm), SELinux(), EFFORT)


def test_clock_counts_instructions(labelled):
    """The loop has two instructions. The rest is the timer's interrupts."""
    nanoseconds = int(labelled.guest.run(["count-down", 100_000_000]).stdout)
    assert 200_000_000 <= nanoseconds < 220_000_000


def test_misses_are_taken_only_where_labels_differ(labelled):
    assert [MISS in syscalls.sample(labelled, name) for name in ("read", "write", "close")] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("workload", syscalls.WORKLOADS, ids=lambda workload: workload.name)
def test_each_call_misses_as_its_row_says(labelled, workload):
    """sample() also fails if the kernel's count of questions is not what the call should cause."""
    samples = syscalls.sample(labelled, *workload.arguments)
    assert (MISS in samples) != workload.flow.startswith("none")


def test_miss_that_finds_a_reservation_is_detected(labelled, monkeypatch):
    first = labelled.new_numbers(100)
    monkeypatch.setattr(labelled, "new_numbers", lambda _count: first)
    syscalls.sample(labelled, "stat")
    with pytest.raises(Error, match=r"misses asked \[0\]"):
        syscalls.sample(labelled, "stat")


def test_host_calls_are_counted(labelled):
    """dd reads and writes once for each byte. A call a second goes to the log uncounted."""
    tally = Tally(labelled)
    dd = [str(PROGRAMS / "logged"), "dd", "if=/dev/zero", "of=/dev/null", "bs=1"]
    few, many = (tally.cost_of(*dd, f"count={count}").host_calls for count in (1, 1001))
    assert many - few == pytest.approx(2000, abs=3)


@pytest.mark.parametrize("channel", covert.CHANNELS, ids=lambda channel: channel.name)
@pytest.mark.slow
def test_secret_gets_through_a_channel_that_is_left_open(labelled, channel):
    """If this fails because the channel has been closed, take it out of the threat model too."""
    assert covert.measure(labelled, channel).wrong_percent < 25


def test_sender_with_a_release_is_detected(labelled):
    with pytest.raises(Error, match="may write to the receiver"):
        covert.measure(labelled, covert.BY_TITLE["leak by cache"], tag="open")


def test_secret_that_the_receiver_can_read_is_detected(labelled, monkeypatch):
    monkeypatch.setattr(labelled.configuration, "label", lambda *_arguments: None)
    with pytest.raises(Error, match="the receiver is not refused"):
        covert.measure(labelled, covert.BY_TITLE["leak by cache"])


def test_permissive_peer_is_detected(selinux):
    selinux.guest.write("/sys/fs/selinux/enforce", "0")
    try:
        with pytest.raises(Error, match="SELinux is not enforcing"):
            selinux.configuration.prove(selinux.guest)
    finally:
        selinux.guest.write("/sys/fs/selinux/enforce", "1")


def test_workload_that_was_left_unconfined_is_detected(selinux, monkeypatch):
    monkeypatch.setattr(selinux.configuration, "starter", as_user)
    with pytest.raises(Error, match="SELinux is not enforcing"):
        selinux.configuration.prove(selinux.guest)


def test_peer_that_is_not_there_does_not_pass_for_enforcing(selinux):
    with pytest.raises(Error, match="Landlock cannot start a workload"):
        Landlock().prove(selinux.guest)


def test_canary_that_nobody_can_read_proves_nothing(selinux):
    selinux.guest.run(["chmod", "600", CANARY])
    try:
        with pytest.raises(Error, match="would prove nothing"):
            selinux.configuration.prove(selinux.guest)
    finally:
        selinux.guest.run(["chmod", "644", CANARY])
