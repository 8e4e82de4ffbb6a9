# SPDX-License-Identifier: Apache-2.0
"""The monitor's answers to the kernel's questions."""

import time

import pytest
from link_messages import (
    ALICE,
    ALLOW,
    BOB,
    CREATE,
    HOLD,
    LOOKUP,
    READ,
    REFUSE,
    TAINT,
    UNKNOWN_LABEL,
    WRITE,
    Rows,
    accept,
    connect,
    directory,
    pb,
    refusal,
    subject,
    unix_socket,
)

PROGRAM = pb.NAMED_FILE_KIND_PROGRAM
OPERATIONS = (READ, WRITE, LOOKUP, CREATE, HOLD)


@pytest.mark.parametrize(
    ("own", "other", "allowed"),
    [
        ("", "", OPERATIONS),
        ("ai", "ai", OPERATIONS),
        ("a", "", (READ, LOOKUP, HOLD)),
        ("", "a", (WRITE, CREATE)),
        ("a", "b", ()),
        ("i", "", (WRITE, CREATE, LOOKUP, HOLD)),
        ("", "i", (READ, LOOKUP, HOLD)),
        ("ai", "", (LOOKUP, HOLD)),
    ],
)
def test_flow_rule(kernel, own, other, allowed):
    kernel.apply(Rows().tags("a", "b").integrity("i"))
    for operation in OPERATIONS:
        answer = kernel.ask(subject(kernel.label(*own)), operation, kernel.label(*other))
        assert answer.verdict == (ALLOW if operation in allowed else REFUSE)
        assert answer.unconditional == sum(1 << each for each in allowed)


@pytest.mark.parametrize(
    ("spelling", "covered", "not_covered"),
    [
        (
            "connect:10.1.2.3:443",
            [connect("10.1.2.3", 443)],
            [connect("10.1.2.4", 443), connect("10.1.2.3", 444), connect("::a01:203", 443)],
        ),
        (
            "connect:10.128.0.0/9:443",
            [connect("10.128.0.0", 443), connect("10.255.255.255", 443)],
            [connect("10.127.255.255", 443), connect("11.0.0.0", 443), accept(443)],
        ),
        ("connect:0.0.0.0/0:53", [connect("192.0.2.1", 53)], [connect("2001:db8::1", 53)]),
        ("connect:[::]/0:53", [connect("2001:db8::1", 53)], [connect("192.0.2.1", 53)]),
        (
            "connect:[2001:db8::]/127:1",
            [connect("2001:db8::1", 1)],
            [connect("2001:db8::2", 1)],
        ),
        ("accept:8443", [accept(8443)], [accept(8080), connect("127.0.0.1", 8443), None]),
        (
            "output",
            [
                pb.Destination(output=True),
                pb.Destination(kind=pb.DESTINATION_KIND_DIRECTORY, output=True),
            ],
            [pb.Destination(), directory(0)],
        ),
        ("anywhere", [None, pb.Destination(), accept(1), connect("::1", 1), directory()], []),
    ],
)
def test_destinations(kernel, spelling, covered, not_covered):
    rows = Rows().tags("a").integrity("i")
    kernel.apply(rows.release(ALICE, "a", spelling).endorse(ALICE, "i", spelling))
    for tag, operation in [("a", WRITE), ("i", READ)]:
        label = kernel.label(tag)
        for destination in covered:
            assert kernel.verdict(subject(label), operation, b"", destination) == ALLOW
            assert kernel.verdict(subject(label, BOB), operation, b"", destination) == REFUSE
        for destination in not_covered:
            assert kernel.verdict(subject(label), operation, b"", destination) == REFUSE


def test_directories_and_sockets(kernel):
    rows = Rows().tags("a", "b").release(ALICE, "b", "directory:/out/inner")
    kernel.apply(rows.release(ALICE, "a", "directory:/out").release(ALICE, "a", "connect:/run/s"))
    outer, inner = (
        kernel.named_file(pb.NAMED_FILE_KIND_DIRECTORY, p) for p in ("/out", "/out/inner")
    )
    socket = kernel.named_file(pb.NAMED_FILE_KIND_SOCKET, "/run/s")
    a, both = subject(kernel.label("a")), subject(kernel.label("a", "b"))
    for asker, destination, verdict in [
        (a, directory(outer), ALLOW),
        (a, directory(inner, outer), ALLOW),
        (a, directory(inner), REFUSE),
        (a, directory(), REFUSE),
        (both, directory(inner, outer), ALLOW),
        (both, directory(outer), REFUSE),
        (a, unix_socket(socket), ALLOW),
        (a, unix_socket(outer), REFUSE),
        (a, directory(socket), REFUSE),
    ]:
        assert kernel.verdict(asker, WRITE, b"", destination) == verdict


