# SPDX-License-Identifier: Apache-2.0
"""What the host does with names, text and answers that a hostile box has chosen. No box runs."""

import io
import stat
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from citadel_box import changes, hazards, porter
from citadel_box.files import Version
from citadel_box.porter import Answers, Entry, Malformed
from citadel_box.text import escape
from citadel_vm.host import Error

FILE, LINK = stat.S_IFREG | 0o644, stat.S_IFLNK | 0o777


@pytest.mark.parametrize(
    "code",
    [
        *(0x00, 0x0D, 0x1B, 0x7F, 0x9B, 0xA0, 0xAD, 0x34F, 0x115F, 0x1160, 0x17B4, 0x180B, 0x200B),
        *(0x2028, 0x202E, 0x2800, 0x3164, 0xFE0F, 0xFEFF, 0xFFA0, 0xE0041, 0xE0100),
    ],
    ids=hex,
)
def test_what_cannot_be_seen_is_spelt_out(code):
    spelt = "".join(f"\\x{byte:02x}" for byte in chr(code).encode())
    assert escape(f"é{chr(code)}b") == f"é{spelt}b"


def test_what_can_be_seen_is_left_alone():
    assert escape("naïve e\u0301 日本語 한글 🙂 ~") == "naïve e\u0301 日本語 한글 🙂 ~"


def warnings(name, mode, policy=()):
    return hazards.warnings_for(f"/shop/{name}", Version.of(mode, 0, b""), list(policy))


@pytest.mark.parametrize(
    "name",
    [
        *(".git/hooks/pre-commit", ".git/config", ".git/modules/a/config", "sub/.git", "a/HEAD"),
        *("logs/HEAD", "origin/HEAD"),
        *(".GIT/Hooks/x", ".git/hooks/a\nb", ".envrc", ".vscode/tasks.json", "package.json"),
        *(".github/workflows/ci.yml", ".cargo/config.toml", "tests/conftest.py"),
    ],
)
def test_a_file_that_tools_run_gets_a_warning(name):
    assert warnings(name, FILE)


@pytest.mark.parametrize(
    "name", ["src/config", ".git/HEAD", ".git/logs/HEAD", ".git/refs/heads/main", "bin"]
)
def test_other_files_get_none(name):
    assert not warnings(name, FILE)


@pytest.mark.parametrize(
    "name", [".cargo", ".github", ".github/workflows", ".hg", ".git/modules", "a.git", "venv/bin"]
)
def test_a_link_in_place_of_such_a_files_folder_gets_a_warning(name):
    assert warnings(name, LINK)
    assert not warnings(name, stat.S_IFDIR)


def test_the_policy_and_a_link_on_the_way_to_it_get_a_warning():
    policy = ["/shop/rules/box.sql"]
    assert warnings("rules/box.sql", FILE, policy)
    assert warnings("rules", LINK, policy)
    assert not warnings("rules/other.sql", FILE, policy)


def answers(*parts, most_content=1 << 30):
    return Answers(io.BufferedReader(io.BytesIO(b"".join(parts))), most_content)


def read_all(stream):
    while not stream.at_end():
        stream.content(stream.entry(), len)


def test_a_links_target_cannot_be_longer_than_a_path():
    read_all(answers(Entry("", LINK, 4095).pack(), bytes(4095)))
    with pytest.raises(Malformed):
        read_all(answers(Entry("", LINK, 5000).pack(), bytes(5000)))


def test_files_cannot_add_up_to_more_than_the_disk():
    file = Entry("", FILE, 600).pack() + bytes(600)
    read_all(answers(file, file, most_content=1200))
    with pytest.raises(Malformed):
        read_all(answers(file, file, most_content=1199))


def test_names_and_targets_have_a_limit_in_all(monkeypatch):
    monkeypatch.setattr(porter, "MAX_TEXT", 1000)
    link = Entry("n" * 100, LINK, 400).pack() + bytes(400)
    read_all(answers(link, link))
    with pytest.raises(Malformed):
        read_all(answers(link, link, link))


@pytest.mark.parametrize(
    "path", ["/shop/../etc", "/shop/./a", "/shop//a", "/shop/a\0", "/shopping", "shop/a", "", "/"]
)
def test_a_scan_cannot_name_a_path_outside_what_was_asked_for(path):
    def scan(named):
        stream = answers(Entry(named, FILE).pack())
        return changes._scan(SimpleNamespace(call=lambda *_, **__: nullcontext(stream)), ["/shop"])

    assert list(scan("/shop/a")) == ["/shop/a"]
    with pytest.raises(Error, match="outside"):
        scan(path)
