# SPDX-License-Identifier: Apache-2.0
"""Unlabelled work has the same results with Citadel as without."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import selftests
import stressors

pytestmark = pytest.mark.slow

TIMEOUT = 600
# Some selftests time themselves, and so fail now and then on a busy host.
ATTEMPTS = 3
# One of pidfd's tests forks until process ids wrap round to 1000.
PID_MAX = 1200
# These fail on the guest's kernel whatever its security modules, for want of an option.
NEED_MORE = {
    "short_splice_read.sh": "TEST_LKM",
    "msgque": "CHECKPOINT_RESTORE",
    "diag_uid": "UNIX_DIAG",
}


@pytest.fixture(scope="module")
def guests(new_module_guest):
    """One guest without Citadel, and one with."""
    suites = selftests.build()
    pair = [new_module_guest(lsm=lsm, reveal=[suites]) for lsm in ("lockdown", "lockdown,citadel")]
    for guest in pair:
        guest.run(["cp", "-a", suites, "/srv/selftests"], timeout=TIMEOUT)
        guest.write("/proc/sys/kernel/pid_max", str(PID_MAX))
    return pair


def run_selftest(guest, suite, name):
    # Some change the folder that they are in, so each run has a copy.
    script = 'folder=$(mktemp -dp /srv) && cp -a . "$folder" && cd "$folder" && exec "$@" 2>&1'
    command = ["sh", "-c", script, "sh", f"./{name}", *selftests.ARGUMENTS.get(name, ())]
    return guest.run(command, cwd=f"/srv/selftests/{suite}", check=False, timeout=TIMEOUT)


def outcome(result):
    return result.status, selftests.verdicts(result.stdout)


def run_selftests(guest, suite, names):
    """Side by side, since they spend most of their time asleep."""
    with ThreadPoolExecutor(len(names)) as pool:
        return list(pool.map(lambda name: run_selftest(guest, suite, name), names))


def problem(name, without, with_citadel):
    status, verdicts = outcome(without)
    if name not in NEED_MORE and (status or verdicts.count("skip") > verdicts.count("pass")):
        return f"{name} does not pass even without Citadel:\n{without.stdout}"
    if outcome(with_citadel) != outcome(without):
        return f"{name} differs. Without Citadel:\n{without.stdout}\nWith:\n{with_citadel.stdout}"
    return None


@pytest.mark.parametrize("suite", selftests.PROGRAMS)
def test_the_kernels_selftests(guests, suite):
    names = selftests.PROGRAMS[suite]
    for _ in range(ATTEMPTS):
        results = (run_selftests(guest, suite, names) for guest in guests)
        problems = dict(zip(names, map(problem, names, *results), strict=True))
        names = [name for name in names if problems[name]]
        if not names:
            return
    pytest.fail("\n".join(problems[name] for name in names), pytrace=False)


@pytest.mark.parametrize("group", stressors.GROUPS)
def test_stress_ng(guests, group):
    names = stressors.GROUPS[group].split()

    def stress(guest):
        command = stressors.command(names, TIMEOUT // 2, operations=2)
        result = guest.run(command, cwd="/srv", check=False, timeout=TIMEOUT)
        output = result.stdout + result.stderr
        print(output)
        worked = {name for name, count in stressors.operations(output).items() if count}
        return result.status, worked, stressors.complainers(output)

    without, with_citadel = map(stress, guests)
    assert with_citadel == without
    _, worked, complainers = without
    assert len(worked - complainers) >= 0.8 * len(names)
