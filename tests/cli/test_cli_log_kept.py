# SPDX-License-Identifier: Apache-2.0
"""`log` on what a real monitor writes on the host: floods that lap the ring, and older formats.

CITADEL_LOG_LAPS is how often a flood goes round.
"""

import json
import os
import shutil
import struct
from functools import partial

import pytest
from kernel_end import Kernel
from link_messages import ALICE, BOB, WRITE, Rows, accept, pb, refusal, subject
from nacl.signing import SigningKey
from owner_end import BLOCK_SIZE, LOG_BLOCKS, link_key

pytestmark = pytest.mark.usefixtures("without_citadel")

LAPS = int(os.environ.get("CITADEL_LOG_LAPS", "1"))
OWNER, DATA_KEY = SigningKey(b"\1" * 32), b"\2" * 32
ROWS = Rows().tags("a").grant("anyone", "a", "remove").release("anyone", "a", "accept:1")


@pytest.fixture
def kernel(build_dir, tmp_path):
    made = Kernel(build_dir / "bin/citadel-monitor", tmp_path / "state")
    made.owner, made.data_key = OWNER, DATA_KEY
    yield made
    made.close()
    for large in ("state/log", "export"):
        (tmp_path / large).unlink(missing_ok=True)


@pytest.fixture
def read(citadel, tmp_path):
    (tmp_path / "key").touch(0o600)
    (tmp_path / "key").write_text(f"citadel-owner-key 1 {bytes(OWNER).hex()}\n")
    return partial(citadel, "log", "--key=key", "--monitor", link_key(DATA_KEY).hex())


def export(kernel):
    """As docs/log.md has it. Returns the last block's number."""
    last, end = kernel.flush_log().number, kernel.call(log={}).log
    header = b"CITADELX\1\0\0\0" + end.signer + struct.pack("<I", len(end.head)) + end.head
    (kernel.state.parent / "export").write_bytes(header + (kernel.state / "log").read_bytes())
    return last


def entries(read, *options):
    result = read("--from=export", "--json", *options)
    assert not result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def refused(asker, path, pid=7):
    facts = refusal(asker, WRITE, b"", accept(2), object=path, pid=pid)
    return pb.Event(kind=pb.EVENT_KIND_REFUSAL, details=facts, count=1)


def flood(kernel, blocks):
    """By bob, under ever new subordinate ids. Each event fills a block."""
    end = kernel.flush_log().number + blocks
    while (last := kernel.flush_log().number) < end:
        for uid in range(100_000 + 4 * last, 100_004 + 4 * last):
            asker = subject(uid=uid, account=BOB)
            kernel.report(*(refused(asker, b"/" * 4090, pid) for pid in range(12)))


