# SPDX-License-Identifier: Apache-2.0
"""For each refusal in the demo, the row that is suggested allows it, and only while it is there."""

import json
import re
from unittest.mock import MagicMock

import pytest

import story

FETCH = f"{story.CURL} http://127.0.0.1:8443/patients.csv"
CLOSED = "DELETE FROM releases WHERE destination = 'accept:8443';"


def refusals():
    """Each user and command that the story says must fail."""
    demo = MagicMock()
    for chapter in story.CHAPTERS:
        chapter(demo)
    return list(dict.fromkeys(call.args[:2] for call in demo.fails.call_args_list))


def steps(*, serving):
    return [step for step in refusals() if serving == ("nginx" in step[1] or step[1] == FETCH)]


class Clinic:
    def __init__(self, guest, policy):
        self.guest, self.policy = guest, policy

    def apply(self, more=""):
        self.guest.run("citadel apply -", input=self.policy + more)

    def run(self, user, command):
        return self.guest.run(command, user=user, check=False)

    def obstacle(self):
        (refusal,) = json.loads(self.guest.run("citadel why --json").stdout)
        (obstacle,) = refusal["obstacles"]
        return obstacle


@pytest.fixture(scope="module")
def clinic(new_module_guest, checkout):
    clinic = Clinic(new_module_guest(), (checkout / story.POLICY).read_text())
    clinic.guest.run(["sh", "-ec", story.SET_UP])
    clinic.apply()
    clinic.guest.run(f"{story.LABELLED} -- cp {story.RECORDS} /srv/reports/ages.txt", user="alice")
    with clinic.guest.spawn("python3 demo/collector.py 9000 /tmp/loot", user="bob") as collector:
        collector.readline()
        yield clinic


def test_the_story_has_no_refusal_that_is_left_out():
    nginx = story.nginx("/tmp/8080.conf")
    assert steps(serving=True) == [("www-data", nginx), ("bob", FETCH)]
    assert len(steps(serving=False)) >= 8


@pytest.mark.parametrize(("user", "command"), steps(serving=False))
def test_a_command(clinic, user, command):
    # Once `cat` has the records, to print them would be a refusal of its own.
    command += " >/dev/null" * ("cat " in command)
    refused = clinic.run(user, command)
    assert refused.status
    # A label that is refused leaves no record for `why`, so `run` gives that row itself.
    if refused.status == 125:
        rows = re.findall("INSERT.*", refused.stderr)
    else:
        obstacle = clinic.obstacle()
        rows = [row for row in (obstacle["row"], obstacle["narrower_row"]) if row]
    assert rows
    for row in rows:
        clinic.apply(row)
        allowed = clinic.run(user, command)
        clinic.apply()
        assert allowed.status == 0, allowed.stderr
    assert clinic.run(user, command).status == refused.status


def test_nginx_on_another_port(clinic):
    guest, command = clinic.guest, story.nginx("/tmp/8080.conf")
    guest.run("sed s/8443/8080/ demo/nginx.conf >/tmp/8080.conf", user="www-data")
    assert clinic.run("www-data", command).status
    row = clinic.obstacle()["row"]
    assert "'accept:8080', '/usr/sbin/nginx'" in row
    clinic.apply(row)
    with guest.spawn(f"exec {command}", user="www-data") as nginx:
        guest.wait_for_port(8080)
        assert "P-1042" in clinic.run("bob", FETCH.replace("8443", "8080")).stdout
        nginx.kill(15)
        nginx.wait()
    clinic.apply()
    assert clinic.run("www-data", command).status


def test_nginx_once_its_release_is_gone(clinic):
    command = story.nginx('"$PWD/demo/nginx.conf"')
    with clinic.guest.spawn(f"exec {command}", user="www-data"):
        clinic.guest.wait_for_port(8443)
        clinic.apply(CLOSED)
        assert clinic.run("bob", FETCH).status
        obstacle = clinic.obstacle()
        for row in (obstacle["row"], obstacle["narrower_row"]):
            clinic.apply(CLOSED + row)
            assert "P-1042" in clinic.run("bob", FETCH).stdout
        clinic.apply(CLOSED)
        assert clinic.run("bob", FETCH).status
    clinic.apply()
