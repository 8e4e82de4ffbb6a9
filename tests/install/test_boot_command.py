# SPDX-License-Identifier: Apache-2.0
"""citadel-boot, short of making an initramfs. tests/image/boot makes one, and boots the image."""

import os
import stat
import subprocess
from pathlib import Path

import pytest

from citadel_boot import command_line, image, keys, parts, volumes
from citadel_vm.host import CHECKOUT, Error
from citadel_vm.qemu import run_tool

MONITOR = "ab" * 32
ROOT = "UUID=1111 / ext4 errors=remount-ro 0 1\n"
STUB = Path("/usr/lib/systemd/boot/efi/linuxx64.efi.stub")
CONFIG = """
CONFIG_SECURITY_CITADEL=y
CONFIG_SECURITY_LOCKDOWN_LSM=y
CONFIG_EFI_STUB=y
CONFIG_BLK_DEV_INITRD=y
CONFIG_LSM="lockdown,apparmor,citadel"
"""


def citadel_boot(folder, *arguments):
    return subprocess.run(
        [CHECKOUT / "boot/citadel-boot", *arguments],
        cwd=folder,
        env=os.environ | {"XDG_CONFIG_HOME": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def key_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owner")
    assert citadel_boot(folder, "keys").returncode == 0
    return folder / "citadel/boot"


@pytest.fixture
def read(tmp_path):
    def tables(fstab=ROOT, crypttab=""):
        (tmp_path / "fstab").write_text(fstab)
        (tmp_path / "crypttab").write_text(crypttab)
        return volumes.read(tmp_path / "fstab", tmp_path / "crypttab")

    return tables


def test_an_installers_tables(read):
    found = read(
        "# A comment.\n\n"
        "/dev/mapper/vg-root / btrfs subvol=@rootfs,device=/dev/vdz,noatime\n"
        'UUID="A1-B2" /boot/efi vfat umask=0077 0 1\n'
        "LABEL=data /../my\\040data xfs nofail 0 0\n"
        "/dev/sr0 /media/cdrom0 udf,iso9660 user,noauto 0 0\n"
        "tmpfs /tmp tmpfs defaults 0 0\n"
        "/dev/shm /mnt none bind\n"
        "server:/export /nfs nfs4 defaults 0 0\n",
        "vda3_crypt UUID=2222 none luks,discard,x-initrd.attach\n",
    )
    assert [(each.device, each.name, each.required, each.checked) for each in found.others] == [
        ("UUID=A1-B2", "boot-efi", True, True),
        ("LABEL=data", "my-040data", False, False),
    ]
    assert found.encrypted == [volumes.Encrypted("vda3_crypt", "UUID=2222", ["discard"])]
    allowed = ["module:kvm*,ioctl:0xae", "option:data=writeback"]
    line = command_line.make(MONITOR, found, allowed, ["console=ttyS0,115200 quiet"])
    assert line.startswith(f"citadel.key={MONITOR} citadel.hardened=latch lockdown=confidentiality")
    assert " citadel.allow=module:kvm*,ioctl:0xae,option:data=writeback " in line
    assert " root=/dev/mapper/vg-root rootfstype=btrfs ro rootflags=subvol=@rootfs " in line
    assert line.endswith(" console=ttyS0,115200 quiet")


@pytest.mark.parametrize(
    ("fstab", "crypttab", "cause"),
    [
        ("", "", "0 entries for /"),
        (ROOT * 2, "", "2 entries for /"),
        ("UUID=1 /", "", "fstab:1: an entry has 3 to 6 fields"),
        ("server:/ / nfs defaults", "", "the type is 'nfs'"),
        ("UUID=1\\040break / ext4 defaults", "", "not a plain name of a disk"),
        ("/dev/../root/file / ext4 defaults", "", "not a plain name of a disk"),
        ("LABEL=\x1b[2J / ext4 defaults", "", r"'LABEL=\\x1b\[2J' is not"),
        (ROOT + "UUID=2 /srv auto defaults", "", "fstab:2: the type is 'auto'"),
        (ROOT + "/swapfile none swap sw 0 0", "", "cannot swap"),
        (ROOT + "UUID=2 /usr ext4 defaults", "", "/usr on its root"),
        (ROOT + "/disk.img /mnt ext4 loop", "", "no loop devices"),
        (ROOT + "UUID=2 /srv ext4 defaults\n" * 256, "", "room for 256"),
        (ROOT + "#" * 65536, "", "more than 65536 bytes"),
        (ROOT, "data UUID=2 /etc/data.key luks", "luksAddKey"),
        (ROOT, "data UUID=2 none luks,keyscript=/bin/sh", "option 'keyscript=/bin/sh'"),
        (ROOT, "data UUID=2 none plain", "option 'plain'"),
        (ROOT, "$(data) UUID=2", "not a plain name"),
        (ROOT, "data UUID=2\ndata UUID=3", "two disks one name"),
    ],
    ids=lambda text: text[-24:],
)
def test_tables_that_are_refused(read, fstab, crypttab, cause):
    with pytest.raises(Error, match=cause):
        read(fstab, crypttab)


@pytest.mark.parametrize(
    ("monitor", "allowed", "appended", "cause"),
    [
        (MONITOR[1:], "fs:udf", "quiet", "64 hex digits"),
        (MONITOR, "fs:udf break", "quiet", "--allow: 'fs:udf break'"),
        (MONITOR, "fs:udf,udf", "quiet", "--allow: 'udf' is not KIND:NAME"),
        (MONITOR, "fs:udf," * 64 + "fs:udf", "quiet", "takes 64 names"),
        (MONITOR, "fs:udf", "quiet citadel.hardened=0", "may not set 'citadel.hardened'"),
        (MONITOR, "fs:udf", "panic=", "may not set 'panic'"),
        (MONITOR, "fs:udf", "break", "may not set 'break'"),
        (MONITOR, "fs:udf", "gpt", "may not set 'gpt'"),
        (MONITOR, "fs:udf", "--", "may not set '--'"),
        (MONITOR, "fs:udf", '"break"', "has a character"),
        (MONITOR, "fs:udf", "/*", "has a character"),
        (MONITOR, "fs:udf", "quiet " * 300, "the kernel takes 2047"),
    ],
    ids=lambda text: text[-20:],
)
def test_command_lines_that_are_refused(read, monitor, allowed, appended, cause):
    assert command_line.make(MONITOR, read(), ["fs:udf"], ["quiet"])
    with pytest.raises(Error, match=cause):
        command_line.make(monitor, read(), [allowed], [appended])


def test_keys_are_private_and_never_replaced(key_folder):
    assert stat.S_IMODE(key_folder.stat().st_mode) == 0o700
    before = contents(key_folder.parent)
    secret = {path for path, content in before.items() if content and b"PRIVATE KEY" in content}
    assert secret == {key_folder / f"{name}.key" for name in ("PK", "KEK", "db")}
    again = citadel_boot(key_folder, "keys", "--keys", key_folder)
    assert (again.returncode, "exists already" in again.stderr) == (1, True)
    assert contents(key_folder.parent) == before


def kernel_package(folder, config):
    root = folder / "package"
    for name, text in {
        "DEBIAN/control": "Package: k\nVersion: 1\nArchitecture: all\n",
        "boot/config-6.12.1-citadel": config,
    }.items():
        (root / name).parent.mkdir(mode=0o755, parents=True)
        (root / name).write_text(text)
    run_tool("dpkg-deb", "-Znone", "--build", root, folder / "kernel.deb")


@pytest.mark.parametrize(
    ("config", "arguments", "cause"),
    [
        (CONFIG.replace("CITADEL=y", "CITADEL=n"), [], "lacks CONFIG_SECURITY_CITADEL=y"),
        (CONFIG.replace("lockdown,", ""), [], "lacks lockdown in CONFIG_LSM"),
        (None, [], "not a linux-image package"),
        (CONFIG, ["--keys", "none"], "run 'citadel-boot keys'"),
        (CONFIG, ["--fstab", "none"], "No such file"),
        (CONFIG, ["--package", "a; b"], "not the name of a package"),
        (CONFIG, ["--overlay", "fstab"], "not a folder"),
        (CONFIG, ["-o", "fstab"], "exists already"),
        (CONFIG, ["--suite", "none"], "apt knows no mirror of Debian none"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_signing_that_fails_says_why_and_leaves_nothing(
    key_folder, tmp_path, config, arguments, cause
):
    (tmp_path / "fstab").write_text(ROOT)
    if config:
        kernel_package(tmp_path, config)
    else:
        (tmp_path / "kernel.deb").write_text("something else")
    before = contents(tmp_path)
    usual = ["--monitor", MONITOR, "--fstab", "fstab", "--keys", key_folder, "-o", "citadel.efi"]
    result = citadel_boot(tmp_path, "sign", "kernel.deb", *usual, *arguments)
    assert (result.returncode, cause in result.stderr) == (1, True), result.stderr
    assert contents(tmp_path) == before


@pytest.fixture
def assemble(key_folder, tmp_path):
    """Nothing is booted here, so any EFI program serves as the kernel."""

    def signed(name, kernel=STUB):
        (tmp_path / "initramfs").write_bytes(bytes(range(256)) * 33)
        made = parts.Parts(STUB, Path("/etc/os-release"), tmp_path / "initramfs", kernel)
        image.assemble(made, f"name={name}", keys.find(key_folder, "db"), tmp_path / name, tmp_path)
        return tmp_path / name

    return signed


def test_the_signature_covers_each_part(key_folder, assemble, tmp_path):
    signed, verify = assemble("a.efi"), ("sbverify", "--cert", key_folder / "db.crt")
    run_tool(*verify, signed)
    for part in (b"name=a.efi", (tmp_path / "initramfs").read_bytes(), STUB.read_bytes()):
        changed = signed.read_bytes().replace(part, part[:-1] + b"?")
        (tmp_path / "changed").write_bytes(changed)
        with pytest.raises(Error):
            run_tool(*verify, tmp_path / "changed")


def test_a_kernel_that_would_boot_by_itself_is_refused(assemble):
    with pytest.raises(Error, match="signature of its own"):
        assemble("b.efi", kernel=assemble("a.efi"))


def test_only_images_are_revoked(key_folder, assemble, tmp_path):
    def revoke(output, *images):
        return citadel_boot(tmp_path, "revoke", "--keys", key_folder, "-o", output, *images)

    first, second = assemble("a.efi"), assemble("b.efi")
    assert revoke("one", first).returncode == revoke("two", first, second).returncode == 0
    # An owner's GUID and a SHA-256 hash.
    assert (tmp_path / "two").stat().st_size - (tmp_path / "one").stat().st_size == 16 + 32
    for other in ("initramfs", "none", STUB):
        assert "is not a signed boot image" in revoke("bad", first, other).stderr
    assert not (tmp_path / "bad").exists()
