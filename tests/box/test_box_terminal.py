# SPDX-License-Identifier: Apache-2.0
"""A run on a real terminal, started from an interactive bash."""

import os
import re
import select
import signal
import subprocess
import termios
from contextlib import ExitStack

import pytest
from boxes import FILL_OUTPUT, TIMEOUT, wait_until

pytestmark = pytest.mark.slow


PROMPT = "host> "
# The script is in a variable, so that the echo of what is typed has none of its words.
RUN = 'citadel box run shop -- sh -c "$JOB"'
CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"
ASK = "echo ready; read line; echo got $line"


class Terminal:
    def __init__(self, user, job):
        self._master, theirs = os.openpty()
        self._unread = ""
        os.fchown(theirs, user.account.pw_uid, -1)
        self.resize(31, 97)
        self.first_modes = self.modes()
        # With no line editor, bash leaves the modes as a run has left them.
        bash = ("bash", "--norc", "--noediting", "-ib")
        variables = {"JOB": job, "PS1": PROMPT, "TERM": "vt220", "HISTFILE": "/dev/null"}
        self._shell = user.spawn(
            ["setsid", "--ctty", "env", "--default-signal", *bash],
            env=variables,
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        )
        os.close(theirs)
        self.expect(PROMPT)

    def hang_up(self):
        if self._shell.returncode is None:
            os.close(self._master)
            self._shell.wait(TIMEOUT)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._master, (rows, columns))

    def modes(self):
        return termios.tcgetattr(self._master)

    def is_raw(self):
        """The shell's line editor turns off only the first."""
        return not self.modes()[3] & (termios.ICANON | termios.ISIG)

    def foreground(self):
        return os.tcgetpgrp(self._master)

    def press(self, keys):
        os.write(self._master, keys.encode())

    def type(self, line):
        self.press(f"{line}\r")

    def expect(self, pattern):
        """Takes what is shown, up to and including the first match."""
        while not (found := re.search(pattern, self._unread)):
            assert select.select([self._master], [], [], TIMEOUT)[0], (pattern, self._unread)
            self._unread += os.read(self._master, 1 << 16).decode(errors="replace")
        taken, self._unread = self._unread[: found.end()], self._unread[found.end() :]
        return taken

    def status(self):
        """Waits for the prompt, and gives the status of the last command."""
        self.expect(PROMPT)
        self.type("echo status=$?")
        return int(re.search(r"status=(\d+)", self.expect(PROMPT))[1])


@pytest.fixture(scope="module")
def user(module_person):
    module_person.sh("true", "--in", ".:project")
    return module_person


@pytest.fixture
def start(user):
    """Types a line at a new terminal, on which $JOB is the script."""
    with ExitStack() as terminals:

        def start(job, line=RUN):
            terminal = Terminal(user, job)
            terminals.callback(terminal.hang_up)
            terminal.type(line)
            return terminal

        yield start


def test_the_command_has_the_terminal_with_its_kind_and_size(start):
    terminal = start(
        r"""test -t 0 -a -t 1 -a -t 2 && printf '\033[31m%s\n' "$TERM $(stty size)"
        trap 'stty size; exit 5' WINCH; read line; echo got $line
        while :; do sleep 0.2; done"""
    )
    terminal.expect("\x1b\\[31mvt220 31 97\r\n")
    terminal.type("née\x7f\x7fo")
    assert terminal.expect("got no\r\n").count("née") == 1
    terminal.resize(40, 120)
    terminal.expect("40 120\r\n")
    assert terminal.status() == 5
    assert terminal.modes() == terminal.first_modes


def test_without_a_command_there_is_a_shell_with_its_own_jobs(start):
    terminal = start("", "SHELL=/bin/bash citadel box run shop --env PS1=in'side> '")
    terminal.type("sh -c 'echo $((6 * 7)); exec cat'")
    terminal.expect("42\r\n")
    terminal.press(CTRL_Z)
    terminal.expect("Stopped")
    terminal.type("kill -9 %1; wait; echo on $(hostname)")
    terminal.expect("on shop\r\n")
    terminal.type("exit 9")
    assert terminal.status() == 9


PLAIN, TEE, LOG = RUN, f"{RUN} 2>&1 | tee -i", f"{RUN} >~/log 2>&1"
# The shell acts on a signal only once its child has ended, so the key must reach both.
PARENT = "trap 'exit 3' INT; sh -c 'echo ready >/dev/tty; exec sleep 1000'"


@pytest.mark.parametrize("line", [PLAIN, TEE, LOG])
def test_ctrl_c_reaches_every_process_of_the_command(start, line):
    terminal = start(PARENT, f"set -o pipefail; {line}")
    terminal.expect("ready\r\n")
    terminal.press(CTRL_C)
    assert terminal.status() == 3


def test_ctrl_c_ends_a_script_that_started_the_run(start):
    terminal = start("echo ready; exec cat", f"bash -c '{RUN}; exit 0'")
    terminal.expect("ready")
    terminal.press(CTRL_C)
    assert terminal.status() == 128 + signal.SIGINT


def test_a_command_cannot_interrupt_that_script_by_itself(start):
    assert start("kill -INT $$", f"bash -c '{RUN}; exit 0'").status() == 0


