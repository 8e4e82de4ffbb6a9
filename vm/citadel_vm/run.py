# SPDX-License-Identifier: Apache-2.0
"""vm/run: one command in a fresh guest, joined to our standard streams."""

import argparse
import os
import signal
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from . import build
from .agent import Process, TimeoutExpired
from .guest import Guest
from .host import CHECKOUT, Error, positive, say
from .options import Options
from .streams import RawMode, copy_input, in_background, terminal_size, write_all

EXIT_TIMED_OUT = 124
EXIT_GUEST_FAILED = 125
SHELL = ("bash", "--norc")
SHELL_PROMPT = r"\u@\h:\w\$ "

DESCRIPTION = """\
Build what is out of date, boot a guest on the Citadel kernel with the monitor up and owned by
root, and run CMD there. Without CMD, start a shell. The host's files are there read-only, /srv is
an ext4 disk, the users alice and bob exist, and there is no network device."""
EPILOG = f"""\
The exit status is that of CMD, or {EXIT_TIMED_OUT} after the time-out, or {EXIT_GUEST_FAILED} if
the guest could not run or its kernel reported a fault. Example: vm/run -- citadel status"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="vm/run",
        usage="%(prog)s [OPTION]... [-- CMD [ARG]...]",
        description=DESCRIPTION,
        epilog=EPILOG,
        allow_abbrev=False,
    )
    parser.set_defaults(lsm=Options.lsm, cpus=Options.cpus, memory=Options.memory)
    add = parser.add_argument
    add("--lsm", metavar="LIST", help="the LSMs (%(default)s); no monitor starts without citadel")
    add("--no-monitor", action="store_true", help="leave starting it to 'monitorctl start'")
    add("--icount", action="store_true", help="one CPU, whose clock counts instructions")
    add("--cpus", type=positive, metavar="N", help="how many CPUs (%(default)s)")
    add("--memory", type=positive, metavar="MIB", help="how much memory (%(default)s)")
    add("--append", action="append", default=[], metavar="ARG", help="one more kernel argument")
    add("--disks", type=Path, metavar="FOLDER", help="keep /srv and the monitor's state there")
    add("--tpm", action="store_true", help="give the guest a software TPM, kept with the disks")
    add("--user", default="root", help="run CMD as this user (%(default)s)")
    add("--tty", action="store_true", help="run CMD on a terminal")
    add("--timeout", type=positive, metavar="SECONDS", help="give CMD only this long")
    build.add_options(add)
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _options(arguments: argparse.Namespace, cwd: Path) -> Options:
    return Options(
        lsm=arguments.lsm,
        monitor=arguments.monitor,
        start_monitor=not arguments.no_monitor,
        icount=arguments.icount,
        cpus=arguments.cpus,
        memory=arguments.memory,
        kernel_arguments=arguments.append,
        disks=arguments.disks,
        tpm=arguments.tpm,
        reveal=[cwd],
        host_tmp=True,
    )


def _working_folder() -> Path:
    """Ours, unless it is below one of the folders that only the guest's kernel fills."""
    cwd = Path.cwd()
    return CHECKOUT if any(map(cwd.is_relative_to, ("/proc", "/sys"))) else cwd


@contextmanager
def _raw_terminal(process: Process) -> Iterator[None]:
    def resize(*_: object) -> None:
        in_background(lambda: process.resize(terminal_size()))

    mode = RawMode()
    handler = signal.signal(signal.SIGWINCH, resize)
    try:
        mode.enter()
        yield
    finally:
        signal.signal(signal.SIGWINCH, handler)
        mode.leave()


class _Output:
    """Copies the command's output to ours, and ends the command if that fails."""

    def __init__(self) -> None:
        self.started: Future[Process] = Future()
        self.failure: OSError | None = None

    def write(self, fd: int, data: bytes) -> None:
        try:
            write_all(fd, data)
        except OSError as error:
            self.failure = error
            in_background(self.started.result().kill)


def _attach(guest: Guest, arguments: argparse.Namespace, cwd: Path) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    on_terminal = arguments.tty or (not command and os.isatty(0))
    settings = {"TERM": os.environ.get("TERM", "dumb"), "PS1": SHELL_PROMPT}
    output = _Output()
    process = guest.spawn(
        command or SHELL,
        user=arguments.user,
        cwd=cwd,
        env=settings if on_terminal else None,
        terminal=terminal_size() if on_terminal else None,
        stdout=partial(output.write, 1),
        stderr=partial(output.write, 2),
    )
    output.started.set_result(process)
    with _raw_terminal(process) if on_terminal and os.isatty(0) else nullcontext():
        in_background(partial(copy_input, process))
        status = process.wait(arguments.timeout).status
    if isinstance(output.failure, BrokenPipeError):
        return 128 + signal.SIGPIPE
    if output.failure:
        raise Error(f"cannot write the command's output: {output.failure.strerror}")
    return status


def main() -> int:
    arguments = _parser().parse_args()
    cwd = _working_folder()
    image = build.guest_image(arguments.kernel, build=not arguments.no_build)
    with Guest(image, _options(arguments, cwd)) as guest:
        try:
            return _attach(guest, arguments, cwd)
        except TimeoutExpired as error:
            say(f"vm/run: {error}")
            return EXIT_TIMED_OUT
