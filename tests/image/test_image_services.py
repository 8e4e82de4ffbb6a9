# SPDX-License-Identifier: Apache-2.0
"""`citadel unit` for other services than nginx, and --isolate as the package installs it."""

import re
from dataclasses import replace

import tutorial

from citadel_vm.host import CHECKOUT

QUERY = "psql -Atc 'select 6 * 7'"
RUN = "citadel run --secrecy medical"
NOTIFYING = r"""
[Service]
Type=notify
User=alice
WatchdogSec=5
ExecStartPre=+touch /run/prepared
ExecStart=sh -c 'echo "%N $$0" >/srv/reports/unit; \
# a comment
    exec sleep infinity' "a b"
"""


def test_postgresql_as_the_manual_sets_it_up(portal):
    (version,) = portal.run("ls /etc/postgresql").stdout.split()
    cluster = f"postgresql@{version}-main"
    log_file = f"/var/log/postgresql/postgresql-{version}-main.log"
    portal.run(f"echo auto >/etc/postgresql/{version}/main/start.conf; systemctl daemon-reload")
    (block,) = re.findall(
        r"```console\n.*?```\n", (CHECKOUT / "docs/programs.md").read_text(), re.S
    )
    # Each step has a shell of its own, and needs the variable that the first one sets.
    first, *rest = tutorial.parse(block)
    tutorial.follow(portal, [replace(step, command=first.command + step.command) for step in rest])
    for _ in ("before a reboot", "after it"):
        portal.until(f"systemctl is-active {cluster}")
        portal.until(f"runuser -u postgres -- {RUN} -- pg_isready")
        assert portal.run(f"{RUN} -- {QUERY}", user="postgres", cwd="/").stdout == "42\n"
        for command in (QUERY, f"{QUERY} -h 127.0.0.1"):
            assert portal.run(command, user="postgres", cwd="/", check=False).status == 2
        portal.run(f"systemctl reload {cluster} && systemctl stop {cluster}")
        assert portal.show(cluster, "Result") == "success"
        log = portal.run(f"{RUN} -- tail -n 1 {log_file}").stdout
        assert "database system is shut down" in log
        portal.shut_down("reboot")
        assert portal.start() == "running", portal.run("systemctl --failed").stdout
    portal.power_off()


def test_a_service_that_notifies(portal):
    portal.write("/etc/systemd/system/own.service", NOTIFYING)
    portal.run("systemctl daemon-reload")
    for _ in range(2):
        portal.run("citadel unit --secrecy medical --isolate own")
    assert portal.run("citadel unit --secrecy medical --print own").stdout.count(" run ") == 1
    shared = portal.run("citadel unit --secrecy medical --isolate --network db --print own")
    assert "--isolate --network db -- " in shared.stdout
    assert portal.run("citadel unit --isolate --network 'a\nb' own", check=False).status == 2
    portal.run("systemctl start own && test -e /run/prepared")
    portal.until(f"{RUN} -- grep -qx 'own a b' /srv/reports/unit")
    assert "in own.service" in portal.run("citadel ps").stdout
    portal.run("systemctl stop own && citadel unit --remove own")
    assert portal.show("own", "Type") == "notify"
    assert portal.run("citadel unit --secrecy medical no-such", check=False).status == 1


def test_a_folder_in_run_is_found_again_at_boot(portal):
    portal.write("/etc/tmpfiles.d/own.conf", "d /run/own 0755 alice\n")
    portal.run("systemd-tmpfiles --create own.conf")
    portal.apply("INSERT INTO paths (path, tag) VALUES ('/run/own', 'medical');")
    portal.run("systemctl disable nginx")
    portal.shut_down("reboot")
    assert portal.start() == "running"
    portal.until("citadel ls /run/own | grep -q medical")
    portal.power_off()
