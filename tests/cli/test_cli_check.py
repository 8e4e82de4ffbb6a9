# SPDX-License-Identifier: Apache-2.0
"""What `citadel check` accepts, and the rows that it makes of it."""

import codecs
import json
import re

import pytest

CLEAN = """\
-- The clinic's policy.
INSERT INTO tags (name, kind) VALUES ('medical', 'secrecy'), ('病歴', 'secrecy'),
    ('vetted', 'integrity');
INSERT INTO paths (path, tag) VALUES ('/srv/records', 'medical');
INSERT INTO grants (who, tag, privilege, automatic) VALUES ('user:root', 'medical', 'add', TRUE);
INSERT INTO releases (who, tag, destination, program, until, because)
VALUES ('group:root', '病歴', 'accept:8443', '/usr/sbin/nginx', '2030-01-31', 'Zoë''s; portal');
INSERT INTO endorsements (who, tag, source) VALUES ('anyone', 'vetted', 'directory:/usr');
INSERT INTO conflicts (tag, other) VALUES ('medical', '病歴');
INSERT INTO settings (name, value) VALUES ('mode', 'permissive');
"""
TAG = "INSERT INTO tags (name) VALUES ('t');\n"


@pytest.fixture
def rows(check):
    """The rows that are set in a policy, by table, with their lines only if asked."""

    def run(source, *, lines=False):
        tables = json.loads(check(source, "--json").stdout)
        del tables["warnings"]
        return {
            table: [
                {name: cell for name, cell in row.items() if cell and (lines or name != "line")}
                for row in found
            ]
            for table, found in tables.items()
            if found
        }

    return run


def test_every_table_and_column(check, rows):
    assert check(CLEAN).stdout == "p.sql: valid, 9 rows\n"
    assert rows(CLEAN, lines=True) == {
        "tags": [
            {"line": 2, "name": "medical", "kind": "secrecy"},
            {"line": 2, "name": "病歴", "kind": "secrecy"},
            {"line": 3, "name": "vetted", "kind": "integrity"},
        ],
        "paths": [{"line": 4, "path": "/srv/records", "tag": "medical"}],
        "grants": [
            {"line": 5, "who": "user:root", "tag": "medical", "privilege": "add", "automatic": True}
        ],
        "releases": [
            {
                "line": 7,
                "who": "group:root",
                "tag": "病歴",
                "destination": "accept:8443",
                "program": "/usr/sbin/nginx",
                "until": "2030-01-31T00:00:00Z",
                "because": "Zoë's; portal",
            }
        ],
        "endorsements": [{"line": 8, "who": "anyone", "tag": "vetted", "source": "directory:/usr"}],
        "conflicts": [{"line": 9, "tag": "medical", "other": "病歴"}],
        "settings": [{"line": 10, "name": "mode", "value": "permissive"}],
    }


def replaced(*pairs):
    text = CLEAN
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


