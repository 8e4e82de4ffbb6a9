# SPDX-License-Identifier: Apache-2.0
"""`citadel rotate --data-key`: the owner's part on the host, and docs/recovery.md in a guest."""

import json
import os
import subprocess
from contextlib import closing

import owner_end
import pytest
from kernel_end import Kernel
from link_messages import BOB, pb, subject
from nacl.signing import SigningKey
from owner_end import BLOCK_SIZE, LOG_BLOCKS
from test_cli_log_kept import ROWS, export, flood

CARRY = ("rotate", "--data-key", "--key=key", "--evidence=evidence", "-o", "order")
NONCE = b"n" * 32


def pin(path):
    return bytes.fromhex(path.read_text().split()[2])


def start(kernel, folder):
    kernel.start()
    (folder / "key").touch(0o600)
    (folder / "key").write_text(f"citadel-owner-key 1 {bytes(kernel.owner).hex()}\n")
    (folder / "key.monitor").write_text(f"citadel-monitor-key 1 {kernel.key.hex()}\n")
    return kernel


@pytest.fixture
def kernel(without_citadel, build_dir, tmp_path):
    with closing(Kernel(build_dir / "bin/citadel-monitor", tmp_path / "state")) as made:
        yield start(made, tmp_path)
    for large in ("state/log", "export"):
        (tmp_path / large).unlink(missing_ok=True)


def attest(kernel, for_rotation=True):
    """No kernel relays `citadel attest` here, so this writes what it would."""
    found = kernel.call(attest={"nonce": NONCE, "for_rotation": for_rotation}).evidence
    names = ("key", "owner_key", "policy_hash", "quote", "bound_to")
    members = {
        "format": 2 if for_rotation else 1,
        "host": "gramine-sgx" if kernel.for_sgx else "native",
        "state": "rotating" if for_rotation else "running",
        "nonce": NONCE.hex(),
        "store_version": found.store_version,
        "wrapped_keys": [],
        **{name: getattr(found, name).hex() or None for name in names},
    }
    (kernel.state.parent / "evidence").write_text(json.dumps(members, indent=2))


def load(kernel):
    return kernel.call(order={"order": (kernel.state.parent / "order").read_bytes()})


