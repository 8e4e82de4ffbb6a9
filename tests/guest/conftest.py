# SPDX-License-Identifier: Apache-2.0
import pytest
from lab import Lab
from sites import Site

pytest.register_assert_rewrite("channels")


@pytest.fixture(scope="session")
def shared_site(new_session_guest):
    return Site(new_session_guest())


@pytest.fixture
def site(shared_site):
    """Probes, in a guest that tests share. They and the policy's rows end with the test."""
    yield shared_site
    shared_site.reset()


@pytest.fixture(scope="session")
def shared_lab(new_session_guest):
    return Lab(new_session_guest())


@pytest.fixture
def lab(shared_lab):
    """Real programs, in a guest that tests share. The policy's rows end with the test."""
    yield shared_lab
    shared_lab.reset()
