# SPDX-License-Identifier: Apache-2.0
"""The mock outside world does what the gateway's tests rely on, when nothing stands in between."""

from hashlib import sha256

import pytest
import world as w


@pytest.fixture(scope="module")
def module_world(new_module_guest):
    return w.World(new_module_guest(start_monitor=False))


@pytest.fixture
def world(module_world):
    module_world.clear()
    return module_world


def curl(world, arguments, **options):
    return world.guest.run(f"curl -sS {arguments}", **options)


def test_a_request_is_recorded_at_every_layer(world):
    answer = curl(world, f"--path-as-is -H 'Key: 1' -d abc https://{w.V6_ONLY}:8443/a/../sink")
    assert answer.stdout == f"3 {sha256(b'abc').hexdigest()}\n"
    assert world.received("query", name=w.V6_ONLY, type="AAAA")
    assert world.received("connection", address=w.PUBLIC_V6, port=8443)[0]["first"][0] == 22
    assert world.received("hello", sni=w.V6_ONLY)
    (request,) = world.received("request", target="/a/../sink", protocol="HTTP/2.0", length=3)
    assert request["headers"]["Key"] == ["1"]
    assert world.wait_for("end")["connection"] == request["connection"]
    world.clear()
    assert world.received() == []


def test_names(world):
    names = (w.REBINDING, w.REBINDING, "a.b.wild.example.com", w.MAPPED, w.NAT64, w.MISSING)
    for name in names:
        curl(world, f"http://{name}/", check=name != w.MISSING)
    reached = [request["address"] for request in world.received("request")]
    assert reached == [w.PUBLIC_V4, w.PRIVATE_V4, w.PUBLIC_V4, w.PRIVATE_V4, "64:ff9b::a09:1"]


def test_flawed_certificates(world):
    for name in (w.UNTRUSTED, w.MISNAMED, w.EXPIRED):
        assert curl(world, f"https://{name}/", check=False).status == 60
    world.guest.write("/tmp/private.pem", world.private_authority)
    assert curl(world, f"--cacert /tmp/private.pem https://{w.UNTRUSTED}/").stdout == "ok"


@pytest.mark.parametrize("page", ["echo", "echo-split", "echo-gzip"])
def test_echo_in_header_body_and_trailer(world, page):
    answer = curl(world, f"--compressed -D /dev/stderr -H 'Key: 1' http://{w.API}/{page}")
    assert (answer.stdout.count("Key: 1"), answer.stderr.count("Key: 1")) == (1, 2)


def test_stream_through_the_proxy(world):
    with world.guest.spawn(f"curl -sSN -x {w.PROXY_URL} https://{w.API}/stream") as client:
        assert client.readline().strip() == "first"
        world.release()
        assert client.readline().strip() == "second"
    assert world.received("request", method="CONNECT", target=f"{w.API}:443")


def test_websocket_in_fragments(world):
    script = rf"""exec 3<>/dev/tcp/{w.API}/80
        printf '%s\r\n' 'GET /ws-split HTTP/1.1' 'Host: a' 'Upgrade: websocket' \
            'Connection: Upgrade' 'Sec-WebSocket-Key: a' 'Sec-WebSocket-Version: 13' '' >&3
        printf '\x81\x82\0\0\0\0hi\x88\x80\0\0\0\0' >&3; cat <&3"""
    answer = world.guest.run(["bash", "-c", script]).stdout
    assert "\r\n\r\n\1\1G\0\1E\0\1T" in answer
    assert "\udc80\1\n\udc81\2hi" in answer


@pytest.mark.parametrize(
    ("transport", "kind", "field"), [("tcp", "connection", "first"), ("udp", "datagram", "data")]
)
def test_raw_echo(world, transport, kind, field):
    script = f"exec 3<>/dev/{transport}/{w.API}/{w.ECHO}; echo hi >&3; head -1 <&3"
    assert world.guest.run(["bash", "-c", script]).stdout == "hi\n"
    assert world.received(kind, port=w.ECHO)[0][field] == b"hi\n"
