# SPDX-License-Identifier: Apache-2.0
"""Replacing the data key: what survives, what the old keys still open, and a crash at each step."""

import itertools
import os
import shutil
import struct
from contextlib import suppress
from functools import partial

import owner_end
import pytest
from bound_site import BoundSite
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from kernel_end import Gone
from link_messages import ALICE, BOB, Rows, pb, subject, who
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_decrypt as decrypt
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, SealedBox
from nacl.signing import SigningKey
from test_monitor_attest import ask_for_quotes, patient_rows
from test_monitor_faults import assert_log_is_whole
from test_monitor_secrets import API, VALUE, given
from test_monitor_tokens import AUTH, present, token

OK, REFUSED = pb.CODE_OK, pb.CODE_REFUSED
SIGNER = SigningKey(b"s" * 32)
DIGEST = b"d" * 32


def rows():
    made = Rows().tags("a").family("c/*").grant(bytes(AUTH.verify_key), "c/*", "add")
    made.release("anyone", "a", API).credential(ALICE, "a", API)
    made.grant(ALICE, "a", "add").add("reviews", who=who(BOB), tag="a", approvals="1")
    return made.signer(ALICE, "ed").signer(ALICE, "p256")


def fill(kernel):
    kernel.start().apply(rows())
    for result in (
        kernel.set_secret("api", VALUE),
        kernel.set_key("ed", "ed25519", bytes(SIGNER)),
        kernel.set_key("p256", "p256"),
        kernel.create("c/x"),
    ):
        assert result.code == OK, result.message
    kernel.a, kernel.x = kernel.label("a"), kernel.change(subject(), add=["c/x"])[0].label
    frozen = {"digest": DIGEST, "head": b"CITADELF" + struct.pack("<IIQ", 1, 1, 2) + DIGEST}
    result = kernel.relay(
        pb.ACTION_EXAMINE, {"submit": {}}, caller=subject(), object=kernel.a, resolved=frozen
    )[1]
    assert result.code == OK, result.message
    (kernel.submission,) = kernel.call(submissions={}).submissions.submissions
    kernel.signing_keys, kernel.policy = kernel.call(keys={}).keys, kernel.download()
    return kernel


def assert_intact(kernel):
    status = kernel.status()
    assert status.monitor_key == owner_end.link_key(kernel.data_key)
    assert status.owner_key == bytes(kernel.owner.verify_key)
    assert status.former_keys == [*map(owner_end.link_key, kernel.former)][:8]
    assert (kernel.tags(kernel.a), kernel.tags(kernel.x)) == ({"a"}, {"c/x"})
    assert (kernel.call(keys={}).keys, kernel.download()) == (kernel.signing_keys, kernel.policy)
    assert kernel.call(submissions={}).submissions.submissions == [kernel.submission]
    assert given(kernel, subject(kernel.a)) == [VALUE]
    SIGNER.verify_key.verify(DIGEST, kernel.sign(subject(), "ed", DIGEST).signature)
    signature = kernel.sign(subject(), "p256", DIGEST).signature
    point = kernel.signing_keys.keys[1].public_key
    ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point).verify(
        utils.encode_dss_signature(int.from_bytes(signature[:32]), int.from_bytes(signature[32:])),
        DIGEST,
        ec.ECDSA(utils.Prehashed(hashes.SHA256())),
    )


def key_files(kernel):
    return sorted(path.name for path in kernel.state.glob("key*"))


def put(kernel, copy):
    for name in kernel.store():
        (kernel.state / name).unlink()
    for name, content in copy.items():
        (kernel.state / name).write_bytes(content)


@pytest.fixture
def filled(new_kernel):
    return fill(new_kernel())


def hosted(request, kernel):
    if request.param != "native":
        sealing_key = "a" if request.param == "gramine-sealed" else None
        request.getfixturevalue("host_under")(kernel, sealing_key)
    return kernel


@pytest.fixture(params=["native", "gramine-direct", "gramine-sealed"])
def anywhere(request, new_kernel):
    return fill(hosted(request, new_kernel()))


