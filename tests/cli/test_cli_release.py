# SPDX-License-Identifier: Apache-2.0
"""What version 0.1.0 wrote opens whole. release_files.py says what its archive holds."""

import json
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from kernel_end import Kernel
from link_messages import (
    ALICE,
    ALLOW,
    BOB,
    READ,
    REFUSE,
    WRITE,
    accept,
    connect,
    directory,
    pb,
    subject,
    unix_socket,
)
from nacl.signing import SigningKey
from release_files import KEY, export_log, key_in
from test_monitor_tokens import present
from verifying import OTHER, WAITING, Bench

pytestmark = pytest.mark.usefixtures("without_citadel")


@pytest.fixture
def old(tmp_path):
    """Unpacks the archive where `citadel` runs, and gives what the release said of it."""
    shutil.unpack_archive(Path(__file__).with_name("release-0.1.0.tar.xz"), tmp_path)
    expected = SimpleNamespace(**json.loads((tmp_path / "expected.json").read_text()))
    expected.labels = {tag: bytes.fromhex(label) for tag, label in expected.labels.items()}
    return expected


@pytest.fixture
def kernel(old, sanitized_dir, tmp_path, monkeypatch):
    """Not yet started. Its monitor's clock stands where the tokens have not expired."""
    (tmp_path / "clock").write_text(str(old.time))
    monkeypatch.setenv("CLOCK_FILE", str(tmp_path / "clock"))
    with closing(Kernel(sanitized_dir / "tests/clock-monitor", tmp_path / "state")) as made:
        made.owner = SigningKey(key_in(tmp_path / "keys/owner.key"))
        yield made
    for large in ("state/log", "export"):
        (tmp_path / large).unlink()


def test_the_store_has_its_policy(old, kernel, tmp_path):
    assert kernel.start().status().store_version == old.store_version
    assert kernel.key == key_in(tmp_path / "keys/owner.key.monitor")
    assert kernel.download() == (tmp_path / "policy.bundle").read_bytes()
    assert sorted(kernel.named_files) == old.named_files
    assert kernel.renew().lease_ms == 77_000
    send = kernel.named_file(pb.NAMED_FILE_KIND_PROGRAM, "/usr/bin/send")
    for uid, verdict in ((ALICE, ALLOW), (BOB, REFUSE)):
        for destination in (
            connect("10.1.2.3", 443),
            directory(kernel.named_file(pb.NAMED_FILE_KIND_DIRECTORY, "/srv/out")),
            unix_socket(kernel.named_file(pb.NAMED_FILE_KIND_SOCKET, "/run/report.socket")),
        ):
            asker = subject(old.labels["a"], uid, program=send)
            assert kernel.verdict(asker, WRITE, b"", destination) == verdict
        assert kernel.verdict(subject(old.labels["vetted"], uid), READ, b"", accept(1)) == verdict
    assert "conflicts" in kernel.change(subject(), add=["a", "b"])[1].message


def test_the_store_has_its_labels_and_run_time_tags(old, kernel):
    kernel.start()
    for tag, label in old.labels.items():
        assert (kernel.tags(label), kernel.change(subject(), add=[tag])[0].label) == ({tag}, label)
    assert [(tag.name, tag.uid) for tag in kernel.call(list={}).tags.tags] == [("c/x", ALICE)]
    assert not kernel.change(subject(uid=BOB), add=["c/x"])[0].granted


def test_tokens_and_their_key(old, kernel, citadel, tmp_path):
    kernel.start()
    for number, verdict in ((old.token_number, ALLOW), (0, REFUSE)):
        asker = subject(old.labels["c/x"], BOB, token=number)
        assert kernel.verdict(asker, WRITE, b"", accept(1)) == verdict
    assert present(kernel, (tmp_path / "spent.token").read_text()) == "the token has been used"
    assert present(kernel, (tmp_path / "fresh.token").read_text()) == old.token_number
    signer = citadel("token", "--public-key", "--key", "keys/token.key").stdout.strip()
    assert f"key:{signer}" in (tmp_path / "policy.sql").read_text()


@pytest.mark.parametrize("signed", ["by the release", "today"])
def test_the_next_bundle_applies(old, kernel, citadel, tmp_path, signed):
    question = (subject(old.labels["a"]), WRITE, b"", accept(2))
    assert kernel.start().verdict(*question) == REFUSE
    if signed == "today":
        after = str(kernel.status().policy_serial)
        citadel("sign", *KEY, "--after", after, "next.sql")
    assert kernel.apply_bundle((tmp_path / "next.bundle").read_bytes()).code == pb.CODE_OK
    assert sorted(kernel.named_files) == old.named_files
    assert kernel.restart().verdict(*question) == ALLOW


def test_the_cli_reads_a_bundle_as_its_sql(old, citadel):
    def flows(policy):
        return json.loads(citadel("flows", "--json", policy).stdout)

    assert flows("policy.bundle") == flows("policy.sql")


def test_the_owners_key_recovers_the_store(old, kernel, citadel):
    (kernel.state / "key").unlink()
    kernel.start_waiting()
    citadel("recover", "--state", "state", *KEY)
    assert kernel.resume().tags(old.labels["a"]) == {"a"}


def test_the_log_goes_on_from_the_head_that_was_remembered(old, kernel, citadel, tmp_path):
    def read(*options, **settings):
        return citadel("log", *KEY, "--from=export", *options, **settings).stdout

    def has_the_old_entries():
        entries = map(json.loads, read("--json").splitlines())
        pairs = zip(map(json.loads, old.log), entries, strict=False)
        return sum(then.items() <= now.items() for then, now in pairs) == len(old.log)

    head = tmp_path / "keys/owner.key.log"
    remembered = head.read_text()
    assert has_the_old_entries()
    assert "The log is whole" in read("--verify")
    assert head.read_text() == remembered
    export_log(kernel.start(), tmp_path / "export")
    assert has_the_old_entries()
    assert "The log is whole" in read("--verify")
    assert head.read_text() != remembered


def test_the_pins_still_bind(old, citadel, tmp_path, capfd):
    bench, key = Bench(tmp_path, capfd), tmp_path / "keys/owner.key"
    pinned = {
        "key": key_in(tmp_path / "keys/owner.key.monitor").hex(),
        "owner_key": bytes(SigningKey(key_in(key)).verify_key).hex(),
        "store_version": old.store_version,
    }

    def verify(**changes):
        return bench.verify("--key", key, evidence=bench.evidence(**pinned | changes))

    verify(store_version=old.store_version - 1).refuses("rollback")
    verify(key=OTHER).refuses("monitor key")
    assert verify().passes().stderr == ""
    for waiting_key, status in ((pinned["key"], 1), (OTHER, 0)):
        evidence = bench.write(bench.evidence(state="new", key=waiting_key, **WAITING))
        citadel("init", *KEY, "--evidence", evidence, "-o", "order", status=status)
