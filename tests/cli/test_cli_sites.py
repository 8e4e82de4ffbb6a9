# SPDX-License-Identifier: Apache-2.0
"""`host:` and `https://` rows, `hosts` and `credentials`, in `check`, `flows` and `why`."""

import json
import subprocess

import pytest

BASE = """\
INSERT INTO tags (name, kind) VALUES ('t', NULL), ('u', NULL), ('i', 'integrity'), ('f/*', NULL);
INSERT INTO grants (who, tag, privilege) SELECT 'user:7001', name, 'add' FROM tags;
"""
CA = "-----BEGIN CERTIFICATE-----\nAAAA\nBB==\n-----END CERTIFICATE-----"
API = "https://api.example.com/"
BEARER = "Authorization: Bearer {}"


def insert(table, **cells):
    values = ", ".join(f"'{cell}'" for cell in cells.values())
    return f"INSERT INTO {table} ({', '.join(cells)}) VALUES ({values});\n"


def release(destination, **cells):
    return insert("releases", **{"who": "user:7001", "tag": "t", **cells}, destination=destination)


def credential(destination=API, **cells):
    usual = {"who": "user:7001", "tag": "t", "secret": "api", "header": BEARER}
    return insert("credentials", **{**usual, **cells}, destination=destination)


def host(name="db.example.com", **cells):
    return insert("hosts", name=name, **cells)


@pytest.fixture
def report(check):
    return lambda rows: json.loads(check(BASE + rows, "--json").stdout)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Host : Example.COM. : 443", "host:example.com"),
        ("host:*.example.com:22", "host:*.example.com:22"),
        ("HTTPS://Example.com.", "https://example.com/"),
        ("post, get  https://example.com:443/V1", "GET,POST https://example.com/V1"),
        ("https://example.com:8443/%7ea/caf\u00e9 b", "https://example.com:8443/~a/caf%C3%A9%20b"),
    ],
)
def test_a_site_has_one_spelling(report, written, meant):
    assert report(release(written))["releases"][0]["destination"] == meant


@pytest.mark.parametrize(
    ("written", "right"),
    [
        ("example.com", "host:example.com"),
        ("connect:example.com:22", "host:example.com:22"),
        ("host:https://example.com/a", "https://example.com/a"),
        ("http://example.com/", "host:example.com:80"),
        ("git@example.com:team/repository.git", "host:example.com:22"),
        ("postgres://me@example.com:5432/db", "host:example.com:5432"),
        ("https://example.com/a?b=c#d", "https://example.com/a"),
        ("https://example.com/a/*", "https://example.com/a/"),
    ],
)
def test_a_pasted_url_is_refused_with_a_spelling_that_works(check, report, written, right):
    assert f"'{right}'" in check(BASE + release(written), status=1).stderr
    assert report(release(right))["releases"][0]["destination"] == right


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (release("https://me:hunter2@example.com/"), "takes no user or password"),
        (release("https://example.com/a/../b"), "'..' segment"),
        (release("TRACE https://example.com/"), "never allows TRACE"),
        (release("host:192.0.2.1"), "is an address and not a host name"),
        (release("host:a.*.example.com"), "is not a host name"),
        (host(), "needs an address, or a ca"),
        (host(address=""), "address is empty"),
        (host(address="10.0.0.7/8"), "did you mean '10.0.0.0/8'?"),
        (host(address="db.example.com"), "is not an address"),
        (host("https://DB.example.com:8443/x", ca=CA), "did you mean 'db.example.com'?"),
        (host(ca="/etc/ssl/ca.pem"), "not a file's name"),
        (host(ca=CA + "\n-----BEGIN PRIVATE KEY-----\nhunter2"), "holds a private key"),
        (credential("host:example.com"), "only to an https:// destination"),
        (credential("https://*.example.com/"), "must have no wildcard"),
        (credential(header="Authorization: Bearer hunter2"), "one {} for the secret"),
        (credential(header="host: {}"), "the header Host cannot carry a secret"),
        (credential(secret="hunter2!"), "a secret's name is"),
        (credential(tag="v"), "unknown tag 'v'"),
    ],
)
def test_a_bad_row_is_an_error_that_quotes_no_secret(check, row, message):
    error = check(BASE + row, status=1).stderr
    assert (error.startswith("p.sql:3: "), message in error) == (True, True), error
    assert "hunter2" not in error


@pytest.mark.parametrize(
    "row",
    [
        release("host:B\u00fccher.example"),
        release("GET https://b\u00fccher.example/\u00e9"),
        host("b\u00fccher.example", address="10.0.0.1"),
    ],
)
def test_an_international_name_is_refused_with_its_ascii_spelling(check, tmp_path, row):
    assert "did you mean 'xn--bcher-kva.example'?" in check(BASE + row, status=1).stderr
    check(BASE + row.lower().replace("b\u00fccher", "xn--bcher-kva"))
    (tmp_path / "libidn2.so.0").write_text("not a library")
    error = check(BASE + row, status=1, env={"LD_LIBRARY_PATH": str(tmp_path)}).stderr
    assert error.endswith("in ASCII, as DNS has it\n")


