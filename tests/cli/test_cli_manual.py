# SPDX-License-Identifier: Apache-2.0
"""The man pages and the bash completion cover every command and option."""

import re
import shlex
import subprocess

import pytest

COMPLETE = """
source /usr/share/bash-completion/bash_completion
source "$1"
COMP_LINE=$2 COMP_POINT=${#2}
shift 2
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_citadel 2>/dev/null
printf '%s\\n' "${COMPREPLY[@]}"
"""


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


@pytest.fixture(scope="module")
def options(build_dir):
    """The long options of each command."""
    program = build_dir / "bin/citadel"
    names = re.findall(r"^  (\w+) ", output(program, "--help").stdout, re.M)
    assert {"run", "why", "status"} < set(names)
    helps = {name: output(program, name, "--help").stdout for name in names}
    return {name: re.findall(r"^  .{4}(--[\w-]+)", text, re.M) for name, text in helps.items()}


def rendered(page):
    layout = output("groff", "-k", "-man", "-Tascii", "-P-cbou", "-ww", page)
    assert layout.stderr == ""
    return layout.stdout


def test_each_command_has_a_page_with_its_options(build_dir, options):
    front = rendered(build_dir / "man/man1/citadel.1")
    for command, names in options.items():
        assert f"citadel-{command}(1)" in front
        text = rendered(build_dir / f"man/man1/citadel-{command}.1")
        synopsis, listed, example = (
            re.search(rf"^{title}\n(.*?)^\S", text, re.M | re.S)[1]
            for title in ("SYNOPSIS", "OPTIONS", "EXAMPLES")
        )
        assert f"citadel {command}" in synopsis
        assert f"citadel {command}" in example
        assert re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", listed, re.M) == names


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("man5/citadel-policy.5", "accept:PORT"),
        ("man8/citadel-monitor.8", "--state DIR"),
        ("man8/citadel-gateway.8", "CITADEL_GATEWAY_PROXY"),
    ],
)
def test_other_pages(build_dir, page, words):
    text = rendered(build_dir / "man" / page)
    assert words in text
    assert not re.search(r"\]\(|^ *\|-", text, re.M), "Markdown is left in it"


@pytest.fixture
def complete(build_dir, tmp_path):
    (tmp_path / "policy.sql").touch()
    (tmp_path / "pond").mkdir()

    def offers(line):
        words = shlex.split(line.replace("=", " = ")) + [""] * line.endswith(" ")
        script = build_dir / "completion/citadel"
        listed = output("bash", "-c", COMPLETE, "-", script, line, *words, cwd=tmp_path)
        return set(listed.stdout.split())

    return offers


def test_commands_and_options_are_offered(complete, options):
    assert complete("citadel help ") == set(options)
    assert complete("citadel ") > set(options)
    for command, names in options.items():
        assert complete(f"citadel {command} --") == {*names, "--help"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("citadel ap", {"apply"}),
        ("citadel apply po", {"policy.sql", "pond"}),
        ("citadel status --state po", {"pond"}),
        ("citadel status --state=po", {"pond"}),
        ("citadel status po", set()),
        ("citadel log --user roo", {"root"}),
        ("citadel tag cr", {"create"}),
        ("citadel secret re", {"remove"}),
        ("citadel run --secrecy po", set()),
        ("citadel run --secrecy medical -- sha256su", {"sha256sum"}),
        ("citadel run --secrecy=medical --private-tmp sha256su", {"sha256sum"}),
        ("citadel nonsense po", set()),
    ],
)
def test_operands_and_values(complete, line, expected):
    assert complete(line) == expected
