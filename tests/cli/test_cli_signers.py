# SPDX-License-Identifier: Apache-2.0
"""Rows of `signers`, as `check`, `flows` and `why` take them."""

import json

import pytest

KEY = "key:d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
BASE = """\
INSERT INTO tags (name, kind) VALUES ('t', NULL), ('u', NULL), ('f/*', NULL), ('i', 'integrity');
INSERT INTO grants (who, tag, privilege) SELECT 'user:7001', name, 'add' FROM tags WHERE name < 'u';
"""


def signer(who="user:7001", key="web", **cells):
    cells = {"who": who, "key": key, **cells}
    return f"INSERT INTO signers ({', '.join(cells)}) VALUES {(*cells.values(),)};\n"


ROWS = (
    BASE
    + signer(tag="t", program="/usr/sbin/nginx", because="the shop")
    + signer("group:7050", "git")
    + signer(key="each", tag="f/*")
    + signer(key="release", tag="i")
    + signer(key="old", until="2001-01-01")
)


def test_a_row_is_printed_in_one_spelling(check):
    result = check(BASE + signer(" USER:7001", " Web/1 ", tag=" t "), "--print")
    assert not result.stderr
    assert result.stdout.endswith(signer(key="Web/1", tag="t"))
    assert check(result.stdout, "--print").stdout == result.stdout
    assert json.loads(check(BASE + signer(), "--json").stdout)["signers"] == [
        {"line": 3, "who": "user:7001", "key": "web"}
        | dict.fromkeys(("tag", "program", "until", "because"))
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (signer(key="a b"), "a key's name is 1 to 64"),
        (signer(key="k" * 65), "a key's name is 1 to 64"),
        (signer(key=""), "key is empty"),
        (signer(tag=""), "tag is empty"),
        (signer(tag="x"), "unknown tag 'x'"),
        (signer(KEY), "needs a tag"),
        (signer() + signer(), "line 3"),
    ],
)
def test_a_wrong_row(check, rows, message):
    assert message in check(BASE + rows, status=1).stderr


@pytest.mark.parametrize(
    ("rows", "kind", "words"),
    [
        (signer("anyone"), "wide", "every user of the machine sign with the key web"),
        (signer(tag="u"), "void", "no grant lets any process add u"),
        (signer(until="2001-01-01"), "void", "its until passed"),
        ("CREATE TABLE signers (name);", "void", "hides the built-in table signers"),
    ],
)
def test_warnings(check, rows, kind, words):
    [warning] = json.loads(check(BASE + rows, "--json").stdout)["warnings"]
    assert (warning["line"], warning["kind"]) == (3, kind)
    assert words in warning["message"]


def test_a_key_is_not_taken_for_the_destination_of_that_name(check):
    credential = """
        INSERT INTO credentials (who, tag, destination, secret, header)
        VALUES ('user:7001', 't', 'https://a.example.com/', 'api', 'X-Key: {}');
    """
    rows = BASE + signer(key="anywhere", tag="t") + credential
    [warning] = json.loads(check(rows, "--json").stdout)["warnings"]
    assert "no release of t covers" in warning["message"]


def test_flows(citadel):
    def flows(*options):
        return citadel("flows", "-", *options, input=ROWS).stdout

    assert flows().split("Keys, and who may sign with them:\n")[1].split("\n\n")[0] == (
        "    line 4    git: group:7050, under any label\n"
        "    line 7    old: user:7001, EXPIRED at 2001-01-01T00:00:00Z, under any label\n"
        "    line 5    each: user:7001, under f/*\n"
        "    line 6    release: user:7001, under i\n"
        "    line 3    web: user:7001, running /usr/sbin/nginx, under t\n"
        "              because the shop"
    )
    found = json.loads(flows("--json"))
    assert [tag["name"] for tag in found["tags"]] == ["f/*", "i", "t", "u"]
    assert found["tags"][2]["ways"] == []
    cells = {"key": "web", "who": "user:7001", "tag": "t", "program": "/usr/sbin/nginx"}
    rest = {"until": None, "expired": False, "line": 3, "because": "the shop", "warnings": []}
    assert found["signers"][-1] == cells | rest
    chosen = json.loads(flows("--json", "--tag=f/a"))["signers"]
    assert [row["key"] for row in chosen] == ["git", "old", "each"]
    assert 'label="key web"' in flows("--dot")


@pytest.mark.parametrize(
    ("question", "allowed", "lines"),
    [
        ("--secrecy=t --program=/usr/sbin/nginx sign web", True, [3]),
        ("--secrecy=t --secrecy=f/a --program=/usr/sbin/nginx sign web", True, [3]),
        ("--secrecy=t sign web", False, []),
        ("--program=/usr/sbin/nginx sign web", False, []),
        ("--group=7050 sign git", True, [4]),
        ("--group=7050 --secrecy=t sign git", True, [4]),
        ("sign git", False, []),
        ("--secrecy=f/a sign each", True, [5]),
        ("--integrity=i sign release", True, [6]),
        ("--integrity=i sign other", False, []),
        ("sign old", False, [7]),
        ("--at=2000-01-01 sign old", True, [7]),
    ],
)
def test_why_names_the_row_or_the_one_that_is_missing(citadel, question, allowed, lines):
    def ask(rows, status):
        words = ["why", "--json", "--policy=-", "--user=7001", *question.split()]
        return json.loads(citadel(*words, input=rows, status=status).stdout)

    answer = ask(ROWS, 0 if allowed else 1)
    assert [row["line"] for row in answer["rows"]] == lines
    if not allowed:
        [obstacle] = answer["obstacles"]
        assert [row["line"] for row in ask(ROWS + obstacle["row"], 0)["rows"]] == [8]


def test_permissive_mode_lends_no_key(citadel):
    rows = BASE + signer() + "INSERT INTO settings (name, value) VALUES ('mode', 'permissive');"
    citadel("why", "--policy=-", "--user=7001", "sign", "web", input=rows)
    citadel("why", "--policy=-", "--user=7002", "sign", "web", input=rows, status=1)
