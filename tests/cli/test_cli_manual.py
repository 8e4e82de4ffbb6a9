# SPDX-License-Identifier: Apache-2.0
"""The man pages and the bash completion cover every command and option."""

import os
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


@pytest.fixture(scope="module")
def box_options(build_dir):
    """The long options of each action of `box`, by what the built command says."""
    command = [build_dir / "bin/citadel", "box"]
    said = subprocess.run([*command, "nonsense"], capture_output=True, text=True, check=False)
    actions = re.search("box takes (.*)", said.stderr)[1].split(", ")
    helps = {action: output(*command, action, "--help").stdout for action in actions}
    found = {
        action: re.findall(r"^  (?:-\w.*?, )?(--(?!help)[\w-]+)", text, re.M)
        for action, text in helps.items()
    }
    assert {"--in", "--env"} < set(found["run"])
    assert "--count" in found["why"]
    return found


def rendered(page):
    layout = output("groff", "-k", "-man", "-Tascii", "-P-cbou", "-ww", page)
    assert layout.stderr == ""
    return layout.stdout


def options_in(text):
    return re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", text, re.M)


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
        assert options_in(re.split(r"^ {3}\w+\n", listed, flags=re.M)[0]) == names


def test_the_page_of_box_has_each_action_with_its_options(build_dir, box_options):
    text = rendered(build_dir / "man/man1/citadel-box.1")
    description, listed = text.split("\nEXAMPLES\n")[0].split("\nOPTIONS\n")
    _, *parts = re.split(r"^ {3}(\w+)\n", listed, flags=re.M)
    assert dict(zip(parts[::2], map(options_in, parts[1::2]), strict=True)) == box_options
    synopsis = description.split("\nDESCRIPTION\n")[0]
    for action, names in box_options.items():
        assert {action, *names} <= set(re.findall(r"[\w-]+", synopsis))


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
    for name in ("shop", "site"):
        (tmp_path / "state/citadel/boxes" / name).mkdir(parents=True)
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}

    def offers(line):
        words = shlex.split(re.sub("[=:]", r" \g<0> ", line)) + [""] * line.endswith(" ")
        script = build_dir / "completion/citadel"
        listed = output("bash", "-c", COMPLETE, "-", script, line, *words, cwd=tmp_path, env=env)
        return set(listed.stdout.split())

    return offers


def test_commands_and_options_are_offered(complete, options):
    assert complete("citadel help ") == set(options)
    assert complete("citadel ") > set(options)
    for command, names in options.items():
        assert complete(f"citadel {command} --") == {*names, "--help"}


def test_the_actions_of_box_and_their_options_are_offered(complete, options, box_options):
    assert complete("citadel box ") == set(box_options)
    passed_on = {action: options[action] for action in ("log", "flows")}
    for action, names in (box_options | passed_on).items():
        assert complete(f"citadel box {action} shop --") == {*names, "--help"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("citadel app", {"apply", "approve"}),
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
        ("citadel box pu", {"publish"}),
        ("citadel box run s", {"shop", "site"}),
        ("citadel box remove sh", {"shop"}),
        ("citadel box list s", set()),
        ("citadel box stop shop po", set()),
        ("citadel box publish shop po", {"policy.sql", "pond"}),
        ("citadel box diff shop --tag po", set()),
        ("citadel box run shop --in po", {"policy.sql", "pond"}),
        ("citadel box run shop --in .:po", set()),
        ("citadel box run shop --env XDG_STATE_HO", {"XDG_STATE_HOME"}),
        ("citadel box run shop sha256su", set()),
        ("citadel box run shop --in .:a --allow a=host:b:22 -- sha256su", {"sha256sum"}),
        ("citadel box nonsense s", set()),
    ],
)
def test_operands_and_values(complete, line, expected):
    assert complete(line) == expected
