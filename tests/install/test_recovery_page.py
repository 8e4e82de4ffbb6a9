# SPDX-License-Identifier: Apache-2.0
"""Follows docs/recovery.md from one machine to another, which gets only the three backups."""

import re

import tutorial

from citadel_vm.host import CHECKOUT

CARRIED = ("/mnt/owner.tar", "/var/backups/store.tar", "/var/backups/records.age")
POLICY = """
INSERT INTO tags (name) VALUES ('medical');
INSERT INTO paths (path, tag) VALUES ('/srv/records', 'medical');
INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'medical', 'add');
INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'medical', 'output');
"""
# These guests have no systemd.
SYSTEMCTL = '#!/bin/sh\n[ "$2" = citadel-monitor ] && exec monitorctl "$1"\n'


def steps_of(heading):
    page = (CHECKOUT / "docs/recovery.md").read_text()
    return tutorial.parse(re.search(rf"^## {heading}\n(.*?)^## ", page, re.M | re.S)[1])


def prepare(guest):
    guest.run("mount -t tmpfs none /mnt && mount -t tmpfs none /var/backups")
    guest.write("/run/systemctl", SYSTEMCTL, mode=0o755)
    guest.run("mount --bind /run/systemctl /usr/bin/systemctl")
    return guest


def monitor_key(guest):
    return re.search(r"^monitor key +(\w+)", guest.run("citadel status").stdout, re.M)[1]


def test_from_a_dead_machine_to_a_working_one(new_guest):
    old = prepare(new_guest())
    old.run(f"mkdir /srv/records && echo {tutorial.SECRET},asthma >/srv/records/patients.csv")
    old.write("/root/policy.sql", POLICY)
    old.run("citadel apply /root/policy.sql && citadel log --verify")
    tutorial.follow(old, steps_of("Backup"))
    key = monitor_key(old)
    carried = {path: old.run(["base64", path]).stdout for path in CARRIED}
    assert (
        old.run(["grep", "-e", tutorial.SECRET, "-e", "medical", *CARRIED], check=False).status == 1
    )
    old.power_off()

    new = prepare(new_guest(start_monitor=False))
    new.monitor.start()
    for path, content in carried.items():
        new.run(f"base64 -d >{path}", input=content)
    tutorial.follow(new, steps_of("On a new machine"))
    assert monitor_key(new) == key
    assert "/root/policy.sql is in force" in new.run("citadel log --kind policy").stdout
    new.monitor.stop()
    new.monitor.start()
    new.run("citadel backup /srv/records -o /srv/next.age")
