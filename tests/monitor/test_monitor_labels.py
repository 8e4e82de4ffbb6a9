# SPDX-License-Identifier: Apache-2.0
"""Changing and describing the labels of processes and files."""

import itertools

import pytest
from link_messages import (
    ALICE,
    BOB,
    MAKER,
    READ,
    REFUSE,
    TAINT,
    UNKNOWN_LABEL,
    Rows,
    pb,
    refusal,
    subject,
)


def rows_with(privileges):
    """Alice's privileges are written as "+a -b"."""
    rows = Rows().tags("a", "b").integrity("i")
    for privilege in privileges:
        rows.grant(ALICE, privilege[1], "add" if privilege[0] == "+" else "remove")
    return rows


def difference(before, after):
    return {"add": sorted({*after} - {*before}), "remove": sorted({*before} - {*after})}


def each_privilege_is_needed(kernel, needed, after, attempt):
    for missing in needed:
        kernel.apply(rows_with({"+a", "-a", "+b", "-b", "+i", "-i"} - {missing}))
        result = attempt(False)[1]
        assert result.code == pb.CODE_REFUSED
        assert (
            f"may not {'add' if missing[0] == '+' else 'remove'} '{missing[1]}'" in result.message
        )
    kernel.apply(rows_with(needed))
    reply, result = attempt(False)
    assert reply.granted
    assert kernel.tags(reply.label) == {*result.label.secrecy, *result.label.integrity} == {*after}
    dangerous = {"-a", "-b", "+i"} & {*needed}
    reply, result = attempt(True)
    assert (reply.granted, "given up" in result.message) == (not dangerous, bool(dangerous))


@pytest.mark.parametrize(
    ("before", "after", "needed"),
    [
        ("", "a", "+a"),
        ("a", "", "-a"),
        ("", "i", "+i"),
        ("i", "", "-i"),
        ("ai", "bi", "-a +b"),
        ("ai", "ai", ""),
    ],
)
def test_change(kernel, before, after, needed):
    def attempt(stripped):
        caller = subject(kernel.label(*before), stripped=stripped)
        return kernel.change(caller, **difference(before, after))

    each_privilege_is_needed(kernel, needed.split(), after, attempt)


@pytest.mark.parametrize(
    ("own", "before", "after", "needed"),
    [
        ("", "", "a", "+a"),
        ("", "a", "", "-a"),
        ("a", "a", "ab", "+b"),
        ("a", "", "a", "+a -a"),
        ("a", "", "b", "+b -a"),
        ("", "i", "ai", "+a +i"),
        ("i", "i", "ai", "+a"),
        ("", "i", "", "-i"),
        ("i", "", "i", "+i"),
        ("a", "bi", "bi", ""),
    ],
)
def test_relabel(kernel, own, before, after, needed):
    def attempt(stripped):
        caller = subject(kernel.label(*own), stripped=stripped)
        return kernel.relabel(caller, kernel.label(*before), **difference(before, after))

    each_privilege_is_needed(kernel, needed.split(), after, attempt)


def test_naming_what_is_so_needs_no_privilege(kernel):
    kernel.apply(rows_with([]))
    label = kernel.label("a")
    reply, _ = kernel.change(subject(label), add=["a"], remove=["b"])
    assert (reply.granted, reply.label) == (True, label)


@pytest.mark.parametrize(
    ("own", "privileges", "stripped", "descends"),
    [
        ("", "", False, False),
        ("a", "", False, False),
        ("ab", "", False, True),
        ("a", "+b", True, True),
        ("a", "-b", False, True),
        ("a", "-b", True, False),
    ],
)
def test_descend(kernel, own, privileges, stripped, descends):
    kernel.apply(rows_with(privileges.split()))
    caller, label = subject(kernel.label(*own), stripped=stripped), kernel.label("a", "b", "i")
    granted, refused = kernel.relabel(caller, label), kernel.relabel(caller, label, remove=["i"])
    assert (granted[0].granted, granted[0].descend) == (True, descends)
    assert (refused[0].granted, refused[0].descend) == (False, descends)


def test_damaged_and_unknown_labels(kernel):
    kernel.apply(rows_with(["+a"]))
    assert kernel.relabel(subject(), b"", add=["a"])[0].granted
    for (reply, result), words in [
        (kernel.relabel(subject(), b"", damaged=True, add=["a"]), "damaged"),
        (kernel.relabel(subject(), UNKNOWN_LABEL), "unknown"),
        (kernel.relabel(subject(UNKNOWN_LABEL), b""), "unknown"),
        (kernel.change(subject(UNKNOWN_LABEL)), "unknown"),
    ]:
        assert not reply.granted
        assert not reply.descend
        assert words in result.message
    assert kernel.describe(UNKNOWN_LABEL).code == pb.CODE_NOT_FOUND
    assert kernel.describe(b"", damaged=True).code == pb.CODE_INVALID


