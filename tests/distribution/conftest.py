# SPDX-License-Identifier: Apache-2.0
"""What only Debian's configuration has. Each file boots guests with Citadel and without."""

from functools import cache

import pytest
from sites import Site

from citadel_vm.modular import Modular


@pytest.fixture(scope="session", autouse=True)
def modular(kernel_image):
    return Modular.around(kernel_image) or pytest.skip("these need --kernel=distribution")


@pytest.fixture(scope="module")
def site_with(new_module_guest):
    """One site for each set of guest options."""
    return cache(lambda **options: Site(new_module_guest(cpus=1, **options)))


@pytest.fixture(scope="module")
def guest_options():
    return {}


@pytest.fixture
def site(site_with, guest_options):
    shared = site_with(**guest_options)
    yield shared
    shared.reset()


@pytest.fixture
def bare(site_with, guest_options):
    """The same kernel, without Citadel."""
    shared = site_with(lsm="lockdown", **guest_options)
    yield shared
    shared.reset()


@pytest.fixture
def hardened(site_with, guest_options):
    arguments = ("citadel.hardened=1", "lockdown=confidentiality")
    shared = site_with(kernel_arguments=arguments, **guest_options)
    yield shared
    shared.reset()
