# SPDX-License-Identifier: Apache-2.0
"""An answer is not used once the policy or the label that it was given for has gone.

Stopping the monitor holds a question. Stopping the asker meanwhile holds the answer, since it
stops before its system call is restarted.
"""

import os
import signal
from contextlib import contextmanager

import pytest
from link_messages import pb
from probes import AT_FDCWD, CLONE_VM, THREAD
from sites import OTHER, SECRET, release, row
from tasks import error_of, start_request, wait_for_state

PATIENT = "\n".join(
    row("settings", name=name, value="300") for name in ("lease_seconds", "wait_seconds")
)


@contextmanager
def monitor_stopped(site):
    pid = site.guest.monitor.pid()
    site.root.call("kill", pid, signal.SIGSTOP)
    try:
        wait_for_state(site.root, pid, "T")
        yield
    finally:
        site.root.call("kill", pid, signal.SIGCONT)


def hold_answer(site, asker, *call):
    """Leave the asker stopped in a call, with the monitor's answer in hand."""
    observer = site.process(*asker.label())
    with monitor_stopped(site):
        asker.start(*call)
        wait_for_state(observer, asker.pid, "D")
        observer.call("kill", asker.pid, signal.SIGSTOP)
    wait_for_state(observer, asker.pid, "T")


def resume(site, asker):
    site.root.call("kill", asker.pid, signal.SIGCONT)
    return error_of(asker.finish)


def exists(site, path):
    return not site.root.error("access", path, os.F_OK)


@pytest.mark.parametrize(("before", "after"), [(True, True), (True, False), (False, True)], ids=str)
def test_an_answer_that_crosses_a_policy_change(site, before, after):
    folder = site.directory()
    site.apply(PATIENT, *[release(f"directory:{folder}")] * before)
    asker = site.process(SECRET)
    hold_answer(site, asker, "mkdir", f"{folder}/made", 0o777)
    site.apply(PATIENT, *[release(f"directory:{folder}")] * after)
    assert resume(site, asker) == (None if after else "EACCES")
    assert exists(site, f"{folder}/made") == after


@pytest.mark.parametrize("revoked", [False, True])
def test_a_taint_that_crosses_a_policy_change(site, revoked):
    secret = site.file(SECRET)
    grant = row("grants", who="anyone", tag=SECRET, privilege="add", automatic=1)
    site.apply(PATIENT, grant)
    asker = site.process()
    hold_answer(site, asker, "openat", AT_FDCWD, secret, os.O_RDONLY)
    site.apply(PATIENT, *[grant] * (not revoked))
    assert resume(site, asker) == ("EACCES" if revoked else None)
    assert asker.label() == (set() if revoked else {SECRET})


@pytest.mark.parametrize("added", [(), (OTHER,)], ids=["unchanged", "changed"])
def test_an_answer_that_crosses_a_label_change(site, added):
    folder = site.directory()
    site.apply(PATIENT, release(f"directory:{folder}"))
    changer = site.process(SECRET)
    # On the same address space, but not stopped along with it as a thread would be.
    asker = changer.clone(CLONE_VM)
    hold_answer(site, asker, "mkdir", f"{folder}/made", 0o777)
    changer.change(add=added)
    assert resume(site, asker) == ("EACCES" if added else None)
    assert exists(site, f"{folder}/made") == (not added)


@pytest.mark.parametrize("conflicting", [False, True])
def test_two_changes_that_were_both_asked_from_the_same_label(site, conflicting):
    site.apply(PATIENT, *[row("conflicts", tag=SECRET, other=OTHER)] * conflicting)
    first = site.process()
    device = first.open("/dev/citadel", os.O_RDWR)
    threads = {SECRET: first, OTHER: first.clone(THREAD)}
    with monitor_stopped(site):
        for tag, thread in threads.items():
            call = pb.Call(change=pb.ChangeCall(add=[tag]))
            start_request(thread, device, pb.ACTION_CHANGE, call)
            wait_for_state(site.root, thread.pid, "D")

    granted = set()
    for tag, thread in threads.items():
        thread.finish()
        reply = pb.Reply.FromString(thread.read(device, 2048))
        if not reply.error and not pb.Result.FromString(reply.body).code:
            granted.add(tag)
    assert len(granted) == (1 if conflicting else 2)
    assert first.label() == granted
