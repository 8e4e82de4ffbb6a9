# SPDX-License-Identifier: Apache-2.0
"""On a hardened host, root cannot get underneath the file systems or into the kernel."""

import errno
import json
import os
import stat
import struct

import pytest
from file_calls import PAGE
from probes import Buffer, Struct
from sites import SECRET, Site
from tasks import CLONE_NEWNS, count_time, error_of


@pytest.fixture(scope="module")
def hardened(new_module_guest):
    arguments = ["citadel.hardened=1", "lockdown=confidentiality"]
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


def trace(site, root):
    folder = site.directory()
    root.call("unshare", CLONE_NEWNS)
    root.call("mount", "none", folder, "tracefs", 0, None)
    root.open(f"{folder}/trace")


OPERATIONS = {
    "reading a disk": opening("/dev/vda"),
    "a disk by another name": read_disk_by_another_name,
    "a loop device": opening("/dev/loop0", os.O_RDWR),
    "swap": swap,
    "/dev/mem": opening("/dev/mem"),
    "/proc/kcore": opening("/proc/kcore"),
    "perf on a whole CPU": lambda _, root: count_time(root, pid=-1, cpu=0),
    "BPF": load_bpf,
    "kexec": lambda _, root: root.call("kexec_load", 0, 0, None, 0),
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


def test_lockdown_cannot_be_lowered(hardened):
    setting = "/sys/kernel/security/lockdown"
    assert error_of(hardened.root.write_file, setting, b"integrity", 0) == "EPERM"
    assert b"[confidentiality]" in hardened.root.read_file(setting)


def test_the_status_names_what_is_missing(site, hardened):
    def missing(where, key="/root/.config/citadel/owner.key"):
        status = where.guest.run("citadel status --json", env={"CITADEL_KEY": key}).stdout
        return json.loads(status)["hardening_missing"]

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
