# SPDX-License-Identifier: Apache-2.0
"""What the monitor tells the gateway about names, requests and addresses."""

import time

import pytest
from link_messages import (
    ALICE,
    ALLOW,
    BOB,
    READ,
    REFUSE,
    UNKNOWN_LABEL,
    WRITE,
    Rows,
    connect,
    mapped,
    pb,
    refusal,
    subject,
)

CA = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"
PUBLIC = "192.0.2.7"


def releasing(*destinations, **columns):
    rows = Rows().tags("a", "b")
    for destination in destinations:
        rows.release(ALICE, "a", destination, **columns)
    return rows


def job(kernel, rows, *tags):
    kernel.apply(rows)
    return subject(kernel.label(*tags or ["a"]))


def reached(kernel, caller, targets, **fields):
    return [target for target in targets if kernel.reaches(caller, target, **fields)]


def dial(kernel, caller, target, address, port=443, **fields):
    asked = {"for_pass": True, "pass": connect(address, port)}
    reply, reach = kernel.reach(caller, target, asked, **fields)
    assert reply.granted == reach.allowed
    return reply, reach


def explain(kernel, caller, reply):
    """As the kernel would have it explained, from the record that the reply offers."""
    question = reply.refused
    return kernel.explain(
        refusal(caller, question.operation, b"", question.destination, reason=reply.cause)
    )


def logged(kernel, *kinds):
    return [(event.kind, event.detail.destination) for event, _ in kernel.events(*kinds)]


def test_a_host_row_covers_one_name_and_port(kernel):
    alice = job(kernel, releasing("host:example.com", "host:git.example.com:22"))
    good = ["example.com", "EXAMPLE.com.", "git.example.com:22", "PROPFIND example.com/x"]
    bad = ["example.com:22", "git.example.com", "www.example.com", "xexample.com", "com"]
    assert reached(kernel, alice, good + bad) == good
    assert not kernel.reaches(subject(alice.label, BOB), "example.com")
    assert reached(kernel.restart(), alice, good + bad) == good
    kernel.apply(releasing())
    assert reached(kernel, alice, good) == []


def test_a_wildcard_covers_only_the_names_below_it(kernel):
    alice = job(kernel, releasing("host:*.example.com", "GET https://*.example.org/a/"))
    good = ["a.example.com", "a.b.c.example.com", "GET x.example.org/a/b"]
    bad = ["example.com", "aexample.com", "a.example.com.org", "GET example.org/a/b"]
    assert reached(kernel, alice, good + bad) == good


def test_names_and_addresses_do_not_cover_each_other(kernel):
    alice = job(kernel, releasing("connect:0.0.0.0/0:443", "host:example.com:22"))
    assert reached(kernel, alice, [":443", ":22"], address=mapped(PUBLIC)) == [":443"]
    assert reached(kernel, alice, ["example.com", "example.com:22"]) == ["example.com:22"]


@pytest.mark.parametrize(
    "call",
    [
        *({"name": name} for name in ("a..b", "*.example.com", "127.1", "0x7f000001", "[::1]")),
        *({"name": name} for name in ("a b", "b\u00fccher.example", "a" * 64, "a." * 128, "")),
        {"port": 0},
        {"port": 65536 + 443},
        {"address": bytes(16)},
        {"name": "", "address": bytes(4)},
    ],
)
def test_an_odd_question_is_an_error_even_with_anywhere(kernel, call):
    alice = job(kernel, releasing("anywhere"))
    usual = {"name": "example.com", "port": 443}
    results = [
        kernel.relay(pb.ACTION_GATEWAY, {"reach": {**usual, **fields}}, caller=alice)[1]
        for fields in ({}, call)
    ]
    assert [(bool(r.code), r.reach.allowed) for r in results] == [(False, True), (True, False)]


