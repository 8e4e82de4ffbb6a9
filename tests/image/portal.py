# SPDX-License-Identifier: Apache-2.0
"""The machine as the tutorial leaves it: Citadel installed, and nginx serving the records."""

import json

from tutorial import SECRET

from citadel_vm import debian
from citadel_vm.machine import Machine

RECORDS = "/srv/records/patients.csv"
URL = "http://127.0.0.1:8443/patients.csv"
PID_FILE = "/run/nginx.pid"
PASSWORD = "for the tests"
APT = "DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes"


class Portal(Machine):
    release = None  # of the packaged kernel

    def start(self, *arguments):
        """Boot the packaged kernel, and return systemd's word for how that went."""
        self.boot_installed(self.release, *arguments)
        return self.state()

    def start_from(self, kernel_image):
        """Boot the guest's kernel instead, with Citadel."""
        self.boot(kernel_image, "lsm=lockdown,citadel")
        assert self.state() == "running", self.run("systemctl --failed").stdout

    def set_up(self, kernel_image, package, base=None):
        """Start a new disk on the guest's kernel, with the package installed and a new store."""
        debian.new_disk(self.disk, base)
        self.start_from(kernel_image)
        self.write(f"/opt/{package.name}", package.read_bytes())
        self.run(f"{APT} install /opt/{package.name}")
        self.until("citadel status | grep -q \"waiting for 'citadel init'\"")
        self.run("citadel init")

    def state(self):
        return self.run("systemctl is-system-running --wait", check=False).stdout.strip()

    def show(self, unit, name):
        return self.run(["systemctl", "show", "--value", "--property", name, unit]).stdout.strip()

    def pid(self, unit):
        """Debian 13's systemd does not know which process is a labelled nginx's master."""
        main = int(self.show(unit, "MainPID"))
        if not main and unit == "nginx" and self.show(unit, "SubState") == "running":
            return int(self.read(PID_FILE))
        return main

    def process_status(self, unit):
        """The fields of /proc/PID/status for the unit's main process."""
        lines = self.read(f"/proc/{self.pid(unit)}/status").decode().splitlines()
        return dict(line.split(":\t", 1) for line in lines)

    def workers(self, unit="nginx"):
        """By the cgroup, since nothing else about a labelled process can be seen."""
        pids = self.run(f"cat /sys/fs/cgroup/system.slice/{unit}.service/cgroup.procs").stdout
        return set(map(int, pids.split())) - {self.pid(unit)}

    def until(self, condition):
        self.run(f"until {condition}; do sleep 0.5; done")

    def status(self):
        return json.loads(self.run("citadel status --json", check=False).stdout)

    def await_lapse(self):
        self.until("citadel status 2>&1 | grep -q '^lease *lapsed'")

    def await_journal(self, text, program="citadel-monitor"):
        self.until(f'journalctl --boot --identifier={program} | grep -qF "{text}"')

    def serves(self):
        return SECRET in self.run(["curl", "--silent", "--max-time", 120, URL], check=False).stdout

    def alice_reads(self):
        command = f"citadel run --secrecy medical -- cat {RECORDS}"
        return SECRET in self.run(command, user="alice", check=False).stdout

    def set_lease(self, seconds):
        self.apply(f"INSERT INTO settings (name, value) VALUES ('lease_seconds', {seconds});")

    def apply(self, more=""):
        """The tutorial's policy, and then more SQL."""
        self.run("cat policy.sql - | citadel apply -", input=more)


def succeeds(terminal, command):
    shown = terminal.run(f"{command}; echo status=$?")
    assert "status=0" in shown, shown
    return shown


def use_systemctl(terminal):
    assert "(running)" in succeeds(terminal, "systemctl --no-pager --lines=0 status nginx")
    succeeds(terminal, "systemctl daemon-reload")
    succeeds(terminal, "systemd-run --unit=other --property=StandardOutput=null sleep infinity")
    succeeds(terminal, "systemctl restart other && systemctl stop other")
