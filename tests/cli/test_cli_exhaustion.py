# SPDX-License-Identifier: Apache-2.0
"""No policy ends a command by a signal, however little stack, memory or time there is."""

import re
import resource
import subprocess

import pytest

TAGS = "INSERT INTO tags (name) VALUES ('a');\n"
VALID = (
    TAGS
    + """
    INSERT INTO paths (path, tag) VALUES ('/srv/a', 'a');
    INSERT INTO grants (who, tag, privilege) VALUES ('user:root', 'a', 'add');
    INSERT INTO releases (who, tag, destination) VALUES ('anyone', 'a', 'connect:10.0.0.0/8:53');
    """
)
# Each with its exit status for a policy that it cannot use.
COMMANDS = {
    "check --json p.sql": 1,
    "sign p.sql --key key": 1,
    "apply p.sql": 1,
    "apply --dry-run p.sql": 1,
    "flows p.sql": 1,
    "why --policy p.sql --user root add a": 2,
}


def chained_with(count):
    links = "".join(f", t{n + 1} AS (SELECT * FROM t{n})" for n in range(count))
    return f"WITH t0 AS (SELECT 1){links} SELECT * FROM t{count};"


def chained_views(count):
    links = "".join(f"CREATE VIEW v{n + 1} AS SELECT * FROM v{n};" for n in range(count))
    return f"CREATE VIEW v0 AS SELECT 1; {links} SELECT * FROM v{count};"


DEEP = {
    "with": chained_with(3000),
    "views": chained_views(1000),
    "sum": "SELECT 1" + " + 1" * 990,
    "subqueries": "SELECT " + "(SELECT " * 5000 + "1" + ")" * 5000,
    "union": "SELECT 1" + " UNION SELECT 1" * 490,
    "json": f"SELECT count(*) FROM json_tree('{'[' * 1990}{']' * 1990}')",
    "like": f"SELECT '{'a' * 12000}' LIKE '{'%a' * 12000}'",
    "glob": f"SELECT '{'a' * 12000}' GLOB '{'*a' * 12000}'",
}


@pytest.fixture
def limited(build_dir, tmp_path):
    """Runs the normal build, since the sanitizers need much stack and address space."""
    (tmp_path / "key").write_text(f"citadel-owner-key 1 {'cd' * 32}\n")
    (tmp_path / "key").chmod(0o600)
    (tmp_path / "key.monitor").write_text(f"citadel-monitor-key 1 {'ab' * 32}\n")

    def run(limit, source, command="check p.sql"):
        (tmp_path / "p.sql").write_text(source)
        return subprocess.run(
            ["/usr/bin/prlimit", limit, build_dir / "bin/citadel", *command.split()],
            cwd=tmp_path,
            env={},
            capture_output=True,
            text=True,
            check=False,
            timeout=120,
        )

    return run


def stack(kib):
    return f"--stack={kib << 10}"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_names_a_statement_that_is_too_deep(limited, command):
    result = limited(stack(256), TAGS + DEEP["with"], command)
    assert result.returncode == COMMANDS[command]
    assert result.stderr.startswith("p.sql:2: this statement is nested too deeply")


def test_what_fits_the_stack_is_valid(limited):
    assert limited(stack(256), TAGS + chained_with(100)).stdout == "p.sql: valid, 1 row\n"
    assert limited(stack(8192), TAGS + DEEP["with"]).stdout == "p.sql: valid, 1 row\n"


@pytest.mark.parametrize("kind", DEEP)
def test_every_kind_of_nesting(limited, kind):
    result = limited(stack(96), TAGS + DEEP[kind])
    assert result.returncode == 1
    assert re.match("p.sql:2: .*(too deeply|stack overflow)", result.stderr)


def test_nesting_under_the_sanitizers(check):
    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))

    result = check(TAGS + chained_with(6000), status=1, preexec_fn=limit)
    assert result.stderr.startswith("p.sql:2: this statement is nested too deeply")


def test_a_statement_that_takes_too_long_to_parse(limited):
    source = TAGS + chained_with(300000)
    for limit, cause in ("--cpu=1", "ulimit -t"), ("--cpu=60", "runs for more than 10 s"):
        result = limited(limit, source)
        assert (result.returncode, result.stderr[:9]) == (1, "p.sql:2: ")
        assert cause in result.stderr


@pytest.mark.parametrize("command", [c for c in COMMANDS if not c.startswith("apply")])
@pytest.mark.parametrize(
    ("option", "sizes"), [("--stack", range(24, 160, 4)), ("--as", range(4096, 16384, 192))]
)
def test_a_good_policy_with_too_little_room(limited, command, option, sizes):
    """From the least in which the system can load the program."""
    statuses = []
    for limit in (f"{option}={kib << 10}" for kib in sizes):
        if statuses or limited(limit, "", "--version").returncode == 0:
            result = limited(limit, VALID, command)
            assert result.returncode in (0, 1, COMMANDS[command]), limit
            assert result.stderr or not result.returncode, limit
            statuses.append(result.returncode)
    assert statuses[-1] == 0


def test_memory_that_runs_out_before_the_limit(limited):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
    source = TAGS + endless + "SELECT i, zeroblob(60000) FROM n ORDER BY 1 DESC"
    result = limited(f"--as={64 << 20}", source)
    assert (result.returncode, result.stderr) == (1, "p.sql:2: out of memory\n")


def test_json_is_whole_or_an_error(limited):
    source = """
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
        INSERT INTO tags (name) SELECT i FROM n;
        INSERT INTO releases (who, tag, destination) SELECT 'anyone', name, 'accept:1' FROM tags;
    """
    whole = limited("--as=unlimited", source, "flows --json p.sql").stdout
    results = [limited(f"--as={mib << 20}", source, "flows --json p.sql") for mib in range(8, 24)]
    assert [result.stdout == whole for result in results] == [not r.returncode for r in results]
    assert {0, 1} <= {result.returncode for result in results}


def test_a_labelled_process_can_check_a_policy(site):
    result = site.run("citadel run --secrecy medical -- citadel check -", input=VALID)
    assert result.stdout == "<stdin>: valid, 4 rows\n"
