# SPDX-License-Identifier: Apache-2.0
"""`attest`, `init`, `recover` and `status`, with a real monitor that waits on the host."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest
from kernel_end import Kernel
from link_messages import Rows
from nacl.public import SealedBox
from nacl.signing import SigningKey

pytestmark = pytest.mark.usefixtures("without_citadel")

STATE = ("--state", "state")
ATTEST = ("attest", *STATE, "--tpm", "none")
KEY = ("--key", "owner/key")
CARRY = ("--evidence", "evidence", "-o", "order", *KEY)


@pytest.fixture
def new_host(sanitized_dir, tmp_path):
    with ExitStack() as kernels:

        def make(state="state", program="bin/citadel-monitor"):
            return kernels.enter_context(closing(Kernel(sanitized_dir / program, tmp_path / state)))

        yield make


@pytest.fixture
def host(new_host):
    return new_host().start_waiting()


@pytest.fixture
def enclave(standin, new_host):
    return standin.host(new_host(program="tests/standin-monitor")).start_waiting()


@pytest.fixture
def verify(citadel, build_dir, standin, tmp_path):
    """Attests the waiting enclave, and has citadel-verify pin it."""

    def run():
        nonce = ("--nonce", os.urandom(32).hex())
        assert not citadel(*ATTEST, *nonce, "-o", "evidence").stderr
        trust = standin.platform.arguments(tmp_path)
        command = [build_dir / "bin/citadel-verify", "evidence", *nonce, *KEY, *trust]
        subprocess.run(command, cwd=tmp_path, check=True)

    return run


def pin(path):
    return bytes.fromhex(path.read_text().split()[2])


def connect(host, tmp_path):
    """Links the monitor, which must be the one that was pinned, and gives it a label."""
    host.owner = SigningKey(pin(tmp_path / "owner/key"))
    host.resume()
    assert host.key == pin(tmp_path / "owner/key.monitor")
    assert host.status().owner_key == bytes(host.owner.verify_key)
    host.apply(Rows().tags("a"))
    return host.label("a")


def lose_key(host, name="key"):
    host.stop()
    (host.state / name).unlink()
    host.start_waiting()


def change_evidence(tmp_path, **members):
    path = tmp_path / "evidence"
    path.write_text(json.dumps(json.loads(path.read_text()) | members, indent=2))


def test_init_and_recover_on_one_machine(citadel, host, tmp_path):
    state = json.loads(citadel("status", "--json", *STATE, status=1).stdout)
    assert (state["waiting"]["state"], state["host"], state["kernel"]) == ("new", "native", None)
    assert "run 'citadel init'" in citadel("recover", *STATE, *KEY, status=1).stderr
    made = json.loads(citadel("init", "--json", *STATE, *KEY).stdout)
    assert (made["key_created"], made["provisioned"]) == (True, True)
    label = connect(host, tmp_path)
    assert made["monitor_key"] == host.key.hex()

    lose_key(host)
    result = citadel("status", *STATE, status=1)
    assert "waiting for 'citadel recover'" in result.stdout
    assert "state/key" in result.stderr
    assert "run 'citadel recover'" in citadel("init", *STATE, *KEY, status=1).stderr
    (tmp_path / "other").write_text(f"citadel-owner-key 1 {'11' * 32}\n")
    assert "does not open" in citadel("recover", *STATE, "--key", "other", status=1).stderr
    assert json.loads(citadel("recover", "--json", *STATE, *KEY).stdout)["recovered"]
    assert host.resume().tags(label) == {"a"}


def test_recovery_from_a_copy_on_a_new_machine(citadel, host, new_host, tmp_path):
    citadel("init", *STATE, *KEY)
    label = connect(host, tmp_path)
    host.stop()
    shutil.copytree(host.state, tmp_path / "copy", ignore=shutil.ignore_patterns("key"))
    moved = new_host("copy").start_waiting()
    (tmp_path / "owner/key.monitor").unlink()
    assert "there is no owner/key.monitor" in citadel("recover", "--state", "copy", *KEY).stderr
    assert moved.resume().tags(label) == {"a"}
    assert moved.key == host.key == pin(tmp_path / "owner/key.monitor")


def test_recovery_passes_over_a_data_key_that_the_host_chose(citadel, host, tmp_path):
    citadel("init", *STATE, *KEY)
    connect(host, tmp_path)
    lose_key(host)
    citadel(*ATTEST, "-o", "evidence", status=1)
    real = json.loads((tmp_path / "evidence").read_text())["wrapped_keys"][0]
    owner = host.owner.verify_key
    chosen = SealedBox(owner.to_curve25519_public_key()).encrypt(b"\1\0" + bytes(32) + bytes(owner))
    change_evidence(tmp_path, wrapped_keys=[chosen.hex()])
    assert "not the store of the monitor" in citadel("recover", *CARRY, status=1).stderr
    change_evidence(tmp_path, wrapped_keys=[chosen.hex(), real])
    citadel("recover", *CARRY)
    assert "run 'citadel recover'" in citadel("init", *STATE, "--order", "order", status=1).stderr
    citadel("recover", *STATE, "--order", "order")
    host.resume()


def test_without_sgx_nothing_is_attested(citadel, host, tmp_path):
    result = citadel(*ATTEST, status=1)
    assert "no hardware evidence" in result.stderr
    assert "nothing is attested" in result.stderr
    evidence = json.loads(result.stdout)
    assert (evidence["quote"], evidence["state"], evidence["wrapped_keys"]) == (None, "new", [])
    (tmp_path / "evidence").write_text(result.stdout)

    assert "give --unverified" in citadel("init", *CARRY, status=1).stderr
    assert not (tmp_path / "owner").exists()
    assert not json.loads(citadel("init", *CARRY, "--unverified", "--json").stdout)["provisioned"]
    assert "is provisioned" in citadel("init", *STATE, "--order", "order").stdout
    connect(host, tmp_path)


def test_an_owner_who_expects_sgx_is_not_talked_out_of_it(citadel, host, tmp_path):
    (tmp_path / "owner").mkdir()
    (tmp_path / "owner/key.verified").write_text(f"citadel-verified-key 1 {'11' * 32}\n")
    assert "you expect SGX" in citadel("init", *STATE, *KEY, status=1).stderr
    citadel("init", *STATE, *KEY, "--unverified")
    connect(host, tmp_path)


def test_the_life_of_an_enclave_by_carried_files(citadel, enclave, verify, tmp_path):
    citadel(*ATTEST, "-o", "evidence")
    for attempt in (CARRY, (*CARRY, "--unverified"), (*STATE, *KEY)):
        refusal = citadel("init", *attempt, status=1).stderr
        assert "has not been verified" in refusal
        assert "citadel-verify evidence.json" in refusal
    for half_a_lie in ({"host": "native"}, {"host": "gramine-sgx", "quote": None}):
        change_evidence(tmp_path, **half_a_lie)
        assert "not been verified" in citadel("init", *CARRY, "--unverified", status=1).stderr
    assert not (tmp_path / "order").exists()
    verify()
    citadel("init", *CARRY)
    citadel("init", *STATE, "--order", "order")
    label = connect(enclave, tmp_path)

    (tmp_path / "order").unlink()
    lose_key(enclave, "key.sgx")
    citadel(*ATTEST, "-o", "evidence")
    assert "before it restarted" in citadel("recover", *CARRY, status=1).stderr
    change_evidence(tmp_path, host="native", quote=None)
    assert "the store was made under SGX" in citadel("recover", *CARRY, status=1).stderr
    assert not (tmp_path / "order").exists()
    verify()
    citadel("recover", *CARRY)
    citadel("recover", *STATE, "--order", "order")
    assert enclave.resume().tags(label) == {"a"}
    assert not (tmp_path / ".config").exists()


def test_an_order_does_not_outlive_the_monitor_that_it_was_for(citadel, host, tmp_path):
    def sign():
        citadel(*ATTEST, "-o", "evidence", status=1)
        return citadel("init", *CARRY, "--unverified")

    sign()
    key = (tmp_path / "owner/key").read_text()
    host.stop()
    assert "none is waiting in state" in citadel(*ATTEST, status=1).stderr
    host.start_waiting()
    assert "has restarted" in citadel("init", *STATE, "--order", "order", status=1).stderr
    assert "last used with another monitor" in sign().stderr
    citadel("init", *STATE, "--order", "order")
    connect(host, tmp_path)
    assert (tmp_path / "owner/key").read_text() == key


def test_status_gives_up_on_a_killed_monitor(citadel, host):
    assert "waiting" in citadel("status", *STATE, status=1).stdout
    host.monitor.popen.kill()
    host.monitor.wait()
    assert (host.state / "mailbox.in").exists()
    assert not citadel("status", *STATE, status=1).stdout


@pytest.mark.usefixtures("host")
def test_bad_files(citadel, tmp_path):
    good = citadel(*ATTEST, status=1).stdout
    for members, message in (
        ({"format": 3}, "a format that this version can read"),
        ({"state": "running"}, "the monitor is running"),
        ({"state": 1}, '"state" is missing or malformed'),
        ({"host": "unknown"}, '"host"'),
        ({"key": "11" * 31}, '"key"'),
        ({"key": "00" * 32}, "nothing can be sealed"),
        ({"quote": "xy"}, '"quote"'),
        ({"wrapped_keys": ["11"] * 3}, '"wrapped_keys"'),
    ):
        (tmp_path / "evidence").write_text(json.dumps(json.loads(good) | members))
        assert message in citadel("init", *CARRY, "--unverified", status=1).stderr
    (tmp_path / "evidence").write_text(good[:-9])
    assert "is not evidence" in citadel("init", *CARRY, status=1).stderr
    assert "not a Citadel order" in citadel("init", "--order", "evidence", status=1).stderr

    (tmp_path / "evidence").write_text(good)
    citadel("init", *CARRY, "--unverified")
    key = (tmp_path / "owner/key").read_text()
    for command in (ATTEST, ("init", *CARRY, "--unverified")):
        assert "left alone" in citadel(*command, "-o", "owner/key", status=1).stderr
    assert (tmp_path / "owner/key").read_text() == key
    assert "an order for 'citadel init'" in citadel("rotate", "--order", "order", status=1).stderr
