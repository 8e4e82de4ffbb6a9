# SPDX-License-Identifier: Apache-2.0
"""A box's life: it is made, joined, stopped, started again, damaged and removed."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from boxes import TIMEOUT, new_person, wait_until

from citadel_box import link
from citadel_box.choices import new_settings
from citadel_box.folder import Folder
from citadel_vm import qemu
from citadel_vm.agent import MAX_PAYLOAD, Message, pack_message
from citadel_vm.host import Error

pytestmark = pytest.mark.slow


BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
EMULATED = "this box is emulated"


@pytest.fixture(scope="module")
def first_runs(module_person):
    """The box is made by two runs at once. Gives the status, output and errors of each."""
    module_person.write({"notes": "plain\n", ".env": "KEY=hunter2\n"})
    words = ("--in", ".:project", "--in", ".env:production", "--", "sh", "-c", BOOT_ID)
    runs = [module_person.start("run", "shop", *words, text=True) for _ in range(2)]
    return [(*run.communicate(timeout=TIMEOUT), run.returncode) for run in runs]


@pytest.fixture
def user(module_person, first_runs):
    return module_person


def state(user):
    (box,) = user.json("list")
    return box["state"]


def processes(user):
    """The pids of the keeper and of QEMU, which both name this user's box."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            words = os.fsdecode(path.read_bytes()).split("\0")
            if any(str(user.boxes / "shop") in word for word in words):
                if words[0] == qemu.PROGRAM:
                    found["qemu"] = int(path.parent.name)
                elif link.KEEP in words:
                    found["keeper"] = int(path.parent.name)
    return found


@contextmanager
def running(user, script="echo ready; exec cat"):
    """Gives the run once it has printed a line, and that line."""
    with user.start("run", "shop", "--", "sh", "-c", script, text=True) as run:
        try:
            line = run.stdout.readline()
            assert line, run.stderr.read()
            yield run, line
        finally:
            run.kill()


def assert_cut_off(run):
    assert run.wait(TIMEOUT) == 125
    assert "the box has stopped" in run.stderr.read()


def test_two_first_runs_make_one_box_and_tell_of_emulation_once(first_runs):
    outputs, errors, statuses = zip(*first_runs, strict=True)
    assert statuses == (0, 0), errors
    assert outputs[0] == outputs[1] != ""
    # The user may lack the right to /dev/kvm that the tests have.
    assert "".join(errors).count(EMULATED) in ((0, 1) if qemu.kvm_works() else (1,))


def test_a_second_run_joins_the_first_and_cannot_change_the_machine(user):
    with running(user, f"{BOOT_ID}; exec cat") as (first, boot):
        assert user.sh(BOOT_ID).stdout == boot
        assert state(user) == "running"
        before = user.json("list")
        for change in (("--memory", "777M"), ("--cpus", "7")):
            refused = user.sh("true", *change, check=False)
            assert refused.status == 125
            assert "must restart" in refused.stderr
        refused = user.box("remove", "shop", check=False)
        assert refused.status == 1
        assert "in use" in refused.stderr
        assert [box | {"disk_used": 0} for box in user.json("list")] == [
            box | {"disk_used": 0} for box in before
        ]
        assert first.communicate("still here\n", TIMEOUT) == ("still here\n", "")
    assert state(user) == "idle"


def test_stop_ends_the_runs_and_the_box_keeps_its_files_labels_and_log(user):
    script = f"echo home >~/kept; echo tree >kept; cat .env 2>&-; {BOOT_ID}; exec sleep 1000"
    with running(user, script) as (run, boot):
        user.box("stop", "shop")
        assert state(user) == "stopped"
        assert_cut_off(run)
    assert "reboot: Power down" in (user.boxes / "shop/console").read_text()
    wait_until(lambda: not processes(user))
    user.box("stop", "shop")

    # An idle or stopped box takes the changes that one in use refuses.
    script = f"cat ~/kept kept; nproc; awk '/MemTotal/ {{ print $2 }}' /proc/meminfo; {BOOT_ID}"
    again = user.sh(f"{script}; ! grep -w 'vmx\\|svm' /proc/cpuinfo", "--memory=600M", "--cpus=1")
    *kept, memory, new_boot = again.stdout.split()
    assert (kept, again.stderr) == (["home", "tree", "1"], "")
    assert 450 << 10 < int(memory) < 600 << 10
    assert new_boot != boot.strip()
    assert f"{user.project}/.env" in user.box("log", "shop").stdout
    assert "Permission denied" in user.sh("cat .env", check=False).stderr
    assert "hunter2" in user.sh("cat .env", "--secrecy=project", "--secrecy=production").stdout


