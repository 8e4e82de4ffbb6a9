# SPDX-License-Identifier: Apache-2.0
"""`citadel why` with a question, on the host. test_cli_advice.py compares it with the kernel."""

import json

import pytest

KEY = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
POLICY = f"""\
INSERT INTO tags (name, kind, because) VALUES ('m', 'secrecy', 'patients'), ('p', NULL, NULL),
    ('i', 'integrity', NULL), ('c/*', NULL, NULL);
INSERT INTO paths (path, tag) VALUES ('/no/records', 'm'),
    ('/no/records/pay', 'p'),
    ('/no/vetted', 'i');
INSERT INTO grants (who, tag, privilege, automatic) VALUES ('user:7001', 'm', 'add', TRUE),
    ('group:7050', 'm', 'remove', FALSE),
    ('user:7001', 'p', 'add', TRUE);
INSERT INTO releases (who, tag, destination, program, until, because) VALUES
    ('user:7001', 'm', 'accept:8443', '/no/nginx', NULL, 'the portal'),
    ('user:7001', 'm', 'connect:10.0.0.0/8:443', NULL, '2030-01-01', NULL),
    ('user:7001', 'm', 'directory:/no/out', NULL, NULL, NULL),
    ('anyone', 'm', 'connect:/no/socket', NULL, NULL, NULL),
    ('key:{KEY}', 'c/*', 'output', NULL, NULL, NULL);
INSERT INTO endorsements (who, tag, source) VALUES ('user:7001', 'i', 'directory:/usr');
INSERT INTO conflicts (tag, other, because) VALUES ('m', 'p', 'keep them apart');
"""


@pytest.fixture
def why(citadel, tmp_path):
    def run(question, *more, policy=POLICY, status=0):
        (tmp_path / "p.sql").write_text(policy)
        words = question.split() if isinstance(question, str) else question
        return citadel("why", "--policy=p.sql", "--user=7001", *more, *words, status=status)

    return run


@pytest.fixture
def ask(why):
    def run(question, **options):
        answer = json.loads(why(question, "--json", **options).stdout)
        assert answer["allowed"] == (not options.get("status"))
        return answer

    return run


def lines(answer, role):
    return sorted(row["line"] for row in answer["rows"] if row["role"] == role)


@pytest.mark.parametrize(
    ("question", "allowing"),
    [
        ("read /no/records/a", [6]),
        ("read /no/records2/a", []),
        ("--secrecy m write /no/records/a", []),
        ("--secrecy m write /dev/null", []),
        ("--secrecy m --program /no/nginx accept 8443", [10]),
        ("--secrecy m --at 2029-12-31 Connect:10.1.2.3:443", [11]),
        ("--secrecy m create /no/out/deep/a", [12]),
        ("--secrecy m connect /no/socket", [13]),
        (f"--secrecy c/a --token {KEY}:c/a output", [14]),
        ("--integrity i read /usr/lib/a", [15]),
        ("add m", [6]),
        ("--group 1 --group 7050 remove m", [7]),
    ],
)
def test_what_is_allowed_names_its_rows(ask, question, allowing):
    answer = ask(question)
    assert (lines(answer, "allows"), answer["obstacles"]) == (allowing, [])


@pytest.mark.parametrize(
    ("question", "cells", "warning"),
    [
        ("--user 7002 read /no/records/a", "'m', 'add', 1", "cannot print"),
        ("--user 7002 --file-tag p read /no/a", "'p', 'add', 1", "cannot print"),
        ("--secrecy m accept 8443", "'accept:8443')", None),
        ("--secrecy m --program /no/curl connect [::1]:1", ":1', '/no/curl')", None),
        ("--secrecy m connect 192.0.2.1:53", "'connect:192.0.2.1:53'", "port 53"),
        ("--secrecy m --at 2030-01-01 connect 10.1.2.3:443", "10.1.2.3:443", None),
        ("--secrecy m write /no/outer/a", "'directory:/no/outer'", None),
        ("--secrecy m create /tmp/a", "'directory:/tmp'", "every user"),
        ("--secrecy m create /srv/a", "'directory:/srv'", "top-level"),
        ("--secrecy m write /a", "'directory:/'", "every file"),
        ("--secrecy m output", "'output'", "trusts the user"),
        (f"--secrecy c/b --token {KEY}:c/a output", "'c/b', 'output'", "trusts the user"),
        ("--integrity i read /no/in/a", "'i', 'directory:/no/in'", None),
        ("--integrity i connect 192.0.2.1:1", "'i', 'connect:192.0.2.1:1'", None),
        ("--user 7002 add m", "'m', 'add')", None),
        ("add i", "'i', 'add')", "defeats i"),
        ("remove m", "'m', 'remove')", "defeats m"),
    ],
)
def test_the_missing_row_allows_it(ask, question, cells, warning):
    (obstacle,) = ask(question, status=1)["obstacles"]
    assert cells in obstacle["row"]
    assert warning in obstacle["warnings"][0] if warning else not obstacle["warnings"]
    assert lines(ask(question, policy=POLICY + obstacle["row"]), "allows") == [17]


