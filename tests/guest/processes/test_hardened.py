# SPDX-License-Identifier: Apache-2.0
"""On a hardened host, root cannot get underneath the file systems or into the kernel."""

import errno
import json
import os
import stat
import struct

import pytest
from file_calls import PAGE
from probes import AT_FDCWD, Buffer, Struct
from sites import SECRET, Site
from tasks import CLONE_NEWNS, count_time, error_of

SG_IO, RNDGETENTCNT, LOOP_CTL_GET_FREE = 0x2285, 0x80045200, 0x4C82


@pytest.fixture(scope="module")
def hardened(new_module_guest):
    arguments = ["citadel.hardened=1", "lockdown=confidentiality", "citadel.allow=module:loop"]
    return Site(new_module_guest(kernel_arguments=arguments))


def opening(path, flags=os.O_RDONLY):
    return lambda _, root: root.open(path, flags)


def read_disk_by_another_name(site, root):
    path, state = f"{site.directory()}/disk", Buffer(144)
    root.call("stat", "/dev/vda", state)
    root.call("mknod", path, stat.S_IFBLK | 0o600, state.unpack("40xQ")[0])
    root.read_file(path)


def swap(site, root):
    pages = 16
    header = struct.pack("1024xII", 1, pages - 1).ljust(PAGE - 10, b"\0") + b"SWAPSPACE2"
    path = site.file(content=header)
    fd = root.open(path, os.O_WRONLY)
    root.call("fallocate", fd, 0, 0, pages * PAGE)
    root.close(fd)
    root.call("swapon", path, 0)
    root.call("swapoff", path)


def load_bpf(_, root):
    prog_load, socket_filter = 5, 1
    return_zero = struct.pack("2Q", 0xB7, 0x95)
    root.call("bpf", prog_load, Struct("IIPP", socket_filter, 2, return_zero, "GPL"), 24)


def load_module(_, root):
    # Lockdown looks for a signature before anything else is looked at.
    try:
        root.call("init_module", bytes(PAGE), PAGE, "")
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise


def kexec_file(site, root):
    # It is no kernel, which shows only once it has been read.
    try:
        root.call("kexec_file_load", root.open(site.file(content=bytes(PAGE))), -1, 0, None, 4)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise


def remount(option):
    def operation(_, root):
        context = root.call("fspick", AT_FDCWD, "/var/lib/citadel", 0)
        key, _, value = option.partition("=")
        root.call("fsconfig", context, int(bool(value)), key, value or None, 0)

    return operation


def trace(site, root):
    folder = site.directory()
    root.call("unshare", CLONE_NEWNS)
    root.call("mount", "none", folder, "tracefs", 0, None)
    root.open(f"{folder}/trace")