def test_the_new_tables_print_as_sql_that_compiles_to_the_same(check, report):
    pasted = "\r\n    " + CA.replace("\n", " \r\n\t\r\n    ") + "\r\n"
    rows = host(" DB.example.com. ", address="FD00:0::7", ca=pasted, because="it''s ours")
    rows += host("*.example.org", address="10.0.0.0 / 8") + host("ca.example.com", ca=f"{CA}\n{CA}")
    rows += release(API) + credential("POST " + API, program="/usr/bin/curl", until="2099-01-01")
    found = report(rows)
    assert [(row["name"], row["address"], row["ca"]) for row in found["hosts"]] == [
        ("db.example.com", "[fd00::7]", CA),
        ("*.example.org", "10.0.0.0/8", None),
        ("ca.example.com", None, f"{CA}\n{CA}"),
    ]
    assert (found["credentials"][0]["header"], found["warnings"]) == (BEARER, [])
    printed = check(BASE + rows, "--print").stdout
    assert (CA in printed, "'/usr/bin/curl', '2099-01-01T00:00:00Z'" in printed) == (True, True)
    assert check(printed, "--print").stdout == printed


@pytest.mark.parametrize("name", ["hosts", "credentials"])
def test_a_policy_with_its_own_table_of_that_name_still_works(report, name):
    found = report(f"""
        CREATE TABLE {name} (name, ip); INSERT INTO {name} VALUES ('db', '10.0.0.7');
        INSERT INTO releases (who, tag, destination)
        SELECT 'user:7001', 't', 'connect:' || ip || ':5432' FROM {name};
    """)
    assert (found[name], found["releases"][0]["destination"]) == ([], "connect:10.0.0.7:5432")
    (warning,) = found["warnings"]
    assert f"hides the built-in table {name}" in warning["message"]


WINS = "wins over 'https://api.example.com/' (line 4)"
UNCOVERED = "no release of t covers https://api.example.com/"
GOOD_HOST = "host:api.example.com"


@pytest.mark.parametrize(
    ("row", "harmless", "beside", "kind", "words"),
    [
        (release("host:*.example.com"), release(GOOD_HOST), "", "wide", "can itself carry t"),
        (release("host:dns.google"), release("host:xdns.google"), "", "wide", "DNS resolver"),
        (release("https://a.dns.nextdns.io/x"), release(API), "", "wide", "DNS resolver"),
        (release(API + "dns-query"), release(API + "dns-query2"), "", "wide", "DNS resolver"),
        (release("connect:8.8.8.0/24:443"), release("connect:8.8.9.0/24:443"), "", "wide", "DNS"),
        (release("connect:[2620:fe::9]:443"), release("connect:[2620:fe::9]:1"), "", "wide", "DNS"),
        (release("connect:192.0.2.1:853"), release("connect:192.0.2.1:85"), "", "wide", "port 853"),
        (release(GOOD_HOST + ":53"), release(GOOD_HOST + ":54"), "", "wide", "port 53 is DNS"),
        (release("host:localhost:5432"), release(GOOD_HOST), "", "void", "connect:127.0.0.1:5432"),
        (release(GOOD_HOST), release(GOOD_HOST + ":22"), release(API), "wide", WINS),
        (release(GOOD_HOST), release(GOOD_HOST, tag="u"), release(API), "wide", WINS),
        (release(GOOD_HOST), release(API), credential(), "wide", WINS),
        (
            release(GOOD_HOST, who="group:7050"),
            release(GOOD_HOST, who="user:7002"),
            release(API),
            "wide",
            WINS,
        ),
        (
            release(GOOD_HOST, tag="f/*"),
            release(GOOD_HOST, tag="f/b"),
            release(API, tag="f/a"),
            "wide",
            WINS,
        ),
        (credential(), credential(tag="u"), release(API + "v1", tag="u"), "void", UNCOVERED),
        (credential(API + "v2"), credential(API + "v1/a"), release(API + "v1"), "void", UNCOVERED),
        (credential("PUT " + API), credential("HEAD " + API), release("GET " + API), "void", "PUT"),
        (credential(who="user:7002"), credential(who="anyone"), release(API), "void", UNCOVERED),
    ],
)
def test_warnings(report, row, harmless, beside, kind, words):
    (warning,) = report(row + beside)["warnings"]
    assert (warning["line"], warning["kind"]) == (3, kind)
    assert words in warning["message"]
    assert report(harmless + beside)["warnings"] == []


@pytest.mark.parametrize(
    ("cover", "void"),
    [
        (release("https://*.example.com/"), False),
        (release("anywhere"), False),
        (insert("trials", who="user:7001", tag="t", until="2099-01-01"), False),
        (release(API, until="2001-01-01"), True),
    ],
)
def test_what_covers_a_credential(report, cover, void):
    assert (3 in [w["line"] for w in report(credential() + cover)["warnings"]]) == void


