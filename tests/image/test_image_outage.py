# SPDX-License-Identifier: Apache-2.0
"""Whatever happens to the monitor, people can log in, run systemctl and shut down.

Nothing here is timed. A lease that is to stay live lasts an hour, so a step that waited for it to
lapse would hang.
"""

import pytest
from portal import PASSWORD, succeeds, use_systemctl

NO_RESTART = """
mkdir /run/systemd/system/citadel-monitor.service.d
printf '[Service]\\nRestart=no\\n' >/run/systemd/system/citadel-monitor.service.d/test.conf
systemctl daemon-reload
"""
OUTAGES = {
    "stopped": "systemctl stop citadel-monitor",
    "killed": f"{NO_RESTART} systemctl kill --signal=KILL citadel-monitor",
    "frozen": "systemctl kill --kill-whom=main --signal=STOP citadel-monitor",
}


def leave_labelled_work(portal):
    """In a session of alice's that has ended, as nohup would."""
    portal.terminal.log_in("alice", PASSWORD)
    work = "sh -c 'echo at wo\"\"rk; exec sleep infinity >/srv/reports/open'"
    portal.terminal.type(f"setsid -f citadel run --secrecy medical -- {work}")
    portal.terminal.expect("at work")
    portal.terminal.log_out()


@pytest.mark.parametrize(
    ("outage", "lease"),
    [("stopped", "lapsed"), ("killed", "live"), ("frozen", "live"), ("frozen", "lapsed")],
)
def test_without_the_monitor(portal, outage, lease):
    leave_labelled_work(portal)
    if lease == "live":
        portal.set_lease(3600)
        assert portal.serves()
    portal.run(["sh", "-ec", OUTAGES[outage]])
    if lease == "lapsed":
        portal.await_lapse()
    assert not portal.status()["ok"]
    assert portal.serves() == (lease == "live")

    portal.terminal.log_in("alice", PASSWORD)
    assert "session-" in succeeds(portal.terminal, "cat /proc/self/cgroup")
    portal.terminal.log_out()
    portal.terminal.log_in("root", PASSWORD)
    use_systemctl(portal.terminal)
    assert not portal.status()["ok"]
    portal.terminal.type("systemctl poweroff")
    portal.await_halt()
