# SPDX-License-Identifier: Apache-2.0
"""Upgrading and removing the package."""

import re
import signal
import subprocess

import pytest
from portal import APT, RECORDS, URL

# Until it is interrupted. wrk takes 8 MB for each second of its time-out.
LOAD = f"exec wrk --threads=1 --connections=4 --duration=1h --timeout=30s {URL}?load"
PRECIOUS = "sha256sum /var/lib/citadel/key /root/.config/citadel/owner.key"


@pytest.fixture
def next_version(packages, tmp_path):
    """The same files and scripts, under a later version."""
    tree, package = tmp_path / "tree", tmp_path / "next.deb"
    subprocess.run(["dpkg-deb", "--raw-extract", packages["citadel-ifc"], tree], check=True)
    control = tree / "DEBIAN/control"
    control.write_text(re.sub(r"^Version: .*", r"\g<0>+next", control.read_text(), flags=re.M))
    subprocess.run(["dpkg-deb", "--root-owner-group", "--build", tree, package], check=True)
    return package.read_bytes()


def lapses(portal):
    return portal.console.text().count("the lease has lapsed")


def test_an_upgrade_under_load_fails_no_request(portal, next_version):
    portal.write("/opt/next.deb", next_version)
    # An emulator on a busy host can be a hundred times slower than a machine.
    portal.set_lease(120)
    monitor, nginx = portal.pid("citadel-monitor"), portal.pid("nginx")
    gateway, lapsed = portal.pid("citadel-gateway"), lapses(portal)

    with portal.spawn(LOAD) as load:
        portal.until("grep -q load /var/log/nginx/access.log")
        # However long apt takes between these two steps, the old monitor serves meanwhile.
        portal.run("dpkg --unpack /opt/next.deb && citadel status")
        assert portal.pid("citadel-monitor") == monitor
        portal.run("dpkg --configure citadel-ifc && systemctl start citadel-online")
        load.kill(signal.SIGINT)
        report = load.wait().check().stdout
    print(report)

    assert int(re.search(r"(\d+) requests in", report)[1]) > 0
    assert "Socket errors" not in report
    assert "Non-2xx" not in report
    assert lapses(portal) == lapsed
    assert portal.run("dpkg-query --show citadel-ifc").stdout.endswith("+next\n")
    assert portal.pid("citadel-monitor") not in (0, monitor)
    assert portal.pid("citadel-gateway") not in (0, gateway)
    assert portal.pid("nginx") == nginx
    portal.power_off()


def test_the_same_load_notices_a_monitor_that_stays_away(portal):
    with portal.spawn(LOAD) as load:
        portal.run("systemctl stop citadel-monitor")
        portal.await_lapse()
        portal.run("systemctl start citadel-online")
        assert portal.serves()
        load.kill(signal.SIGINT)
        assert re.search("Socket errors|Non-2xx", load.wait().check().stdout)


def test_removal_warns_and_destroys_nothing(portal):
    precious, before = portal.run(PRECIOUS).stdout, portal.status()["monitor"]
    for verb in ("remove", "purge"):
        said = portal.run(f"{APT} {verb} citadel-ifc 2>&1").stdout
        assert "labels on files remain" in said
        assert "/var/lib/citadel" in said
        assert portal.run(PRECIOUS).stdout == precious
    assert portal.run("command -v citadel || pgrep ^citadel-", check=False).status == 1
    assert "Permission denied" in portal.run(["cat", RECORDS], check=False).stderr

    portal.shut_down("reboot")
    portal.start()
    failed = portal.run("systemctl --failed --plain --no-legend").stdout.splitlines()
    assert [line.split()[0] for line in failed] == ["nginx.service"]
    assert not portal.serves()
    assert "Permission denied" in portal.run(["cat", RECORDS], check=False).stderr

    portal.run(f"{APT} install /opt/packages/citadel-ifc_*.deb && systemctl start nginx")
    assert portal.status()["monitor"]["policy_hash"] == before["policy_hash"]
    assert portal.serves()
    assert portal.alice_reads()
