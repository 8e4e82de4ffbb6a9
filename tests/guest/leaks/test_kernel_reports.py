# SPDX-License-Identifier: Apache-2.0
"""What the kernel writes about a process, in cores, logs and records, is as secret as it is."""

import os
import re
import resource
import socket
import struct
from contextlib import contextmanager

import pytest
from channels import MARKER
from probes import COPY, NUMBERS, Struct
from sites import SECRET
from tasks import die_in, kernel_log, new_memory, set_name, sysctl, wait_status, wait_until

UNMAPPED, NOT_CANONICAL = 0x1000, 1 << 62
PR_SET_NO_NEW_PRIVS = 38
LOCK_MAND = 32
FUTEX_WAKE_OP_PRIVATE, FUTEX_OP_OPARG_SHIFT = 133, 1 << 31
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


def records(site, probe):
    """With no audit daemon, they go to the kernel's log."""
    return [line for line in kernel_log(site.root).splitlines() if b" pid=%d " % probe.pid in line]


@contextmanager
def auditing(site, call, key):
    """Processes that start meanwhile have a record made each time that they make this call."""
    netlink_audit, audit_set, add_rule, delete_rule, request_and_ack = 9, 1001, 1011, 1012, 5
    on_exit, always, filter_key, equal = 4, 2, 210, 0x40000000
    fd = site.root.call("socket", socket.AF_NETLINK, socket.SOCK_RAW, netlink_audit)

    def send(kind, body):
        site.root.write(fd, struct.pack("IHH8x", 16 + len(body), kind, request_and_ack) + body)
        assert site.root.read(fd, 2048)[16:20] == bytes(4)

    calls = (1 << NUMBERS[call]).to_bytes(256, "little")
    fields = struct.pack("I252xI252xI252xI", filter_key, len(key), equal, len(key))
    rule = struct.pack("3I", on_exit, always, 1) + calls + fields + key
    send(audit_set, struct.pack("2I", 1, 1))
    send(add_rule, rule)
    try:
        yield
    finally:
        send(delete_rule, rule)
        send(audit_set, struct.pack("2I", 1, 0))
        site.root.close(fd)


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


def test_audit_keeps_a_record_of_what_seccomp_logs(site):
    job, _ = named(site, SECRET)
    with sysctl(site, "kernel/printk_ratelimit", "0"):
        log_a_call(job)
        wait_until(lambda: records(site, job))
    (record,) = records(site, job)
    assert re.fullmatch(
        rb'.*type=1326 audit\(\S+ ppid=\d+ pid=\d+ (\w+=\d+ )+comm="\?" exe="\?" withheld=1', record
    )


@pytest.mark.parametrize("tags", [(), (SECRET,)], ids=["unlabelled", "secret"])
def test_audit_keeps_a_record_of_a_call_that_a_rule_names(site, tags):
    with sysctl(site, "kernel/printk_ratelimit", "0"), auditing(site, "chroot", b"watched"):
        job, name = named(site, *tags)
        job.error("chroot", f"/{MARKER.decode()}{name.decode()}")
        wait_until(lambda: records(site, job))
        record = records(site, job)[0]
        event = re.search(rb"audit\(\S+\)", record)[0]
        wait_until(lambda: b"type=1327 " + event in kernel_log(site.root))
    assert b"type=1300 " in record
    assert b" syscall=%d success=no " % NUMBERS["chroot"] in record
    assert record.endswith(b' key="watched"')
    assert (b" a0=0 " in record, name in kernel_log(site.root)) == (bool(tags), not tags)


def test_a_warning_about_an_old_interface_does_not_name_a_labelled_process(site):
    # Each is given once in a boot, so the two processes use different ones.
    (labelled, secret), (plain, public) = named(site, SECRET), named(site)
    labelled.write_file("/proc/self/oom_adj", b"1", flags=0)
    plain.error("remap_file_pages", 0, 0, 0, 0, 0)
    log = kernel_log(site.root)
    assert public in log
    assert secret not in log


def test_a_labelled_process_does_not_use_up_a_warning_that_is_given_once(site):
    (labelled, _), (plain, public) = named(site, SECRET), named(site)
    for probe in (labelled, plain):
        probe.call("flock", -1, LOCK_MAND)
    assert b"%s(%d): Attempt to set a LOCK_MAND" % (public, plain.pid) in kernel_log(site.root)


def shift_too_far(probe, bits):
    """The kernel warns of this, with the process's name and the number."""
    word, operation = new_memory(probe), FUTEX_OP_OPARG_SHIFT | bits << 12
    probe.call("futex", word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word, operation)


def test_a_warning_keeps_its_words_but_not_the_values_of_a_labelled_process(site):
    (labelled, secret), (plain, public) = named(site, SECRET), named(site)
    shift_too_far(labelled, 1234)
    shift_too_far(plain, 567)
    log = kernel_log(site.root)
    assert public + b" tries to shift op by 567; fix this program\n" in log
    assert b"%s tries to shift op by %d; fix this program (values withheld)\n" in log
    assert secret not in log
    assert b"by 1234" not in log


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
