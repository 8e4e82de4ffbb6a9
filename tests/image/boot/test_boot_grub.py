# SPDX-License-Identifier: Apache-2.0
"""An ordinary host, which boots by GRUB and has Debian's kernel too."""

import re

import pytest
from portal import APT, PASSWORD, RECORDS
from servers import LAYOUTS, PLAIN, SECURE_BOOT, SLOW
from tutorial import SECRET

WARNING = "Citadel's labels are NOT ENFORCED"
CHOICE = "/etc/default/grub.d/mine.cfg"

# A kernel's package as far as GRUB can tell: a file in /boot, and GRUB's own hooks.
PACKAGE = """
mkdir -p package/DEBIAN package/boot
cp /boot/vmlinuz-$(uname -r) package/boot/vmlinuz-$0
printf '%s\\n' "Package: linux-image-$0" 'Version: 1' 'Architecture: all' 'Maintainer: nobody' \
    'Description: a kernel' >package/DEBIAN/control
for script in postinst postrm; do
    printf '#!/bin/sh\\nDEB_MAINT_PARAMS="$*" /etc/kernel/%s.d/zz-update-grub\\n' $script \
        >package/DEBIAN/$script
    chmod 755 package/DEBIAN/$script
done
dpkg-deb -Znone --build package kernel.deb && rm -r package && dpkg --install kernel.deb
"""


def default_kernel(host):
    """The release that the default entry of grub.cfg loads."""
    menu = host.read("/boot/grub/grub.cfg").decode()
    (default,) = re.findall(r'^ *set default="([^$]*)"$', menu, re.M)
    *submenus, entry = ("gnulinux-" if default == "0" else default).split(">")
    assert all(re.search(f"^submenu .* '{name}' {{$", menu, re.M) for name in submenus)
    return re.search(rf"menuentry [^\n]* '{re.escape(entry)}.*?/vmlinuz-(\S+)", menu, re.S)[1]


def debians_kernel(host):
    return host.run("ls /boot/vmlinuz-*-amd64").stdout.strip().partition("-")[2]


@pytest.mark.parametrize("layout", LAYOUTS[::-1])
def test_after_a_plain_reboot_citadel_is_enforcing(servers, layout):
    host = servers.running(layout, "installed")
    assert f"BOOT_IMAGE=/vmlinuz-{host.kernel()} " in host.run("cat /proc/cmdline").stdout
    assert host.kernel().endswith("-citadel")
    assert debians_kernel(host).startswith("6.12.")
    assert host.failed_units() == []
    assert {"apparmor", "citadel"} <= set(
        host.run("cat /sys/kernel/security/lsm").stdout.split(",")
    )
    assert "(enforce)" in host.run("cat /sys/kernel/security/apparmor/profiles").stdout
    assert host.alice_reads()
    assert host.serves()
    assert "Permission denied" in host.run(["cat", RECORDS], check=False).stderr
    assert WARNING not in host.shown()


def test_an_isolated_run_has_its_home_folder(servers):
    run = "citadel run --secrecy medical --isolate -- sh -c 'echo kept >~/note && cat ~/note'"
    assert servers.running(PLAIN, "installed").run(run, user="alice").stdout == "kept\n"


def test_the_status_names_the_latch_and_each_signing_key(servers):
    host = servers.running(PLAIN, "installed")
    before = host.status()["hardening_missing"]
    assert "citadel.hardened=1 on the kernel's command line" in before
    assert "or citadel.hardened=latch instead, to boot from an initramfs" in before
    built = "/home/alice/.cache/citadel/kernel-package/package/certs/signing_key.pem"
    host.run(["install", "-D", "/dev/null", built])
    host.run("mkdir -p /etc/dkms/framework.conf.d && touch '/opt/my key'")
    host.write("/etc/dkms/framework.conf.d/mine.conf", 'mok_signing_key="/opt/my key"\n')
    after = host.status()["hardening_missing"]
    host.run("rm -r /etc/dkms '/opt/my key' /home/alice/.cache")
    assert after == [
        *before,
        f"the modules' signing key kept elsewhere, not in {built}",
        "DKMS's signing key kept elsewhere, not in /opt/my key",
    ]


