# SPDX-License-Identifier: Apache-2.0
import pytest
from job import Job
from lab import Lab
from world import World


@pytest.fixture(scope="session")
def outside(new_session_guest):
    guest = new_session_guest()
    return Lab(guest), World(guest)


@pytest.fixture
def lab(outside):
    """Each test applies the policy that it needs."""
    return outside[0]


@pytest.fixture
def world(outside):
    outside[1].clear()
    return outside[1]


@pytest.fixture(scope="session")
def shared_job(outside):
    return Job(outside[0].guest)


@pytest.fixture
def job(shared_job, world):
    """A run of alice's under the tag SECRET."""
    yield shared_job
    shared_job.close_all()
