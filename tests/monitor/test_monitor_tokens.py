# SPDX-License-Identifier: Apache-2.0
"""Tokens, and the rows that name a key."""

import base64
import os
import time

import pytest
from link_messages import ALLOW, BOB, REFUSE, WRITE, Rows, accept, pb, sign, subject
from nacl.signing import SigningKey

AUTH = SigningKey(bytes(32))


def token(kernel, tag="c/x", key=AUTH, seconds=600, **fields):
    fields = {"signer": bytes(key.verify_key), "monitor_key": kernel.key, **fields}
    fields = {"id": os.urandom(16), "expires": int(time.time()) + seconds, **fields}
    packed = pb.Token(tag=tag, **fields).SerializeToString()
    file = sign(packed, key, magic=b"CITADELT", context=b"citadel token 1")
    return base64.urlsafe_b64encode(file).decode().rstrip("=")


def present(kernel, text, caller=None):
    call = {"present": {"token": text}}
    reply, result = kernel.relay(pb.ACTION_PRESENT, call, caller=caller or subject(uid=BOB))
    assert reply.granted == bool(reply.token)
    return reply.token or result.message


def rows():
    key = bytes(AUTH.verify_key)
    return Rows().family("c/*").tags("a").grant(key, "c/*", "add").release(key, "c/*", "accept:1")


@pytest.fixture
def labels(kernel):
    kernel.apply(rows())
    for name in ("c/x", "c/y"):
        kernel.create(name)
    return [kernel.change(subject(), add=[name])[0].label for name in ("c/x", "c/y")]


def test_a_token_counts_for_its_own_tag_while_the_row_stands(kernel, labels):
    token_number = present(kernel, token(kernel) + "\n")

    def powers(token_number):
        bob = {"uid": BOB, "token": token_number}
        adds = [kernel.change(subject(**bob), add=[tag])[0].granted for tag in ("c/x", "c/y")]
        return adds, [kernel.verdict(subject(one, **bob), WRITE, b"", accept(1)) for one in labels]

    nothing = ([False, False], [REFUSE, REFUSE])
    assert (powers(token_number), powers(0)) == (([True, False], [ALLOW, REFUSE]), nothing)
    other = bytes(SigningKey.generate().verify_key)
    kernel.apply(Rows().family("c/*").grant(other, "c/*", "add").release(other, "c/*", "accept:1"))
    assert powers(token_number) == nothing
    kernel.apply(rows())
    kernel.restart()
    assert powers(token_number)[0] == [True, False]
    assert "for 'c/x'" in kernel.events(pb.LOG_KIND_TOKEN)[0][0].text


def test_bad_tokens(kernel, labels):
    stranger, good = SigningKey.generate(), token(kernel)
    for text, words in [
        (token(kernel, key=stranger), "with a row for the key"),
        (token(kernel, "a"), "with a row for the key"),
        (token(kernel, "c/none"), "with a row for the key"),
        (token(kernel, key=stranger, signer=bytes(AUTH.verify_key)), "signature"),
        (token(kernel, monitor_key=bytes(32)), "another monitor"),
        (token(kernel, seconds=0), "expired"),
        (token(kernel, seconds=32 * 86400), "at most 31 days"),
        (token(kernel, expires=2**64 - 1), "at most 31 days"),
        (token(kernel, id=b"short"), "malformed"),
        (good[:-4], "token"),
        ("", "not a Citadel token"),
        ("A" * 1025, "at most 1024"),
    ]:
        assert words in present(kernel, text)
    assert "before a secrecy tag" in present(kernel, good, subject(labels[0]))
    assert present(kernel, good) == 1


def test_a_token_works_once_even_across_a_kill_and_a_reboot(kernel, labels):
    text = token(kernel)
    assert present(kernel, text) == 1
    assert "has been used" in present(kernel, text)
    kernel.monitor.popen.kill()
    kernel.monitor.wait()
    assert "has been used" in present(kernel.reboot().start(), text)
    assert present(kernel, token(kernel)) == 1
