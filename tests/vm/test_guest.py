# SPDX-License-Identifier: Apache-2.0
"""The guest and its agent, with no LSM."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from citadel_vm.agent import CommandFailed, GuestStopped, TimeoutExpired, encode
from citadel_vm.console import KernelReport
from citadel_vm.host import Error


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A folder of the host's that only its owner can enter, as a checkout may be."""
    folder = tmp_path_factory.mktemp("private") / "a, b" / "checkout"
    folder.mkdir(parents=True)
    (folder / "program").write_text("#!/bin/sh\necho reached\n")
    (folder / "program").chmod(0o755)
    folder.chmod(0o700)
    folder.parent.chmod(0o700)
    return folder


@pytest.fixture(scope="module")
def plain(new_module_guest, private):
    return new_module_guest(lsm="", reveal=[private])


def test_streams_and_status_are_kept_apart(plain):
    result = plain.run("cat; echo complaint >&2; exit 3", input="fed\n", check=False)
    assert (result.status, result.stdout, result.stderr) == (3, "fed\n", "complaint\n")


def test_failure_is_raised_with_its_output(plain):
    with pytest.raises(CommandFailed, match="exit status 1\nbecause"):
        plain.run("echo because >&2; false")


@pytest.mark.parametrize(
    ("command", "status"), [(["absent"], 127), (["/etc/passwd"], 126), ("kill -TERM $$", 143)]
)
def test_status_is_as_a_shell_gives_it(plain, command, status):
    assert plain.run(command, check=False).status == status


def test_arguments_arrive_unchanged(plain):
    arguments = ["", "two words", "$HOME", "line\nbreak", "naïve", "x" * 100_000]
    assert plain.run(["printf", r"%s\0", *arguments]).stdout.split("\0")[:-1] == arguments


def test_bytes_arrive_unchanged(plain):
    data = random.Random(1).randbytes(3_000_000)
    assert encode(plain.run(["cat"], input=data).stdout) == data


def test_input_that_nobody_reads_is_dropped(plain):
    assert plain.run(["head", "-c1"], input=b"x" * 1_000_000).stdout == "x"


def test_commands_run_at_once_without_mixing(plain):
    with plain.spawn(["cat"]) as idle, ThreadPoolExecutor(8) as pool:
        texts = [f"{number}\n" * 30_000 for number in range(16)]
        assert list(pool.map(lambda text: plain.run(["cat"], input=text).stdout, texts)) == texts
        idle.write("one\ntwo\n")
        assert [idle.readline(), idle.readline()] == ["one", "two"]
        idle.kill(signal.SIGTERM)
        assert idle.wait().status == 128 + signal.SIGTERM


def test_line_that_never_comes_is_an_error(plain):
    with pytest.raises(CommandFailed, match="last words"):
        plain.spawn("echo last words >&2").readline()


def test_child_left_behind_does_not_hold_up_the_command(plain):
    pid = plain.run("sleep 1000 & echo $!").stdout.strip()
    assert plain.run(f"kill {pid}").status == 0


def test_time_out_kills_the_command_and_its_children(plain):
    plain.run("mkfifo /tmp/held")
    with plain.spawn(["cat", "/tmp/held"]) as watcher:
        with pytest.raises(TimeoutExpired):
            plain.run("exec 3>/tmp/held; sleep 1000 & wait", timeout=3)
        assert watcher.wait().status == 0


def test_command_can_have_a_terminal(plain):
    script = "stty size </dev/tty; read -r _; stty size"
    with plain.spawn(script, user="bob", terminal=os.terminal_size((90, 30))) as shell:
        assert shell.readline() == "30 90\r"
        shell.resize(os.terminal_size((100, 40)))
        shell.write("\n")
        assert shell.wait().stdout.split() == ["40", "100"]


@pytest.mark.parametrize("user", ["root", "alice", "bob"])
def test_user_has_a_writable_home(plain, user):
    script = 'id -un; id -Gn; touch ~/mine /tmp/"$USER" /dev/shm/"$USER"; echo ok >/dev/stdout'
    assert plain.run(script, user=user).stdout.split() == [user, user, "ok"]


def test_unknown_user_is_named(plain):
    with pytest.raises(Error, match="no user 'mallory'"):
        plain.run("true", user="mallory")


def test_host_is_there_but_read_only(plain, checkout):
    assert plain.read(checkout / "Makefile") == (checkout / "Makefile").read_bytes()
    assert "Read-only" in plain.run(["touch", checkout / "build/new"], check=False).stderr


def test_any_user_reaches_a_revealed_folder(plain, private):
    assert plain.run([private / "program"], user="alice").stdout == "reached\n"


def test_machine_is_as_described(plain):
    assert plain.run("ls -A /srv; findmnt -no FSTYPE /srv").stdout == "ext4\n"
    assert plain.run("ls /sys/class/net; cat /sys/class/net/lo/carrier").stdout == "lo\n1\n"
    assert plain.run("cat /sys/kernel/security/lsm; echo; nproc").stdout == "capability\n2\n"
    assert plain.run("command -v python3").stdout == "/usr/bin/python3\n"
    assert plain.run("unshare --user --map-root-user id -u", user="alice").stdout == "0\n"
    assert abs(int(plain.run("date +%s").stdout) - time.time()) < 600


def test_kernel_warning_is_raised(plain):
    plain.run("echo '<4>all is well' >/dev/kmsg")
    with pytest.raises(KernelReport, match="WARNING: planted"):
        plain.run("echo '<4>WARNING: planted' >/dev/kmsg")


def test_only_what_reached_the_disks_survives(new_guest):
    guest = new_guest(lsm="")
    kept = ["/srv/kept", "/var/lib/citadel/kept", "/root/.config/citadel/kept"]
    guest.run(["touch", "/tmp/lost", *kept])
    guest.reboot()
    guest.run("mount -o remount,commit=600 /srv && echo unsynced >>/srv/kept")
    guest.power_off()
    with pytest.raises(GuestStopped):
        guest.run("true")
    guest.boot()
    assert guest.run(["ls", "/tmp/lost", *kept], check=False).stdout.split() == sorted(kept)
    assert guest.read("/srv/kept") == b""
