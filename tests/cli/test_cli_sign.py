# SPDX-License-Identifier: Apache-2.0
"""`citadel sign` on a machine with no monitor, checked by other code than made the bundle."""

import hashlib
import json
import subprocess
import time

import pytest
from google.protobuf import descriptor_pb2, message_factory
from nacl.signing import SigningKey

SEED = bytes(range(32))
KEY = f"citadel-owner-key 1 {SEED.hex()}\n"
MONITOR = "ab" * 32
POLICY = """\
INSERT INTO tags (name) VALUES ('medical');
INSERT INTO releases (who, tag, destination, until)
VALUES ('User:root', 'medical', 'Connect:[2001:DB8:0::1]:443', '2030-01-31');
"""

pytestmark = pytest.mark.usefixtures("without_citadel")


def save_key(path, text=KEY, monitor=MONITOR):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o600)
    if monitor:
        path.with_name(path.name + ".monitor").write_text(f"citadel-monitor-key 1 {monitor}\n")


@pytest.fixture(autouse=True)
def key(tmp_path):
    (tmp_path / "p.sql").write_text(POLICY)
    path = tmp_path / ".config/citadel/owner.key"
    save_key(path)
    return path


@pytest.fixture(scope="module")
def open_bundle(checkout):
    """Verifies a bundle file as proto/envelope.proto describes, and gives its Policy."""
    command = ["protoc", f"-I{checkout}/proto", "-o/dev/stdout", "bundle.proto", "envelope.proto"]
    files = descriptor_pb2.FileDescriptorSet.FromString(subprocess.check_output(command)).file
    types = message_factory.GetMessages(files)

    def run(path):
        content = path.read_bytes()
        assert content.startswith(b"CITADELB")
        bundle = types["citadel.Envelope"].FromString(content[8:])
        assert bundle.format == 1
        signed = b"citadel bundle 1" + hashlib.sha256(bundle.payload).digest()
        SigningKey(SEED).verify_key.verify(signed, bundle.signature)
        return types["citadel.Policy"].FromString(bundle.payload)

    return run


def test_a_bundle_holds_the_rows_and_is_signed(citadel, open_bundle, tmp_path):
    before = time.time_ns() // 1000
    report = json.loads(citadel("sign", "--json", "p.sql").stdout)
    policy = open_bundle(tmp_path / "p.bundle")
    assert before <= policy.serial <= time.time_ns() // 1000
    assert report == {
        "bundle": "p.bundle",
        "rows": 2,
        "serial": policy.serial,
        "monitor_key": MONITOR,
    }
    assert (policy.monitor_key.hex(), policy.source) == (MONITOR, "p.sql")
    assert [(tag.line, tag.name, tag.kind) for tag in policy.tags] == [(1, "medical", "secrecy")]
    (row,) = policy.releases
    assert (row.line, row.destination, row.until) == (3, "connect:[2001:db8::1]:443", 1896048000)
    assert (row.who.kind, row.who.id, row.who.name) == (2, 0, "root")

    citadel("sign", "p.sql")
    assert open_bundle(tmp_path / "p.bundle").serial > policy.serial
    assert "is a signed bundle, not SQL" in citadel("check", "p.bundle", status=1).stderr


def test_from_standard_input_to_standard_output(citadel, open_bundle, tmp_path):
    with (tmp_path / "out").open("wb") as out:
        citadel("sign", "-", "-o", "-", input=POLICY, stdout=out)
    assert open_bundle(tmp_path / "out").source == "<stdin>"


def test_where_the_key_is_looked_for(citadel, tmp_path):
    def signs_for(*options, **env):
        result = citadel("sign", "--json", *options, "p.sql", env=env)
        return json.loads(result.stdout)["monitor_key"]

    save_key(tmp_path / "xdg/citadel/owner.key", monitor="11" * 32)
    save_key(tmp_path / "variable", monitor="22" * 32)
    save_key(tmp_path / "option", monitor="33" * 32)
    env = {"XDG_CONFIG_HOME": str(tmp_path / "xdg")}
    assert signs_for(**env) == "11" * 32
    assert signs_for(**env, CITADEL_KEY="variable") == "22" * 32
    assert signs_for("--key", "option", **env, CITADEL_KEY="variable") == "33" * 32
    assert signs_for("--monitor", "CD" * 32) == "cd" * 32


