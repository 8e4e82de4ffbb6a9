# SPDX-License-Identifier: Apache-2.0
"""Runs the libFuzzer targets side by side, each for CITADEL_FUZZ_SECONDS."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from citadel_vm import build, host

SECONDS = int(os.environ.get("CITADEL_FUZZ_SECONDS", "5"))
FOLDER = host.BUILD / "fuzz"
# The longest input of each: beyond the limits of what it parses, where those are within reach.
TARGETS = {
    "bundle": 20000,
    "codec": 20000,
    "destinations": 5000,
    "link": 65536,
    "requests": 9000,
    "store": 40000,
    "token": 2000,
}


def start(target, scratch):
    corpus = scratch / target
    corpus.mkdir()
    (FOLDER / "findings").mkdir(exist_ok=True)
    with (scratch / f"{target}.log").open("w") as log:
        return subprocess.Popen(
            [
                FOLDER / f"tests/fuzz-{target}",
                f"-max_total_time={SECONDS}",
                f"-max_len={TARGETS[target]}",
                f"-artifact_prefix={FOLDER}/findings/{target}-",
                "-timeout=60",
                "-print_funcs=0",
                corpus,
            ],
            env={
                **os.environ,
                "FUZZ_SEEDS": str(corpus),
                "TMPDIR": str(scratch),
                "ASAN_OPTIONS": "quarantine_size_mb=32",
            },
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


@pytest.fixture(scope="module")
def finish(request):
    """Starts the targets that were selected, and gives a function that waits for one."""
    if not request.config.getoption("--no-build"):
        build.make("fuzzers")
    selected = [
        item.callspec.params["target"]
        for item in request.session.items
        if item.path == request.path
    ]
    # Two of them rewrite a state folder for each input.
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with ExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(prefix="citadel-fuzz-", dir=parent))
        stack.callback(shutil.rmtree, scratch)
        running = {}
        for target in selected:
            running[target] = stack.enter_context(start(target, scratch))
            stack.callback(running[target].kill)

        def wait(target):
            status = running[target].wait(SECONDS + 300)
            return status, (scratch / f"{target}.log").read_text(errors="replace")

        yield wait


@pytest.mark.parametrize("target", TARGETS)
def test_fuzzing_finds_nothing(finish, target):
    status, log = finish(target)
    print(log[-8000:])
    if status:
        pytest.fail(f"fuzz-{target} exited with status {status}", pytrace=False)
    seeds, runs = (int(re.search(rf"#(\d+)\s+{word}", log)[1]) for word in ("INITED", "DONE"))
    assert runs >= seeds > 1
    # A mode whose seeds have gone stale would only ever meet the outermost check.
    accepted = re.findall(r"^mode \d+: accepted (\d+)", log, re.MULTILINE)
    assert accepted
    assert "0" not in accepted