@pytest.mark.parametrize("victim", ["qemu", "keeper"])
def test_what_a_finished_run_wrote_survives_a_kill(user, victim):
    script = "head -c 3000000 /dev/zero >busy; echo ready; while :; do cp busy busy2; done"
    with running(user, script) as (writer, _):
        user.sh(f"echo {victim} | tee finished >~/finished")
        os.kill(processes(user)[victim], signal.SIGKILL)
        assert_cut_off(writer)
    wait_until(lambda: not processes(user))
    assert user.sh("cat finished ~/finished notes").stdout == f"{victim}\n{victim}\nplain\n"


def test_an_idle_box_restarts_for_a_change(user):
    boot = user.sh(BOOT_ID, "--cpus=1").stdout
    cpus, new_boot = user.sh(f"nproc; {BOOT_ID}", "--cpus=2").stdout.split()
    assert cpus == "2"
    assert new_boot != boot.strip()
    assert user.json("list")[0]["cpus"] == 2


def test_a_box_turns_itself_off_only_once_it_is_idle(user):
    with running(user) as (run, _):
        user.sh("true", "--idle=0")
        user.sh("true")
        assert run.communicate("still here\n", TIMEOUT) == ("still here\n", "")
    # This one may come just as the box is stopping.
    user.sh("true")
    wait_until(lambda: not processes(user))
    assert state(user) == "stopped"
    user.sh("true", "--idle=300")


def test_a_suspended_run_does_not_keep_a_box_in_use_once_that_has_stopped(user):
    with running(user) as (run, _):
        run.send_signal(signal.SIGSTOP)
        user.box("stop", "shop")
        user.sh("true")
        assert state(user) == "idle"
        run.send_signal(signal.SIGCONT)
        assert_cut_off(run)


def test_a_box_stops_in_good_order_while_its_runs_are_busy(user):
    with running(user, "exec yes") as (run, _), user.spawn(["wc"], stdin=run.stdout):
        user.box("stop", "shop")
        assert_cut_off(run)
    assert "reboot: Power down" in (user.boxes / "shop/console").read_text()


def test_stop_ends_a_box_that_has_hung(user):
    with running(user) as (run, _), socket.socket(socket.AF_UNIX) as line:
        os.kill(processes(user)["qemu"], signal.SIGSTOP)
        # This leaves the keeper stuck in a write to the guest.
        line.connect(str(user.boxes / "shop/socket"))
        line.sendall(pack_message(Message.SPAWN, 1, bytes(MAX_PAYLOAD)))
        user.box("stop", "shop")
        assert "qemu" not in processes(user)
        assert_cut_off(run)
    assert user.sh("cat notes").stdout == "plain\n"


def test_a_box_waits_while_the_hosts_disk_is_full(user):
    """No small disk is at hand, so strace makes QEMU's writes fail as they would on one."""
    calls = "pwrite64,pwritev"
    strace = ["strace", "-fo/dev/null", f"-etrace={calls}", f"-einject={calls}:error=ENOSPC"]
    with running(user, "echo ready; cat >late") as (run, _):
        command = [*strace, f"-p{processes(user)['qemu']}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
            try:
                if "attached" not in (said := tracer.stderr.readline()):
                    pytest.skip(said)
                run.stdin.write("written\n")
                run.stdin.close()
                assert "the box waits until there is room" in run.stderr.readline()
                assert run.poll() is None
            finally:
                tracer.terminate()
        assert run.wait(TIMEOUT) == 0
    os.kill(processes(user)["qemu"], signal.SIGKILL)
    wait_until(lambda: not processes(user))
    assert user.sh("cat late").stdout == "written\n"


@contextmanager
def restored(path):
    content = path.read_bytes()
    try:
        yield
    finally:
        path.write_bytes(content)


def assert_refused(user, path, complaint):
    before = path.read_bytes()
    for words, status in ((("run", "shop", "--", "true"), 125), (("diff", "shop"), 1)):
        refused = user.box(*words, check=False)
        assert refused.status == status
        assert refused.stderr.startswith(f"citadel: {path}")
        assert complaint in refused.stderr
    assert path.read_bytes() == before


def test_an_index_of_another_release_or_a_damaged_one_is_refused(user):
    user.sh("true")
    with restored(path := user.boxes / "shop/files.db"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 2")
        assert_refused(user, path, "is in format 2")
        path.write_bytes(b"rubbish" * 1000)
        assert_refused(user, path, "not a database")
    assert user.sh("cat notes").stdout == "plain\n"


def test_a_box_can_be_stopped_whatever_its_settings_are(user):
    user.sh("true")
    with restored(path := user.boxes / "shop/box.json"):
        path.write_text('{"version": 2}')
        user.box("stop", "shop")
        assert "qemu" not in processes(user)


def test_a_box_that_cannot_boot_says_why_and_loses_nothing(user):
    other = {"CITADEL_BOX_KERNEL": str(user.project / "notes")}
    failed = user.sh("true", env=other, check=False)
    assert failed.status == 125
    assert "the box did not start:\nqemu" in failed.stderr
    assert user.sh("cat notes").stdout == "plain\n"


def test_what_the_host_lacks_is_named_and_leaves_the_box_as_it_was(user):
    boot = user.sh(BOOT_ID).stdout
    failed = user.sh("true", env={"CITADEL_BOX_KERNEL": "/nonesuch"}, check=False)
    assert failed.status == 125
    assert "there is no kernel for boxes at /nonesuch" in failed.stderr
    failed = user.sh("true", "--memory=8T", check=False)
    assert failed.status == 125
    assert "give a smaller --memory" in failed.stderr
    assert user.sh(BOOT_ID).stdout == boot


def test_a_missing_qemu_is_named(tmp_path, monkeypatch, kernel_image):
    monkeypatch.setenv("CITADEL_BOX_KERNEL", str(kernel_image))
    monkeypatch.setattr(link, "KEEPER_PATH", str(tmp_path))
    with pytest.raises(Error, match=r"needs qemu-system-x86_64, .* package qemu-system-x86"):
        link.Link(Folder(tmp_path), new_settings())


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (json.dumps({"version": 2, "new": True}), "is in format 2"),
        ('{"version": 1, "acc', "is damaged"),
        ("[]", "is damaged"),
        pytest.param(
            new_settings().dump().decode().replace(": 300", ': ""'), "is damaged", id="type"
        ),
    ],
)
def test_settings_of_another_release_or_damaged_ones_are_refused(person, content, complaint):
    path = person.boxes / "shop/box.json"
    path.parent.mkdir(parents=True)
    path.write_text(content)
    assert_refused(person, path, complaint)
    assert state(person) == "unusable"
    person.box("stop", "shop")
    assert list(path.parent.iterdir()) == [path]
    person.box("remove", "shop")
    assert not path.parent.exists()


