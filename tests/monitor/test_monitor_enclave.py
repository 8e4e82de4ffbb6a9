# SPDX-License-Identifier: Apache-2.0
"""The manifest, and the monitor under gramine-direct on the host."""

import json
import os
import shutil
import subprocess
import tomllib

import pytest
from gramine_host import MANIFEST
from link_messages import ALICE, ALLOW, WRITE, Rows, pb, subject

pytestmark = pytest.mark.skipif(not shutil.which("gramine-direct"), reason="Gramine is not on PATH")


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def build_and_sign(checkout, folder, config):
    for name in ("mk", "proto", "common", "monitor", "gramine-manifests"):
        shutil.copytree(checkout / name, folder / name)
    shutil.copy(checkout / "Makefile", folder)
    return sign(folder, config)


def sign(folder, config, *settings):
    environment = {"PATH": os.environ["PATH"], "XDG_CONFIG_HOME": str(config)}
    run("make", "-j2", "sign", *settings, cwd=folder, env=environment)
    signature = folder / "build/gramine/citadel-monitor.sig"
    return json.loads(run("gramine-sgx-sigstruct-view", "-v", "--output-format=json", signature))


def size_of(folder):
    return tomllib.loads((folder / "build/gramine" / MANIFEST).read_text())["sgx"]["enclave_size"]


def test_two_builds_have_one_measurement(checkout, tmp_path):
    first = build_and_sign(checkout, tmp_path / "first", tmp_path / "config")
    second = build_and_sign(checkout, tmp_path / "the/second", tmp_path / "config")
    assert len(bytes.fromhex(first["mr_enclave"])) == 32
    assert (first["mr_enclave"], first["mr_signer"]) == (second["mr_enclave"], second["mr_signer"])
    assert not first["debug_enclave"]
    assert (tmp_path / "config/citadel/enclave-key.pem").stat().st_mode & 0o077 == 0

    without_edmm = sign(tmp_path / "the/second", tmp_path / "config", "EDMM=0")
    assert without_edmm["mr_enclave"] != first["mr_enclave"]
    # Gramine puts this in the sealing key, which is why the manual warns against a change.
    assert without_edmm["misc_select"] != first["misc_select"]
    assert (size_of(tmp_path / "first"), size_of(tmp_path / "the/second")) == ("16G", "2G")
    sign(tmp_path / "the/second", tmp_path / "config", "EDMM=0", "ENCLAVE_SIZE=256M")
    assert size_of(tmp_path / "the/second") == "256M"
    with pytest.raises(subprocess.CalledProcessError):
        sign(tmp_path / "the/second", tmp_path / "config", "ENCLAVE_SIZE=3G")

    main = tmp_path / "first/monitor/main.c"
    main.write_text(main.read_text().replace("show this and exit", "show this and quit"))
    assert sign(tmp_path / "first", tmp_path / "config")["mr_enclave"] != first["mr_enclave"]


def test_manifest_is_for_production(build_dir):
    text = (build_dir / "gramine" / MANIFEST).read_text()
    manifest = tomllib.loads(text)
    sgx = manifest["sgx"]
    assert "insecure" not in text
    assert "experimental" not in text
    assert "passthrough" not in text
    assert (sgx["debug"], sgx["remote_attestation"]) == (False, "dcap")
    assert sgx["edmm_enable"]
    assert sgx.get("file_check_policy", "strict") == "strict"
    assert sgx["allowed_files"] == [
        "dev:/dev/citadel-monitor",
        "dev:/dev/tpmrm0",
        "file:/var/lib/citadel/",
    ]
    (sealed,) = (mount for mount in manifest["fs"]["mounts"] if mount.get("type") == "encrypted")
    assert (sealed["path"], sealed["key_name"]) == ("/sealed", "_sgx_mrsigner")


def fill(kernel):
    kernel.start()
    rows = Rows().tags(*(f"t{n}" for n in range(300)), because="x" * 1000)
    kernel.apply(rows.release(ALICE, "t0", "anywhere"))
    label = kernel.label("t0")
    kernel.stop()
    return label


def test_store_moves_between_native_and_gramine_direct(new_kernel, host_under):
    kernel = new_kernel()
    label = fill(host_under(kernel))
    status = kernel.start().status()
    assert (status.host, status.keys_guarded) == (pb.HOST_GRAMINE_DIRECT, True)
    assert kernel.verdict(subject(label), WRITE) == ALLOW
    kernel.launch = kernel.launch_natively
    assert kernel.restart().status().host == pb.HOST_NATIVE
    assert kernel.verdict(subject(label), WRITE) == ALLOW


def test_successor_under_gramine_sees_later_writes(kernel, host_under):
    successor = host_under(kernel).spawn()
    noise = kernel.shake_hands(successor)
    serial = kernel.apply(Rows().tags("a")).policy_serial
    kernel.stop()
    assert kernel.accept(successor, noise).status().policy_serial == serial


def test_store_made_under_sgx_opens_nowhere_else(new_kernel, host_under):
    kernel = new_kernel()
    label = fill(host_under(kernel, sealing_key="1"))
    store = kernel.store()
    assert "key" not in store
    assert b"CITADELS" not in store["key.sgx"]

    assert "made under SGX" in host_under(kernel).failed_start()
    kernel.launch, kernel.key = kernel.launch_natively, None
    assert "made under SGX" in kernel.failed_start()
    assert kernel.store() == store

    assert host_under(kernel, sealing_key="1").start().status().host == pb.HOST_GRAMINE_SGX
    assert kernel.verdict(subject(label), WRITE) == ALLOW


def test_recovery_after_the_sealing_key_has_changed(new_kernel, host_under):
    kernel = new_kernel()
    label = fill(host_under(kernel, sealing_key="1"))
    host_under(kernel, sealing_key="2").start_waiting()
    assert "key.sgx does not unseal" in kernel.call_mailbox(status={}).waiting.cause
    assert kernel.hand_over().code == pb.CODE_OK
    assert kernel.resume().tags(label) == {"t0"}
    assert kernel.restart().tags(label) == {"t0"}


def test_enclave_does_not_trust_a_plain_key(kernel, host_under):
    kernel.stop()
    assert "made outside SGX" in host_under(kernel, sealing_key="1").failed_start()


@pytest.mark.parametrize("remains", [b"", b"half a key"])
def test_enclave_finishes_a_first_start_that_was_cut_short(new_kernel, host_under, remains):
    kernel = host_under(new_kernel(), sealing_key="1")
    (kernel.state / "key.sgx").write_bytes(remains)
    label = fill(kernel)
    assert kernel.start().tags(label) == {"t0"}