POLICY = (
    BASE
    + release("GET,POST " + API + "v1")
    + credential(because="the model")
    + release("host:git.example.com:22")
    + host(address="10.0.0.7", ca=CA.replace("\n", "' || char(10) || '"), because="ours")
    + release("host:db.example.com")
    + release("https://db.example.com/")
    + credential("https://db.example.com/")
)


@pytest.fixture
def flows(citadel):
    return lambda *options: citadel("flows", "-", "--tag=t", *options, input=POLICY).stdout


def test_flows_shows_sites_credentials_and_hosts(flows):
    text = flows()
    assert "line 3    user:7001, to GET,POST https://api.example.com/v1\n" in text
    assert f"line 4    user:7001, to {API}: the secret api, as '{BEARER}'\n" in text
    assert "warning: this row wins over 'https://db.example.com/' (line 8)" in text
    assert "line 6    db.example.com may be at 10.0.0.7, and has its own authority\n" in text

    found = json.loads(flows("--json"))
    (tag,) = found["tags"]
    assert [way["line"] for way in tag["ways"] if way["warnings"]] == [7]
    first = tag["credentials"][0]
    assert (first["target"], first["secret"], first["header"]) == (API, "api", BEARER)
    assert found["hosts"] == [
        {"name": "db.example.com", "address": "10.0.0.7", "has_ca": True, "line": 6}
        | {"because": "ours"}
    ]

    picture = flows("--dot")
    for words in "host:git.example.com:22", "secret api: user:7001", "may be at 10.0.0.7":
        assert words in picture


@pytest.fixture
def why(citadel):
    def run(*question, status=0, policy=POLICY):
        options = "--policy=-", "--user=7001", "--secrecy=t"
        return citadel("why", *options, *question, input=policy, status=status).stdout

    return run


@pytest.mark.parametrize(
    ("question", "meant", "rows"),
    [
        (["host:Git.example.com.:22"], "host:git.example.com:22", [(5, "allows")]),
        (["connect", "host:git.example.com:22"], "host:git.example.com:22", [(5, "allows")]),
        ([API + "v1/%61?b#c"], f"GET {API}v1/a", [(3, "allows"), (4, "credential")]),
        (["post", API + "v1"], f"POST {API}v1", [(3, "allows"), (4, "credential")]),
        ([f"HEAD {API}v1/*"], f"HEAD {API}v1/%2A", [(3, "allows"), (4, "credential")]),
        (["PROPFIND https://db.example.com"], "PROPFIND https://db.example.com/", [(7, "allows")]),
    ],
)
def test_why_names_the_rows_and_credentials(why, question, meant, rows):
    answer = json.loads(why("--json", *question))
    assert (answer["allowed"], answer["object"]) == (True, meant)
    assert [(row["line"], row["role"]) for row in answer["rows"]] == rows


def test_why_as_text(why):
    first, _, allowed, secret, *notes = why("POST", API + "v1").splitlines()
    assert first == f"Allowed: user 7001, POST {API}v1"
    assert allowed.startswith("  allowed by   <stdin>:3: INSERT INTO releases")
    assert secret.startswith("  credential   <stdin>:4: INSERT INTO credentials")
    assert "--isolate" in notes[0]


@pytest.mark.parametrize(
    "question",
    [
        ["host:git.example.com"],
        ["DELETE", API + "v1"],
        [API + "v2"],
        ["--secrecy=u", API + "v1"],
        ["--integrity=i", API + "v1"],
    ],
)
def test_the_row_that_why_suggests_allows_it(why, question):
    answer = json.loads(why("--json", *question, status=1))
    assert "credential" not in [row["role"] for row in answer["rows"]]
    (obstacle,) = answer["obstacles"]
    assert why(*question, policy=POLICY + obstacle["row"]).startswith("Allowed")


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (API + "v1/../v2", "'..' segment"),
        (f"TRACE {API}v1", "never allows TRACE"),
        ("host:api.example.com", "only HTTPS may go there"),
    ],
)
def test_why_knows_what_not_even_anywhere_allows(why, question, words):
    policy = POLICY + release("anywhere")
    (obstacle,) = json.loads(why("--json", question, status=1, policy=policy))["obstacles"]
    assert (words in obstacle["problem"], obstacle["row"]) == (True, None)
    assert why("host:www.example.com", policy=policy).startswith("Allowed")


def test_a_refused_look_up_points_to_isolate(why):
    assert "the option --isolate" in why("connect", "192.0.2.1:53", status=1)
    assert "the option --isolate" not in why("connect", "192.0.2.1:153", status=1)


def test_the_command_can_look_no_name_up(build_dir):
    used = subprocess.check_output(["nm", "-uD", build_dir / "bin/citadel"], text=True)
    assert "getpwuid" in used
    for function in "getaddrinfo", "gethostby", "getnameinfo", "res_":
        assert f" {function}" not in used.replace(" __", " ")