def test_two_tags_need_two_rows(kernel):
    rows = releasing("POST https://api.example.com/v1")
    both = job(kernel, rows, "a", "b")
    assert kernel.reaches(subject(kernel.label("a")), "POST api.example.com/v1")
    reply, reach = kernel.reach(both, "POST api.example.com/v1")
    row = (
        "INSERT INTO releases (who, tag, destination)"
        " VALUES ('user:1000', 'b', 'POST https://api.example.com/v1');"
    )
    assert reach.refusal == (
        f"no release lets b out to POST https://api.example.com/v1\nmissing row: {row}\n"
    )
    assert [obstacle.row for obstacle in explain(kernel, both, reply).obstacles] == [row]
    assert not kernel.reach(both, "POST api.example.com/v1", quiet=True)[0].HasField("refused")
    kernel.apply(rows.release(ALICE, "b", "host:api.example.com"))
    targets = ["POST api.example.com/v1", "POST api.example.com/v2", "api.example.com"]
    assert reached(kernel, both, targets) == targets[:1]


def test_an_integrity_tag_needs_an_endorsement_and_both_ways_are_logged(kernel):
    rows = releasing("host:example.com").integrity("i")
    both = job(kernel, rows, "a", "i")
    reply, reach = kernel.reach(both, "example.com")
    assert (reply.refused.operation, "INTO endorsements" in reach.refusal) == (READ, True)
    kernel.apply(rows.endorse(ALICE, "i", "host:example.com"))
    assert kernel.reaches(both, "example.com")
    kinds = pb.LOG_KIND_RELEASE, pb.LOG_KIND_ENDORSEMENT
    assert logged(kernel, *kinds) == [(kind, "host:example.com") for kind in kinds]


def test_methods_and_bodies(kernel):
    rows = ["GET https://example.com/r", "PUT https://example.com/w", "https://example.com/any"]
    alice = job(kernel, releasing(*rows, "POST https://example.com/r/post"))

    def methods(path, **fields):
        words = ["GET", "HEAD", "POST", "PUT", "DELETE", "PROPFIND", "get", "TRACE", "CONNECT"]
        return [w for w in words if kernel.reaches(alice, f"{w} example.com{path}", **fields)]

    assert methods("/r") == ["GET", "HEAD"]
    assert methods("/r", has_more=True) == []
    assert methods("/r/post", has_more=True) == ["GET", "HEAD", "POST"]
    assert methods("/w", has_more=True) == ["PUT"]
    assert methods("/any") == ["GET", "HEAD", "POST", "PUT", "DELETE", "PROPFIND", "get"]
    assert not kernel.reaches(alice, "example.com")


def test_paths_match_by_whole_segments_in_one_spelling(kernel):
    alice = job(kernel, releasing("https://example.com/simple/"))
    good = ["/simple", "/simple/", "/simple/a%2Fb", "/%73imple/.git", "/simple/a..b/%C3%A9"]
    other = ["/", "/simpler", "/Simple/", "/simple%2Fa", "//simple/", "/simple;x/", "/a/simple/"]
    ambiguous = [
        *("..", ".", "%2e%2E", "%252e%252e", "..;x", "..%2Fa", "a%2F..%2F..", "a\\..", "..%20"),
        *("%00", "%0d%0a", "%c0%ae%c0%ae", "%25%32%65%25%32%65"),
    ]
    paths = [*good, *other, *(f"/simple/{odd}/admin" for odd in ambiguous), "/simple/" + "a" * 3065]
    assert [path for path in paths if kernel.reaches(alice, f"GET example.com{path}")] == good
    reply, reach = kernel.reach(alice, "GET example.com/simple/../admin")
    assert "'..' segment" in reach.refusal
    assert "'..' segment" in explain(kernel, alice, reply).reason


def test_a_long_refused_path_is_cut_to_a_row_that_covers_it(kernel):
    alice = job(kernel, releasing())
    target = "GET example.com/" + "/".join(["a" * 99] * 20)
    site = kernel.reach(alice, target)[0].refused.destination.site.decode()
    assert len(site) <= 319
    kernel.apply(releasing(site))
    assert kernel.reaches(alice, target)