def test_under_secure_boot_an_unsigned_kernel_is_not_made_the_default(servers):
    """The variable is a file of the test's, so that no other firmware need be booted."""
    host = servers.running(PLAIN, "installed")

    def default_with(kernel):
        script = f"""
        mount -t tmpfs none $(dirname {SECURE_BOOT}) && printf '\\6\\0\\0\\0\\1' >{SECURE_BOOT}
        mount --bind /boot/vmlinuz-{kernel} /boot/vmlinuz-$(uname -r)
        . /usr/share/grub/grub-mkconfig_lib && . /etc/default/grub.d/zz-citadel-ifc.cfg
        echo "$GRUB_DEFAULT"
        """
        return host.run(["unshare", "--mount", "sh", "-ec", script], env={"GRUB_DEFAULT": "0"})

    unsigned = default_with(host.kernel())
    assert f">gnulinux-{debians_kernel(host)}-advanced-" in unsigned.stdout
    assert "Secure Boot is on" in unsigned.stderr
    signed = default_with(debians_kernel(host))
    assert f">gnulinux-{host.kernel()}-advanced-" in signed.stdout
    assert "WARNING" not in signed.stderr


def test_shims_package_can_still_read_grubs_settings(servers):
    """Its script reads them so, and skips grub-install if it gets no answer."""
    script = "set -e; for x in /etc/default/grub.d/*.cfg; do . $x; done; echo $GRUB_TIMEOUT"
    result = servers.running(PLAIN, "installed").run(script)
    assert (result.stdout, result.stderr) == ("1\n", "")


def test_the_default_follows_kernels_as_they_come_and_go(servers):
    host = servers.running(PLAIN, "installed")
    ours, later = host.kernel(), "6.12.1000-citadel"
    assert default_kernel(host) == ours
    host.run(["sh", "-ec", PACKAGE, "7.0.0-cloud-amd64"], timeout=SLOW)
    assert default_kernel(host) == ours
    host.run(["sh", "-ec", PACKAGE, later], timeout=SLOW)
    assert default_kernel(host) == later
    host.write(CHOICE, "GRUB_DISABLE_SUBMENU=true\n")
    host.run(f"dpkg --remove linux-image-{later}", timeout=SLOW)
    assert default_kernel(host) == ours
    host.reboot()
    assert host.kernel() == ours
    host.run(f"{APT} purge citadel-ifc", timeout=SLOW)
    assert default_kernel(host) == "7.0.0-cloud-amd64"
    host.power_off()


def test_an_administrator_can_choose_debians_kernel_and_is_then_warned(servers):
    host = servers.running(PLAIN, "installed")
    assert not host.run("ls /run/motd.d", check=False).stdout
    host.run("chpasswd", input=f"alice:{PASSWORD}\n")
    root, release = host.run("findmnt -no UUID /").stdout.strip(), debians_kernel(host)
    entry = f"gnulinux-advanced-{root}>gnulinux-{release}-advanced-{root}"
    host.write(CHOICE, f"GRUB_DEFAULT='{entry}'\n")
    assert "keeping your own choice" in host.run("update-grub", timeout=SLOW).stderr
    host.reboot()
    assert host.kernel() == release
    assert "citadel-unenforced.service" in host.failed_units()
    assert WARNING in host.shown()
    assert WARNING in host.run("journalctl --boot --priority=alert").stdout
    host.terminal.give_password("alice", PASSWORD)
    assert WARNING in host.terminal.expect(r"alice@debian:\S*\$ ")
    assert SECRET in host.terminal.run(f"cat {RECORDS}")
    assert not host.serves()
    host.power_off()
