# SPDX-License-Identifier: Apache-2.0
"""Puts each man page together in Markdown, which lowdown turns into roff."""

import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent, fill, indent

from .usage import Action, Command, Option, parse_option

DOCS = Path(__file__).resolve().parents[2] / "docs"
VOLUMES = {1: "General Commands Manual", 5: "File Formats Manual", 8: "System Manager's Manual"}
LOWDOWN = (
    "lowdown",
    "-Tman",
    "--out-no-smarty",
    "--parse-no-metadata",
    "--parse-no-autolink",
    "--parse-no-super",
)
MORE = "The other pages that this one mentions are in /usr/share/doc/{package}/."


def _as_definitions(table: re.Match[str]) -> str:
    """Tables are too wide for a terminal."""
    head, _, *rows = (re.split(r" *(?<!\\)\| *", line)[1:-1] for line in table[0].splitlines())

    def definition(row: list[str]) -> str:
        cells = [(title, cell) for title, cell in zip(head[1:], row[1:], strict=True) if cell]
        parts = (f"*{title}:* {cell}" if len(head) > 2 else cell for title, cell in cells)
        return f"{row[0] or '(nothing)'}\n: {'; '.join(parts)}\n\n".replace(r"\|", "|")

    return f"By {head[0]}:\n\n" * bool(head[0]) + "".join(map(definition, rows))


def _for_a_terminal(markdown: str) -> str:
    def link(match: re.Match[str]) -> str:
        page = re.match(r"[\w-]+\.md", match[2])
        return f"{match[1]} ({page[0]})" if page else match[1]

    markdown = markdown.replace("\n### ", "\n## ")
    unlinked = re.sub(r"\[([^][]+)\]\(([^()\s]+)\)", link, markdown)
    return re.sub(r"(?:^\|.*\n)+", _as_definitions, unlinked, flags=re.MULTILINE)


@dataclass(frozen=True)
class Page:
    name: str
    section: int
    summary: str
    # Markdown, by title.
    parts: dict[str, str]

    def roff(self) -> str:
        text = "".join(f"# {title.upper()}\n\n{part}\n\n" for title, part in self.parts.items())
        body = subprocess.run(
            LOWDOWN,
            input=_for_a_terminal(text),
            stdout=subprocess.PIPE,
            encoding="utf-8",
            check=True,
        ).stdout
        # Options are to be copied from the page, so no dash may become a hyphen or end a line.
        body = re.sub(
            r"^[^.].*", lambda text: re.sub(r"(?<!\\)-", r"\\-", text[0]), body, flags=re.M
        )
        # A terminal has no font for code.
        body = re.sub(r"\\f(C|\(C[BI])", r"\\fB", body)
        return (
            f'.TH {self.name.upper()} {self.section} "" Citadel "{VOLUMES[self.section]}"\n'
            f".nr HY 0\n.nh\n.ad l\n.SH NAME\n{self.name} \\- {self.summary}\n{body}"
        )


def _sections(name: str) -> dict[str, str]:
    """A page of docs/, by the titles of its sections. What comes before the first is under ""."""
    text = (DOCS / name).read_text(encoding="utf-8").split("\n", 1)[1]
    first, *rest = re.split(r"^## (.*)\n", text, flags=re.MULTILINE)
    return {"": first, **dict(zip(rest[::2], rest[1::2], strict=True))}


def _plain(text: str) -> str:
    return re.sub(r"[][*_<>`\\]", r"\\\g<0>", text)


def _options(options: Iterable[Option]) -> str:
    def entry(option: Option) -> str:
        names = ", ".join(f"**{spelling}**" for spelling in option.spellings)
        return f"{names}{f' *{option.value}*' if option.value else ''}\n: {_plain(option.help)}\n\n"

    return "".join(map(entry, options))


def _action(action: Action) -> str:
    summary = _plain(action.summary[0].upper() + action.summary[1:])
    return f"### {action.name}\n\n{summary}.\n\n{_options(action.options)}"


def _see_also(*names: str, package: str = "citadel-ifc") -> str:
    pages = ", ".join(re.sub(r"[\w-]+(?=\()", r"**\g<0>**", name) for name in names)
    return f"{pages}\n\n{MORE.format(package=package)}"


