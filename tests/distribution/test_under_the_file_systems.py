# SPDX-License-Identifier: Apache-2.0
"""Modules, drivers that open disks, and other ways that root has unless the host is hardened."""

import mmap
import os
import re
import struct
from fnmatch import fnmatch

import pytest
from file_calls import PAGE, map_page, mounted, open_error
from probes import Refused
from sites import SECRET, Site
from tasks import error_of

from citadel_vm import qemu
from citadel_vm.unpack import unpacked

MADV_SOFT_OFFLINE = 101
# Each gives root a disk, memory, or the packets of every network.
UNSAFE_MODULES = (
    "dm_mod",
    "drop_monitor",
    "kvm",
    "md_mod",
    "msr",
    "nbd",
    "nfsd",
    "nvmet",
    "sg",
    "vfio",
)
# A later release must not bring a driver whose name the kernel's patterns happen to match.
SAFE_FOLDERS = (
    "arch/x86/crypto/*",
    "crypto/*",
    "fs/*",
    "lib/*",
    "net/*",
    "drivers/net/*",
    "drivers/acpi/button.*",
    "drivers/block/virtio_blk.*",
    "drivers/block/xen-blkfront.*",
    "drivers/char/hw_random/virtio-rng.*",
    "drivers/firmware/efi/efi-pstore.*",
    "drivers/hv/hv_*",
    "drivers/input/evdev.*",
    "drivers/ptp/ptp_kvm.*",
    "drivers/scsi/hv_storvsc.*",
    "drivers/scsi/scsi_[mc]o*",
    "drivers/scsi/sd_mod.*",
    "drivers/scsi/virtio_scsi.*",
    "drivers/scsi/scsi_transport_fc.*",
    "drivers/misc/pvpanic/*",
    "drivers/virtio/virtio_balloon.*",
    "drivers/watchdog/*",
)


@pytest.mark.parametrize("name", UNSAFE_MODULES)
def test_a_hardened_host_refuses_a_module_that_is_not_known_to_be_safe(site, hardened, name):
    site.load(name)
    assert hardened.guest.run(["modprobe", name], check=False).status
    assert hardened.latest_refusal().startswith("module:")
    assert open_error(hardened.root, f"/sys/module/{name}/initstate") == "ENOENT"


@pytest.mark.parametrize(
    "name", ["btrfs", "xfs", "nfsv4", "vfat", "nft_ct", "bridge", "virtio_net", "tls"]
)
def test_it_loads_what_a_server_needs(hardened, name):
    hardened.load(name)
    assert hardened.root.read_file(f"/sys/module/{name}/initstate") == b"live\n"


def test_the_safe_names_match_no_other_driver(modular, checkout):
    source = (checkout / "lsm-patch/security/citadel/decide/known_safe.c").read_text()
    patterns = source.partition("modules[] = {")[2].partition("};")[0].split('"')[1::2]
    paths = (modular.root / f"lib/modules/{modular.release}/modules.order").read_text().split()
    name_of = {path: os.path.basename(path).removesuffix(".ko").replace("-", "_") for path in paths}
    safe = [path for path in paths if any(fnmatch(name_of[path], each) for each in patterns)]
    assert "kernel/fs/xfs/xfs.ko" in safe
    assert [p for p in safe if not any(fnmatch(p, f"kernel/{f}") for f in SAFE_FOLDERS)] == []


def test_a_labelled_process_cannot_have_a_module_loaded(site):
    """Anyone can see which are loaded."""
    loaded = "/sys/module/tcp_vegas/initstate"
    for process, error in ((site.process(SECRET), "ENOENT"), (site.process(), None)):
        process.error("setsockopt", process.call("socket", 2, 1, 0), 6, 13, b"vegas", 5)
        assert open_error(site.root, loaded) == error


@pytest.fixture(scope="module")
def careless(new_module_guest):
    """Hardened, with drivers that the initramfs might have needed, or the owner have allowed."""
    allowed = "citadel.allow=module:nvme*,module:dm_*,setting:configfs/nvmet/*"
    return Site(new_module_guest(kernel_arguments=["citadel.hardened=1", allowed], cpus=1))


def export_by_nvme(site):
    site.load("nvmet")
    with mounted(site, "configfs") as top:
        folder = f"{top}/nvmet/subsystems/s{site.unique()}"
        for path in (folder, f"{folder}/namespaces/1"):
            site.root.call("mkdir", path, 0o755)
        site.root.write_file(f"{folder}/namespaces/1/device_path", b"/dev/vda", flags=0)
        site.root.write_file(f"{folder}/namespaces/1/enable", b"1", flags=0)
        site.root.write_file(f"{folder}/namespaces/1/enable", b"0", flags=0)


def test_the_nvme_target_cannot_export_a_disk(site, careless):
    assert error_of(export_by_nvme, site) is None
    assert error_of(export_by_nvme, careless) == "EPERM"
    assert careless.latest_refusal() == "a disk, for a driver's use"


def test_device_mapper_is_shut(site, careless):
    for where, error in ((site, None), (careless, "EPERM")):
        where.load("dm_crypt")
        assert open_error(where.process(), "/dev/mapper/control", os.O_RDWR) == error
    assert careless.latest_refusal() == "device:device-mapper"
    assert open_error(site.process(SECRET), "/dev/mapper/control", os.O_RDWR) == "EACCES"


@pytest.mark.parametrize("option", ["rtdev=/dev/vdb", "logdev=/dev/vdb", "norecovery"])
def test_xfs_cannot_be_given_a_second_disk(site, hardened, option):
    key, _, value = option.partition("=")
    for where, error in ((site, None), (hardened, "EPERM")):
        root = where.process()
        context = root.call("fsopen", "xfs", 0)
        assert root.error("fsconfig", context, int(bool(value)), key, value or None, 0) == error


