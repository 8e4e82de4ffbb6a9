# SPDX-License-Identifier: Apache-2.0
"""A policy's own tables, views and indexes that have the name of a later built-in table."""

import json
import re
from pathlib import Path

import pytest

FIRST = ("tags", "paths", "grants", "releases", "endorsements", "conflicts", "settings")
SCHEMA = (Path(__file__).parents[2] / "policies/schema.sql").read_text()
LATER = [name for name in re.findall(r"CREATE TABLE (\w+)", SCHEMA) if name not in FIRST]
FILL = "INSERT INTO @ VALUES ('a'); INSERT INTO tags (name) SELECT x FROM @;"
COPY = "INSERT INTO tags (name) SELECT x FROM @;"
QUOTA = "INSERT INTO quotas (who, name, value) VALUES ('user:7', 'tags_per_user', 5);"
LOOKALIKE = "CREATE TABLE quotas (who, name, value, because);"


def report(check, source):
    return json.loads(check(source, "--json").stdout)


@pytest.mark.parametrize("name", LATER)
@pytest.mark.parametrize(
    ("before", "own"),
    [
        ("", "CREATE TABLE @ (x);" + FILL),
        ("", "CREATE TEMP TABLE @ (x);" + FILL),
        ("", "CREATE TABLE IF NOT EXISTS main.@ (x); CREATE TABLE IF NOT EXISTS @ (y);" + FILL),
        ("", 'CREATE TABLE temp."^" (x); CREATE INDEX i ON @ (x);' + FILL),
        ("", "CREATE TABLE [^] (x); CREATE UNIQUE INDEX i ON @ (x); DROP INDEX i;" + FILL),
        ("", "CREATE TABLE @ (x PRIMARY KEY) WITHOUT ROWID;" + FILL),
        ("", "CREATE TABLE @ AS SELECT 'a' AS x; UPDATE @ SET rowid = 9;" + COPY),
        ("", "CREATE VIEW @ AS SELECT 'a' AS x;" + COPY + "DROP VIEW @;"),
        ("", "CREATE TEMP VIEW IF NOT EXISTS ^ (x) AS SELECT 'a';" + COPY),
        ("", "CREATE TABLE @ (y); CREATE TEMP TABLE @ (x);" + FILL),
        ("DROP TABLE IF EXISTS @;", "CREATE TABLE @ (x);" + FILL + "DROP TABLE @;"),
        ("DROP VIEW IF EXISTS main.^;", "CREATE VIEW @ (x) AS SELECT 'a';" + COPY),
        ("BEGIN;", "CREATE TABLE @ (y); ROLLBACK; CREATE TABLE @ (x);" + FILL),
        (
            "CREATE VIEW v AS SELECT x FROM @;",
            "CREATE TABLE @ AS SELECT 'a' AS x; INSERT INTO tags (name) SELECT x FROM v;",
        ),
    ],
)
def test_a_table_or_view_hides_the_built_in_one(check, name, before, own):
    found = report(check, f"{before}\n{own}".replace("@", name).replace("^", name.upper()))
    assert [(tag["line"], tag["name"]) for tag in found["tags"]] == [(2, "a")]
    assert found[name] == []
    [warning] = found["warnings"]
    assert (warning["line"], warning["kind"]) == (2, "void")
    assert f"hides the built-in table {name}" in warning["message"]


@pytest.mark.parametrize("name", LATER)
@pytest.mark.parametrize(
    "source",
    [
        "CREATE TABLE t (x); CREATE INDEX @ ON t (x); SELECT x FROM t INDEXED BY @;",
        "CREATE TEMP TABLE t (x); CREATE INDEX IF NOT EXISTS @ ON t (x); DROP INDEX @;",
        "DROP TABLE IF EXISTS @;",
        "WITH @ (x) AS (SELECT 1) SELECT x FROM @;",
        "INSERT INTO tags (name) SELECT name FROM sqlite_master WHERE name = '@';",
    ],
)
def test_other_uses_of_the_name_hide_nothing(check, name, source):
    result = check(source.replace("@", name))
    assert (result.stdout, result.stderr) == ("p.sql: valid, 0 rows\n", "")


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        (f"\n{QUOTA}", [2]),
        (QUOTA.replace("quotas", 'MAIN."Quotas"'), [1]),
        (f"DROP TABLE IF EXISTS quotas; {QUOTA}", [1]),
        (f"CREATE VIEW v AS SELECT * FROM quotas; SELECT * FROM v; {QUOTA}", [1]),
        (f"BEGIN; {QUOTA} ROLLBACK;", []),
        (f"BEGIN; {QUOTA} ROLLBACK;\n{QUOTA}", [2]),
        (LOOKALIKE + QUOTA, []),
        (LOOKALIKE + QUOTA + "BEGIN; DROP TABLE quotas; ROLLBACK;", []),
    ],
)
def test_only_rows_of_the_built_in_table_count(check, source, lines):
    assert [row["line"] for row in report(check, source)["quotas"]] == lines


def test_own_rows_are_outside_the_limit_on_rows(check):
    check("""CREATE TABLE quotas (x);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 500001)
        INSERT INTO quotas SELECT i FROM n""")


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (QUOTA, "CREATE TEMP TABLE quotas (x)", "line 1 uses the built-in table quotas"),
        (f"BEGIN; {QUOTA} ROLLBACK;", LOOKALIKE, "line 1 uses the built-in table quotas"),
        (QUOTA, "DROP TABLE IF EXISTS quotas", "is built in"),
        (QUOTA, "UPDATE quotas SET rowid = 9", "may not change a rowid"),
        ("", "DROP TABLE quotas", "is built in"),
        ("", "CREATE INDEX i ON quotas (who)", "is built in"),
        ("", "SELECT * FROM temp.quotas", "unknown table"),
        ("", 'SELECT * FROM "main.quotas"', "unknown table"),
        (LOOKALIKE + "BEGIN; DROP TABLE quotas;", QUOTA + "ROLLBACK", "line 1 hides"),
        ("CREATE TEMP TABLE quotas (x);", "SELECT * FROM main.quotas", "line 1 hides"),
        ("CREATE TABLE quotas (x);", QUOTA, "table quotas has no column named who"),
        ("CREATE TABLE t (x); CREATE INDEX quotas ON t (x);", QUOTA, "an index named quotas"),
    ],
)
def test_a_name_has_one_meaning_in_a_policy(check, first, second, words):
    error = check(f"{first}\n{second}", status=1).stderr
    assert error.startswith("p.sql:2: ")
    assert words in error


@pytest.mark.parametrize("name", FIRST)
def test_the_first_tables_cannot_be_hidden(check, name):
    for source in f"CREATE TEMP TABLE {name} (x)", f"DROP TABLE IF EXISTS {name}":
        assert f"the table {name} is built in" in check(source, status=1).stderr


def test_check_and_sign_print_the_warning_among_the_others(citadel, tmp_path):
    (tmp_path / "key").touch(0o600)
    (tmp_path / "key").write_text(f"citadel-owner-key 1 {'11' * 32}\n")
    source = f"\n{LOOKALIKE}\nINSERT INTO settings (name, value) VALUES ('mode', 'permissive');"
    for command in ("check",), ("sign", "--key=key", "--monitor", "ab" * 32, "-o", "out"):
        hides, permissive = citadel(*command, "-", input=source).stderr.splitlines()
        assert hides.startswith("<stdin>:2: warning: this hides the built-in table quotas")
        assert permissive.startswith("<stdin>:3: warning: ")
