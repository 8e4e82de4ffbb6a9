# SPDX-License-Identifier: Apache-2.0
"""Reads what the programs say of themselves in --help."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HELP = re.compile(
    r"citadel \S+: (?P<summary>.*?)\n\nUsage: (?P<usage>.*?)\n\n(?P<details>.*?)\n"
    r"(?:\nOptions:\n|(?=\nExample))(?P<options>.*?)\nExamples?:\n(?P<example>.*)",
    re.DOTALL,
)
OPTION = re.compile(r" +(?:-(\w), +)?--([a-z0-9-]+)(?: ([A-Z][A-Z:_]*))? +(\S.*)")
# As argparse lays them out, which puts the help of a long one on the next line.
ACTION_OPTION = re.compile(r"^  (?:-(\w)(?: \S+)?, )?--([\w-]+)(?: (\S+))?\s+(\S.*)", re.MULTILINE)
CHECKOUT = Path(__file__).resolve().parents[2]
START_BOX = "from citadel_box import main; main.start()"
START_BOOT = "from citadel_boot import main; main.main()"


@dataclass(frozen=True)
class Option:
    letter: str | None
    name: str
    value: str | None
    help: str

    @property
    def spellings(self) -> list[str]:
        return [*([f"-{self.letter}"] if self.letter else []), f"--{self.name}"]


@dataclass(frozen=True)
class Action:
    """Of `citadel box` or `citadel-boot`, where each has options of its own."""

    name: str
    summary: str
    usage: str
    options: list[Option]


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    usage: str
    details: str
    options: list[Option]
    example: str
    actions: list[Action]


def help_of(program: Path, *words: str) -> str:
    command = [str(program), *words, "--help"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def parse_option(line: str) -> Option:
    if match := OPTION.fullmatch(line):
        return Option(*match.groups())
    raise ValueError(f"this line of --help is not an option: {line!r}")


def _read_action(name: str, start: str = START_BOX) -> Action:
    """Asks the source, since the pages are also made for builds that have no boxes."""
    text = subprocess.run(
        [sys.executable, "-Bc", start, name, "--help"],
        env={"PYTHONPATH": f"{CHECKOUT}/boot:{CHECKOUT}/box:{CHECKOUT}/vm", "COLUMNS": "1000"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    usage, summary, rest = text.split("\n\n", 2)
    options = (Option(*match.groups()) for match in ACTION_OPTION.finditer(rest))
    own = [option for option in options if option.name != "help"]
    return Action(name, summary, usage.removeprefix("usage: "), own)


def read_boot_actions() -> list[Action]:
    return [_read_action(name, START_BOOT) for name in ("keys", "sign", "revoke")]


def _read_command(program: Path, name: str) -> Command:
    parts = HELP.fullmatch(help_of(program, name))
    if not parts:
        raise ValueError(f"the --help of {name} is not laid out as the others are")
    options = [parse_option(line) for line in parts["options"].splitlines()]
    names = re.findall(r"\w+(?=\|)|(?<=\|)\w+", parts["usage"]) if name == "box" else []
    actions = [*map(_read_action, names)]
    return Command(
        name, parts["summary"], parts["usage"], parts["details"], options, parts["example"], actions
    )


def read_commands(program: Path) -> list[Command]:
    names = re.findall(r"^  (\w+) ", help_of(program), re.MULTILINE)
    return [_read_command(program, name) for name in names]
