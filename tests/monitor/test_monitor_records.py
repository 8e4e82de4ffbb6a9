# SPDX-License-Identifier: Apache-2.0
"""What must not happen without its record, and the space that is kept for the owner."""

import shutil
from contextlib import contextmanager
from functools import partial

import pytest
from link_messages import (
    ALICE,
    ALLOW,
    BOB,
    MAKER,
    READ,
    REFUSE,
    UNKNOWN_LABEL,
    WRITE,
    Rows,
    accept,
    pb,
    refusal,
    subject,
)
from nacl.signing import SigningKey

PUBLISH, REMOVAL, RELEASE = pb.LOG_KIND_PUBLISH, pb.LOG_KIND_REMOVAL, pb.LOG_KIND_RELEASE
FILLERS = [f"t{n}" for n in range(2000)]


def rows():
    made = Rows().tags("a", "b").integrity("i").release("anyone", "a", "accept:1")
    return made.grant("anyone", "a", "remove").grant("anyone", "i", "remove")


def restart_with(kernel, **fault):
    kernel.stop()
    kernel.launch = partial(kernel.plain_launch, env=fault)
    return kernel.start()


@pytest.fixture
def native(new_kernel):
    kernel = new_kernel(program="tests/faulty-monitor")
    kernel.plain_launch = kernel.launch
    return kernel


@pytest.fixture(params=["native", "gramine-direct"])
def faulty(request, native):
    if request.param == "gramine-direct":
        native.plain_launch = request.getfixturevalue("host_under")(native).launch
    native.start().apply(rows())
    native.a = native.label("a")
    return native


@pytest.fixture
def stuck(native, tmp_path):
    """A monitor whose log's disk does not answer inside `with stuck.disk()`."""

    @contextmanager
    def disk():
        native.flush_log()
        (tmp_path / "stuck").touch()
        try:
            yield
        finally:
            (tmp_path / "stuck").unlink()
        native.flush_log()

    native.start().apply(rows())
    native.a, native.disk = native.label("a"), disk
    return restart_with(native, FAULT="hang", FAULT_IN_LOG="1", FAULT_WHILE=tmp_path / "stuck")


def repair(kernel):
    call = {"order": {"order": kernel.order(repair={"label": {}})}}
    return kernel.relay(pb.ACTION_RELABEL, call, admin=True, object=UNKNOWN_LABEL, name=b"/lost")


def rotate(kernel):
    new = SigningKey.generate()
    order = kernel.order(rotation={"owner_key": bytes(new.verify_key)})
    result = kernel.call(order={"order": order})
    if not result.code:
        kernel.owner = new
    return result


def try_everything(kernel):
    return [
        kernel.publish(subject(), kernel.a)[1].code,
        kernel.relabel(subject(), kernel.a, remove=["a"])[1].code,
        repair(kernel)[1].code,
        kernel.apply_bundle(kernel.bundle(rows())).code,
        rotate(kernel).code,
    ]


def release(kernel, uid=ALICE, **fields):
    return kernel.ask(subject(kernel.a, uid, **fields), WRITE, b"", accept(1))


def on_disk(kernel, kind):
    return [e for block in kernel.blocks() for e, _ in block.events(kernel.owner) if e.kind == kind]


def test_the_record_is_on_the_disk_before_the_reply(faulty):
    for count in (1, 2, 3):
        assert faulty.publish(subject(), faulty.a, b"/%d" % count)[0].granted
        assert len(on_disk(faulty, PUBLISH)) == count
    call, both = {"change": {"remove": ["a"]}}, faulty.label("a", "b")
    assert faulty.relay(pb.ACTION_RELABEL, call, object=both, name=b"/top")[0].granted
    assert repair(faulty)[0].granted
    removed, repaired = on_disk(faulty, REMOVAL)
    assert (removed.detail.object, repaired.detail.object) == (b"/top", b"/lost")
    assert (removed.detail.object_label.secrecy, removed.label.secrecy) == (["a", "b"], ["b"])


def test_nothing_is_let_out_or_ordered_while_the_log_fails(faulty):
    vouched, before = faulty.label("i"), faulty.status()
    restart_with(faulty, FAULT="broken", FAULT_IN_LOG="1")
    assert try_everything(faulty) == [pb.CODE_FAILED] * 5
    message = faulty.publish(subject(), faulty.a)[1].message
    assert message.startswith("the log cannot be written, so nothing can be published: No space")
    answer, status = release(faulty), faulty.status()
    assert (answer.verdict, answer.passing) == (REFUSE, True)
    assert (status.store_version, status.owner_key) == (before.store_version, before.owner_key)
    assert "No space left" in status.log_problem
    assert not faulty.call(status={}, admin=False).status.log_problem
    # None of these lets a secret out.
    assert faulty.verdict(subject(faulty.a), READ) == ALLOW
    assert faulty.relabel(subject(uid=MAKER), b"", add=["a"])[0].granted
    assert faulty.relabel(subject(), vouched, remove=["i"])[0].granted

    # The log ends as that monitor found it, in good order.
    faulty.stop()
    faulty.reboot().launch = faulty.plain_launch
    ((event, _),) = faulty.start().events(pb.LOG_KIND_DROPPED)
    assert "could not write the log" in event.text
    assert len(faulty.restart().events(pb.LOG_KIND_DROPPED)) == 1
    assert (release(faulty).verdict, faulty.status().log_problem) == (ALLOW, "")
    assert try_everything(faulty) == [pb.CODE_OK] * 5


