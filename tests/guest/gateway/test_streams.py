# SPDX-License-Identifier: Apache-2.0
"""`host:` and `connect:` rows in an isolated run, and its own loopback."""

import json
import time

import pytest
import world as w
from job import Job, workers
from lab import ISOLATE, RUN
from sites import OTHER, SECRET, endorsement, release, row

ECHO = f"host:{w.API}:{w.ECHO}"


def echoes(job, host, port=w.ECHO):
    return job.exchange(host, port, "data") == "data"


def refusal(job, host, port=w.ECHO):
    return job.failure("exchange", host, port, "data")


def test_a_row_covers_its_name_and_port_and_no_other(lab, world, job):
    lab.apply(release(ECHO))
    assert echoes(job, w.API)
    world.clear()
    # GIT is at the same address.
    assert refusal(job, w.GIT) == refusal(job, w.API, w.SINK) == "ECONNRESET"
    assert refusal(job, w.PUBLIC_V4) == "EACCES"
    assert world.received() == []


def test_tls_goes_through_to_the_servers_own_certificate(lab, world, job):
    lab.apply(release(f"host:{w.API}"))
    only_public = f"curl -sS --cacert {w.TRUST_STORE} https://{w.API}/ -w ' %{{http_version}}'"
    assert job.sh(only_public) == "ok 2"


def test_case_and_a_final_dot_do_not_count(lab, job):
    lab.apply(release(f"host:{w.API.upper()}.:{w.ECHO}"))
    assert echoes(job, w.API)
    assert echoes(job, "Api.Example.COM.")


def test_a_wildcard_covers_the_names_below_it_alone(lab, job):
    lab.apply(release(f"host:{w.WILDCARD}:{w.ECHO}"))
    assert echoes(job, "a.b.wild.example.com")
    assert refusal(job, "wild.example.com") == refusal(job, "awild.example.com") == "ECONNRESET"


@pytest.mark.parametrize(("name", "address"), [(w.V6_ONLY, w.PUBLIC_V6), (w.V4_ONLY, w.PUBLIC_V4)])
def test_either_family_inside_reaches_either_outside(lab, world, job, name, address):
    lab.apply(release(f"host:{name}:{w.ECHO}"))
    made_up = job.resolve(name)
    assert [":" in one for one in made_up] == [True, False]
    assert all(echoes(job, one) for one in made_up)
    assert [one["address"] for one in world.received("connection")] == [address] * 2


@pytest.mark.parametrize("address", [w.PUBLIC_V4, w.PUBLIC_V6, w.PRIVATE_V4])
def test_connect_rows_cover_streams_and_datagrams(lab, world, job, address):
    lab.apply()
    assert refusal(job, address) == job.failure("datagram", address, w.ECHO, "data") == "EACCES"
    assert world.received() == []
    lab.apply(release(f"connect:{f'[{address}]' if ':' in address else address}:{w.ECHO}"))
    assert echoes(job, address)
    assert job.datagram(address, w.ECHO, "data") == ["data", address]


def test_a_connect_row_does_not_cover_a_name(lab, job):
    lab.apply(release(f"connect:{w.PUBLIC_V4}:{w.ECHO}"))
    assert refusal(job, w.API) == "ECONNRESET"
    assert echoes(job, w.PUBLIC_V4)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_its_own_loopback_works_beside_the_gateway(lab, world, job, address):
    lab.apply(release(f"host:{w.API}:8443"))
    server = job.listen(address, 8443)
    job.send(job.connect("localhost" if "." in address else address, 8443), "near")
    assert job.receive(job.accept(server), "near") == "near"
    assert world.received() == []
    assert job.request(w.API, port=8443)[2] == "ok"
    # Programs' own tests count on this port being closed.
    assert job.failure("connect", address, 1) == "ECONNREFUSED"


def test_the_hosts_loopback_needs_a_row_and_yields_to_its_own(lab, world, job):
    lab.apply(release("connect:127.0.0.1:8443"), release(f"connect:127.0.0.1:{w.ECHO}"))
    assert refusal(job, "127.0.0.1", w.SINK) == "ECONNREFUSED"
    server = job.listen("127.0.0.1", 8443)
    job.connect("127.0.0.1", 8443)
    job.accept(server)
    assert world.received() == []
    assert echoes(job, "127.0.0.1")


def test_a_refused_stream_ends_although_the_program_waits_for_the_server(lab, job):
    lab.apply()
    assert job.failure("receive", job.connect(w.DATABASE, 3306)) == "ECONNRESET"
    why = lab.json("citadel why --json", RUN)[0]
    assert (why["destination"], why["command"]) == (f"host:{w.DATABASE}:3306", "python3")
    assert f"'user:alice', '{SECRET}', 'host:{w.DATABASE}:3306'" in why["obstacles"][0]["row"]


def test_plain_http_is_refused_in_words(lab, job):
    get = f"GET / HTTP/1.1\r\nHost: {w.API}\r\n\r\n"
    lab.apply()
    answer = job.exchange(w.API, 80, get)
    assert answer.startswith("HTTP/1.1 403")
    lab.apply(answer.partition("missing row: ")[2])
    assert job.exchange(w.API, 80, get).endswith("\r\n\r\nok")


def test_a_name_that_does_not_exist_is_said_to(lab, job):
    lab.apply(release(f"host:{w.MISSING}:80"))
    answer = job.exchange(w.MISSING, 80, "GET / HTTP/1.0\r\n\r\n")
    assert answer.startswith("HTTP/1.1 502")
    assert "no such host" in answer


def test_a_row_may_name_a_program(lab, job):
    lab.apply(release(f"host:{w.API}", program="/usr/bin/curl"))
    assert job.sh(f"curl -sS https://{w.API}/") == "ok"
    assert job.status(w.API) == 403


