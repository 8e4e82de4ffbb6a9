# SPDX-License-Identifier: Apache-2.0
"""The owner's key, and the files that remember a monitor."""

import errno
import os

import pytest
from verifying import MONITOR_KEY, OTHER, OWNER, SEED, WAITING

MONITOR_LINE = f"citadel-monitor-key 1 {MONITOR_KEY}"


def version_line(version, key=MONITOR_KEY):
    return f"citadel-store-version 1 {key} {version}"


@pytest.fixture
def owned(bench):
    """As "citadel init" leaves the owner's machine."""
    bench.put_key("owner.key", f"citadel-owner-key 1 {SEED}")
    bench.put_key("owner.key.monitor", MONITOR_LINE)
    return bench


@pytest.mark.parametrize(("state", "command"), [("new", "init"), ("locked", "recover")])
def test_a_waiting_monitor(bench, state, command):
    for key in (MONITOR_KEY, OTHER):
        run = bench.verify(evidence=bench.evidence(state=state, key=key, **WAITING)).passes()
        assert bench.pins() == {"owner.key.verified": f"citadel-verified-key 1 {key}\n"}
    assert f"citadel {command}" in run.stdout
    assert run.stderr == ""
    assert bench.keys.stat().st_mode & 0o777 == 0o700


def test_a_locked_monitor_leaves_the_other_pins(owned):
    owned.verify().passes()
    before = owned.pins()
    owned.verify(evidence=owned.evidence(state="locked", key=OTHER, **WAITING)).passes()
    assert owned.pins() == before | {"owner.key.verified": f"citadel-verified-key 1 {OTHER}\n"}


def test_a_monitor_seen_for_the_first_time(bench):
    warnings = bench.verify().passes().stderr
    assert "owner was not checked" in warnings
    assert "nobody else knows" in warnings
    assert bench.pins() == {
        "owner.key.monitor": MONITOR_LINE + "\n",
        "owner.key.version": version_line(40) + "\n",
    }


def test_the_owners_monitor_draws_no_warning(owned):
    assert owned.verify().passes().stderr == ""


@pytest.mark.parametrize("flags", [(), ("--no-pin",), ("--allow-older",)])
@pytest.mark.parametrize(
    ("claims", "check"),
    [({"key": OTHER}, "monitor key"), ({"owner_key": OTHER}, "owner"), (WAITING, "owner")],
)
def test_someone_elses_monitor(owned, flags, claims, check):
    before = owned.pins()
    owned.verify(*flags, evidence=owned.evidence(**claims)).refuses(check)
    assert owned.pins() == before


def test_the_owner_flag_replaces_the_key(owned):
    owned.verify("--owner", OTHER).refuses("owner", OWNER)
    owned.verify("--owner", OTHER, evidence=owned.evidence(owner_key=OTHER)).passes()


def test_rollback(owned):
    for version in (0, 40, 40, 41):
        owned.verify(evidence=owned.evidence(store_version=version)).passes()
        assert owned.pins()["owner.key.version"] == version_line(version) + "\n"
    owned.verify().refuses("rollback", "41", "--allow-older")
    owned.verify("--no-pin").refuses("rollback")
    assert "has seen 41" in owned.verify("--allow-older").passes().stderr
    assert owned.pins()["owner.key.version"] == version_line(41) + "\n"


def test_another_monitors_version_does_not_count(owned):
    owned.put_key("owner.key.version", version_line(99, OTHER))
    owned.verify().passes()
    assert owned.pins()["owner.key.version"] == version_line(40) + "\n"


def test_a_rollback_pins_no_monitor(bench):
    bench.put_key("owner.key.version", version_line(99))
    bench.verify().refuses("rollback")
    assert list(bench.pins()) == ["owner.key.version"]


@pytest.mark.parametrize("claims", [{}, {"state": "new", **WAITING}])
def test_nothing_is_written_unasked_or_unverified(bench, claims):
    evidence = bench.evidence(**claims)
    bench.verify("--no-pin", evidence=evidence).passes()
    bench.verify(evidence=evidence, status="OutOfDate").refuses("TCB status")
    bench.verify("--nonce", OTHER, evidence=evidence).refuses("nonce")
    assert not bench.keys.exists()


def test_where_the_key_is(bench, monkeypatch):
    def pins_beside(key, *flags):
        assert f"{key}.monitor" in bench.verify(*flags).passes().stdout
        assert os.path.exists(f"{key}.monitor")

    monkeypatch.chdir(bench.folder)
    monkeypatch.setenv("CITADEL_KEY", "")
    monkeypatch.setenv("XDG_CONFIG_HOME", "relative")
    pins_beside(bench.keys / "owner.key")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(bench.folder / "config"))
    pins_beside(bench.folder / "config/citadel/owner.key")
    monkeypatch.setenv("CITADEL_KEY", str(bench.folder / "named.key"))
    pins_beside(bench.folder / "named.key")
    pins_beside("flag.key", "--key", "flag.key")


@pytest.mark.parametrize("name", ["owner.key", "owner.key.monitor", "owner.key.version"])
@pytest.mark.parametrize("line", ["", f"citadel-owner-key 2 {SEED}", MONITOR_LINE[:-1], "é"])
def test_a_damaged_file_is_not_taken_for_a_missing_one(owned, name, line):
    owned.put_key(name, line)
    before = owned.pins()
    run = owned.verify()
    run.refuses("key file", name)
    assert SEED not in run.stderr
    assert owned.pins() == before


def test_a_failed_write_leaves_the_old_pin(owned, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    owned.put_key("owner.key.version", version_line(39))
    before = owned.pins()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        run = owned.verify()
    run.refuses("pinning", "No space")
    assert owned.pins() == before


def test_a_folder_that_cannot_be_made(bench):
    key = bench.evidence_file / "owner.key"
    bench.verify("--key", key, evidence=bench.evidence(state="new", **WAITING)).refuses("pinning")