def test_anywhere_is_not_offered(ask):
    (obstacle,) = ask("--secrecy m read /dev/sda", status=1)["obstacles"]
    assert obstacle["row"] is None


def test_every_missing_row_comes_at_once(ask):
    question = "--user 7002 --secrecy c/a write /no/records/a"
    rows = [obstacle["row"] for obstacle in ask(question, status=1)["obstacles"]]
    assert len(rows) == 2
    for row in rows:
        ask(question, policy=POLICY + row, status=1)
    ask(question, policy=POLICY + "".join(rows))


def test_labels_before_and_after(ask):
    read = ask("read /no/records/a")
    assert [read[f"{name}_label"]["secrecy"] for name in ("subject", "object", "result")] == [
        [],
        ["m"],
        ["m"],
    ]
    assert lines(read, "labels") == [3]
    assert ask("--secrecy m create /no/out/a")["result_label"]["secrecy"] == []
    assert ask("--secrecy m create /no/records/a")["result_label"]["secrecy"] == ["m"]


@pytest.mark.parametrize("question", ["read /no/records/pay/a", "--secrecy m add p"])
def test_a_conflict_has_no_row_to_add(ask, question):
    answer = ask(question, status=1)
    assert lines(answer, "forbids") == [16]
    assert [obstacle["row"] for obstacle in answer["obstacles"]] == [None]
    ask(question, policy=POLICY + "DELETE FROM conflicts")


def test_an_expired_row_is_named(ask):
    answer = ask("--secrecy m --at 2031-01-01 connect 10.0.0.1:443", status=1)
    assert (lines(answer, "expired"), answer["because"]) == ([11], ["patients"])


def test_permissive_mode_allows_flows_and_still_gives_their_rows(ask):
    policy = POLICY + "INSERT INTO settings (name, value) VALUES ('mode', 'permissive')"
    answer = ask("--secrecy m accept 1", policy=policy)
    assert "'accept:1'" in answer["obstacles"][0]["row"]
    assert answer["notes"] == ["only permissive mode allows it"]
    ask("remove m", policy=policy, status=1)


def test_a_users_own_groups_count_unless_others_are_given(ask):
    policy = POLICY + "INSERT INTO grants (who, tag, privilege) VALUES ('group:root', 'p', 'add')"
    ask("--user root add p", policy=policy)
    ask("--user root --group 7050 add p", policy=policy, status=1)


def test_a_label_that_the_user_cannot_take_on_is_noted(ask):
    assert "no grant lets this process add m" in ask("--user 7002 --secrecy m read /a")["notes"][0]
    assert ask("--secrecy m read /a")["notes"] == []


def test_as_text(why):
    assert why("--secrecy m --program /no/nginx accept 8443").stdout == (
        "Allowed: user 7001, accept:8443\n"
        "  program      /no/nginx\n"
        "  labels       process secrecy=m; object unlabelled\n"
        "  allowed by   p.sql:10: INSERT INTO releases (who, tag, destination, program, because) "
        "VALUES ('user:7001', 'm', 'accept:8443', '/no/nginx', 'the portal');\n"
    )
    refused = why("--secrecy m create /tmp/a", status=1).stdout
    assert refused.startswith("Refused: user 7001, create /tmp/a\n")
    assert "\n  warning      /tmp is open to every user" in refused


def test_a_bundle_answers_as_its_sql_does(citadel, ask, tmp_path):
    expected = ask("read /no/records/a")
    (tmp_path / "key").touch(0o600)
    (tmp_path / "key").write_text(f"citadel-owner-key 1 {'11' * 32}\n")
    citadel("sign", "--key=key", "--monitor", "ab" * 32, "p.sql")
    assert ask("--policy p.bundle read /no/records/a") == expected
    (tmp_path / "p.bundle").write_bytes((tmp_path / "p.bundle").read_bytes()[:-9])
    assert not citadel("why", "--policy=p.bundle", "output", status=2).stdout


def test_no_answer_cannot_be_taken_for_a_verdict(why):
    assert "p.sql:1: " in why("output", policy="INSERT INTO nowhere", status=2).stderr
    assert "did you mean 'm'?" in why("--secrecy M output", status=2).stderr
    assert "the kind of 'i' is integrity" in why("--secrecy i output", status=2).stderr
    assert "cannot read" in why("--policy none output", status=2).stderr
    many = [f"--secrecy=c/{n}" for n in range(65)]
    assert "at most 64 tags" in why([*many, "output"], status=2).stderr


def test_hostile_names_stay_text(why, ask):
    question = ["--secrecy", "c/'); --", "write", "/x'); DELETE FROM tags; --/a"]
    (obstacle,) = ask(question, status=1)["obstacles"]
    ask(question, policy=POLICY + obstacle["row"])
    policy = POLICY + "UPDATE tags SET because = 'a' || char(13) || 'b' WHERE name = 'm'"
    assert r"a\x0db" in why("--secrecy m output", policy=policy, status=1).stdout
    assert "\x1b" not in why(["read", "/\x1b[2J"], status=2).stderr
