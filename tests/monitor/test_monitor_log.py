# SPDX-License-Identifier: Apache-2.0
"""What the monitor logs, and how the log stands up to floods, kills and a stuck disk."""

import shutil
from collections import Counter
from functools import partial

import owner_end
import pytest
from link_messages import (
    ALICE,
    ALLOW,
    BOB,
    READ,
    WRITE,
    Rows,
    accept,
    directory,
    pb,
    refusal,
    subject,
)
from owner_end import BLOCK_SIZE, LOG_BLOCKS

REFUSAL, DROPPED = pb.LOG_KIND_REFUSAL, pb.LOG_KIND_DROPPED


def refused(label, path, count=1, pid=7):
    facts = refusal(subject(label), WRITE, b"", directory(), object=path, command=b"cp", pid=pid)
    return pb.Event(kind=pb.EVENT_KIND_REFUSAL, details=facts, count=count)


@pytest.fixture
def label(kernel):
    rows = Rows().tags("a").integrity("i").release(ALICE, "a", "accept:1")
    kernel.apply(rows.release(ALICE, "a", "directory:/out").endorse(ALICE, "i", "accept:1"))
    return kernel.label("a")


def test_refusals_are_explained_and_repeats_counted(kernel, label):
    kernel.report(*(refused(label, path, 5) for path in (b"/pub/x", b"/pub/y", b"/pub/x")))
    (first, count), (_, other_count) = kernel.events(REFUSAL)
    assert (first.detail.object, first.detail.pid, count, other_count) == (b"/pub/x", 7, 10, 5)
    assert "'directory:/pub'" in first.detail.obstacles[0].row
    assert b"/pub" not in (kernel.state / "log").read_bytes()

    assert kernel.change(subject(uid=BOB), add=["a"])[1].code == pb.CODE_REFUSED
    event = kernel.events(REFUSAL)[-1][0]
    assert (event.detail.uid, "may not add 'a'" in event.text) == (BOB, True)


def test_releases_and_endorsements(kernel, label):
    out = directory(kernel.named_file(pb.NAMED_FILE_KIND_DIRECTORY, "/out"))
    for question in [
        (subject(label), WRITE, b"", accept(1)),
        (subject(label), WRITE, b"", out),
        (subject(kernel.label("i")), READ, b"", accept(1)),
        (subject(label), READ),
    ]:
        assert kernel.verdict(*question) == ALLOW
    events = kernel.events(pb.LOG_KIND_RELEASE, pb.LOG_KIND_ENDORSEMENT)
    assert [(event.kind, event.detail.destination) for event, _ in events] == [
        (pb.LOG_KIND_RELEASE, "accept:1"),
        (pb.LOG_KIND_RELEASE, "directory:/out"),
        (pb.LOG_KIND_ENDORSEMENT, "accept:1"),
    ]


def test_releases_are_logged_in_their_place_in_a_batch(kernel, label):
    """There are more than the monitor puts off until it has replied."""

    def release(uid):
        asker = subject(label, uid, groups=[50])
        return {
            "question": pb.Question(id=1, subject=asker, operation=WRITE, destination=accept(1))
        }

    kernel.apply(Rows().tags("a").release("group:50", "a", "accept:1"))
    records = [*map(release, range(150)), {"event": refused(label, b"/x")}, release(150)]
    kernel.send_sealed(pb.ToMonitor(records=records).SerializeToString())
    assert [answer.verdict for answer in kernel.replies(151)] == [ALLOW] * 151
    logged = [(e.kind, e.detail.uid) for e, _ in kernel.events(pb.LOG_KIND_RELEASE, REFUSAL)]
    assert logged.pop(150) == (REFUSAL, ALICE)
    assert logged == [(pb.LOG_KIND_RELEASE, uid) for uid in range(151)]


def test_counts_that_outgrow_a_full_block(kernel):
    def changes(count):
        facts = (refusal(subject(), 0, pid=pid, time=2**63) for pid in range(1, 201))
        return [pb.Event(kind=pb.EVENT_KIND_CHANGE, details=each, count=count) for each in facts]

    kernel.flush_log()
    kernel.report(*changes(1), *changes(2**63))
    totals = Counter()
    for event, count in kernel.events(pb.LOG_KIND_CHANGE):
        totals[event.detail.pid] += count
    assert totals == dict.fromkeys(range(1, 201), 2**63 + 1)


def test_policies_and_what_permissive_mode_lets_through(kernel, label):
    status = kernel.apply(Rows().tags("a").setting("mode", "permissive"))
    assert kernel.verdict(subject(label), WRITE, b"", accept(2)) == ALLOW
    ((event, _),) = kernel.events(pb.LOG_KIND_PERMITTED)
    assert "'accept:2'" in event.detail.obstacles[0].row
    _, (policy, _) = kernel.events(pb.LOG_KIND_POLICY)
    assert status.policy_hash.hex() in policy.text


