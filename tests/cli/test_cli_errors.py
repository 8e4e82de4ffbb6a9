# SPDX-License-Identifier: Apache-2.0
"""What `citadel check` refuses. Each error has the file, the line and the cause."""

import pytest

TAGS = "INSERT INTO tags (name, kind) VALUES ('medical', NULL), ('vetted', 'integrity');\n"
GOOD_GRANT = {
    "who": "'user:root'",
    "tag": "'medical'",
    "privilege": "'add'",
    "program": "'/no/such/program'",
    "automatic": "0",
    "until": "NULL",
}
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


def assert_error(result, line, cause):
    assert result.stderr.startswith(f"p.sql:{line}: "), result.stderr
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
    assert not result.stdout


def grants(**changes):
    """Three rows in one statement. The one with the changes is on line 5."""
    return f"""{TAGS}INSERT INTO grants ({", ".join(GOOD_GRANT)}) VALUES
        ('user:1', 'medical', 'add', NULL, 0, NULL),
        -- a comment; (with brackets)
        ({", ".join((GOOD_GRANT | changes).values())}),
        ('user:2', 'medical', 'add', NULL, 0, NULL);"""


def test_the_rows_are_good_until_one_is_spoilt(check):
    assert check(grants()).stdout == "p.sql: valid, 5 rows\n"


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("who", "'user:rooot'", "unknown user 'rooot'; did you mean 'root'?"),
        ("who", "'user:Root'", "unknown user 'Root'; did you mean 'root'?"),
        ("who", "'group:rot'", "unknown group 'rot'; did you mean 'root'?"),
        ("who", "'user:quite-unheard-of'", "can be given by number"),
        ("who", "'user:4294967295'", "no user or group can have the number"),
        ("who", "'user:4294967296'", "unknown user"),
        ("who", "'user:-1'", "unknown user"),
        ("who", "'root'", "did you mean 'user:root'?"),
        ("who", "'usr:root'", "did you mean 'user:root'?"),
        ("who", "'anyon'", "did you mean 'anyone'?"),
        ("who", "'anyone else'", "who must be anyone, user:NAME, group:NAME or key:HEX"),
        ("who", "'user:'", "who must be anyone, user:NAME, group:NAME or key:HEX"),
        ("who", "'KEY:00'", "key: takes the 64 hex digits"),
        ("who", "NULL", "a row of grants needs a value for who"),
        ("who", "'user:' || char(27) || '[2J'", "unknown user '?[2J'"),
        ("tag", "'medicl'", "unknown tag 'medicl'; did you mean 'medical'?"),
        ("tag", "'customer/*'", "unknown tag"),
        ("tag", "medical", "unknown column 'medical'; text goes in single quotes"),
        ("tag", "'medical' || char(0) || 'x'", "tag holds a NUL"),
        ("tag", "x'ff'", "not valid UTF-8"),
        ("tag", "‘medical’", "curly quote"),
        ("tag", "'medical’", "curly quote"),
        ("tag", "“medical”", "curly quote"),
        ("tag", "'medical", "a closing ' is missing"),
        ("tag", "'it's'", "write an apostrophe as ''"),
        ("tag", "'medical' 'add'", "is a comma missing before it?"),
        ("tag", "'medical', 'extra'", "7 values for 6 columns"),
        ("privilege", "'Create'", "create is for a family"),
        ("privilege", "'read'", "must be 'add' or 'remove' or, on a family, 'create', not 'read'"),
        ("program", "'nginx'", "must start with '/'"),
        ("program", "''", "program is empty"),
        ("program", ":program", "has no value in a policy"),
        ("automatic", "2", "automatic must be TRUE or FALSE, not '2'"),
        ("until", "''", "until is empty"),
        ("until", "'01/02/2030'", "'01/02/2030' is ambiguous"),
        ("until", "'01/02/2030'", "did you mean '2030-01-02' or '2030-02-01'?"),
        ("until", "'31.01.2030'", "did you mean '2030-01-31'?"),
        ("until", "'01022030'", "did you mean '2030-01-02' or '2030-02-01'?"),
        ("until", "'2030-01-31 12'", "is not a date"),
        ("until", "'30-01-02'", "is ambiguous"),
        ("until", "2030-01-31", "until '1998' is not a date"),
        ("until", "'tomorrow'", "is not a date"),
        ("until", "'2030-01-31 12:00 EST'", "is not a date"),
        ("until", "'2030-01-31 1:00 PM'", "is not a date"),
        ("until", "'2030-02-29'", "no real day or time"),
        ("until", "'2030-01-31 24:01'", "no real day or time"),
        ("until", "'1970-01-01'", "not between 1970 and 9999"),
    ],
)
def test_a_bad_cell_is_found_on_its_own_line(check, column, value, cause):
    assert_error(check(grants(**{column: value}), status=1), 5, cause)


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("INSERT INTO relases VALUES\n(1)", 2, "unknown table 'relases'; did you mean 'releases'?"),
        ("DELETE FROM everything", 2, "there are tags, paths, grants, releases"),
        ("INSERT INTO paths (pth) VALUES\n('/')", 2, "unknown column 'pth'; did you mean 'path'?"),
        ("INSERT INTO paths (folder) VALUES ('/')", 2, "there are path, tag, because"),
        ('DELETE FROM tags\nWHERE "nam" = 1', 3, "unknown column 'nam'; did you mean 'name'?"),
        ("INSERT INTO tags VALUES ('a')", 2, "name the columns after the table"),
        ("INSERT INTO tags (name) VALUES\n('a'),\n('medical')", 4, "duplicate row"),
        ("INSERT INTO tags (name) VALUES ('a'),\n(' medical')", 3, "duplicate row"),
        ("INSERT INTO tags (name) VALUES ('a')\n('b')", 3, "is a comma missing"),
        ("INSERT INTO tags (name) VALUES ('a')\nINSERT INTO tags", 3, "is a semicolon missing"),
        ("INSERT INTO tags (name) VALUES ('a'),;", 2, "a stray comma"),
        ("INSERT INTO tags (name) VALUES ('a*')", 2, "can only end a family"),
        (
            "\nINSERT INTO releases VALUES ('anyone', 'medical', 'acept:1', NULL, NULL, '')",
            3,
            "accept",
        ),
        ("INSERT INTO settings (name, value) VALUES ('lease_seconds', 0)", 2, "from 1 to"),
        ("\n/* DELETE FROM tags;\n", 3, "no closing */"),
        ("BEGIN;\nDELETE FROM tags;", 2, "no COMMIT"),
        ("\x1b[32mDELETE\x1b[0m FROM tags", 2, "a terminal's escape code"),
        (
            "INSERT INTO tags (name) VALUES ('больница');\n"
            "INSERT INTO paths (path, tag) VALUES ('/srv', 'болница')",
            3,
            "did you mean 'больница'?",
        ),
        (
            "INSERT INTO releases (who, tag, destination) "
            "VALUES ('anyone', 'medical', 'accept:8 0')",
            2,
            "the port '8 0'",
        ),
        ("# a comment\n", 2, '"#"'),
        ("\n\0", 3, "NUL byte"),
    ],
)
def test_a_bad_statement(check, source, line, cause):
    assert_error(check(TAGS + source, status=1), line, cause)


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        (b"", 1, "the file is empty"),
        (b"\xef\xbb\xbf\r\n", 1, "the file is empty"),
        (TAGS.encode("utf-16") + b"-", 2, "cut short"),
        ("\nINSERT INTO tags (name) VALUES ('café')".encode("cp1252"), 2, "not valid UTF-8"),
        ("\nINSERT INTO tags (name) VALUES (‘a’)".encode("cp1252"), 2, "curly quote"),
        (b"\x7fELF\x02\x01\x01\x00", 1, "not a text file"),
    ],
)
def test_a_bad_file(check, source, line, cause):
    assert_error(check(source, status=1), line, cause)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("ATTACH 'made' AS other", "may not use ATTACH"),
        ("VACUUM INTO 'made'", "VACUUM"),
        ("PRAGMA writable_schema = 1", "may not use PRAGMA"),
        ("SELECT * FROM pragma_database_list", "may not use PRAGMA"),
        ("SELECT load_extension('./made')", "may not load extensions"),
        ("SELECT fts3_tokenizer('simple')", "may not load extensions"),
        *(
            (
                f"CREATE TEMP TABLE t (a DEFAULT ({call})); INSERT INTO t DEFAULT VALUES",
                "extensions are turned off",
            )
            for call in ("fts3_tokenizer('simple')", "fts3_tokenizer('a', x'4141414141414141')")
        ),
        ("SELECT fts5_locale('a', 'b')", "extensions are turned off"),
        ("DROP TABLE grants", "the table grants is built in"),
        ("CREATE TEMP TABLE Grants (who)", "the table Grants is built in"),
        ("CREATE TEMP VIEW tags AS SELECT 1", "the table tags is built in"),
        ("CREATE UNIQUE INDEX i ON grants (who)", "the table grants is built in"),
        ("ALTER TABLE tags ADD COLUMN x", "may not use ALTER"),
        ("CREATE TRIGGER t AFTER INSERT ON tags BEGIN SELECT 1; END", "triggers"),
        ("CREATE VIRTUAL TABLE v USING fts5(x)", "virtual tables"),
        ("DELETE FROM sqlite_master", "may not be modified"),
        ("UPDATE tags SET rowid = rowid + 9", "may not change a rowid"),
        (ENDLESS + "SELECT count(*) FROM n", "is this query endless?"),
        (ENDLESS + "INSERT INTO paths (path, tag) SELECT i, i FROM n", "more than 500000 rows"),
        (ENDLESS + "SELECT i, zeroblob(60000) FROM n ORDER BY 1 DESC", "more than 512 MiB"),
        ("SELECT zeroblob(1000000000)", "longer than 65536 bytes"),
    ],
)
def test_the_sandbox(check, tmp_path, statement, cause):
    assert_error(check(TAGS + statement, status=1), 2, cause)
    assert [path.name for path in tmp_path.iterdir()] == ["p.sql"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("missing.sql", "cannot read missing.sql: No such file or directory"),
        (".", "cannot read .: Is a directory"),
        ("/dev/zero", "/dev/zero: a policy may be at most 64 MiB"),
    ],
)
def test_what_cannot_be_read(citadel, path, message):
    assert citadel("check", path, status=1).stderr == f"citadel: {message}\n"
