# SPDX-License-Identifier: Apache-2.0
"""`citadel why`, in the guest."""

import re
import time
from datetime import datetime

CONNECT = ["bash", "-c", "echo >/dev/udp/127.0.0.1/4000"]
ROW = (
    "INSERT INTO releases (who, tag, destination) "
    "VALUES ('user:alice', '{}', 'connect:127.0.0.1:4000');"
)


def connect_under(site, tag, status=1):
    site.run(["citadel", "run", "--secrecy", tag, "--", *CONNECT], status=status)


def test_with_nothing_on_record(site):
    assert site.run("citadel why", user=54321).stdout == "No refusal is on record.\n"
    assert site.json("citadel why --json", user=54321) == []


def test_an_unlabelled_process_is_told_plainly(site):
    site.run("touch one two && citadel label --add payroll one two")
    site.run("cat one two", user="bob", status=1)
    latest, earlier = site.json("citadel why --json -n 2", user="bob")
    assert (latest["object"], earlier["object"]) == (f"{site.path}/two", f"{site.path}/one")
    assert (latest["command"], latest["user"], latest["operation"]) == ("cat", "bob", "read")
    assert latest["subject_label"] == {"secrecy": [], "integrity": []}
    assert latest["object_label"] == {"secrecy": ["payroll"], "integrity": []}
    assert [obstacle["tag"] for obstacle in latest["obstacles"]] == ["payroll"]
    assert abs(datetime.fromisoformat(latest["time"]).timestamp() - time.time()) < 3600
    assert len(site.json("citadel why --json", user="bob")) == 1


def test_it_takes_on_the_label_and_gives_a_row_that_works(site):
    connect_under(site, "medical")
    text = site.run("citadel why").stdout
    assert re.match(r"\S+Z  bash \(pid \d+, user alice\) was refused\n", text)
    assert "destination  connect:127.0.0.1:4000\n" in text
    assert "process secrecy=medical; object unlabelled\n" in text
    assert re.findall("INSERT.*", text) == [ROW.format("medical")]
    site.apply(ROW.format("medical"))
    connect_under(site, "medical", status=0)


def test_a_user_who_cannot_print_is_told_how_to_see_it(site):
    site.run(["citadel", "run", "--secrecy", "payroll", "--output", "out", *CONNECT], status=1)
    result = site.run("citadel why", status=1)
    assert "under the label secrecy=payroll" in result.stderr
    assert "4000" not in result.stdout + result.stderr

    # Both ways work, and asking did not bury the refusal.
    site.run(re.search("citadel run .*", result.stderr)[0])
    site.apply(re.search("INSERT.*", result.stderr)[0])
    assert ROW.format("payroll") in site.run("citadel run --secrecy payroll -- cat FILE").stdout
    assert ROW.format("payroll") in site.run("citadel why").stdout


def test_a_user_is_pointed_to_the_label_taken_on_last_even_if_it_had_no_refusal(site):
    connect_under(site, "medical")
    assert ROW.format("medical") in site.run("citadel why").stdout
    site.run("citadel run --secrecy payroll --output out true")
    result = site.run("citadel why", status=1)
    assert "under the label secrecy=payroll" in result.stderr
    assert "medical" not in result.stdout + result.stderr


def test_root_needs_the_owners_key(site):
    connect_under(site, "medical")
    assert ROW.format("medical") in site.run("citadel why", user="root").stdout
    site.guest.write(f"{site.path}/key", f"citadel-owner-key 1 {'11' * 32}\n", mode=0o600)
    result = site.run("citadel why --key key", user="root", status=1)
    assert "not sealed to this key" in result.stderr
    assert "under the label secrecy=medical" in result.stderr
    assert "4000" not in result.stdout + result.stderr


def test_what_the_process_chose_is_escaped(site):
    name = "\x1b]0;x\x07\n\udcff"
    site.run(["sh", "-c", 'touch "$0" && citadel label --add payroll "$0"', name])
    site.run(["sh", "-c", r'printf "a\033[2J" >/proc/self/comm; read line <"$0"', name], status=2)
    text = site.run("citadel why").stdout
    assert r"a\x1b[2J (pid" in text
    assert rf"{site.path}/\x1b]0;x\x07\x0a\xff" + "\n" in text
    (refusal,) = site.json("citadel why --json")
    assert refusal["command"] == "a\x1b[2J"
    assert refusal["object"] == rf"{site.path}/\x1b]0;x\x07\x0a\xff"
