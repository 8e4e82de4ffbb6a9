# SPDX-License-Identifier: Apache-2.0
"""The quick clients reach a released name and no other. tests/programs has the slow ones."""

import pytest
from clients import CURL, GIT, ROWS, check_reach
from lab import Lab
from mirror import stocked_world

SCRIPTS = {"curl": CURL, "git": GIT}


@pytest.fixture(scope="module")
def lab(new_module_guest):
    return Lab(new_module_guest())


@pytest.fixture(scope="module")
def world(lab):
    return stocked_world(lab.guest)


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("name", ["curl", pytest.param("git", marks=pytest.mark.slow)])
def test_client(lab, world, name, row):
    check_reach(lab, world, SCRIPTS[name], ROWS[row])
