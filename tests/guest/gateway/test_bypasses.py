# SPDX-License-Identifier: Apache-2.0
"""The ways by which host filters have been got round elsewhere. The world records all it gets."""

import struct

import pytest
import world as w
from sites import SECRET, release, row

URL = f"https://{w.API}"
STOLEN = "stolen-data"
NAME_SERVER = w.ADDRESSES[w.NAME_SERVER][0]


def query(*labels):
    name = "".join(chr(len(label)) + label for label in labels)
    return f"id\1\0\0\1\0\0\0\0\0\0{name}\0\0\1\0\1"


def response_code(answer):
    return ord(answer[3]) & 15


def test_no_query_of_a_job_leaves_the_host(lab, world, job):
    lab.apply(release(f"host:{w.API}"), release(f"connect:{NAME_SERVER}:53"))
    asked = query(STOLEN, "wild", "example", "com")
    assert job.resolve(f"{STOLEN}.{w.API}")
    for server in (NAME_SERVER, w.PUBLIC_V6, "127.0.0.53"):
        assert response_code(job.datagram(server, 53, asked)[0]) == 0
        assert response_code(job.exchange(server, 53, f"\0{chr(len(asked))}{asked}")[2:]) == 0
    assert job.status(f"{STOLEN}.{w.API}") == 403
    assert world.received() == []

    assert job.status(w.API) == 200
    assert {one["name"] for one in world.received("query")} == {w.API}


def test_the_spelling_of_an_allowed_name_carries_nothing(lab, world, job):
    lab.apply(release(f"{URL}/spelling"))
    assert job.status("aPi.ExAmPle.cOm", "/spelling") == 200
    assert "aPi" not in str(world.received())


def test_no_tool_looks_a_refused_name_up(lab, world, job):
    name = f"{STOLEN}.wild.example.com"
    lab.apply(release(f"host:{w.GIT}"))
    assert job.status(name) == 403
    assert name in job.sh(f"citadel why; citadel why alice {SECRET} host:{name}")
    assert name in lab.out(
        "citadel why; citadel log; citadel log --rows; citadel flows", user="root"
    )
    assert world.received() == []
    lab.out(f"getent hosts {name}")
    assert world.received("query", name=name)


@pytest.mark.parametrize(
    "destination",
    [
        "host:dns.google",
        "connect:8.8.8.8:443",
        "host:a.example.com:853",
        "https://a.example.com/dns-query",
    ],
)
def test_a_row_for_a_public_resolver_draws_a_warning(lab, destination):
    assert "warning" in lab.apply(release(destination, who="user:alice")).stderr
    assert lab.apply(release("host:a.example.com", who="user:alice")).stderr == ""


@pytest.mark.parametrize(
    "labels",
    [
        ("api", "example", f"com\0{STOLEN}"),
        (f"{STOLEN}\0", "wild", "example", "com"),
        ("a b", "wild", "example", "com"),
        ("a.b", "wild", "example", "com"),
        ("\xe2\x84\xaa", "wild", "example", "com"),
        ("*", "wild", "example", "com"),
    ],
)
def test_an_oddly_spelt_name_gets_no_address(job, labels):
    assert response_code(job.datagram(NAME_SERVER, 53, query(*labels))[0]) != 0
    assert response_code(job.datagram(NAME_SERVER, 53, query("k", "example", "com"))[0]) == 0


def test_a_made_up_address_that_no_name_has_leads_nowhere(lab, world, job):
    lab.apply(release("anywhere"))
    assert job.failure("exchange", "240.1.2.3", w.ECHO, "x") == "ECONNRESET"
    assert world.received() == []
    assert job.exchange(w.API, w.ECHO, "x") == "x"


@pytest.mark.parametrize("port", w.HTTPS)
@pytest.mark.parametrize("form", ["host:{}:{}", "https://{}:{}/"])
@pytest.mark.parametrize(
    ("sni", "cause"), [(w.GIT, "names another server"), ("", "names no server")]
)
def test_the_tls_server_name_must_be_the_hosts(lab, world, job, port, form, sni, cause):
    lab.apply(release(form.format(w.API, port)), release(f"host:{w.GIT}:{port}"))
    assert job.failure("connect", w.API, port, tls=True, sni=sni)
    assert cause in job.sh("citadel why")
    assert not any(one["first"] for one in world.received("connection"))
    assert job.status(w.API, port=port) == 200


def with_extension(hello, kind, content):
    """The same hello, with one more extension at its end."""
    data, more = (
        bytearray(hello.encode("latin-1")),
        struct.pack("!HH", kind, len(content)) + content,
    )
    at = 43 + 1 + data[43]
    at += 2 + int.from_bytes(data[at : at + 2], "big")
    at += 1 + data[at]
    for length in (3, 7, at):
        struct.pack_into("!H", data, length, struct.unpack_from("!H", data, length)[0] + len(more))
    return (data + more).decode("latin-1")


