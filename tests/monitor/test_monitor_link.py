# SPDX-License-Identifier: Apache-2.0
"""Starting and stopping, the handshake, and frames that are not what they should be."""

import random

import pytest
from google.protobuf.message import DecodeError
from link_messages import ALLOW, READ, REFUSE, WRITE, Rows, pb, subject
from owner_end import link_key


def sides(vector):
    """What the responder is given, and what it must make of that."""
    turns = [(m["ciphertext"], m["payload"]) for m in vector["messages"]]
    given, made = zip(*(turn[::-1] if i % 2 else turn for i, turn in enumerate(turns)), strict=True)
    keys = [vector[f"resp_{name}"] for name in ("prologue", "static", "ephemeral")]
    return [*keys, *given], list(made)


def test_noise_vectors(run_program, noise_vector):
    given, expected = sides(noise_vector)
    *made, digest = run_program("tests/noise-responder", *given).stdout.splitlines()
    assert made == expected
    assert digest == noise_vector.get("handshake_hash", digest)


@pytest.mark.parametrize("argument", [0, 3, 5], ids=["prologue", "handshake", "transport"])
@pytest.mark.parametrize("spoil", [lambda text: text[:-2], lambda text: "00" * 32 + text[64:]])
def test_noise_refuses_altered_input(run_program, noise_vector, argument, spoil):
    given, _ = sides(noise_vector)
    given[argument] = spoil(given[argument])
    assert "refused" in run_program("tests/noise-responder", *given).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--help"], 0, "--state DIR"),
        (["--version"], 0, "citadel-monitor 0."),
        (["--colour"], 2, "--help"),
        (["extra"], 2, "unexpected argument 'extra'"),
        (["--link-fd", "three"], 2, "needs a number"),
        (["--link-fd", "0", "--link", "x"], 2, "either"),
        (["--state", ""], 2, "needs a folder"),
        (["--link", "{}/absent"], 1, "is Citadel among"),
    ],
)
def test_arguments(run_program, tmp_path, arguments, status, words):
    result = run_program("bin/citadel-monitor", *(text.format(tmp_path) for text in arguments))
    assert result.returncode == status
    assert words in (result.stderr if status else result.stdout)


def test_first_start(new_kernel):
    kernel = new_kernel().start()
    status, lease = kernel.status(), kernel.renew()
    expected = (link_key(kernel.data_key), bytes(kernel.owner.verify_key), 0)
    assert (status.monitor_key, status.owner_key, status.policy_serial) == expected
    assert status.host == pb.HOST_NATIVE
    assert (lease.lease_ms, lease.wait_ms, lease.epoch_ends_ms) == (15000, 5000, 0)
    assert kernel.monitor.log().count(": ready") == 1
    assert not any(path.stat().st_mode & 0o077 for path in [kernel.state, *kernel.state.iterdir()])
    kernel.stop()


def test_not_ready_before_the_first_lease(new_kernel):
    kernel = new_kernel()
    monitor = kernel.spawn()
    kernel.admit(monitor, kernel.shake_hands(monitor))
    monitor.receive(pb.FRAME_TYPE_SEALED)
    monitor.popen.terminate()
    assert monitor.wait() == 0
    assert ": ready" not in monitor.log()


def test_no_store_is_made_when_a_key_is_pinned(kernel, new_kernel):
    stranger = new_kernel("elsewhere")
    stranger.key = kernel.key
    assert "the kernel expects another monitor's key" in stranger.failed_start()
    assert not stranger.state.exists()


def test_monitor_with_the_wrong_key(kernel, new_kernel):
    stranger = new_kernel("elsewhere").start()
    stranger.stop()
    before, stranger.key = stranger.store(), kernel.key
    assert "the kernel expects another monitor's key" in stranger.failed_start()
    assert stranger.store() == before


@pytest.mark.parametrize(
    ("shakes_hands", "notice"),
    [(False, pb.NOTICE_BUSY), (True, pb.NOTICE_BUSY), (True, pb.NOTICE_ACCEPTED)],
    ids=["busy at once", "busy after the handshake", "on another link"],
)
def test_second_monitor_writes_nothing(kernel, shakes_hands, notice):
    before, second = kernel.store(), kernel.spawn()
    noise = kernel.shake_hands(second) if shakes_hands else None
    if notice == pb.NOTICE_ACCEPTED:
        kernel.admit(second, noise)
    else:
        second.notify(notice)
    assert "another monitor" in second.failure()
    assert ": ready" not in second.log()
    assert kernel.store() == before
    kernel.apply(Rows().tags("a"))