def test_groups(kernel):
    kernel.apply(Rows().tags("a").release("group:50", "a", "anywhere"))
    label = kernel.label("a")
    assert kernel.verdict(subject(label, gid=50), WRITE) == ALLOW
    assert kernel.verdict(subject(label, groups=[*range(305, 49, -1)]), WRITE) == ALLOW
    assert kernel.verdict(subject(label, uid=50, gid=1, groups=[49, 51]), WRITE) == REFUSE


def test_program_under_two_spellings(kernel):
    kernel.files["/bin/send"] = "/usr/bin/send"
    rows = Rows().tags("a").release(ALICE, "a", "accept:1", program="/bin/send")
    rows.release(ALICE, "a", "accept:2", program="/usr/bin/send")
    kernel.apply(rows.release(ALICE, "a", "accept:3", program="/usr/bin/other"))
    label, send = kernel.label("a"), kernel.named_file(PROGRAM, "/bin/send")
    verdicts = [
        kernel.verdict(subject(label, program=send), WRITE, b"", accept(n)) for n in (1, 2, 3)
    ]
    assert verdicts == [ALLOW, ALLOW, REFUSE]
    assert kernel.verdict(subject(label), WRITE, b"", accept(1)) == REFUSE


def test_a_program_keeps_its_id_until_its_content_changes(kernel):
    rows = Rows().tags("a").release(ALICE, "a", "anywhere", program="/bin/send")
    kernel.apply(rows)
    running = subject(kernel.label("a"), program=kernel.named_file(PROGRAM, "/bin/send"))
    kernel.apply(rows.release(BOB, "a", "anywhere", program="/bin/another"))
    assert kernel.verdict(running, WRITE) == ALLOW
    kernel.contents["/bin/send"] = b"upgraded"
    kernel.apply(rows)
    assert kernel.verdict(running, WRITE) == REFUSE


def test_created_object_lacks_the_released_tag(kernel):
    kernel.apply(Rows().tags("a", "b", "c").integrity("i").release(ALICE, "a", "anywhere"))
    answer = kernel.ask(subject(kernel.label("a", "b", "i")), CREATE, kernel.label("b", "c"))
    assert (answer.verdict, answer.unconditional) == (ALLOW, 0)
    assert kernel.tags(answer.label) == {"b", "i"}
    assert kernel.ask(subject(kernel.label("a")), CREATE).label == b""


def test_automatic(kernel):
    rows = Rows().tags("a", "b", "rival", "manual").grant(ALICE, "manual", "add")
    for tag in ("a", "b", "rival"):
        rows.grant(ALICE, tag, "add", automatic=True)
    kernel.apply(rows.conflict("rival", "a"))
    a = kernel.label("a")
    for operation in (READ, LOOKUP):
        answer = kernel.ask(subject(a, stripped=True), operation, kernel.label("b"))
        assert (answer.verdict, kernel.tags(answer.label)) == (TAINT, {"a", "b"})
    assert kernel.verdict(subject(), READ, kernel.label("rival")) == TAINT
    assert kernel.verdict(subject(a), READ, kernel.label("rival")) == REFUSE
    assert kernel.verdict(subject(), READ, kernel.label("a", "manual")) == REFUSE
    assert kernel.verdict(subject(uid=BOB), READ, a) == REFUSE
    assert kernel.verdict(subject(), HOLD, a) == REFUSE


def test_taint_stops_at_a_full_label(kernel):
    names = [f"t{n}" for n in range(64)]
    kernel.apply(Rows().tags(*names, "a").grant(ALICE, "a", "add", automatic=True))
    assert kernel.verdict(subject(kernel.label(*names[1:])), READ, kernel.label("a")) == TAINT
    question = subject(kernel.label(*names)), READ, kernel.label("a")
    assert kernel.verdict(*question) == REFUSE
    assert "more than 64 tags" in kernel.explain(refusal(*question)).reason


def test_until(kernel):
    ends = int(time.time()) + 3
    rows = Rows().tags("a").release(ALICE, "a", "accept:1", until=ends)
    rows.release(ALICE, "a", "accept:2", until=1).release(ALICE, "a", "accept:2", until=ends + 1000)
    kernel.apply(rows.grant(ALICE, "a", "remove", until=ends))
    asker, epoch, before = subject(kernel.label("a")), kernel.epoch, time.time()
    assert 0 < kernel.renew().epoch_ends_ms <= (ends - before) * 1000 + 1
    assert kernel.verdict(asker, WRITE, b"", accept(1)) == ALLOW
    assert kernel.change(asker, remove=["a"])[0].granted
    assert kernel.epoch == epoch

    time.sleep(max(0, ends - time.time()) + 0.01)
    assert kernel.verdict(asker, WRITE, b"", accept(1)) == REFUSE
    assert kernel.verdict(asker, WRITE, b"", accept(2)) == ALLOW
    assert not kernel.change(asker, remove=["a"])[0].granted
    assert 900_000 < kernel.renew().epoch_ends_ms <= 1_000_000
    assert kernel.epoch != epoch


