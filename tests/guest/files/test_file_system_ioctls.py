# SPDX-License-Identifier: Apache-2.0
"""An ioctl that could reach other files is refused, even to root and on a file with no label."""

import os

import pytest
from probes import I386, Buffer
from sites import Site

EXT4_IOC_SWAP_BOOT, EXT4_IOC_GETSTATE, FS_IOC_GETFSMAP = 0x6611, 0x40046629, 0xC0C0583B
BTRFS_IOC_FS_INFO, BLKGETSIZE64 = 0x8400941F, 0x80081272


@pytest.fixture(scope="module")
def without_citadel(new_module_guest):
    return Site(new_module_guest(lsm="lockdown", cpus=1, file_system="ext4"))


@pytest.fixture
def ext4(site):
    if site.guest.options.file_system != "ext4":
        pytest.skip("/srv is not on ext4")
    return site


def ioctl(site, command, call="ioctl"):
    root = site.process()
    return root.error(call, root.open(site.file(content=b"a"), os.O_RDWR), command, Buffer(1024))


def test_data_cannot_be_swapped_with_the_boot_loaders_inode(ext4, without_citadel):
    """It would leave one file's data there, with no label, for the next caller to take."""
    assert ioctl(without_citadel, EXT4_IOC_SWAP_BOOT) is None
    assert ioctl(ext4, EXT4_IOC_SWAP_BOOT) == "EPERM"
    assert ioctl(ext4, EXT4_IOC_SWAP_BOOT, I386["ioctl"]) == "EPERM"
    assert "could reach other files" in ext4.guest.run("citadel why").stdout


def test_the_map_of_the_whole_disk_seems_not_to_exist(ext4, without_citadel):
    assert ioctl(without_citadel, FS_IOC_GETFSMAP) != "ENOTTY"
    assert ioctl(ext4, FS_IOC_GETFSMAP) == "ENOTTY"


@pytest.mark.parametrize("command", [EXT4_IOC_GETSTATE, BTRFS_IOC_FS_INFO, BLKGETSIZE64])
def test_safe_commands_and_those_for_other_things_get_their_usual_answers(
    ext4, without_citadel, command
):
    usual = None if command == EXT4_IOC_GETSTATE else "ENOTTY"
    assert ioctl(ext4, command) == ioctl(without_citadel, command) == usual
