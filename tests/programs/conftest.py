# SPDX-License-Identifier: Apache-2.0
import pytest
from lab import Lab


@pytest.fixture(scope="module")
def module_lab(new_module_guest):
    return Lab(new_module_guest(memory=3072))


@pytest.fixture
def lab(module_lab):
    yield module_lab
    module_lab.reset()
