# SPDX-License-Identifier: Apache-2.0
"""What `citadel check` warns of, and the policies that would lock out the monitor."""

import json
import re

import pytest

BASE = """\
INSERT INTO tags (name, kind) VALUES ('t', 'secrecy'), ('u', 'secrecy'), ('i', 'integrity'),
    ('f/*', 'secrecy'), ('ungranted', 'secrecy');
INSERT INTO grants (who, tag, privilege) SELECT 'user:7', name, 'add' FROM tags WHERE name < 'un';
"""
KEY = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"


def insert(table, **cells):
    values = ", ".join(f"'{cell}'" for cell in cells.values())
    return f"INSERT INTO {table} ({', '.join(cells)}) VALUES ({values});"


def release(destination, tag="t", who="user:7", **more):
    return insert("releases", who=who, tag=tag, destination=destination, **more)


def endorse(source):
    return insert("endorsements", who="user:7", tag="i", source=source)


def grant(who, tag, privilege, **more):
    return insert("grants", who=who, tag=tag, privilege=privilege, **more)


def path(where, tag):
    return insert("paths", path=where, tag=tag)


def conflict(tag, other):
    return insert("conflicts", tag=tag, other=other)


@pytest.mark.parametrize(
    ("rows", "kind", "words", "harmless"),
    [
        (release("anywhere"), "wide", "'anywhere' lets t out", release("output")),
        (endorse("anywhere"), "wide", "feed what has i", endorse("directory:/usr")),
        (release("connect:[::1]:53"), "wide", "port 53", release("connect:[::1]:530")),
        (release("connect:0.0.0.0/0:1"), "wide", "every address", release("connect:0.0.0.0/1:1")),
        (release("directory:/"), "wide", "every file", release("directory:/srv")),
        (release("accept:1", who="anyone"), "wide", "every user", grant("anyone", "t", "add")),
        (
            insert("settings", name="mode", value="permissive"),
            "wide",
            "no flow is refused",
            insert("settings", name="mode", value="enforcing"),
        ),
        (
            release("anywhere", until="2001-01-01"),
            "void",
            "its until passed at 2001-01-01T00:00:00Z",
            release("output", until="9999-01-01"),
        ),
        (
            release("output", "ungranted") + grant("user:7", "ungranted", "remove"),
            "void",
            "no grant lets any process add ungranted",
            # It can be delegated, or kept across a change of user.
            release("output", "ungranted") + grant(f"key:{KEY}", "ungranted", "add"),
        ),
        (
            "DELETE FROM grants;" + release("output", "f/a") + path("/srv/a", "f/a"),
            "void",
            "no grant lets any process add f/a",
            # Either may have a creator.
            "DELETE FROM grants;" + release("output", "f/a") + release("output", "f/*"),
        ),
        (
            path("/srv/a", "t") + release("directory:/srv/a/b"),
            "void",
            "never needed",
            path("/srv/a", "t") + release("directory:/srv/ab"),
        ),
        (
            path("/srv/a", "i") + release("directory:/srv/a") + conflict("i", "t"),
            "void",
            "writing in /srv/a takes i, which conflicts with t",
            path("/srv/a", "i") + release("directory:/srv/a") + conflict("i", "u"),
        ),
        (
            path("/srv/a", "t") + endorse("directory:/srv/a") + conflict("i", "t"),
            "void",
            "reading /srv/a takes t",
            path("/srv/a", "t") + endorse("directory:/srv/a"),
        ),
        (
            path("/srv/a/b", "f/b") + path("/srv/a", "f/a") + conflict("f/*", "f/*"),
            "void",
            "/srv/a/b cannot be labelled f/b",
            path("/srv/a/b", "f/a") + path("/srv/a", "f/a") + conflict("f/*", "f/*"),
        ),
        (
            "".join(path("/srv/a", f"f/{n}") for n in range(70)),
            "void",
            "more than 64 tags",
            "".join(path("/srv/a", f"f/{n}") for n in range(64)),
        ),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_warning_and_the_nearest_rows_that_get_none(check, rows, kind, words, harmless):
    result = check(BASE + rows, "--json")
    (warning,) = json.loads(result.stdout)["warnings"]
    assert (warning["line"], warning["kind"]) == (4, kind)
    assert words in warning["message"]
    assert result.stderr == f"p.sql:4: warning: {warning['message']}\n"
    assert not check(BASE + harmless).stderr


def test_a_dangerous_privilege_is_warned_of_only_for_anyone(check):
    assert "'remove' defeats t" in check(BASE + grant("anyone", "t", "remove")).stderr
    assert "'add' defeats i" in check(BASE + grant("anyone", "i", "add")).stderr
    assert not check(BASE + grant("user:7", "t", "remove") + grant("anyone", "i", "remove")).stderr


def test_an_expired_grant_leaves_a_release_void(check):
    rows = grant("user:7", "ungranted", "add", until="2001-01-01")
    rows += "\n" + release("output", "ungranted")
    assert re.findall(r":(\d): warning", check(BASE + rows).stderr) == ["4", "5"]


def test_the_worked_policies_get_none(check, checkout):
    policies = [checkout / "policies/records.sql", *checkout.glob("policies/*/policy.sql")]
    assert len(policies) > 4
    for policy in policies:
        source = policy.read_text().replace("AUTH_KEY", KEY).replace("user:alice", "user:2001")
        for number, name in enumerate(("HEAD_KEY", "ONE_KEY", "TWO_KEY"), 1):
            source = source.replace(f"'{name}'", f"'{str(number) * 64}'")
        assert not check(source).stderr


def test_sign_warns_and_refuses_as_check_does(citadel, tmp_path):
    (tmp_path / "key").touch(0o600)
    (tmp_path / "key").write_text(f"citadel-owner-key 1 {'11' * 32}\n")
    sign = ("sign", "--key=key", "--monitor", "ab" * 32, "-", "-o", "out")
    assert "lock out" in citadel(*sign, input=BASE + path("/var", "t"), status=1).stderr
    assert not (tmp_path / "out").exists()
    assert "<stdin>:4: warning: " in citadel(*sign, input=BASE + release("anywhere")).stderr
    assert (tmp_path / "out").exists()


def test_a_flood_of_warnings_is_cut_short_but_all_in_the_json(check):
    rows = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 150)
        INSERT INTO releases (who, tag, destination) SELECT 'user:' || i, 't', 'anywhere' FROM n"""
    result = check(BASE + rows, "--json")
    assert len(json.loads(result.stdout)["warnings"]) == 150
    assert result.stderr.count("\n") == 101
    assert "50 more" in result.stderr


@pytest.mark.parametrize(
    "where",
    [
        *("/", "/var", "/var/lib/", "/var/lib/citadel", "/var/lib/citadel/log", "/dev", "/etc"),
        *("/usr", "/usr/bin", "/bin", "/lib", "/usr/lib", "/usr/lib/x86_64-linux-gnu/gramine/sgx"),
        *("/usr/libexec", "/usr/libexec/citadel-ifc", "/etc/default", "/lib/systemd", "/bin/bash"),
        "/usr/lib/x86_64-linux-gnu/libsodium.so.23",
        "/usr/lib/x86_64-linux-gnu/libhogweed.so.6",
    ],
)
def test_a_secrecy_tag_on_what_the_monitor_reads(check, where):
    result = check(BASE + path(where, "t"), status=1)
    assert result.stderr.startswith("p.sql:4: this would lock out the monitor: ")
    assert not result.stdout


@pytest.mark.parametrize("where", ["/", "/var", "/var/lib/citadel", "/var/lib/citadel/log"])
def test_an_integrity_tag_where_the_monitor_writes(check, where):
    assert "could not write /var/lib/citadel" in check(BASE + path(where, "i"), status=1).stderr


def test_the_neighbours_of_those_may_be_labelled(check):
    secret = ("/var/lib/citadel2", "/var/www", "/dev/shm/a", "/usr/share/data", "/etc/ssl/private")
    rows = [*(path(where, "t") for where in secret), path("/usr", "i"), path("/etc", "i")]
    assert not check(BASE + "".join(rows)).stderr


def test_symbolic_links_are_followed_from_the_row_and_from_the_store(check, tmp_path):
    for folder in ("data/store", "links", "free"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "free/up").symlink_to("../links/var")
    (tmp_path / "free/loop").symlink_to("loop")
    (tmp_path / "links/var").symlink_to("/var")
    (tmp_path / "links/store").symlink_to("../data/store")
    result = check(BASE + path(tmp_path / "free/up/lib", "t"), status=1)
    assert "which leads to /var/lib," in result.stderr
    for where, status in {"data": 1, "links": 1, "free": 0, "free/loop": 0}.items():
        check(BASE + path(tmp_path / where, "t"), "--state=links/store", status=status)
    check(BASE + path(tmp_path / "data", "t"))


def test_programs_are_found_on_the_path(check, tmp_path):
    (tmp_path / "gramine/bin").mkdir(parents=True)
    (tmp_path / "gramine/bin/gramine-sgx").touch()
    source = BASE + path(tmp_path / "gramine", "t")
    assert "(Gramine)" in check(source, env={"PATH": f"{tmp_path}/gramine/bin"}, status=1).stderr
    check(source)