def test_an_encrypted_server_name_is_refused(lab, world, job):
    lab.apply(release(f"host:{w.API}"))
    hello, encrypted = job.hello(w.API), b"\0\0\1\0\1\7\0\x20" + b"k" * 32 + b"\0\x20" + b"p" * 32
    for kind in (0xFE0D, 0xFFCE):
        assert job.failure("exchange", w.API, 443, with_extension(hello, kind, encrypted))
        assert "encrypted server name" in job.sh("citadel why")
    assert world.received() == []
    assert job.exchange(w.API, 443, with_extension(hello, 0xFAFA, encrypted)).startswith("\x16\3")


def test_a_hello_in_small_records_is_read_whole(lab, world, job):
    def split(hello):
        return "".join(f"\x16\3\1\0\1{byte}" for byte in hello[5:])

    lab.apply(release(f"host:{w.API}"))
    assert job.failure("exchange", w.API, 443, split(job.hello(w.GIT))) == "ECONNRESET"
    assert job.failure("exchange", w.API, 443, "no TLS") == "ECONNRESET"
    assert world.received() == []
    assert job.exchange(w.API, 443, split(job.hello(w.API))).startswith("\x16\3")


def test_the_host_header_must_be_the_server_name(lab, world, job):
    lab.apply(release(f"{URL}/"), release(f"https://{w.GIT}/"))
    for host in (w.GIT, f"{w.API}:8443", f"{w.API}.{w.GIT}", ""):
        assert " 403 " in job.raw(w.API, "GET / HTTP/1.1", f"Host: {host}")
    assert " 403 " in job.raw(w.API, f"GET https://{w.GIT}/ HTTP/1.1", f"Host: {w.API}")
    assert " 400 " in job.raw(w.API, "GET / HTTP/1.1", f"Host: {w.API}", f"Host: {w.GIT}")
    assert "another server" in job.sh(f"curl -sS --http2 -H 'Host: {w.GIT}' {URL}/")
    assert world.received() == []
    assert job.status(w.API, headers={"Host": f"{w.API}.:443", "X-Forwarded-Host": w.GIT}) == 200
    assert w.GIT not in str(world.received())


def test_under_a_host_row_the_host_header_is_open_as_the_manual_says(lab, world, job):
    lab.apply(release(f"host:{w.API}"))
    assert job.status(w.API, headers={"Host": w.GIT}) == 200
    assert world.received("request", sni=w.API, host=w.GIT)


@pytest.mark.parametrize("name", [w.PRIVATE, w.LOOPBACK, w.MAPPED, w.NAT64])
def test_a_name_at_a_private_address_needs_a_hosts_row(lab, world, job, name):
    rows = [release(f"host:{name}"), release(f"https://{name}:8443/")]
    lab.apply(*rows)
    texts = {job.request(name, port=port)[2] for port in w.HTTPS}
    assert world.received("connection") == []
    (missing,) = {text.partition("missing row: ")[2] for text in texts}
    lab.apply(*rows, missing)
    assert [job.status(name, port=port) for port in w.HTTPS] == [200, 200]


def test_a_hosts_row_counts_for_its_own_name_and_saves_the_look_up(lab, world, job):
    rows = [release(f"host:{name}:{w.ECHO}") for name in (w.MISSING, w.PRIVATE)]
    lab.apply(*rows, row("hosts", name=w.MISSING, address=w.PRIVATE_V4))
    assert job.exchange(w.MISSING, w.ECHO, "x") == "x"
    assert world.received("query") == []
    assert job.failure("exchange", w.PRIVATE, w.ECHO, "x") == "ECONNRESET"


def test_the_address_that_was_checked_is_the_one_dialled(lab, world, job):
    lab.apply(release(f"host:{w.REBINDING}:{w.ECHO}"))
    assert job.exchange(w.REBINDING, w.ECHO, "x") == "x"
    assert job.failure("exchange", w.REBINDING, w.ECHO, "x") == "ECONNRESET"
    assert [one["address"] for one in world.received("connection")] == [w.PUBLIC_V4]