def test_the_largest_event_is_cut_to_fit(kernel):
    names = [f"{n:x>120}" for n in range(64)]
    kernel.apply(Rows().tags(*names))
    kernel.report(refused(kernel.label(*names), b"/" + b"p" * 4000))
    ((event, _),) = kernel.events(REFUSAL)
    assert event.abridged
    assert (len(event.detail.object), bool(event.detail.subject_label.secrecy)) == (4001, True)


def test_the_head_is_signed_for_a_nonce(kernel):
    assert kernel.call(log={}, admin=False).code == pb.CODE_REFUSED
    assert kernel.call(log={"nonce": bytes(33)}).code == pb.CODE_INVALID
    last = kernel.flush_log()
    head = owner_end.open_head(kernel.call(log={"nonce": b"fresh"}).log)
    assert (head.nonce, head.hash) == (b"fresh", kernel.blocks()[-1].hash)
    assert head.number == last.number


def test_a_kill_is_recorded_and_a_stop_is_no_loss(kernel):
    assert kernel.restart().events(DROPPED) == []
    kernel.monitor.popen.kill()
    kernel.monitor.wait()
    ((event, _),) = kernel.start().events(DROPPED)
    assert "did not stop in good order" in event.text


@pytest.mark.parametrize("end", ["kill", "stop and reboot"])
def test_a_restart_does_not_hide_a_cut(kernel, label, end):
    last = kernel.flush_log()
    if end == "kill":
        kernel.monitor.popen.kill()
        kernel.monitor.wait()
    else:
        kernel.stop()
        kernel.reboot()
    with (kernel.state / "log").open("r+b") as log:
        log.truncate(BLOCK_SIZE)
    ((event, _),) = kernel.start().events(DROPPED)
    assert "lost its end" in event.text
    first, second = (block.number for block in kernel.blocks())
    assert (first, second > last.number) == (1, True)


def test_a_forked_log_is_not_continued(kernel, new_kernel):
    kernel.stop()
    twin = new_kernel("twin")
    twin.owner = kernel.owner
    shutil.copytree(kernel.state, twin.state)
    twin.start().restart().restart().stop()
    true_end = kernel.start().flush_log()
    kernel.monitor.popen.kill()
    kernel.monitor.wait()
    shutil.copy(twin.state / "log", kernel.state / "log")
    ((event, _),) = kernel.start().events(DROPPED)
    assert "forked" in event.text
    assert kernel.blocks()[true_end.number].previous == true_end.hash


def test_a_stuck_disk_stops_no_decision_and_every_drop_is_counted(new_kernel, tmp_path):
    kernel = new_kernel(program="tests/faulty-monitor")
    env = {"FAULT": "hang", "FAULT_IN_LOG": "1", "FAULT_WHILE": tmp_path / "stuck"}
    kernel.launch = partial(kernel.launch_natively, env=env)
    kernel.start().apply(Rows().tags("a"))
    label, written = kernel.label("a"), kernel.flush_log().number
    (tmp_path / "stuck").touch()
    try:
        for pid in range(600):
            kernel.report(refused(label, b"/" + b"p" * 3000, 2, pid))
            assert kernel.verdict(subject(label), READ) == ALLOW
        kernel.report(pb.Event(kind=pb.EVENT_KIND_DROPPED, count=34))
        assert kernel.call(log={}).log.written == written
    finally:
        (tmp_path / "stuck").unlink()
    kernel.flush_log()
    kept, lost = (sum(count for _, count in kernel.events(kind)) for kind in (REFUSAL, DROPPED))
    assert (kept + lost, kept > 0, lost > 34) == (1234, True, True)


def test_the_log_is_bounded(new_kernel, build_dir):
    kernel = new_kernel(program=build_dir / "bin/citadel-monitor").start()
    older = kernel.store()
    path = b"/" + b"p" * 4090
    while kernel.flush_log().number < LOG_BLOCKS + 10:
        for _ in range(8):
            kernel.report(*(refused(b"", path, pid=pid) for pid in range(1, 15)))
    last = kernel.flush_log()
    assert (kernel.state / "log").stat().st_size == LOG_BLOCKS * BLOCK_SIZE

    # With no note of where the end is, the monitor finds it.
    kernel.monitor.popen.kill()
    kernel.monitor.wait()
    assert kernel.store() == older
    head = kernel.reboot().start().flush_log()
    blocks = kernel.blocks()
    assert [block.number for block in blocks] == [*range(head.number + 1)][-LOG_BLOCKS:]
    assert (head.number, blocks[-1].previous) == (last.number + 1, last.hash)
