# SPDX-License-Identifier: Apache-2.0
"""Reads what the programs say of themselves in --help."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

HELP = re.compile(
    r"citadel \S+: (?P<summary>.*?)\n\nUsage: (?P<usage>.*?)\n\n(?P<details>.*?)\n\n"
    r"Options:\n(?P<options>.*?)\nExamples?:\n(?P<example>.*)",
    re.DOTALL,
)
OPTION = re.compile(r" +(?:-(\w), +)?--([a-z0-9-]+)(?: ([A-Z][A-Z:_]*))? +(\S.*)")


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
class Command:
    name: str
    summary: str
    usage: str
    details: str
    options: list[Option]
    example: str


def help_of(program: Path, *words: str) -> str:
    command = [str(program), *words, "--help"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def parse_option(line: str) -> Option:
    if match := OPTION.fullmatch(line):
        return Option(*match.groups())
    raise ValueError(f"this line of --help is not an option: {line!r}")


def _read_command(program: Path, name: str) -> Command:
    parts = HELP.fullmatch(help_of(program, name))
    if not parts:
        raise ValueError(f"the --help of {name} is not laid out as the others are")
    options = [parse_option(line) for line in parts["options"].splitlines()]
    return Command(
        name, parts["summary"], parts["usage"], parts["details"], options, parts["example"]
    )


def read_commands(program: Path) -> list[Command]:
    names = re.findall(r"^  (\w+) ", help_of(program), re.MULTILINE)
    return [_read_command(program, name) for name in names]