@pytest.mark.parametrize("line", [PLAIN, f"bash -c '{RUN}; exit'"])
def test_ctrl_z_stops_the_run_and_fg_continues_it(start, line):
    terminal = start("echo ready; while read line; do echo got $line; stty size; done", line)
    terminal.expect("ready")
    wait_until(terminal.is_raw)
    for rows in (20, 25):
        terminal.press(CTRL_Z)
        assert terminal.status() == 128 + signal.SIGTSTP
        assert terminal.modes() == terminal.first_modes
        terminal.resize(rows, 60)
        terminal.type("fg")
        wait_until(terminal.is_raw)
        # As under any shell, a Ctrl-Z is lost if it comes before the job has been continued.
        terminal.type("more")
        terminal.expect(f"got more\r\n{rows} 60\r\n")
    terminal.press(CTRL_D)
    assert terminal.status() == 0


def test_ctrl_z_stops_every_process_although_the_reader_is_stalled(start, user):
    job = f"sh -c '{FILL_OUTPUT}; echo ready >/dev/tty; exec tail -f /dev/null' & wait"
    terminal = start(f"exec 2>&1; {job}", f"{RUN} </dev/null 2>&1 | sleep 1000")
    terminal.expect("ready")
    terminal.press(CTRL_Z)
    assert terminal.status() == 128 + signal.SIGTSTP
    terminal.type("kill %1")
    terminal.expect("Terminated")


def test_a_run_can_be_paged(start):
    terminal = start("seq 1000000", f"{RUN} </dev/null | less")
    terminal.expect("30\r\n:")
    # less overlooks a Ctrl-Z that comes just before it waits for a key.
    asleep = ["pgrep", f"--pgroup={terminal.foreground()}", "--runstates=S", "--exact", "less"]
    wait_until(lambda: not subprocess.run(asleep, capture_output=True, check=False).returncode)
    terminal.press(CTRL_Z)
    terminal.expect(f"(?s)Stopped.*{PROMPT}")
    terminal.type("fg")
    terminal.expect("30\r\n")
    terminal.press("q")
    assert terminal.status() == 0
    assert terminal.modes() == terminal.first_modes


def test_a_command_that_stops_itself_has_shown_all_its_output_by_then(start):
    terminal = start("seq 5000; kill -TSTP 0; echo again")
    assert "\n5000\r\n" in terminal.expect("Stopped")
    terminal.expect(PROMPT)
    terminal.type("fg")
    terminal.expect("again")
    assert terminal.status() == 0


def test_a_run_takes_the_terminal_again_after_sigstop(start):
    terminal = start(ASK)
    terminal.expect("ready")
    os.kill(terminal.foreground(), signal.SIGSTOP)
    assert terminal.status() == 128 + signal.SIGSTOP
    assert not terminal.is_raw()
    terminal.type("fg")
    wait_until(terminal.is_raw)
    terminal.type("more")
    assert terminal.status() == 0
    assert terminal.modes() == terminal.first_modes


def test_a_run_in_the_background_leaves_the_terminal_alone_until_fg(start):
    terminal = start(f"{ASK}; stty size", f"{RUN} &")
    terminal.expect("ready")
    assert terminal.modes() == terminal.first_modes
    terminal.resize(20, 60)
    terminal.type("jobs")
    terminal.expect("Running")
    terminal.type("fg")
    wait_until(terminal.is_raw)
    terminal.type("more")
    terminal.expect("got more\r\n20 60\r\n")
    assert terminal.status() == 0


def test_in_a_pipeline_typed_lines_are_the_input(start):
    terminal = start("echo ready; test -t 0 || test -t 1 || cat", f"{RUN} | stdbuf -oL tr a-z A-Z")
    terminal.expect("READY")
    assert terminal.modes() == terminal.first_modes
    terminal.type("typed")
    terminal.expect("TYPED")
    terminal.press(CTRL_D)
    assert terminal.status() == 0


def test_only_what_is_not_redirected_is_on_the_terminal(start, user):
    terminal = start("cat; test -t 2 && echo shown >&2", f"echo piped | {RUN} >~/out")
    assert "\npiped" not in terminal.expect("shown\r\n")
    assert terminal.status() == 0
    assert (user.home / "out").read_bytes() == b"piped\n"


def test_the_modes_are_restored_if_the_command_cannot_be_sent(start):
    terminal = start("", f"{RUN} $(yes $(printf %0100000d 0) | head -n 11)")
    terminal.expect("cannot be longer")
    assert terminal.status() == 125
    assert terminal.modes() == terminal.first_modes


def await_idle(user):
    wait_until(lambda: user.json("list")[0]["state"] == "idle")


@pytest.mark.parametrize(
    "job",
    [
        "trap '' HUP; echo ready; cat",
        "trap '' HUP; yes ready",
        "trap : HUP; echo ready; sleep 1000 & wait",
    ],
)
def test_a_hang_up_reaches_the_command(start, user, job):
    terminal = start(f"rm -f after; {job}; echo survived >after")
    terminal.expect("ready")
    terminal.hang_up()
    await_idle(user)
    assert user.sh("cat after").stdout == "survived\n"


def test_under_nohup_a_run_outlives_the_terminal(start, user):
    os.mkfifo(fifo := user.home / "fifo")
    with open(fifo, "r+b", buffering=0) as feed:
        job = "echo ready >/dev/tty; while echo 2>&- >/dev/tty; do sleep 0.2; done; head -n 1"
        terminal = start(job, f"nohup {RUN} <~/fifo >~/kept 2>&1 &")
        terminal.expect("ready")
        terminal.hang_up()
        feed.write(b"survived\n")
        await_idle(user)
    assert (user.home / "kept").read_text() == "survived\n"


def test_the_modes_are_restored_if_the_box_is_stopped(start, user):
    terminal = start(ASK)
    terminal.expect("ready")
    user.box("stop", "shop")
    terminal.expect("the box has stopped.*\r\n")
    assert terminal.status() == 125
    assert terminal.modes() == terminal.first_modes