def test_a_flood_pushes_out_only_its_own_refusals(kernel, read):
    kernel.start().apply(ROWS)
    label, bob = kernel.label("a"), subject(uid=BOB)
    # Between bob's, so that the two share blocks.
    for number in range(20):
        kernel.report(refused(subject(label), b"/%d" % number), refused(bob, b"/" * 3000, number))
    assert kernel.verdict(subject(label, BOB), WRITE, b"", accept(1))
    assert kernel.relabel(bob, label, remove=["a"])[0].granted
    names = [f"/{number}" for number in range(100)]
    for name in names:
        assert kernel.publish(bob, label, name.encode())[0].granted
    for _ in range(2 * LAPS):
        flood(kernel, LOG_BLOCKS // 2)
        kernel.restart()
    kernel.publish(bob, label, b"/last")
    export(kernel)

    found = entries(read, *(f"--kind={k}" for k in ("policy", "release", "removal", "publish")))
    assert [entry["kind"] for entry in found[:3]] == ["policy", "release", "removal"]
    assert [entry["object"] for entry in found[3:]] == [*names, "/last"]
    assert [entry["object"] for entry in entries(read, f"--user={ALICE}", "-n19")] == names[1:20]
    report = json.loads(read("--from=export", "--verify", "--json").stdout)
    assert (report["first"] > found[-2]["block"], report["losses"]) == (True, 0)


def test_publications_are_refused_rather_than_pushed_out(kernel, read):
    kernel.start().apply(ROWS)
    label, bob, names = kernel.label("a"), subject(uid=BOB), []
    assert kernel.publish(subject(), label, b"/first")[0].granted
    while not (result := kernel.publish(bob, label, name := b"/%04000d" % len(names))[1]).code:
        names.append(name.decode())
        assert len(names) < LOG_BLOCKS
    assert (result.code, "citadel log --export" in result.message) == (pb.CODE_LIMIT, True)
    assert "--export" in kernel.status().log_problem
    assert kernel.publish(subject(), label, b"/second")[0].granted
    # An export that began before the flood may have missed what was carried while it was copied.
    began = kernel.flush_log().number
    flood(kernel, LOG_BLOCKS)
    kernel.call(log={"exported": began})
    assert not kernel.restart().publish(subject(uid=5, account=BOB), label)[0].granted

    last = export(kernel)
    found = [entry["object"] for entry in entries(read, "--kind=publish")]
    assert found == ["/first", *names, "/second"]
    assert kernel.call(log={"exported": last}, admin=False).code == pb.CODE_REFUSED
    kernel.call(log={"exported": last})
    assert kernel.restart().publish(bob, label)[0].granted
    assert not kernel.status().log_problem


def test_filling_anothers_blocks_of_publications_uses_up_only_ones_own_share(kernel):
    kernel.start().apply(ROWS)
    label, bob = kernel.label("a"), subject(uid=BOB)
    for number in range(LOG_BLOCKS):
        assert kernel.publish(subject(), label)[0].granted
        if result := kernel.publish(bob, label, b"/%04000d" % number)[1].code:
            break
    assert result == pb.CODE_LIMIT
    assert kernel.restart().publish(subject(), label)[0].granted
    assert not kernel.publish(bob, label)[0].granted


def test_verify_says_that_events_were_lost(kernel, read):
    export(kernel.start().restart())
    assert "lost" not in read("--from=export", "--verify").stdout
    kernel.monitor.popen.kill()
    kernel.monitor.wait()
    export(kernel.start())
    assert "But events were lost" in read("--from=export", "--verify").stdout
    assert json.loads(read("--from=export", "--verify", "--json").stdout)["losses"] == 1


def test_a_flood_does_not_push_out_the_word_that_events_were_lost(kernel, read):
    kernel.start().flush_log()
    log, aside = kernel.state / "log", kernel.state / "aside"
    log.rename(aside)
    log.mkdir()
    for pid in range(200):
        kernel.report(refused(subject(uid=BOB), b"/" * 4090, pid))
    kernel.status()
    log.rmdir()
    aside.rename(log)
    lost_by = kernel.flush_log().number
    flood(kernel, LOG_BLOCKS)
    export(kernel)
    report = json.loads(read("--from=export", "--verify", "--json").stdout)
    assert (report["first"] > lost_by, report["losses"] > 0) == (True, True)


def test_a_power_cut_in_a_batch_of_blocks_does_not_look_like_tampering(kernel, read):
    def slot(number):
        start = (number - 1) % LOG_BLOCKS * BLOCK_SIZE
        return slice(start, start + BLOCK_SIZE)

    flood(kernel.start(), LOG_BLOCKS)
    kernel.stop()
    shutil.copytree(kernel.state, before := kernel.state.with_name("before"))
    disk = bytearray((before / "log").read_bytes())
    flood(kernel.start(), 20)
    last = kernel.flush_log().number
    kernel.stop()
    # Of the last blocks, the disk got one whole and half of another.
    written = (kernel.state / "log").read_bytes()
    disk[slot(last - 5)] = written[slot(last - 5)]
    half = slice(slot(last).start + BLOCK_SIZE // 2, slot(last).stop)
    disk[half] = written[half]
    shutil.rmtree(kernel.state)
    before.rename(kernel.state)
    (kernel.state / "log").write_bytes(disk)

    export(kernel.reboot().start())
    assert "But events were lost" in read("--from=export", "--verify").stdout


def test_the_first_releases_log_and_export(kernel, read, checkout, tmp_path):
    """The archive holds what version 0.1's monitor wrote, with the keys above."""
    shutil.unpack_archive(checkout / "tests/monitor/first-release.tar.gz", tmp_path)
    old = entries(read)
    assert [e["kind"] for e in old] == ["monitor", "policy", "refusal", "release", "publish"]
    assert "'accept:2'" in read("--from=export", "--rows").stdout
    assert "The log is whole" in read("--from=export", "--verify").stdout
    export(kernel.start())
    assert entries(read)[: len(old)] == old
    assert "The log is whole" in read("--from=export", "--verify").stdout
