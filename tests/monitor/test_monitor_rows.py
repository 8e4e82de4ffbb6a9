# SPDX-License-Identifier: Apache-2.0
"""The spelling of values, and rows that make no sense."""

import pytest
from link_messages import ALICE, Rows, pb


@pytest.mark.parametrize(
    ("what", "text", "canonical"),
    [
        ("tag", " medical\n", "medical"),
        ("tag", "医療 / данные 🩺", "医療 / данные 🩺"),
        ("tag", "x" * 120, "x" * 120),
        ("path", " /srv//records/./ ", "/srv/records"),
        ("path", "//", "/"),
        ("path", "/a b/...", "/a b/..."),
        ("destination", " Output ", "output"),
        ("destination", "ANYWHERE", "anywhere"),
        ("destination", "Accept : 0443", "accept:443"),
        ("destination", "directory: /out/", "directory:/out"),
        ("destination", "directory:/" + "x" * 4094, "directory:/" + "x" * 4094),
        ("destination", "connect:/run//a:b", "connect:/run/a:b"),
        ("destination", "connect:10.0.0.1/32:65535", "connect:10.0.0.1:65535"),
        ("destination", "connect:[2001:DB8:0::]/32:1", "connect:[2001:db8::]/32:1"),
        ("destination", "connect:[::1]/128:1", "connect:[::1]:1"),
        ("destination", "connect:[::ffff:10.0.0.1]:1", "connect:10.0.0.1:1"),
        ("destination", "connect:[::ffff:a00:0]/104:1", "connect:10.0.0.0/8:1"),
    ],
    ids=lambda text: text[:30],
)
def test_canonical_spelling(run_program, what, text, canonical):
    for spelling in (text, canonical):
        result = run_program("tests/policy-offline", what, spelling)
        assert (result.returncode, result.stdout) == (0, canonical + "\n")


