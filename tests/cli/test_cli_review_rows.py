# SPDX-License-Identifier: Apache-2.0
"""Rows of `reviews`, and `terminal` and `backup`, as `check`, `flows` and `why` take them."""

import json

import pytest

KEY = "key:d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
BASE = """\
INSERT INTO tags (name, kind) VALUES ('t', NULL), ('u', NULL), ('f/*', NULL), ('i', 'integrity');
INSERT INTO grants (who, tag, privilege) SELECT 'user:' || value, name, 'add'
    FROM tags, json_each('[7001, 7002]') WHERE kind IS NULL;
INSERT INTO releases (who, tag, destination) SELECT who, tag, 'terminal' FROM grants;
"""


def review(who="group:7050", approvals=2, tag="t"):
    return f"INSERT INTO reviews VALUES ('{tag}', '{who}', {approvals!r}, NULL);"


def grant(privilege, tag="t", who="user:7001"):
    return f"INSERT INTO grants (who, tag, privilege) VALUES ('{who}', '{tag}', '{privilege}');"


def release(destination, tag="t", who="user:7001"):
    return (
        f"INSERT INTO releases (who, tag, destination) VALUES ('{who}', '{tag}', '{destination}');"
    )


def warnings(check, rows):
    return json.loads(check(BASE + rows, "--json").stdout)["warnings"]


@pytest.mark.parametrize("approvals", [2, "2", " 02 "])
def test_a_row_is_printed_in_one_spelling(check, approvals):
    result = check(BASE + review("GROUP:7050", approvals), "--print")
    assert not result.stderr
    assert result.stdout.endswith(
        "INSERT INTO reviews (tag, who, approvals) VALUES ('t', 'group:7050', '2');\n"
    )
    assert check(result.stdout, "--print").stdout == result.stdout


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        *((review(approvals=n), "from 1 to 16") for n in (0, "00", 17, -1, 1.5, "two")),
        (review(approvals=""), "approvals is empty"),
        (review(tag="i"), "reviews are for secrecy tags"),
        (review(tag="x"), "unknown tag 'x'"),
        (review(KEY), "cannot be a key"),
        (review() + review(approvals="02"), "line 5"),
        (release("terminal:1"), "terminal"),
        (
            "INSERT INTO endorsements (who, tag, source) VALUES ('anyone', 'i', 'backup');",
            "no source",
        ),
    ],
)
def test_a_bad_row_is_an_error(check, rows, message):
    error = check(BASE + rows, status=1).stderr
    assert error.startswith("p.sql:5: ")
    assert message in error


@pytest.mark.parametrize(
    ("common", "rows", "kind", "words", "harmless"),
    [
        (review(), grant("remove"), "wide", "round the review of t", grant("remove", "u")),
        (review(), release("output"), "wide", "redirected", release("backup")),
        (
            review(),
            release("directory:/no/out"),
            "wide",
            "round the review",
            release("directory:/no/out")
            + "UPDATE releases SET tag = 'u' WHERE rowid = last_insert_rowid();",
        ),
        (review(tag="f/*"), grant("create", "f/*"), "wide", "makes a member", ""),
        (review(tag="f/*"), grant("remove", "f/a"), "wide", "review of f/a", grant("add", "f/a")),
        (
            review(tag="f/a"),
            grant("remove", "f/*"),
            "wide",
            "review of f/a",
            grant("create", "f/*"),
        ),
        ("", review("anyone"), "wide", "every user", review()),
        (review("user:7001"), "", "void", "name only 1 user", review("user:7002")),
        (review("user:7001"), review("user:7002", 1), "void", "only 1", review("user:7002")),
        (review("user:7001"), review(), "void", "only 1", review("user:7002") + review()),
        (review("user:7001", tag="f/*"), "", "void", "only 1", review("user:7002", tag="f/a")),
        (
            review("user:7003", 1) + release("terminal", who="group:7050"),
            "",
            "void",
            "no grant lets them add t",
            grant("add", who="group:7050"),
        ),
        (
            review("user:7003", 1, "f/*") + grant("add", "f/a", "user:7003"),
            release("terminal", "t", "user:7003"),
            "void",
            "out to their 'terminal'",
            release("terminal", "f/a", "user:7003"),
        ),
        (
            "DELETE FROM grants; DELETE FROM releases;",
            release("terminal"),
            "void",
            "no grant lets any process add t",
            release("backup", who="anyone"),
        ),
    ],
)
def test_a_warning_and_its_harmless_neighbour(check, common, rows, kind, words, harmless):
    (warning,) = warnings(check, common + rows)
    assert (warning["line"], warning["kind"]) == (5, kind)
    assert words in warning["message"]
    assert warnings(check, common + harmless) == []


