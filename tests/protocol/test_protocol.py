# SPDX-License-Identifier: Apache-2.0
"""Has Spin search protocol.pml. See docs/internals/protocol.md."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).parent
MODEL = (HERE / "protocol.pml").read_text()
PROPERTIES = (HERE / "properties.pml").read_text()
MEGABYTES = 1400
DEPTH = 300_000
SHORTEST_FIRST = "-DBFS"

# Some faults need a lease that outlasts the `until`, and others one that does not.
BOUNDS = {"long lease": (), "short lease": ("LEASE=2", "UNTIL=3")}

# Parts of the model. A run of a part is a run of the whole, and is found much sooner.
TIME = ("APPLIES=0", "CHANGES=0")
APPLY = ("TIME=0", "CHANGES=0")
CHANGE = ("TIME=0", "APPLIES=0")
TIME_AND_CHANGE = ("APPLIES=0",)
APPLY_AND_CHANGE = ("TIME=0",)
SHORT_LEASE = TIME + BOUNDS["short lease"]

# The property that each guard is needed for, and the part of the model that shows it.
GUARDS = {
    "LAPSE_ENDS_EPOCH": ("none_in_silence", TIME),
    "UNTIL_ENDS_EPOCH": ("none_after_until", TIME),
    "RENEW_IN_NEW_EPOCH": ("none_after_until", TIME),
    "RENEW_AT_CONNECT": ("none_after_until", TIME),
    "EPOCH_OF_RENEW": ("none_after_until", TIME),
    "UNTIL_FROM_RENEW": ("none_after_until", TIME),
    "UNTIL_AT_ONCE": ("none_after_until", TIME),
    "LEASE_FROM_RENEW": ("none_in_silence", TIME),
    "LATE_LEASE_IGNORED": ("none_in_silence", TIME),
    "NEW_ID_ENDS_EPOCH": ("none_after_apply", APPLY),
    "ANSWER_NEEDS_LEASE": ("none_in_silence", TIME),
    "ANSWER_EPOCH": ("none_after_until", TIME),
    "REPLY_EPOCH": ("none_after_until", TIME_AND_CHANGE),
    "REPLY_NEEDS_LEASE": ("none_a_lease_late", TIME_AND_CHANGE + BOUNDS["short lease"]),
    "PAIR_NEEDS_LEASE": ("none_in_silence", TIME),
    "CACHE_EPOCH": ("none_after_apply", APPLY),
    "CACHE_SUBJECT": ("none_for_another_label", CHANGE),
    "RECENT_EPOCH": ("none_after_apply", APPLY),
    "RECENT_SUBJECT": ("none_for_another_label", CHANGE),
    "REMEMBERED_EPOCH": ("none_after_apply", APPLY),
    "EPOCH_AT_APPLY": ("none_after_apply", APPLY),
    "EPOCH_AT_START": ("none_a_lease_late", SHORT_LEASE),
    "EPOCH_AT_RENEW": ("none_a_lease_late", SHORT_LEASE),
    "ONE_CHANGE": ("no_mutual_wait", CHANGE),
    "CHANGE_FROM": ("none_for_another_label", CHANGE),
    "CHANGE_EPOCH": ("none_after_apply", APPLY_AND_CHANGE),
    "STOP_OTHERS": ("label_holds_for_call", CHANGE),
    "EQUAL_LABELS": ("unlabelled_never_waits", TIME),
    "DEFERRAL": ("unlabelled_never_waits", TIME),
    "LEASE_AFTER_EQUAL": ("unlabelled_never_fails", TIME),
}


def names_of(kind):
    return set(re.findall(r"\w+", re.search(rf"mtype:{kind} = {{(.*?)}}", PROPERTIES, re.S)[1]))


@dataclass
class Search:
    report: str

    def said(self, word):
        return set(re.findall(rf"^{word} (\w+)$", self.report, re.M))

    @property
    def exhaustive(self):
        """The verifier exits with 0 whatever happened, and goes on past its depth limit."""
        return "Full statespace search" in self.report and not re.search(
            "not completed|depth too small|MEMLIM|out of memory", self.report
        )

    @property
    def errors(self):
        return int(re.search(r"errors: (\d+)", self.report)[1])


@pytest.fixture
def search(tmp_path):
    """Leaves the verifier, and the trail of any counterexample, in the test's folder."""

    def run(*command):
        return subprocess.run(
            command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def verify(*switches, compiler, depth=DEPTH, megabytes=MEGABYTES, slots=20):
        for source in HERE.glob("*.pml"):
            shutil.copy(source, tmp_path)
        run("spin", *(f"-D{switch}" for switch in switches), "-a", "protocol.pml")
        always = ["-w", "-DSAFETY", "-DPRINTF", f"-DMEMLIM={megabytes}"]
        run("gcc", *always, compiler, "-o", "pan", "pan.c")
        return Search(run("./pan", "-n", f"-m{depth}", f"-w{slots}"))

    return verify


def test_every_guard_and_property_has_a_test():
    assert set(re.findall(r"\bNO_(\w+)", MODEL)) == set(GUARDS)
    assert {broken for broken, _ in GUARDS.values()} == names_of("property")


def test_every_guard_names_a_function_of_the_code(checkout):
    code = "".join(
        source.read_text()
        for folder in ("lsm-patch/security/citadel", "monitor")
        for source in (checkout / folder).rglob("*.[ch]")
    )
    defined = set(re.findall(r"^\w[^(\n]*\b(\w+)\(", code, re.M))
    named = dict(re.findall(r"^#ifn?def NO_(\w+)\s+/\* (\w+)\(\)", MODEL, re.M))
    assert set(named) == set(GUARDS)
    assert set(named.values()) - defined == set()


@pytest.mark.slow
@pytest.mark.parametrize("bounds", BOUNDS)
def test_the_whole_model_holds(search, bounds):
    found = search("WITNESSES", *BOUNDS[bounds], compiler="-O2", slots=24)
    print(found.report)
    assert found.errors == 0
    assert found.exhaustive
    assert found.said("reached") == names_of("situation")


@pytest.mark.slow
@pytest.mark.parametrize("guard", GUARDS)
def test_a_property_fails_without_the_guard(search, guard):
    broken, part = GUARDS[guard]
    found = search(f"NO_{guard}", f"ONLY={broken}", *part, compiler=SHORTEST_FIRST)
    assert found.said("violated") == {broken}, found.report


@pytest.mark.slow
@pytest.mark.parametrize("limit", [{"depth": 20}, {"megabytes": 32}], ids=["depth", "memory"])
def test_a_search_that_is_cut_short_does_not_count(search, limit):
    found = search(compiler="-O0", **limit)
    assert found.errors == 0
    assert not found.exhaustive
