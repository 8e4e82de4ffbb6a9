# SPDX-License-Identifier: Apache-2.0
"""What a run reaches by each kind of row, and how well the bytes get there."""

import hashlib
import json
import random
import shlex
import socket
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from boxes import TIMEOUT, wait_until
from loopback import DOMAIN, Server, Site, digest, echo, greet, stall

pytestmark = pytest.mark.slow

NAME = f"db.{DOMAIN}"
SECRET = "correct-horse-battery"
BIG = random.Random(1).randbytes(12 << 20)
# Sends its input, closes its side, and then prints the answer.
TALK = """#!/usr/bin/perl
use Socket;
socket(LINE, PF_INET, SOCK_STREAM, 0);
connect(LINE, sockaddr_in($ARGV[1], inet_aton($ARGV[0]))) or die "connect: $!\\n";
print LINE $_ while read(STDIN, $_, 65536);
select(LINE); $| = 1; shutdown(LINE, 1);
syswrite(STDOUT, $_) while $count = sysread(LINE, $_, 65536);
defined $count or die "read: $!\\n";
"""


def send_big(client):
    with client:
        client.sendall(BIG)


def rows_for(*servers):
    forms = (f"host:{NAME}", "connect:127.0.0.1")
    return [f"project={form}:{server.port}" for server in servers for form in forms]


def allowing(rows):
    return [word for row in rows for word in ("--allow", row)]


@pytest.fixture(scope="module")
def net(module_person, tmp_path_factory):
    """Every server but `unnamed` has rows by name and by address."""
    with ExitStack() as stack:
        kinds = {"echo": echo, "digest": digest, "greet": greet, "big": send_big, "stall": stall}
        servers = {name: stack.enter_context(Server(serve)) for name, serve in kinds.items()}
        site = stack.enter_context(Site(tmp_path_factory.mktemp("site")))
        # Bound, so that nothing else can be there, but not listening.
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        servers["closed"] = SimpleNamespace(port=closed.getsockname()[1])
        rows = [*rows_for(*servers.values()), f"project=POST {site.url('api', '/v1/')}"]
        rows.append(f"project=host:own.{DOMAIN}:{site.port}")
        credentials = (
            "INSERT INTO credentials (who, tag, destination, secret, header) VALUES"
            f" ('anyone', 'project', '{site.url('api')}', 'api', 'Authorization: Bearer {{}}');"
        )
        person = module_person
        person.write({"talk": TALK, "site.pem": site.certificate})
        person.write({"../rows.sql": site.hosts + credentials})
        (person.project / "talk").chmod(0o755)
        options = ("--in", ".:project", "--policy", "../rows.sql", "--secret", "api=API_KEY")
        person.sh("true", *options, *allowing(rows), env={"API_KEY": SECRET})
        unnamed = stack.enter_context(Server(greet))
        yield SimpleNamespace(
            person=person, sh=person.sh, rows=rows, site=site, unnamed=unnamed, **servers
        )


@pytest.fixture(params=[NAME, "127.0.0.1"], ids=["host", "connect"])
def host(request):
    return request.param


@contextmanager
def rows_restored(net):
    try:
        yield
    finally:
        net.sh("true", *allowing(net.rows))


def test_a_row_opens_its_port_and_no_other(net, host):
    script = f"for port in {net.greet.port} {net.unnamed.port}; do ./talk {host} $port; done"
    assert net.sh(script, check=False).stdout == "hello\n"
    assert net.unnamed.clients == []


def test_a_secret_is_used_and_never_seen(net):
    script = f"""
        curl -s -d text {net.site.url("api", "/v1/messages")}
        env; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; grep -rs {SECRET[:-1]}[y] ~ /tmp
    """
    run = net.sh(script, "--secret", "api=API_KEY", env={"API_KEY": SECRET}, check=False)
    assert run.stdout.startswith(f"POST /v1/messages Bearer {'*' * len(SECRET)}\n")
    assert net.site.requests[-1][2] == f"Bearer {SECRET}"
    assert SECRET not in run.stdout + run.stderr
    for path in (net.person.boxes / "shop").iterdir():
        if path.is_file() and path.name != "disk.img":
            assert SECRET.encode() not in path.read_bytes()


def test_an_authority_of_one_s_own_is_trusted_beside_the_gateway_s(net):
    """Under a host: row the program sees the server's own certificate."""
    own, api = net.site.url("own"), net.site.url("api", "/v1/")
    script = f"curl -so /dev/null {own}; echo $?; curl -so /dev/null -d x {api}; echo $?"
    assert net.sh(script).stdout == "60\n0\n"
    named = f"CURL_CA_BUNDLE={net.person.project}/site.pem"
    assert net.sh(script, "--env", named).stdout == "0\n0\n"


def test_large_transfers_arrive_whole_both_ways(net, host):
    script = f"""
        ./talk {host} {net.big.port} >/tmp/big </dev/null
        ./talk {host} {net.digest.port} </tmp/big
    """
    assert net.sh(script).stdout == f"{hashlib.sha256(BIG).hexdigest()}\n"


