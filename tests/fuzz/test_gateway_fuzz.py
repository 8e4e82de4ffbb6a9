# SPDX-License-Identifier: Apache-2.0
"""Runs the gateway's own tests, and its fuzz targets for CITADEL_FUZZ_SECONDS in all."""

import os
import re
import subprocess

import pytest

from citadel_vm import build, host

SOURCE = "".join(path.read_text() for path in host.CHECKOUT.glob("gateway/*_test.go"))
TARGETS = re.findall(r"^func (Fuzz\w+)", SOURCE, re.M)
SECONDS = max(1, int(os.environ.get("CITADEL_FUZZ_SECONDS", "5")) // len(TARGETS))
PROGRAM = "build/fuzz/gateway.test"


@pytest.fixture(scope="module")
def run():
    build.make(PROGRAM)
    folder = (host.CHECKOUT / PROGRAM).parent

    def run_program(*arguments):
        command = [host.CHECKOUT / PROGRAM, "-test.v", *arguments]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert result.returncode == 0, f"{result.stdout}{result.stderr}\nfindings are in {folder}"
        return result.stdout + result.stderr

    return run_program


def test_the_tests_and_seeds_pass(run):
    assert run().count("\n--- PASS") == len(re.findall(r"^func (Test|Fuzz)", SOURCE, re.M))


@pytest.mark.parametrize("target", TARGETS)
def test_fuzzing_finds_nothing(run, target, tmp_path):
    options = f"fuzz=^{target}$", f"fuzztime={SECONDS}s", f"fuzzcachedir={tmp_path}", "run=^$"
    assert "fuzz: elapsed" in run(*(f"-test.{option}" for option in options), "-test.parallel=1")
