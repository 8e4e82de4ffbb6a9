# SPDX-License-Identifier: Apache-2.0
"""Networks that the runs of one host share."""

import pytest
from cluster import ECHO, Host, eventually, under
from lab import MARKER
from sites import OTHER, SECRET, endorsement, release, row

MAX_LABEL_NETWORKS = 16
# Each prints the number of its network, and keeps it until its input ends.
HOLD = ["--", "sh", "-c", "readlink /proc/self/ns/net && read -r _"]


@pytest.fixture(scope="module")
def module_host(guest):
    host = Host(guest)
    host.apply(
        release(f"connect:127.0.0.1:{ECHO + 1}"),
        row("grants", who="user:bob", tag=SECRET, privilege="add"),
        release("output", SECRET, "user:bob"),
    )
    yield host
    guest.run(["citadel", "apply", "-"], input="SELECT 1;")


@pytest.fixture
def host(module_host):
    yield module_host
    module_host.end_members()


def can_connect(host, command, user="alice"):
    result = host.sh(f"echo hello >/dev/tcp/127.0.0.1/{ECHO}", command, user=user, status=None)
    assert result.status == 0 or "Connection refused" in result.stderr, result.stderr
    return result.status == 0


def test_only_the_same_name_user_and_label_share_a_network(host):
    server = host.start()
    server.serve(ECHO)
    assert not can_connect(host, under(SECRET, network="play"))
    assert not can_connect(host, under(SECRET, network=None))
    assert not can_connect(host, under(SECRET), user="bob")
    assert not can_connect(host, under(OTHER))
    assert not can_connect(host, under(SECRET, OTHER))
    assert not can_connect(host, under())
    assert not can_connect(host, (), user="root")
    assert server.heard() == []
    assert can_connect(host, under(SECRET))
    assert eventually(server.texts) == ["hello\n"]


def test_unlabelled_runs_share_one_too(host):
    host.start(under()).serve(ECHO)
    assert can_connect(host, under())
    assert not can_connect(host, under(), user="bob")
    assert not can_connect(host, under(SECRET))


def test_runs_with_an_integrity_tag_share_one(host):
    # The guest's user database is in no folder that a row could name.
    host.guest.run("cp /etc/passwd /srv && mount --bind /srv/passwd /etc/passwd")
    rows, folders = host.rows, ("/", "/proc", "/dev", "/srv", "/home/alice")
    host.apply(
        *rows,
        row("tags", name="sound", kind="integrity"),
        row("grants", who="user:alice", tag="sound", privilege="add"),
        *(endorsement(f"directory:{path}", "sound") for path in folders),
    )
    command = [host.copy_citadel(), *under()[1:], "--integrity", "sound"]
    # It could not wait for its input, which is not endorsed.
    hold = "readlink /proc/self/ns/net && exec sleep 600"
    try:
        with host.guest.spawn([*command, "--", "sh", "-c", hold], user="alice", cwd="/") as first:
            network = first.readline()
            assert host.out("readlink /proc/self/ns/net", command) == f"{network}\n"
            assert host.out("readlink /proc/self/ns/net", under()) != f"{network}\n"
            assert first.status is None
    finally:
        host.guest.run("umount /etc/passwd")
        host.apply(*rows)


def test_the_gateway_outlasts_the_first_run(host):
    outside, first = host.start(["env"]), host.start()
    outside.serve(ECHO + 1, ECHO + 2)
    assert first.echo("127.0.0.1", ECHO + 1, "first") == "first"
    second = host.start()
    assert second.network() == first.network()
    stream = second.connect("127.0.0.1", ECHO + 1)
    first.end()
    assert second.say(stream, "old") == "old"
    assert second.echo("127.0.0.1", ECHO + 1, "new") == "new"
    assert second.failure("echo", "127.0.0.1", ECHO + 2, MARKER) == "ECONNREFUSED"

    address = second.resolve("guest.citadel")
    assert address.startswith("241.")
    assert second.resolve("localhost.citadel") == address
    second.serve(ECHO)
    for kind in ("tcp", "udp"):
        assert second.echo("guest.citadel", ECHO, kind, kind) == kind
    assert second.failure("echo", "241.0.0.1", ECHO, MARKER) == "EACCES"
    assert "no row of peers" in host.why()["reason"]


@pytest.mark.parametrize("name", ["bob/work", "two words", "é", "n" * 65])
def test_a_bad_name_is_refused(host, name):
    result = host.sh("echo ran", [*under(SECRET, network=None), "--network", name], status=125)
    assert "--network takes up to 64 letters" in result.stderr
    assert result.stdout == ""


def test_the_longest_name_works_but_only_with_isolate(host):
    name = "A.b_c-9".ljust(64, "n")
    assert host.out("echo ran", under(SECRET, network=name)) == "ran\n"
    result = host.sh("echo ran", ["citadel", "run", "--network", name], status=None)
    assert result.status
    assert "--isolate" in result.stderr


@pytest.mark.slow
def test_a_label_has_only_so_many_networks(host):
    def starts(tag, name):
        return host.sh("true", under(tag, network=name), status=None)

    runs = []
    try:
        for number in range(MAX_LABEL_NETWORKS):
            # The networks of earlier tests take a moment to go.
            eventually(lambda number=number: starts(SECRET, f"n{number}").status == 0)
            command = [*under(SECRET, network=f"n{number}"), *HOLD]
            runs.append(host.guest.spawn(command, user="alice", cwd="/"))
            assert runs[-1].readline().startswith("net:")
        assert "there are too many already" in starts(SECRET, "more").stderr
        assert starts(SECRET, "n0").status == starts(OTHER, "more").status == 0
        runs[0].close_stdin()
        eventually(lambda: starts(SECRET, "more").status == 0)
    finally:
        for run in runs:
            run.close_stdin()
            run.wait()