@pytest.fixture(
    params=[
        "native",
        pytest.param("gramine-direct", marks=pytest.mark.slow),
        pytest.param("gramine-sealed", marks=pytest.mark.slow),
    ]
)
def faulty(request, new_kernel):
    return fill(hosted(request, new_kernel(program="tests/faulty-monitor")))


@pytest.fixture
def rigged(filled, sanitized_dir):
    return partial(filled.plant, sanitized_dir / "tests/filling-monitor")


@pytest.mark.parametrize(
    "script",
    [
        "INSERT INTO owner SELECT 0, key, serial FROM owner",
        "CREATE TRIGGER t AFTER INSERT ON owner BEGIN UPDATE owner SET key = x'{old}'; END",
        "CREATE TRIGGER t AFTER INSERT ON tags BEGIN UPDATE owner SET key = x'{old}'; END",
        "DROP TABLE owner; CREATE TABLE owner (id INTEGER PRIMARY KEY, given, serial,"
        " key AS (x'{old}')); INSERT INTO owner VALUES (1, 0, 0)",
        # Dropping a table would move this one's page, and SQLite would miss that it had.
        "ALTER TABLE bundle RENAME TO was; CREATE TABLE bundle (id, key AS (x'{old}') STORED,"
        " serial, size, hash); INSERT INTO bundle SELECT * FROM was; PRAGMA writable_schema = ON;"
        " UPDATE sqlite_schema SET rootpage = CAST(rootpage AS BLOB) WHERE name = 'bundle'",
    ],
    ids=["row", "trigger", "later-trigger", "column", "page"],
)
def test_what_the_old_owner_left_in_the_store_does_not_bring_them_back(filled, rigged, script):
    kernel = rigged(script.format(old=bytes(filled.owner.verify_key).hex()))
    assert kernel.rotate(SigningKey.generate()).code == OK
    assert kernel.create("c/y").code == OK
    assert_intact(kernel)
    assert_intact(kernel.restart())
    kernel.apply(rows())
    assert kernel.restart().status().owner_key == bytes(kernel.owner.verify_key)


def test_a_store_whose_tables_share_a_page_is_not_rotated(filled, rigged):
    script = """PRAGMA writable_schema = ON; UPDATE sqlite_schema SET rootpage =
        (SELECT rootpage FROM sqlite_schema WHERE name = 'owner') WHERE name = 'lost_labels'"""
    files = key_files(filled)
    result = rigged(script).rotate(SigningKey.generate())
    assert (result.code, "cannot copy" in result.message) == (pb.CODE_FAILED, True), result
    assert_intact(filled)
    assert key_files(filled) == files


@pytest.mark.parametrize(
    ("call", "code"),
    [("length(1)", OK), ("fts3_tokenizer(''a'', x''4141414141414141'')", pb.CODE_FAILED)],
)
def test_a_forged_table_cannot_call_an_extension(rigged, call, code):
    kernel = rigged(
        f"""PRAGMA writable_schema = ON; UPDATE sqlite_schema SET
        sql = replace(sql, 'PRIMARY KEY', 'PRIMARY KEY CHECK ({call} IS NOT 0)')
        WHERE name = 'tags'"""
    )
    assert kernel.create("c/y").code == code


def test_the_store_has_no_modules_for_a_forged_virtual_table(rigged):
    rigged("CREATE TABLE plain (a)")
    with pytest.raises(Gone, match="no such module: fts4"):
        rigged("CREATE VIRTUAL TABLE v USING fts4(a)")


