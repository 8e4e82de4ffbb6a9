# SPDX-License-Identifier: Apache-2.0
"""What the kernel writes about a process, in cores, logs and records, is as secret as it is."""

import os
import resource
import struct

import pytest
from channels import MARKER
from probes import COPY, NUMBERS, Struct
from sites import SECRET
from tasks import die_in, kernel_log, new_memory, set_name, sysctl, wait_status, wait_until

UNMAPPED, NOT_CANONICAL = 0x1000, 1 << 62
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_SET_MODE_FILTER, SECCOMP_RET_ALLOW, SECCOMP_RET_LOG = 1, 0x7FFF0000, 0x7FFC0000


def crash(probe, address=UNMAPPED):
    die_in(probe, COPY, address, b"!", 1)


def dumps_core(site, *tags):
    probe = site.process(*tags)
    probe.call("setrlimit", resource.RLIMIT_CORE, struct.pack("2q", -1, -1))
    probe.poke(new_memory(probe), MARKER)
    crash(probe)
    return os.WCOREDUMP(wait_status(site.root, probe))


def holds_marker(site, path, *tags):
    reader = site.process(*tags)
    fd = reader.open(path)
    return any(MARKER in piece for piece in iter(lambda: reader.read(fd, 16384), b""))


def test_a_core_is_not_written_to_a_public_directory(site):
    public = site.directory()
    with sysctl(site, "kernel/core_pattern", f"{public}/core"):
        assert not dumps_core(site, SECRET)
        assert site.guest.run(["ls", public]).stdout == ""
        assert dumps_core(site)
    assert holds_marker(site, f"{public}/core")


def test_a_core_has_the_label_of_its_process(site):
    inside = site.directory(SECRET)
    with sysctl(site, "kernel/core_pattern", f"{inside}/core"):
        assert dumps_core(site, SECRET)
    assert holds_marker(site, f"{inside}/core", SECRET)
    assert site.process(SECRET).label(f"{inside}/core") == {SECRET}


def test_a_core_is_not_piped_to_a_helper(site):
    public = site.directory()
    # With a limit, the kernel waits for the helper.
    with (
        sysctl(site, "kernel/core_pattern", f"|/usr/bin/dd of={public}/%e status=none"),
        sysctl(site, "kernel/core_pipe_limit", "4"),
    ):
        assert not dumps_core(site, SECRET)
        assert site.guest.run(["ls", public]).stdout == ""
        assert dumps_core(site)
    assert holds_marker(site, f"{public}/probe")


def log_a_call(probe):
    load_number, jump_if_equal, give = 0x20, 0x15, 0x06
    code = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, NUMBERS["getppid"]),
        (give, 0, 0, SECCOMP_RET_LOG),
        (give, 0, 0, SECCOMP_RET_ALLOW),
    ]
    program = Struct("HP", len(code), b"".join(struct.pack("HBBI", *line) for line in code))
    probe.call("prctl", PR_SET_NO_NEW_PRIVS, 1)
    probe.call("seccomp", SECCOMP_SET_MODE_FILTER, 0, program)
    probe.call("getppid")


def named(site, *tags):
    probe, name = site.process(*tags), b"name%d." % site.unique()
    set_name(probe, name)
    return probe, name


@pytest.mark.parametrize(
    "event",
    [crash, lambda probe: crash(probe, NOT_CANONICAL), log_a_call],
    ids=["segfault", "trap", "audit"],
)
def test_the_kernel_log_does_not_name_a_labelled_process(site, event):
    (labelled, secret), (plain, public) = named(site, SECRET), named(site)
    with sysctl(site, "kernel/printk_ratelimit", "0"):
        event(labelled)
        event(plain)
        wait_until(lambda: public in kernel_log(site.root))
    assert secret not in kernel_log(site.root)


def test_a_warning_about_an_old_interface_does_not_name_a_labelled_process(site):
    # Each is given once in a boot, so the two processes use different ones.
    (labelled, secret), (plain, public) = named(site, SECRET), named(site)
    labelled.write_file("/proc/self/oom_adj", b"1", flags=0)
    plain.error("remap_file_pages", 0, 0, 0, 0, 0)
    log = kernel_log(site.root)
    assert public in log
    assert secret not in log


def test_accounting_leaves_out_a_labelled_process(site):
    records = site.file()
    (labelled, secret), (plain, public) = named(site, SECRET), named(site)
    site.root.call("acct", records)
    try:
        for probe in (labelled, plain):
            probe.exit()
            wait_status(site.root, probe)
    finally:
        site.root.call("acct", None)
    assert public in site.root.read_file(records, 4096)
    assert secret not in site.root.read_file(records, 4096)
