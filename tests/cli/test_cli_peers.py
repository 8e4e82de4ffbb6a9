# SPDX-License-Identifier: Apache-2.0
"""Rows of `peers` and for `peer:NAME`, as `check`, `flows`, `why` and `status` take them."""

import json
import subprocess

import pytest

B, C = "b1" * 32, "c1" * 32
BASE = """\
INSERT INTO tags (name) VALUES ('t'), ('u'), ('f/*'), ('f/a'); \
INSERT INTO tags (name, kind) VALUES ('i', 'integrity');
INSERT INTO grants (who, tag, privilege) SELECT 'user:7001', name, 'add' FROM tags;
"""


def insert(table, **cells):
    return f"INSERT INTO {table} ({', '.join(cells)}) VALUES {(*cells.values(),)};\n"


def peer(name="b", key=B, address="192.0.2.2:7420", **cells):
    return insert("peers", name=name, key=key, address=address, **cells)


def release(tag="t", destination="peer:b", who="user:7001", **cells):
    return insert("releases", who=who, tag=tag, destination=destination, **cells)


def endorse(tag="i", source="peer:b"):
    return insert("endorsements", who="user:7001", tag=tag, source=source)


ROWS = (
    BASE
    + peer(because="the lab")
    + peer("c", C, "[2001:db8::3]:8000")
    + release()
    + endorse()
    + release("f/*")
    + release("f/named")
    + release("t", "peer:c", until="2001-01-01")
    + release("u", "anywhere", program="/usr/bin/curl")
)


def test_a_row_is_printed_in_one_spelling(check):
    loose = peer(" B ", f" {B.upper()} ", "[2001:DB8:0::1] : 07420") + release("t", "Peer : B")
    result = check(BASE + loose, "--print")
    assert not result.stderr
    assert result.stdout.endswith(release() + peer(address="[2001:db8::1]:7420"))
    assert check(result.stdout, "--print").stdout == result.stdout
    assert json.loads(check(BASE + peer(), "--json").stdout)["peers"] == [
        {"line": 3, "name": "b", "key": B, "address": "192.0.2.2:7420", "because": None}
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (peer("b.example.com"), "letters and digits"),
        (peer("b" * 64), "63"),
        (peer(key=B[1:]), "64 hexadecimal digits"),
        (peer(key=""), "key is empty"),
        (peer(address="192.0.2.2"), "such as 192.0.2.1:7420"),
        (peer(address="b.example.com:7420"), "host names are not looked up"),
        (peer(address="192.0.2.0/24:7420"), "such as 192.0.2.1:7420"),
        (peer(address="192.0.2.2:64512"), "at most 64511"),
        (peer() + peer("B", C), "line 3"),
        (peer() + peer("c"), "have the same key"),
        (peer() + release("t", "peer:c"), "no row of peers has the name 'c'"),
        (peer() + release("t", "peer:"), "name is empty"),
        (peer() + release(program="/usr/bin/curl"), "takes no program"),
    ],
)
def test_a_wrong_row(check, rows, message):
    assert message in check(BASE + rows, status=1).stderr


BOTH = insert("paths", path="/srv", tag="t") + insert("paths", path="/srv/in", tag="i")
CREATE = insert("grants", who="user:7001", tag="f/*", privilege="create")


@pytest.mark.parametrize(
    ("rows", "words", "remedy"),
    [
        (peer(), "no release or endorsement names peer:b", endorse()),
        (peer() + release(destination="accept:1"), "nothing is linked to it", release()),
        (
            release("f/*") + peer() + CREATE,
            "needs a row of its own",
            "DELETE FROM grants WHERE privilege = 'create';",
        ),
        (release() + peer() + BOTH, "until i has an endorsement from peer:b", endorse()),
        (
            "CREATE TABLE peers (name); INSERT INTO peers VALUES ('any text');",
            "hides the built-in table peers",
            None,
        ),
    ],
)
def test_warnings(check, rows, words, remedy):
    [warning] = json.loads(check(BASE + rows, "--json").stdout)["warnings"]
    assert (warning["line"], warning["kind"]) == (3, "void")
    assert words in warning["message"]
    assert not remedy or not check(BASE + rows + remedy).stderr


def test_flows(citadel):
    def flows(*options):
        return citadel("flows", "-", *options, input=ROWS).stdout

    text = flows()
    assert "line 5    user:7001, to peer:b: runs with the same label there" in text
    assert "line 6    user:7001, from peer:b: runs with the same label there" in text
    assert text.split("Peers:\n")[1].split("\n\n")[0] == (
        f"    line 3    b at 192.0.2.2:7420, with the key {B}\n"
        "              because the lab\n"
        f"    line 4    c at [2001:db8::3]:8000, with the key {C}"
    )
    found = json.loads(flows("--json", "--tag=t"))
    ways = [(way["target"], way["expired"]) for way in found["tags"][0]["ways"]]
    assert ways == [("peer:b", False), ("peer:c", True)]
    assert found["peers"][0] == {
        "name": "b",
        "key": B,
        "address": "192.0.2.2:7420",
        "line": 3,
        "because": "the lab",
    }

    picture = flows("--dot", "--tag=t", "--tag=i")
    drawn = subprocess.run(
        ["dot", "-Tdot_json"], input=picture, capture_output=True, text=True, check=True
    )
    graph = json.loads(drawn.stdout)
    names = [node["label"] for node in graph["objects"]]
    edges = {(names[edge["tail"]], names[edge["head"]]) for edge in graph["edges"]}
    b, c = r"peer:b\n192.0.2.2:7420", r"peer:c\n[2001:db8::3]:8000"
    assert {("t", b), (b, "i"), ("t", c)} == {edge for edge in edges if {b, c} & {*edge}}


