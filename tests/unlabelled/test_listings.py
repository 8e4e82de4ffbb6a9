# SPDX-License-Identifier: Apache-2.0
"""Tools that look at everything do not ask the monitor about each thing that they meet."""

import json

import pytest
from sites import OTHER, SECRET, Site

EACH = 40  # processes, files and directories of each label
# Questions go by label and kind of access, so this is far fewer than there are objects.
MAX_QUESTIONS = 12
PR_SET_NAME = 15
HIDDEN = "hidden-name"
# The host's files are many and have no labels, so only their top levels are walked.
FIND = ["find", "/", "-fstype", "9p", "-path", "/*/*", "-prune", "-o", "-size", "-9999G", "-print"]


@pytest.fixture(scope="module")
def site(new_module_guest):
    site = Site(new_module_guest())
    for tag in (SECRET, OTHER):
        parent = site.process(tag)
        parent.call("prctl", PR_SET_NAME, HIDDEN)
        for _ in range(EACH):
            parent.clone()
            site.file(tag)
            parent.write_file(f"{site.directory(tag)}/{HIDDEN}", b"")
    site.root.write_file("/srv/visible", b"")
    return site


def questions(guest):
    return json.loads(guest.run("citadel status --json").stdout)["kernel"]["questions"]


@pytest.mark.parametrize("user", ["root", "alice"])
@pytest.mark.parametrize(
    ("command", "expected"),
    [(["ps", "-ef"], "probe hub"), (["top", "-bn1"], "probe"), (FIND, "/srv/visible")],
    ids=["ps", "top", "find"],
)
def test_it_finishes_with_few_questions(site, command, expected, user):
    site.apply()  # so that no answer is cached
    before = questions(site.guest)
    result = site.guest.run(command, user=user, check=False, timeout=300)
    asked = questions(site.guest) - before
    assert asked <= MAX_QUESTIONS
    assert expected in result.stdout
    assert HIDDEN not in result.stdout
    if command is FIND:
        assert result.stderr.count("Permission denied") >= 2 * EACH
    else:
        result.check()