@pytest.mark.parametrize(
    ("address", "public"),
    [
        *((a, True) for a in (PUBLIC, "2001:db8::1", "64:ff9b::192.0.2.7", "2002:c000:207::")),
        *((a, False) for a in ("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.0.1")),
        *((a, False) for a in ("169.254.0.9", "100.64.0.1", "224.0.0.1", "255.255.255.255")),
        *((a, False) for a in ("::1", "::", "fe80::1", "fd00::1", "ff02::1", "2001::1")),
        *((a, False) for a in ("::10.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::")),
    ],
)
def test_a_private_address_needs_the_row_that_is_suggested(kernel, address, public):
    rows = releasing("host:db.example.com", "host:other.example.com")
    alice = job(kernel, rows.trial(ALICE, "a"))
    reply, reach = dial(kernel, alice, "db.example.com", address)
    assert reach.allowed == public
    if not public:
        (obstacle,) = explain(kernel, alice, reply).obstacles
        assert (obstacle.tag, obstacle.row in reach.refusal) == ("", True)
        kernel.apply(rows.host(*obstacle.row.split("'")[1::2]))
        assert dial(kernel, alice, "db.example.com", address)[1].allowed
        assert not dial(kernel, alice, "other.example.com", address)[1].allowed


def test_what_hosts_says_of_a_name(kernel):
    rows = releasing("host:*.example.com").host("one.example.com", "10.0.0.7", ca=CA)
    rows.host("*.lan.example.com", "10.1.0.0/16").host("ca.example.com", ca=CA)
    alice = job(kernel, rows.host("six.example.com", "[::]/0"))

    def told(name):
        reach = kernel.reach(alice, f"{name}.example.com")[1]
        return reach.direct, list(reach.addresses), reach.ca.strip()

    assert told("one") == (True, [mapped("10.0.0.7")], CA)
    assert told("a.lan") == (True, [], "")
    assert told("ca") == (False, [], CA)
    assert told("www") == (False, [], "")
    for name, address, allowed in [
        ("a.lan", "10.1.9.9", True),
        ("a.lan", "10.2.0.1", False),
        ("ca", "0.0.0.0", False),
        ("six", "fd00::1", True),
        ("six", "10.0.0.1", False),
    ]:
        assert dial(kernel, alice, f"{name}.example.com", address)[1].allowed == allowed


def test_a_pass_is_only_for_what_was_judged(kernel):
    alice = job(kernel, releasing("host:example.com", f"connect:{PUBLIC}:443"))

    def granted(*arguments, **fields):
        return dial(kernel, alice, *arguments, **fields)[0].granted

    assert [granted("example.com", PUBLIC, port) for port in (443, 53)] == [True, False]
    assert [granted("example.com", "10.0.0.1", p, look_up=True) for p in (53, 443)] == [True, False]
    assert not granted("other.example.com", "10.0.0.1", 53, look_up=True)
    for address, allowed in (PUBLIC, True), ("192.0.2.8", False):
        asked = {"for_pass": True, "pass": connect(address, 443)}
        assert kernel.reach(alice, ":443", asked, address=mapped(PUBLIC))[0].granted == allowed
    assert not kernel.reach(alice, "example.com")[0].granted


def test_a_pass_to_the_proxy_is_only_for_a_name(kernel):
    alice = job(kernel, releasing("host:example.com", f"connect:{PUBLIC}:443"))
    to_proxy = {"for_pass": True}
    assert kernel.reach(alice, "example.com", to_proxy)[0].granted
    assert not kernel.reach(alice, "example.com", to_proxy, look_up=True)[0].granted
    assert not kernel.reach(alice, ":443", to_proxy, address=mapped(PUBLIC))[0].granted


@pytest.mark.parametrize("address", ["127.0.0.1", "127.9.9.9", "::1", "0.0.0.0", "::"])
def test_anywhere_does_not_reach_the_hosts_loopback(kernel, address):
    alice = job(kernel, releasing("anywhere"))
    assert kernel.reaches(alice, ":443", address=mapped(PUBLIC))
    assert not kernel.reaches(alice, ":443", address=mapped(address))