def ask(citadel, rows, question, status):
    words = ["why", "--json", "--policy=-", "--user=7001", *question.split()]
    return json.loads(citadel(*words, input=rows, status=status).stdout)


@pytest.mark.parametrize(
    ("question", "allowed", "lines"),
    [
        ("--secrecy=t peer b", True, [5]),
        ("--secrecy=t --integrity=i peer:B", True, [5, 6]),
        ("--secrecy=f/a peer b", True, [7]),
        ("--secrecy=f/named peer b", True, [8]),
        ("--secrecy=f/made peer b", False, []),
        ("--secrecy=f/made peer c", False, []),
        ("--secrecy=t --secrecy=u peer b", False, [5]),
        ("--integrity=i peer c", False, []),
        ("--secrecy=t peer c", False, [9]),
        ("--secrecy=t --at=2000-01-01 peer c", True, [9]),
        ("--secrecy=u --program=/usr/bin/curl peer b", False, []),
    ],
)
def test_why_names_the_row_or_the_one_that_is_missing(citadel, question, allowed, lines):
    answer = ask(citadel, ROWS, question, 0 if allowed else 1)
    assert [row["line"] for row in answer["rows"]] == lines
    if not allowed:
        [obstacle] = answer["obstacles"]
        assert obstacle["narrower_row"] is None
        assert "the owner of that peer is trusted" in obstacle["warnings"][0]
        assert 11 in [
            row["line"] for row in ask(citadel, ROWS + obstacle["row"], question, 0)["rows"]
        ]


@pytest.mark.parametrize(
    ("rows", "question", "words"),
    [
        ("", "--secrecy=t peer d", "no row of peers has that name"),
        ("", "peer b", "only a network with a label"),
        (
            insert("settings", name="mode", value="permissive"),
            "--secrecy=u peer b",
            "neither permissive mode",
        ),
        (
            insert("trials", who="user:7001", tag="u", until="2099-01-01"),
            "--secrecy=u peer b",
            "nor a trial",
        ),
    ],
)
def test_why_says_what_else_links_nothing(citadel, rows, question, words):
    answer = ask(citadel, ROWS + rows, question, 1)
    assert words in json.dumps([answer["obstacles"], answer["notes"]])
    assert answer["rows"] == []


def test_a_host_shows_its_peers(site):
    """Sixty take two pages. The only one that is reached is a stranger, on the guest's loopback."""
    status = site.json("citadel status --json")
    assert status["peers"] == {"port": None, "hosts": [], "stranger_trouble": None}
    key = status["monitor"]["monitor_key"]
    rows = peer("here", key, "127.0.0.1:7500") + "".join(
        peer(f"p{n}", f"{n:02x}" * 32, f"127.0.0.1:{8000 + n}")
        + release("medical", f"peer:p{n}", f"user:{'alice' if n == 58 else 7001}")
        for n in range(59)
    )
    unused = peer(address="127.0.0.1:7420")
    # That would cover every peer.
    rows += "DELETE FROM endorsements WHERE source = 'anywhere';"
    dry = site.run("citadel apply --dry-run -", user="root", input=site.policy + rows + unused)
    assert f"+ {unused}" in dry.stdout
    assert [
        line.count("peer:b,") for line in dry.stderr.splitlines() if "nothing is linked" in line
    ] == [1]
    assert "nothing is linked" not in site.apply(rows).stderr
    assert peer("here", key, "127.0.0.1:7500") in site.run("citadel policy", user="root").stdout

    last = {"name": "p58", "key": "3a" * 32, "address": "127.0.0.1:8058"}
    for user, links in (("root", 0), ("alice", None)):
        peers = site.json("citadel status --json", user=user)["peers"]
        assert (peers["port"], len(peers["hosts"]), peers["hosts"][0]["this_host"]) == (
            7500,
            60,
            True,
        )
        assert peers["hosts"][-1] == last | {
            "inner_address": "241.58.58.59",
            "this_host": False,
            "links": links,
            "trouble": None,
        }
    assert site.json("citadel flows --json")["peers"] == [last | {"line": None, "because": None}]
    assert "handshakes" not in site.run("citadel why", user="root").stderr

    knock = (
        "until exec 3<>/dev/tcp/127.0.0.1/7500; do sleep 0.1; done; printf '\\0\\1x' >&3; cat <&3"
    )
    site.run(["bash", "-c", knock])
    text = site.run("citadel status", user="root").stdout
    assert "- p58 at 127.0.0.1:8058, 241.58.58.59 in shared networks; 0 links\n" in text
    assert "wrong key" in text
    assert "wrong key" in site.run("citadel why", user="root").stderr
    assert "wrong key" in site.run("citadel log --kind link", user="root").stdout
    assert "wrong key" not in site.run("citadel status; citadel why 2>&1").stdout
