# SPDX-License-Identifier: Apache-2.0
"""Every channel in channels/, in every case that applies to it."""

import importlib
import pkgutil

import channels
import pytest
from channels import CASES, CHANNELS, UNLABELLED
from sites import Site

for module in pkgutil.iter_modules(channels.__path__):
    importlib.import_module(f"channels.{module.name}")

each_channel = pytest.mark.parametrize(
    "channel", CHANNELS, ids=lambda c: f"{c.__module__.removeprefix('channels.')}-{c.__name__}"
)


def run(channel, site, case):
    instance = channel(site, case)
    try:
        instance.run()
    except BaseException as error:
        error.add_note(f"{channel.__doc__}: {case}")
        raise
    finally:
        instance.clean_up()
        site.hub.clear()


@each_channel
def test_channel(site, channel):
    cases = [*filter(channel.applies, CASES)]
    assert {case.refused is None for case in cases} == {True, False}
    for case in cases:
        run(channel, site, case)


@pytest.fixture(scope="module")
def site_without_citadel(new_module_guest):
    return Site(new_module_guest(lsm="lockdown"))


@each_channel
def test_channel_is_open_without_citadel(site_without_citadel, channel):
    run(channel, site_without_citadel, UNLABELLED)