def test_the_gateways_own_refusal_is_only_recorded(kernel):
    alice = job(kernel, releasing("host:example.com"))
    reply, reach = kernel.reach(alice, "example.com", fault="another \x1b server name")
    assert (reach.allowed, reply.cause) == (False, b"another ? server name")
    assert kernel.reaches(alice, "example.com")


def test_until_and_program(kernel):
    rows = releasing("host:git.example.com", program="/usr/bin/git")
    rows.release(ALICE, "a", "host:old.example.com", until=int(time.time()) - 1)
    alice = job(kernel, rows.release(ALICE, "a", "host:new.example.com", until=2**33))
    git = subject(
        alice.label, program=kernel.named_file(pb.NAMED_FILE_KIND_PROGRAM, "/usr/bin/git")
    )
    names = [f"{name}.example.com" for name in ("new", "git", "old")]
    assert (reached(kernel, alice, names), reached(kernel, git, names)) == (names[:1], names[:2])
    assert "has passed its until" in kernel.reach(alice, "old.example.com")[1].refusal


def test_a_trial_logs_the_rows_that_were_missing(kernel):
    rows = releasing("GET https://api.example.com/v1/deep", "POST https://api.example.com/v1")
    rows.release(BOB, "a", "https://bob.example.com/").trial(ALICE, "a").trial(7, "a")
    alice = job(kernel, rows)
    assert kernel.reaches(alice, "GET api.example.com/v1/deep/x", has_more=True)
    assert kernel.reaches(alice, "example.com:22")
    assert kernel.reaches(alice, "DELETE api.example.com/v2/x")
    assert logged(kernel, pb.LOG_KIND_RELEASE, pb.LOG_KIND_PERMITTED) == [
        (pb.LOG_KIND_RELEASE, "GET,POST https://api.example.com/v1/deep"),
        (pb.LOG_KIND_PERMITTED, "host:example.com:22"),
        (pb.LOG_KIND_PERMITTED, "DELETE https://api.example.com/v2/x"),
    ]
    assert "only HTTPS" in kernel.reach(alice, "api.example.com")[1].refusal
    assert not kernel.reaches(subject(kernel.label("a", "b")), "example.com:22")
    # This user's runs trust no authority, so others' rows must not take the stream away.
    assert kernel.reaches(subject(alice.label, 7), "bob.example.com")


@pytest.mark.parametrize("lenient", ["trial", "permissive", "anywhere"])
def test_only_a_connect_row_covers_the_hosts_loopback(kernel, lenient):
    rows = releasing("connect:127.0.0.1:5432")
    {
        "trial": lambda: rows.trial(ALICE, "a"),
        "permissive": lambda: rows.setting("mode", "permissive"),
        "anywhere": lambda: rows.release(ALICE, "a", "anywhere"),
    }[lenient]()
    alice = job(kernel, rows)
    named, other = (connect("127.0.0.1", p, pb.DESTINATION_KIND_LOOPBACK) for p in (5432, 80))
    assert [kernel.verdict(alice, WRITE, b"", to) for to in (named, other)] == [ALLOW, REFUSE]
    explanation = kernel.explain(refusal(alice, WRITE, b"", other))
    assert explanation.reason == ""
    assert "'connect:127.0.0.1:80'" in explanation.obstacles[0].row


def test_the_log_has_the_rows_path_and_the_bytes_sent(kernel):
    alice = job(kernel, releasing("https://example.com/simple/"))
    destination = kernel.reach(alice, "GET example.com/simple/private-name/")[1].destination
    assert destination == "GET https://example.com/simple/"
    for text, code in (destination, pb.CODE_OK), ("\x1b[2J", pb.CODE_INVALID):
        sent = {"sent": {"destination": text, "bytes": 2**40}}
        assert kernel.relay(pb.ACTION_GATEWAY, sent, caller=alice)[1].code == code
    events = [event for event, _ in kernel.events(pb.LOG_KIND_RELEASE)]
    assert [(e.detail.destination, e.detail.uid, e.sent) for e in events] == [
        (destination, ALICE, 0),
        (destination, ALICE, 2**40),
    ]