def test_a_question_is_judged_at_the_time_that_it_carries(kernel):
    ends = int(time.time()) + 1000
    rows = Rows().tags("a").release(ALICE, "a", "anywhere", until=ends)
    kernel.apply(rows.release(BOB, "a", "anywhere", until=ends - 2000))
    asker = subject(kernel.label("a"))
    kernel.renew()
    late = pb.Question(subject=subject(asker.label, uid=BOB), operation=WRITE, time=ends - 3000)
    assert kernel.exchange("question", late)[0].verdict == REFUSE
    for sent, verdict in ((ends - 1, ALLOW), (ends, REFUSE), (0, ALLOW)):
        question = pb.Question(subject=asker, operation=WRITE, time=sent)
        assert kernel.exchange("question", question)[0].verdict == verdict


def test_distant_until_does_not_wrap(kernel):
    kernel.apply(Rows().tags("a").release(ALICE, "a", "output", until=253402300799))
    assert kernel.renew().epoch_ends_ms == 2**32 - 1


def test_settings_last_as_long_as_their_rows(kernel):
    kernel.apply(Rows().setting("lease_seconds", "3").setting("wait_seconds", "2"))
    assert (kernel.renew().lease_ms, kernel.renew().wait_ms) == (3000, 2000)
    kernel.apply(Rows())
    assert (kernel.renew().lease_ms, kernel.renew().wait_ms) == (15000, 5000)


def test_permissive(kernel):
    assert kernel.apply(Rows().tags("a", "b").setting("mode", "permissive")).permissive
    a = kernel.label("a")
    for operation in OPERATIONS:
        answer = kernel.ask(subject(a), operation, kernel.label("b"))
        assert (answer.verdict, answer.unconditional) == (ALLOW, 0)
        assert answer.label == (a if operation == CREATE else b"")
    assert not kernel.change(subject(), add=["a"])[0].granted


@pytest.mark.parametrize("mode", ["enforcing", "permissive"])
def test_unknown_labels(kernel, mode):
    kernel.apply(Rows().setting("mode", mode))
    for own, other in [(UNKNOWN_LABEL, b""), (b"", UNKNOWN_LABEL), (UNKNOWN_LABEL, UNKNOWN_LABEL)]:
        for operation in OPERATIONS:
            answer = kernel.ask(subject(own), operation, other)
            assert (answer.verdict, answer.unconditional) == (REFUSE, 0)


def test_a_name_keeps_its_identity(kernel):
    rows = Rows().tags("a").release(ALICE, "a", "anywhere")
    kernel.apply(rows)
    label = kernel.label("a")
    kernel.apply(Rows().tags("b"))
    assert kernel.tags(label) == {"a"}
    assert kernel.label("b") != label
    assert kernel.verdict(subject(label), WRITE) == REFUSE
    assert kernel.verdict(subject(), READ, label) == REFUSE
    result = kernel.apply_bundle(kernel.bundle(Rows().tags("c").integrity("a")))
    assert (result.code, result.line) == (pb.CODE_INVALID, 3)
    assert "keeps its kind" in result.message
    kernel.apply(rows.integrity("c"))
    assert kernel.label("a") == label
    assert kernel.verdict(subject(label), WRITE) == ALLOW


SHAPES = {
    "addresses": lambda rows, n: rows.release(ALICE, "a", f"connect:9.0.{n // 256}.{n % 256}:443"),
    "users": lambda rows, n: rows.release(2000 + n, "a", "connect:10.0.0.1:443"),
    "programs": lambda rows, n: rows.release(ALICE, "a", "anywhere", program=f"/bin/{n}"),
    "tags": lambda rows, n: rows.tags(f"t{n}").release(ALICE, f"t{n}", "connect:10.0.0.1:443"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_work_does_not_grow_with_the_rows(kernel, run_program, tmp_path, shape):
    steps = []
    for count in (10, 5000):
        rows = Rows().tags("a").grant(ALICE, "a", "add")
        for n in range(count):
            SHAPES[shape](rows, n)
        (tmp_path / "bundle").write_bytes(kernel.bundle(rows))
        output = run_program("tests/policy-offline", "ask", tmp_path / "bundle", "").stdout
        assert output.startswith(f"{REFUSE} ")
        steps.append(int(output.split()[1]))
    assert 0 < steps[1] <= 2 * steps[0]


def test_permissive_mode_asks_for_the_path_that_a_row_would_need(kernel):
    rows = Rows().tags("a", "b").release(ALICE, "b", "anywhere")
    folder = pb.Destination(kind=pb.DESTINATION_KIND_DIRECTORY)

    def reports(tag, destination, can_report=True):
        asker = subject(kernel.label(tag))
        question = pb.Question(
            subject=asker, operation=WRITE, destination=destination, can_report=can_report
        )
        return kernel.exchange("question", question)[0].report

    kernel.apply(rows)
    assert not reports("a", folder)
    kernel.apply(rows.setting("mode", "permissive"))
    assert reports("a", folder)
    assert not reports("b", folder)
    assert not reports("a", accept(1))
    assert not reports("a", folder, can_report=False)
