# SPDX-License-Identifier: Apache-2.0
import subprocess
from contextlib import ExitStack

import pytest
from kernel_end import Kernel
from link_messages import pb


@pytest.fixture
def new_kernel(sanitized_dir, tmp_path):
    """Makes a kernel's end with no monitor yet. Sanitizer reports, leaks too, fail the test."""
    with ExitStack() as kernels:

        def make(state="state", program="bin/citadel-monitor"):
            made = Kernel(sanitized_dir / program, tmp_path / state)
            kernels.callback(made.close)
            return made

        yield make


@pytest.fixture
def kernel(new_kernel):
    """Linked to a monitor that has an owner and no policy."""
    made = new_kernel().start()
    assert made.provision().code == pb.CODE_OK
    return made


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
