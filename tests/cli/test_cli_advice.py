# SPDX-License-Identifier: Apache-2.0
"""What the CLI says of a policy, held against what the kernel then does. In the shared guest."""

import json
import shlex

IDS = {"alice": 2001, "bob": 2002}
PERMISSIVE = "INSERT INTO settings (name, value) VALUES ('mode', 'permissive');"


def test_offline_verdicts_are_the_kernels(site, citadel, tmp_path):
    site.run("mkdir -m 777 out shut trusted && touch out/f shut/f && chmod 666 */f", user="root")
    rows = f"""
        INSERT INTO paths (path, tag) VALUES ('{site.path}/trusted', 'vetted');
        INSERT INTO grants (who, tag, privilege, automatic)
            VALUES ('group:bob', 'medical', 'add', 1);
        INSERT INTO releases (who, tag, destination, program, until) VALUES
            ('user:alice', 'medical', 'directory:{site.path}/out', NULL, NULL),
            ('user:alice', 'medical', 'directory:{site.path}/shut', NULL, '2001-01-01'),
            ('user:alice', 'medical', 'connect:127.0.0.0/8:4001', '/usr/bin/bash', NULL);
    """
    site.apply(rows)
    numbered = (site.policy + rows).replace(":alice", f":{IDS['alice']}")
    (tmp_path / "p.sql").write_text(numbered.replace(":bob", f":{IDS['bob']}"))
    medical, bash = "--secrecy medical", "--program /usr/bin/bash"
    cases = [
        ("alice", "", "read HERE/records/a", ": <records/a", False),
        ("bob", "", "read HERE/records/a", ": <records/a", True),
        ("alice", medical, "write HERE/out/f", "echo >>out/f", True),
        ("alice", medical, "write HERE/shut/f", "echo >>shut/f", False),
        ("alice", medical, "create HERE/out/new", ": >out/new", True),
        ("alice", "", "create HERE/trusted/new", ": >trusted/new", False),
        ("alice", "--integrity vetted", "create HERE/trusted/new", ": >trusted/new", True),
        ("alice", medical, f"{bash} connect 127.0.0.1:4001", "echo >/dev/udp/127.0.0.1/4001", True),
        (
            "alice",
            medical,
            f"{bash} connect 127.0.0.1:4002",
            "echo >/dev/udp/127.0.0.1/4002",
            False,
        ),
        ("bob", "", "add payroll", "citadel run --secrecy payroll true", False),
    ]
    for user, label, question, command, allowed in cases:
        run = f"citadel run {label} -- " if label else ""
        script = f"{run}bash -c {shlex.quote(command)}"
        result = site.guest.run(script, user=user, cwd=site.path, check=False)
        assert (result.status == 0) == allowed, script
        asked = f"--user {IDS[user]} --group {IDS[user]} {label} {question}"
        words = asked.replace("HERE", site.path).split()
        citadel("why", "--policy=p.sql", *words, status=not allowed)
    site.run("citadel why --user bob read records/a", user="root")
    site.run("citadel why read records/a", user="bob", status=2)


def test_a_narrower_row_is_for_the_program_alone(site):
    site.run("mkdir -m 777 public")
    copy = "citadel run --secrecy medical -- {} records/a public/"
    site.run(copy.format("cp"), status=1)
    ((obstacle,),) = (refusal["obstacles"] for refusal in site.json("citadel why --json"))
    assert obstacle["narrower_row"].endswith(f"'directory:{site.path}/public', '/usr/bin/cp');")
    assert "open to every user" in obstacle["warnings"][0]
    text = site.run("citadel why").stdout
    assert f"narrower row {obstacle['narrower_row']}\n  warning      " in text
    site.apply(obstacle["narrower_row"])
    site.run(copy.format("install"), status=1)
    site.run(copy.format("cp"))


