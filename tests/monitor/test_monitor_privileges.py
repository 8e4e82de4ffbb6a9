# SPDX-License-Identifier: Apache-2.0
"""What the monitor says to delegating and publishing. tests/guest has the kernel's part."""

from link_messages import ALICE, BOB, Rows, pb, subject


def test_a_less_secret_giver_is_not_told_of_the_receivers_integrity(kernel):
    kernel.apply(Rows().tags("s").integrity("i").grant(ALICE, "s", "remove"))

    def give(*tags):
        call = {"delegate": {"tag": "s", "privilege": "remove"}}
        receiver = kernel.label(*tags)
        reply, result = kernel.relay(pb.ACTION_DELEGATE, call, caller=subject(), object=receiver)
        return result.code, bool(reply.privilege), reply.may_tell

    assert give() == (pb.CODE_OK, True, True)
    assert give("i") == (pb.CODE_REFUSED, False, False)
    assert give("s") == (pb.CODE_OK, True, False)
    assert give("s", "i") == (pb.CODE_OK, False, False)


def test_publishing_neither_lets_a_tag_out_nor_vouches_without_the_privilege(kernel):
    rows = Rows().tags("s").integrity("i")
    kernel.apply(rows.grant(ALICE, "s", "remove").grant(ALICE, "i", "add"))
    secret, trusted = kernel.label("s"), kernel.label("i")

    def may(caller, file):
        return kernel.relay(pb.ACTION_PUBLISH, {"publish": {}}, caller=caller, object=file)[
            0
        ].granted

    assert [may(subject(uid=uid), secret) for uid in (ALICE, BOB)] == [True, False]
    assert not may(subject(secret), secret)
    assert [may(subject(trusted, uid), b"") for uid in (ALICE, BOB)] == [True, False]
    assert may(subject(trusted, BOB), trusted)
