# SPDX-License-Identifier: Apache-2.0
"""Secrets: the owner's orders, the store, and which requests get them."""

import shutil

import owner_end
import pytest
from link_messages import ALICE, BOB, Rows, pb, subject
from nacl.signing import SigningKey

OK, REFUSED, INVALID = pb.CODE_OK, pb.CODE_REFUSED, pb.CODE_INVALID
VALUE = b"a-value-for-tests"
API = "https://api.example.com/"
REQUEST = "GET api.example.com/v1/x"


def usual_rows():
    return Rows().tags("a", "b").release("anyone", "a", API).credential(ALICE, "a", API)


@pytest.fixture
def alice(kernel):
    kernel.apply(usual_rows())
    assert kernel.set_secret("api", VALUE).code == OK
    return subject(kernel.label("a"))


def given(kernel, caller, target=REQUEST, relay=None):
    reach = kernel.reach(caller, target, relay)[1]
    assert reach.allowed, reach.refusal
    return [credential.secret for credential in reach.credentials]


def names(kernel):
    return [secret.name for secret in kernel.call(secrets={}).secrets.secrets]


def test_set_replace_and_remove(kernel, alice):
    (credential,) = kernel.reach(alice, REQUEST)[1].credentials
    assert credential == pb.Credential(header="Authorization: Bearer {}", name="api", secret=VALUE)
    epoch = kernel.epoch
    assert kernel.set_secret("api", b"x" * 8192).code == OK
    assert kernel.epoch != epoch, "the gateway would go on using the old value"
    assert (given(kernel.restart(), alice), names(kernel)) == ([b"x" * 8192], ["api"])
    assert kernel.call(secrets={}, admin=False).code == REFUSED

    assert [kernel.set_secret("api", None).code for _ in range(2)] == [OK, pb.CODE_NOT_FOUND]
    reply, reach = kernel.restart().reach(alice, REQUEST)
    assert (reach.allowed, list(reach.credentials), names(kernel)) == (False, [], [])
    assert b"'citadel secret set api'" in reply.cause


def test_an_order_is_the_owners_and_works_once(kernel, alice):
    stale, order = (kernel.secret_order("api", value) for value in (b"stale", b"next"))
    assert kernel.set_secret("api", b"x", key=SigningKey.generate()).code == REFUSED
    assert kernel.set_secret("api", b"x", monitor_key=bytes(32)).code == REFUSED
    assert kernel.call(order={"order": order}, admin=False).code == REFUSED
    assert kernel.relay(pb.ACTION_RELABEL, {"order": {"order": order}}, admin=True)[1].code
    assert given(kernel, alice) == [VALUE]
    assert kernel.call(order={"order": order}).code == OK
    kernel.restart()
    for again in order, stale:
        assert "replay" in kernel.call(order={"order": again}).message
    assert given(kernel, alice) == [b"next"]


def test_a_bad_secret_changes_nothing(kernel, alice):
    for value in b"", b"qq\r\nX: qq", b"qq\0", b"qq\xc3\xa9", b"q" * 8193, b"q" * 9000:
        result = kernel.set_secret("api", value)
        assert result.code in (INVALID, pb.CODE_LIMIT)
        assert "qq" not in result.message
    for name in "", "a b", "n" * 65:
        assert kernel.set_secret(name, VALUE).code == INVALID
    for sealed in b"short", owner_end.seal_secret(b"x", owner_end.link_key(bytes(32))):
        order = kernel.order(secret={"name": "api", "sealed": sealed})
        assert "not sealed to this monitor" in kernel.call(order={"order": order}).message
    assert (given(kernel, alice), names(kernel)) == ([VALUE], ["api"])


def test_the_number_of_secrets_is_limited(kernel):
    codes = [kernel.set_secret(f"{number:064}", VALUE).code for number in range(257)]
    assert codes == [OK] * 256 + [pb.CODE_LIMIT]
    assert kernel.set_secret("0" * 64, b"replaced").code == OK
    assert len(names(kernel)) == 256


def test_the_value_is_in_nothing_but_the_gateways_answer(kernel, alice):
    assert given(kernel, alice) == [VALUE]
    calls = {"secrets": {}}, {"status": {}}, {"rules": {}}, {"wants": {}}
    results = [kernel.relay(pb.ACTION_CALL, c, caller=alice, admin=True)[1] for c in calls]
    events = [event for event, _ in kernel.events(*range(1, 32))]
    assert any("the owner set the secret api" in event.text for event in events)
    places = [message.SerializeToString() for message in results + events]
    places += [kernel.download(), kernel.monitor.log().encode(), kernel.checkpoint]
    assert not any(VALUE in place for place in [*places, *kernel.store().values()])


