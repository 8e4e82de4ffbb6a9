# SPDX-License-Identifier: Apache-2.0
"""`citadel run --listen`."""

import pytest
from job import Job
from lab import ISOLATE
from sites import release

PORT = 8100
LISTEN = [*ISOLATE, "--listen", str(PORT)]


def client(address):
    return f"exec 3<>/dev/tcp/{address}/{PORT}; echo asked >&3; cat <&3"


def test_a_port_needs_its_accept_row(lab):
    lab.apply(release(f"accept:{PORT + 1}"))
    said = lab.sh("true", LISTEN, status=125).stderr
    assert f"cannot listen on {PORT}: Permission denied; each port needs a release" in said
    lab.apply(release(f"accept:{PORT}"))
    lab.out("true", LISTEN)


@pytest.mark.parametrize(("outer", "inner"), [("127.0.0.1", "::1"), ("::1", "127.0.0.1")])
def test_a_client_of_the_host_reaches_the_runs_loopback(lab, outer, inner):
    lab.apply(release(f"accept:{PORT}"))
    with Job(lab.guest, LISTEN) as job:
        server = job.listen(inner, PORT)
        asker = lab.guest.spawn(["bash", "-c", client(outer)], user="bob")
        served = job.accept(server)
        assert job.receive(served, "\n") == "asked\n"
        assert "Address already in use" in lab.sh("true", LISTEN, status=125).stderr
        job.send(served, "answered" * 1000)
    # The run ended at once, and that is still sent.
    assert asker.wait().stdout == "answered" * 1000


def test_deleting_the_row_stops_what_is_being_sent(lab):
    lab.apply(release(f"accept:{PORT}"))
    with Job(lab.guest, LISTEN) as job:
        server = job.listen("127.0.0.1", PORT)
        asker = lab.guest.spawn(["bash", "-c", client("127.0.0.1")], user="bob")
        served = job.accept(server)
        job.send(served, "before\n")
        assert asker.readline() == "before"
        lab.apply()
        job.failure("send", served, "after\n")
        assert asker.wait().stdout == ""


def test_the_command_gets_no_socket_of_the_hosts(lab):
    lab.apply(release(f"accept:{PORT}"))
    assert lab.out("ls /proc/$$/fd; true", [*LISTEN, "--listen", str(PORT)]) == "0\n1\n2\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--listen 80", "--listen needs --isolate"),
        ("--isolate --listen 0", "a port from 1 to 65535, and not '0'"),
        ("--isolate --listen 8080:80", "a port from 1 to 65535, and not '8080:80'"),
    ],
)
def test_wrong_options_are_explained(lab, options, message):
    assert message in lab.sh(f"citadel run {options} -- true", status=125).stderr


def test_a_client_is_not_sent_back_to_the_host_while_nothing_listens(lab):
    lab.apply(release(f"accept:{PORT}"), release(f"connect:127.0.0.1:{PORT}"))
    with Job(lab.guest, LISTEN) as job:
        job.sh("true")
        assert "reset" in lab.sh(f"cat </dev/tcp/127.0.0.1/{PORT}", status=1).stderr
        server = job.listen("127.0.0.1", PORT)
        lab.out(f"echo later >/dev/tcp/127.0.0.1/{PORT}")
        assert job.receive(job.accept(server)) == "later\n"
