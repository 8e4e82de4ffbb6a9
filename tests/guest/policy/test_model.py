# SPDX-License-Identifier: Apache-2.0
"""Under random policies, the guest's verdicts and labels are those of support/model/rules.py.

CITADEL_MODEL_OPERATIONS is the least number of operations, and CITADEL_MODEL_SEED picks others.
"""

import os
import time
from collections import Counter
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, given, note, seed, settings
from hypothesis import strategies as st

pytest.register_assert_rewrite("model")

from model.episode import REQUIRED, Episode  # noqa: E402
from model.policies import PLAYER, as_sql, policies  # noqa: E402
from model.script import Script  # noqa: E402
from model.stage import Stage  # noqa: E402

OPERATIONS = int(os.environ.get("CITADEL_MODEL_OPERATIONS", "2000"))
SEED = int(os.environ.get("CITADEL_MODEL_SEED", "1"))
# An apply costs as much as 150 operations, but a short run still needs several policies.
STEPS_PER_POLICY = 220 if OPERATIONS < 10_000 else 600
# How far past OPERATIONS to go in search of a verdict that has not yet occurred.
SPARE_OPERATIONS = 10_000


def unseen(tally):
    return sorted(REQUIRED - {*tally})


def is_enough(tally):
    return tally.total() >= OPERATIONS + (SPARE_OPERATIONS if unseen(tally) else 0)


def play_episode(guest, script, number, first, second, random):
    stage = Stage(script, number)

    def apply(policy):
        script.play()
        sql = as_sql(policy, stage=stage.top, ports=stage.ports)
        guest.run(["citadel", "apply", "-"], input=sql)
        script.history.append("apply")

    apply(first)
    episode = Episode(script, stage, first, random)
    episode.add_steps(STEPS_PER_POLICY)
    episode.replace_policy(second, apply)
    episode.add_steps(STEPS_PER_POLICY)
    script.play()
    return episode.tally


def play_episodes(guest, tally, stage_numbers, number):
    # Each try at shrinking would be a whole episode, so a failure shows its history instead.
    @seed(f"{SEED}/{number}")
    @settings(
        max_examples=25,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=[*HealthCheck],
    )
    @given(policies, policies, st.randoms(use_true_random=True))
    def play(first, second, random):
        if is_enough(tally):
            return
        with guest.spawn(["player", PLAYER], cwd="/") as player:
            script = Script(player)
            try:
                tally.update(
                    play_episode(guest, script, next(stage_numbers), first, second, random)
                )
            finally:
                note("\n".join(script.history))

    play()


def test_the_guest_agrees_with_the_model(new_guest, capsys):
    # Only one process acts at a time, and waking another processor is slow.
    guest = new_guest(cpus=1)
    # Else link() asks whether its caller may read the file, and an automatic grant can taint it.
    guest.write("/proc/sys/fs/protected_hardlinks", "0")
    tally, stage_numbers, rounds, start = Counter(), count(), count(), time.monotonic()
    while not is_enough(tally):
        play_episodes(guest, tally, stage_numbers, next(rounds))
    with capsys.disabled():
        refused = sum(number for (_, allowed), number in tally.items() if not allowed)
        seconds = time.monotonic() - start
        print(f"\n{tally.total()} operations, {refused} of them refused, in {seconds:.0f} s")
    assert not unseen(tally)