def test_the_monitor_must_be_named(citadel, tmp_path):
    save_key(tmp_path / "alone", monitor=None)
    assert "give --monitor" in citadel("sign", "--key", "alone", "p.sql", status=1).stderr
    citadel("sign", "--key", "alone", "--monitor", MONITOR, "p.sql")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a citadel-owner-key file"),
        (f"citadel-monitor-key 1 {MONITOR}\n", "is not a citadel-owner-key file"),
        (f"citadel-owner-key 2 {SEED.hex()}\n", "a format that this version cannot read"),
        (f"citadel-owner-key 1 {SEED.hex()[:-2]}\n", "is damaged"),
        (f"citadel-owner-key 1 {SEED.hex()[:-1]}g\n", "is damaged"),
        (f"citadel-owner-key 1 {'0' * 9000}", "is damaged"),
    ],
    ids=["empty", "public", "newer", "short", "not hex", "long"],
)
def test_a_bad_key(citadel, key, tmp_path, text, message):
    save_key(key, text)
    assert message in citadel("sign", "p.sql", status=1).stderr
    assert not (tmp_path / "p.bundle").exists()


def test_a_missing_key(citadel):
    result = citadel("sign", "--key", "none", "p.sql", status=1)
    assert "there is no owner's key at none" in result.stderr


def test_a_key_that_was_carried_carelessly(citadel, key, tmp_path):
    (tmp_path / "p.sql").write_text("-- No rows, and so no warnings.")
    save_key(key, f"citadel-owner-key 1 {SEED.hex()}\r\n")
    assert not citadel("sign", "p.sql").stderr
    key.chmod(0o644)
    assert "other users have access" in citadel("sign", "p.sql").stderr


def test_nothing_but_a_bundle_is_overwritten(citadel, key, tmp_path):
    for precious in (key, tmp_path / "p.sql"):
        content = precious.read_bytes()
        assert "is not a bundle" in citadel("sign", "p.sql", "-o", precious, status=1).stderr
        assert precious.read_bytes() == content


def test_a_bad_policy_leaves_the_last_bundle(citadel, tmp_path):
    citadel("sign", "p.sql")
    bundle = (tmp_path / "p.bundle").read_bytes()
    (tmp_path / "p.sql").write_text(POLICY + "nonsense")
    assert citadel("sign", "p.sql", status=1).stderr.startswith("p.sql:4: ")
    assert (tmp_path / "p.bundle").read_bytes() == bundle


def test_after_starts_a_range_of_serials_that_is_remembered(citadel, key, tmp_path):
    def serial(*options):
        return json.loads(citadel("sign", "--json", "p.sql", *options).stdout)["serial"]

    size, year = 10**16, 366 * 86400 * 10**6
    first = serial()
    assert first < serial("--after", str(first)) < first + year
    raised = serial("--after", str(first + year))
    assert size + first < raised < serial() < size + first + year
    # A second machine joins the range, and does not start another.
    save_key(tmp_path / "other")
    assert raised < serial("--key", "other", "--after", str(raised)) < raised + year
    citadel("rotate", "--new-key", "next", "-o", "order", "--after", str(raised + year))
    assert (serial() // size, serial("--key", "next") // size) == (2, 2)

    for bad in "x", "-1", "1e3", " 1", "9" * 19, "9" * 30:
        assert "--after takes" in citadel("sign", "p.sql", f"--after={bad}", status=2).stderr
    for text in "citadel-serial 2 0", "citadel-serial 1 x", "":
        key.with_name("owner.key.serial").write_text(text + "\n")
        assert "owner.key.serial" in citadel("sign", "p.sql", status=1).stderr
