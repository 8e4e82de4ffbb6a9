# SPDX-License-Identifier: Apache-2.0
"""What the kernel does when the monitor is gone, frozen, or not the right one."""

import json
import os
import socket

import pytest
from probes import AT_FDCWD
from sites import OTHER, SECRET, Site, release, row
from sockets import connect, new_socket, unix_address
from tasks import SIGNAL, group_of

from citadel_vm.agent import TimeoutExpired

RUN = f"citadel run --secrecy {SECRET} -- "


def settings(**values):
    return "\n".join(row("settings", name=name, value=str(value)) for name, value in values.items())


def status(guest):
    return json.loads(guest.run("citadel status --json", check=False).stdout)


@pytest.fixture
def own_site(new_guest, monitor_host):
    return Site(new_guest(monitor=monitor_host))


def test_a_restart_within_the_lease_disturbs_nothing(own_site):
    site, guest = own_site, own_site.guest
    used, unused = site.directory(), site.directory()
    path = f"{site.directory()}/socket"
    rows = map(release, (f"directory:{used}", f"directory:{unused}", f"connect:{path}"))
    site.apply(*rows, settings(lease_seconds=300, wait_seconds=120))
    writer = site.process(SECRET)
    writer.write_file(f"{used}/report", b"before")
    server, name = site.process(), unix_address(path)
    inbox = new_socket(server, name, socket.SOCK_DGRAM)
    server.call("bind", inbox, name, len(name))
    outbox = connect(writer, name, socket.SOCK_DGRAM)
    writer.write(outbox, b"before")

    guest.monitor.kill()
    assert guest.run("echo unlabelled >/srv/plain && cat /srv/plain").stdout == "unlabelled\n"
    writer.write_file(f"{used}/report", b"during")
    writer.start("openat", AT_FDCWD, f"{unused}/report", os.O_WRONLY | os.O_CREAT, 0o666)
    guest.monitor.start()
    writer.write(writer.finish(), b"after")
    assert guest.read(f"{used}/report") + guest.read(f"{unused}/report") == b"duringafter"
    writer.write(outbox, b"after")
    assert server.read(inbox) + server.read(inbox) == b"beforeafter"


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_a_lapse_stops_flows_between_unequal_labels(own_site, signal):
    site, guest = own_site, own_site.guest
    inside, released = site.directory(SECRET), site.directory()
    site.apply(release(f"directory:{released}"), settings(lease_seconds=5, wait_seconds=5))
    # With no lease nothing can reach it, so it waits by itself and tells by its status.
    guest.write(
        "/srv/script",
        f"""exec 3>{inside}/equal 4>{released}/unequal
        while echo >&4; do :; done
        echo equal >&3 && ! true </etc/passwd && exit 42""",
    )
    labelled = guest.spawn(RUN + "sh /srv/script")
    guest.run(f"until [ -s {released}/unequal ]; do sleep 0.1; done")

    guest.run(f"kill -{signal} {guest.monitor.pid()}")
    assert labelled.wait().status == 42
    assert "lease has lapsed" in guest.run("dmesg").stdout
    assert guest.run("echo unlabelled >/srv/plain && cat /srv/plain").stdout == "unlabelled\n"
    assert guest.run(RUN + "true", check=False).status == 125

    guest.monitor.kill()
    guest.monitor.start()
    assert site.process(SECRET).read_file(f"{inside}/equal") == b"equal\n"


def test_a_miss_waits_no_longer_than_the_setting_and_says_so(own_site):
    site, guest = own_site, own_site.guest
    released = site.directory()
    site.apply(release(f"directory:{released}"), settings(lease_seconds=300, wait_seconds=2))
    writer = site.process(SECRET)
    create = ("openat", AT_FDCWD, f"{released}/report", os.O_WRONLY | os.O_CREAT, 0o666)
    guest.run(f"kill -STOP {guest.monitor.pid()}")
    assert writer.error(*create) == "EACCES"
    guest.run(f"kill -CONT {guest.monitor.pid()}")
    assert "did not answer in time" in guest.run("citadel why").stdout
    assert writer.error(*create) is None


def test_a_waiting_process_holds_up_nobody_and_can_be_killed(own_site):
    site, guest = own_site, own_site.guest
    public = site.directory()
    site.apply(settings(lease_seconds=300, wait_seconds=120))
    waiter = site.process(SECRET)
    guest.monitor.kill()
    # The hook is called with the directory locked.
    waiter.start("mkdir", f"{public}/labelled", 0o777)
    with pytest.raises(TimeoutExpired):
        waiter.finish(timeout=1)
    guest.run(f"mkdir {public}/unlabelled", timeout=60)
    site.root.call("kill", waiter.pid, 9)
    assert site.root.call("wait4", waiter.pid, None, 0, None) == waiter.pid
    assert guest.run(["ls", public]).stdout == "unlabelled\n"


def test_the_key_on_the_command_line_is_the_only_one_accepted(new_guest, tmp_path):
    first = new_guest(disks=tmp_path)
    key = status(first)["kernel"]["monitor_key"]
    first.close()
    for given, accepted in ((key, True), (key[::-1], False), (key[:-1], False)):
        guest = new_guest(
            disks=tmp_path, start_monitor=False, kernel_arguments=[f"citadel.key={given}"]
        )
        assert (guest.run("monitorctl start", check=False).status == 0) == accepted
        assert (guest.run("citadel status", check=False).status == 0) == accepted
        guest.close()


def test_labels_programs_and_trees_survive_a_reboot(own_site):
    site, guest = own_site, own_site.guest
    inside, released, public = site.directory(), site.directory(), site.directory()
    guest.run(f"echo secret >{inside}/old")
    site.apply(
        row("paths", path=inside, tag=SECRET),
        release(f"directory:{released}", program="/usr/bin/cp"),
    )
    guest.run(RUN + f"cp {inside}/old {inside}/new")
    guest.reboot()
    for name in ("old", "new"):
        assert guest.run(f"cat {inside}/{name}", check=False).status == 1
        assert SECRET in guest.run(f"citadel ls {inside}/{name}").stdout
    assert guest.run(RUN + f"cp {inside}/new {public}", check=False).status == 1
    assert guest.run(RUN + f"install {inside}/new {released}", check=False).status == 1
    guest.run(RUN + f"cp {inside}/new {released}")
    assert guest.read(f"{released}/new") == b"secret\n"


def test_a_signal_to_a_group_gives_up_as_one(new_guest):
    site = Site(new_guest())
    site.apply(settings(lease_seconds=300, wait_seconds=1))
    members = group_of(site, (), (OTHER,))
    sender = site.process(SECRET)
    site.guest.monitor.kill()
    assert sender.error("kill", -members[0].pid, SIGNAL) == "EACCES"
