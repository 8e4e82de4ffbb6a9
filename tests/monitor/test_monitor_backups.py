# SPDX-License-Identifier: Apache-2.0
"""What a backup's reader and a restore's writer are granted, whatever the client asks for."""

import os

import pytest
from link_messages import ALLOW, REFUSE, WRITE, Rows, pb, subject
from nacl.public import PublicKey, SealedBox
from nacl.signing import SigningKey

OK, REFUSED, INVALID = pb.CODE_OK, pb.CODE_REFUSED, pb.CODE_INVALID
IDENTITY = bytes(range(32))
ACTIONS = {"BEGIN": pb.ACTION_CALL, "ENTER": pb.ACTION_CHANGE}


@pytest.fixture
def kernel(kernel):
    rows = Rows().tags("a", "b", "c").integrity("v", "w").conflict("a", "b")
    kernel.apply(rows.release(0, "a", "backup").release(0, "b", "backup").release(0, "c", "output"))
    return kernel


def test_a_reader_needs_root_and_a_release_that_covers_only_the_archive(kernel):
    def reader(*tags, admin=True, **caller):
        call = {"reader": {"secrecy": tags}}
        caller = subject(**{"uid": 0, **caller})
        return kernel.relay(pb.ACTION_CHANGE, call, admin=admin, caller=caller)[0].label

    label = reader("a")
    assert kernel.tags(label) == {"a"}
    assert not any((reader("c"), reader("a", "b"), reader("v"), reader("a", uid=5)))
    assert not any((reader("a", admin=False), reader("a", stripped=True)))
    archive = pb.Destination(output_kind=pb.OUTPUT_KIND_ARCHIVE)
    output = pb.Destination(output=True, output_kind=pb.OUTPUT_KIND_PIPE)
    for tag, verdicts in (("a", [ALLOW, REFUSE]), ("c", [REFUSE, ALLOW])):
        root = subject(kernel.label(tag), uid=0)
        assert [kernel.verdict(root, WRITE, b"", to) for to in (archive, output)] == verdicts


class Restore:
    def __init__(self, kernel, digest=None, key=None):
        self.kernel, self.digest = kernel, digest or os.urandom(32)
        content = {
            "digest": self.digest,
            "tags": {"secrecy": ["a"], "integrity": ["v"]},
            "sealed": SealedBox(PublicKey(kernel.key)).encrypt(IDENTITY),
        }
        self.order = kernel.order(key, restore=content)

    def step(self, name, file=b"", admin=True, handle=1, **label):
        step = getattr(pb, f"RESTORE_STEP_{name}")
        call = {"restore": {"step": step, "order": self.order, "label": label}}
        action = ACTIONS.get(name, pb.ACTION_RELABEL)
        reply, self.result = self.kernel.relay(
            action, call, admin=admin, handle=handle, object=file
        )
        return reply.label if reply.granted else None

    def begin(self, **fields):
        self.step("BEGIN", **fields)
        return self.result.code


def test_an_order_serves_one_descriptor_once(kernel):
    assert Restore(kernel, key=SigningKey.generate()).begin() == REFUSED
    restore = Restore(kernel)
    assert restore.step("ENTER") is None
    assert restore.begin(admin=False) == REFUSED
    assert kernel.call(order={"order": restore.order}).code == INVALID
    assert restore.begin() == OK
    assert restore.result.restoring.identity == IDENTITY
    assert restore.step("ENTER")
    assert restore.step("ENTER", admin=False) is None
    assert restore.step("ENTER", handle=2) is None
    kernel.restart()
    assert restore.step("ENTER") is None
    assert restore.begin() == REFUSED


def test_a_restore_takes_off_no_tag_but_its_own(kernel):
    first = Restore(kernel)
    first.begin()
    own, a, c = first.result.restoring.tag, kernel.label("a"), kernel.label("c")
    staged, staged_a = first.step("STAGE"), first.step("STAGE", a)
    assert (kernel.tags(staged), kernel.tags(staged_a)) == ({own}, {own, "a"})
    assert first.step("ENTER", secrecy=["a"]) == staged_a
    assert first.step("ENTER", secrecy=["c"]) is first.step("STAGE", c) is None
    assert first.step("STAGE", kernel.label("v")) is None

    def settle(restore, file, **label):
        return restore.step("SETTLE", file, admin=False, **label)

    assert (settle(first, staged), settle(first, staged_a)) == (b"", a)
    assert settle(first, staged, secrecy=["c"], integrity=["v"]) == kernel.label("c", "v")
    assert settle(first, staged, integrity=["w"]) is None
    assert settle(first, staged_a, secrecy=["b"]) is None
    assert settle(first, staged, secrecy=[own]) is None
    assert settle(first, c, integrity=["v"]) == c
    for change in ({"add": [own]}, {"remove": [own]}):
        assert kernel.relay(pb.ACTION_CHANGE, {"change": change})[1].code == REFUSED

    other, again = Restore(kernel), Restore(kernel, first.digest)
    other.begin()
    assert settle(other, staged) == staged
    assert settle(first, staged) is None
    again.begin()
    assert settle(again, staged) == b""
