# SPDX-License-Identifier: Apache-2.0
"""Probes and real programs, in one guest whose monitor has the keys of signing.py."""

import pytest
from lab import Lab
from signing import import_keys
from sites import Site


@pytest.fixture(scope="session")
def keyed_guest(new_session_guest):
    guest = new_session_guest()
    import_keys(guest)
    return guest


@pytest.fixture(scope="session")
def keyed_site(keyed_guest):
    return Site(keyed_guest)


@pytest.fixture(scope="session")
def lab(keyed_guest):
    """Each test applies the rows that it needs."""
    return Lab(keyed_guest)


@pytest.fixture
def site(keyed_site):
    """The same."""
    yield keyed_site
    keyed_site.hub.clear()
