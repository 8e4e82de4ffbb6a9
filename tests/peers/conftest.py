# SPDX-License-Identifier: Apache-2.0
from contextlib import ExitStack

import pytest
from cluster import Cluster
from sites import SECRET

from citadel_vm.hub import Hub


@pytest.fixture(scope="module")
def new_cluster(new_module_guest):
    """Boots a guest for each name, all on one link. Takes the fields of Options as keywords."""
    with ExitStack() as hubs:
        yield lambda *names, **options: Cluster(
            new_module_guest, hubs.enter_context(Hub(len(names))), names, **options
        )


@pytest.fixture(scope="module")
def module_pair(new_cluster):
    return new_cluster("north", "south", cpus=1)


@pytest.fixture
def pair(module_pair):
    """Two hosts that release SECRET to each other."""
    module_pair.apply(*module_pair.rows(SECRET))
    yield module_pair
    module_pair.end_members()
