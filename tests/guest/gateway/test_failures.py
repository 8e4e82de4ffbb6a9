# SPDX-License-Identifier: Apache-2.0
"""A new policy, the death of the gateway or the monitor, limits, and the gateway's settings."""

from contextlib import contextmanager

import pytest
import world as w
from job import Job, client_frame, workers
from lab import ISOLATE
from link_messages import pb
from sites import OTHER, release, row

ECHO, KEPT = f"host:{w.API}:{w.ECHO}", f"host:{w.GIT}:{w.ECHO}"


def echoing(job, host=w.API):
    handle = job.connect(host, w.ECHO)
    assert still_echoes(job, handle)
    return handle


def still_echoes(job, handle):
    job.send(handle, "before\n")
    return job.receive(handle, "\n") == "before\n"


@contextmanager
def gateway_with(lab, **settings):
    variables = " ".join(f"CITADEL_GATEWAY_{name}={value}" for name, value in settings.items())
    lab.guest.run(f"{variables} gatewayctl restart")
    try:
        yield
    finally:
        lab.guest.run("gatewayctl restart")


def test_deleting_a_row_cuts_its_connections_and_no_others(lab, world, job):
    address = f"connect:{w.PUBLIC_V4}:{w.ECHO}"
    lab.apply(release(ECHO), release(address), release(KEPT))
    cut, kept = [echoing(job), echoing(job, w.PUBLIC_V4)], echoing(job, w.GIT)
    lab.apply(release(KEPT))
    assert [job.has_ended(handle) for handle in (*cut, kept)] == [True, True, False]
    assert still_echoes(job, kept)


def test_it_cuts_requests_that_are_under_way(lab, world, job):
    kept_row = release(f"https://{w.API}/kept/")
    lab.apply(release(f"https://{w.API}/cut/"), kept_row)
    cut, kept = (job.websocket(w.API, f"/{path}/ws")[0] for path in ("cut", "kept"))
    lab.apply(kept_row)
    for handle in (cut, kept):
        job.failure("send", handle, client_frame("after"))
    assert job.receive(kept, "after").endswith("after")
    assert job.failure("receive", cut) or "after" not in job.receive(cut)
    assert job.status(w.API, "/cut/ws") == 403


def test_a_worker_that_hangs_sends_nothing_under_the_old_policy(lab, world, job):
    lab.apply(release(ECHO), row("settings", name="wait_seconds", value="1"))
    handle = echoing(job)
    stopped = workers(lab)
    lab.guest.run(["kill", "-STOP", *stopped])
    try:
        job.send(handle, "while it hung")
        lab.apply(row("settings", name="wait_seconds", value="1"))
    finally:
        lab.guest.run(["kill", "-CONT", *stopped])
    assert world.wait_for("end", port=w.ECHO)["length"] == len("before\n")


def test_a_dead_worker_is_replaced(lab, job):
    lab.apply(release(ECHO))
    handle = echoing(job)
    lab.guest.run(["kill", "-KILL", *workers(lab)])
    assert job.failure("receive", handle) == "ECONNRESET"
    echoing(job)


def test_without_the_gateway_nothing_gets_out_and_it_comes_back(lab, world, job):
    lab.apply(release(f"connect:{w.PUBLIC_V4}:{w.ECHO}"))
    handle = echoing(job, w.PUBLIC_V4)
    lab.guest.run("gatewayctl stop")
    try:
        assert job.failure("receive", handle) == "ECONNRESET"
        world.clear()
        assert job.failure("connect", w.PUBLIC_V4, w.ECHO) == "ENETDOWN"
        assert "the gateway is not running" in job.sh("citadel why")
        assert world.received() == []
        assert lab.out("echo works", [*ISOLATE, "--secrecy", OTHER]) == "works\n"
    finally:
        lab.guest.run("gatewayctl start")
    echoing(job, w.PUBLIC_V4)

    old = lab.guest.run("gatewayctl pid").stdout.strip()
    lab.guest.run(["kill", "-KILL", old, *workers(lab)])
    lab.guest.run(f"until new=$(gatewayctl pid) && [ $new != {old} ]; do sleep 0.2; done")
    echoing(job, w.PUBLIC_V4)


def test_without_the_monitor_nothing_gets_out_and_it_comes_back(lab, world):
    lab.apply(release(ECHO), row("settings", name="wait_seconds", value="1"))
    script = f"""exec 3<>/dev/tcp/{w.API}/{w.ECHO}; echo before >&3; head -1 <&3; read -r
        echo after >&3; cat <&3; (echo new >/dev/tcp/{w.API}/{w.ECHO}); read -r
        exec 3<>/dev/tcp/{w.GIT}/{w.ECHO}; echo again >&3; head -1 <&3"""
    run = lab.guest.spawn(
        [*ISOLATE, "--", "bash", "-c", f"exec 2>/dev/null; {script}"], user="alice", cwd="/"
    )
    assert run.readline() == "before"
    lab.guest.monitor.kill()
    try:
        run.write("\n")
        assert world.wait_for("end", port=w.ECHO)["length"] == len("before\n")
        assert len(world.received("connection")) == 1
    finally:
        lab.guest.monitor.start()
    lab.apply(release(KEPT))
    run.write("\n")
    assert run.wait().stdout == "again\n"


