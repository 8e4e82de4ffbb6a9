# SPDX-License-Identifier: Apache-2.0
"""citadel-monitor.service, and waiting for it."""

import pytest

SETTINGS = "/etc/default/citadel-monitor"


def test_the_monitor_is_sandboxed_and_heard(portal):
    status = portal.read(f"/proc/{portal.pid('citadel-monitor')}/status").decode()
    fields = dict(line.split(":\t", 1) for line in status.splitlines())
    assert fields["Name"] == "citadel-monitor"
    assert (int(fields["CapBnd"], 16), fields["NoNewPrivs"], fields["Seccomp"]) == (0, "1", "2")
    portal.await_journal("ready (host: native)")


def test_a_killed_monitor_is_restarted_and_nginx_is_not(portal):
    monitor, nginx = portal.pid("citadel-monitor"), portal.pid("nginx")
    portal.run(f"kill -KILL {monitor}")
    portal.until(f"[ ! -e /proc/{monitor} ] && citadel status")
    assert portal.pid("citadel-monitor") != monitor
    assert portal.pid("nginx") == nginx
    assert portal.serves()


def test_a_dependent_unit_waits_until_the_monitor_answers(portal):
    portal.run("systemctl stop nginx && systemctl kill --signal=STOP citadel-monitor")
    portal.run("systemctl start --no-block nginx")
    portal.await_lapse()
    assert portal.show("citadel-online", "ActiveState") == "activating"
    assert portal.show("nginx", "ActiveState") == "inactive"
    portal.run("systemctl kill --signal=CONT citadel-monitor")
    portal.until("systemctl is-active nginx")
    assert portal.serves()


def test_nothing_waits_for_a_locked_monitor(portal):
    portal.run("rm /var/lib/citadel/key && systemctl restart citadel-monitor")
    assert portal.run("systemctl start citadel-online", check=False).status == 1
    assert portal.show("citadel-online", "Result") == "exit-code"
    portal.await_journal("citadel recover", "wait-for-monitor")
    portal.run("citadel recover && systemctl start citadel-online")


@pytest.mark.parametrize(
    ("host", "complaint"),
    [("gramine-sgx", "gramine-sgx is not installed"), ("sgx", "CITADEL_HOST is 'sgx'")],
)
def test_a_host_that_cannot_start_has_no_stand_in(portal, host, complaint):
    portal.run(f"echo CITADEL_HOST={host} >>{SETTINGS} && systemctl restart citadel-monitor")
    assert portal.run("systemctl start citadel-online", check=False).status == 1
    assert portal.show("citadel-online", "Result") == "exit-code"
    portal.await_journal(complaint)
    assert not portal.status()["kernel"]["connected"]
    portal.run(f"sed -i '$d' {SETTINGS} && systemctl start citadel-online")


def test_a_store_made_under_sgx_is_not_opened_natively(portal):
    portal.run("touch /var/lib/citadel/key.sgx && systemctl restart citadel-monitor")
    portal.await_journal("the store was made under SGX")
    assert not portal.status()["kernel"]["connected"]
    portal.run("rm /var/lib/citadel/key.sgx && systemctl start citadel-online")
