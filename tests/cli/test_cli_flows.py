# SPDX-License-Identifier: Apache-2.0
"""`citadel flows` on a file, as text, JSON and a picture."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

KEY = "key:d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
POLICY = f"""\
INSERT INTO tags (name, kind) VALUES ('m', NULL), ('sealed', NULL), ('i', 'integrity'),
    ('c/*', NULL);
INSERT INTO paths (path, tag) VALUES ('/no/m', 'm'), ('/no/i', 'i'), ('/no/acme', 'c/acme');
INSERT INTO grants (who, tag, privilege) VALUES ('user:7', 'm', 'add'),
    ('group:8', 'm', 'remove'),
    ('user:7', 'i', 'add'), ('user:9', 'i', 'remove'),
    ('user:9', 'c/*', 'create');
INSERT INTO releases (who, tag, destination, program, until, because) VALUES
    ('user:7', 'm', 'accept:8443', '/no/nginx', '9999-01-01', 'the portal'),
    ('anyone', 'm', 'output', NULL, '2001-01-01', NULL),
    ('{KEY}', 'c/*', 'anywhere', NULL, NULL, NULL),
    ('user:7', 'c/acme', 'output', NULL, NULL, NULL);
INSERT INTO endorsements (who, tag, source) VALUES ('user:7', 'i', 'directory:/usr');
INSERT INTO conflicts (tag, other) VALUES ('sealed', 'm');
"""


@pytest.fixture
def flows(citadel):
    return lambda *options, policy=POLICY, **more: citadel(
        "flows", "-", *options, input=policy, **more
    )


@pytest.fixture
def tags(flows):
    def run(*options, **more):
        return {
            tag["name"]: tag for tag in json.loads(flows("--json", *options, **more).stdout)["tags"]
        }

    return run


def ways(tag, member="ways"):
    return [(way["kind"], way["who"], way["target"], way["line"]) for way in tag[member]]


def drawn_text(dot):
    """The text of each node and edge, as Graphviz draws it."""
    result = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True)
    assert not result.stderr
    groups = ElementTree.fromstring(result.stdout).findall(".//{*}g/{*}g")
    return {
        sort: sorted(
            "".join(text.text for text in group.findall("{*}text"))
            for group in groups
            if group.get("class") == sort
        )
        for sort in ("node", "edge")
    }


def test_the_ways_out_of_a_secrecy_tag(tags):
    found = tags()
    assert list(found) == ["c/*", "c/acme", "i", "m", "sealed"]
    assert ways(found["m"]) == [
        ("release", "user:7", "accept:8443", 9),
        ("release", "anyone", "output", 10),
        ("remove", "group:8", "anywhere", 5),
    ]
    live, expired, _ = found["m"]["ways"]
    assert (live["program"], live["because"], live["expired"]) == ("/no/nginx", "the portal", False)
    assert (expired["until"], expired["expired"]) == ("2001-01-01T00:00:00Z", True)
    assert ways(found["m"], "holders") == [("add", "user:7", None, 4)]
    assert ways(found["m"], "paths") == [("path", None, "/no/m", 3)]
    assert ways(found["m"], "conflicts") == [("conflict", None, "sealed", 14)]
    assert found["sealed"]["ways"] == []


def test_the_ways_into_an_integrity_tag(tags):
    assert ways(tags()["i"]) == [
        ("path", None, "/no/i", 3),
        ("add", "user:7", "anywhere", 6),
        ("endorsement", "user:7", "directory:/usr", 13),
    ]


def test_a_familys_rows_cover_its_members(tags):
    create, by_key = ("create", "user:9", "anywhere", 7), ("release", KEY, "anywhere", 11)
    own = ("release", "user:7", "output", 12)
    family = tags("--tag=c/*")
    assert {name: ways(tag) for name, tag in family.items()} == {
        "c/*": [create, by_key],
        "c/acme": [own],
    }
    assert family["c/acme"]["see_family"]
    assert family["c/*"]["ways"][1]["warnings"]
    # A member that is on a path cannot have a creator.
    members = tags("--tag=c/acme", "--tag=c/other")
    assert (ways(members["c/acme"]), ways(members["c/other"])) == ([own, by_key], [create, by_key])
    assert [way["family"] for way in members["c/acme"]["ways"]] == [None, "c/*"]


def test_permissive_mode_is_a_way_past_every_tag(tags):
    found = tags(policy=POLICY + "INSERT INTO settings (name, value) VALUES ('mode', 'permissive')")
    assert {ways(tag)[0] for tag in found.values()} == {("permissive", "anyone", "anywhere", 15)}


def test_as_text(flows):
    assert flows("--tag=m", "--tag", " sealed").stdout == (
        "m (secrecy)\n"
        "  Is put on:\n"
        "    line 3    /no/m\n"
        "  Can be taken on by:\n"
        "    line 4    user:7: may add it, or delegate that\n"
        "  Ways out:\n"
        "    line 9    user:7, running /no/nginx, until 9999-01-01T00:00:00Z, to accept:8443\n"
        "              because the portal\n"
        "    line 10   anyone, EXPIRED at 2001-01-01T00:00:00Z, to output\n"
        "    line 5    group:8, to anywhere: may publish, relabel, drop the tag, or delegate that\n"
        "  Is never held with:\n"
        "    line 14   sealed\n"
        "\n"
        "sealed (secrecy)\n"
        "  Can be taken on by: nobody\n"
        "  Ways out: none\n"
        "  Is never held with:\n"
        "    line 14   m\n"
    )
    assert flows(policy="-- No rows.").stdout == "The policy has no tags.\n"
    assert "did you mean 'sealed'?" in flows("--tag=seald", status=1).stderr


def test_the_picture(flows):
    picture = drawn_text(flows("--dot", "--tag=m").stdout)
    assert picture["node"] == sorted(
        ["/no/m", "user:7", "m", "accept:8443", "output", "anywhere", "never with sealed"]
    )
    assert "remove: group:8" in picture["edge"]
    assert "release: anyoneEXPIRED at 2001-01-01T00:00:00Z" in picture["edge"]
    assert len(drawn_text(flows("--dot").stdout)["edge"]) == 17
    assert drawn_text(flows("--dot", policy="-- No rows.").stdout) == {"node": [], "edge": []}


def test_hostile_names_stay_text(flows, tags):
    names = ['a"]; x -> y [label="', "b\\", "\\N\\G\\n", "<b>&amp;&#65;</b>", "{a|b}", "病" * 40]
    path = "/" + '&"\\' * 1300
    policy = "".join(f"INSERT INTO tags (name) VALUES ('{name}');" for name in names)
    policy += f"INSERT INTO paths (path, tag) VALUES ('{path}', '{names[0]}');"
    policy += "UPDATE tags SET because = 'one' || char(13, 10) || 'two'"
    assert drawn_text(flows("--dot", policy=policy).stdout) == {
        "node": sorted([*names, path]),
        "edge": ["path"],
    }
    assert set(tags(policy=policy)) == set(names)
    assert r"{a|b} (secrecy): one\x0d\x0atwo" in flows(policy=policy).stdout


def test_200000_rows_on_a_family_and_its_members(citadel, tmp_path):
    """Each row on the family covers each member, and must still be handled only once."""
    each = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50000) INSERT INTO"
    (tmp_path / "p.sql").write_text(f"""INSERT INTO tags (name) VALUES ('c/*');
        {each} paths (path, tag) SELECT '/no/' || i, 'c/' || i FROM n;
        {each} grants (who, tag, privilege) SELECT 'user:' || i, 'c/*', 'add' FROM n;
        {each} releases (who, tag, destination) SELECT 'user:1', 'c/' || i, 'output' FROM n;
        {each} conflicts (tag, other) SELECT 'c/0', 'c/' || i FROM n;
    """)
    assert not citadel("check", "p.sql").stderr
    assert citadel("flows", "p.sql").stdout.count("    line ") == 250_000
    citadel("why", "--policy=p.sql", "--user=1", "--secrecy=c/50000", "output")
