# SPDX-License-Identifier: Apache-2.0
"""`log` on files that are made here from docs/log.md, so that they can be long, old or odd."""

import json
import struct

import pytest
from link_messages import pb, sign
from nacl.public import SealedBox
from nacl.signing import SigningKey
from owner_end import BLOCK_SIZE, LOG_BLOCKS, blake

pytestmark = pytest.mark.usefixtures("without_citadel")

OWNER, OLD_OWNER, MONITOR, STRANGER = (SigningKey(bytes([n]) * 32) for n in range(1, 5))
NONCE = "a1" * 32
ROOM = BLOCK_SIZE - 120 - 48 - 64
NOON = 1893499200  # 2030-01-01 12:00


def link_key(signer):
    return bytes(signer.verify_key.to_curve25519_public_key()).hex()


class Log:
    def __init__(self, folder):
        self.folder, self.slots, self.number, self.hash = folder, {}, 0, bytes(32)

    def add(self, *events, owner=OWNER, signer=MONITOR, count=1):
        """A block whose time is its number of seconds after noon. With no events it won't open."""
        self.number += 1
        sealed = bytes(ROOM + 48)
        if events:
            packed = (pb.LogEvent(**event).SerializeToString() for event in events)
            entries = [{"time": NOON + self.number, "count": count, "event": e} for e in packed]
            plain = (pb.LogEntries(entries=entries).SerializeToString() + b"\x80").ljust(
                ROOM, b"\0"
            )
            sealed = SealedBox(owner.verify_key.to_curve25519_public_key()).encrypt(plain)
        body = struct.pack("<8sIIQ", b"CITADELL", 1, 0, self.number) + self.hash
        body += bytes(signer.verify_key) + bytes(owner.verify_key) + sealed
        self.hash = blake(body)
        signature = signer.sign(b"citadel block 1" + self.hash).signature
        self.slots[(self.number - 1) % LOG_BLOCKS] = body + signature
        return self

    def note(self, *texts, **options):
        for text in texts:
            self.add({"kind": pb.LOG_KIND_MONITOR, "text": text}, **options)
        return self

    def ring(self):
        slots = range(max(self.slots, default=-1) + 1)
        return b"".join(self.slots.get(slot, bytes(BLOCK_SIZE)) for slot in slots)

    def head(self, signer=MONITOR):
        head = pb.LogHead(nonce=bytes.fromhex(NONCE), number=self.number, hash=self.hash, time=NOON)
        signed = sign(
            head.SerializeToString(), signer, magic=b"CITADELH", context=b"citadel log head 1"
        )
        return bytes(signer.verify_key) + struct.pack("<I", len(signed)) + signed

    def export(self, head=None):
        (self.folder / "export").write_bytes(
            b"CITADELX\1\0\0\0" + (head or self.head()) + self.ring()
        )


@pytest.fixture
def log(tmp_path):
    for name, key in (("key", OWNER), ("old", OLD_OWNER)):
        (tmp_path / name).touch(0o600)
        (tmp_path / name).write_text(f"citadel-owner-key 1 {bytes(key).hex()}\n")
    (tmp_path / "key.monitor").write_text(f"citadel-monitor-key 1 {link_key(MONITOR)}\n")
    return Log(tmp_path)


@pytest.fixture
def read(citadel):
    return lambda *options, **more: citadel("log", "--key=key", "--from=export", *options, **more)


@pytest.fixture
def findings(read):
    def run(log, head=None, status=1):
        log.export(head)
        report = json.loads(read("--verify", "--json", "--nonce", NONCE, status=status).stdout)
        assert report["verified"] == (status == 0)
        return [(found["kind"], found["first"], found["last"]) for found in report["findings"]]

    return run


def texts(result):
    return [json.loads(line)["text"] for line in result.stdout.splitlines()]


def lacking(tag, destination, *, uid=7, kind=pb.LOG_KIND_PERMITTED, before="", **detail):
    values = f"'user:{uid}', '{tag}', '{destination}'"
    row = f"INSERT INTO releases (who, tag, destination) VALUES ({values});"
    return {"kind": kind, "detail": {"uid": uid, "obstacles": [{"row": before + row}], **detail}}


def test_rows_come_once_each_and_from_the_latest_policy(log, read):
    log.add(lacking("t", "accept:1"), {"kind": pb.LOG_KIND_POLICY})
    log.add(lacking("t", "accept:2"), lacking("u", "output", uid=8), count=3)
    log.add(
        lacking("t", "accept:2", kind=pb.LOG_KIND_REFUSAL),
        lacking("t", "accept:3", kind=pb.LOG_KIND_REFUSAL, command=b"citadel-probe"),
    ).export()

    def rows(*options):
        found = json.loads(read("--rows", "--json", *options).stdout)["rows"]
        return [(row["row"].split("'")[5], row["permitted"], row["refused"]) for row in found]

    assert rows() == [("accept:2", 3, 1), ("output", 3, 0)]
    assert rows("--user=8") == rows("--tag=u") == [("output", 3, 0)]
    assert rows("--kind=refusal") == [("accept:2", 0, 1)]
    assert rows("--since=2030-01-01") == [("accept:1", 1, 0), *rows()]
    assert not read("--rows").stderr
    log.add({"kind": pb.LOG_KIND_DROPPED}, count=5).export()
    assert "5 events were lost" in read("--rows").stderr


