# SPDX-License-Identifier: Apache-2.0
"""The owner, bundles, and the conversation that puts one in force."""

import hashlib

import pytest
from link_messages import (
    ALICE,
    ALLOW,
    REFUSE,
    UNKNOWN_LABEL,
    WRITE,
    Rows,
    accept,
    pb,
    sign,
    subject,
)
from nacl.signing import SigningKey


def release_to(port):
    return Rows().tags("a").release(ALICE, "a", f"accept:{port}")


def released_ports(kernel):
    asker = subject(kernel.label("a"))
    verdicts = {port: kernel.verdict(asker, WRITE, b"", accept(port)) for port in (1, 2)}
    assert set(verdicts.values()) == {ALLOW, REFUSE}
    return [port for port, verdict in verdicts.items() if verdict == ALLOW]


@pytest.fixture
def unchanged(kernel):
    """Applies a policy, and gives a check that it is still in force and untouched."""
    kernel.apply(release_to(1))
    kernel.label("a")
    before = kernel.store(), kernel.epochs, kernel.download()

    def check():
        assert (kernel.store(), kernel.epochs, kernel.download()) == before
        assert released_ports(kernel) == [1]

    return check


def test_admin_only(kernel, unchanged):
    assert kernel.call(admin=False, download={}).code == pb.CODE_REFUSED
    assert kernel.call(admin=False, upload={"total": 1}).code == pb.CODE_REFUSED
    kernel.upload(kernel.bundle(release_to(2)))
    assert kernel.step(admin=False)[1].code == pb.CODE_REFUSED
    unchanged()
    public, full = kernel.call(admin=False, status={}).status, kernel.status()
    assert public.policy_serial == full.policy_serial
    assert (public.store_version, public.decisions) == (0, 0)
    assert (full.store_version, full.decisions) == (3, 2)
    assert kernel.step()[1].code == pb.CODE_OK


def test_apply_and_download(kernel):
    assert kernel.call(download={}).code == pb.CODE_NOT_FOUND
    rows = release_to(1)
    for n in range(3000):
        rows.release(ALICE, "a", f"directory:/out/{n}")
    bundle, epoch = kernel.bundle(rows, serial=2**63 + 1), kernel.epoch
    status = kernel.apply_bundle(bundle).status
    assert status.policy_serial == 2**63 + 1
    assert status.policy_hash == hashlib.sha256(pb.Envelope.FromString(bundle[8:]).payload).digest()
    assert kernel.epoch != epoch
    assert len(kernel.named_files) == 3000
    assert kernel.download() == bundle
    assert kernel.call(download={"offset": 32005}).piece.data == bundle[32005:64000]
    assert kernel.call(download={"offset": 2**64 - 1}).piece.data == b""
    kernel.apply_bundle(kernel.bundle(release_to(2), serial=2**63 + 2))
    assert (released_ports(kernel), kernel.named_files) == ([2], {})


def packed(kernel, rows=None):
    return pb.Envelope.FromString(kernel.bundle(rows or release_to(2))[8:]).payload


def with_unknown_column(kernel):
    rows = release_to(2)
    rows.policy.releases[0].who.MergeFromString(b"\x78\x01")
    return kernel.bundle(rows)


BAD_BUNDLES = {
    "altered": (lambda k: k.bundle(release_to(3)).replace(b"accept:3", b"accept:2"), "signature"),
    "wrongly signed": (lambda k: k.bundle(release_to(2), SigningKey.generate()), "signature"),
    "unsigned": (lambda k: k.bundle(release_to(2))[:-66], "signature"),
    "replayed": (lambda k: k.download(), "replay"),
    "older": (lambda k: k.bundle(release_to(2), serial=1), "replay"),
    "for another": (lambda k: k.bundle(release_to(2), monitor_key=bytes(32)), "another monitor"),
    "for none": (lambda k: k.bundle(release_to(2), monitor_key=b""), "another monitor"),
    "cut": (lambda k: k.bundle(release_to(2))[:-1], "damaged"),
    "extended": (lambda k: k.bundle(release_to(2)) + b"\x78\x01", "damaged"),
    "SQL": (lambda k: b"DELETE FROM tags;", "not a Citadel bundle"),
    "newer format": (lambda k: sign(packed(k), k.owner, version=2), "format 2"),
    "unknown table": (lambda k: sign(packed(k) + b"\xc2\x3e\x00", k.owner), "does not know"),
    "unknown column": (with_unknown_column, "does not know"),
    "NUL": (lambda k: k.bundle(Rows().tags("a").release(ALICE, "a", "accept:2\0x")), "malformed"),
}


