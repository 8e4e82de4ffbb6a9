# SPDX-License-Identifier: Apache-2.0
"""`citadel ls` and `citadel label`, in the guest."""

import json
import re

import pytest


def test_ls_shows_each_file_and_a_directory_itself(site):
    site.run("touch plain both && citadel label --add vetted --add payroll --add draft both")
    result = site.run("citadel ls records missing plain both", user="bob", status=1)
    assert [line.split() for line in result.stdout.splitlines()] == [
        ["secrecy=medical", "records"],
        ["unlabelled", "plain"],
        ["secrecy=draft,payroll", "integrity=vetted", "both"],
    ]
    assert result.stderr == "citadel: missing: No such file or directory\n"
    assert site.json("citadel ls --json missing both", status=1) == [
        {"path": "both", "secrecy": ["draft", "payroll"], "integrity": ["vetted"]}
    ]


def test_names_stay_text(site):
    names = ['\x1b[2J\n"é\u202e', "\udcff"]
    site.run(["touch", *names])
    shown = [line.split()[1] for line in site.run(["citadel", "ls", *names]).stdout.splitlines()]
    assert shown == [r'\x1b[2J\x0a"é\xe2\x80\xae', r"\xff"]
    document = site.run(["citadel", "ls", "--json", *names]).stdout
    assert document.isascii()
    assert [item["path"] for item in json.loads(document)] == [names[0], r"\xff"]


def test_each_change_needs_its_privilege(site):
    site.run("touch mine", user="bob")
    assert "draft" in site.run("citadel label --add draft mine", user="bob", status=1).stderr
    site.run("citadel label --add draft mine", status=1)
    assert not site.run("touch file && citadel label --add draft --add medical file").stdout
    assert "medical" in site.run("citadel label --remove medical file", status=1).stderr
    site.run("citadel label --remove draft file")
    assert site.tags("mine", "file") == [[], ["medical"]]


def test_a_tree_with_a_busy_file(site):
    site.run("mkdir -p tree/sub && touch tree/a tree/sub/b outside && ln -s ../outside tree/link")
    command = "citadel label -r --json --add draft tree"
    with site.spawn("exec 3<tree/a; echo ready; read line") as holder:
        holder.readline()
        result = site.run(command, status=1)
    assert "1 busy" in result.stderr
    assert json.loads(result.stdout)[0]["changed"] == 4
    counts = {"changed": 1, "unchanged": 4, "busy": 0, "failed": 0}
    assert site.json(command) == [{"path": "tree", **counts, "links_out": 1, "named_outside": 0}]
    assert site.tags("tree/a", "tree/sub/b", "outside") == [["draft"], ["draft"], []]
    site.run("citadel label -r --remove draft tree && cat tree/sub/b")


@pytest.mark.parametrize(
    ("option", "link", "target"),
    [("", [], ["draft"]), ("--no-dereference", ["draft"], []), ("-r", ["draft"], [])],
)
def test_label_treats_a_link_as_chown_does(site, option, link, target):
    result = site.run(f"mkdir dir && ln -s dir link && citadel label {option} --add draft link")
    assert site.tags("link", "dir") == [link, target]
    assert ("only the link changes" in result.stderr) == (option == "-r")


def test_ls_follows_a_link_only_if_asked(site):
    site.run(f"ln -s {site.path}/records/a link && ln -s records way")
    assert site.tags("link") == [[]]
    assert site.tags("-L", "link", "way/a") == [["medical"], ["medical"]]


@pytest.mark.parametrize(
    ("command", "directory"),
    [
        ("ls records/a", "records"),
        ("ls way/a", "records"),
        ("label --add draft ./records/a", "./records"),
    ],
)
def test_without_add_the_directory_and_tag_are_named(site, command, directory):
    site.run("ln -s records way")
    result = site.run(f"citadel {command}", user="bob", status=1)
    assert f"cannot pass through {directory}, which is labelled medical" in result.stderr


def test_with_remove_the_tag_is_dropped_again(site):
    site.run("mkdir dir && touch dir/a dir/b && citadel label -r --add draft dir")
    site.run("citadel label --remove draft dir/a")
    assert site.tags("dir/a", "dir/b") == [[], ["draft"]]
    assert "No such file" in site.run("citadel ls dir/c", status=1).stderr


def test_from_inside_a_labelled_directory(site):
    result = site.run(
        "mkdir dir && cd dir && touch a && citadel label --add draft . && citadel ls a"
    )
    assert result.stdout.split() == ["unlabelled", "a"]


def test_an_automatic_grant_taints_only_the_child(site):
    site.apply("INSERT INTO grants VALUES ('user:bob', 'medical', 'add', NULL, TRUE, NULL, NULL);")
    result = site.run("citadel ls records/a records", user="bob", status=1)
    assert result.stdout.split() == ["secrecy=medical", "records"]
    assert "leads through records, which is labelled medical" in result.stderr


def test_a_child_that_cannot_print_is_spoken_for(site):
    site.run("mkdir dir && touch dir/a && citadel label -r --add payroll dir")
    result = site.run("citadel ls --json dir/a records/a dir/missing dir", status=1)
    assert [item["path"] for item in json.loads(result.stdout)] == ["records/a", "dir"]
    assert "dir/a: the result cannot be shown" in result.stderr
    assert "dir/missing: it failed, and the cause cannot be shown" in result.stderr
    assert "leads through dir, which is labelled payroll" in result.stderr

    site.run("citadel label --add draft dir/a")
    site.apply(re.search("INSERT.*", result.stderr)[0])
    assert site.tags("dir/a") == [["draft", "payroll"]]
