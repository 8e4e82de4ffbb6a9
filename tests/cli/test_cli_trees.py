# SPDX-License-Identifier: Apache-2.0
"""What labelling a tree leaves out: closed folders, links, other names, and an apply cut short."""

import json
import time

import pytest

LINKS = """
    mkdir -p tree/sub && touch outside tree/a tree/sub/b &&
    ln -s a tree/in1 && ln -s ../a tree/sub/in2 && ln -s "$PWD/tree/sub/b" tree/in3 &&
    ln -s .. tree/sub/in4 && ln tree/a tree/sub/twin &&
    ln -s ../outside tree/hush1 && ln -s "$PWD/outside" tree/sub/hush2 &&
    ln -s "$PWD/tree2" tree/hush3 && ln -s sub/in4/../outside tree/hush4 &&
    ln outside tree/hush5 && ln outside tree/sub/hush6
"""
LEAVING = "4 symbolic links lead out of "
SHARED = "1 file also has a name outside "


def paths_row(path, tag="draft"):
    return f"INSERT INTO paths (path, tag) VALUES ('{path}', '{tag}');"


def findings(site, *options):
    found = site.json(["citadel", "status", "--json", *options], user="root")["files"]["findings"]
    return [(f["finding"], f["path"].removeprefix(f"{site.path}/"), f["files"]) for f in found]


def test_a_folder_that_may_not_be_entered_is_counted(site):
    site.run("mkdir -p top/closed && touch top/a top/closed/b", user="bob")
    grant = "INSERT INTO grants (who, tag, privilege) VALUES ('user:bob', '{}', 'add');".format
    rows = paths_row(f"{site.path}/top/closed", "payroll") + grant("draft")
    site.apply(rows)
    command = "citadel label -r --json --add draft top"
    result = site.run(command, user="bob", status=1)
    assert json.loads(result.stdout)[0]["failed"] == 1
    assert "closed" not in result.stderr
    site.apply(rows + grant("payroll"))
    assert site.json(command, user="bob")[0]["changed"] == 1


def test_label_reports_links_and_other_names(site):
    site.run(LINKS)
    preview = site.run("citadel label -r --dry-run --add draft tree").stderr
    assert f"{site.path}/tree/hush1" in site.run("citadel why -n 8").stdout
    assert site.tags("tree", "outside") == [[], []]
    result = site.run("citadel label -r --json --add draft tree")
    for text in (preview, result.stderr):
        assert LEAVING in text
        assert SHARED in text
        assert "hush" not in text
    (counts,) = json.loads(result.stdout)
    assert (counts["links_out"], counts["named_outside"]) == (4, 1)
    assert site.tags("outside") == [["draft"]]
    site.run("citadel run --secrecy draft -- rm tree/hush1 tree/hush3 tree/hush4 tree/hush5")
    site.run("citadel run --secrecy draft -- rm tree/sub/hush2 tree/sub/hush6")
    assert not site.run("citadel label -r --add draft tree").stderr


def test_the_names_of_links_are_as_secret_as_their_folder(site):
    site.run(LINKS)
    site.run("citadel label -r --add payroll tree")
    assert "hush" not in site.run("citadel why -n 8 2>&1 || true").stdout
    site.apply("INSERT INTO releases (who, tag, destination) VALUES ('anyone','payroll','output');")
    named = site.run("citadel run --secrecy payroll -- citadel why -n 8").stdout
    assert f"{site.path}/tree/hush1" in named
    assert "tree/hush5" in named or "tree/sub/hush6" in named
    assert "twin" not in named


def test_apply_and_status_report_links_and_other_names(site):
    site.run(LINKS)
    row = paths_row(f"{site.path}/tree")

    def dry_run():
        return site.run("citadel apply --dry-run -", user="root", input=site.policy + row).stdout

    texts = [dry_run()]
    assert site.tags("tree", "outside") == [[], []]
    site.run("citadel status --check", user="root")
    texts += [site.apply(row).stderr, dry_run(), site.run("citadel status", user="root").stdout]
    for text in texts:
        assert LEAVING in text
        assert SHARED in text
        assert "hush" not in text
    assert findings(site) == [("links_out", "tree", 4), ("named_outside", "tree", 1)]
    site.run("citadel status --check", user="root", status=1)


@pytest.mark.parametrize("end", ["monitor", "power"])
def test_an_apply_that_was_cut_short_is_remembered(own_site, end):
    """One tree is labelled, the next waits on a frozen file system, and the last is not reached."""
    site, guest = own_site, own_site.guest
    trees = first, _, last = f"/dev/shm/{end}", f"{site.path}/frozen-{end}", f"{site.path}/{end}"
    site.run(f"mkdir {' '.join(trees)} && touch {last}/a && fsfreeze -f /srv", user="root")
    with site.spawn("citadel apply -", user="root") as command:
        command.write(site.policy + "".join(map(paths_row, trees)))
        command.close_stdin()
        deadline = time.monotonic() + 120
        while site.tags(first) != [["draft"]]:
            assert time.monotonic() < deadline
        if end == "monitor":
            guest.monitor.kill()
            guest.monitor.start()
            site.run("fsfreeze -u /srv", user="root")
            assert command.wait().status == 1
    if end == "power":
        guest.power_off()
        guest.boot()
    assert site.tags(last) == [[]]
    assert ("unfinished", end, 0) in findings(site)
    assert f"did not finish labelling {last}" in site.run("citadel status", user="root").stdout
    site.run("citadel status --check", user="root", status=1)
    site.apply(paths_row(last))
    assert site.tags(f"{last}/a") == [["draft"]]
    site.run("citadel status --check", user="root")
