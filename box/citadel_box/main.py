# SPDX-License-Identifier: Apache-2.0
"""Reads the command line of `citadel box`."""

import argparse
import importlib
import os
import re
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from citadel_vm.host import Error, hold_closed_streams, positive

from .link import KEEP
from .text import tell

EXIT_USAGE = 2
EXIT_CANNOT_START = 125
MAX_CPUS = 64
UNITS = {"M": 20, "G": 30, "T": 40}

# Each action's module, function and summary.
ACTIONS = {
    "run": ("run", "run", "run a command in a box, and make the box if it is new"),
    "diff": ("diff", "diff", "show what has changed in a box"),
    "publish": ("publish", "publish", "copy a box's changes to this machine, on the record"),
    "why": ("why", "why", "explain what was refused since the last run began"),
    "log": ("manage", "log", "print a box's log; it takes the options of 'citadel log'"),
    "flows": ("manage", "flows", "show every way out of a box; it takes those of 'citadel flows'"),
    "stop": ("manage", "stop", "end a box's runs, and turn it off"),
    "remove": ("manage", "remove", "delete a box, with all in it that was not published"),
    "list": ("manage", "list_boxes", "list your boxes"),
}


class UsageError(Error):
    """The command line is wrong."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nTry '{self.prog} --help'.")


def _size(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        spelt = re.fullmatch(r"([0-9]{1,7})([MGT])(?:I?B)?", text.upper())
        if not spelt or not least <= (size := int(spelt[1]) << UNITS[spelt[2]]) <= 8 << 40:
            raise argparse.ArgumentTypeError(f"'{text}' is not a size from {least >> 20}M to 8T")
        return size

    return read


def _number(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"'{text}' is not a number from {least} to {most}")
        return int(text)

    return read


def _add_run_options(parser: Parser) -> None:
    parser.usage = "%(prog)s NAME [OPTION]... [-- CMD [ARG]...]"
    parser.epilog = (
        "Without CMD it starts a shell. It exits as CMD does, or with 125 if that could not be"
        " started. Example: citadel box run shop --in .:project --in .env:production -- ./agent"
    )
    add = parser.add_argument_group(
        "for the box, until given again; '' stands for none"
    ).add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--in", dest="inputs", metavar="PATH:TAG", help="copy it in, with that tag", **many)
    add("--allow", metavar="TAG=DESTINATION", help="release the tag there", **many)
    add("--policy", metavar="FILE", help="further rows, as the file is now")
    add("--secret", metavar="NAME=VARIABLE", help="store its value for a credentials row", **many)
    add("--ro", metavar="PATH", help="show it read-only and unlabelled", **many)
    add("--memory", metavar="SIZE", type=_size(256 << 20), help="at first 2G")
    add("--disk", metavar="SIZE", type=_size(256 << 20), help="at first 16G; it can only grow")
    add("--cpus", metavar="N", type=_number(1, MAX_CPUS), help="at first all, up to 4")
    add("--idle", metavar="SECONDS", type=_number(0, 10**7), help="stay up this long unused (300)")
    add = parser.add_argument_group("for this run").add_argument
    add("--secrecy", metavar="TAG", help="have this tag, in place of the first --in's", **many)
    add("--may-add", metavar="TAG", help="be able to take on this tag", **many)
    add("--env", metavar="NAME[=VALUE]", help="pass this variable", **many)
    add("--fresh", action="store_true", help="first empty this label's layer over the trees")


def _parser(action: str) -> Parser:
    parser = Parser(f"citadel box {action}", description=ACTIONS[action][2], allow_abbrev=False)
    add = parser.add_argument
    if action != "list":
        add("name", metavar="NAME", help="the box")
    if action == "run":
        _add_run_options(parser)
    if action in ("diff", "publish"):
        add(
            "paths",
            metavar="PATH",
            nargs="*" if action == "diff" else "+",
            default=[],
            help="what to cover",
        )
        add("--tag", action="append", default=[], help="also what has this tag")
    if action == "diff":
        add("--text", action="store_true", help="show binary files too")
    if action == "publish":
        add("--overwrite", action="store_true", help="replace files that have changed here too")
    if action == "why":
        add("-n", "--count", metavar="N", type=positive, help="the last N, from any run")
    if action in ("diff", "publish", "why", "list"):
        add("--json", action="store_true", help="print JSON")
    return parser


def _read(action: str, words: list[str]) -> argparse.Namespace:
    parser = _parser(action)
    if action in ("log", "flows"):
        options = parser.parse_args(words[:1])
        options.passed = words[1:]
        return options
    end = words.index("--") if "--" in words else len(words)
    # A path after "--" may start with a dash.
    paths = [os.path.join(".", word) for word in words[end + 1 :] if action != "run"]
    options, extra = parser.parse_known_intermixed_args(words[:end] + paths)
    if extra:
        # Its value is left out, since that could be a secret.
        hint = "; the command comes after --" if action == "run" else ""
        parser.error(f"unexpected argument '{extra[0].partition('=')[0]}'{hint}")
    options.command = words[end + 1 :]
    return options


def _main(action: str, words: list[str]) -> int:
    if action == KEEP:
        return int(importlib.import_module(".keeper", __package__).keep(*words))
    if action not in ACTIONS:
        raise UsageError(f"unknown action '{action}'; box takes {', '.join(ACTIONS)}")
    options = _read(action, words)
    module, function, _ = ACTIONS[action]
    return int(getattr(importlib.import_module(f".{module}", __package__), function)(options))


def start() -> NoReturn:
    """Threads may still be waiting for input, so this ends the process without them."""
    action, *words = sys.argv[1:] or [""]
    hold_closed_streams()
    try:
        status = _main(action, words)
        sys.stdout.flush()
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except (Error, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            tell(f"{error.filename}: {error.strerror}")
        else:
            tell(str(error))
        status = EXIT_USAGE if isinstance(error, UsageError) else 1
        status = EXIT_CANNOT_START if action == "run" else status
    os._exit(status)