def test_a_secret_goes_only_where_its_row_says(kernel, alice):
    rows = Rows().tags("a", "b").release("anyone", "a", "anywhere").release(ALICE, "b", "anywhere")
    kernel.apply(rows.credential(ALICE, "a", "GET https://api.example.com/v1"))
    assert given(kernel, alice) == given(kernel, subject(kernel.label("a", "b"))) == [VALUE]
    for target in (
        "GET api.example.com/v2",
        "POST api.example.com/v1",
        "GET api.example.com:8443/v1",
        "GET x.api.example.com/v1",
    ):
        assert given(kernel, alice, target) == []
    assert given(kernel, subject(alice.label, BOB)) == []
    assert given(kernel, subject(kernel.label("b"))) == []
    assert given(kernel, alice, relay={"for_pass": True}) == []


def test_a_credential_releases_nothing_and_a_host_row_wins(kernel, alice):
    kernel.apply(Rows().tags("a").credential(ALICE, "a", API))
    reach = kernel.reach(alice, REQUEST)[1]
    assert (reach.allowed, list(reach.credentials)) == (False, [])
    kernel.apply(usual_rows().release(ALICE, "a", "host:api.example.com"))
    assert given(kernel, alice) == given(kernel, alice, "api.example.com") == []


def test_until_program_and_family(kernel, alice):
    rows = Rows().family("c/*").tags("a").release(ALICE, "c/*", API).release(ALICE, "a", API)
    rows.credential(ALICE, "a", f"{API}old", until=1).credential(ALICE, "c/*", API)
    kernel.apply(rows.credential(ALICE, "a", f"{API}v1", program="/usr/bin/curl", until=2**33))
    curl = kernel.named_file(pb.NAMED_FILE_KIND_PROGRAM, "/usr/bin/curl")
    assert given(kernel, subject(alice.label, program=curl)) == [VALUE]
    assert given(kernel, alice) == given(kernel, alice, "GET api.example.com/old") == []
    assert kernel.create("c/x").code == OK
    assert given(kernel, subject(kernel.change(subject(), add=["c/x"])[0].label)) == [VALUE]


@pytest.mark.parametrize("step", [1, -1])
def test_the_narrowest_row_sets_a_header_whatever_the_order(kernel, step):
    rows = Rows().tags("a").release("anyone", "a", API)
    for to, path, secret, header in [
        ("anyone", "", "all", "x-key: {}"),
        ("group:1000", "", "group", "X-Key: {}"),
        (ALICE, "", "own", "X-KEY: {}"),
        ("anyone", "deep", "deep", "X-Key: {}"),
        ("anyone", "deep", "second", "X-Key-2: {}"),
    ][::step]:
        rows.credential(to, "a", API + path, secret, header=header)
        assert kernel.set_secret(secret, secret.encode()).code == OK
    kernel.apply(rows)
    label = kernel.label("a")
    callers = subject(label), subject(label, BOB, gid=1000), subject(label, BOB)
    assert [given(kernel, caller) for caller in callers] == [[b"own"], [b"group"], [b"all"]]
    assert given(kernel, callers[0], "GET api.example.com/deep") == [b"deep", b"second"]


def test_secrets_that_do_not_fit_one_answer_are_refused(kernel, alice):
    assert kernel.set_secret("api", b"x" * 8192).code == OK
    rows = usual_rows()
    for number in range(3):
        kernel.apply(rows)
        assert len(given(kernel, alice)) == number + 1
        rows.credential(ALICE, "a", API, header=f"X-{number}: {{}}")
    kernel.apply(rows)
    assert "too long together" in kernel.reach(alice, REQUEST)[1].refusal


def test_the_last_releases_store_takes_secrets(new_kernel, checkout, tmp_path):
    shutil.unpack_archive(checkout / "tests/monitor/first-release.tar.gz", tmp_path)
    kernel = new_kernel()
    kernel.owner, kernel.data_key = SigningKey(b"\1" * 32), b"\2" * 32
    status = kernel.start().status()
    assert names(kernel) == []
    assert kernel.set_secret("api", VALUE, serial=status.order_serial + 1).code == OK
    assert not kernel.apply_bundle(
        kernel.bundle(usual_rows(), serial=status.policy_serial + 1)
    ).code
    assert given(kernel.restart(), subject(kernel.label("a"))) == [VALUE]


def test_secrets_that_a_release_stored_unwrapped_are_kept(new_kernel, checkout, tmp_path):
    """Version 0.2.0 made this store, with the secrets api and long, and rows that use them."""
    shutil.unpack_archive(checkout / "tests/monitor/unwrapped-secrets.tar.gz", tmp_path)
    kernel = new_kernel()
    kernel.owner, kernel.data_key = SigningKey(b"\1" * 32), b"\2" * 32
    kernel.start()
    for _ in range(2):
        alice = subject(kernel.label("a"))
        assert names(kernel) == ["api", "long"]
        assert given(kernel, alice) == [VALUE]
        assert given(kernel, alice, "GET api.example.com/long") == [b"x" * 8192]
        kernel.restart()
