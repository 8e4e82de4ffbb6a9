# SPDX-License-Identifier: Apache-2.0
"""`https://` rows: the gateway ends TLS, judges each request and verifies the server."""

import pytest
import world as w
from job import client_frame
from lab import ISOLATE, RUN
from sites import OTHER, release, row

URL = f"https://{w.API}"


def test_a_prefix_matches_whole_segments_and_ignores_the_query(lab, world, job):
    lab.apply(release(f"GET {URL}/v1/models"))
    allowed = ["/v1/models", "/v1/models/", "/v1/models/a?b=../c;d"]
    assert [job.status(w.API, path) for path in allowed] == [200] * 3
    for path in ("/", "/v1", "/v1/models2", "/V1/models", "/x?/v1/models"):
        assert job.status(w.API, path) == 403
    assert [one["target"] for one in world.received("request")] == allowed


def test_get_includes_head_and_no_body(lab, world, job):
    lab.apply(release(f"GET {URL}/"))
    assert job.status(w.API, method="HEAD") == 200
    for method, body in (("POST", "x"), ("DELETE", None), ("GET", "x"), ("get", None)):
        assert job.status(w.API, "/", method, body) == 403
    assert [one["method"] for one in world.received("request")] == ["HEAD"]
    lab.apply(release(f"GET,POST {URL}/"))
    assert job.status(w.API, "/", "GET", "x") == job.status(w.API, "/", "POST", "x") == 200


def test_no_row_allows_trace_or_connect(lab, world, job):
    lab.apply(release(f"{URL}/"))
    assert job.status(w.API, "/", "TRACE") == job.status(w.API, "/", "CONNECT") == 403
    assert job.status(w.API, "/", "PROPFIND") == 200
    assert [one["method"] for one in world.received("request")] == ["PROPFIND"]


def test_the_403_names_the_row_that_mends_it(lab, job):
    lab.apply()
    status, _, text = job.request(w.API, "/v1/messages?key=1", "POST", "{}")
    missing = release(f"POST {URL}/v1/messages", who="user:alice")
    assert (status, text.splitlines()[-1]) == (403, f"missing row: {missing}")
    assert lab.json("citadel why --json", RUN)[0]["obstacles"][0]["row"] == missing
    assert f"POST {URL}/v1/messages" in lab.out("citadel log --kind refusal", user="root")
    assert missing in lab.out("citadel log --rows", user="root")
    lab.apply(missing)
    assert job.status(w.API, "/v1/messages?key=1", "POST", "{}") == 200


def test_a_trial_allows_names_and_the_log_gives_their_rows(lab, job):
    lab.apply(row("trials", who="user:alice", tag="secret", until="2999-01-01"))
    assert job.status(w.PACKAGES) == 200
    assert job.status(w.PRIVATE) == 403
    rows = lab.out("citadel log --rows", user="root")
    lab.apply(rows)
    assert job.status(w.PACKAGES) == 200
    assert job.status(w.GIT) == job.status(w.PRIVATE) == 403


def test_only_https_goes_to_a_port_that_such_rows_name(lab, world, job):
    lab.apply(release(f"https://{w.API}:8443/"))
    assert job.failure("exchange", w.API, 8443, "SSH-2.0-x\r\n") == "ECONNRESET"
    assert " 403 " in job.exchange(w.API, 8443, "GET / HTTP/1.0\r\n\r\n")
    assert world.received() == []
    assert job.status(w.API, port=8443) == 200


def test_http2_works_on_both_sides(lab, world, job):
    lab.apply(release(f"POST {URL}/sink"))
    command = (
        f"head -c 3000000 /dev/zero | curl -sS --data-binary @- -w %{{http_version}} {URL}/sink"
    )
    assert job.sh(command).startswith("3000000 ")
    assert job.sh(command).endswith("\n2")
    assert {one["protocol"] for one in world.received("request")} == {"HTTP/2.0"}


def test_a_response_is_passed_on_as_it_comes(lab, world, job):
    lab.apply(release(f"GET {URL}/stream"))
    handle = job.connect(w.API, 443, tls=True)
    job.send(handle, f"GET /stream HTTP/1.1\r\nHost: {w.API}\r\n\r\n")
    assert "second" not in job.receive(handle, "first\n")
    world.release()
    assert "second\n" in job.receive(handle, "second\n")


