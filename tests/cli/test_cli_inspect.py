# SPDX-License-Identifier: Apache-2.0
"""What `citadel ps` shows of processes, what `citadel status` finds among files, and progress."""

import os
import re

import pytest

WAIT = ["sh", "-c", "echo $$ && exec sleep 1000"]
QUICK_BUDGET = 20_000


def started(process):
    return int(process.readline())


def listed(site, pid, prefix=(), **options):
    found = site.json([*prefix, "citadel", "ps", "--json"], **options)
    return next((each for each in found if each["pid"] == pid), None)


def test_ps_lists_labelled_processes(site):
    run = ["citadel", "run", "--secrecy", "medical", "--"]
    with site.spawn([*run, *WAIT]) as labelled, site.spawn(WAIT) as plain:
        pid, plain_pid = started(labelled), started(plain)
        outside, inside = listed(site, pid), listed(site, pid, run)
        assert outside["label"] == inside["label"] == {"secrecy": ["medical"], "integrity": []}
        assert (outside["user"], outside["command"], outside["first_label"]) == (
            "alice",
            None,
            True,
        )
        assert (inside["command"] in ("sh", "sleep"), inside["first_label"]) == (True, False)
        assert re.search(
            rf"{pid} +alice +secrecy=medical\* +\(secret\)", site.run("citadel ps").stdout
        )

        assert listed(site, pid, user="bob")["label"] is None
        assert listed(site, plain_pid) is None
        for which in ("--all", plain_pid):
            text = site.run(f"citadel ps {which}").stdout
            assert re.search(rf"{plain_pid} +alice +unlabelled +(sh|sleep)", text)
    assert "no process 4000000" in site.run("citadel ps 4000000", status=1).stderr
    assert "not a process id" in site.run("citadel ps nginx", status=2).stderr


def test_a_later_label_is_as_secret_as_the_process(site):
    site.apply("INSERT INTO releases (who, tag, destination) VALUES ('anyone', 'draft', 'output');")
    outer, inner = (["citadel", "run", "--secrecy", tag, "--"] for tag in ("medical", "draft"))
    with site.spawn([*outer, *inner, *WAIT]) as process:
        pid = started(process)
        for prefix in ((), outer):
            assert listed(site, pid, prefix)["label"]["secrecy"] == ["medical"]
        for view in (listed(site, pid, [*outer, *inner]), listed(site, pid, user="root")):
            assert view["label"]["secrecy"] == ["draft", "medical"]


def survey(site, *options):
    return site.json(["citadel", "status", "--json", *options], user="root")["files"]


def findings(site, *options):
    found = survey(site, *options)["findings"]
    return [(f["finding"], f["path"].removeprefix(f"{site.path}/"), f["files"]) for f in found]


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ("echo >>tool", "tool"),
        ("cp tool new && mv new tool", "tool"),
        ("rm tool", "tool"),
        ("mv out old && mkdir out", "out"),
    ],
)
def test_status_finds_what_was_replaced(site, change, path):
    site.run("cp /bin/true tool && mkdir out")
    rows = f"""INSERT INTO releases (who, program, tag, destination)
        VALUES ('user:alice', '{site.path}/tool', 'medical', 'directory:{site.path}/out');"""
    site.apply(rows)
    site.run("touch tool")
    assert findings(site) == []
    site.run("citadel status --check", user="root")
    assert "needs root" in site.run("citadel status --check", status=1).stderr
    site.run(change)
    site.run("citadel status --check", user="root", status=1)
    assert findings(site) == [("replaced", path, 1)]
    assert f"{site.path}/{path} has been" in site.run("citadel status", user="root").stdout


def test_status_finds_files_without_their_label(site):
    rows = f"INSERT INTO paths (path, tag) VALUES ('{site.path}/wages', 'payroll');"
    site.run("mkdir -p wages/deep && touch wages/idle wages/deep/held")
    with site.spawn("exec 3<wages/deep/held && echo 1 && exec sleep 1000") as holder:
        started(holder)
        assert "1 busy" in site.apply(rows, status=1).stdout
        before = site.json("citadel status --json", user="root")
        assert findings(site) == [("unlabelled", "wages", 1)]
        text = site.run("citadel status", user="root").stdout
        assert f"1 file under {site.path}/wages lacks its label" in text
        assert "held" not in text
        after = site.json("citadel status --json", user="root")
        for part, counter in (("kernel", "refusals"), ("monitor", "store_version")):
            assert before[part][counter] == after[part][counter]
    assert findings(site) == [("unlabelled", "wages", 1)]
    site.apply(rows)
    assert survey(site) == {"looked_at": 6, "complete": True, "trouble": None, "findings": []}
    assert site.json("citadel status --json")["files"] is None


def test_a_large_tree(site):
    """It is on a tmpfs, which is quick to fill."""
    many = f"/dev/shm/{site.path.rpartition('/')[2]}"
    fill = f"mkdir {many} && cd {many} && seq {QUICK_BUDGET} | xargs touch"
    site.run(fill, timeout=300)
    try:
        site.apply(f"INSERT INTO paths (path, tag) VALUES ('{many}', 'draft');", timeout=300)
        assert not survey(site)["complete"]
        whole = survey(site, "--all-files")
        assert (whole["complete"], whole["looked_at"]) == (True, QUICK_BUDGET + 3)
    finally:
        site.apply()
        site.run(f"citadel run --secrecy draft -- find {many} -mindepth 1 -delete", timeout=300)


def test_progress_is_shown_while_labelling_lasts(site):
    """The walk waits for as long as the file system is frozen."""
    site.run("mkdir tree && touch tree/a")
    site.guest.run("fsfreeze --freeze /srv")
    try:
        labelling = site.spawn(
            "citadel label -r --add draft tree", terminal=os.terminal_size((80, 24))
        )
        labelling.read_until("citadel: files so far: 1")
    finally:
        site.guest.run("fsfreeze --unfreeze /srv")
    assert labelling.wait().status == 0
    assert site.tags("tree/a") == [["draft"]]


def test_status_tells_why_there_is_no_device(site, new_guest):
    hidden = "mount -t tmpfs none /dev && citadel status"
    assert (
        "pass /dev/citadel"
        in site.run(["unshare", "-m", "sh", "-c", hidden], user="root", status=1).stderr
    )
    assert "built in but off" in new_guest(lsm="").run("citadel status", check=False).stderr
