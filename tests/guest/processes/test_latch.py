# SPDX-License-Identifier: Apache-2.0
"""With citadel.hardened=latch, an initramfs may use disks until it opens a stored file."""

import mmap
import os

import pytest
from file_calls import PAGE, map_page, open_error
from probes import Hub
from tasks import wait_for_state

from citadel_vm.guest import TEST_PROGRAMS

RAW = ("/dev/vda", "/dev/loop-control", "/proc/sysrq-trigger")
THROWN = "citadel: the host is now hardened"


@pytest.fixture
def guest_in_initramfs(new_guest):
    arguments = ["citadel.hardened=latch"]
    return new_guest(kernel_arguments=arguments, early_programs=[TEST_PROGRAMS / "probe"], cpus=1)


def test_a_stored_file_opens_only_once_every_raw_device_is_closed_for_good(guest_in_initramfs):
    hub = Hub(guest_in_initramfs)
    reader, holder = hub.process(), hub.process()
    disk, control, setting = (holder.open(path, os.O_RDWR) for path in RAW)
    assert any(holder.read(disk, 2048))
    mapping = map_page(holder, disk, mmap.PROT_READ)
    for path in ("/proc/version", "/sys/kernel", "/run", "/dev/null"):
        reader.close(reader.open(path))
    assert THROWN not in guest_in_initramfs.console.text()

    reader.start("open", "/srv", os.O_DIRECTORY)
    for call in (*(("close", fd) for fd in (control, setting, disk)), ("munmap", mapping, PAGE)):
        wait_for_state(hub.root, reader.pid, "D")
        assert {open_error(holder, path, os.O_RDWR) for path in RAW} == {"EPERM"}
        holder.call(*call)
    assert reader.finish() >= 0
    assert THROWN in guest_in_initramfs.console.text()
    assert {open_error(holder, path, os.O_RDWR) for path in RAW} == {"EPERM"}


@pytest.mark.slow
def test_a_device_that_stays_open_keeps_stored_files_shut(guest_in_initramfs):
    root = Hub(guest_in_initramfs).root
    disk = root.open("/dev/vda")
    assert open_error(root, "/etc/os-release") == "EBUSY"
    assert "no stored file can be opened" in guest_in_initramfs.console.text()
    root.close(disk)
    assert open_error(root, "/etc/os-release") is None