def test_a_bad_name_or_a_box_that_is_not_there_is_an_error(person):
    for name in ("", "..", "../shop", "a,b", "a\x1b[2J", "a" * 64):
        refused = person.box("run", name, "--", "true", check=False)
        assert refused.status == 125
        assert "cannot name a box" in refused.stderr
        assert "\x1b" not in refused.stderr
    assert "cannot name a box" in person.box("remove", "..", check=False).stderr
    for action in ("stop", "remove", "log"):
        refused = person.box(action, "shop", check=False)
        assert refused.status == 1
        assert "there is no box 'shop'" in refused.stderr
    assert person.box("list").stdout == ""
    assert not person.boxes.exists()


@pytest.mark.parametrize("moment", ["boot", "provisioning"])
def test_a_first_start_that_is_cut_short_is_finished_by_the_next(person, moment):
    person.write({"notes": "plain\n"})
    with person.start("run", "shop", "--in", ".:project", "--", "cat", text=True) as run:
        wait_until(lambda: "qemu" in processes(person))
        if moment == "boot":
            person.box("stop", "shop")
        else:
            found = processes(person)
            wait_until((person.boxes / "shop/owner.key").exists)
            os.kill(found["qemu"], signal.SIGKILL)
        assert run.wait(TIMEOUT) == 125
        assert "stop" in run.stderr.read()
    assert person.sh("cat notes").stdout == "plain\n"


def test_a_box_can_be_kept_in_any_folder_under_any_good_name(person):
    home = person.home / ("a long name, with commas,, and = " * 5 + "é")
    person.boxes = home / "citadel/boxes"
    person.environment["XDG_STATE_HOME"] = str(home)
    name = "A_1.-" + "z" * 58
    assert person.sh("hostname", name=name).stdout == f"{name}\n"
    assert (person.boxes / name).stat().st_mode & 0o777 == 0o700
    assert person.box("list").stdout.splitlines()[1].split()[:2] == [name, "idle"]


@pytest.mark.skipif(os.getuid() != 0, reason="only root can be root")
def test_root_is_root_in_the_box_without_its_powers(installed):
    with new_person(installed, as_root=True) as root:
        root.write({"notes": "plain\n", ".env": "KEY=hunter2\n"})
        script = "id -u; grep CapEff /proc/self/status; echo new >notes; echo >~/kept; cat .env"
        run = root.sh(script, "--in", ".:project", "--in", ".env:production", check=False)
        assert run.stdout.split() == ["0", "CapEff:", "0" * 16]
        assert ".env: Permission denied" in run.stderr
        assert "hunter2" in root.sh("cat .env", "--secrecy=project", "--secrecy=production").stdout
        assert root.sh("cat notes ~/kept").stdout == "new\n\n"


def test_list_shows_a_box_until_remove_deletes_it(user):
    """It comes last, since it ends the box that the others share."""
    user.sh("true")
    _, row = user.box("list").stdout.splitlines()
    name, shown, _, *inputs = row.split()
    assert (name, shown) == ("shop", "idle")
    assert inputs == [f"{user.project}:project", f"{user.project}/.env:production"]
    user.box("remove", "shop")
    assert "qemu" not in processes(user)
    assert (user.json("list"), list(user.boxes.iterdir())) == ([], [])