OPERATIONS = {
    "reading a disk": opening("/dev/vda"),
    "a disk by another name": read_disk_by_another_name,
    "a loop device": opening("/dev/loop0", os.O_RDWR),
    "a device that is not known to be safe": opening("/dev/loop-control"),
    "another superblock": remount("sb=32768"),
    "no recovery": remount("noload"),
    "data out of order": remount("data=writeback"),
    "no barriers": remount("barrier=0"),
    "a disk's settings": opening("/sys/block/vda/queue/write_cache", os.O_WRONLY),
    "unbinding a disk": opening("/sys/bus/virtio/drivers/virtio_blk/unbind", os.O_WRONLY),
    "SysRq": opening("/proc/sysrq-trigger", os.O_WRONLY),
    "swap": swap,
    "/dev/mem": opening("/dev/mem"),
    "/proc/kcore": opening("/proc/kcore"),
    "perf on a whole CPU": lambda _, root: count_time(root, pid=-1, cpu=0),
    "BPF": load_bpf,
    "kexec": lambda _, root: root.call("kexec_load", 0, 0, None, 0),
    "kexec from a file": kexec_file,
    "modules": load_module,
    "tracing": trace,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_refused_only_when_hardened(site, hardened, name):
    usual = error_of(OPERATIONS[name], site, site.process())
    if usual in ("ENOSYS", "ENODEV"):
        pytest.skip(f"the guest's kernel is built without {name}")
    assert usual is None
    # Under Lockdown, tracefs is empty.
    refusal = "ENOENT" if name == "tracing" else "EPERM"
    assert error_of(OPERATIONS[name], hardened, hardened.process()) == refusal


@pytest.mark.parametrize("option", ["errors=remount-ro", "data=ordered", "barrier", "discard"])
def test_ordinary_mount_options_are_taken(hardened, option):
    assert error_of(remount(option), hardened, hardened.process()) is None


@pytest.mark.parametrize(
    "path",
    [
        "/sys/block/vda/uevent",
        "/sys/block/vda/queue/read_ahead_kb",
        "/sys/class/net/lo/mtu",
        "/proc/sys/vm/swappiness",
        "/proc/self/oom_score_adj",
    ],
)
def test_ordinary_settings_can_be_changed(hardened, path):
    assert error_of(hardened.process().open, path, os.O_WRONLY) is None


def test_a_file_system_that_is_not_known_to_be_safe(site, hardened):
    """Where it may be mounted, it gets as far as finding the disk in use."""
    for where, error in ((site, "EBUSY"), (hardened, "EPERM")):
        arguments = ("/dev/vda", where.directory(), "fuseblk", 0, None)
        assert where.root.error("mount", *arguments) == error
    assert hardened.latest_refusal() == "fs:fuseblk"


def test_an_ioctl_that_is_not_known_to_be_safe(site, hardened):
    """Where it may be made, it gets to the driver, which has no such command."""
    for where, error in ((site, "EINVAL"), (hardened, "EPERM")):
        root = where.process()
        assert root.error("ioctl", root.open("/dev/urandom"), SG_IO, None) == error
        assert root.error("ioctl", root.open("/dev/urandom"), RNDGETENTCNT, Buffer(4)) is None
    assert hardened.latest_refusal() == "ioctl:0x22"


def test_the_owner_can_allow_more(new_guest):
    allowed = "citadel.allow=module:loop,device:loop-*,ioctl:0x4c,option:noload,fs:sb"
    site = Site(new_guest(kernel_arguments=["citadel.hardened=1", allowed], cpus=1))
    control = site.root.open("/dev/loop-control")
    assert site.root.error("ioctl", control, LOOP_CTL_GET_FREE, 0) is None
    assert error_of(remount("noload"), site, site.root) is None
    assert error_of(remount("sb=32768"), site, site.root) == "EPERM"
    assert error_of(site.root.open, "/dev/loop0") == "EPERM"


def test_lockdown_cannot_be_lowered(hardened):
    setting = "/sys/kernel/security/lockdown"
    assert error_of(hardened.root.write_file, setting, b"integrity", 0) == "EPERM"
    assert b"[confidentiality]" in hardened.root.read_file(setting)


def test_the_status_names_what_is_missing(site, hardened):
    def missing(where, key="/root/.config/citadel/owner.key"):
        status = where.guest.run("citadel status --json", env={"CITADEL_KEY": key}).stdout
        # The guest sees the host's cache, where an earlier release's build may have left a key.
        return [each for each in json.loads(status)["hardening_missing"] if "/certs/" not in each]

    always = ["the monitor under SGX", "citadel.key= on the kernel's command line"]
    assert missing(hardened, "/srv/elsewhere") == always
    assert missing(site) == [
        *always,
        "citadel.hardened=1 on the kernel's command line",
        "Lockdown at confidentiality",
        "the owner's key kept elsewhere, not in /root/.config/citadel/owner.key",
    ]
    assert "- Lockdown at confidentiality" in site.guest.run("citadel status").stdout


def test_disks_can_still_be_mounted_and_keep_their_labels(hardened):
    name = os.path.basename(hardened.file(SECRET, content=b"total"))
    root, folder = hardened.process(), hardened.directory()
    root.call("unshare", CLONE_NEWNS)
    root.call("mount", "/dev/vda", folder, "ext4", 0, None)
    assert error_of(root.open, f"{folder}/{name}") == "EACCES"
    assert root.change(add=[SECRET]).read_file(f"{folder}/{name}") == b"total"
