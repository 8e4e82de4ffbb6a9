# SPDX-License-Identifier: Apache-2.0
"""`citadel tpm`: as docs/tpm.md has it in a guest with swtpm, and the owner's part on the host."""

import json
import os
import subprocess
from contextlib import closing

import pytest
from bound_site import BoundSite
from kernel_end import Kernel
from link_messages import pb

STATE = "/var/lib/citadel"
POLICY = """
    INSERT INTO tags (name) VALUES ('medical');
    INSERT INTO paths (path, tag) VALUES ('/srv/records', 'medical');
    INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'medical', 'add');
"""
RELEASE = "INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'medical', 'output');"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "tpm takes show, bind"),
        (["answer"], "answer takes one CHALLENGE"),
        (["bind", "-o", "order"], "--evidence"),
        (["show", "--key", "key"], "only bind and unbind"),
        (["unbind", "--fingerprint", "00" * 32], "only bind takes"),
        (["bind", "--fingerprint", "00"], "64 hex digits"),
        (["bind", "--order", "order"], "no other argument"),
    ],
)
def test_wrong_usage(citadel, arguments, words):
    assert words in citadel("tpm", *arguments, status=2).stderr


def test_only_a_device_is_written_to(citadel, new_tpm, tmp_path):
    (tmp_path / "file").write_text("precious")
    assert "is not a device" in citadel("tpm", "show", "--tpm", "file", status=1).stderr
    assert (tmp_path / "file").read_text() == "precious"
    assert "there is no TPM at" in citadel("tpm", "show", "--tpm", "absent", status=1).stderr
    assert len(citadel("tpm", "show", "--tpm", new_tpm().device).stdout) == 65


@pytest.mark.usefixtures("without_citadel")
def test_an_owner_elsewhere_binds_an_enclave_and_sees_that_it_is_bound(
    citadel, standin, new_tpm, sanitized_dir, build_dir, tmp_path
):
    kernel = standin.host(Kernel(sanitized_dir / "tests/standin-monitor", tmp_path / "state"))
    site = BoundSite(kernel, new_tpm())
    shown = json.loads(citadel("tpm", "show", "--json", "--tpm", site.tpm.device).stdout)
    nonce = os.urandom(32)

    def attest():
        """No kernel relays `citadel attest` here, so this writes what it would."""
        found = kernel.call(attest={"nonce": nonce}).evidence
        unconfirmed = found.stage == pb.STAGE_UNCONFIRMED
        names = ("key", "owner_key", "policy_hash", "quote", "bound_to", "challenge")
        members = {
            "format": 2 if found.bound_to or unconfirmed else 1,
            "host": "gramine-sgx",
            "state": "unconfirmed" if unconfirmed else "running",
            "nonce": nonce.hex(),
            **{name: getattr(found, name).hex() or None for name in names},
            "store_version": found.store_version,
            "wrapped_keys": [],
            "tpm": shown,
        }
        (tmp_path / "evidence").write_text(json.dumps(members))
        return members

    def verify(*flags):
        command = [build_dir / "bin/citadel-verify", "evidence", "--nonce", nonce.hex(), "--json"]
        command += ["--key", "key", *standin.platform.arguments(tmp_path), *flags]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        return json.loads(result.stdout)

    def sign(*arguments, **options):
        return citadel("tpm", *arguments, "--evidence=evidence", "-oorder", "--key=key", **options)

    with closing(kernel):
        kernel.start()
        (tmp_path / "key").touch(0o600)
        (tmp_path / "key").write_text(f"citadel-owner-key 1 {bytes(kernel.owner).hex()}\n")
        (tmp_path / "key.monitor").write_text(f"citadel-monitor-key 1 {kernel.key.hex()}\n")
        attest()
        assert "key.tpm does not exist" in sign("bind", status=1).stderr
        assert "not the one given" in sign("bind", "--fingerprint", "00" * 32, status=1).stderr
        assert "version 1" in sign("bind", "--fingerprint", shown["fingerprint"]).stdout
        assert "your order was never loaded" in verify()["reason"]

        assert site.load((tmp_path / "order").read_bytes()) == ""
        members = attest()
        assert verify()["bound_to"] == shown["fingerprint"]
        (tmp_path / "evidence").write_text(json.dumps(members | {"bound_to": "11" * 32}))
        assert verify()["check"] == "report data"

        site.tpm.tool("clear")
        assert site.is_refused(None, "cleared")
        # Root shows the evidence of the confirmed store, with the challenge of this one.
        forged = members | {"challenge": attest()["challenge"]}
        (tmp_path / "evidence").write_text(json.dumps(forged))
        assert sign("bind").stderr == ""
        assert "that the TPM has confirmed" in site.load((tmp_path / "order").read_bytes())
        attest()
        assert verify()["check"] == "unconfirmed"
        assert verify("--allow-unconfirmed")["written"] == []
        # Clearing a TPM leaves its keys, so the pin still holds.
        assert "may be an old copy" in sign("bind").stderr
        assert site.load((tmp_path / "order").read_bytes()) == ""
        attest()
        sign("unbind")
        assert site.load((tmp_path / "order").read_bytes()) == ""
        attest()
        assert verify()["bound_to"] is None


