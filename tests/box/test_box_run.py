# SPDX-License-Identifier: Apache-2.0
"""A run with no terminal: its streams, its status, its signals and its surroundings."""

import fcntl
import os
import random
import select
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest
from boxes import FILL_OUTPUT, TIMEOUT

from citadel_vm.agent import decode

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def user(module_person):
    module_person.write({"src/plain": "not a program\n"})
    module_person.sh("true", "--in", ".:project")
    return module_person


@contextmanager
def running(user, script, *before, **options):
    """With no terminal and no ignored signal, however the tests were started."""
    run = (user.citadel, "box", "run", "shop", "--", "sh", "-c", script)
    command = ["env", "--default-signal", *before, *run]
    with user.spawn(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_streams_carry_any_bytes_and_are_kept_apart(user):
    data = decode(random.Random(1).randbytes(1 << 20))
    run = user.sh("tee /tmp/copy; tail -c 200000 /tmp/copy >&2; exit 42", input=data, check=False)
    assert run.status == 42
    assert run.stdout == data
    assert os.fsencode(run.stderr) == os.fsencode(data)[-200000:]


def test_outputs_that_lead_to_one_place_keep_their_order(user):
    run = user.sh("for n in $(seq 200); do echo $n; echo e$n >&2; done", stderr=subprocess.STDOUT)
    assert run.stdout == "".join(f"{n}\ne{n}\n" for n in range(1, 201))


@slow
def test_files_serve_as_streams(user):
    (user.home / "in").write_text("given\n")
    (user.home / "out").write_text("before\n")
    with (user.home / "in").open() as given, (user.home / "out").open("a") as out:
        user.sh("cat /dev/stdin >/dev/stdout; echo e >/dev/stderr", stdin=given, stdout=out)
    assert (user.home / "out").read_text() == "before\ngiven\n"


@slow
def test_closed_streams_are_empty_and_swallow_all(user):
    closing = ("sh", "-c", 'exec "$@" <&- >&- 2>&-', "-")
    with running(user, 'test -z "$(cat)" && echo a && echo b >&2 && exit 7', *closing) as run:
        assert run.wait(TIMEOUT) == 7


@slow
def test_a_command_ends_although_its_input_does_not(user):
    with open("/dev/zero") as endless:
        assert user.sh("head -c 3", stdin=endless).stdout == "\0\0\0"


def test_a_command_gets_sigpipe_when_its_reader_goes_away(user):
    with running(user, "exec yes") as run:
        assert run.stdout.readline() == b"y\n"
        run.stdout.close()
        assert run.wait(TIMEOUT) == -signal.SIGPIPE
        assert run.stderr.read() == b""


@slow
def test_a_command_may_outlive_its_reader(user):
    with running(user, "yes; echo $? >&2") as run:
        run.stdout.close()
        assert (run.stderr.read(), run.wait(TIMEOUT)) == (b"141\n", 0)


@slow
def test_output_that_cannot_be_written_is_an_error(user):
    with open("/dev/full", "w") as full:
        run = user.sh("echo lost", stdout=full, check=False)
    assert run.status == 125
    assert "cannot write the command's output: No space left" in run.stderr


def full_pipe():
    """Returns its ends, and how much it holds."""
    reading, writing = os.pipe()
    return reading, writing, os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))


@contextmanager
def stalled(user, script):
    """Nothing reads its standard output, of which the run gets a pipe that is full already."""
    reading, writing, filling = full_pipe()
    with open(reading, "rb") as output, running(user, script, stdout=writing) as run:
        os.close(writing)
        yield run, lambda: output.read()[filling:]


def error_line(run):
    assert select.select([run.stderr], [], [], TIMEOUT)[0]
    return run.stderr.readline()


def test_a_stalled_reader_holds_up_neither_errors_nor_signals_nor_other_runs(user):
    with stalled(user, f"{FILL_OUTPUT}; echo told >&2; exec yes") as (run, _):
        assert error_line(run) == b"told\n"
        assert user.sh("echo other").stdout == "other\n"
        run.terminate()
        assert run.wait(TIMEOUT) == -signal.SIGTERM


@slow
@pytest.mark.parametrize("is_interrupted", [False, True])
def test_the_last_output_waits_for_its_reader_or_a_signal(user, is_interrupted):
    script = "exec 9>lock; flock 9; echo last; echo told >&2; exit 3"
    with stalled(user, script) as (run, read):
        assert error_line(run) == b"told\n"
        user.sh("flock lock true")
        assert run.poll() is None
        if is_interrupted:
            run.terminate()
            assert run.wait(TIMEOUT) == -signal.SIGTERM
        else:
            assert (read(), run.wait(TIMEOUT)) == (b"last\n", 3)


