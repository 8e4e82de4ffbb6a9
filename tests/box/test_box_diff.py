# SPDX-License-Identifier: Apache-2.0
"""What `citadel box diff` shows. The tests share a box, in which two jobs have run."""

import hashlib

import pytest

pytestmark = pytest.mark.slow

BOTH = ("--secrecy", "project", "--secrecy", "production")
FILES = {
    ".env": "KEY=1\n",
    "rules.sql": "-- none\n",
    "text/edited": "one\ntwo\nthree\n",
    "text/removed": "gone\n",
    "text/program": "true\n",
    "text/touched": "same\n",
    "other/binary": b"\0old",
    "other/both": "old\n",
    "quiet/file": "same\n",
}
JOB = r"""
set -e
sed -i s/two/2/ text/edited; rm text/removed; chmod +x text/program; touch text/touched
printf 'no end' >text/added; mkdir text/folder; ln -s edited text/link
printf '\0new' >other/binary; echo box >other/both; truncate -s 4194305 other/long
mkdir odd; printf '\033[2J\r\342\200\256\357\270\217\377\n' >"$(printf 'odd/\033]0;\n\377')"
ln -s "$(printf '\033[2J')" odd/link
echo '-- more' >>rules.sql
"""


@pytest.fixture(scope="module")
def user(module_person):
    module_person.write(FILES)
    inputs = ("--in", ".:project", "--in", ".env:production", "--policy", "rules.sql")
    module_person.sh(JOB, *inputs)
    module_person.sh("cat .env >quiet/result", *BOTH)
    module_person.write({"other/both": "host\n"})
    return module_person


def test_text_is_shown_as_a_patch(user):
    assert user.box("diff", "shop", "text").stdout == (
        "added text/added\n--- /dev/null\n+++ b/text/added\n"
        "@@ -0,0 +1,1 @@\n+no end\n\\ No newline at end of file\n"
        "modified text/edited\n--- a/text/edited\n+++ b/text/edited\n"
        "@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"
        "added folder text/folder\n"
        "added link text/link\n  leads to edited\n"
        "modified text/program\n  is executable\n"
        "deleted text/removed\n--- a/text/removed\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-gone\n"
    )


def test_what_is_binary_or_long_is_shown_by_its_digest(user):
    shown = user.box("diff", "shop", "other").stdout
    digest = hashlib.sha256(b"\0new").hexdigest()
    assert f"not shown (binary; try --text): 4 bytes, SHA-256 {digest}\n" in shown
    digest = hashlib.sha256(bytes(4194305)).hexdigest()
    assert f"not shown (too long): 4,194,305 bytes, SHA-256 {digest}\n" in shown
    assert "+\\x00new\n" in user.box("diff", "shop", "--text", "other/binary").stdout


def test_json_has_each_change_against_the_hosts_present_file(user):
    both, policy = user.json("diff", "shop", "both", "../rules.sql", cwd=user.project / "other")
    assert both == {
        "path": f"{user.project}/other/both",
        "change": "modified",
        "kind": "file",
        "size": 4,
        "sha256": hashlib.sha256(b"box\n").hexdigest(),
        "executable": False,
        "target": None,
        "changed_on_host": True,
        "problem": None,
        "warnings": [],
        "diff": "--- a/both\n+++ b/both\n@@ -1 +1 @@\n-host\n+box\n",
    }
    assert "the box's own policy" in policy["warnings"][0]


def test_no_name_or_line_reaches_the_terminal_unescaped(user):
    result = user.box("diff", "shop", "odd")
    assert "added odd/\\x1b]0;\\x0a\\xff\n" in result.stdout
    assert "+\\x1b[2J\\x0d\\xe2\\x80\\xae\\xef\\xb8\\x8f\\xff\n" in result.stdout
    assert "leads to \\x1b[2J\n" in result.stdout
    for text in (result.stdout, result.stderr, user.box("diff", "shop", "odd", "--json").stdout):
        assert text.isascii()
        assert text.replace("\n", "").isprintable()


def test_further_tags_are_shown_only_on_request_and_are_named_otherwise(user):
    plain = user.box("diff", "shop", "quiet", "text/touched")
    assert plain.stdout == ""
    assert plain.stderr == (
        "citadel: nothing has changed in what was covered\n"
        "citadel: not covered: what runs with the tags production, project wrote,"
        " which takes --tag production\n"
    )
    tagged = user.box("diff", "shop", "--tag", "production", "quiet", ".env")
    assert "+KEY=1\n" in tagged.stdout
    assert tagged.stderr == ""


def test_a_diff_of_everything_names_the_secret_that_it_skips(user):
    result = user.box("diff", "shop")
    assert "not covered: .env, which takes --tag production\n" in result.stderr
    assert "modified text/edited" in result.stdout
    assert "KEY" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([".env"], ".env has further tags, and is covered only with --tag production"),
        (["/etc"], "/etc is not in what --in brought into the box"),
        (["text/../../elsewhere"], "elsewhere is not in what --in brought into the box"),
        (["text/nothing"], "the box has no text/nothing"),
        (["--tag", "prod"], "the box has no tag 'prod'; its tags are: project, production"),
    ],
)
def test_a_bad_path_or_tag_is_named(user, arguments, complaint):
    result = user.box("diff", "shop", *arguments, check=False)
    assert (result.status, result.stdout) == (1, "")
    assert complaint in result.stderr


def test_gits_objects_are_counted_and_not_listed(user):
    user.sh(
        "set -e; git init -q --template= repo; cd repo; for f in 1 2 3; do echo $f >$f; done;"
        " git add .; git -c user.name=A -c user.email=a@example.com commit -qm first;"
        " echo /elsewhere >.git/objects/info/alternates"
    )
    shown = user.box("diff", "shop", "repo").stdout
    assert "modified repo/.git\n  not shown (git's index and objects; try --json): " in shown
    assert "binary" not in shown
    assert "added repo/.git/objects/info/alternates\n  warning: " in shown
    listed = user.json("diff", "shop", "repo/.git/objects")
    assert sum(item["kind"] == "file" for item in listed) == 6
    user.box("publish", "shop", "repo")
    assert (user.project / "repo/.git/index").exists()