@pytest.mark.parametrize(
    ("what", "text", "cause"),
    [
        ("tag", " ", "is empty"),
        ("tag", "é" * 61, "longer than 120 bytes"),
        ("tag", "customer*", "can only end a family"),
        ("tag", "a\x1b[2J", "U+001B"),
        ("tag", "a\x85", "U+0085"),
        ("tag", "a\u202eb", "U+202E"),
        ("tag", b"\xff", "not valid UTF-8"),
        ("tag", b"\xc0\xaf", "not valid UTF-8"),
        ("tag", b"\xed\xa0\x80", "not valid UTF-8"),
        ("tag", b"\xf4\x90\x80\x80", "not valid UTF-8"),
        ("tag", b"a\xe2\x82", "not valid UTF-8"),
        ("path", "srv", "must start with '/'"),
        ("path", "/a/../b", "'..'"),
        ("path", "/a /", "end in a space"),
        ("path", "/" + "x" * 4095, "longer than 4095"),
        ("destination", "conect:10.0.0.1:1", "did you mean 'connect'"),
        ("destination", "the internet", "use connect:, accept:"),
        ("destination", "accept", "accept:PORT"),
        ("destination", "output:1", "the form output"),
        ("destination", "accept:0", "1 to 65535"),
        ("destination", "accept:65536", "1 to 65535"),
        ("destination", "accept:4294967297", "1 to 65535"),
        ("destination", "accept:-1", "1 to 65535"),
        ("destination", "connect:10.0.0.1", "no port"),
        ("destination", "connect:[::1]", "no port"),
        ("destination", "connect:::1:80", "not an address"),
        ("destination", "connect:010.0.0.1:80", "not an address"),
        ("destination", "connect:example.org:80", "host names"),
        ("destination", "connect:10.0.0.0/33:1", "0 to 32"),
        ("destination", "connect:10.0.0.0/:1", "0 to 32"),
        ("destination", "connect:10.1.2.3/8:1", "did you mean 'connect:10.0.0.0/8:1'"),
        ("destination", "connect:[::ffff:0:0]/95:1", "beyond its prefix"),
        ("destination", "directory:", "is empty"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_bad_value(run_program, what, text, cause):
    result = run_program("tests/policy-offline", what, text)
    assert result.returncode == 1
    assert cause in result.stdout
    assert result.stdout[:-1].isprintable()


def good_rows():
    rows = Rows().tags("medical", because="two\nlines").integrity("vetted")
    rows.path("/srv", "medical").grant(ALICE, "medical", "add", automatic=True)
    rows.release(ALICE, "medical", "output").endorse(ALICE, "vetted", "directory:/usr")
    return rows.conflict("medical", "vetted").setting("mode", "enforcing")


def grant_to(rows, **who):
    return rows.add("grants", who=who or None, tag="medical", privilege="remove")


BAD_ROWS = [
    (lambda r: r.path("/x", "medicl"), "unknown tag 'medicl'; did you mean 'medical'?"),
    (lambda r: r.grant(ALICE, "MEDICAL", "add"), "did you mean 'medical'?"),
    (lambda r: r.conflict("medical", "finance"), "unknown tag 'finance'; declare it"),
    (lambda r: r.add("tags", name="medical", kind="integrity"), "in tags: line 1 has it"),
    (lambda r: r.path("/srv", "medical"), "in paths: line 5 has it"),
    (lambda r: r.grant(ALICE, "medical", "add", automatic=True), "in grants: line 6 has it"),
    (lambda r: r.release(ALICE, "medical", "output", because="again"), "duplicate row"),
    (lambda r: r.conflict("medical", "vetted"), "duplicate row"),
    (lambda r: r.setting("mode", "permissive"), "duplicate row"),
    (lambda r: r.add("tags", name="x", kind="secret"), "kind must be 'secrecy' or 'integrity'"),
    (lambda r: r.add("tags", name="x/*/y", kind="secrecy"), "can only end a family"),
    (lambda r: r.add("tags", name=" x", kind="secrecy"), "must be written 'x'"),
    (lambda r: r.path("/x/", "medical"), "must be written '/x'"),
    (lambda r: r.path("", "medical"), "is empty"),
    (lambda r: r.path("/x", "medical", because="x" * 1025), "longer than 1024"),
    (lambda r: r.path("/x", "medical", because="\n\x1b"), "control character"),
    (lambda r: r.release(ALICE, "vetted", "output"), "releases are for secrecy tags"),
    (lambda r: r.endorse(ALICE, "medical", "output"), "endorsements are for integrity tags"),
    (lambda r: r.release(ALICE, "medical", "accept:080"), "must be written 'accept:80'"),
    (lambda r: r.release(ALICE, "medical", "anywhere", program="nginx"), "must start with"),
    (lambda r: r.release(ALICE, "medical", "anywhere", until=2**63), "year 9999"),
    (lambda r: r.grant(ALICE, "medical", "read"), "privilege must be"),
    (lambda r: r.grant(ALICE, "medical", "remove", automatic=True), "can be automatic"),
    (lambda r: r.grant(ALICE, "vetted", "add", automatic=True), "can be automatic"),
    (lambda r: r.release(ALICE, "medical", "connect:/" + "s" * 255), "longer than 255"),
    (grant_to, "who must be"),
    (lambda r: grant_to(r, kind=5), "who must be"),
    (lambda r: grant_to(r, kind=pb.WHO_KIND_ANYONE, id=1), "anyone takes no"),
    (lambda r: grant_to(r, kind=pb.WHO_KIND_USER, id=2**32 - 1), "no user or group"),
    (lambda r: r.conflict("medical", "medical"), "with itself"),
    (lambda r: r.setting("lease_second", "1"), "did you mean 'lease_seconds'?"),
    (lambda r: r.setting("colour", "red"), "unknown setting 'colour'"),
    (lambda r: r.setting("lease_seconds", "0"), "from 1 to 3600"),
    (lambda r: r.setting("wait_seconds", "301"), "from 1 to 300"),
    (lambda r: r.setting("wait_seconds", "1.5"), "whole number"),
    (lambda r: r.setting("mode", "off"), "mode must be"),
]


@pytest.mark.parametrize(("spoil", "cause"), BAD_ROWS, ids=[cause for _, cause in BAD_ROWS])
def test_bad_row(kernel, spoil, cause):
    status, rows = kernel.apply(good_rows()), spoil(good_rows())
    result = kernel.apply_bundle(kernel.bundle(rows))
    assert cause in result.message
    assert result.line == rows.line
    assert kernel.status() == status


def test_too_many_rows(kernel):
    rows = Rows()
    rows.policy.MergeFromString(pb.Policy(conflicts=[{}]).SerializeToString() * 500_001)
    result = kernel.apply_bundle(kernel.bundle(rows))
    assert (result.code, "500001 rows" in result.message) == (pb.CODE_LIMIT, True)


def test_too_many_sockets(kernel):
    rows = Rows().tags("a")
    for n in range(4096):
        rows.release(ALICE, "a", f"connect:/{n:0254}")
    kernel.apply(rows)
    result = kernel.apply_bundle(kernel.bundle(rows.release(ALICE, "a", "connect:/one-more")))
    assert (result.code, "4096 sockets" in result.message) == (pb.CODE_LIMIT, True)


def test_too_many_files(kernel):
    rows = Rows().tags("a").path("/one-more", "a")
    for n in range(2**17):
        rows.release(ALICE, "a", f"directory:/{n}", program=f"/{n}")
    result = kernel.apply_bundle(kernel.bundle(rows))
    assert (result.code, "names 262145 programs" in result.message) == (pb.CODE_LIMIT, True)