def test_successor_loads_the_store_after_it_is_accepted(kernel):
    successor = kernel.spawn()
    noise = kernel.shake_hands(successor)
    serial = kernel.apply(Rows().tags("a")).policy_serial
    kernel.stop()
    kernel.accept(successor, noise)
    assert kernel.status().policy_serial == serial


@pytest.mark.parametrize(
    "frame", [b"\0", b"\1", b"\1\2", b"\1\1\1", b"\1\x09", b"\3short", b"\3" + bytes(49), b"\4"]
)
def test_malformed_first_frame(new_kernel, frame):
    kernel = new_kernel()
    monitor = kernel.spawn()
    monitor.link.send(frame)
    assert "malformed or out of turn" in monitor.failure()
    assert not kernel.state.exists()


def replay(kernel):
    frame = kernel.noise.encrypt(b"")
    for _ in range(2):
        kernel.monitor.send(pb.FRAME_TYPE_SEALED, frame)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda k: k.monitor.send(pb.FRAME_TYPE_SEALED, bytes(40)), "forged"),
        (lambda k: k.monitor.send(pb.FRAME_TYPE_SEALED, b""), "forged"),
        (lambda k: k.monitor.send(pb.FRAME_TYPE_SEALED, bytes(70000)), "forged"),
        (replay, "replayed"),
        (lambda k: k.send_sealed(b"\x0a\x7f"), "malformed"),
        (lambda k: k.monitor.send(pb.FRAME_TYPE_HANDSHAKE, bytes(48)), "out of turn"),
        (lambda k: k.monitor.notify(pb.NOTICE_REFUSED), "the kernel refused"),
        (lambda k: k.monitor.link.close(), "closed"),
    ],
)
def test_bad_frame_ends_the_session_and_loses_nothing(kernel, spoil, words):
    status = kernel.apply(Rows().tags("a"))
    spoil(kernel)
    assert words in kernel.monitor.failure()
    assert kernel.start().status() == status


def test_empty_and_unknown_records_are_passed_over(kernel):
    kernel.send_sealed(b"\x0a\x00" * 32000 + b"\x0a\x02\x7a\x00")
    assert kernel.renew().lease_ms == 15000


def test_malformed_questions_are_refused(kernel):
    short_address = pb.Destination(kind=pb.DESTINATION_KIND_CONNECT, address=bytes(4), port=1)
    assert kernel.verdict(subject(), WRITE) == ALLOW
    for question in [
        (None, WRITE),
        (subject(), pb.OPERATION_UNSET),
        (subject(), pb.OPERATION_JOIN + 1),
        (subject(), -1),
        (subject(b"short"), WRITE),
        (subject(), READ, bytes(17)),
        (subject(), WRITE, b"", short_address),
        (subject(), WRITE, b"", pb.Destination(kind=pb.DESTINATION_KIND_ACCEPT, port=65536 + 80)),
    ]:
        answer = kernel.ask(*question)
        assert (answer.verdict, answer.unconditional) == (REFUSE, 0)


def test_a_batch_gets_one_write(kernel):
    before = kernel.frames
    questions = [pb.Question(subject=subject(), operation=READ) for _ in range(1000)]
    assert {answer.verdict for answer in kernel.exchange("question", *questions)} == {ALLOW}
    assert kernel.frames == before + 1
    assert kernel.status().decisions == 1000