@pytest.mark.parametrize(
    "name", ["integrity/ima/ascii_runtime_measurements", "tomoyo/domain_policy"]
)
def test_other_modules_lists_of_files_are_shut(site, hardened, name):
    for where, error in ((site, None), (hardened, "EPERM")):
        assert open_error(where.process(), f"/sys/kernel/security/{name}") == error


def test_labels_hold_on_dm_crypt_and_swap_to_it_is_for_an_ordinary_host(new_guest):
    tools = unpacked("dmsetup", "libdevmapper1.02.1")
    site = Site(new_guest(reveal=[tools], cpus=1))
    site.load("dm_crypt")
    dmsetup = f"LD_LIBRARY_PATH={tools}/usr/lib/x86_64-linux-gnu {tools}/sbin/dmsetup --noudevsync"
    cipher = f"aes-xts-plain64 {'1' * 32}{'2' * 32}"
    script = f"""
        for name in data swap; do
            truncate --size=16M /srv/$name && loop=$(losetup --find --show /srv/$name)
            {dmsetup} create $name --table "0 32768 crypt {cipher} 0 $loop 0"
        done
        mkfs.ext4 -q /dev/dm-0 && mkswap /dev/dm-1
    """
    site.guest.run(["sh", "-ec", script])
    with mounted(site, "ext4", source="/dev/dm-0") as top:
        name = os.path.basename(site.file(SECRET, content=b"asthma", inside=top))
    with mounted(site, "ext4", source="/dev/dm-0") as top:
        assert open_error(site.root, f"{top}/{name}") == "EACCES"
        assert site.process(SECRET).read_file(f"{top}/{name}") == b"asthma"
    assert site.process(SECRET).error("swapon", "/dev/dm-1", 0) == "EPERM"
    assert site.root.error("swapon", "/dev/dm-1", 0) is None


def test_a_module_that_is_in_use_cannot_be_forced_out(hardened):
    hardened.load("tcp_westwood")
    root = hardened.process()
    fd = root.call("socket", 2, 1, 0)
    root.call("setsockopt", fd, 6, 13, b"westwood", 8)
    assert root.error("delete_module", "tcp_westwood", os.O_TRUNC) == "EAGAIN"
    root.close(fd)
    assert root.error("delete_module", "tcp_westwood", os.O_TRUNC) is None


def test_a_page_cannot_be_poisoned(site, hardened):
    """Its file would then show what its block held before."""
    for where, error in ((site, None), (hardened, "EPERM")):
        root = where.process()
        page = map_page(root, root.open(where.file(content=bytes(PAGE))), mmap.PROT_READ)
        assert root.error("madvise", page, PAGE, MADV_SOFT_OFFLINE) == error


def test_a_running_jobs_registers_are_not_dumped(new_guest):
    """A hardened host refuses this file, but a keyboard does the same."""
    site = Site(new_guest(cpus=2))

    def user_registers():
        script = "dmesg --clear; for i in $(seq 9); do echo l >/proc/sysrq-trigger; done; dmesg"
        log = site.guest.run(["taskset", "1", "sh", "-c", script]).stdout
        assert "NMI backtrace for cpu 1" in log
        return "RIP: 0033:" in log

    with site.guest.spawn(["taskset", "2", "sh", "-c", "echo; while :; do :; done"]) as job:
        job.read_until("\n")
        assert user_registers()
        site.root.write_file("/sys/kernel/security/lockdown", b"confidentiality", flags=0)
        assert not user_registers()


def test_status_names_a_file_system_without_a_journal(new_guest, tmp_path):
    qemu.make_disk(tmp_path / "srv.img", "1G")
    qemu.run_tool("tune2fs", "-O", "^has_journal", tmp_path / "srv.img")
    guest = new_guest(kernel_arguments=["citadel.hardened=1"], disks=tmp_path, cpus=1)
    status = guest.run("citadel status", check=False).stdout
    assert re.findall(r"a journal on the file system of (\w+)", status) == ["vda"]


def test_a_folder_cannot_be_labelled_where_new_files_get_no_label(new_guest):
    tools = unpacked("ntfs-3g", "libntfs-3g89")
    mkntfs = f"LD_LIBRARY_PATH={tools}/usr/lib/x86_64-linux-gnu {tools}/sbin/mkntfs -FQq"
    site = Site(new_guest(reveal=[tools], cpus=1))
    script = (
        f"truncate --size=8M /srv/ntfs && {mkntfs} /srv/ntfs && losetup --find --show /srv/ntfs"
    )
    with mounted(site, "ntfs3", source=site.guest.run(script).stdout.split()[-1]) as top:
        assert site.root.relabel(site.file(inside=top), add=[SECRET]).changed == 1
        with pytest.raises(Refused, match="cannot keep a label"):
            site.root.relabel(site.directory(inside=top), add=[SECRET])


def test_a_labelled_file_cannot_hold_quotas(site):
    """The kernel would read its blocks for root, as if they were entries."""
    quota_on, quota_off, version_2 = 0x80000200, 0x80000300, 2
    header = struct.pack("8I", 0xD9C01F11, 0, 0, 0, 0, 2, 0, 0).ljust(2048, b"\0")
    site.guest.run("mount -o remount,usrquota /srv")
    secret, public = site.file(SECRET, content=header), site.file(content=header)
    assert site.root.error("quotactl", quota_on, "/dev/vda", version_2, secret) == "EACCES"
    assert site.root.error("quotactl", quota_on, "/dev/vda", version_2, public) is None
    with pytest.raises(Refused):
        site.root.relabel(public, add=[SECRET])
    site.root.call("quotactl", quota_off, "/dev/vda", 0, None)
    assert site.root.relabel(public, add=[SECRET]).changed == 1