@slow
def test_a_socket_that_does_not_block_gets_all_the_output(user):
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    with ours, running(user, "head -c 3000000 /dev/zero", stdout=theirs) as run:
        theirs.close()
        assert (len(ours.makefile("rb").read()), run.wait(TIMEOUT)) == (3000000, 0)


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        (("--secrecy", "nonesuch", "--", "true"), 125, "has no tag 'nonesuch'"),
        (("--env", "UNSET", "--", "true"), 125, "UNSET is not set"),
        (("true",), 125, "the command comes after --"),
        pytest.param(("--", "src/plain"), 126, "Permission denied", marks=slow),
        (("--", "nonesuch"), 127, "nonesuch"),
    ],
)
def test_a_command_that_cannot_start_has_the_usual_status(user, words, status, complaint):
    run = user.box("run", "shop", *words, check=False)
    assert (run.status, run.stdout) == (status, "")
    assert complaint in run.stderr


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("kill -SEGV $$", -signal.SIGSEGV),
        pytest.param("kill -KILL $$", -signal.SIGKILL, marks=slow),
        pytest.param("exit 139", 139, marks=slow),
    ],
)
def test_death_by_a_signal_is_told_from_an_exit(user, script, status):
    run = user.sh(script, check=False)
    assert (run.status, run.stderr) == (status, "")


def test_signals_are_passed_on_once(user):
    names = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM")
    traps = "".join(f"trap 'echo {name}' {name}; " for name in names)
    # The signal may come before `wait` does, so that must not be for ever.
    loop = "echo ready; while [ -z $done ]; do sleep 0.2 & wait; done; exit 0"
    with running(user, f"{traps} trap 'echo ALRM; done=1' ALRM; {loop}") as run:
        assert run.stdout.readline() == b"ready\n"
        for name in names:
            run.send_signal(signal.Signals[f"SIG{name}"])
            assert run.stdout.readline().decode() == f"{name}\n"
        assert (run.communicate(timeout=TIMEOUT), run.returncode) == ((b"", b""), 0)


@slow
def test_an_ignored_signal_is_not_passed_on(user):
    with running(user, "echo ready; exec sleep 1000", "nohup") as run:
        assert run.stdout.readline() == b"ready\n"
        run.send_signal(signal.SIGHUP)
        run.terminate()
        assert run.wait(TIMEOUT) == -signal.SIGTERM


def test_all_of_a_run_ends_when_its_client_is_killed(user):
    script = "trap '' HUP TERM; setsid flock held sh -c 'echo ready; sleep 1000' & wait"
    with running(user, script) as run:
        assert run.stdout.readline() == b"ready\n"
        assert user.sh("flock -n held true", check=False).status == 1
    user.sh("flock held true")


@slow
def test_a_run_does_not_wait_for_what_its_command_left_running(user):
    assert user.sh("sleep 1000 & echo done").stdout == "done\n"


def test_the_user_folder_and_path_are_the_same(user):
    script = 'id -un; id -u; id -g; pwd; echo "$HOME"; echo "$PATH"; printf "<%s>" "$@"'
    words = ("--", "sh", "-c", script, "-", "", "a b", "--", "\udcff\n")
    run = user.box("run", "shop", *words, cwd=user.project / "src")
    account = user.account
    same = (account.pw_name, account.pw_uid, account.pw_gid, user.project / "src", user.home)
    lines = "".join(f"{each}\n" for each in (*same, user.environment["PATH"]))
    assert (run.stdout, run.stderr) == (f"{lines}<><a b><--><\udcff\n>", "")


def test_variables_pass_only_when_named(user):
    given = {"TOKEN": "hunter2", "NAMED": "a=b\n", "TERM": "vt52"}
    run = user.box("run", "shop", "--env", "NAMED", "--env", "SET=", "--", "env", "-0", env=given)
    found = dict(each.split("=", 1) for each in run.stdout.split("\0")[:-1])
    assert (found["NAMED"], found["SET"], found["TERM"]) == ("a=b\n", "", "vt52")
    assert "hunter2" not in run.stdout
    assert user.sh('echo "${NAMED-unset}"', env=given).stdout == "unset\n"


@slow
def test_without_a_command_the_users_shell_reads_the_input(user):
    for shell, used in (("/bin/bash", "/bin/bash"), ("/nonesuch/fish", "/bin/sh")):
        assert user.box("run", "shop", input="echo $0", env={"SHELL": shell}).stdout == f"{used}\n"


@slow
def test_without_a_terminal_the_command_has_none_nor_any_other_descriptor(user):
    with running(user, "ls /proc/$$/fd; echo >/dev/tty") as run:
        output, errors = run.communicate(timeout=TIMEOUT)
    assert output == b"0\n1\n2\n"
    assert b"No such device or address" in errors