@pytest.mark.slow
def test_a_guest_refuses_an_older_store_until_the_owner_accepts_it(new_guest):
    guest = new_guest(tpm=True)

    def reads():
        command = "citadel run --secrecy medical -- cat /srv/records/a"
        return guest.run(command, user="alice", check=False).stdout == "SECRET\n"

    def await_tpm():
        """Under emulation, the monitor may stop waiting for it and start unconfirmed."""
        guest.run("while citadel status 2>&1 | grep -q 'until the TPM has'; do sleep 1; done")

    def with_monitor_stopped(script):
        guest.monitor.stop()
        guest.run(f"{script} && sync")

    guest.run("mkdir /srv/records && echo SECRET >/srv/records/a")
    guest.run("citadel apply -", input=POLICY + RELEASE)
    assert "tpm          not bound" in guest.run("citadel status").stdout
    assert "The store is bound" in guest.run("citadel tpm bind").stdout
    fingerprint = guest.run("citadel tpm show").stdout.strip()
    assert f"tpm          bound to {fingerprint}" in guest.run("citadel status --check").stdout
    assert guest.run("citadel tpm show", user="alice", check=False).status == 1
    with_monitor_stopped(f"tar -C {STATE} -cSf /srv/backup.tar .")
    guest.monitor.start()
    await_tpm()
    assert reads()
    guest.run("citadel apply -", input=POLICY)
    guest.power_off()
    guest.boot()
    await_tpm()
    assert (guest.run("citadel status").status, reads()) == (0, False)

    with_monitor_stopped(f"tar -C {STATE} -xf /srv/backup.tar")
    guest.reboot()
    await_tpm()
    status = guest.run("citadel status", check=False)
    assert "unconfirmed: the store is older" in status.stdout
    assert (status.status, "citadel tpm bind" in status.stderr, reads()) == (1, True, False)
    assert guest.run("cat /srv/records/a", check=False).status == 1
    evidence = json.loads(guest.run("citadel attest | tee /tmp/evidence").stdout)
    assert (evidence["format"], evidence["state"]) == (2, "unconfirmed")
    assert (evidence["bound_to"], bool(evidence["tpm"]["quote"])) == (fingerprint, True)
    guest.run("citadel tpm bind --evidence /tmp/evidence -o /srv/order")
    guest.run("citadel tpm --order /srv/order")
    assert reads()
    assert "replay" in guest.run("citadel tpm --order /srv/order", check=False).stderr
    assert "not bound to a TPM any more" in guest.run("citadel tpm unbind").stdout
    assert reads()


@pytest.mark.slow
def test_a_hardened_guest_whose_store_needs_a_tpm(new_guest):
    hardened = ["citadel.hardened=1", "lockdown=confidentiality"]
    guest = new_guest(tpm=True, start_monitor=False, kernel_arguments=hardened)
    guest.monitor.start()
    assert "citadel tpm bind" in guest.run("citadel init --needs-tpm").stdout
    policy = "INSERT INTO tags (name) VALUES ('medical');"
    assert "grants nothing" in guest.run("citadel apply -", input=policy, check=False).stderr
    # The data key keeps its meaning through a recovery.
    guest.run(f"monitorctl stop && rm {STATE}/key && monitorctl start && citadel recover")
    assert "is not bound yet" in guest.run("citadel status", check=False).stdout
    guest.run("citadel tpm bind")
    guest.run("citadel apply -", input=policy)
    assert json.loads(guest.run("citadel attest").stdout)["tpm"]["event_log"]
