# SPDX-License-Identifier: Apache-2.0
"""Reads the commands of docs/tutorial.md, runs them, and holds them to the output that it shows."""

import re
from dataclasses import dataclass

from citadel_vm.host import CHECKOUT

PAGE = CHECKOUT / "docs/tutorial.md"
SYSTEMD_PART = "## Serve the records with nginx"
SECRET = "P-1042"
PROMPT = re.compile(r"^(root#|[a-z]+\$) ", re.M)
# One line, with its continuations and its here-document.
COMMAND = re.compile(r"(?:.*\\\n)*(?:.*<<'END'\n(?:.*\n)*?END\n|.*\n)")


@dataclass(frozen=True)
class Step:
    user: str
    command: str
    shown: list[str]
    status: int

    def judge(self, status, output):
        """The lines shown must come in order, but others may come between them."""
        story = f"{self.user}: {self.command}{output}[exit status {status}]"
        assert status == self.status, story
        assert SECRET not in output or SECRET in "".join(self.shown), f"it leaked:\n{story}"
        lines = (" ".join(line.split()) for line in output.splitlines())
        for shown in self.shown:
            pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("…")))
            assert any(re.fullmatch(pattern, line) for line in lines), f"no {shown!r} in:\n{story}"


def parse(text):
    steps = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S):
        before, *parts = PROMPT.split(block)
        assert (language, before) == ("console", ""), f"this would not be run:\n{block}"
        for prompt, rest in zip(parts[::2], parts[1::2], strict=True):
            command = COMMAND.match(rest)[0]
            shown = rest.removeprefix(command).splitlines()
            ending = re.fullmatch(r"\[exit status (\d+)\]", shown[-1]) if shown else None
            status = int(ending[1]) if ending else 0
            steps.append(Step(prompt[:-1], command, shown[:-1] if ending else shown, status))
    assert steps
    return steps


def parts():
    """The steps that work anywhere, and those that need systemd."""
    return [parse(part) for part in PAGE.read_text().split(SYSTEMD_PART)]


def follow(machine, steps):
    for step in steps:
        home = "/root" if step.user == "root" else f"/home/{step.user}"
        result = machine.run(f"exec 2>&1; {step.command}", user=step.user, cwd=home, check=False)
        print(f"{step.user}: {step.command}{result.stdout}", end="")
        step.judge(result.status, result.stdout)
