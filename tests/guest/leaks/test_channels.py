# SPDX-License-Identifier: Apache-2.0
"""Every channel in support/channels/, in the cases that apply to it.

By default each refused flow is tried with early and with late handles, and the users take turns.
CITADEL_ALL_CASES=1 tries every combination, which takes more than twice as long.
"""

import importlib
import os
import pkgutil
from functools import cache
from itertools import groupby
from operator import attrgetter

import channels
import pytest
from channels import CASES, CHANNELS, UNLABELLED
from sites import Site

for module in pkgutil.iter_modules(channels.__path__):
    importlib.import_module(f"channels.{module.name}")

each_channel = pytest.mark.parametrize(
    "channel", CHANNELS, ids=lambda c: f"{c.__module__.removeprefix('channels.')}-{c.__name__}"
)


def prepare(channel, site):
    if channel.needs and not site.guest.modular:
        pytest.skip(f"the guest's kernel is built without {channel.needs}")
    site.load(*channel.modules)
    return site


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


def sample(cases):
    """Enough of the cases to pair every flow with a user, and every refusal with each timing."""
    flows = groupby(cases, attrgetter("sender", "object", "receiver"))
    for turn, (_, group) in enumerate(flows):
        alike = [*group]
        early, late = ([case for case in alike if case.early == when] for when in (True, False))
        timings = (early, late) if alike[0].refused else (early or late,)
        for number, choice in enumerate(filter(None, timings), turn):
            yield choice[number % len(choice)]


@pytest.fixture(scope="module")
def site_with(new_module_guest):
    """One site for each set of guest options."""
    return cache(lambda **options: Site(new_module_guest(**options)))


@each_channel
def test_channel(site_with, channel):
    cases = [*filter(channel.applies, CASES)]
    if not os.environ.get("CITADEL_ALL_CASES"):
        cases = [*sample(cases)]
    assert {case.refused is None for case in cases} == {True, False}
    site = prepare(channel, site_with(cpus=channel.cpus))
    try:
        for case in cases:
            run(channel, site, case)
    finally:
        site.reset()


@each_channel
def test_channel_is_open_without_citadel(site_with, channel):
    run(channel, prepare(channel, site_with(lsm="lockdown", cpus=channel.cpus)), UNLABELLED)