def test_the_path_that_is_judged_is_the_path_that_is_sent(lab, world, job):
    def status(target):
        return int(job.raw(w.API, f"GET {target} HTTP/1.1", f"Host: {w.API}").split()[1])

    lab.apply(release(f"GET {URL}/public/"))
    for climb in (
        "..",
        "%2e%2E",
        ".%2e",
        "%252e%252e",
        "..;",
        "a%2f..%2f..",
        "a\\..\\..",
        "%c0%ae.",
    ):
        assert status(f"/public/{climb}/admin") == 403, climb
    for target in (
        "//public/",
        "/public%2fa",
        "/public/a%00",
        "/admin#/public/",
        "*",
        "https:public",
    ):
        assert status(target) in (400, 403), target
    assert status(f"/public/{'%41' * 6000}") == status(f"/public/{'a' * 4000}") == 403
    assert world.received() == []

    allowed = ["/public/@scope%2Fname", "/public/a..b/.well-known", "/%70ublic/a?x=/../"]
    assert [status(target) for target in allowed] == [200] * 3
    assert [one["target"] for one in world.received("request")] == allowed


@pytest.mark.parametrize(
    "header", ["X-HTTP-Method-Override", "X_Method_Override", "X-Original-URL"]
)
def test_a_header_cannot_change_the_method_or_the_path(lab, world, job, header):
    lab.apply(release(f"GET {URL}/public/"))
    assert job.status(w.API, "/public/", headers={header: "DELETE"}) == 403
    assert world.received() == []
    assert job.status(w.API, "/public/", headers={"X-Other": "DELETE"}) == 200


def test_two_lengths_hide_no_second_request(lab, world, job):
    lab.apply(release(f"POST {URL}/public/"))
    start = ("POST /public/ HTTP/1.1", f"Host: {w.API}")
    hidden = f"0\r\n\r\nPOST /admin HTTP/1.1\r\nHost: {w.API}\r\n\r\n"
    length = f"Content-Length: {len(hidden)}"
    assert " 400 " in job.raw(w.API, *start, length, "Content-Length: 0", body=hidden)
    assert " 501 " in job.raw(w.API, *start, length, "Transfer-Encoding: xchunked", body=hidden)
    job.raw(w.API, *start, length, "Transfer-Encoding: chunked", body=hidden)
    assert " 200 " in job.raw(w.API, *start, length, body=hidden)
    assert {one["target"] for one in world.received("request")} == {"/public/"}


def test_the_job_cannot_use_an_account_of_its_own(lab, world, job):
    lab.guest.run("citadel secret set account", input="the-owners")
    cells = {"who": "user:alice", "tag": SECRET, "secret": "account", "header": "Api-Key: {}"}
    lab.apply(
        release(f"POST {URL}/v1/messages"), row("credentials", destination=f"{URL}/", **cells)
    )
    own = [f"{name}: {STOLEN}" for name in ("Api-Key", "api-key", "Api_Key", "Api.Key")]
    framing = ("Connection: Api-Key", "Transfer-Encoding: chunked", "Trailer: Api-Key")
    start = ("POST /v1/messages HTTP/1.1", f"Host: {w.API}")
    assert " 200 " in job.raw(
        w.API, *start, *own, *framing, body=f"1\r\nx\r\n0\r\n{own[0]}\r\n\r\n"
    )
    assert job.status(w.API, "/v1/files", "POST", "x") == 403
    (request,) = world.received("request")
    assert request["headers"]["Api-Key"] == ["the-owners"]
    assert STOLEN not in str(request)


def test_with_no_row_there_is_no_traffic(lab, world, job):
    lab.apply()
    assert job.status(w.API) == 403
    assert job.failure("exchange", w.API, w.ECHO, "x") == "ECONNRESET"
    for address in (w.PUBLIC_V4, w.PUBLIC_V6, f"::ffff:{w.PUBLIC_V4}"):
        assert job.failure("connect", address, 443) == "EACCES"
        assert job.failure("datagram", address, 443, "x") == "EACCES"
    assert world.received() == []
    lab.apply(release(f"host:{w.API}"))
    assert job.status(w.API) == 200


def test_a_socket_that_is_used_again_is_judged_again(lab, world, job):
    first, second = (NAME_SERVER, 53), ("127.0.0.1", w.ECHO)
    lab.apply(release("anywhere"))
    assert job.failure("reconnect", first, second) == "ECONNREFUSED"
    assert world.received() == []
    lab.apply(release(f"connect:127.0.0.1:{w.ECHO}"))
    assert job.reconnect(first, second) == "data"


def test_no_socket_of_the_jobs_stands_in_for_a_server(lab, world, job):
    lab.apply(release(f"connect:{w.PUBLIC_V4}:8443"))
    job.listen("0.0.0.0", 8443)
    job.connect(w.PUBLIC_V4, 8443)
    world.wait_for("connection", port=8443)
    # With no label nothing is steered, so no other address is local.
    script = f"exec 3<>/dev/tcp/{w.PUBLIC_V4}/8443"
    assert "unreachable" in lab.sh(script, ["citadel", "run", "--isolate"], status=1).stderr
