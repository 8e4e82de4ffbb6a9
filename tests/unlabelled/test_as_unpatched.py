# SPDX-License-Identifier: Apache-2.0
"""With no labels in play, the patches change nothing, for the kernel or for other modules.

Comparing the patched kernel with itself cannot show that, so these say what Linux does unpatched.
"""

import os
import re
import signal
import stat
import struct

import pytest
from file_calls import Layers, mounted, names, set_xattr
from probes import Buffer
from sites import ALICE, BOB, Site
from tasks import CLONE_NEWNS, CLONE_NEWUSER, count_time, error_of, kernel_log, sysctl, wait_until

from citadel_vm import apparmor

PR_SET_KEEPCAPS, CAP_PERFMON = 8, 38
SMACK = "/sys/fs/smackfs"
# Under "bare" it may keep its link to the hub, and no more.
PROFILE = """
abi <kernel>,
profile wide flags=(attach_disconnected) { file, network unix, unix, signal, change_profile, }
profile bare flags=(attach_disconnected) { network unix, unix, /run/probe/** rw, signal, }
"""


@pytest.fixture(scope="module", params=["", ",citadel"], ids=["without Citadel", "with Citadel"])
def site_under(request, new_module_guest):
    sites = {}

    def site(module):
        if module not in sites:
            parser = [apparmor.FOLDER] if apparmor.FOLDER.exists() else []
            guest = new_module_guest(lsm=module + request.param, cpus=1, reveal=parser)
            if module.encode() not in guest.read("/sys/kernel/security/lsm"):
                pytest.skip(f"the guest's kernel is built without {module}")
            sites[module] = Site(guest)
        sites[module].hub.clear()
        return sites[module]

    return site


def test_the_patches_call_only_the_known_hooks_that_other_modules_implement(checkout):
    added = [
        line
        for patch in (checkout / "lsm-patch/patches").rglob("*.patch")
        for line in patch.read_text().splitlines()
        if line.startswith("+") and not line.startswith(("+++", "+ *", "+/*"))
    ]
    text = "\n".join(added)
    own = set(re.findall(r"LSM_HOOK\(\w+, \w+, (\w+)", text))
    called = set(re.findall(r"\bsecurity_(\w+)\(", text))
    assert {"file_use", "task_report"} <= own & called
    # Each of these stands where the unpatched kernel makes the same call.
    as_before = {"capable", "task_prlimit"}
    # Btrfs and nfsd ask what the VFS would have asked, and Lockdown covers two more things.
    on_purpose = {"inode_rmdir", "inode_get_acl", "inode_set_acl", "locked_down"}
    assert called - own == as_before | on_purpose


def test_cap_perfmon_is_enough_to_profile_another_user(site_under):
    site = site_under("apparmor")
    target, profiler = site.process(uid=BOB), site.process()
    profiler.call("prctl", PR_SET_KEEPCAPS, 1)
    profiler.become(ALICE)
    assert error_of(count_time, profiler, target.pid) == "EACCES"
    bit = 1 << CAP_PERFMON - 32
    profiler.call("capset", struct.pack("Ii", 0x20080522, 0), struct.pack("12x3I", bit, bit, 0))
    assert error_of(count_time, profiler, target.pid) is None


def test_a_module_is_asked_once_about_a_signal_to_a_group(site_under):
    site = site_under("smack")
    sender, target = site.process(), site.process()
    target.call("setpgid", 0, 0)
    with mounted(site, "smackfs", at=SMACK), sysctl(site, "kernel/printk_ratelimit", "0"):
        site.root.write_file(f"{SMACK}/logging", b"3", flags=0)
        # The second signal's record shows that those of the first are all there.
        sender.call("kill", -target.pid, signal.SIGWINCH)
        sender.call("kill", sender.pid, signal.SIGWINCH)
        site.root.write_file(f"{SMACK}/logging", b"1", flags=0)

        def asked(probe):
            return len(
                re.findall(rb"smack_task_kill .* opid=%d " % probe.pid, kernel_log(site.root))
            )

        wait_until(lambda: asked(sender))
    assert asked(target) == 1


def test_apparmor_is_not_asked_about_splicing_between_pipes(site_under):
    site = site_under("apparmor")
    apparmor.load_profile(site.guest, PROFILE)
    process, path = site.process(), f"{site.directory()}/fifo"
    process.call("mknod", path, stat.S_IFIFO | 0o666, 0)
    process.write_file("/proc/self/attr/apparmor/current", b"changeprofile wide", flags=0)
    fifo, (outlet, inlet) = process.open(path, os.O_RDWR), process.pipe()
    process.write(fifo, b"ab")
    process.write_file("/proc/self/attr/apparmor/current", b"changeprofile bare", flags=0)
    assert error_of(process.read, fifo, 1) == "EACCES"
    assert process.call("tee", fifo, inlet, 2, 0) == 2
    assert process.call("splice", fifo, None, inlet, None, 2, 0) == 2
    assert process.read(outlet) == b"abab"


def test_root_can_set_the_times_of_an_anonymous_file(site_under):
    process, state = site_under("apparmor").process(), Buffer(144)
    fd = process.call("eventfd2", 0, 0)
    process.call("utimensat", fd, None, struct.pack("4q", 4711, 0, 4711, 0), 0)
    process.call("fstat", fd, state)
    assert state.unpack("72xq") == (4711,)


def test_an_overlay_leaves_out_an_entry_that_its_mounter_cannot_look_up(site_under):
    site = site_under("apparmor")
    layers, mounter = Layers.make(site), site.process(uid=ALICE)
    for name, mode in (("open", 0o777), ("shut", 0o744)):
        site.root.call("mkdir", f"{layers.lower}/{name}", mode)
        site.root.call("mkdir", f"{layers.upper}/{name}", 0o777)
        site.root.call("mkdir", f"{layers.upper}/{name}/entry", 0o777)
        # The entries of such a directory are looked up, for their inode numbers.
        assert not set_xattr(site.root, f"{layers.upper}/{name}", b"y", "user.overlay.impure")
    mounter.call("unshare", CLONE_NEWUSER | CLONE_NEWNS)
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"0 {ALICE} 1"),
        ("gid_map", f"0 {ALICE} 1"),
    ):
        mounter.write_file(f"/proc/self/{name}", text.encode(), flags=0)
    options = f"lowerdir={layers.lower},upperdir={layers.upper},workdir={layers.work},userxattr"
    merged = site.directory()
    mounter.call("mount", "none", merged, "overlay", 0, options)
    assert b"entry" in names(mounter, f"{merged}/open")
    assert b"entry" not in names(mounter, f"{merged}/shut")
