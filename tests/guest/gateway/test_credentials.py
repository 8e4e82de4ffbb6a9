# SPDX-License-Identifier: Apache-2.0
"""`credentials` rows: the server gets the secret, and the job never does."""

import pytest
import world as w
from job import client_frame, workers
from lab import RUN
from sites import SECRET, release, row

URL = f"https://{w.API}"
VALUE = "sk-7Qx2-kept-from-the-job"
STARS = "*" * len(VALUE)


def credential(destination=f"{URL}/v1/", header="Authorization: Bearer {}", **columns):
    cells = {"who": "user:alice", "tag": SECRET, "secret": "api", **columns}
    return row("credentials", destination=destination, header=header, **cells)


def set_secret(lab, name="api", value=VALUE):
    lab.guest.run(["citadel", "secret", "set", name], input=f"{value}\n")


@pytest.fixture(scope="module", autouse=True)
def _secret(outside):
    set_secret(outside[0])


def sent(world, header="Authorization"):
    return [one["headers"].get(header) for one in world.received("request")]


def test_the_header_is_set_below_the_rows_path_alone(lab, world, job):
    lab.apply(release(f"{URL}/"), release(f"https://{w.GIT}/"), credential())
    for host, path in ((w.API, "/v1/a"), (w.API, "/v2/a"), (w.GIT, "/v1/a")):
        assert job.status(host, path) == 200
    assert sent(world) == [[f"Bearer {VALUE}"], None, None]


def test_the_row_releases_nothing(lab, world, job):
    lab.apply(credential())
    assert job.status(w.API, "/v1/a") == 403
    assert world.received() == []
    lab.apply(credential(), release(f"GET {URL}/v1/"))
    assert job.status(w.API, "/v1/a") == 200


def test_it_counts_only_for_its_user_and_program(lab, world, job):
    rows = credential(who="user:bob"), credential(header="Key: {}", program="/usr/bin/curl")
    lab.apply(release(f"{URL}/"), *rows)
    job.request(w.API, "/v1/a")
    job.sh(f"curl -sS {URL}/v1/a")
    assert (sent(world), sent(world, "Key")) == ([None, None], [None, [VALUE]])


def test_a_host_row_wins_and_sets_nothing(lab, world, job):
    said = lab.apply(release(f"{URL}/"), release(f"host:{w.API}"), credential()).stderr
    assert "warning" in said
    assert job.status(w.API, "/v1/a") == 200
    assert sent(world) == [None]


@pytest.mark.parametrize("page", ["echo", "echo-split"])
@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_an_echo_is_masked_in_the_header_the_body_and_the_trailer(lab, job, page, version):
    lab.apply(release(f"{URL}/"), credential())
    said = job.sh(f"curl -sS -D /tmp/head {version} {URL}/v1/{page}; cat /tmp/head")
    assert VALUE not in said
    # A response with a known length reaches curl without its trailer.
    assert said.count(f"Bearer {STARS}") == (3 if page == "echo-split" else 2), said


def test_a_response_that_is_compressed_unasked_is_withheld(lab, world, job):
    lab.apply(release(f"{URL}/"), credential())
    gzip = {"Accept-Encoding": "gzip"}
    status, _, text = job.request(w.API, "/v1/echo-gzip", headers=gzip)
    assert (status, "compressed" in text) == (502, True)
    assert job.status(w.API, "/v2/echo-gzip", headers=gzip) == 200
    assert sent(world, "Accept-Encoding") == [["identity"], ["gzip"]]


def payloads(frames):
    while frames:
        size, start = ord(frames[1]), 2
        if size == 126:
            size, start = ord(frames[2]) << 8 | ord(frames[3]), 4
        yield frames[start : start + size]
        frames = frames[start + size :]


@pytest.mark.parametrize("page", ["ws", "ws-split"])
def test_an_echo_is_masked_in_a_websocket(lab, world, job, page):
    lab.apply(release(f"{URL}/"), credential())
    handle, said = job.websocket(w.API, f"/v1/{page}")
    job.send(handle, client_frame("the end"))
    said += job.receive(handle, "the end")
    messages = "".join(payloads(said.partition("\r\n\r\n")[2]))
    assert f"Bearer {STARS}\n" in messages
    assert sent(world, "Sec-Websocket-Extensions") == [None]


def test_masking_does_not_hold_up_a_stream_of_lines(lab, world, job):
    lab.apply(release(f"{URL}/"), credential())
    handle = job.connect(w.API, 443, tls=True)
    job.send(handle, f"GET /v1/stream HTTP/1.1\r\nHost: {w.API}\r\n\r\n")
    assert "second" not in job.receive(handle, "first\n")


def test_a_redirect_takes_no_secret_along(lab, world, job):
    lab.apply(release(f"{URL}/"), release(f"https://{w.OTHER_SITE}/"), credential())
    for target in (f"https://{w.OTHER_SITE}/v1/a", f"{URL}/v2/a"):
        assert job.sh(f"curl -sS --location-trusted {URL}/v1/redirect?to={target}") == "ok"
    assert sent(world) == [[f"Bearer {VALUE}"], None] * 2


def test_a_server_that_fails_verification_gets_no_secret(lab, world, job):
    url = f"https://{w.MISNAMED}/"
    lab.apply(release(url), credential(url))
    status, _, text = job.request(w.MISNAMED)
    assert (status, "certificate" in text) == (502, True)
    assert world.received("request") == []


def test_the_secret_is_nowhere_that_the_job_or_root_can_look(lab, world, job):
    lab.apply(release(f"{URL}/"), credential())
    assert job.status(w.API, "/v1/a") == 200
    assert sent(world) == [[f"Bearer {VALUE}"]]
    seen = job.sh("env; cat /proc/*/{environ,cmdline} ~/.cache/citadel/trust/*/*; citadel why")
    seen += lab.out("citadel log; citadel policy; citadel secret list; citadel flows", user="root")
    assert VALUE not in seen
    assert lab.leaks(VALUE, "/var/lib/citadel", "/var/log", "/root/.config") == ""

    # Not even with the worker's label, whether as root or as its own user.
    worker = workers(lab)[0]
    own_user = "setpriv --reuid=61000 --regid=61000 --clear-groups"
    for under in ((), RUN):
        for prefix in ("", own_user):
            look = f"{prefix} bash -c 'true </proc/$$/mem && echo own; true </proc/{worker}/mem'"
            result = lab.sh(look, under, user="root", status=1)
            assert result.stdout == "own\n" or (under and prefix)


def test_an_unset_secret_is_refused_with_what_to_do(lab, world, job):
    lab.apply(release(f"{URL}/"), credential(secret="later"))
    status, _, text = job.request(w.API, "/v1/a")
    assert (status, "citadel secret set later" in text) == (403, True)
    set_secret(lab, "later", "first")
    job.request(w.API, "/v1/a")
    set_secret(lab, "later", "second")
    handle, _ = job.websocket(w.API, "/v1/ws")
    assert sent(world) == [["Bearer first"], ["Bearer second"]]

    lab.guest.run("citadel secret remove later")
    job.failure("send", handle, client_frame("too late"))
    assert job.failure("receive", handle) or "too late" not in job.receive(handle)
    assert job.status(w.API, "/v1/a") == 403
