# SPDX-License-Identifier: Apache-2.0
"""The sizes that docs/enclave.md gives for an enclave, as limits on the monitor's address space."""

from contextlib import closing

import pytest
from bench_memory import apply, base, largest, limit_memory, measure, tags
from kernel_end import Kernel
from link_messages import REFUSE, WRITE, pb, subject


@pytest.fixture(params=["native", "gramine-direct"])
def plain(build_dir, tmp_path, request):
    """Not the sanitized build, whose shadow memory no limit would hold."""
    with closing(Kernel(build_dir / "bin/citadel-monitor", tmp_path / "state")) as kernel:
        yield kernel if request.param == "native" else request.getfixturevalue("host_under")(kernel)
    for path in kernel.state.iterdir():
        path.unlink()


def test_a_small_site_fits_in_the_least_enclave(plain, build_dir):
    assert measure(limit_memory(plain, 256), build_dir, "small") < 256


@pytest.mark.slow
def test_the_largest_policy_is_replaced_in_the_default_enclave_without_edmm(plain, build_dir):
    assert 1024 < measure(limit_memory(plain, 2048), build_dir, "tags") < 2048


@pytest.mark.slow
def test_a_policy_that_does_not_fit_is_refused_and_the_last_one_stays(plain):
    before = limit_memory(plain, 256).start().apply(base())
    label = plain.label("a")
    result = apply(plain, largest(plain, tags, "x"))
    assert (result.code != pb.CODE_OK, "memory" in result.message) == (True, True), result
    for _ in range(2):
        assert plain.status().policy_hash == before.policy_hash
        assert plain.verdict(subject(label), WRITE) == REFUSE
        assert plain.tags(label) == {"a"}
        plain.restart()
