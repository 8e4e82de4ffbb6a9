# SPDX-License-Identifier: Apache-2.0
"""Starting and stopping the monitor in a guest."""

import json

import pytest

from citadel_vm.agent import CommandFailed


def status(guest):
    return json.loads(guest.run("citadel status --json", check=False).stdout)


def test_monitor_can_be_ended_and_started_again(new_guest, monitor_host):
    guest = new_guest(monitor=monitor_host)
    first = status(guest)
    assert (first["ok"], first["host"]) == (True, monitor_host)
    with pytest.raises(CommandFailed, match="already running"):
        guest.monitor.start()

    for end in (guest.monitor.stop, guest.monitor.kill):
        pid = guest.monitor.pid()
        end()
        assert guest.run(["test", "-e", f"/proc/{pid}"], check=False).status == 1
        assert not status(guest)["ok"]
        guest.monitor.start()
        assert status(guest)["ok"]
    assert guest.monitor.log().count("ready") == 3

    guest.reboot()
    assert status(guest)["monitor"]["owner_key"] == first["monitor"]["owner_key"]


def test_monitor_that_cannot_start_says_why(new_guest):
    guest = new_guest(lsm="", monitor="native")
    with pytest.raises(CommandFailed, match="cannot open /dev/citadel-monitor"):
        guest.monitor.start()
