# SPDX-License-Identifier: Apache-2.0
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from gramine_host import GramineHost
from kernel_end import Kernel


@pytest.fixture
def new_kernel(sanitized_dir, tmp_path):
    """Makes a kernel's end with no monitor yet. Sanitizer reports, leaks too, fail the test."""
    with ExitStack() as kernels:

        def make(state="state", program="bin/citadel-monitor"):
            made = Kernel(sanitized_dir / program, tmp_path / state)
            # Each has 64 MiB reserved, and pytest keeps the folders of its last runs.
            kernels.callback((made.state / "log").unlink, missing_ok=True)
            kernels.callback(made.close)
            return made

        yield make


@pytest.fixture
def kernel(new_kernel):
    """Linked to a monitor that has an owner and no policy."""
    return new_kernel().start()


@pytest.fixture
def host_under(build_dir, tmp_path):
    """Has a Kernel start its monitors under gramine-direct."""
    if not shutil.which("gramine-direct"):
        pytest.skip("Gramine is not on PATH")
    return GramineHost(build_dir, tmp_path / "gramine").host


@pytest.fixture
def run_program(sanitized_dir):
    def run(program, *arguments):
        result = subprocess.run(
            [sanitized_dir / program, *arguments], capture_output=True, text=True, check=False
        )
        assert "Sanitizer" not in result.stderr
        assert "runtime error" not in result.stderr
        return result

    return run