@pytest.mark.parametrize("ending", [";\n", "", "; -- no line end"])
def test_rows_can_be_appended_and_those_that_defeat_a_tag_are_comments(log, read, check, ending):
    def denied(text):
        return {"kind": pb.LOG_KIND_REFUSAL, "text": text, "detail": {"uid": 7}}

    hostile = "directory:/x''); DELETE FROM tags; --"
    declare = "INSERT INTO tags (name, kind) VALUES ('it''s', 'secrecy'); "
    log.add(
        lacking("t", hostile),
        lacking("t", "connect:10.0.0.1:53"),
        lacking("t", "anywhere"),
        *(lacking("it''s", f"accept:{port}", before=declare) for port in (1, 2)),
        denied("user 7 may not add 't': no row of grants gives that privilege"),
        denied("user 7 may not remove 't': no row of grants gives that privilege"),
        denied("user 0 may not add 't': no row of grants gives that privilege"),
    ).export()
    sql = read("--rows").stdout
    assert "-- Warning: port 53 is DNS" in sql
    (comment,) = [line for line in sql.splitlines() if line.startswith("-- INSERT")]
    assert "'remove'" in comment
    assert "'anywhere')" not in sql
    policy = json.loads(
        check(f"INSERT INTO tags (name) VALUES ('t'){ending}{sql}", "--json").stdout
    )
    assert [row["name"] for row in policy["tags"]] == ["t", "it's"]
    assert [(row["who"], row["privilege"]) for row in policy["grants"]] == [("user:7", "add")]
    assert [row["destination"] for row in policy["releases"]] == [
        hostile.replace("''", "'"),
        "connect:10.0.0.1:53",
        "accept:1",
        "accept:2",
    ]


def test_filters(log, read):
    def event(text, kind, uid, **detail):
        return {"kind": kind, "text": text, "detail": {"uid": uid, **detail}}

    log.note("a").add(
        event("b", pb.LOG_KIND_REFUSAL, 0, object_label={"secrecy": ["t"]}),
        event("c", pb.LOG_KIND_RELEASE, 7, subject_label={"integrity": ["t"]}),
        event("d", pb.LOG_KIND_CHANGE, 7) | {"label": {"secrecy": ["u"]}},
    ).note("e").export()
    for options, expected in {
        "": "abcde",
        "--kind=refusal --kind=change": "bd",
        "--user=root": "b",
        "--user=7": "cd",
        "--tag=t": "bc",
        "--tag=u --user=7": "d",
        "--since=2030-01-01T12:00:02Z": "bcde",
        "--since=99999d": "abcde",
        "-n0": "",
        "-n3": "cde",
        "-n9": "abcde",
        "-n1 --tag=t": "c",
    }.items():
        assert texts(read("--json", *options.split())) == list(expected), options


def test_a_hostile_name_stays_in_its_field(log, read):
    detail = {"uid": 7, "pid": 9, "command": b"\x1b[2J", "object": b'/a" user=root\n\\\0\xff'}
    log.add({"kind": pb.LOG_KIND_REFUSAL, "detail": detail}, {"kind": 99}, count=3).export()
    assert read().stdout.splitlines() == [
        r'2030-01-01T12:00:01Z refusal count=3 user=7 pid=9 command="\x1b[2J" '
        r'object="/a\" user=root\x0a\\\x00\xff"',
        "2030-01-01T12:00:01Z unknown count=3",
    ]


def test_only_the_monitors_blocks_are_shown(log, read):
    log.note("a", "b", owner=OLD_OWNER).note("forged", signer=STRANGER).note("c").export()
    result = read("--json")
    assert texts(result) == ["c"]
    assert "block 3: not signed by the monitor" in result.stderr
    assert "2 blocks could not be opened" in result.stderr
    assert texts(read("--json", "--old-key", "old")) == ["a", "b", "c"]


def test_each_fault_has_its_name_and_place(log, findings, read):
    whole = dict(log.note(*"abcdef").slots)
    rival = Log(log.folder).note(*"abcdef").slots
    edited = whole[2][:500] + bytes([whole[2][500] ^ 1]) + whole[2][501:]
    for slots, expected in (
        (whole | {2: edited}, [("edit", 3, 3)]),
        (whole | {1: whole[2], 2: whole[1]}, [("edit", 2, 3)]),
        (whole | {2: rival[2]}, [("edit", 3, 4)]),
        (rival, [("edit", 6, 6)]),
        ({n: whole[n] for n in (0, 3, 4, 5)}, [("gap", 2, 3)]),
        ({n: whole[n] for n in (1, 2, 3)}, [("gap", 1, 1), ("cut-off end", 5, 6)]),
        (whole | {5: whole[5][:100]}, [("cut-off end", 6, 6)]),
        ({}, [("cut-off end", 1, 6)]),
    ):
        log.slots = slots
        assert findings(log) == expected
    assert "cut-off end: blocks 1 to 6: missing" in read("--verify", status=1).stderr
    assert not (log.folder / "key.log").exists()
    log.slots = whole
    assert findings(log, status=0) == []