def test_all_survives_under_either_pin_and_through_a_recovery(anywhere):
    kernel, files = anywhere, key_files(anywhere)
    assert kernel.rotate().code == OK
    assert_intact(kernel)
    assert kernel.pin == owner_end.link_key(kernel.former[0])
    assert_intact(kernel.restart())
    assert (key_files(kernel), "repair" in kernel.monitor.log()) == (files, False)

    kernel.stop()
    (kernel.state / files[0]).unlink()
    assert kernel.start_waiting().hand_over(data_key=kernel.former[0]).code == REFUSED
    assert kernel.hand_over().code == OK
    assert_intact(kernel.resume())

    kernel.stop()
    assert kernel.reboot().start().key == owner_end.link_key(kernel.data_key)
    assert_intact(kernel)
    assert_log_is_whole(kernel)
    assert kernel.events(pb.LOG_KIND_DROPPED) == []
    kernel.stop()
    kernel.pin = owner_end.link_key(bytes(32))
    assert "expects another monitor's key" in kernel.failed_start()


def open_box(data, data_key, mark=bytes(40)):
    """Its clear and its sealed part, as docs/internals/storage.md has them."""
    clear, sealed = struct.unpack_from("<II", data, 16)
    start, key = 48 + clear, owner_end.derive(data_key, 1)
    plain = decrypt(data[start:][: sealed + 16], mark + data[:start], data[24:48], key)
    return data[48:start], plain


def open_claims(block, data_key):
    associated = b"citadel claims 1" + block[16:24] + block[-624:-616]
    return decrypt(block[-592:-64], associated, block[-616:-592], owner_end.derive(data_key, 1))


def test_the_old_keys_open_nothing_that_is_written_later(filled):
    old_owner, backup = filled.owner, filled.store()
    old_key = owner_end.unseal(old_owner, backup["head.0"][48:][:114])[2:34]
    assert open_box(backup["head.0"], old_key)
    new_key, new_owner = os.urandom(32), SigningKey.generate()
    order = filled.rotation(new_key, new_owner)
    last_old = filled.flush_log().number + 1
    assert filled.call(order={"order": order}).code == OK
    filled.note_rotation(new_key, new_owner)
    assert filled.create("c/later").code == OK
    filled.flush_log()
    later, log = filled.store(), (filled.state / "log").read_bytes()

    def opens(attempt, *arguments):
        with suppress(CryptoError):
            return bool(attempt(*arguments))
        return False

    def only_new_opens(attempt, data, *more):
        return [opens(attempt, data, key, *more) for key in (old_key, new_key)] == [False, True]

    wrapped, head = open_box(later["head.0"], new_key)
    base, snapshot = head[40:80], f"snapshot.{head[80]}"
    marks = {"head.0": bytes(40), "head.1": bytes(40), snapshot: base, "journal": base}
    assert {name for name, data in later.items() if data} == {*marks, "key"}
    assert all(only_new_opens(open_box, later[name], mark) for name, mark in marks.items())
    assert [opens(owner_end.unseal, o, wrapped) for o in (old_owner, new_owner)] == [False, True]
    assert old_key not in b"".join(later.values()) + head

    blocks = filled.blocks()[last_old:]
    assert len(blocks) >= 2
    for block in blocks:
        assert only_new_opens(open_claims, log[(block.number - 1) * 8192 :][:8192])
        assert block.events(new_owner)
        assert not opens(block.events, old_owner)

    payload = pb.Envelope.FromString(order.removeprefix(b"CITADELO")).payload
    sealed = pb.Order.FromString(payload).rotation.succession
    for secret in old_owner, owner_end.identity(old_key):
        assert not opens(owner_end.unseal, secret, sealed)
    assert not opens(SealedBox(PrivateKey(old_key)).decrypt, sealed)
    assert filled.set_secret("api", b"x", key=old_owner).code == REFUSED
    assert filled.set_secret("api", b"x").code == OK


