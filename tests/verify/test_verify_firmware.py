# SPDX-License-Identifier: Apache-2.0
"""Real boots: OVMF with swtpm starts an image of Debian's kernel, which runs `citadel attest`."""

import json
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from images import LOADER, make_image, run, sign, signed_digest
from verifying import NONCE

from citadel_vm import host, qemu
from citadel_vm.tpm import Tpm

pytestmark = pytest.mark.slow

FIRMWARE = Path("/usr/share/OVMF")
KERNEL_PACKAGES = ("linux-image-6.12-cloud-amd64", "linux-image-cloud-amd64")
COMMAND_LINE = "console=ttyS0 quiet panic=-1 no_timer_check"
# The monitor only waits here, so its link is a file with the kernel's first notice.
INIT = rf"""#!/usr/bin/dash
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t securityfs security /sys/kernel/security
printf '\1\1' >/link
citadel-monitor --state /state --link /link &
until [ -e /state/mailbox.in ]; do sleep 1; done
citadel tpm show >/dev/ttyS1
citadel attest --state /state --nonce {NONCE} >/dev/ttyS1
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """Debian's own, which has an EFI stub. It is fetched once, and never installed."""
    kept = host.cache_folder() / "efi-vmlinuz"
    if not kept.exists():
        folder = tmp_path_factory.mktemp("kernel")
        depends = run("apt-cache", "depends", *KERNEL_PACKAGES)
        run("apt-get", "download", re.search(r"Depends: (linux-image-\S+)", depends)[1], cwd=folder)
        script = "dpkg-deb --fsys-tarfile *.deb | tar -x --wildcards './boot/vmlinuz-*'"
        run("sh", "-c", script, cwd=folder)
        shutil.move(next(folder.glob("boot/vmlinuz-*")), kept.with_suffix(".partial"))
        kept.with_suffix(".partial").rename(kept)
    return kept


@pytest.fixture(scope="module")
def initramfs(tmp_path_factory, build_dir):
    root = tmp_path_factory.mktemp("root")
    programs = [build_dir / "bin/citadel", build_dir / "bin/citadel-monitor"]
    programs += map(shutil.which, ("dash", "mount", "sleep"))
    for name in ("dev", "proc", "sys", "usr/bin"):
        (root / name).mkdir(parents=True)
    for program in programs:
        shutil.copy(program, root / "usr/bin")
    loaded = "/usr/lib/x86_64-linux-gnu/libtss2-esys.so.0"
    for library in {loaded, *re.findall(r"(/\S+) \(0x", run("ldd", loaded, *programs))}:
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    archive = root.with_suffix(".cpio")
    run("sh", "-c", 'find . | cpio --create --format=newc --owner=0:0 >"$0"', archive, cwd=root)
    return archive


@pytest.fixture(scope="module")
def image(tmp_path_factory, kernel, initramfs):
    return make_image(tmp_path_factory.mktemp("image") / "a.efi", COMMAND_LINE, kernel, initramfs)


@pytest.fixture
def boot(tmp_path, bench, image):
    """Boots a disk that has these files. Returns what verifies that boot against the image."""

    def start(first, secure=True, **others):
        disk, output, console = tmp_path / "disk", tmp_path / "output", tmp_path / "console"
        for name, file in {"BOOT/BOOTX64.EFI": first, **others}.items():
            (disk / "EFI" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, disk / "EFI" / name)
        variables = FIRMWARE / ("OVMF_VARS_4M.snakeoil.fd" if secure else "OVMF_VARS_4M.fd")
        shutil.copy(variables, tmp_path / "variables")
        flash = "if=pflash,format=raw"
        with closing(Tpm(tmp_path / "tpm")) as tpm:
            command = [
                *(qemu.PROGRAM, "-nodefaults", "-no-reboot", "-display", "none", "-nic", "none"),
                *("-machine", "q35,smm=on,sata=off", "-accel", "tcg", "-cpu", "max", "-m", "768"),
                *("-global", "driver=cfi.pflash01,property=secure,value=on"),
                *("-drive", f"{flash},readonly=on,file={FIRMWARE}/OVMF_CODE_4M.secboot.fd"),
                *("-drive", f"{flash},file={tmp_path}/variables"),
                *("-drive", f"if=virtio,format=raw,readonly=on,file=fat:{disk}"),
                *("-serial", f"file:{console}", "-serial", f"file:{output}"),
                *tpm.qemu_arguments(),
            ]
            subprocess.run(command, check=True, timeout=900, pass_fds=[tpm.fileno()])
        fingerprint, _, evidence = output.read_text().rpartition("\n{\n")
        assert evidence, console.read_text(errors="replace")[-2000:]
        usual = ("--nonce", NONCE, "--image", image, "--fingerprint", fingerprint[-64:])
        return lambda *flags: bench.command(bench.write(json.loads("{" + evidence)), *usual, *flags)

    return start


def test_the_owners_image_verifies_and_no_other(boot, image, kernel, initramfs, tmp_path):
    assert COMMAND_LINE in boot(image)().passes().stdout
    other = make_image(tmp_path / "b.efi", f"{COMMAND_LINE} lockdown=none", kernel, initramfs)
    verify = boot(other)
    verify().refuses("boot", "did not start this image")
    # The firmware's pin holds from one boot and one image to the next.
    assert "firmware" not in verify("--image", other).passes().stderr


def test_a_loader_that_ran_first_is_found(boot, image, tmp_path):
    loader = sign(LOADER, tmp_path / "loader.efi")
    (tmp_path / "disk/loader/entries").mkdir(parents=True)
    (tmp_path / "disk/loader/entries/a.conf").write_text("title a\nefi /EFI/a.efi\n")
    verify = boot(loader, **{"a.efi": image})
    verify().refuses("boot", f"the program {signed_digest(loader).hex()} ran before the image")


def test_a_boot_without_secure_boot_is_refused(boot, image):
    boot(image, secure=False)().refuses("Secure Boot", "it was off")