def test_a_server_may_answer_before_it_has_the_whole_body(lab, job):
    lab.apply(release(f"POST {URL}/early-sink"))
    handle, chunk = job.connect(w.API, 443, tls=True), f"2710\r\n{'x' * 10000}\r\n"
    head = f"POST /early-sink HTTP/1.1\r\nHost: {w.API}\r\nTransfer-Encoding: chunked\r\n\r\n"
    job.send(handle, head + chunk)
    job.receive(handle, "go on\n")
    job.send(handle, f"{chunk}0\r\n\r\n")
    assert "\n20000 " in job.receive(handle, "\r\n0\r\n")


def test_a_websocket_needs_post(lab, job):
    lab.apply(release(f"GET {URL}/ws"))
    assert " 403 " in job.websocket(w.API, "/ws")[1]
    lab.apply(release(f"GET,POST {URL}/ws"))
    handle, head = job.websocket(w.API, "/ws")
    assert " 101 " in head
    job.send(handle, client_frame("there and back"))
    assert job.receive(handle, "there and back").endswith("there and back")


def test_no_other_upgrade_is_allowed(lab, world, job):
    lab.apply(release(f"{URL}/"))
    assert job.status(w.API, headers={"Connection": "Upgrade", "Upgrade": "h2c"}) == 403
    assert world.received() == []
    assert job.status(w.API) == 200


@pytest.mark.parametrize(
    ("name", "cause"),
    [(w.UNTRUSTED, "unknown authority"), (w.MISNAMED, "is valid for"), (w.EXPIRED, "expired")],
)
def test_a_server_that_fails_verification_gets_no_request(lab, world, job, name, cause):
    lab.apply(release(f"https://{name}/"), release(f"{URL}/"))
    status, _, text = job.request(name)
    assert (status, cause in text) == (502, True), text
    assert world.received("request") == []
    assert job.status(w.API) == 200


def test_a_hosts_row_names_the_only_authority_for_its_name(lab, world, job):
    names = (w.UNTRUSTED, w.API)
    vouch = "INSERT INTO hosts (name, ca) VALUES ('{}', '{}');"
    lab.apply(
        *(release(f"https://{name}/") for name in names),
        *(vouch.format(name, world.private_authority) for name in names),
    )
    assert [job.status(name) for name in names] == [200, 502]


def test_the_gateway_follows_no_redirect(lab, world, job):
    lab.apply(release(f"GET {URL}/"))
    assert job.status(w.API, f"/redirect?to=https://{w.OTHER_SITE}/") == 302
    assert [one["host"] for one in world.received("request")] == [w.API]


def test_only_the_same_user_and_label_trust_an_authority(lab, job):
    def authority(under, **options):
        script = "openssl x509 -noout -pubkey -in $NODE_EXTRA_CA_CERTS"
        return lab.out(script, under, **options)

    lab.apply(release(f"GET {URL}/"))
    own = job.sh("openssl x509 -noout -pubkey -in $NODE_EXTRA_CA_CERTS")
    others = [authority([*ISOLATE, "--secrecy", OTHER]), authority(ISOLATE, user="root")]
    assert len({own, *others}) == 3
    assert authority(ISOLATE) == own
    assert "certificate" in job.sh(f"curl -sS --cacert {w.TRUST_STORE} {URL}/")
    assert "may not trust the gateway's authority" in job.sh("citadel why")
    assert lab.out("echo ${SSL_CERT_FILE-none}; ls -A ~/.cache 2>/dev/null || true") == "none\n"
    assert "PRIVATE" not in job.sh("cat ~/.cache/citadel/trust/*/*.pem")


def test_a_bundle_that_a_variable_names_is_kept_and_followed(lab, world):
    lab.apply(release(f"GET {URL}/"), release(f"host:{w.UNTRUSTED}"))
    under = ["env", "CURL_CA_BUNDLE=/run/own.pem", *ISOLATE]
    script = f"curl -s {URL}/ https://{w.UNTRUSTED}/"
    lab.guest.write("/run/own.pem", world.authority)
    assert lab.sh(script, under, status=60).stdout == "ok"
    lab.guest.write("/run/own.pem", world.private_authority)
    assert lab.out(script, under) == "okok"