def test_a_bad_order_changes_nothing(filled):
    key, owner = os.urandom(32), filled.owner
    stale = filled.rotation(key, owner)
    filled.restart()
    before = filled.store()
    nobody = type("Nobody", (), {"verify_key": bytes(32)})
    for order in (
        stale,
        filled.rotation(key, owner, signer=SigningKey.generate()),
        filled.rotation(key, owner, to=filled.key),
        filled.rotation(key, owner, replaces=bytes(32)),
        filled.rotation(key, owner, for_sgx=True),
        filled.rotation(key, owner, version=3),
        filled.rotation(key, nobody),
        filled.rotation(filled.data_key, owner),
        filled.order(rotation={"succession": b"short"}),
    ):
        assert filled.call(order={"order": order}).code == REFUSED
    both = filled.order(rotation={"succession": b"x", "owner_key": bytes(owner.verify_key)})
    assert filled.call(order={"order": both}).code == pb.CODE_INVALID
    good = {"order": filled.rotation(key, owner)}
    assert filled.call(order=good, admin=False).code == REFUSED
    assert filled.store() == before
    assert [filled.call(order=good).code for _ in range(2)] == [OK, REFUSED]


def test_what_was_made_for_the_old_key_is_void(filled):
    def authority():
        return filled.relay(pb.ACTION_GATEWAY, {"authority": {}}, caller=subject(filled.a))[1]

    standing, unused = present(filled, token(filled)), token(filled)
    bundle, before = filled.bundle(rows()), authority().authority
    order = filled.secret_order("api", b"stale", serial=10**6)
    filled.upload(filled.bundle(rows()))
    assert filled.rotate().code == OK
    assert filled.step()[1].code != OK
    assert "another monitor" in filled.apply_bundle(bundle).message
    assert "another monitor" in filled.call(order={"order": order}).message
    assert "another monitor" in present(filled, unused)
    assert present(filled, token(filled)) == standing
    assert authority().authority not in (before, b"")
    filled.apply(rows())


def test_the_store_from_before_is_refused_in_that_boot(filled):
    before = filled.store()
    assert filled.rotate().code == OK
    filled.monitor.popen.kill()
    filled.monitor.wait()
    after = filled.store()
    put(filled, before)
    assert "older than the version" in filled.failed_start()
    put(filled, after)
    assert_intact(filled.start())


def test_it_never_forgets_the_key_that_the_kernel_has_pinned(filled):
    assert [filled.rotate().code for _ in range(9)] == [OK] * 8 + [pb.CODE_LIMIT]
    assert "citadel.key=" in filled.restart().rotate().message
    assert filled.events(pb.LOG_KIND_DROPPED) == []
    filled.stop()
    assert filled.reboot().start().rotate().code == OK
    assert_intact(filled.restart())


def test_the_first_releases_store_rotates(new_kernel, checkout, tmp_path):
    shutil.unpack_archive(checkout / "tests/monitor/first-release.tar.gz", tmp_path)
    kernel = new_kernel()
    kernel.owner, kernel.data_key = SigningKey(b"\1" * 32), b"\2" * 32
    policy = kernel.start().download()
    assert kernel.store()["head.0"][8] == 1
    assert kernel.rotate().code == OK
    assert (kernel.restart().download(), kernel.store()["head.0"][8]) == (policy, 3)
    assert [e.detail.object for e, _ in kernel.events(pb.LOG_KIND_PUBLISH)] == [b"/old"]
    assert kernel.events(pb.LOG_KIND_DROPPED) == []
    assert_log_is_whole(kernel)


def test_the_tpm_goes_on_vouching(new_kernel, new_tpm):
    site = BoundSite(new_kernel(), new_tpm())
    kernel, unbound = site.kernel.start(), site.kernel.store()
    site.bind()
    before = kernel.store()
    assert kernel.rotate().code == OK
    after = kernel.store()
    assert after["head.0"][8] == 4
    assert site.is_refused(before)
    assert (
        "grants nothing" in kernel.call(order={"order": kernel.rotation(bytes(32), AUTH)}).message
    )
    assert not site.is_refused(after)
    assert kernel.status().tpm == site.fingerprint
    # This is how the index gets a secret that no old copy has.
    assert site.load(site.order(bind=False)) == ""
    site.bind()
    assert site.is_refused(unbound, "from before it was bound")