@pytest.mark.parametrize(
    "call",
    [
        {"reach": {"name": "example.com", "port": 443}},
        {"sent": {"destination": "host:example.com", "bytes": 1}},
        {"authority": {}},
    ],
    ids=lambda call: next(iter(call)),
)
def test_only_the_gateways_action_may_ask(kernel, call):
    alice = job(kernel, releasing("host:example.com"))
    actions = [value for name, value in vars(pb).items() if name.startswith("ACTION_")]
    served = [a for a in actions if not kernel.relay(a, call, caller=alice, admin=True)[1].code]
    assert served == [pb.ACTION_GATEWAY]


def test_each_user_and_label_has_a_lasting_authority(kernel, new_kernel):
    alice = job(kernel, releasing())

    def authority(caller, asked=kernel):
        return asked.relay(pb.ACTION_GATEWAY, {"authority": {}}, caller=caller)[1].authority

    callers = [alice, subject(alice.label, BOB), subject(kernel.label("b"))]
    keys = [*map(authority, callers), authority(alice, new_kernel("other").start())]
    assert ({len(key) for key in keys}, len({*keys})) == ({32}, 4)
    assert authority(subject()) == b""
    kernel.restart()
    assert authority(alice) == keys[0]


def test_a_network_is_told_whether_it_can_make_requests(kernel):
    rows = releasing("https://example.com/", program="/usr/bin/curl")
    alice = job(kernel, rows.release(ALICE, "b", "host:example.com"))

    def network(caller):
        return kernel.relay(pb.ACTION_CONNECT_NETWORK, {"network": {}}, caller=caller)[1].network

    assert network(alice) == pb.Network(monitor_key=kernel.key, has_requests=True)
    others = subject(alice.label, BOB), subject(kernel.label("b")), subject(UNKNOWN_LABEL)
    assert [network(caller).has_requests for caller in others] == [False] * 3


def test_a_user_is_shown_their_own_sites_credentials_and_hosts(kernel):
    rows = releasing("GET https://a.example.com/").credential(ALICE, "a", "https://a.example.com/")
    rows.credential(BOB, "a", "https://b.example.com/").host("b.example.com", "10.0.0.2")
    kernel.apply(rows.host("a.example.com", ca=CA).host("*.example.com", "10.0.0.0/8"))
    page = kernel.relay(pb.ACTION_CALL, {"rules": {}}, caller=subject())[1].rules
    release, credential = page.rules
    assert release.destination == "GET https://a.example.com/"
    assert [(host.name, host.address, host.has_ca) for host in release.hosts] == [
        ("a.example.com", "", True),
        ("*.example.com", "10.0.0.0/8", False),
    ]
    assert (credential.power, credential.destination, credential.secret, credential.header) == (
        ("credential", "https://a.example.com/", "api", "Authorization: Bearer {}")
    )


@pytest.mark.parametrize(
    ("add", "good", "bad"),
    [
        (lambda r, v: r.release(ALICE, "a", v), "host:example.com", "host:Example.com:443"),
        (lambda r, v: r.release(ALICE, "a", v), "https://example.com/a", "https://example.com/%61"),
        (lambda r, v: r.host(v, "10.0.0.1"), "example.com", "example.com."),
        (lambda r, v: r.host("example.com", v), "[fd00::1]", "fd00::1"),
        (lambda r, v: r.host("example.com", ca=v), CA, ""),
        (lambda r, v: r.credential(ALICE, "a", v), "https://example.com/", "host:example.com"),
        (lambda r, v: r.credential(ALICE, "a", v), "https://a.example/", "https://*.example/"),
        (lambda r, v: r.credential(7, "a", "https://a.example/", header=v), "A: {}", "A: {}\r\nB:"),
    ],
)
def test_the_monitor_checks_the_rows_itself(kernel, add, good, bad):
    results = [kernel.apply_bundle(kernel.bundle(add(releasing(), v))) for v in (good, bad)]
    assert [(result.code, result.line) for result in results] == [(0, 0), (pb.CODE_INVALID, 5)]