def test_a_stuck_disk_is_waited_for_once_and_after_the_answers(stuck):
    body = pb.Call(publish={}).SerializeToString()
    fields = {"caller": subject(), "object": stuck.a, "resolved": {"digest": bytes(32)}}
    relays = [pb.Relay(id=n, action=pb.ACTION_PUBLISH, body=body, **fields) for n in (1, 2, 3)]
    question = pb.Question(id=4, subject=subject(stuck.a, BOB), operation=READ)
    with stuck.disk():
        records = [*({"relay": relay} for relay in relays), {"question": question}]
        stuck.send_sealed(pb.ToMonitor(records=records).SerializeToString())
        answer, *replies = stuck.replies(4)
        assert (answer.id, [reply.granted for reply in replies]) == (4, [False] * 3)
        assert "does not keep up" in stuck.publish(subject(), stuck.a)[1].message
    # The last was refused with no record to wait for, and the others' records are taken back.
    assert len(stuck.events(PUBLISH)) == 3
    ((event, count),) = stuck.events(pb.LOG_KIND_REFUSAL)
    assert ("nothing can be published" in event.text, count) == (True, 3)
    assert stuck.publish(subject(), stuck.a)[0].granted


def refused(asker, number):
    facts = refusal(asker, WRITE, object=b"/%03000d" % number)
    return pb.Event(kind=pb.EVENT_KIND_REFUSAL, details=facts, count=1)


def test_a_flood_fills_only_its_own_share_of_the_queue(stuck):
    """Its subordinate ids count as the user, but its unlabelled processes have their own share."""
    with stuck.disk():
        for number in range(600):
            stuck.report(refused(subject(stuck.a, 100_000 + number, account=ALICE), number))
        stuck.report(refused(subject(stuck.a, BOB), 0), refused(subject(), 0))
        assert release(stuck).verdict == ALLOW
    users = [event.detail.uid for event, _ in stuck.events(pb.LOG_KIND_REFUSAL)]
    assert (users[-2:], 50 < len(users) < 200) == ([BOB, ALICE], True)
    assert len(stuck.events(RELEASE)) == 1


def test_a_release_is_refused_only_after_a_long_burst_on_a_stuck_disk(stuck):
    tags, made, allowed = [letter * 60 for letter in "wxyz"], rows(), 0
    for tag in tags:
        made.tags(tag).release("anyone", tag, "accept:1")
    stuck.apply(made)
    label = stuck.label(*tags)
    with stuck.disk():
        for start in range(100_000, 120_000, 250):
            askers = (subject(label, uid, account=ALICE) for uid in range(start, start + 250))
            questions = [
                pb.Question(subject=s, operation=WRITE, destination=accept(1)) for s in askers
            ]
            answers = stuck.exchange("question", *questions)
            allowed += sum(answer.verdict == ALLOW for answer in answers)
        assert (answers[-1].verdict, answers[-1].passing) == (REFUSE, True)
        assert release(stuck, BOB).verdict == ALLOW
    assert allowed > 10_000
    assert release(stuck).verdict == ALLOW
    assert sum(count for _, count in stuck.events(RELEASE)) == allowed + 2


def test_a_full_disk_never_blocks_the_owner(faulty):
    def large(round_):
        return rows().tags(*FILLERS, because=str(round_) * 1000)

    faulty.apply(large(0))
    restart_with(faulty, FAULT="full")
    # A user gets only what is not reserved.
    codes = (faulty.change(subject(uid=MAKER), add=[tag])[1].code for tag in FILLERS)
    assert pb.CODE_FAILED in codes
    for round_ in range(1, 7):
        serial = faulty.apply(large(round_)).policy_serial
        if round_ % 2:
            assert faulty.restart().status().policy_serial == serial
    assert release(faulty).verdict == ALLOW
    assert try_everything(faulty) == [pb.CODE_OK] * 5
    faulty.apply(Rows().tags("a"))
    assert release(faulty.restart()).verdict == REFUSE


def test_a_policy_that_outgrows_the_reserve_is_retracted(faulty):
    before = restart_with(faulty, FAULT="full").status()
    assert not before.store_problem
    result = faulty.apply_bundle(faulty.bundle(rows().tags(*FILLERS, because="x" * 1000)))
    assert (result.code, faulty.status()) == (pb.CODE_FAILED, before)
    *_, (act, _), (retraction, _) = faulty.events(pb.LOG_KIND_POLICY, pb.LOG_KIND_OWNER)
    assert (act.kind, retraction.retracts) == (pb.LOG_KIND_POLICY, True)
    faulty.apply(rows().tags(*FILLERS[:400], because="x" * 1000))
    assert "cannot reserve space" in faulty.status().store_problem
    assert not restart_with(faulty).status().store_problem


def test_the_first_releases_store_and_log_go_on(new_kernel, checkout, tmp_path):
    shutil.unpack_archive(checkout / "tests/monitor/first-release.tar.gz", tmp_path)
    kernel = new_kernel()
    kernel.owner, kernel.data_key = SigningKey(b"\1" * 32), b"\2" * 32
    serial = kernel.start().status().policy_serial
    kernel.apply_bundle(kernel.bundle(rows(), serial=serial + 1))
    assert kernel.publish(subject(), kernel.label("a"), b"/new")[0].granted
    assert [e.detail.object for e, _ in kernel.restart().events(PUBLISH)] == [b"/old", b"/new"]
    assert (kernel.events(pb.LOG_KIND_DROPPED), "repair" in kernel.monitor.log()) == ([], False)
    blocks = kernel.blocks()
    assert [block.previous for block in blocks[1:]] == [block.hash for block in blocks[:-1]]
