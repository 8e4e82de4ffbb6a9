# SPDX-License-Identifier: Apache-2.0
"""`attest`, `recover`, `rotate` and `repair`, in a guest."""

import json
from functools import partial

import pytest

STATE = "/var/lib/citadel"
KEY = "/root/.config/citadel/owner.key"


@pytest.fixture
def root(own_site):
    return partial(own_site.run, user="root")


def status(root):
    return json.loads(root("citadel status --json").stdout)


def test_a_running_monitor_gives_evidence_to_root(own_site, root):
    assert not own_site.run("citadel attest", status=1).stdout
    result = root(f"citadel attest --nonce {'a1' * 32}", status=1)
    assert "nothing is attested" in result.stderr
    state = status(root)
    evidence = json.loads(result.stdout)
    assert len(bytes.fromhex(evidence.pop("challenge"))) == 32
    assert evidence == {
        "format": 1,
        "host": own_site.guest.monitor.host,
        "state": "running",
        "nonce": "a1" * 32,
        "key": state["kernel"]["monitor_key"],
        **{name: state["monitor"][name] for name in ("owner_key", "policy_hash", "store_version")},
        "quote": None,
        "wrapped_keys": [],
        "bound_to": None,
        "tpm": None,
    }


def test_recover_after_the_key_file_is_lost(own_site, root):
    before = status(root)
    assert "the monitor is running" in root("citadel recover", status=1).stderr
    own_site.guest.monitor.stop()
    root(f"rm {STATE}/key")
    own_site.guest.monitor.start()
    assert "waiting for 'citadel recover'" in root("citadel status", status=1).stdout
    assert "run 'citadel recover'" in root("citadel init", status=1).stderr
    assert before["kernel"]["monitor_key"] in root("citadel recover").stdout
    assert status(root)["monitor"]["policy_hash"] == before["monitor"]["policy_hash"]
    assert own_site.run("citadel run --secrecy medical -- cat records/a").stdout == "SECRET\n"
    own_site.run("cat records/a", user="bob", status=1)


def test_rotate_here_and_back_by_a_carried_order(own_site, root):
    first = status(root)["monitor"]["owner_key"]
    assert (
        "the key that it is to replace" in root(f"citadel rotate --new-key {KEY}", status=1).stderr
    )
    root("citadel log --verify")
    made = json.loads(root("citadel rotate --json --new-key next").stdout)
    assert (made["key_created"], made["owner_key"]) == (True, status(root)["monitor"]["owner_key"])
    root(f"cmp next.monitor {KEY}.monitor && cmp next.log {KEY}.log")
    assert "not the key of this monitor's owner" in own_site.apply(status=1).stderr
    root("citadel apply --key next -", input=own_site.policy)

    result = root("citadel log --key next")
    assert ("started" in result.stdout, "could not be opened" in result.stderr) == (False, True)
    result = root(f"citadel log --key next --old-key {KEY}")
    assert ("started" in result.stdout, result.stderr) == (True, "")

    root("citadel rotate --new-key third -o stale")
    assert "signature is not the owner's" in root("citadel rotate --order stale", status=1).stderr
    root(f"citadel rotate --key next --new-key {KEY} -o order")
    own_site.run("citadel rotate --order order", status=1)
    assert first in root("citadel rotate --order order").stdout
    own_site.apply()


def test_rotate_the_data_key_here(own_site, root):
    old = status(root)["monitor"]["monitor_key"]
    root("citadel log --verify")
    root("citadel log --follow >followed 2>&1 & echo $! >follower")
    root("until [ -s followed ]; do sleep 0.1; done")
    printed = root("citadel rotate --data-key").stdout
    root("until grep 'another key now' followed; do sleep 0.1; done; kill $(cat follower)")
    after = status(root)
    new = after["monitor"]["monitor_key"]
    assert f"monitor  {new}\nformer   {old}\n" in printed
    assert (after["kernel"]["monitor_key"], after["monitor"]["former_keys"]) == (old, [old])
    assert old in root("citadel log --verify").stdout
    root("citadel token --key signer --public-key")
    assert new in root("citadel token --key signer --json medical").stdout
    own_site.apply()
    assert own_site.run("citadel run --secrecy medical -- cat records/a").stdout == "SECRET\n"


def test_repair_of_labels_that_a_restored_backup_does_not_know(own_site, root):
    guest = own_site.guest
    guest.monitor.stop()
    root(f"cp -a {STATE} backup")
    guest.monitor.start()
    own_site.run(
        "mkdir tree && touch a b c tree/lost && citadel label --add payroll a b c tree/lost"
    )
    own_site.run("touch tree/plain")
    guest.monitor.stop()
    root(f"cp -a backup/. {STATE}")
    guest.reboot()

    root("citadel ls a", status=1)
    assert "no-such" in root("citadel repair --secrecy no-such a", status=1).stderr
    # Each path's order needs a higher serial, whatever the clock says.
    root("citadel repair --unlabelled tree/plain && date -s 2001-01-01")
    result = root("citadel repair -r --secrecy payroll --secrecy draft a tree")
    assert result.stdout == "a: 1 repaired, 0 unchanged\ntree: 1 repaired, 2 unchanged\n"
    assert own_site.tags("a", "tree/lost", "tree/plain") == [["draft", "payroll"]] * 2 + [[]]

    root("citadel repair --unlabelled -o order")
    own_site.run("citadel repair --order order b", status=1)
    assert json.loads(root("citadel repair --json --order order b").stdout)[0]["changed"] == 1
    assert "replay" in root("citadel repair --order order c", status=1).stderr
    root("cat c", status=1)
    root("cat b && citadel repair --unlabelled c a && cat c")
    assert own_site.tags("a") == [["draft", "payroll"]]