def test_a_row_counts_only_for_its_user(lab, world, job):
    lab.apply(release(ECHO, who="user:root"))
    script = f"exec 3<>/dev/tcp/{w.API}/{w.ECHO}; echo data >&3; head -1 <&3"
    assert lab.out(script, ISOLATE, user="root") == "data\n"
    assert refusal(job, w.API) == "ECONNRESET"


def test_names_count_only_in_an_isolated_run(lab, world):
    lab.apply(release(ECHO))
    script = f"exec 3<>/dev/tcp/{w.PUBLIC_V4}/{w.ECHO}"
    assert "Permission denied" in lab.sh(script, RUN, status=1).stderr
    assert world.received() == []
    lab.out(script.replace(w.PUBLIC_V4, w.API), ISOLATE)


def test_data_with_two_tags_needs_a_row_for_each(lab, world, job):
    folder = lab.folder(SECRET, OTHER)
    automatic = row("grants", who="user:alice", tag=OTHER, privilege="add", automatic=1)
    call = f"exec 3<>/dev/tcp/{w.API}/{w.ECHO} && echo data >&3 && head -1 <&3"
    tainted = f"(read -r <{folder}/records; {call.replace(w.API, job.resolve(w.API)[1])})"
    nested = f"citadel run --secrecy {OTHER} --isolate -- bash -c '{call}'"

    lab.apply(release(ECHO), automatic)
    assert job.sh(call) == "data\n"
    world.clear()
    job.sh(tainted)
    lab.sh(call, [*ISOLATE, "--secrecy", OTHER], status=1)
    assert world.received() == []

    # Its network is less secret than it now is, so even with both rows it needs one of its own.
    lab.apply(release(ECHO), release(ECHO, OTHER), automatic)
    job.sh(tainted)
    assert world.received() == []
    assert lab.sh(nested, ISOLATE).stdout == "data\n"


def test_an_integrity_tag_needs_the_name_endorsed(lab):
    tag = "trusted"
    rows = (
        row("tags", name=tag, kind="integrity"),
        row("grants", who="anyone", tag=tag, privilege="add"),
        *(endorsement(f"directory:{path}", tag) for path in ("/", "/proc", "/dev", "/srv")),
    )
    under = [lab.copy_citadel(), "run", "--integrity", tag, "--isolate"]
    script = f"exec 3<>/dev/tcp/{w.API}/{w.ECHO}; echo data >&3; read -r line <&3; echo $line"
    lab.apply(*rows)
    # No row could name the guest's user database. A user who is not in that needs no home layer.
    assert lab.sh(script, under, user=4000, status=1).stdout == ""
    lab.apply(*rows, endorsement(ECHO, tag))
    assert lab.sh(script, under, user=4000).stdout == "data\n"


def test_a_name_in_the_hosts_file_is_still_judged_by_name(lab, world):
    name = "listed.example.com"
    lab.apply(release(f"host:{name}:{w.ECHO}"))
    lab.guest.run(f"printf '127.0.0.7 near\\n{w.PUBLIC_V4} {name}\\n' >/run/hosts")
    lab.guest.run("mount --bind /run/hosts /etc/hosts")
    try:
        script = f"cat /etc/hosts; [ ! -w /etc/hosts ]; exec 3<>/dev/tcp/{name}/{w.ECHO}"
        said = lab.out(f"{script}; echo data >&3; head -1 <&3; ls -A /tmp", ISOLATE)
    finally:
        lab.guest.run("umount /etc/hosts")
    assert said == "127.0.0.7 near\ndata\n"
    assert world.received("query") == []


def test_what_a_run_wrote_last_is_sent_and_counted_in_the_log(lab, world):
    destination = f"host:{w.DATABASE}:{w.SINK}"
    lab.apply(release(destination))
    lab.out(f"head -c 300000 /dev/zero >/dev/tcp/{w.DATABASE}/{w.SINK}", ISOLATE)
    assert world.wait_for("end", port=w.SINK)["length"] == 300000

    def sent():
        lines = lab.out("citadel log --json --kind release", user="root").splitlines()
        events = map(json.loads, lines)
        own = (one for one in events if one["destination"] == destination)
        return sum((one["sent"] or 0) * one["count"] for one in own)

    deadline = time.monotonic() + w.TIMEOUT
    while sent() < 300000 and time.monotonic() < deadline:
        time.sleep(0.2)
    assert sent() == 300000


def worker_peak_mib(lab):
    script = f"grep VmHWM /proc/{workers(lab)[-1]}/status"
    return int(lab.out(script, RUN, user="root").split()[1]) >> 10


@pytest.mark.parametrize("mebibytes", [48, pytest.param(2100, marks=pytest.mark.slow)])
def test_an_upload_is_not_held_in_memory(lab, mebibytes):
    lab.apply(release(f"host:{w.API}:{w.SINK}"))
    with Job(lab.guest) as job:
        said, expected = job.upload(w.API, w.SINK, mebibytes)
        assert said == expected
        assert worker_peak_mib(lab) < 40


@pytest.mark.slow
@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_nor_is_the_body_of_a_request(lab, version):
    # Under emulation, TLS on both sides carries less than a MiB a second.
    mebibytes = 256
    lab.apply(release(f"PUT https://{w.API}/sink"))
    with Job(lab.guest) as job:
        said = job.sh(
            f"head -c {mebibytes}M /dev/zero | curl -sS {version} -T - https://{w.API}/sink"
        )
        assert said.startswith(f"{mebibytes << 20} ")
        assert worker_peak_mib(lab) < 64
