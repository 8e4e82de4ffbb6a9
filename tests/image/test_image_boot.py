# SPDX-License-Identifier: Apache-2.0
"""What the machine is, and how it comes up."""

from portal import PASSWORD, RECORDS
from tutorial import SECRET

from citadel_vm.host import CHECKOUT


def test_it_runs_the_packaged_kernel_with_no_checkout_in_sight(portal):
    release = portal.run("uname -r").stdout.strip()
    assert release.endswith("-citadel")
    assert portal.run(f"dpkg -S /boot/vmlinuz-{release}").stdout.startswith("linux-image-")
    assert "lsm=" not in portal.run("cat /proc/cmdline").stdout
    assert "citadel" in portal.run("cat /sys/kernel/security/lsm").stdout.split(",")
    assert portal.run("ls /sys/class/net").stdout == "lo\n"
    drivers = portal.run("basename -a $(realpath /sys/bus/virtio/devices/*/driver)").stdout
    assert sorted(drivers.split()) == ["virtio_blk", "virtio_console"]
    assert portal.run(["test", "-e", CHECKOUT / "Makefile"], check=False).status == 1


def test_labels_and_policy_outlast_a_reboot(portal):
    assert portal.alice_reads()
    for user in ("bob", "www-data", "root"):
        refused = portal.run(["cat", RECORDS], user=user, cwd="/", check=False)
        assert "Permission denied" in refused.stderr


def test_udev_sets_the_modes_of_the_devices(portal):
    devices = "/dev/citadel /dev/citadel-monitor /dev/citadel-gateway"
    portal.run(f"chmod 640 {devices} && udevadm trigger --settle {devices}")
    assert portal.run(f"stat -c %a {devices}").stdout.split() == ["666", "600", "600"]


def test_the_python_package_reaches_the_monitor(portal):
    script = "import citadel_ifc; print(*citadel_ifc.label_of('/srv/records').secrecy)"
    assert portal.run(["python3", "-c", script]).stdout == "medical\n"


def test_it_comes_back_after_a_power_cut(portal):
    portal.run("sync")
    portal.power_off()
    assert portal.start() == "running"
    assert portal.serves()


def test_a_kernel_without_citadel_boots_but_does_not_serve(portal):
    portal.shut_down("reboot")
    portal.start("lsm=lockdown")
    assert portal.show("citadel-monitor", "ConditionResult") == "no"
    assert portal.show("citadel-monitor", "Result") == "success"
    assert portal.show("citadel-gateway", "ActiveState") == "inactive"
    portal.await_journal("not running Citadel", "wait-for-monitor")
    assert portal.show("nginx", "ActiveState") == "inactive"
    assert not portal.serves()
    portal.terminal.log_in("alice", PASSWORD)
    # As the documents warn.
    assert SECRET in portal.terminal.run(f"cat {RECORDS}")
    portal.shut_down()
