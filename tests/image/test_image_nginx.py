# SPDX-License-Identifier: Apache-2.0
"""Debian's nginx under `citadel unit` and the example's policy."""

from portal import APT, PID_FILE, URL

# The machine has no network, so this packs the installed nginx again, as a later version.
REPACK = """
set -e; mkdir -p /tmp/nginx/DEBIAN; cd /tmp/nginx
dpkg -L nginx | tar -c --no-recursion -T - 2>/dev/null | tar -x
dpkg -s nginx | grep -v '^Status:' | sed 's/^Version: .*/&+1/' >DEBIAN/control
for script in /var/lib/dpkg/info/nginx.p*; do cp $script DEBIAN/${script##*.}; done
echo >>usr/sbin/nginx; dpkg-deb -Znone --build . /tmp/nginx.deb
"""
LOG = "/var/log/nginx/access.log"
EXTRA = "/etc/nginx/conf.d/extra.conf"


def under_label(portal, command):
    return portal.run(f"citadel run --secrecy medical -- {command}").stdout


def test_master_and_workers_are_labelled(portal):
    master, workers = portal.pid("nginx"), portal.workers()
    assert int(portal.read(PID_FILE)) == master
    assert workers
    for pid, user in ((master, "root"), *((worker, "www-data") for worker in workers)):
        assert portal.run(f"cat /proc/{pid}/status", check=False).status == 1
        assert under_label(portal, f"ps -o user=,comm= {pid}").split() == [user, "nginx"]


def test_the_port_needs_its_release(portal):
    portal.apply("DELETE FROM releases WHERE destination = 'accept:8443';")
    assert not portal.serves()
    portal.apply()
    assert portal.serves()


def test_reload(portal):
    master, workers = portal.pid("nginx"), portal.workers()
    portal.write(EXTRA, "add_header X-Reloaded yes;\n")
    portal.run("systemctl reload nginx")
    portal.until(f"curl -sI {URL} | grep -q X-Reloaded")
    portal.run(["rm", EXTRA])
    assert portal.pid("nginx") == master
    assert portal.workers() - workers


def test_log_rotation(portal):
    portal.run(f"curl -s {URL}?before && logrotate --force /etc/logrotate.conf")
    portal.until(f"curl -s {URL}?after && grep -q after {LOG}")
    assert b"before" in portal.read(f"{LOG}.1")
    assert b"before" not in portal.read(LOG)


def test_stop_start_and_restart(portal):
    portal.run("systemctl stop nginx")
    assert portal.show("nginx", "Result") == "success"
    assert portal.run(["test", "-e", PID_FILE], check=False).status == 1
    assert not portal.serves()
    portal.run("systemctl start nginx")
    master = portal.pid("nginx")
    portal.run("systemctl restart nginx")
    assert portal.pid("nginx") not in (0, master)
    assert portal.serves()


def test_a_mistake_in_the_configuration_reaches_the_journal(portal):
    portal.write(EXTRA, "no_such_directive;\n")
    assert portal.run("systemctl restart nginx", check=False).status == 1
    portal.until("journalctl --boot | grep -q 'unknown directive .no_such_directive'")
    portal.run(f"rm {EXTRA} && systemctl start nginx")


def test_it_survives_an_upgrade(portal):
    def upgrade():
        portal.run(REPACK)
        return portal.run(f"{APT} install /tmp/nginx.deb").stdout

    master = portal.pid("nginx")
    printed = upgrade()
    assert portal.pid("nginx") not in (0, master), printed
    assert portal.serves()

    # If the package may not restart it, apt's hook finds the new program.
    portal.run("printf '#!/bin/sh\\nexit 101\\n' | install /dev/stdin /usr/sbin/policy-rc.d")
    assert "Refreshed the program /usr/sbin/nginx" in upgrade()
    assert portal.serves()
    portal.run("systemctl restart nginx")
    assert portal.serves()
    portal.power_off()


def test_without_refresh_a_new_nginx_needs_the_policy_applied_again(portal):
    portal.apply("DELETE FROM settings WHERE name = 'refresh';")
    portal.run("cp -p /usr/sbin/nginx /usr/sbin/new && mv /usr/sbin/new /usr/sbin/nginx")
    assert portal.serves()
    assert portal.run("systemctl restart nginx", check=False).status == 1
    portal.apply()
    portal.run("systemctl restart nginx")
    assert portal.serves()
