# SPDX-License-Identifier: Apache-2.0
"""Which of the kernel's messages fail a run."""

import pytest

from citadel_vm import console


@pytest.fixture
def printed(tmp_path, monkeypatch):
    monkeypatch.setattr(console, "QUIET_SECONDS", 0)

    def make(*lines):
        made = console.Console(tmp_path / "console")
        made.path.write_text("".join(f"[   12.345678] {line}\r\n" for line in lines))
        return made

    return make


@pytest.mark.parametrize(
    "line",
    [
        "------------[ cut here ]------------",
        "WARNING: CPU: 0 PID: 71 at security/citadel/flow.c:10 citadel_flow+0x1/0x20",
        "WARNING: possible circular locking dependency detected",
        "BUG: KASAN: slab-use-after-free in citadel_flow+0x1/0x20",
        "BUG: sleeping function called from invalid context at mm/slub.c:1",
        "Oops: general protection fault, probably for non-canonical address 0x1: 0000 [#1]",
        "INFO: task cat:80 blocked for more than 120 seconds.",
        "rcu: INFO: rcu_sched self-detected stall on CPU",
        "kmemleak: 2 new suspected memory leaks (see /sys/kernel/debug/kmemleak)",
        "Kernel panic - not syncing: Attempted to kill init!",
    ],
)
def test_report_is_raised_once_with_what_follows(printed, line):
    seen = printed("booted", line, "Call Trace:")
    with pytest.raises(console.KernelReport) as raised:
        seen.check()
    assert line in str(raised.value)
    assert "Call Trace:" in str(raised.value)
    assert "booted" not in str(raised.value)
    seen.check()


def test_ordinary_messages_pass(printed):
    seen = printed("BUG[80]: segfault at 0 ip 1", "Kernel command line: oops=panic DEBUG: x")
    assert seen.check() is None