def test_a_store_that_needs_a_tpm_still_does(new_kernel, new_tpm):
    site = BoundSite(new_kernel(), new_tpm())
    assert site.kernel.start_waiting().hand_over(version=2).code == OK
    site.kernel.resume()
    site.bind()
    assert site.kernel.rotate().code == OK
    assert site.kernel.store()["key"][48] == 2


def test_a_quote_that_hangs_does_not_hold_up_the_monitor(standin, new_kernel):
    enclave = standin.host(new_kernel(program="tests/standin-monitor")).start()
    enclave.apply(patient_rows())
    order = {"order": enclave.rotation(os.urandom(32), enclave.owner)}
    with standin.hanging() as asked:
        ask_for_quotes(enclave, bytes(32))
        assert asked.wait(60)
        assert "while a quote" in enclave.call(order=order).message
    assert enclave.replies(1)
    assert enclave.call(order=order).code == OK


def recover_from_heads(kernel, owners):
    """As if no key file had reached the disk."""
    for name in key_files(kernel):
        (kernel.state / name).unlink()
    kernel.start_waiting()
    wrapped = kernel.call_mailbox(attest={"nonce": bytes(32)}).evidence.wrapped_keys
    for owner, sealed in itertools.product(owners, wrapped):
        with suppress(CryptoError):
            kernel.owner = owner
            if not kernel.hand_over(data_key=owner_end.unseal(owner, sealed)[2:34]).code:
                return kernel.resume()
    raise AssertionError("no head gives a key that opens the store")


@pytest.mark.parametrize(
    "fault",
    ["tear", *(pytest.param(f, marks=pytest.mark.slow) for f in ("kill", "fail", "stuck", "lose"))],
)
def test_a_fault_at_any_write_leaves_the_old_keys_or_the_new(faulty, fault):
    kernel, launch, files = faulty, faulty.launch, key_files(faulty)
    kernel.stop()
    copy, log = kernel.store(), (kernel.state / "log").read_bytes().rstrip(b"\0")
    # Gramine's own format may end in zeros.
    copy |= {name: (kernel.state / name).read_bytes() for name in files}
    start = {n: getattr(kernel, n) for n in ("key", "pin", "owner", "data_key", "checkpoint")}
    new, outcomes = (os.urandom(32), SigningKey.generate()), []
    for due in itertools.count(1):
        put(kernel, copy)
        with (kernel.state / "log").open("wb") as file:
            file.write(log)
            file.truncate(owner_end.LOG_BLOCKS * owner_end.BLOCK_SIZE)
        vars(kernel).update(start, former=[])
        settings = {"FAULT": "tear" if fault == "lose" else fault, "FAULT_AT": str(due)}
        kernel.launch, sent, code = partial(launch, env=settings), False, None
        with suppress(Gone):
            order = kernel.start().rotation(*new)
            sent = "fault injected" not in kernel.monitor.log()
            code = kernel.call(order={"order": order}).code
        struck = "fault injected" in kernel.monitor.log()
        kernel.monitor.popen.kill()
        kernel.close()
        if not sent:
            continue

        # The kernel still has the old key pinned, and remembers the last version that it was told.
        kernel.launch = launch
        if fault == "lose":
            recover_from_heads(kernel, [start["owner"], new[1]][:: 1 if due % 2 else -1])
        else:
            kernel.start()
        rotated = kernel.status().monitor_key != start["key"]
        kernel.owner = start["owner"]
        if rotated:
            kernel.note_rotation(*new)
        assert code is None or rotated == (code == OK)
        assert_intact(kernel)
        assert_log_is_whole(kernel)
        assert key_files(kernel) == files
        old = bytes(start["owner"].verify_key)
        blocks = [block for block in kernel.blocks() if block.owner_key == old]
        events = [event for block in blocks for event, _ in block.events(start["owner"])]
        logged = sum(("replaced the data key" in event.text) - event.retracts for event in events)
        assert logged == rotated
        assert kernel.rotate().code == OK
        kernel.close()
        outcomes.append(rotated)
        if not struck:
            break
    assert outcomes.count(False) >= 6
    assert outcomes.count(True) >= 6
