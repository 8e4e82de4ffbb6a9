# SPDX-License-Identifier: Apache-2.0
"""KVM, vhost and BPF, each of which can use a process's memory behind its back."""

import errno
import mmap
import os
import struct

import pytest
from file_calls import PAGE, map_page, open_error
from probes import Buffer, Refused, Struct
from sites import SECRET

KVM_CREATE_VM, KVM_CREATE_VCPU, VHOST_SET_OWNER = 0xAE01, 0xAE41, 0xAF01
MAP_CREATE, MAP_LOOKUP, MAP_UPDATE, ARRAY, MMAPABLE = 0, 1, 2, 2, 1 << 10


@pytest.fixture(scope="module")
def guest_options():
    return {"nested": True}


def assert_cannot_take_a_label(process):
    with pytest.raises(Refused) as refusal:
        process.change(add=[SECRET])
    assert refusal.value.errno == errno.EBUSY


@pytest.fixture
def kvm(site):
    if site.guest.run("modprobe kvm_amd || modprobe kvm_intel", check=False).status:
        pytest.skip("the guest's processor cannot run virtual machines")
    return site


def test_kvm_is_closed_to_a_labelled_process(kvm):
    parent = kvm.process()
    device = parent.open("/dev/kvm", os.O_RDWR)
    machine = parent.call("ioctl", device, KVM_CREATE_VM, 0)
    job = parent.clone().change(add=[SECRET])
    assert open_error(job, "/dev/kvm", os.O_RDWR) == "EACCES"
    assert job.error("ioctl", device, KVM_CREATE_VM, 0) == "EACCES"
    assert job.error("ioctl", machine, KVM_CREATE_VCPU, 0) == "EACCES"
    assert parent.error("ioctl", machine, KVM_CREATE_VCPU, 0) is None


def test_a_process_with_a_virtual_machine_cannot_take_a_label(kvm):
    process = kvm.process()
    device = process.open("/dev/kvm", os.O_RDWR)
    process.change(add=[SECRET]).change(remove=[SECRET])
    process.call("ioctl", device, KVM_CREATE_VM, 0)
    assert_cannot_take_a_label(process)


@pytest.mark.parametrize("kind", ["net", "vsock"])
def test_vhost_never_works_on_a_labelled_processs_memory(site, kind):
    site.load(f"vhost_{kind}")
    process = site.process()
    device = process.open(f"/dev/vhost-{kind}", os.O_RDWR)
    job = process.clone().change(add=[SECRET])
    assert job.error("ioctl", device, VHOST_SET_OWNER, 0) == "EACCES"
    process.call("ioctl", device, VHOST_SET_OWNER, 0)
    assert_cannot_take_a_label(process)


def new_map(probe):
    return probe.call("bpf", MAP_CREATE, struct.pack("5I", ARRAY, 4, 8, 1, MMAPABLE), 20)


def on_map(probe, command, fd, value):
    return probe.error("bpf", command, Struct("IPPQ", fd, bytes(4), value, 0), 32)


def test_a_bpf_map_carries_no_secret(site):
    parent = site.process()
    fd, value = new_map(parent), Buffer(8)
    assert on_map(parent.clone(), MAP_UPDATE, fd, b"harmless") is None
    job = parent.clone().change(add=[SECRET])
    assert on_map(job, MAP_UPDATE, fd, b"asthma!!") == "EPERM"
    assert job.error("mmap", 0, PAGE, mmap.PROT_WRITE, mmap.MAP_SHARED, fd, 0) == "EACCES"
    assert on_map(parent, MAP_LOOKUP, fd, value) is None
    assert value.data == b"harmless"


def test_a_process_that_can_write_to_a_mapped_bpf_map_cannot_take_a_label(site):
    process = site.process()
    mapping = map_page(process, new_map(process))
    assert_cannot_take_a_label(process)
    process.call("munmap", mapping, PAGE)
    process.change(add=[SECRET])
