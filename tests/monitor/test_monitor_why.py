# SPDX-License-Identifier: Apache-2.0
"""Explanations of refusals."""

import sqlite3
from contextlib import closing

import pytest
from link_messages import (
    ALICE,
    BOB,
    CREATE,
    HOLD,
    LOOKUP,
    READ,
    REFUSE,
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
from nacl.bindings import sodium_unpad
from nacl.public import SealedBox


def follow_advice(rows, sql, checkout):
    """Add to the rows what the SQL inserts into the real schema."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript((checkout / "policies/schema.sql").read_text() + sql)
        for name, kind in db.execute("SELECT name, kind FROM tags"):
            rows.tags(name, kind=kind)
        for table, column, add in [
            ("releases", "destination", rows.release),
            ("endorsements", "source", rows.endorse),
        ]:
            for *row, program in db.execute(f"SELECT who, tag, {column}, program FROM {table}"):
                add(*row, program=program)
        for *row, automatic in db.execute("SELECT who, tag, privilege, automatic FROM grants"):
            rows.grant(*row, automatic=bool(automatic))
    return rows


def test_the_whole_explanation(kernel):
    rows = Rows().tags("medical", because="patients' records").tags("b", because="not this")
    rows.release(ALICE, "b", "anywhere", program="/usr/bin/curl", because="b is let out")
    kernel.apply(rows.release(BOB, "medical", "anywhere", because="nor this"))
    curl = kernel.named_file(pb.NAMED_FILE_KIND_PROGRAM, "/usr/bin/curl")
    facts = {"object": b"a socket", "command": b"cu\xffrl", "pid": 7, "time": 9}
    asker = subject(kernel.label("medical", "b"), program=curl)
    assert kernel.explain(refusal(asker, WRITE, b"", connect("127.0.0.1", 80), **facts)) == (
        pb.Explanation(
            **facts,
            uid=ALICE,
            program="/usr/bin/curl",
            operation="write",
            subject_label={"secrecy": ["b", "medical"]},
            object_label={},
            destination="connect:127.0.0.1:80",
            obstacles=[
                {
                    "tag": "medical",
                    "problem": "no release lets medical out to connect:127.0.0.1:80",
                    "row": "INSERT INTO releases (who, tag, destination, program) VALUES "
                    "('user:1000', 'medical', 'connect:127.0.0.1:80', '/usr/bin/curl');",
                }
            ],
            because=["patients' records", "b is let out"],
        )
    )
    assert len(kernel.monitor.log().splitlines()) == 3, "only waiting, the new store and ready"


@pytest.mark.parametrize(
    ("operation", "destination", "path", "spelling"),
    [
        (WRITE, connect("2001:db8::1", 443), b"", "connect:[2001:db8::1]:443"),
        (WRITE, connect("10.0.0.1", 0), b"", ""),
        (WRITE, accept(8080), b"", "accept:8080"),
        (WRITE, pb.Destination(output=True), b"/dev/pts/0", "output"),
        (WRITE, pb.Destination(), b"a pipe", ""),
        (WRITE, unix_socket(), b"/run/it's", "connect:/run/it's"),
        (WRITE, unix_socket(), b"@abstract", ""),
        (WRITE, directory(), b"/srv/public/copy", "directory:/srv/public"),
        (WRITE, directory(), b"/srv/public/", "directory:/srv/public"),
        (WRITE, directory(), b"/top", "directory:/"),
        (CREATE, directory(), b"/srv/public", "directory:/srv/public"),
        (CREATE, directory(), b"/x'); DROP TABLE tags; --", "directory:/x'); DROP TABLE tags; --"),
        (WRITE, directory(), b"/srv/\xff/\x1b[2J/file", "directory:/srv"),
        (READ, directory(), b"/usr/lib/libc.so", "directory:/usr/lib"),
    ],
)
def test_the_suggested_row_allows_it(kernel, checkout, operation, destination, path, spelling):
    rows = Rows().tags("it's").integrity("i")
    kernel.apply(rows)
    asker = subject(kernel.label("it's", "i"))
    explanation = kernel.explain(refusal(asker, operation, b"", destination, object=path))
    (obstacle,) = explanation.obstacles
    assert explanation.destination == spelling
    assert ("'anywhere'" in obstacle.problem) == (not spelling)
    assert kernel.verdict(asker, operation, b"", destination) == REFUSE
    if not spelling:
        assert not obstacle.row
        return

    kernel.apply(follow_advice(rows, obstacle.row, checkout))
    destination = pb.Destination.FromString(destination.SerializeToString())
    destination.named_files.extend(kernel.named_files)
    assert kernel.verdict(asker, operation, b"", destination) != REFUSE
    again = kernel.explain(refusal(asker, operation, b"", destination, object=path))
    assert (again.reason, len(again.obstacles)) == ("the policy now in force would allow it", 0)


def test_reader(kernel, checkout):
    rows = Rows().tags("a").path("/srv", "a", because="records").grant(ALICE, "a", "add")
    kernel.apply(rows.path("/srv/f", "a", because="not above it"))
    label = kernel.label("a")
    explanation = kernel.explain(refusal(subject(), READ, label, object=b"/srv/file"))
    assert "already add: use citadel run --secrecy a" in explanation.obstacles[0].problem
    assert (explanation.obstacles[0].row, explanation.because) == ("", ["records"])

    (obstacle,) = kernel.explain(refusal(subject(uid=BOB), LOOKUP, label)).obstacles
    assert "no grant lets user 1001 add it" in obstacle.problem
    kernel.apply(follow_advice(rows, obstacle.row, checkout))
    assert kernel.verdict(subject(uid=BOB), LOOKUP, label) != REFUSE


def test_dropped_tag(kernel, checkout):
    kernel.apply(Rows().tags("a"))
    asker = subject(kernel.label("a"))
    kernel.apply(Rows())
    (obstacle,) = kernel.explain(refusal(asker, WRITE, b"", accept(1))).obstacles
    assert "no longer declares" in obstacle.problem
    kernel.apply(follow_advice(Rows(), obstacle.row, checkout))
    assert kernel.verdict(asker, WRITE, b"", accept(1)) != REFUSE


def test_other_obstacles(kernel):
    rows = Rows().tags("a", "b", "$(x)").integrity("i").conflict("a", "b", because="rivals")
    rows.grant(ALICE, "b", "add", automatic=True).grant(ALICE, "$(x)", "add")
    kernel.apply(rows.release(ALICE, "a", "accept:1", until=1, because="a trial"))
    a, b, i = (kernel.label(tag) for tag in "abi")
    for refused, words, because in [
        (refusal(subject(a), READ, b), "b conflicts with a", ["rivals"]),
        (refusal(subject(a), WRITE, b"", accept(1)), "passed its until", ["a trial"]),
        (refusal(subject(), WRITE, i), "citadel run --integrity i", []),
        (refusal(subject(), HOLD, a), "the directory has a", []),
        (refusal(subject(), READ, kernel.label("$(x)")), "--secrecy TAG", []),
    ]:
        explanation = kernel.explain(refused)
        (obstacle,) = explanation.obstacles
        assert words in obstacle.problem
        assert explanation.because == because


def test_reasons_other_than_rows(kernel):
    explanation = kernel.explain(refusal(subject(), 0, reason=b"it is traced\xff\n"))
    assert (explanation.reason, explanation.operation) == ("it is traced??", "")
    explanation = kernel.explain(refusal(subject(), READ, UNKNOWN_LABEL))
    assert "object's label is unknown" in explanation.reason
    assert not explanation.HasField("object_label")
    assert kernel.why().code == pb.CODE_NOT_FOUND


def test_permissive_still_names_the_missing_rows(kernel):
    kernel.apply(Rows().tags("a").setting("mode", "permissive", because="a trial"))
    explanation = kernel.explain(refusal(subject(kernel.label("a")), WRITE, b"", accept(1)))
    assert "permissive" in explanation.reason
    assert "'accept:1'" in explanation.obstacles[0].row
    assert explanation.because == ["a trial"]


def test_explaining_makes_no_label(kernel):
    kernel.apply(Rows().tags("a", "b").grant(ALICE, "b", "add", automatic=True))
    question = subject(kernel.label("a")), READ, kernel.label("b")
    before = kernel.store()
    assert "would allow" in kernel.explain(refusal(*question)).reason
    assert kernel.store() == before
    kernel.ask(*question)
    assert kernel.store() != before


def unseal(kernel, sealed):
    padded = SealedBox(kernel.owner.to_curve25519_private_key()).decrypt(sealed)
    assert len(padded) == 24576
    return pb.Explanations.FromString(sodium_unpad(padded, 24576))


def test_an_explanation_is_as_secret_as_the_process(kernel):
    kernel.apply(Rows().tags("a", "b"))
    refused = refusal(subject(kernel.label("a")), WRITE, object=b"/chosen")
    plain = kernel.why(refused, caller=subject(kernel.label("a", "b"))).why.plain
    assert plain.explanations[0].object == b"/chosen"
    for caller in (subject(), subject(kernel.label("b")), subject(UNKNOWN_LABEL)):
        assert kernel.why(refused, caller=caller).why == pb.Why(label={"secrecy": ["a"]})
    for_admin = kernel.why(refused, caller=subject(uid=0), admin=True).why
    assert not for_admin.HasField("plain")
    assert unseal(kernel, for_admin.sealed) == plain
    assert kernel.why(refusal(subject(), READ), refused).code == pb.CODE_INVALID


@pytest.mark.parametrize("path", [b"/a/b", b"/" + b"'" * 4090 + b"/x"], ids=["short", "long"])
def test_the_largest_explanations_fit(kernel, path):
    own, other = ([f"{letter}{n:02}".ljust(120, "'") for n in range(64)] for letter in "si")
    rows = Rows().tags(*own, because="x" * 1024).integrity(*other)
    kernel.apply(rows.grant(BOB, own[0], "add", program=path.decode()))
    asker = subject(kernel.label(*own), program=next(iter(kernel.named_files)))
    refused = refusal(asker, WRITE, kernel.label(*other), directory(), object=path)
    plain = kernel.why(*[refused] * 8).why.plain
    assert "more than this explanation has room for" in plain.explanations[0].reason
    assert plain.explanations[0].object == path
    assert unseal(kernel, kernel.why(refused, caller=subject(), admin=True).why.sealed) == plain


def test_earlier_refusals_follow_while_there_is_room(kernel):
    for size, pids in [(10, range(8)), (4000, range(6))]:
        refusals = [refusal(subject(), 0, reason=b"r", object=bytes(size), pid=n) for n in range(8)]
        assert [each.pid for each in kernel.why(*refusals).why.plain.explanations] == [*pids]
