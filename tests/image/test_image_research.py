# SPDX-License-Identifier: Apache-2.0
"""Follows docs/research.md on a Debian of its own. The people in it log in through OpenSSH."""

import re
import shutil

import pytest
import tutorial
from portal import Portal

from citadel_vm import debian
from citadel_vm.host import CHECKOUT

SSH = ("ssh", "-q", "-o", "StrictHostKeyChecking=accept-new")
QUERY = "citadel run --secrecy medical -- psql records -Atc 'SELECT * FROM patients'"
AS_POSTGRES = "cd / && runuser -u postgres -- citadel run --secrecy medical --"


class Server(Portal):
    def admit(self, name):
        self.run(f"install -D -m 644 .ssh/id_ed25519.pub /home/{name}/.ssh/authorized_keys")

    def ssh(self, name, command, terminal="-tt"):
        # Nobody is there to answer a pager.
        command = f"export PAGER=cat; {command}"
        return self.run([*SSH, terminal, f"{name}@127.0.0.1", command], check=False)

    def follow(self, steps):
        submission = ""
        for step in steps:
            if step.user == "root":
                tutorial.follow(self, [step])
                continue
            self.admit(step.user)
            result = self.ssh(step.user, f"id={submission}; {step.command}")
            print(f"{step.user}: {step.command}{result.stdout}", end="")
            step.judge(result.status, result.stdout)
            if step.command.startswith("citadel submit"):
                submission = result.stdout.strip()


@pytest.fixture
def server(main_package, kernel_image, tmp_path):
    base = debian.base_disk("research", ("openssh-client", "openssh-server", "postgresql"))
    machine = Server(tmp_path)
    try:
        machine.set_up(kernel_image, main_package, base)
        machine.run("echo auto | tee /etc/postgresql/*/main/start.conf && systemctl daemon-reload")
        machine.run("systemctl start postgresql@$(ls /etc/postgresql)-main")
        machine.run("ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519")
        yield machine
        machine.console.check()
    finally:
        machine.power_off()
        shutil.rmtree(tmp_path)


def test_the_research_environment(server, kernel_image):
    page = (CHECKOUT / "docs/research.md").read_text()
    server.follow(tutorial.parse(page))

    without_terminal = server.ssh("alice", QUERY, "-T")
    assert without_terminal.status != 0
    assert tutorial.SECRET not in without_terminal.stdout + without_terminal.stderr
    for path, status in (("/srv/work/counts.csv", 1), ("/srv/public/counts/counts.csv", 0)):
        fetch = ["scp", *SSH[1:], f"alice@127.0.0.1:{path}", "fetched"]
        assert server.run(fetch, check=False).status == status

    server.shut_down("reboot")
    server.start_from(kernel_image)
    assert server.show("research-backup.timer", "SubState") == "waiting"
    server.until(f"{AS_POSTGRES} pg_isready -q")
    assert tutorial.SECRET in server.ssh("alice", QUERY).stdout
    server.run("systemctl start research-backup")

    # With the database gone, the dump fails, and the last archive brings the records back.
    archive = server.run("cksum /var/backups/research.age").stdout
    server.run(f"{AS_POSTGRES} sh -c 'dropdb records && dropuser alice'")
    assert server.run("systemctl start research-backup", check=False).status == 1
    assert server.run("cksum /var/backups/research.age").stdout == archive
    server.run(f"{AS_POSTGRES} grep -q 'does not exist' /srv/dumps/errors")
    server.run(f"{AS_POSTGRES} find /srv/dumps -mindepth 1 -delete")
    server.run("citadel restore --only /srv/dumps /var/backups/research.age /srv/dumps")
    for command in re.findall(r"`((?:psql|pg_restore) [^`]*/srv/dumps/[^`]*)`", page):
        server.run(f"{AS_POSTGRES} sh -c '{command} >/srv/dumps/errors 2>&1'")
    assert tutorial.SECRET in server.ssh("alice", QUERY).stdout
    assert tutorial.SECRET not in server.run("journalctl").stdout