def test_an_enclave_gets_the_key_only_once_it_is_verified(
    without_citadel, citadel, standin, sanitized_dir, build_dir, tmp_path
):
    def verify(key):
        command = [build_dir / "bin/citadel-verify", "evidence", "--nonce", NONCE.hex()]
        command += ["--key", key, *standin.platform.arguments(tmp_path)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    program = sanitized_dir / "tests/standin-monitor"
    with closing(standin.host(Kernel(program, tmp_path / "state"))) as kernel:
        attest(start(kernel, tmp_path), for_rotation=False)
        assert "attest --for-rotation" in citadel(*CARRY, status=1).stderr
        attest(kernel)
        assert "has not been verified" in citadel(*CARRY, "--new-key=next", status=1).stderr
        assert not (tmp_path / "next").exists()
        assert "rotate --data-key" in verify("key").stdout
        made = json.loads(citadel(*CARRY, "--new-key=next", "--json").stdout)
        assert (made["former_key"], pin(tmp_path / "key.monitor")) == (kernel.key.hex(), kernel.key)
        assert load(kernel).status.monitor_key.hex() == made["monitor_key"]
        attest(kernel, for_rotation=False)
        assert [verify(key).returncode for key in ("key", "next")] == [1, 0]

        kernel.stop()
        (kernel.state / "key.sgx").unlink()
        kernel.start_waiting()
        citadel("attest", "--state=state", "--tpm=none", f"--nonce={NONCE.hex()}", "-o", "evidence")
        assert verify("next").returncode == 0
        refused = citadel("recover", "--state=state", "--key=key", status=1)
        assert "does not open the store's data key" in refused.stderr
        citadel("recover", "--state=state", "--key=next")
        assert kernel.resume().status().monitor_key == pin(tmp_path / "next.monitor")


def test_an_order_that_was_never_loaded_locks_nobody_out(citadel, kernel, tmp_path):
    old = kernel.key.hex()
    (tmp_path / "key.bound").write_text(f"citadel-bound-monitor 1 {old}\n")
    attest(kernel)
    assert "give --unverified" in citadel(*CARRY, status=1).stderr
    assert f"former   {old}" in citadel(*CARRY, "--unverified").stdout

    kernel.stop()
    (kernel.state / "key").unlink()
    kernel.start_waiting()
    recover = ("recover", "--state=state", "--key=key")
    assert "not the store of the monitor" in citadel(*recover, status=1).stderr
    assert "that --monitor names" in citadel(*recover, "--monitor", "0" * 64, status=1).stderr
    citadel(*recover, "--monitor", old)
    assert "attest it again" in load(kernel.resume()).message

    attest(kernel)
    citadel(*CARRY, "--unverified")
    citadel(*CARRY, "--unverified")
    assert "another monitor" in load(kernel).message
    citadel(*CARRY, "--unverified", "--monitor", old)
    new = load(kernel).status.monitor_key
    pins = [pin(tmp_path / f"key.{name}") for name in ("monitor", "bound", "former")]
    assert pins == [new, new, kernel.key]


def test_a_second_order_for_one_next_key_keeps_its_pins_together(citadel, kernel, tmp_path):
    (tmp_path / "key.bound").write_text(f"citadel-bound-monitor 1 {kernel.key.hex()}\n")
    attest(kernel)
    for _ in range(2):
        citadel(*CARRY, "--unverified", "--new-key=next")
    new = load(kernel).status.monitor_key
    names = ("next.monitor", "next.bound", "next.former", "key.monitor", "key.bound")
    assert [pin(tmp_path / name) for name in names] == [new, new, *[kernel.key] * 3]


def forge(kernel, number):
    """Replaces a block with another that the old data key has signed. Returns what it replaced."""
    with (kernel.state / "log").open("r+b") as log:
        log.seek((number - 1) * BLOCK_SIZE)
        block = log.read(BLOCK_SIZE)
        body = block[:200] + os.urandom(8) + block[208:-64]
        signed = owner_end.identity(kernel.former[0]).sign(
            b"citadel block 1" + owner_end.blake(body)
        )
        log.seek((number - 1) * BLOCK_SIZE)
        log.write(body + signed.signature)
    return body


def test_one_log_runs_through_rotations(citadel, kernel, tmp_path):
    def log(*options, key="key", **settings):
        monitor = ("--monitor", kernel.key.hex())
        return citadel("log", "--from=export", f"--key={key}", *monitor, *options, **settings)

    kernel.apply(ROWS)
    export(kernel)
    log("--verify")
    first, remembered = kernel.key.hex(), (tmp_path / "key.log").read_text()
    (tmp_path / "export").rename(tmp_path / "earlier")
    assert [kernel.rotate(owner).code for owner in (None, SigningKey(b"n" * 32))] == [0, 0]
    (tmp_path / "next").touch(0o600)
    (tmp_path / "next").write_text(f"citadel-owner-key 1 {bytes(kernel.owner).hex()}\n")
    export(kernel.restart())

    report = json.loads(log("--verify", "--json").stdout)
    assert (report["first"], report["losses"], report["former_keys"][1:]) == (1, 0, [first])
    shown = log("--old-key=key", key="next")
    assert (shown.stdout.count("replaced the data key"), shown.stderr) == (2, "")
    assert " policy " in shown.stdout
    citadel("log", "--from=earlier", "--verify", "--key=elsewhere", "--monitor", first)

    # What was verified under the first key is still held against the log.
    (tmp_path / "key.log").write_text(remembered[:-65] + "0" * 64 + "\n")
    assert "fork" in log("--verify", status=1).stderr
    (tmp_path / "key.log").unlink()
    forge(kernel, report["last"] - 4)
    export(kernel)
    assert "not as the monitor signed" in log("--verify", status=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("restarts", [False, True])
def test_old_blocks_are_carried_but_no_forged_one(citadel, kernel, restarts):
    kernel.apply(ROWS)
    forged, label = kernel.flush_log().number, kernel.label("a")
    assert kernel.publish(subject(uid=BOB), label, b"/before")[0].granted
    assert kernel.rotate().code == pb.CODE_OK
    body = forge(kernel, forged)
    flood(kernel.restart() if restarts else kernel, LOG_BLOCKS)
    export(kernel)
    log = ("log", "--from=export", "--key=key", "--monitor", kernel.key.hex())
    assert "/before" in citadel(*log, "--kind=publish").stdout
    assert "replaced the data key" in citadel(*log, "--kind=owner").stdout
    assert body[120:1000] not in (kernel.state / "log").read_bytes()
    assert "cannot be kept" in kernel.monitor.log()
    assert json.loads(citadel(*log, "--verify", "--json").stdout)["former_keys"] == []


POLICY = """
    INSERT INTO tags (name) VALUES ('medical');
    INSERT INTO paths (path, tag) VALUES ('/srv/records', 'medical');
    INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'medical', 'add'),
        ('user:alice', 'medical', 'remove');
    INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'medical', 'output'),
        ('user:root', 'medical', 'backup');
"""
OWNER = "export CITADEL_KEY=/srv/owner/key; cd /srv/owner; "


def status(guest):
    return json.loads(guest.run("citadel status --json").stdout)


def assert_enforcing(guest, path="/srv/records/a"):
    read = f"citadel run --secrecy medical -- cat {path}"
    assert guest.run(read, user="alice").stdout == "SECRET\n"
    assert guest.run(f"cat {path}", user="bob", check=False).status == 1


@pytest.mark.slow
def test_a_host_whose_boot_pins_the_key_is_never_locked_out(new_guest, tmp_path):
    def boot(key):
        pinned = [f"citadel.key={key}"]
        booted = new_guest(disks=tmp_path, start_monitor=False, kernel_arguments=pinned)
        booted.monitor.start()
        return booted

    def owner(command, **options):
        return guest.run(OWNER + command, **options)

    def publish(name):
        command = f"citadel publish --receipt {name}.receipt /srv/records/a {name} && sync"
        guest.run(command, user="alice", cwd="/srv/owner")

    def check_receipt(name, *options, check=True):
        command = ["citadel", "receipt", f"/srv/owner/{name}.receipt", *options]
        return guest.run(command, user="bob", check=check)

    guest = new_guest(disks=tmp_path)
    guest.run("mkdir -m 1777 /srv/records /srv/owner && echo SECRET >/srv/records/a")
    guest.run("citadel apply -", input=POLICY)
    guest.run("cd /root/.config/citadel && cp owner.key /srv/owner/key")
    owner("citadel init && citadel log --verify && citadel backup /srv/records -o old.age")
    old = status(guest)["monitor"]["monitor_key"]
    publish("before")
    guest.close()

    guest = boot(old)
    new = json.loads(owner("citadel rotate --data-key --json").stdout)["monitor_key"]
    assert_enforcing(guest)
    publish("after")
    assert "by alice" in check_receipt("after").stdout
    assert f"not by the monitor {new}" in check_receipt("before", check=False).stderr
    assert "by alice" in check_receipt("before", "--monitor", old).stdout
    guest.power_off()
    guest.close()

    guest = boot(old)
    assert_enforcing(guest)
    shown = guest.run("citadel status").stdout
    assert f"monitor key  {new}, not pinned\nformer key   {old}, pinned on the kernel's" in shown
    assert "present key in citadel.key=" in shown
    assert f"former monitor key {old}" in owner("citadel log --verify").stdout
    listed = owner("citadel log --verify --key absent && citadel restore --list old.age")
    assert "signed by a former key" in listed.stderr
    guest.monitor.stop()
    guest.run("rm /var/lib/citadel/key")
    guest.monitor.start()
    assert new in owner("citadel recover").stdout

    # Again, by a carried order and for a new owner, before the boot has caught up.
    assert "rotating" in owner("citadel attest --for-rotation | tee evidence").stdout
    carry = "citadel rotate --data-key --new-key next --evidence evidence --unverified -o order"
    newest = json.loads(owner(f"{carry} --json").stdout)["monitor_key"]
    assert "new data key.\nowner" in owner("citadel rotate --order order").stdout
    guest.close()

    guest = boot(newest)
    assert_enforcing(guest)
    assert status(guest)["monitor"]["former_keys"] == [new, old]
    assert "present key in citadel.key=" not in guest.run("citadel status").stdout
    owner("citadel apply --key next - && citadel log --verify --key next", input=POLICY)
    owner("citadel restore --key next --old-key key --only /srv/records old.age /srv/again")
    assert_enforcing(guest, "/srv/again/a")
