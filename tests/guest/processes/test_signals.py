# SPDX-License-Identifier: Apache-2.0
"""Signals whose sender is told nothing: SIGIO, and those to a whole process group."""

import fcntl
import os

import pytest
from sites import OTHER, SECRET, TRUSTED
from sockets import socket_pair
from tasks import SIGNAL, group_of, hold_signal, take_signal

S, T = (SECRET,), (TRUSTED,)


def ask_for_signals(probe, fd, owner):
    probe.call("fcntl", fd, fcntl.F_SETOWN, owner.pid)
    probe.call("fcntl", fd, fcntl.F_SETSIG, SIGNAL)
    probe.call("fcntl", fd, fcntl.F_SETFL, os.O_ASYNC)


@pytest.mark.parametrize("ends", [lambda probe: probe.pipe(), socket_pair], ids=["pipe", "socket"])
@pytest.mark.parametrize("early", [False, True], ids=["late", "early"])
def test_sigio_follows_the_flow_rule(site, ends, early):
    flows = {(S, S): True, (S, ()): False, ((), S): True, (T, T): True, ((), T): False}
    for (source, target), arrives in flows.items():
        owner = hold_signal(site.process(*target))
        sender = site.process() if early else site.process(*source)
        outlet, inlet = ends(sender)
        ask_for_signals(sender, outlet, owner)
        # An early pair is the sender's alone, and so changes label with it.
        sender.change(add=source).write(inlet, b"!")
        assert bool(take_signal(owner)) == arrives, (source, target)


def signals_taken(member):
    return len([*iter(lambda: take_signal(member), b"")])


def test_a_group_signal_reaches_each_member_once_on_a_cold_cache(site):
    members = group_of(site, (), S, (OTHER,), (), (SECRET, OTHER), T)
    sender = site.process()
    # A new policy empties the cache.
    site.apply()
    sender.call("kill", -members[0].pid, SIGNAL)
    assert [*map(signals_taken, members)] == [1, 1, 1, 1, 1, 0]


def test_a_labelled_group_signal_reaches_only_where_it_may_flow(site):
    members = group_of(site, (), S, (OTHER,), (SECRET, OTHER))
    sender = site.process(SECRET)
    site.apply()
    sender.call("kill", -members[0].pid, SIGNAL)
    assert [*map(signals_taken, members)] == [0, 1, 0, 1]