def test_the_rows_of_a_permissive_run_let_it_succeed_when_enforcing(site):
    site.run("mkdir -m 777 out")
    job = "citadel run --secrecy payroll -- bash -ec '{}'"
    talk = job.format("echo said; for n in 1 2 1; do echo >/dev/udp/127.0.0.1/400$n; done")
    save = job.format("echo saved >out/file")
    site.run(talk, status=1)
    site.apply(PERMISSIVE)
    assert site.run(talk).stdout == "said\n"
    site.run(save + " && rm out/file")
    found = site.json("citadel log --rows --json", user="root")["rows"]
    assert [(row["row"].split("'")[5], row["refused"], row["commented_out"]) for row in found] == [
        ("output", 0, False),
        ("connect:127.0.0.1:4001", 0, False),
        ("connect:127.0.0.1:4002", 0, False),
        (f"directory:{site.path}/out", 0, False),
    ]

    rows = site.run("citadel log --rows", user="root").stdout
    site.apply(rows)
    assert site.run(talk).stdout == "said\n"
    site.run(save)
    again = site.run("citadel log --rows --since 1h --tag payroll", user="root").stdout
    for destination in (":4001", ":4002", f"{site.path}/out"):
        assert f"{destination}'" not in again
    site.apply()
    site.run(save, status=1)


def test_a_dry_run_changes_nothing_and_needs_no_key(site):
    site.run("mkdir new")
    changed = f"""{site.policy}
        DELETE FROM releases;
        UPDATE grants SET who = 'user:2001';
        INSERT INTO paths (path, tag) VALUES ('{site.path}/new', 'payroll');
        INSERT INTO settings (name, value) VALUES ('wait_seconds', 9);
    """
    dry_run = "citadel apply --dry-run --key /no/key -"
    before = site.run("citadel policy", user="root").stdout
    report = site.json(f"{dry_run} --json", user="root", input=changed)
    assert [row["table"] for row in report["removed"]] == ["releases"]
    assert [row["table"] for row in report["added"]] == ["paths", "settings"]
    assert report["settings"] == [{"name": "wait_seconds", "from": "5", "to": "9"}]
    assert [path["change"] for path in report["paths"]] == ["again", "new"]
    assert (len(report["warnings"]), report["errors"]) == (1, [])

    spoilt = f"""{changed}
        UPDATE paths SET path = path || '/inner' WHERE tag = 'medical';
        UPDATE tags SET kind = 'integrity' WHERE name = 'draft';
        INSERT INTO paths (path, tag) VALUES ('/srv/none', 'payroll');
    """
    refusals = site.json("citadel status --json", user="root")["kernel"]["refusals"]
    result = site.run(dry_run, user="root", input=spoilt, status=1)
    assert "- INSERT INTO releases" in result.stdout
    assert f"{site.path}/new and all in it would be labelled payroll." in result.stdout
    assert f"{site.path}/records would lose its row" in result.stdout
    assert "'/srv/none' does not exist" in result.stderr
    assert "keeps its kind" in result.stderr
    # It looked at a path inside a labelled directory without being refused.
    after = site.json("citadel status --json", user="root")["kernel"]["refusals"]
    assert after == refusals
    assert site.run("citadel policy", user="root").stdout == before
    assert site.tags("new") == [[]]


def test_a_bundle_is_warned_of_and_refused_as_sql_is(site):
    site.run("mkdir data && ln -s data link", user="root")
    source = f"{site.policy} INSERT INTO paths (path, tag) VALUES ('{site.path}/link', 'payroll');"
    site.run("citadel sign - -o p.bundle", user="root", input=source)
    site.run("citadel apply --dry-run p.bundle", user="root")
    elsewhere = "citadel apply --state data"
    assert "lock out" in site.run(f"{elsewhere} p.bundle", user="root", status=1).stderr
    assert "lock out" in site.run(f"{elsewhere} -", user="root", input=source, status=1).stderr
    assert "warning: 'anywhere'" in site.run("citadel apply p.bundle", user="root").stderr
    assert "no newer" in site.run("citadel apply --dry-run p.bundle", user="root", status=1).stderr


def test_flows_in_force_lists_a_creator_whom_no_row_shows(site):
    family = f"INSERT INTO tags (name) VALUES ('{site.path}/*');"
    create = (
        f"INSERT INTO grants (who, tag, privilege) VALUES ('user:bob', '{site.path}/*', 'create')"
    )
    site.apply(family + create)
    site.run(f"citadel tag create {site.path}/a {site.path}/b", user="bob")
    site.apply(family)
    asked = f"citadel flows --json --tag '{site.path}/*' --tag {site.path}/a --tag {site.path}/c"
    report = json.loads(site.run(asked, user="root").stdout)
    creator = [("creator", "user:bob")]
    assert [[(way["kind"], way["who"]) for way in tag["ways"]] for tag in report["tags"]] == [
        creator,
        creator,
        [],
    ]
    assert "user:bob" not in site.run("citadel flows").stdout
