# SPDX-License-Identifier: Apache-2.0
"""Fills in the bash completion with each command's options."""

from collections.abc import Iterator
from pathlib import Path

from .usage import Command, Option

TEMPLATE = Path(__file__).resolve().parents[1] / "completion.bash"
# These actions of `box` pass their options on to the command of the same name.
PASSED_ON = ("log", "flows")


def _case(name: str, options: list[Option], operands: str) -> str:
    names = " ".join(f"--{option.name}" for option in options)
    values = " ".join(
        f"[{spelling}]='{option.value}'"
        for option in options
        if option.value
        for spelling in option.spellings
    )
    return f"\t'{name}') options='{names}' values=({values}) operands='{operands}' ;;\n"


def _cases(commands: list[Command]) -> Iterator[str]:
    passed_on = {each.name: each.options for each in commands if each.name in PASSED_ON}
    for command in commands:
        yield _case(command.name, command.options, command.usage.partition("[OPTION]...")[2])
        for action in command.actions:
            words = action.usage.replace("[", " ").split()
            operands = " ".join(word for word in ("NAME", "PATH", "CMD") if word in words)
            options = passed_on.get(action.name, action.options)
            yield _case(f"{command.name} {action.name}", options, operands)


def script(commands: list[Command]) -> str:
    actions = (action.name for command in commands for action in command.actions)
    text = TEMPLATE.read_text().replace("@COMMANDS@", " ".join(each.name for each in commands))
    text = text.replace("@ACTIONS@", " ".join(actions))
    return text.replace("\t# @CASES@\n", "".join(_cases(commands)))