def test_conflicts(kernel):
    kernel.apply(rows_with(["+a", "+b", "-a"]).conflict("b", "a").conflict("a", "b"))
    a = kernel.label("a")
    for _, result in (
        kernel.change(subject(a), add=["b"]),
        kernel.relabel(subject(), a, add=["b"]),
    ):
        assert "'a' conflicts with 'b'" in result.message
    assert kernel.change(subject(a), add=["b"], remove=["a"])[0].granted


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"add_exactly": {"secrecy": ["a"], "integrity": ["i"]}}, pb.CODE_OK, ""),
        ({"add_exactly": {"secrecy": ["i"]}}, pb.CODE_INVALID, "is integrity, not secrecy"),
        ({"add_exactly": {"integrity": ["a"]}}, pb.CODE_INVALID, "is secrecy, not integrity"),
        ({"add": ["x\x1b"]}, pb.CODE_NOT_FOUND, "no tag 'x?'"),
        ({"remove": ["é" * 5000]}, pb.CODE_NOT_FOUND, "no tag"),
        ({"add": ["a\0b"]}, pb.CODE_INVALID, "malformed"),
        ({"add": ["a"], "remove": ["a"]}, pb.CODE_INVALID, "both added and removed"),
        ({"add": ["a"] * 257}, pb.CODE_LIMIT, "at most 256"),
    ],
)
def test_what_a_change_may_name(kernel, change, code, words):
    kernel.apply(rows_with([]))
    result = kernel.change(subject(uid=MAKER), **change)[1]
    assert result.code == code
    assert words in result.message


def test_one_set_has_one_id_and_sorted_names(kernel):
    kernel.apply(Rows().tags("é", "b", "Z").integrity("j", "i"))
    label = kernel.label("é", "j", "b", "i", "Z")
    version = kernel.status().store_version
    assert len(label) == 16
    assert kernel.label("Z", "b", "i", "j", "é", "b") == label
    assert kernel.status().store_version == version
    described = kernel.relay(pb.ACTION_CALL, {"describe": {}}, caller=subject(label))[1]
    assert described.label == pb.Label(secrecy=["Z", "b", "é"], integrity=["i", "j"])


def test_a_label_holds_64_tags(kernel):
    names = [f"t{n}" for n in range(65)]
    kernel.apply(Rows().tags(*names))
    full = kernel.label(*names[1:])
    assert kernel.change(subject(full, MAKER), add=names[:1])[1].code == pb.CODE_LIMIT
    assert kernel.change(subject(uid=MAKER), add=names)[1].code == pb.CODE_LIMIT


def test_labels_per_user(kernel):
    names = [f"t{n}" for n in range(31)]
    rows = Rows().tags(*names)
    for name in names:
        rows.grant("anyone", name, "add", automatic=True)
    kernel.apply(rows)
    sets = itertools.combinations(names, 3)
    for tags in itertools.islice(sets, 4096):
        reply, _ = kernel.change(subject(), add=tags)
        assert reply.granted
    kernel.restart()
    assert kernel.change(subject(), add=tags)[0].label == reply.label
    fresh = next(sets)
    assert kernel.change(subject(), add=fresh)[1].code == pb.CODE_LIMIT
    assert kernel.change(subject(uid=BOB), add=fresh)[0].granted

    # Her labelled processes have a quota of their own, and what they choose does not show.
    chosen, passed_over = next(sets), next(sets)
    hidden = kernel.change(subject(kernel.label(chosen[0])), add=chosen)[0].label
    assert kernel.tags(hidden) == {*chosen}
    assert kernel.change(subject(), add=chosen)[1] == kernel.change(subject(), add=passed_over)[1]
    assert kernel.verdict(subject(), READ, hidden) == REFUSE
    assert "has made 4096" in kernel.explain(refusal(subject(), READ, hidden)).reason
    answer = kernel.ask(subject(uid=BOB), READ, hidden)
    assert (answer.verdict, answer.label) == (TAINT, hidden)
    assert kernel.restart().verdict(subject(), READ, hidden) == TAINT


@pytest.mark.parametrize(
    ("history", "problem"),
    [
        (f"INSERT INTO makers VALUES (1, {2**19 - 2**14 - 1})", None),
        (f"INSERT INTO makers VALUES (1, {2**19 - 2**14})", "reached its limit"),
        (f"INSERT INTO tags VALUES ({2 * (2**20 - 3)}, 'last')", None),
        (f"INSERT INTO tags VALUES ({2 * (2**20 - 2)}, 'last')", "1048576 tags"),
        # An error must not be taken for "no rows", which here would mean "within the limit".
        ("DROP TABLE makers", "the database failed"),
    ],
)
def test_tags_and_labels_in_all(kernel, run_program, tmp_path, history, problem):
    (tmp_path / "bundle").write_bytes(kernel.bundle(rows_with(["+a"])))
    result = run_program("tests/policy-offline", "ask", tmp_path / "bundle", history)
    assert result.returncode == bool(problem)
    assert (problem or f"{REFUSE} ") in result.stdout
