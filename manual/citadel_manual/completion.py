# SPDX-License-Identifier: Apache-2.0
"""Fills in the bash completion with each command's options."""

from pathlib import Path

from .usage import Command

TEMPLATE = Path(__file__).resolve().parents[1] / "completion.bash"


def _case(command: Command) -> str:
    names = " ".join(f"--{option.name}" for option in command.options)
    values = " ".join(
        f"[{spelling}]={option.value}"
        for option in command.options
        if option.value
        for spelling in option.spellings
    )
    operands = command.usage.partition("[OPTION]...")[2].strip()
    return f"\t{command.name}) options='{names}' values=({values}) operands='{operands}' ;;\n"


def script(commands: list[Command]) -> str:
    text = TEMPLATE.read_text().replace("@COMMANDS@", " ".join(each.name for each in commands))
    return text.replace("\t# @CASES@\n", "".join(map(_case, commands)))