def test_an_answer_arrives_after_the_run_has_closed_its_side(net):
    script = f"for host in {NAME} 127.0.0.1; do echo text | ./talk $host {net.digest.port}; done"
    assert net.sh(script).stdout.split() == [hashlib.sha256(b"text\n").hexdigest()] * 2


def test_more_connections_than_the_limit_wait_their_turn(net):
    script = f"""
        for fd in {{100..319}}; do
            eval "exec $fd<>/dev/tcp/127.0.0.1/{net.echo.port}"; echo $fd >&$fd
        done
        read -r line
        while :; do
            for fd in {{100..319}}; do
                [[ -e /proc/$$/fd/$fd ]] && read -t 0 -u $fd || continue
                read -r -u $fd line; [[ $line == $fd ]] || exit 1
                eval "exec $fd>&-"; ((++count == 220)) && exit
            done
        done
    """
    before = len(net.echo.clients)
    with net.person.start("run", "shop", "--", "bash", "-c", script) as run:
        try:
            wait_until(lambda: len(net.echo.clients) >= before + 192 or run.poll() is not None)
            net.sh("true")
            assert len(net.echo.clients) == before + 192
            assert run.communicate(b"\n", TIMEOUT) == (b"", b"")
        finally:
            run.kill()
    assert (run.returncode, len(net.echo.clients)) == (0, before + 220)


def test_servers_that_never_close_do_not_end_the_network(net):
    script = f"""
        for count in {{1..192}}; do : <>/dev/tcp/127.0.0.1/{net.stall.port}; done
        read -r line; ./talk {NAME} {net.greet.port}
    """
    with net.person.start("run", "shop", "--", "bash", "-c", script) as run:
        try:
            wait_until(lambda: len(net.stall.clients) == 192 or run.poll() is not None)
            assert run.communicate(b"\n", TIMEOUT) == (b"hello\n", b"")
        finally:
            run.kill()
    assert "its server had stalled" in net.person.box("why", "shop").stdout
    for client in net.stall.clients:
        client.close()


def test_taking_a_row_away_cuts_its_connections_and_no_others(net):
    script = f"""
        exec 3<>/dev/tcp/{NAME}/{net.echo.port} 4<>/dev/tcp/127.0.0.1/{net.echo.port}
        ask() {{ (echo $1 >&$1 && head -n1 <&$1) 2>/dev/null || echo cut; }}
        echo $(ask 3) $(ask 4); read -r line; echo $(ask 3) $(ask 4)
    """
    net.echo.endings.clear()
    with rows_restored(net), net.person.start("run", "shop", "--", "bash", "-c", script) as run:
        try:
            assert run.stdout.readline() == b"3 4\n"
            net.sh("true", "--allow", rows_for(net.echo)[1])
            wait_until(lambda: net.echo.endings)
            assert net.echo.endings == ["reset"]
            assert run.communicate(b"\n", TIMEOUT)[0] == b"cut 4\n"
        finally:
            run.kill()


def test_a_closed_port_resets_the_connection_and_why_says_so(net):
    run = net.sh(f"./talk 127.0.0.1 {net.closed.port}", check=False)
    assert run.stderr.startswith("read: ")
    said = net.person.box("why", "shop").stdout
    assert f"connect:127.0.0.1:{net.closed.port}" in said
    assert "Connection refused" in said


def test_the_advice_for_a_port_works_as_typed(net):
    with Server(greet) as server, rows_restored(net):
        script = f"./talk {NAME} {server.port}; ./talk {NAME} {net.greet.port}"
        assert net.sh(script).stdout == "hello\n"
        refusals = net.person.json("why", "shop")
        (refusal,) = (each for each in refusals if each["destination"].endswith(f":{server.port}"))
        advice = shlex.split(refusal["obstacles"][0]["option"])
        assert net.sh(script, *advice).stdout == "hello\nhello\n"


def test_options_that_never_came_into_force_leave_no_ports_behind(net):
    """A kernel that cannot boot ends the run after its options were saved."""
    person = net.person
    person.box("stop", "shop")
    broken = {"CITADEL_BOX_KERNEL": str(person.project / "talk")}
    assert "did not start" in net.sh("true", "--allow", "", env=broken, check=False).stderr
    assert net.sh(f"./talk 127.0.0.1 {net.greet.port}", *allowing(net.rows)).stdout == "hello\n"


def test_log_and_flows_show_the_ways_out(net):
    net.sh(f"./talk {NAME} {net.greet.port}; ./talk {NAME} {net.unnamed.port}", check=False)
    entries = map(json.loads, net.person.box("log", "shop", "--json").stdout.splitlines())
    logged = {(entry["kind"], entry["destination"]) for entry in entries}
    allowed, refused = (f"host:{NAME}:{server.port}" for server in (net.greet, net.unnamed))
    assert {("release", allowed), ("refusal", refused)} <= logged
    (tag,) = net.person.json("flows", "shop")["tags"]
    ways = {way["target"] for way in tag["ways"] if way["kind"] == "release"}
    assert ways == {"output", *(row.removeprefix("project=") for row in net.rows)}
