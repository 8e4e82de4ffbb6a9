# SPDX-License-Identifier: Apache-2.0
"""`init`, `status`, `apply` and `policy`, in the guest."""

import json

import pytest

ANOTHER_TAG = "INSERT INTO tags (name, because) VALUES ('it''s new', 'two' || char(10) || 'lines');"


def status(guest, expected):
    result = guest.run("citadel status --json", user="bob", check=False)
    assert result.status == expected, result.stderr
    return json.loads(result.stdout)


def without_lines(tables):
    return {name: [row | {"line": 0} for row in rows] for name, rows in tables.items()}


def serial(site):
    return site.json("citadel status --json")["monitor"]["policy_serial"]


def test_from_no_monitor_to_an_owner_and_back(new_guest):
    guest = new_guest(start_monitor=False)
    state = status(guest, 1)
    assert (state["ok"], state["host"], state["monitor"]) == (False, "unknown", None)
    text = guest.run("citadel status", check=False)
    assert "its keys can be read by root" in text.stdout
    assert "no monitor is connected" in text.stderr
    assert guest.run("citadel init --key /tmp/early", check=False).status == 1
    assert guest.run("test -e /tmp/early", check=False).status == 1

    guest.monitor.start()
    assert "ask as root whether one is waiting" in status(guest, 1)["problem"]
    text = guest.run("citadel status", check=False)
    assert (text.status, "waiting for 'citadel init'" in text.stdout) == (1, True)

    refused = guest.run("citadel init", user="alice", check=False)
    key = "/home/alice/.config/citadel/owner.key"
    assert (refused.status, "Permission denied" in refused.stderr) == (1, True)
    made = json.loads(guest.run(f"citadel init --json --key {key}").stdout)
    assert (made["key_created"], made["provisioned"]) == (True, True)
    content = guest.read(key)
    assert guest.run(f"stat -c %a {key}").stdout == "600\n"
    assert guest.read(key + ".monitor").decode() == f"citadel-monitor-key 1 {made['monitor_key']}\n"

    state = status(guest, 0)
    assert (state["host"], state["keys_readable_by"]) == (guest.monitor.host, "root")
    assert state["monitor"]["owner_key"] == made["owner_key"]
    assert state["kernel"]["monitor_key"] == made["monitor_key"]

    assert "already has this owner" in guest.run(f"citadel init --key {key}").stdout
    assert "already has an owner" in guest.run("citadel init --key /tmp/new", check=False).stderr
    assert guest.run("test -e /tmp/new", check=False).status == 1
    assert guest.read(key) == content

    guest.monitor.stop()
    assert not status(guest, 1)["kernel"]["connected"]


def test_status_names_the_host(site):
    text = site.run("citadel status").stdout
    assert f"{site.guest.monitor.host}; its keys can be read by root" in text
    assert "enforcing" in text
    assert "keys         guarded" in text


def test_apply_counts_the_files_that_it_labels(site):
    site.run("mkdir new && touch new/a new/b", user="root")
    row = f"INSERT INTO paths (path, tag) VALUES ('{site.path}/new', 'payroll');"
    assert "Files: 3 labelled, 2 unchanged, 0 busy, 0 failed." in site.apply(row).stdout
    assert site.tags("new") == [["payroll"]]
    report = site.json("citadel apply --json -", user="root", input=site.policy + row)
    counts = {"changed": 0, "unchanged": 5, "busy": 0, "failed": 0}
    files = {**counts, "links_out": 0, "named_outside": 0}
    assert report == {"serial": serial(site), "files": files}


def test_a_busy_file_fails_apply_with_the_policy_in_force(site):
    row = f"INSERT INTO paths (path, tag) VALUES ('{site.path}/open', 'payroll');"
    before = serial(site)
    with site.spawn("exec 3>open; echo ready; read line") as holder:
        holder.readline()
        result = site.apply(row, status=1)
    assert "1 busy" in result.stdout
    assert "the policy is in force" in result.stderr
    assert serial(site) > before
    assert f"{site.path}/open" in site.run("citadel why -n 8", user="root").stdout
    assert site.tags("open") == [[]]
    site.apply(row)
    assert site.tags("open") == [["payroll"]]


def test_a_bundle_applies_once(site):
    site.run("citadel sign - -o p.bundle", user="root", input=site.policy + ANOTHER_TAG)
    site.run("citadel apply p.bundle", status=1)
    site.run("citadel apply --key /no/key/needed p.bundle", user="root")
    in_force = serial(site)
    assert site.run("citadel apply p.bundle", user="root", status=1).stderr.startswith(
        "citadel: p.bundle: "
    )
    assert serial(site) == in_force


@pytest.mark.parametrize("command", ["apply p.sql", "sign p.sql && citadel apply p.bundle"])
def test_the_monitors_objection_has_the_file_and_line(site, command):
    source = (
        "INSERT INTO tags (name) VALUES ('t');\nINSERT INTO paths VALUES ('/srv/none', 't', '')"
    )
    site.guest.write(f"{site.path}/p.sql", source)
    before = serial(site)
    result = site.run(f"citadel {command}", user="root", status=1)
    assert result.stderr.startswith("p.sql:2: ")
    assert "/srv/none" in result.stderr
    assert serial(site) == before


def test_apply_signs_only_with_the_owners_key_for_the_saved_monitor(site):
    command = "citadel apply --key key -"
    site.guest.write(f"{site.path}/key", f"citadel-owner-key 1 {'11' * 32}\n", mode=0o600)
    result = site.run(command, user="root", input=site.policy, status=1)
    assert "not the key of this monitor's owner" in result.stderr
    site.run("cp ~/.config/citadel/owner.key key", user="root")
    site.run(command, user="root", input=site.policy)
    site.guest.write(f"{site.path}/key.monitor", f"citadel-monitor-key 1 {'11' * 32}\n")
    result = site.run(command, user="root", input=site.policy, status=1)
    assert "not the monitor that key.monitor names" in result.stderr


def test_the_serial_rises_when_the_clock_does_not(new_guest):
    guest = new_guest()
    first = json.loads(guest.run("citadel apply --json -", input=ANOTHER_TAG).stdout)
    guest.run("date -s 2001-01-01")
    second = json.loads(guest.run("citadel apply --json -", input=ANOTHER_TAG).stdout)
    assert second["serial"] == first["serial"] + 1


def test_the_policy_in_force_applies_again_unchanged(site):
    # Enough rows that the bundle goes up and down in several pieces.
    site.apply(f"""{ANOTHER_TAG}
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 300)
        INSERT INTO releases (who, tag, destination, until, because)
        SELECT 'group:bob', 'draft', 'accept:' || i, '2099-01-01', hex(randomblob(150)) FROM n;
    """)
    rows = site.json("citadel policy --json", user="root")
    assert len(rows["releases"]) == 301
    printed = site.run("citadel policy", user="root").stdout
    assert "VALUES ('user:alice', 'medical', 'output');" in printed
    site.run("citadel apply -", user="root", input=printed)
    assert without_lines(site.json("citadel policy --json", user="root")) == without_lines(rows)
    assert not site.run("citadel policy", status=1).stdout