def test_the_head_must_be_the_monitors_and_fresh(log, read, citadel):
    log.note("a").export(log.head(STRANGER))
    assert "from another monitor" in read("--verify", status=1).stderr
    log.export(bytes(MONITOR.verify_key) + log.head(STRANGER)[32:])
    assert "signature is not the monitor's" in read("--verify", status=1).stderr
    log.export()
    assert "another nonce" in read("--verify", "--nonce", "b2" * 32, status=1).stderr
    assert "nothing shows that the export is recent" in read("--verify").stderr
    keyless = ("log", "--verify", "--from=export", "--nonce", NONCE)
    assert "give --monitor" in citadel(*keyless, status=1).stderr
    assert "The log is whole: block 1" in citadel(*keyless, "--monitor", link_key(MONITOR)).stdout


def test_a_log_may_only_grow_from_the_one_last_verified(log, findings):
    findings(log.note(*"abc"), status=0)
    remembered = f"citadel-log-head 1 {link_key(MONITOR)} 3 {log.hash.hex()}\n"
    assert findings(Log(log.folder).note(*"ab")) == [("rollback", 3, 3)]
    assert findings(Log(log.folder).note(*"abcd")) == [("fork", 3, 3)]
    assert (log.folder / "key.log").read_text() == remembered
    findings(log.note("d"), status=0)
    assert (log.folder / "key.log").read_text().split()[3] == "4"


def test_a_ring_that_has_gone_round(log, findings, read):
    for _ in range(LOG_BLOCKS + 2):
        log.add()
    head = log.note("a").head()
    log.note("b", "c")
    assert findings(log, head, status=0) == []
    assert texts(read("--json", "-n3")) == ["a", "b", "c"]

    # A later lap cannot stand in for a block in the middle, nor an earlier one for the last.
    before = dict(log.slots)
    log.note("d", "e")
    log.slots = before | {6: log.slots[6]}
    assert findings(log, head) == [("gap", 7, 7)]
    log.slots = before
    assert findings(log) == [("cut-off end", LOG_BLOCKS + 6, LOG_BLOCKS + 7)]
    (log.folder / "export").unlink()


def test_without_a_monitor_it_reads_but_cannot_verify(log, citadel):
    (log.folder / "log").write_bytes(log.note("a", "b").ring())
    local = ("log", "--key=key", "--state=.")
    assert texts(citadel(*local, "--json")) == ["a", "b"]
    assert "the end cannot be checked" in citadel(*local, "--verify", status=1).stderr
    other = citadel(*local, "--monitor", link_key(STRANGER), status=1)
    assert (other.stdout, "none of the log could be read" in other.stderr) == ("", True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"CITADELX", "is not from 'citadel log --export'"),
        (b"CITADELX\2" + bytes(99), "a format that this version cannot read"),
        (b"CITADELX\1" + bytes(35) + b"\xff" * 4000, "no whole head"),
    ],
    ids=["short", "newer", "long head"],
)
def test_a_bad_export(log, read, content, message):
    (log.folder / "export").write_bytes(content)
    assert message in read(status=1).stderr


def test_the_bytes_sent_are_shown(log, read):
    release = {"kind": pb.LOG_KIND_RELEASE, "detail": {"uid": 7, "destination": "host:example.com"}}
    log.add(release, {**release, "sent": 2**40}).export()
    assert [line.split(maxsplit=1)[1] for line in read().stdout.splitlines()] == [
        "release user=7 destination=host:example.com",
        f"release user=7 destination=host:example.com sent={2**40}",
    ]
    entries = map(json.loads, read("--json").stdout.splitlines())
    assert [entry["sent"] for entry in entries] == [None, 2**40]


def test_rows_for_sites_apply_and_one_for_hosts_is_commented_out(log, read, check):
    host = "INSERT INTO hosts (name, address) VALUES ('db.example.com', '10.0.0.7');"
    private = {"subject_label": {"secrecy": ["t"]}, "obstacles": [{"row": host}]}
    log.add(
        lacking("t", "host:example.com:22"),
        lacking("t", "GET https://example.com/it''s", kind=pb.LOG_KIND_REFUSAL),
        *({"kind": pb.LOG_KIND_REFUSAL, "detail": {**private, "uid": uid}} for uid in (7, 8)),
    ).export()
    text = read("--rows").stdout
    assert text.endswith(f"you know the service that is there.\n-- {host}\n")
    assert text.count(host) == 1
    assert [host in read("--rows", f"--tag={tag}").stdout for tag in "tu"] == [True, False]
    last = json.loads(read("--rows", "--json").stdout)["rows"][-1]
    assert (last["row"], last["tag"], last["commented_out"]) == (host, None, True)
    rows = json.loads(check(f"INSERT INTO tags (name) VALUES ('t'){text}", "--json").stdout)
    assert [row["destination"] for row in rows["releases"]] == [
        "host:example.com:22",
        "GET https://example.com/it's",
    ]
    assert rows["hosts"] == []
