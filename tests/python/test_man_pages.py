# SPDX-License-Identifier: Apache-2.0
"""The man pages cover the library, and agree with its header."""

import re
import subprocess

import pytest

from citadel_vm.host import CHECKOUT

PAGES = sorted((CHECKOUT / "client-lib/man").glob("*.3"))


def section(page, title):
    return re.search(rf"^\.SH {title}\n(.*?)^\.SH ", page.read_text(), re.M | re.S)[1]


def names(text):
    return re.findall(r"citadel_\w+", text)


def listings(text):
    for listing in re.findall(r"^\.EX\n(.*?)^\.EE", text, re.M | re.S):
        yield listing.replace(r"\-", "-").replace(r"\(aq", "'").replace(r"\e", "\\")


def test_each_export_has_one_page():
    exported = names((CHECKOUT / "client-lib/exports.map").read_text())
    assert sorted(n for page in PAGES for n in names(section(page, "NAME"))) == sorted(exported)
    for page in PAGES:
        assert set(re.findall(r"(citadel_\w+)\\fP\(", page.read_text())) <= set(exported)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page, compile_c):
    lines = re.findall(r'^\.BI? (".*)', section(page, "SYNOPSIS"), re.M)
    synopsis = "\n".join(lines).replace('"', "")
    assert re.findall(r"(citadel_\w+)\(", synopsis) == names(section(page, "NAME"))

    # A prototype that differs from the header's does not compile.
    (example,) = listings(section(page, "EXAMPLES"))
    compile_c(example + synopsis)

    header = (CHECKOUT / "client-lib/include/citadel/citadel.h").read_text()
    header = " ".join(re.sub(r"/\*.*?\*/", "", header, flags=re.S).split())
    for listing in listings(section(page, "DESCRIPTION")):
        for structure in listing.split("\n\n"):
            assert " ".join(structure.split()) in header

    layout = subprocess.run(
        ["groff", "-man", "-Tutf8", "-ww", "-z", page], capture_output=True, text=True, check=True
    )
    assert layout.stderr == ""