def test_call_must_go_with_its_action(kernel):
    allowed = {
        pb.ACTION_CALL: {
            "describe",
            "status",
            "order",
            "upload",
            "download",
            "attest",
            "log",
            "create",
            "list",
            "named",
            "rules",
            "wants",
            "secrets",
            "keys",
            "submissions",
            "verdict",
            "backup",
            "restore",
            "peers",
        },
        pb.ACTION_DESCRIBE: {"describe"},
        pb.ACTION_CHANGE: {"change", "reader", "restore"},
        pb.ACTION_RELABEL: {"change", "order", "restore"},
        pb.ACTION_APPLY: {"apply", "refresh"},
        pb.ACTION_WHY: {"why"},
        pb.ACTION_DELEGATE: {"delegate"},
        pb.ACTION_TAKE_BACK: {"take_back"},
        pb.ACTION_PRESENT: {"present"},
        pb.ACTION_PUBLISH: {"publish"},
        pb.ACTION_DESCRIBE_PROCESS: {"describe"},
        pb.ACTION_SURVEY: {"survey"},
        pb.ACTION_CONNECT_NETWORK: {"network"},
        pb.ACTION_GATEWAY: {"reach", "sent", "authority", "host"},
        pb.ACTION_EXAMINE: {"submit", "verdict"},
        pb.ACTION_SIGN: {"sign"},
        pb.ACTION_SHARE_NETWORK: set(),
    }
    # Each step of these calls has its own action.
    steps = {
        (pb.ACTION_CALL, "restore"): pb.RESTORE_STEP_CHECK,
        (pb.ACTION_CHANGE, "restore"): pb.RESTORE_STEP_ENTER,
        (pb.ACTION_RELABEL, "restore"): pb.RESTORE_STEP_STAGE,
        (pb.ACTION_EXAMINE, "verdict"): pb.REVIEW_STEP_APPROVE,
    }
    for action in range(max(allowed) + 2):
        for call in pb.Call.DESCRIPTOR.fields_by_name:
            fields = {"step": steps[action, call]} if (action, call) in steps else {}
            message = kernel.relay(action, {call: fields}, admin=True)[1].message
            assert ("does not go with" not in message) == (call in allowed.get(action, ()))


def test_only_an_admin_may_survey(kernel):
    for admin, code in ((False, pb.CODE_REFUSED), (True, pb.CODE_OK)):
        assert kernel.relay(pb.ACTION_SURVEY, {"survey": {}}, admin=admin)[1].code == code


@pytest.mark.parametrize(
    "body", [b"", b"\xff", b"\x1a\x02\x78\x01", b"\x1a\x00\x7a\x00", b"\x12\x00\x1a\x00"]
)
def test_malformed_call(kernel, body):
    assert kernel.relay(pb.ACTION_CALL, body=b"\x1a\x00")[1].code == pb.CODE_OK
    assert kernel.relay(pb.ACTION_CALL, body=body)[1].code == pb.CODE_INVALID


def test_mutated_records_never_crash_it(kernel):
    kernel.apply(Rows().tags("a", "b").release("anyone", "a", "connect:10.0.0.0/8:1"))
    asker = subject(kernel.label("a"), groups=[1, 2])
    destination = pb.Destination(
        kind=pb.DESTINATION_KIND_DIRECTORY, address=bytes(16), port=1, named_files=[1]
    )
    question = pb.Question(
        subject=asker, operation=WRITE, object=kernel.label("b"), destination=destination
    )
    refusals = {"refusals": [{"question": question, "object": b"/a/b", "command": b"c"}]}
    relays = [
        {"action": action, "body": pb.Call(**call).SerializeToString()}
        for action, call in [
            (pb.ACTION_WHY, {"why": {}}),
            (pb.ACTION_RELABEL, {"change": {"add": ["b"], "add_exactly": {"secrecy": ["a"]}}}),
            (pb.ACTION_CALL, {"upload": {"total": 4, "data": b"abcd"}}),
            (pb.ACTION_CALL, {"download": {"offset": 3}}),
        ]
    ]
    seeds = [("question", question)] + [
        ("relay", pb.Relay(caller=asker, admin=True, refusals=refusals, **relay))
        for relay in relays
    ]
    chance, sent = random.Random(1), 0
    for kind, seed in seeds * 1500:
        packed = bytearray(seed.SerializeToString())
        for _ in range(chance.randint(1, 3)):
            packed[chance.randrange(len(packed))] = chance.choice([0, 1, 2, chance.randrange(256)])
        try:
            mutated = type(seed).FromString(bytes(packed))
        except DecodeError:
            continue
        mutated.DiscardUnknownFields()
        sent += len(kernel.exchange(kind, mutated))
    assert sent > 2000
    kernel.stop()
