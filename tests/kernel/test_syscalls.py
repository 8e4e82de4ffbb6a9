# SPDX-License-Identifier: Apache-2.0
"""lsm-patch/syscalls.tsv against the kernel's source, and against a running kernel."""

import os
import struct

import pytest
from probes import AT_FDCWD, Buffer
from sites import SECRET, Site

from citadel_vm.host import CHECKOUT, cache_folder
from citadel_vm.kernel_tree import Tree

CLASSES = {"mediated", "no data", "refused", "left open"}
MISSING = "/no/such/file"
BAD_FLAGS = 1 << 30
FSCONFIG_SET_STRING = 1
KEY_SPEC_PROCESS_KEYRING = -2
# A struct perf_event_attr for the software counter of processor time.
CPU_CLOCK = struct.pack("II120x", 1, 128)


def rows(path, separator=None):
    lines = path.read_text().splitlines()
    return [line.split(separator) for line in lines if line and not line.startswith("#")]


def uts_namespace(probe):
    return probe.open("/proc/self/ns/uts")


def mount_context(probe):
    return probe.call("fsopen", "tmpfs", 0)


TABLE = rows(CHECKOUT / "lsm-patch/syscalls.tsv", "\t")

# The error with a label, the error without, and arguments that change nothing outside the caller.
# A function among them gives a descriptor, and is called before the label is taken on.
REFUSALS = {
    "acct": ("EPERM", "ENOENT", MISSING),
    "add_key": ("ENOSYS", None, "user", "name", b"x", 1, KEY_SPEC_PROCESS_KEYRING),
    "bpf": ("EPERM", "EINVAL", -1, None, 0),
    "clock_settime": ("EPERM", "EINVAL", 0, Buffer(16)),
    "delete_module": ("EPERM", "ENOENT", "no_such_module", 0),
    "finit_module": ("EPERM", "EINVAL", -1, "", BAD_FLAGS),
    "fsconfig": ("EPERM", None, mount_context, FSCONFIG_SET_STRING, "size", "1m", 0),
    "fsmount": ("EPERM", "EBADF", -1, 0, 0),
    "fsopen": ("EPERM", None, "tmpfs", 0),
    "fspick": ("EPERM", "ENOENT", AT_FDCWD, MISSING, 0),
    "init_module": ("EPERM", "ENOEXEC", None, 0, ""),
    "io_setup": ("ENOSYS", None, 1, Buffer(8)),
    "io_uring_enter": ("ENOSYS", "EBADF", -1, 0, 0, 0, None, 0),
    "io_uring_register": ("ENOSYS", "EBADF", 9999, 0, None, 0),
    "io_uring_setup": ("ENOSYS", None, 1, Buffer(120)),
    "ioperm": ("EPERM", None, 0x80, 1, 1),
    "iopl": ("EPERM", None, 3),
    "kexec_file_load": ("EPERM", "EINVAL", -1, -1, 0, None, BAD_FLAGS),
    "kexec_load": ("EPERM", "EINVAL", 0, 9999, None, 0),
    "mount": ("EPERM", "ENODEV", "none", "/srv", "no_such_type", 0, None),
    "mount_setattr": ("EPERM", None, AT_FDCWD, "/srv", 0, Buffer(32), 32),
    "move_mount": ("EPERM", "ENOENT", AT_FDCWD, MISSING, AT_FDCWD, MISSING, 0),
    "perf_event_open": ("EPERM", None, CPU_CLOCK, 0, -1, -1, 0),
    "pivot_root": ("EPERM", "ENOENT", MISSING, MISSING),
    "reboot": ("EPERM", "EINVAL", 0, 0, 0, None),
    "setdomainname": ("EPERM", "EINVAL", None, -1),
    "sethostname": ("EPERM", "EINVAL", None, -1),
    "setns": ("EPERM", None, uts_namespace, 0),
    "settimeofday": ("EPERM", None, None, None),
    "swapoff": ("EPERM", "ENOENT", MISSING),
    "swapon": ("EPERM", "ENOENT", MISSING, 0),
    "umount2": ("EPERM", "EINVAL", "/usr/share", 0),
    "userfaultfd": ("ENOSYS", None, os.O_CLOEXEC),
    "vhangup": ("EPERM", None),  # probes have no terminal
}
# Calls that exist only with an option which the guest's kernel may lack.
OPTIONS = {
    "bpf": "BPF_SYSCALL",
    "delete_module": "MODULE_UNLOAD",
    "finit_module": "MODULES",
    "init_module": "MODULES",
    "ioperm": "X86_IOPL_IOPERM",
    "iopl": "X86_IOPL_IOPERM",
    "kexec_file_load": "KEXEC_FILE",
    "kexec_load": "KEXEC",
}


@pytest.mark.usefixtures("kernel_image")
def test_the_table_has_exactly_the_kernels_calls():
    source = Tree(cache_folder() / "kernel").source
    calls = rows(source / "arch/x86/entry/syscalls/syscall_64.tbl")
    expected = [(number, name) for number, abi, name, *_ in calls if abi != "x32"]
    assert [(number, name) for number, name, *_ in TABLE] == expected


def test_each_call_has_a_class_and_a_reason():
    assert [row for row in TABLE if len(row) != 4 or row[2] not in CLASSES or not row[3]] == []


def test_each_refused_call_has_a_case():
    refused = {name for _, name, kind, _ in TABLE if kind == "refused"}
    only_in_its_own = {name for _, name, _, how in TABLE if "that its own label made" in how}
    # Without a flag, open_tree() is only a look-up.
    assert refused | only_in_its_own - {"open_tree"} == set(REFUSALS)


@pytest.fixture(scope="module")
def site(new_module_guest):
    return Site(new_module_guest())


@pytest.mark.parametrize("name", REFUSALS)
def test_it_is_refused_to_labelled_root_alone(site, name):
    refusal, otherwise, *arguments = REFUSALS[name]

    def attempt(*tags):
        probe = site.process()
        values = [value(probe) if callable(value) else value for value in arguments]
        if tags:
            probe.change(add=tags)
        error = probe.error(name, *values)
        probe.exit()
        return error

    labelled, unlabelled = attempt(SECRET), attempt()
    if name in OPTIONS and labelled == unlabelled == "ENOSYS":
        pytest.skip(f"the guest's kernel is built without CONFIG_{OPTIONS[name]}")
    assert (labelled, unlabelled) == (refusal, otherwise)
