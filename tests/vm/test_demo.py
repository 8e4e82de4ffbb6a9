# SPDX-License-Identifier: Apache-2.0
"""The demo holds under each host of the monitor, and notices when a step does not."""

import subprocess

import pytest

from citadel_vm.host import Error
from transcript import Transcript


def test_demo(checkout, pytestconfig, kernel_image, monitor_host):
    options = [f"--monitor={monitor_host}", f"--kernel={pytestconfig.getoption('--kernel')}"]
    result = subprocess.run(
        [checkout / "demo/run", "--no-build", *options], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{monitor_host}; its keys" in result.stdout
    assert "Every step turned out as described" in result.stdout


def test_step_that_turns_out_otherwise_is_an_error(new_guest):
    demo = Transcript(new_guest(lsm=""), secret="P-1042")
    demo.reveals("bob", "echo P-1042")
    demo.fails("bob", "echo refused >&2; false", "refused")
    for step, arguments, complaint in [
        (demo.succeeds, ["false"], "should have succeeded"),
        (demo.fails, ["true"], "should have failed"),
        (demo.fails, ["echo mistyped; false", "refused"], "should have held: refused"),
        (demo.fails, ["echo P-1042; false"], "the records got out"),
        (demo.reveals, ["true"], "should have held: P-1042"),
    ]:
        with pytest.raises(Error, match=complaint):
            step("bob", *arguments)