@pytest.mark.parametrize("name", BAD_BUNDLES)
def test_bad_bundle(kernel, unchanged, name):
    make, cause = BAD_BUNDLES[name]
    assert cause in kernel.apply_bundle(make(kernel)).message
    unchanged()
    kernel.apply(release_to(2))
    assert released_ports(kernel) == [2]


def test_every_altered_byte_is_refused(kernel, unchanged):
    bundle = kernel.bundle(release_to(2))
    for i in range(len(bundle)):
        assert kernel.apply_bundle(bundle[:i] + bytes([bundle[i] ^ 1]) + bundle[i + 1 :]).code
    unchanged()
    assert kernel.apply_bundle(bundle).code == pb.CODE_OK


def test_replay_after_a_restart(kernel):
    old = kernel.bundle(release_to(2))
    assert kernel.apply_bundle(old).code == pb.CODE_OK
    kernel.apply(release_to(1))
    assert kernel.restart().apply_bundle(old).code == pb.CODE_REFUSED


def test_pieces_must_follow_on(kernel):
    def upload(offset, data, total=4, handle=1):
        return kernel.call(upload={"offset": offset, "total": total, "data": data}, handle=handle)

    assert upload(0, b"", total=2**26 + 1).code == pb.CODE_LIMIT
    assert upload(0, b"", total=0).code == pb.CODE_INVALID
    assert upload(2, b"cd").code == pb.CODE_REFUSED
    assert upload(0, b"ab").code == pb.CODE_OK
    assert upload(2, b"cd", handle=2).code == pb.CODE_REFUSED
    for piece in [(1, b"bc"), (3, b"d"), (2, b"cde"), (2, b"cde", 5), (2**64 - 1, b"a")]:
        assert upload(*piece).code == pb.CODE_INVALID
    assert upload(2, b"c").code == pb.CODE_OK
    assert "only 3 of the bundle's 4 bytes" in kernel.step()[1].message


def test_unresolvable_file(kernel, unchanged):
    kernel.files["/bin/gone"] = b"does not exist"
    rows = release_to(2).grant(ALICE, "a", "add", program="/bin/gone").path("/srv", "a")
    result = kernel.apply_bundle(kernel.bundle(rows.release(1, "a", "output", program="/bin/gone")))
    assert (result.line, result.message) == (4, "the program '/bin/gone' does not exist")
    unchanged()


@pytest.mark.parametrize(
    "spoil",
    [
        {"index": 1},
        {"resolved": None},
        {"resolved": {"digest": bytes(32)}},
        {"resolved": {"file": {"handle": bytes(97)}, "digest": bytes(32)}},
        {"resolved": {"file": {"handle": b"h"}, "digest": bytes(31)}},
        {"handle": 2},
    ],
)
def test_bad_report(kernel, unchanged, spoil):
    kernel.upload(kernel.bundle(release_to(2).grant(ALICE, "a", "add", program="/bin/p")))
    instruction = kernel.step()[0].instruction
    report = {"index": instruction.index, "resolved": kernel.resolve(instruction), **spoil}
    assert kernel.step(pb.STEP_RESOLVED, **report)[1].code != pb.CODE_OK
    unchanged()


