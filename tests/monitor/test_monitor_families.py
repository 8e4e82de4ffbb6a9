# SPDX-License-Identifier: Apache-2.0
"""Tags that are made at run time, and rows on their families."""

import re

import pytest
from link_messages import ALICE, ALLOW, BOB, READ, REFUSE, TAINT, WRITE, Rows, accept, pb, subject

OK, REFUSED, INVALID = pb.CODE_OK, pb.CODE_REFUSED, pb.CODE_INVALID


def label_of(kernel, *tags, **fields):
    reply, result = kernel.change(subject(**fields), add=tags)
    assert reply.granted, result.message
    return reply.label


def listed(kernel, uid, admin=False):
    names = []
    while True:
        call = {"list": {"after": names[-1] if names else ""}}
        page = kernel.relay(pb.ACTION_CALL, call, caller=subject(uid=uid), admin=admin)[1].tags.tags
        if not page:
            return names
        names += [tag.name for tag in page]


def test_who_may_make_which(kernel):
    kernel.apply(Rows().family("c/*").family("v/*", kind="integrity").tags("a"))
    for name, caller, code in [
        ("c/x", subject(uid=BOB), REFUSED),
        ("c/x", subject(kernel.label("a")), REFUSED),
        ("c/x", subject(frozen=True), REFUSED),
        ("d/x", subject(), pb.CODE_NOT_FOUND),
        ("c/x/y", subject(), pb.CODE_NOT_FOUND),
        ("c/", subject(), pb.CODE_NOT_FOUND),
        ("c/x*", subject(), INVALID),
        ("c/\n1", subject(), INVALID),
        ("c/" + "x" * 119, subject(), pb.CODE_LIMIT),
        ("c/x", subject(), OK),
        ("c/x", subject(), pb.CODE_EXISTS),
    ]:
        assert kernel.create(name, caller).code == code, name
    (made,) = kernel.create("v/*").tags.tags
    assert (made.integrity, made.uid) == (True, ALICE)
    assert re.fullmatch("v/[0-9a-f]{16}", made.name)
    assert kernel.change(subject(), add=["c/*"])[1].code == INVALID
    assert kernel.events(pb.LOG_KIND_TAG)[0][0].text == "made 'c/x'"


def test_the_creator_holds_both_privileges_while_the_family_is_declared(kernel):
    kernel.apply(Rows().family("c/*"))
    kernel.create("c/x")
    label = label_of(kernel, "c/x")
    assert not kernel.change(subject(uid=BOB), add=["c/x"])[0].granted
    assert not kernel.change(subject(label, stripped=True), remove=["c/x"])[0].granted
    kernel.apply(Rows())
    assert not kernel.change(subject(label), remove=["c/x"])[0].granted
    kernel.apply(Rows().family("c/*", creator=BOB))
    kernel.stop()
    assert kernel.reboot().start().change(subject(label), remove=["c/x"])[0].granted


def test_rows_on_a_family_cover_its_members_alone(kernel):
    rows = Rows().family("c/*").family("d/*").tags("c/declared").release(BOB, "c/*", "accept:1")
    kernel.apply(rows.grant(BOB, "c/*", "add", automatic=True).release(BOB, "d/named", "accept:2"))
    assert [kernel.create(name).code for name in ("c/x", "d/x")] == [OK, OK]
    assert kernel.create("d/named").code == pb.CODE_EXISTS
    for label, reading, writing in [
        (label_of(kernel, "c/x"), TAINT, ALLOW),
        (kernel.label("c/declared"), TAINT, ALLOW),
        (label_of(kernel, "d/x"), REFUSE, REFUSE),
    ]:
        assert kernel.verdict(subject(uid=BOB), READ, label) == reading
        assert kernel.verdict(subject(uid=BOB, frozen=True), READ, label) == REFUSE
        assert kernel.verdict(subject(label, BOB, frozen=True), WRITE, b"", accept(1)) == writing


def test_a_family_can_conflict_with_itself_and_with_others(kernel):
    rows = Rows().family("c/*").family("d/*").tags("a").grant(ALICE, "a", "add")
    kernel.apply(rows.conflict("c/*", "c/*").conflict("a", "d/*"))
    for name in ("c/x", "c/y", "d/x", "d/y"):
        kernel.create(name)
    for tags in (["c/x", "c/y"], ["d/x", "a"]):
        assert "conflicts" in kernel.change(subject(), add=tags)[1].message
    for tags in (["c/x", "d/x", "d/y"], ["c/x", "a"]):
        assert kernel.change(subject(), add=tags)[0].granted


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (Rows().family("c/*").path("/srv", "c/*"), "whole family"),
        (Rows().tags("a").grant(ALICE, "a", "create"), "create is for a family"),
        (Rows().family("c/*").integrity("c/x"), "that of its family"),
        (Rows().family("c/*").tags("c/made"), "made 'c/made' at run time"),
        (Rows().family("c/*").path("/srv", "c/made"), "made 'c/made' at run time"),
        (Rows().tags("*"), "can only end a family"),
        (Rows().tags("a").grant(b"short", "a", "add"), "32 bytes"),
    ],
)
def test_bad_rows(kernel, rows, words):
    kernel.apply(Rows().family("c/*"))
    kernel.create("c/made")
    result = kernel.apply_bundle(kernel.bundle(rows))
    assert (words in result.message, result.line > 0) == (True, True), result.message


def test_quota_and_listing(kernel):
    rows = Rows().family("c/*", creator="anyone")
    kernel.apply(rows.setting("tags_per_user", "250"))
    names = [f"c/{n:03}" for n in range(250)]
    assert {kernel.create(name).code for name in names} == {OK}
    assert "tags_per_user" in kernel.create("c/more").message
    assert kernel.create("c/more", subject(uid=BOB)).code == OK
    assert (listed(kernel, ALICE), listed(kernel, BOB), listed(kernel, 0)) == (
        names,
        ["c/more"],
        [],
    )
    assert listed(kernel, 0, admin=True) == [*names, "c/more"]
