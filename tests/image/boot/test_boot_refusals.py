# SPDX-License-Identifier: Apache-2.0
"""What must not boot, or give a shell, once the owner's keys are enrolled.

Each is tried on the host of one step earlier too, whose firmware checks nothing.
"""

import re

import pytest
from servers import FIRST, PLAIN, WITH_OPTIONS

from citadel_vm import server

SHELL = r"\(initramfs\) "
GIVING_UP = "Rebooting automatically"


def verdict_on(host, entry):
    """What the firmware says of an entry, and so whether it runs that program."""
    host.power_on()
    said = host.expect(f'BdsDxe: (starting|failed to load) Boot.... "{entry}" [^\n]*\n')
    return said.splitlines()[-1]


def assert_only_secure_boot_refuses(servers, images, entry):
    for step, verdict in (("locked", ": Access Denied"), ("hardened", "BdsDxe: starting")):
        host = servers.off(PLAIN, step)
        host.put_images(images)
        assert verdict in verdict_on(host, entry)
    return host


def await_reset(host):
    host.expect("reboot: ")
    assert not re.search(SHELL, host.shown())


def assert_shell(host):
    host.expect(SHELL)
    host.type("echo $((6 * 7))th")
    host.expect("42th")


@pytest.mark.parametrize("whose", ["*-amd64", "*-citadel"])
def test_a_bare_kernel(servers, tmp_path, whose):
    kernel = tmp_path / "kernel"
    host = servers.running(PLAIN, "installed")
    kernel.write_bytes(host.read(host.run(f"ls /boot/vmlinuz-{whose}").stdout.strip()))
    assert_only_secure_boot_refuses(servers, {FIRST: kernel}, "Citadel a")


def test_debians_shim_and_so_its_grub_and_kernel(servers, tmp_path):
    """The purge takes shim off the disk, so the test brings a copy, as root could."""
    loaders = servers.off(PLAIN, "hardened").debians_loaders(tmp_path)
    images = {**loaders, FIRST: loaders["shimx64.efi"]}
    assert_only_secure_boot_refuses(servers, images, "Citadel a").expect("Loading Linux")


def test_an_image_whose_command_line_was_changed(servers, tmp_path):
    image, changed = servers.image(PLAIN).read_bytes(), tmp_path / "changed.efi"
    changed.write_bytes(image.replace(b"hardened=latch lockdown=", b"hardened=0     lockdown="))
    host = assert_only_secure_boot_refuses(servers, {FIRST: changed}, "Citadel a")
    host.expect("this kernel has not hardened the host")
    await_reset(host)


def test_a_command_line_in_the_firmwares_entry(servers):
    images = {WITH_OPTIONS: servers.image(PLAIN)}
    host = servers.off(PLAIN, "hardened")
    host.put_images(images)
    host.power_on()
    assert_shell(host)

    host = servers.off(PLAIN, "locked")
    host.put_images(images)
    assert "BdsDxe: starting" in verdict_on(host, "Options")
    assert not re.search(SHELL, host.expect(f"{SHELL}|{server.SYSTEMD_GREETING}"))


def test_a_boot_that_finds_no_root_gives_no_shell(servers):
    def boot_without_a_root(step):
        host = servers.off(PLAIN, step)
        with host.disk.open("r+b") as disk:
            disk.seek(server.PARTITION_STARTS[2] << 20)
            disk.write(bytes(1 << 20))
        host.power_on()
        return host

    assert_shell(boot_without_a_root("installed"))
    host = boot_without_a_root("locked")
    host.expect(GIVING_UP)
    host.type("echo $((6 * 7))th")
    await_reset(host)
    assert "42th" not in host.shown()
