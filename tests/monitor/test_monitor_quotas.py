# SPDX-License-Identifier: Apache-2.0
"""How many labels and tags a user may make, and who counts as that user."""

import itertools

import pytest
from link_messages import ALICE, BOB, READ, REFUSE, TAINT, Rows, pb, refusal, subject, who

NAMES = [f"t{n}" for n in range(8)]
SUBORDINATE = 100000


def rows(labels=2, tags=2):
    made = Rows().tags(*NAMES).family("c/*", creator="anyone")
    for name in NAMES:
        made.grant("anyone", name, "add", automatic=True)
    if labels:
        made.setting("labels_per_user", str(labels))
    return made.setting("tags_per_user", str(tags))


def quota(policy, user, name, value):
    return policy.add("quotas", who=who(user), name=name, value=str(value))


@pytest.fixture
def make_labels(kernel):
    """Makes new labels until one is refused. Gives how many it made, and the refusal."""
    fresh = itertools.combinations(NAMES, 3)

    def make(caller):
        for count, tags in enumerate(fresh):
            result = kernel.change(caller, add=tags)[1]
            if result.code:
                assert result.code == pb.CODE_LIMIT
                return count, result.message
        raise AssertionError("there was no limit")

    return make


def test_the_owner_raises_one_users_quota_of_labels(kernel, make_labels):
    kernel.apply(rows())
    count, message = make_labels(subject())
    assert count == 2
    assert message.endswith(
        f"INSERT INTO quotas (who, name, value) VALUES ('user:{ALICE}', 'labels_per_user', 4);"
    )
    kernel.apply(quota(rows(), ALICE, "labels_per_user", 5))
    kernel.restart()
    assert [make_labels(subject(uid=uid))[0] for uid in (ALICE, BOB)] == [3, 2]
    assert make_labels(subject(kernel.label("t0")))[0] == 5
    kernel.apply(quota(rows(labels=9), ALICE, "labels_per_user", 1))
    assert [make_labels(subject(uid=uid))[0] for uid in (ALICE, BOB)] == [0, 7]


def test_the_owner_raises_one_users_quota_of_tags(kernel):
    def made(uid):
        return sum(not kernel.create("c/*", subject(uid=uid)).code for _ in range(6))

    kernel.apply(rows())
    assert made(ALICE) == 2
    assert f"('user:{ALICE}', 'tags_per_user', 4);" in kernel.create("c/*").message
    kernel.apply(quota(rows(), ALICE, "tags_per_user", 5))
    assert (made(ALICE), made(BOB)) == (3, 2)


def test_subordinate_ids_share_a_quota_of_tags_but_no_privilege(kernel):
    kernel.apply(rows(labels=None))
    first, second = (subject(uid=SUBORDINATE + n, account=ALICE) for n in range(2))
    assert (kernel.create("c/hers").code, kernel.create("c/its", first).code) == (0, 0)
    for caller in subject(), first, second:
        assert f"user {ALICE} has reached the limit of 2" in kernel.create("c/*", caller).message
    assert not kernel.create("c/*", subject(uid=BOB)).code
    for tag, granted in ("c/hers", [True, False, False]), ("c/its", [False, True, False]):
        assert [
            kernel.change(c, add=[tag])[0].granted for c in (subject(), first, second)
        ] == granted


def test_subordinate_ids_share_a_quota_of_labels(kernel, make_labels):
    kernel.apply(rows())
    first, second = (subject(uid=SUBORDINATE + n, account=ALICE) for n in range(2))
    # Each tag that she makes is worth one more label.
    kernel.create("c/*", second)
    assert [make_labels(caller)[0] for caller in (first, second, subject())] == [3, 0, 0]

    hidden = kernel.change(subject(kernel.label("t0"), BOB), add=["t1"])[0].label
    assert kernel.verdict(second, READ, hidden) == REFUSE
    assert f"user {ALICE} has made 3" in kernel.explain(refusal(second, READ, hidden)).reason
    assert kernel.verdict(subject(uid=SUBORDINATE), READ, hidden) == TAINT


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (("anyone", "labels_per_user", 9), "a quota is for one user"),
        (("group:1", "labels_per_user", 9), "a quota is for one user"),
        ((bytes(32), "labels_per_user", 9), "a quota is for one user"),
        ((BOB, "wait_seconds", 9), "'labels_per_user' or 'tags_per_user'"),
        ((BOB, "labels_per_user", 0), "from 1 to 524288"),
        ((BOB, "tags_per_user", 524289), "from 1 to 524288"),
        ((ALICE, "labels_per_user", 9), "duplicate row"),
    ],
)
def test_bad_quotas(kernel, columns, words):
    policy = quota(quota(rows(), ALICE, "labels_per_user", 5), ALICE, "tags_per_user", 5)
    kernel.apply(policy)
    result = kernel.apply_bundle(kernel.bundle(quota(policy, *columns)))
    assert (words in result.message, result.line) == (True, policy.line), result.message