SAME_LINES = {
    "byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "CRLF": replaced(("\n", "\r\n")),
    "CR": replaced(("\n", "\r")),
    "DOS end of file": CLEAN + "\x1a",
    **{name: CLEAN.encode(name) for name in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")},
    **{
        f"{name} with a mark": ("\ufeff" + replaced(("\n", "\r\n"))).encode(name)
        for name in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    },
    "Latin-1 comment": CLEAN.encode() + "-- café".encode("latin-1"),
    "comments": replaced((" (", " /* it's (a); “b” */ ("), (";\n", "; -- don't;\n")),
    "keyword case": replaced(("INSERT INTO", "insert Into"), ("paths (path", "PATHS (Path")),
    "word case": replaced(
        *((word, word.upper()) for word in ("user:", "group:", "accept:", "directory:")),
        *((word, word.title()) for word in ("'add", "anyone", "integrity", "mode", "permissive")),
    ),
    "stray spaces": replaced(("('", "(' "), ("')", "\u00a0')"), ("user:", "user : ")),
    "spaces in destinations": replaced(("accept:", "accept\t:\u00a0"), ("y:/", "y :\u3000/")),
    "odd spaces": replaced((" VALUES ", "\u00a0VALUES\u3000"), ("\nINSERT", "\n\ufeffINSERT")),
    "slashes": replaced(("/srv/records", "/srv//./records/"), (":/usr", ":/usr/")),
    "a slash after a program": replaced(("nginx'", "nginx/'")),
    "named transaction": "begin transaction; " + CLEAN + "End Transaction",
    "transaction": "BEGIN; " + CLEAN + "COMMIT;",
    "no final semicolon": CLEAN.rstrip(";\n"),
    "extra semicolons": replaced((";\n", ";;\n")),
    "quoted names": replaced(("paths (path, tag)", '"paths" ([path], `tag`)')),
    "double quotes": replaced(("'medical'", '"medical"')),
    "yes": replaced(("TRUE", "'Yes'")),
}


@pytest.mark.parametrize("variant", SAME_LINES)
def test_the_same_policy_however_it_is_saved(rows, variant):
    assert rows(SAME_LINES[variant], lines=True) == rows(CLEAN, lines=True)


def test_rows_in_any_order(rows):
    assert rows(";\n".join(reversed(CLEAN.split(";\n")))) == rows(CLEAN)


def test_standard_input(citadel):
    assert citadel("check", "-", input=TAG).stdout == "<stdin>: valid, 1 row\n"


@pytest.mark.parametrize(
    ("until", "meaning"),
    [
        *((day, "2030-01-31T00:00:00Z") for day in ("'2030-01-31'", "'2030/1/31'", "20300131")),
        ("'2030-01-30T24:00'", "2030-01-31T00:00:00Z"),
        ("'2030-01-31T12Z'", "2030-01-31T12:00:00Z"),
        ("'2030\u201101\u201131'", "2030-01-31T00:00:00Z"),
        ("'2028-02-29'", "2028-02-29T00:00:00Z"),
        *(
            (moment, "2030-01-31T12:30:00Z")
            for moment in (
                "'2030-01-31 12:30'",
                "'2030-01-31t12:30:00z'",
                "'2030-01-31 12:30:00 UTC'",
                "'2030-01-31T12:30:00.999Z'",
                "'2030-01-31T18:00:00+05:30'",
                "'2030-01-31 7:30:00 -0500'",
                "'2030-01-31 13:30:00+01'",
                "'2030-01-31\u00a007:30\u221205:00'",
                "'2030-01-31T18:00:00,5+0530'",
                "'20300131T123000Z'",
                "datetime('2030-01-31', '+750 minutes')",
                "1896093000",
            )
        ),
    ],
)
def test_spellings_of_until(check, until, meaning):
    grant = f"INSERT INTO grants VALUES ('anyone', 't', 'add', NULL, 0, {until}, NULL)"
    result = check(TAG + grant, "--json", env={"TZ": "Asia/Tokyo"})
    assert json.loads(result.stdout)["grants"][0]["until"] == meaning


@pytest.mark.parametrize(
    ("destination", "meaning"),
    [
        ("Connect : 10.0.0.0 / 8 : 443", "connect:10.0.0.0/8:443"),
        ("connect:[::1] :\u00a01", "connect:[::1]:1"),
        ("connect: /run/a.sock/", "connect:/run/a.sock"),
        ("directory: /srv/a : b/ c/", "directory:/srv/a : b/ c"),
    ],
)
def test_stray_spaces_go_but_not_those_of_a_path(rows, destination, meaning):
    release = (
        f"INSERT INTO releases (who, tag, destination) VALUES ('user:0', 't', '{destination}')"
    )
    assert rows(TAG + release)["releases"][0]["destination"] == meaning


@pytest.mark.parametrize("name", ["Zoë", "больница", "病歴", "سجلات", "रिकॉर्ड", "기록", "🩺 a"])
def test_names_in_any_script(rows, name):
    source = f"""INSERT INTO tags (name) VALUES ('{name}');
        INSERT INTO paths (path, tag) VALUES ('/srv/{name}/', ' {name}')"""
    for encoding in ("utf-8", "utf-16"):
        assert rows(source.encode(encoding))["paths"] == [{"path": f"/srv/{name}", "tag": name}]


def test_ordinary_sql(rows):
    source = """\
        CREATE TEMP TABLE wanted (name TEXT NOT NULL PRIMARY KEY, kind TEXT, because TEXT);
        INSERT INTO wanted (name) SELECT value FROM json_each('["a", "b", "gone"]');
        INSERT INTO tags SELECT * FROM wanted;
        DELETE FROM tags WHERE name = 'gone';
        INSERT INTO tags (name) VALUES ('a'),
            ('c') ON CONFLICT DO NOTHING;
        UPDATE tags SET because = 'was ' || name WHERE name = 'b';
        INSERT INTO settings (name, value) VALUES ('wait_seconds', 1);
        REPLACE INTO settings (name, value) VALUES ('wait_seconds', 2);
        SELECT * FROM tags;
        BEGIN; DELETE FROM tags; ROLLBACK;
    """
    assert rows(source, lines=True) == {
        "tags": [
            {"line": 3, "name": "a", "kind": "secrecy"},
            {"line": 3, "name": "b", "kind": "secrecy", "because": "was b"},
            {"line": 6, "name": "c", "kind": "secrecy"},
        ],
        "settings": [{"line": 9, "name": "wait_seconds", "value": "2"}],
    }


def test_printed_sql_gives_the_same_rows(check, rows):
    source = f"""{CLEAN}
        INSERT INTO tags (name, because) VALUES
            ('x''); DELETE FROM tags; --', 'two' || char(10) || '-- lines'),
            ('"\\<&>', 'a' || char(13) || 'b');
        INSERT INTO grants (who, tag, privilege) VALUES ('user:4000000', 'medical', 'remove');
    """
    printed = check(source, "--print").stdout
    assert rows(printed) == rows(source)
    assert check(printed, "--print").stdout == printed
    assert [row.get("because") for row in rows(printed)["tags"][3:]] == ["two\n-- lines", "a\rb"]


def test_200000_rows_in_one_statement_of_16_mib(check):
    values = ",\n".join(
        f"('user:{n}', 't', 'connect:10.{n >> 16}.{n >> 8 & 255}.{n & 255}:443', '{'x' * 44}')"
        for n in range(200_000)
    )
    source = f"{TAG}INSERT INTO releases (who, tag, destination, because) VALUES\n{values}"
    assert len(source) > 16 << 20
    assert check(source).stdout == "p.sql: valid, 200001 rows\n"


def test_the_examples_in_the_manual_are_valid(check, checkout):
    examples = re.findall(r"```sql\n(.*?)```", (checkout / "docs/policy.md").read_text(), re.S)
    assert examples
    for example in examples:
        assert "valid" in check(example).stdout
