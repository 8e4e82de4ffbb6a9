# SPDX-License-Identifier: Apache-2.0
"""The pages that hold the keys. These use the plain build, as sanitizers move stack and heap."""

import hashlib
import os
import signal
import subprocess
from pathlib import Path

import owner_end
import pytest
from link_messages import ALICE, Rows, subject


@pytest.mark.parametrize(
    ("use", "status", "seen"),
    [
        ("inside", 0, "a7\n"),
        *((use, -signal.SIGSEGV, "") for use in ("read", "write", "stack", "overflow")),
        *((use, 1, "") for use in ("size", "entry", "into", "into-stack")),
    ],
)
def test_only_the_gate_reaches_them(build_dir, tmp_path, use, status, seen):
    command = [build_dir / "tests/gate-probe", use]
    result = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=False)
    assert (result.returncode, result.stdout) == (status, seen)


def protections_around(pid, secrets):
    """For each secret, those of the mappings that hold it."""
    found = {name: set() for name in secrets}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, protection = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if "[v" in line or (protection == "---p" and end - start > 1 << 20):
                continue
            content = os.pread(memory.fileno(), end - start, start)
            for name, secret in secrets.items():
                if secret in content:
                    found[name].add(protection)
    return found


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can read the monitor's memory")
@pytest.mark.parametrize("restarts", [0, 1])
def test_no_copy_of_a_key_is_left_outside(new_kernel, build_dir, restarts):
    kernel = new_kernel(program=build_dir / "bin/citadel-monitor").start()
    for _ in range(restarts):
        kernel.restart()
    assert kernel.apply(Rows().tags("a")).keys_guarded
    kernel.flush_log()
    identity = owner_end.identity(kernel.data_key)
    secrets = {
        "data": kernel.data_key,
        "sealing": owner_end.derive(kernel.data_key, 1),
        "signing": bytes(identity),
        "wrapping": owner_end.derive(kernel.data_key, 4),
        "link": bytes(identity.to_curve25519_private_key()),
    }
    found = protections_around(kernel.monitor.popen.pid, secrets)
    assert found == {name: {"---p"} for name in secrets}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can read the monitor's memory")
def test_secrets_and_keys_for_signing_are_only_ever_inside(new_kernel, build_dir):
    kernel = new_kernel(program=build_dir / "bin/citadel-monitor").start()
    api, value = "https://api.example.com/", os.urandom(20).hex().encode()
    keys = {"p256": os.urandom(32), "ed25519": os.urandom(32)}
    rows = Rows().tags("a").release(ALICE, "a", api).credential(ALICE, "a", api)
    kernel.apply(rows.signer(ALICE, "p256").signer(ALICE, "ed25519"))
    kernel.set_secret("api", value)
    for name, key in keys.items():
        kernel.set_key(name, name, key)
    # Nettle keeps a number with its low bytes first, and Ed25519 hashes its seed.
    secrets = {
        "secret": value,
        **keys,
        "limbs": keys["p256"][::-1],
        "expanded": hashlib.sha512(keys["ed25519"]).digest()[1:31],
        "prefix": hashlib.sha512(keys["ed25519"]).digest()[32:],
        "control": api.encode(),
    }
    for _ in range(2):
        reach = kernel.reach(subject(kernel.label("a")), "GET api.example.com/")[1]
        assert reach.credentials[0].secret == value
        assert all(kernel.sign(subject(), name, bytes(32)).signature for name in keys)
        found = protections_around(kernel.monitor.popen.pid, secrets)
        assert {name for name, where in found.items() if where - {"---p"}} == {"control"}
        kernel.restart()
