# SPDX-License-Identifier: Apache-2.0
"""`log` on what really happens in a guest. The last test spoils the log for good."""

import json

import pytest

LOG = "/var/lib/citadel/log"
NONCE = "a1" * 32
BLOCK_SIZE = 8192


def entries(site, options=""):
    result = site.run(f"citadel log --json {options}", user="root")
    assert not result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def verify(site, status):
    report = site.json("citadel log --verify --json", user="root", status=status)
    return report["last"], [(f["kind"], f["first"], f["last"]) for f in report["findings"]]


@pytest.fixture(scope="module")
def site(own_site):
    own_site.run("echo text >note && citadel label --add draft note")
    own_site.run("for i in 1 2 3 4 5; do true <note; done; true", user="bob")
    own_site.run("citadel run --secrecy medical -- cat records/a")
    return own_site


def test_a_refusal_with_its_repeats(site):
    found = entries(site, "--kind refusal --user bob --tag draft")
    assert sum(entry["count"] for entry in found) == 5
    assert len(found) < 5
    entry = found[0]
    assert (entry["command"], entry["operation"], entry["user"]) == ("sh", "read", "bob")
    assert (entry["object"], entry["pid"] > 0) == (f"{site.path}/note", True)
    assert "'user:bob', 'draft', 'add'" in entry["obstacles"][0]["row"]
    line = site.run("citadel log --kind refusal --user bob -n 1", user="root").stdout
    assert f" object={site.path}/note " in line
    assert line.count("\n") == 1


def test_what_was_allowed(site):
    (release, *_) = entries(site, "--kind release --user alice")
    assert (release["destination"], release["subject_label"]["secrecy"]) == ("output", ["medical"])
    # `run` also takes on the label in helpers of its own.
    changes = entries(site, "--kind change --user alice --tag medical")
    assert {tuple(change["label"]["secrecy"]) for change in changes} == {("medical",)}
    (relabel,) = entries(site, "--kind relabel --tag draft")
    assert (relabel["object"], relabel["text"]) == (f"{site.path}/note", "1 file changed")
    serial = site.json("citadel status --json")["monitor"]["policy_serial"]
    assert str(serial) in entries(site, "--kind policy -n 1")[0]["text"]
    assert entries(site, "--since 1h")[0]["kind"] == "monitor"
    assert not entries(site, "--since 2999-01-01")


def test_only_root_gets_at_the_log(site):
    assert "Permission denied" in site.run("citadel log", status=1).stderr
    site.run("citadel log --export stolen", status=1)
    site.run("test ! -e stolen && citadel log --export allowed", user="root")


def test_following_survives_a_restart(site):
    with site.spawn("exec citadel log --follow -n 1", user="root") as follower:
        follower.readline()
        site.run("true <note; true", user="bob")
        follower.read_until(" refusal ")
        site.guest.run("monitorctl restart")
        follower.read_until("text=stopped")
        site.apply()
        follower.read_until(" policy ")


def test_an_export_is_read_elsewhere(site):
    site.run(f"CITADEL_KEY=/no/key citadel log --export out --nonce {NONCE}", user="root")
    site.run("cp ~/.config/citadel/owner.key* . && chown alice owner.key*", user="root")
    command = "citadel log --key owner.key --from out"
    assert "The log is whole" in site.run(f"{command} --verify --nonce {NONCE}").stdout
    assert "another nonce" in site.run(f"{command} --verify --nonce {'b2' * 32}", status=1).stderr
    assert f"object={site.path}/note" in site.run(f"{command} --kind refusal").stdout


def test_verify_finds_an_edit_a_gap_and_a_cut_off_end(site):
    def root(command):
        site.run(command, user="root")

    def overwrite(source, offset, size):
        root(f"dd if={source} of={LOG} bs=1 seek={offset} count={size} conv=notrunc")

    last, findings = verify(site, 0)
    assert not findings
    root(f"cp {LOG} whole")
    overwrite("/dev/urandom", BLOCK_SIZE + 500, 16)
    assert verify(site, 1) == (last, [("edit", 2, 2)])
    overwrite("/dev/zero", BLOCK_SIZE, BLOCK_SIZE)
    assert verify(site, 1) == (last, [("gap", 2, 2)])
    root(f"cat whole >{LOG}")
    assert verify(site, 0) == (last, [])
    root(f"truncate -s {(last - 2) * BLOCK_SIZE} {LOG}")
    assert verify(site, 1) == (last, [("cut-off end", last - 1, last)])

    site.guest.monitor.kill()
    assert (
        "the end cannot be checked"
        in site.run("citadel log --verify", user="root", status=1).stderr
    )
    site.guest.monitor.start()
    assert verify(site, 1)[1] == [("gap", last - 1, last)]
    result = site.run("citadel log --kind dropped", user="root")
    assert "lost its end" in result.stdout
    assert f"blocks {last - 1} to {last}: missing" in result.stderr
