# SPDX-License-Identifier: Apache-2.0
"""citadel-pkcs11.so across threads, forks and restarts, and its keys across the owner's repairs."""

import json
import subprocess

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from lab import Lab
from signing import MODULE, import_keys, signer, since_last_apply, verify
from sites import row

# As in pkcs11/client.c.
ROUND = 16 * 4 + 8 + 1
NOT_PERMITTED, HANDLE_INVALID, DEVICE_ERROR = "error 0x68", "error 0x60", "error 0x30"
PATIENT = row("settings", name="wait_seconds", value=300)
STATE = "/var/lib/citadel"


def crowd(guest, key="web"):
    return guest.spawn(["pkcs11-client", MODULE, key, "crowd"], user="alice")


def outcomes(client, public=None):
    """Of a round that has been started."""
    lines = [*iter(client.readline, "done")]
    assert len(lines) == ROUND
    for both in (bytes.fromhex(line) for line in lines if not line.startswith("error")):
        verify(both[32:], both[:32], public)
    return {line if line.startswith("error") else "signed" for line in lines}


def one_round(client, public=None):
    client.write("\n")
    return outcomes(client, public)


def test_threads_and_children_sign_through_restarts_of_the_monitor(lab):
    guest = lab.guest
    lab.apply(signer(), PATIENT)
    with crowd(guest) as client:
        assert one_round(client) == {"signed"}
        assert sum(entry["count"] for entry in since_last_apply(guest, "signature")) == ROUND
        guest.monitor.kill()
        guest.monitor.start()
        assert one_round(client) == {"signed"}
        guest.monitor.stop()
        client.write("\n")
        guest.monitor.start()
        assert outcomes(client) == {"signed"}
        lab.apply(PATIENT)
        assert one_round(client) == {NOT_PERMITTED}


@pytest.mark.slow
def test_signing_fails_while_the_monitor_is_away(lab):
    lab.apply(signer(), row("settings", name="wait_seconds", value=1))
    with crowd(lab.guest) as client:
        lab.guest.run("citadel key list")
        client.write("\n")
        outcomes(client)
        lab.guest.monitor.stop()
        try:
            assert one_round(client) == {DEVICE_ERROR}
        finally:
            lab.guest.monitor.start()
        lab.apply(signer(), PATIENT)
        assert one_round(client) == {"signed"}


@pytest.mark.slow
def test_a_handle_never_comes_to_stand_for_a_later_key_of_that_name(lab):
    def create():
        made = lab.guest.run("citadel key create brief >&2 && citadel key public brief").stdout
        return load_pem_public_key(made.encode())

    lab.apply(signer(key="brief"), PATIENT)
    public = create()
    assert "remove it first" in lab.sh("citadel key create brief", user="root", status=1).stderr
    with crowd(lab.guest, "brief") as client:
        assert one_round(client, public) == {"signed"}
        lab.guest.run("citadel key remove brief")
        assert one_round(client) == {HANDLE_INVALID}
        assert create() != public
        assert one_round(client) == {HANDLE_INVALID}
    lab.guest.run("citadel key remove brief")


def test_wrong_calls_get_the_standards_errors(lab, sanitized_dir):
    lab.apply(signer())
    client, module = sanitized_dir / "tests/pkcs11-client", sanitized_dir / "lib" / MODULE.name
    lab.guest.run([client, module, "web", "rules"], user="alice")


def test_the_slot_is_empty_on_a_kernel_without_citadel(build_dir):
    command = ["pkcs11-tool", "--module", build_dir / "lib" / MODULE.name, "--list-slots"]
    quiet, verbose = (
        subprocess.run(command, env=env, capture_output=True, text=True, check=True)
        for env in ({}, {"CITADEL_PKCS11_VERBOSE": "1"})
    )
    if "token label" in quiet.stdout:
        pytest.skip("this kernel runs Citadel")
    assert ("(empty)" in quiet.stdout, quiet.stderr) == (True, "")
    assert "this kernel is not running Citadel" in verbose.stderr


@pytest.mark.slow
def test_keys_survive_recovery_rotation_and_a_backup_of_the_store(new_guest):
    guest = new_guest()
    import_keys(guest)
    guest.run("citadel key create made -o /srv/order && citadel key --order /srv/order")
    Lab(guest).apply(signer(), signer(key="made"), PATIENT)
    keys = guest.run("citadel key list --json").stdout
    publics = {key["name"]: load_pem_public_key(key["pem"].encode()) for key in json.loads(keys)}

    def check():
        assert guest.run("citadel key list --json").stdout == keys
        for name in "web", "made":
            with crowd(guest, name) as client:
                assert one_round(client, publics[name]) == {"signed"}

    guest.run(f"monitorctl stop && rm {STATE}/key && monitorctl start && citadel recover")
    check()
    guest.run("citadel rotate --new-key /srv/next.key")
    check()
    guest.run("citadel rotate --data-key --key /srv/next.key --new-key /srv/last.key")
    check()

    guest.run("citadel backup --store -o /srv/store.tar")
    guest.run("citadel key remove made --key /srv/last.key")
    assert guest.run("citadel key public made", check=False).status == 1
    guest.run(f"monitorctl stop && rm {STATE}/* && tar -xf /srv/store.tar -C {STATE}")
    guest.reboot()
    guest.run("citadel recover --key /srv/last.key")
    check()