def test_a_large_header_is_refused(lab, world, job):
    lab.apply(release(f"https://{w.API}/"))
    assert job.status(w.API, headers={"Large": "x" * 80000}) == 431
    assert world.received() == []
    assert job.status(w.API, headers={"Large": "x" * 60000}) == 200


def test_a_run_at_its_limit_starves_no_other(lab, job):
    lab.apply(release(ECHO))
    with Job(lab.guest) as greedy:
        echoing(greedy)
        # The gateway's own name server keeps a connection open, and costs the least.
        greedy.connect_many("127.0.0.53", 53, 2047)
        assert greedy.failure("exchange", w.API, w.ECHO, "x") == "ECONNRESET"
        assert "has 2048 connections open already" in greedy.sh("citadel why")
        echoing(job)


def test_an_idle_connection_is_cut_on_both_sides(lab, world, job):
    lab.apply(release(ECHO), release(f"host:{w.API}:80"))
    with gateway_with(lab, IDLE="4s"):
        half_closed = job.connect(w.API, 80)
        job.send(half_closed, "GET /silence HTTP/1.1\r\nHost: a\r\n\r\n")
        job.close_all()
        world.wait_for("connection", port=80)
        idle, busy = echoing(job), echoing(job)
        while not job.has_ended(idle):
            assert still_echoes(job, busy)
        assert still_echoes(job, busy)
        assert lab.guest.run("ss -Htn state fin-wait-2 dport = :80").stdout == ""
    world.release()


def test_an_upstream_proxy_gets_allowed_names_and_no_others(lab, world, job):
    direct = row("hosts", name=w.PRIVATE, address=w.PRIVATE_V4)
    rows = release(ECHO), release(f"https://{w.GIT}/"), release(f"host:{w.PRIVATE}:{w.ECHO}")
    lab.apply(*rows, direct)
    with gateway_with(lab, PROXY=f"http://name:word@{w.PROXY_HOST}:{w.PROXY}"):
        echoing(job)
        echoing(job, w.PRIVATE)
        assert (job.status(w.GIT), job.status(w.PACKAGES)) == (200, 403)
    tunnels = world.received("request", method="CONNECT")
    assert [one["target"] for one in tunnels] == [f"{w.API}:{w.ECHO}", f"{w.GIT}:443"]
    assert tunnels[0]["headers"]["Proxy-Authorization"] == ["Basic bmFtZTp3b3Jk"]


@pytest.mark.parametrize(("names", "tunnels"), [("public", 0), ("all", 1)])
def test_the_proxy_can_get_the_names_that_hosts_places_too(lab, world, job, names, tunnels):
    lab.apply(release(ECHO), row("hosts", name=w.API, address=w.PUBLIC_V4))
    with gateway_with(lab, PROXY=w.PROXY_URL, PROXY_NAMES=names):
        echoing(job)
    asked = [one["target"] for one in world.received("request", method="CONNECT")]
    assert asked == [f"{w.API}:{w.ECHO}"] * tunnels


@pytest.mark.parametrize(
    "setting", ["PROXY=socks5://name:word@a:1", "PROXY=a:1", "PROXY_NAMES=some", "IDLE=60"]
)
def test_a_wrong_setting_is_explained(lab, setting):
    said = lab.sh(f"CITADEL_GATEWAY_{setting} citadel-gateway", status=78).stderr
    assert f"CITADEL_GATEWAY_{setting.partition('=')[0]}" in said
    assert "word" not in said


def test_only_the_holder_of_the_device_is_the_gateway(lab, job):
    lab.apply()
    assert "not as root" in lab.sh("citadel-gateway", user="root", status=1).stderr
    assert "only the gateway may ask" in lab.sh("citadel-gateway </dev/null", status=1).stderr
    assert "only the gateway" in lab.sh("citadel-gateway worker 3</dev/null", status=1).stderr
    lab.out("true <>/dev/citadel-gateway", user="root")
    for user, under in (("alice", ()), ("root", ISOLATE)):
        lab.sh("true <>/dev/citadel-gateway", under, user=user, status=1)

    def ask(action, call):
        request = pb.Request(version=1, action=action, body=call.SerializeToString())
        request.errand.kind, request.errand.caller = pb.ERRAND_KIND_ASK, 1
        said = job.errand(request.SerializeToString().decode("latin-1"))
        reply = pb.Reply.FromString(said.encode("latin-1"))
        return not reply.error and pb.Result.FromString(reply.body).code == pb.CODE_OK

    assert ask(pb.ACTION_CALL, pb.Call(describe=pb.DescribeCall()))
    for call in (
        pb.Call(authority=pb.AuthorityCall()),
        pb.Call(reach=pb.ReachCall(name=w.API, port=443)),
        pb.Call(sent=pb.SentCall(destination=ECHO, bytes=1)),
    ):
        actions = pb.ACTION_CALL, pb.ACTION_GATEWAY, pb.ACTION_CONNECT_NETWORK
        assert not any(ask(action, call) for action in actions)


def test_a_worker_ends_with_its_run(lab, world):
    lab.apply(release(ECHO))
    before = set(workers(lab))
    with Job(lab.guest) as job:
        job.sh("true")
        assert set(workers(lab)) <= before
        echoing(job)
        (worker,) = set(workers(lab)) - before
    lab.guest.run(f"while [ -e /proc/{worker} ]; do sleep 0.2; done")
