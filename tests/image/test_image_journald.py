# SPDX-License-Identifier: Apache-2.0
"""journald is stopped, and its sockets are full.

Then Debian's login(1) waits in syslog(3) on any kernel, until systemd's watchdog replaces journald.
All else is tried with the watchdog off, so that a step that depended on it would hang.
"""

from pathlib import Path

import pytest
from portal import PASSWORD, use_systemctl

from citadel_vm.agent import CommandFailed

SOCKETS = [f"/run/systemd/journal/{name}" for name in ("stdout", "socket", "dev-log")]
STOP = "systemctl kill --signal=STOP systemd-journald"
NO_WATCHDOG = "systemctl service-watchdogs no"
HEADS = "/var/lib/citadel/head.?"
# Each lasts a minute at most, and the watchdog takes three.
LOGIN_ATTEMPTS = 6


def fill(portal, *paths):
    script = Path(__file__).with_name("fill_sockets.py").read_text()
    portal.run(["python3", "-", *paths], input=script)


def decide_afresh(portal):
    portal.apply("DELETE FROM grants WHERE who = 'user:alice';")
    assert not portal.alice_reads()
    portal.apply()
    assert portal.alice_reads()
    assert portal.serves()


def make_the_monitor_complain(portal):
    """With immutable heads the store takes one commit, the policy's, and refuses the next."""
    portal.run(f"chattr +i {HEADS}")
    with pytest.raises(CommandFailed, match="the policy is in force, but the store could not"):
        portal.apply()
    portal.run(f"chattr -i {HEADS}")


def test_decisions_systemctl_and_shutdown(portal):
    make_the_monitor_complain(portal)
    portal.await_journal("cannot write /var/lib/citadel/head")

    portal.run(f"{NO_WATCHDOG} && {STOP}")
    portal.terminal.log_in("root", PASSWORD)
    fill(portal, *SOCKETS)
    for writer in ("logger text", "systemd-cat true"):
        assert portal.run(f"timeout 5 {writer}", check=False).status == 124
    use_systemctl(portal.terminal)
    decide_afresh(portal)

    old = portal.pid("citadel-monitor")
    portal.run("systemctl restart citadel-monitor")
    portal.until("citadel status")
    new = portal.pid("citadel-monitor")
    assert new != old
    fill(portal, f"/proc/{new}/fd/2")
    make_the_monitor_complain(portal)
    decide_afresh(portal)
    assert portal.pid("citadel-monitor") == new

    portal.terminal.type("systemctl poweroff")
    portal.await_halt()


def test_login_goes_on_once_the_watchdog_has_acted(portal):
    monitor, journald = portal.pid("citadel-monitor"), portal.pid("systemd-journald")
    portal.run(STOP)
    fill(portal, *SOCKETS)
    assert any(portal.terminal.try_to_log_in("root", PASSWORD) for _ in range(LOGIN_ATTEMPTS))
    assert portal.pid("systemd-journald") != journald
    assert portal.pid("citadel-monitor") == monitor
    assert portal.serves()
    portal.terminal.log_out()


def test_login_waits_for_journald_without_citadel_too(portal):
    portal.power_off()
    portal.start("lsm=lockdown")
    portal.run(f"{NO_WATCHDOG} && {STOP}")
    fill(portal, *SOCKETS)
    portal.terminal.give_password("root", PASSWORD)
    portal.until("ps -C login -o wchan:32 | grep -q unix_wait_for_peer")
    portal.power_off()
