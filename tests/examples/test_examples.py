# SPDX-License-Identifier: Apache-2.0
"""The worked examples of policies/. Each script fails if a step is not as it describes."""

import subprocess

import pytest


@pytest.fixture(scope="module")
def own_guest(new_module_guest):
    return new_module_guest()


def play(guest, name):
    """Returns the transcript, and how many steps were refused."""
    result = guest.run(f"policies/{name}/run 2>&1", check=False, timeout=600)
    print(result.stdout)
    assert result.status == 0
    return result.stdout, result.stdout.count("[refused]\n")


def test_provenance(own_guest):
    transcript, refusals = play(own_guest, "provenance")
    assert refusals == 11
    assert own_guest.run("cat /srv/pipeline/*").stdout.count("poison") == 0
    assert "2 pear" in transcript


@pytest.mark.slow
def test_agent(own_guest):
    _, refusals = play(own_guest, "agent")
    assert refusals == 7
    assert own_guest.run("cat /srv/public/*").stdout == "a patch from the API\n"


def test_wall(own_guest):
    transcript, refusals = play(own_guest, "wall")
    assert refusals == 5
    assert transcript.count("the plans of north") == transcript.count("the plans of south") == 2


@pytest.mark.slow
def test_export_across_apply_and_reboot(own_guest):
    transcript, refusals = play(own_guest, "export")
    assert "After an apply" in transcript
    assert (transcript.count("the orders of acme"), refusals) == (2, 9)

    own_guest.reboot()
    transcript, refusals = play(own_guest, "export")
    assert "After a reboot" in transcript
    assert (transcript.count("the orders of acme"), refusals) == (1, 5)


@pytest.mark.parametrize(
    ("who", "question", "status"),
    [
        ("--user 7 --group 3000", "terminal", 0),
        ("--user 7 --group 3001", "terminal", 0),
        ("--user 7 --group 7", "add medical", 1),
        ("--user 7 --group 3000", "add medical", 0),
        ("--user 7 --group 3000", "output", 1),
        ("--user 7 --group 3000", "create /srv/work/table", 0),
        ("--user 7 --group 3000", "create /srv/public/table", 1),
        ("--user 7 --group 3001", "remove medical", 1),
        ("--user root", "output", 1),
        ("--user root", "backup", 0),
    ],
)
def test_research_policy(build_dir, checkout, who, question, status):
    label = "" if question.startswith("add") else "--secrecy medical"
    policy = checkout / "policies/research/policy.sql"
    command = [build_dir / "bin/citadel", "why", "--policy", policy]
    asked = subprocess.run([*command, *f"{who} {label} {question}".split()], check=False)
    assert asked.returncode == status


@pytest.mark.slow
def test_research(new_guest):
    """It adds users and mounts, so it has a guest to itself."""
    guest = new_guest()
    _, refusals = play(guest, "research")
    assert refusals == 6
    assert (
        guest.run("grep -rl P-1042 /srv/public /var/backups /home/alice", check=False).status == 1
    )