def test_abandoned_apply(kernel, unchanged):
    kernel.upload(kernel.bundle(release_to(2).path("/srv", "a")))
    instruction = kernel.step()[0].instruction
    assert (instruction.path, instruction.file_kind) == (b"/srv", pb.NAMED_FILE_KIND_PATH)
    unchanged()
    kernel.upload(kernel.bundle(release_to(2)), handle=2)
    late = kernel.step(
        pb.STEP_RESOLVED, index=instruction.index, resolved=kernel.resolve(instruction)
    )[1]
    assert "another upload" in late.message
    unchanged()
    assert kernel.step(handle=2)[1].code == pb.CODE_OK
    assert released_ports(kernel) == [2]


def test_labelling(kernel):
    rows = Rows().tags("a", "b", "c", "rival").conflict("rival", "a").path("/y", "c")
    reply, _ = kernel.commit(kernel.bundle(rows.path("/x", "a").path("/x", "b")))
    instruction = reply.instruction
    assert (instruction.path, instruction.file) == (b"/x", kernel.file_id("/x"))
    assert kernel.named_file(pb.NAMED_FILE_KIND_PATH, "/x") != kernel.named_file(
        pb.NAMED_FILE_KIND_PATH, "/y"
    )

    def transition(**fields):
        reply, _ = kernel.step(pb.STEP_TRANSITION, index=instruction.index, **fields)
        assert reply.descend
        return kernel.tags(reply.label) if reply.granted else None

    assert transition() == {"a", "b"}
    assert transition(object=kernel.label("c")) == {"a", "b", "c"}
    assert transition(object=kernel.label("rival")) is None
    assert transition(object=UNKNOWN_LABEL) is None
    assert transition(damaged=True) is None
    instruction = kernel.step(pb.STEP_LABELLED, index=instruction.index)[0].instruction
    assert (instruction.path, transition()) == (b"/y", {"c"})
    reply, result = kernel.step(pb.STEP_LABELLED, index=instruction.index)
    assert not reply.HasField("instruction")
    assert result.status == kernel.status()


@pytest.mark.parametrize(
    "end",
    [
        lambda kernel, index: kernel.step(pb.STEP_LABELLED, index=index),
        lambda kernel, index: kernel.commit(kernel.bundle(Rows().tags("a").path("/x", "a")), 2),
        lambda kernel, index: kernel.restart(),
    ],
    ids=["finished", "overtaken", "restarted"],
)
def test_transition_is_only_for_the_apply_that_committed(kernel, end):
    index = kernel.commit(kernel.bundle(Rows().tags("a").path("/x", "a")))[0].instruction.index

    def granted(**fields):
        return kernel.step(pb.STEP_TRANSITION, **{"index": index, **fields})[0].granted

    assert not granted(handle=2)
    assert not granted(index=index + 1)
    assert not granted(admin=False)
    assert granted()
    end(kernel, index)
    assert not granted()


def unfinished(kernel):
    """Each such path, and whether that is because the apply was interrupted."""
    found, start = {}, 0
    while True:
        call = {"survey": {"from": start, "unfinished": True}}
        surveyed = kernel.relay(pb.ACTION_SURVEY, call, admin=True)[1].surveyed
        if not surveyed.path:
            return found
        found[surveyed.path], start = surveyed.interrupted, surveyed.next


def test_unfinished_labelling_is_remembered(kernel):
    rows = release_to(2).grant(ALICE, "a", "add", program="/bin/p").path("/x", "a").path("/y", "a")
    instruction = kernel.commit(kernel.bundle(rows))[0].instruction
    assert not instruction.last
    assert kernel.step(pb.STEP_LABELLED, index=instruction.index)[0].instruction.last
    assert unfinished(kernel.restart()) == {"/x": True, "/y": True}

    instruction = kernel.commit(kernel.bundle(rows))[0].instruction
    instruction = kernel.step(pb.STEP_LABELLED, index=instruction.index, incomplete=True)[
        0
    ].instruction
    kernel.step(pb.STEP_LABELLED, index=instruction.index)
    assert unfinished(kernel.restart()) == {"/x": False}

    kernel.apply(rows)
    assert unfinished(kernel.restart()) == {}
    kernel.commit(kernel.bundle(rows))
    kernel.apply(release_to(2))
    assert unfinished(kernel) == {}