def test_a_user_counts_once_for_a_member_and_its_family(check):
    rows = review("user:7001", tag="f/*") + review("user:7001", tag="f/a")
    assert [warning["kind"] for warning in warnings(check, rows)] == ["void", "void"]


def test_flows_lists_each_as_a_way_out(citadel):
    def flows(*options):
        policy = BASE + review() + release("backup", who="user:0") + grant("remove")
        return citadel("flows", "-", "--tag=t", *options, input=policy).stdout

    ways = json.loads(flows("--json"))["tags"][0]["ways"]
    assert [(w["kind"], w["target"], w.get("approvals"), len(w["warnings"])) for w in ways] == [
        ("release", "backup", None, 0),
        ("release", "terminal", None, 0),
        ("release", "terminal", None, 0),
        ("remove", "anywhere", None, 1),
        ("review", "anywhere", 2, 0),
    ]
    assert "group:7050, as reviewer, to anywhere: files are published after 2 approvals" in flows()
    (edge,) = (line for line in flows("--dot").splitlines() if "review: group:7050" in line)
    assert "2 approvals" in edge
    assert "color" not in edge


@pytest.mark.parametrize(
    ("row", "covered"),
    [
        ("terminal", {"terminal"}),
        ("output", {"terminal", "output"}),
        ("backup", {"backup"}),
        ("anywhere", {"terminal", "output", "backup"}),
    ],
)
def test_why_tells_the_outputs_apart(citadel, row, covered):
    policy = BASE + review() + release(row, who="user:7003")
    for question in ("terminal", "output", "backup"):
        words = f"why --policy=- --user=7003 --secrecy=t --json {question}".split()
        answer = json.loads(citadel(*words, input=policy, status=question not in covered).stdout)
        assert [found["line"] for found in answer["rows"]] == [5] * (question in covered)
        assert any("no grant" in note for note in answer["notes"]) == (question != "backup")
        for obstacle in answer["obstacles"]:
            assert obstacle["row"].endswith("'backup');" if question == "backup" else "'output');")
            assert bool(obstacle["narrower_row"]) == (question == "terminal")
            assert ("terminal alone" in obstacle["problem"]) == (
                (row, question) == ("terminal", "output")
            )


def test_why_points_from_remove_to_the_review(citadel):
    for rows, named in ((review(), True), ("", False)):
        result = citadel("why", "--policy=-", "remove", "t", input=BASE + rows, status=1)
        assert ("citadel submit" in result.stdout) == named


def test_the_policy_in_force(site):
    rows = review("user:bob", 1, "payroll") + (
        "INSERT INTO settings (name, value) VALUES ('submission_days', 3);"
    )
    sql = "INSERT INTO reviews (tag, who, approvals) VALUES ('payroll', 'user:bob', '1');\n"
    preview = site.run("citadel apply --dry-run -", user="root", input=site.policy + rows).stdout
    assert f"+ {sql}" in preview
    assert "submission_days would change from 14 to 3." in preview
    site.apply(rows)
    assert sql in site.run("citadel policy", user="root").stdout
    (tag,) = site.json("citadel flows --json", user="bob")["tags"]
    assert [(way["kind"], way["approvals"]) for way in tag["ways"]] == [("review", 1)]
    assert "reviewer" not in site.run("citadel flows").stdout
    site.run("cat records/a", user="bob", status=1)
    assert "'user:bob', 'medical'" in site.run("citadel log --rows", user="root").stdout