def _command_page(command: Command, section: str) -> Page:
    """A command's section in docs/commands.md starts with its synopsis."""
    synopsis, description = section.strip("\n").split("\n\n", 1)
    package = "citadel-box" if command.name == "box" else "citadel-ifc"
    parts = {
        "synopsis": synopsis,
        "description": description,
        "options": _options(command.options) + "\n".join(["", *map(_action, command.actions)]),
        "examples": indent(dedent(command.example), "    "),
        "see also": _see_also("citadel(1)", "citadel-policy(5)", package=package),
    }
    return Page(f"citadel-{command.name}", 1, command.summary, parts)


def _front_page(commands: list[Command], sections: dict[str, str]) -> Page:
    names = {"", *(command.name for command in commands)}
    listing = (f"**citadel-{each.name}**(1)\n: {_plain(each.summary)}\n\n" for each in commands)
    parts = {
        "synopsis": "    citadel COMMAND [OPTION]... [ARGUMENT]...",
        "description": re.sub(r"(?:^\|.*\n)+", "", sections[""], count=1, flags=re.MULTILINE),
        "commands": "".join(listing),
        **{title: text for title, text in sections.items() if title not in names},
        "see also": _see_also(
            "citadel-policy(5)", "citadel-monitor(8)", "citadel-gateway(8)", "libcitadel-ifc(3)"
        ),
    }
    return Page("citadel", 1, "keep labelled data where the policy says it may go", parts)


def _as_parts(name: str) -> dict[str, str]:
    """For a man page that is a whole page of docs/."""
    return {title or "description": text for title, text in _sections(name).items()}


def _policy_page() -> Page:
    parts = _as_parts("policy.md")
    parts["see also"] = _see_also("citadel(1)", "citadel-check(1)", "citadel-apply(1)")
    return Page("citadel-policy", 5, "the SQL rows that say where data may go", parts)


def _monitor_page(help_text: str) -> Page:
    head, options, notes = help_text.split("\n\n")
    usage, purpose = head.split("\n", 1)
    parts = {
        "synopsis": "    " + usage.removeprefix("Usage: "),
        "description": _plain(f"{purpose}\n\n{notes}"),
        "options": _options(map(parse_option, options.splitlines())),
        "see also": _see_also("citadel(1)", "citadel-init(1)", "citadel-status(1)"),
    }
    return Page("citadel-monitor", 8, "decide where labelled data may go", parts)


def _gateway_page() -> Page:
    parts = {
        "synopsis": "    citadel-gateway [--help | --version]",
        "description": _sections("install.md")["The gateway's service"],
        "settings": _sections("gateway.md")["Settings"],
        "see also": _see_also("citadel-run(1)", "citadel-policy(5)", "citadel-monitor(8)"),
    }
    return Page(
        "citadel-gateway", 8, "connect isolated runs to the hosts that they may reach", parts
    )


def verifier_page() -> Page:
    """It is apart from the others, since the verifier is not installed with them."""
    parts = _as_parts("attestation.md")
    parts["see also"] = _see_also("citadel-attest(1)", package="citadel-verify")
    return Page("citadel-verify", 1, "check which code is enforcing which policy", parts)


def boot_page(actions: list[Action]) -> Page:
    """It is apart too, since it is for the owner's machine."""
    usages = (fill(each.usage, 72, subsequent_indent="    ") for each in actions)
    parts = {
        "synopsis": indent("\n".join(usages), "    "),
        **_as_parts("boot.md"),
        "options": "\n".join(map(_action, actions)),
        "see also": _see_also("citadel-status(1)", "mmdebstrap(1)", package="citadel-boot"),
    }
    return Page("citadel-boot", 1, "sign the boot of a hardened host", parts)


def every_page(commands: list[Command], monitor_help: str) -> Iterator[Page]:
    sections = _sections("commands.md")
    yield _front_page(commands, sections)
    yield from (_command_page(command, sections[command.name]) for command in commands)
    yield _policy_page()
    yield _monitor_page(monitor_help)
    yield _gateway_page()
