# SPDX-License-Identifier: Apache-2.0
"""citadel-monitor.service, and waiting for it."""

import io
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from citadel_vm import build

SETTINGS = "/etc/default/citadel-monitor"


def test_the_monitor_is_sandboxed_and_heard(portal):
    fields = portal.process_status("citadel-monitor")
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


def with_gramine(enclave):
    """An archive of the enclave's folder, and of the files that it and Gramine's command name."""
    command = Path(shutil.which("gramine-direct"))
    named = re.findall(r"^\w+=['\"]?(/[^'\"\s]+)", command.read_text(), re.M)
    named += re.findall(r'"file:(/[^"]+)"', (enclave / "citadel-monitor.manifest").read_text())
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        tar.add(enclave, "opt/citadel-monitor")
        tar.add(command, "usr/local/bin/gramine-direct")
        for path in filter(Path.is_file, map(Path, set(named))):
            tar.add(path)
    return archive.getvalue()


@pytest.mark.skipif(not shutil.which("gramine-direct"), reason="Gramine is not on PATH")
def test_gramine_runs_in_the_sandbox_and_takes_over_the_store(portal, build_dir):
    build.make("manifest")
    portal.run("tar --extract --directory=/", input=with_gramine(build_dir / "gramine"))
    portal.run(f"echo CITADEL_HOST=gramine-direct >>{SETTINGS}")
    portal.run("systemctl restart citadel-monitor && systemctl start citadel-online")
    portal.await_journal("ready (host: gramine-direct)")
    portal.apply()
    assert portal.serves()
    assert portal.alice_reads()
    portal.run("systemctl stop citadel-monitor")
    assert portal.show("citadel-monitor", "Result") == "success"
    portal.power_off()


def test_a_store_made_under_sgx_is_not_opened_natively(portal):
    portal.run("touch /var/lib/citadel/key.sgx && systemctl restart citadel-monitor")
    portal.await_journal("the store was made under SGX")
    assert not portal.status()["kernel"]["connected"]
    portal.run("rm /var/lib/citadel/key.sgx && systemctl start citadel-online")
