# SPDX-License-Identifier: Apache-2.0
"""The store: restarts, secrecy, damage, and writes that fail."""

import itertools
import resource
import struct

import pytest
from link_messages import ALICE, ALLOW, READ, REFUSE, TAINT, WRITE, Rows, accept, pb, subject

FILES = ["key", "head.0", "head.1", "snapshot.0", "snapshot.1", "journal"]


def small_rows():
    rows = Rows().tags("medical", "finance", because="confidential-remark")
    rows.path("/srv/records", "medical").grant(ALICE, "finance", "add", automatic=True)
    return rows.release(ALICE, "medical", "accept:8443", program="/usr/sbin/nginx")


def pathless_rows():
    """Applied in one commit. With a `paths` row, a second notes that its files are labelled."""
    rows = small_rows()
    rows.policy.ClearField("paths")
    return rows


def large_rows():
    """Enough to have the journal compacted."""
    return small_rows().tags(*(f"t{n}" for n in range(300)), because="x" * 1000)


@pytest.fixture
def filled(kernel):
    """A store with a snapshot and several records, and a label from each."""
    kernel.apply(small_rows())
    kernel.labels = {"medical": kernel.label("medical")}
    kernel.apply(large_rows())
    kernel.apply(small_rows())
    kernel.labels["finance"] = kernel.label("finance")
    kernel.before = kernel.status()
    kernel.stop()
    assert [name for name in FILES if not kernel.store()[name]] == ["snapshot.0"]
    return kernel


def assert_intact(kernel):
    assert kernel.status() == kernel.before
    assert all(kernel.tags(label) == {tag} for tag, label in kernel.labels.items())


@pytest.mark.parametrize("rows", [small_rows, large_rows])
@pytest.mark.parametrize("reboot", [False, True])
def test_all_survives_a_kill(kernel, rows, reboot):
    kernel.apply(rows().setting("lease_seconds", "7"))
    nginx = kernel.named_file(pb.NAMED_FILE_KIND_PROGRAM, "/usr/sbin/nginx")
    asker = subject(kernel.label("medical"), program=nginx)
    tainted = kernel.ask(asker, READ, kernel.label("finance")).label

    def observe():
        version = kernel.status().store_version
        return kernel.key, kernel.epoch, kernel.named_files, kernel.download(), version

    before = observe()
    kernel.monitor.popen.kill()
    kernel.monitor.wait()
    if reboot:
        kernel.reboot()
    kernel.start()
    assert observe() == before
    assert kernel.renew().lease_ms == 7000
    assert kernel.label("medical", "finance") == tainted
    assert kernel.verdict(asker, WRITE, b"", accept(8443)) == ALLOW
    assert kernel.verdict(asker, WRITE, b"", accept(8080)) == REFUSE
    assert "repairing" not in kernel.monitor.log()


def test_nothing_is_readable(filled):
    everything = b"".join(path.read_bytes() for path in filled.state.iterdir())
    for word in [
        b"medical",
        b"records",
        b"sbin/nginx",
        b"accept:",
        b"remark",
        b"SQLite",
        b"xxxxxxxx",
    ]:
        assert word not in everything
    assert not any(label in everything for label in filled.labels.values())


def test_files_are_made_once_and_stay_small(kernel):
    def inodes():
        return {path.name: path.stat().st_ino for path in map(kernel.state.joinpath, FILES)}

    first, versions = inodes(), []
    for n in range(8):
        rows = pathless_rows().tags(*(f"t{i}" for i in range(300)), because=str(n) * 1000)
        versions.append(kernel.apply(rows).store_version)
    kernel.renew()
    assert versions == [*range(2, 10)]
    assert (inodes(), set(kernel.store())) == (first, set(FILES))
    assert sum(map(len, kernel.store().values())) < 600_000
    assert all(data.startswith(b"CITADELS\1\0\0\0") for data in kernel.store().values() if data)


def record_starts(journal):
    start = 0
    while start < len(journal):
        yield start
        start += 48 + sum(struct.unpack_from("<II", journal, start + 16)) + 16


def damages(data):
    """Flips in each field of each box, cuts at and within each, and removal."""
    yield None
    for start in record_starts(data):
        for offset in (0, 8, 12, 16, 19, 20, 22, 24, 48, 70):
            yield (
                data[: start + offset]
                + bytes([data[start + offset] ^ 1])
                + data[start + offset + 1 :]
            )
        yield data[:start]
        yield data[: start + 20]
    yield data[:-1]
    yield data[:-1] + bytes([data[-1] ^ 1])


def put(kernel, files):
    for name, data in files.items():
        (kernel.state / name).unlink(missing_ok=True)
        if data is not None:
            (kernel.state / name).write_bytes(data)


@pytest.mark.parametrize("name", ["snapshot.1", "journal"])
@pytest.mark.parametrize("reboot", [False, True])
def test_damage_is_refused_and_left_as_found(filled, name, reboot):
    good = filled.store()
    for damaged in damages(good[name]):
        put(filled, {name: damaged})
        if reboot:
            filled.reboot()
        message = filled.failed_start()
        assert f"{filled.state}/{name} " in message
        assert "restore" in message
        assert (filled.state / name).read_bytes() == (damaged or b"")
    put(filled, {name: good[name]})
    assert_intact(filled.start())


def test_a_damaged_key_waits_for_recovery(filled):
    for damaged in damages(filled.store()["key"]):
        put(filled, {"key": damaged})
        cause = filled.start_waiting().call_mailbox(status={}).waiting.cause
        assert f"{filled.state}/key " in cause
        assert "citadel recover" in cause
        assert filled.hand_over().code == pb.CODE_OK
        assert_intact(filled.resume())
        filled.stop()


@pytest.mark.parametrize("name", ["head.0", "head.1"])
def test_one_damaged_head_is_repaired(filled, name):
    good = filled.store()
    for damaged in damages(good[name]):
        put(filled, {**good, name: damaged})
        assert_intact(filled.start())
        assert f"repairing {filled.state}/{name}" in filled.monitor.log()
        assert "repairing" not in filled.restart().monitor.log()
        filled.stop()


@pytest.mark.parametrize("tail", [b"C", b"CITADELS" + bytes(100), b"\1" * 5000], ids=len)
def test_torn_tail_is_repaired(filled, tail):
    journal = filled.store()["journal"]
    put(filled, {"journal": journal + tail})
    assert_intact(filled.start())
    assert f"repairing {filled.state}/journal" in filled.monitor.log()
    assert filled.store()["journal"] == journal


def test_swapped_files(filled):
    good = filled.store()
    for one, other in itertools.combinations(FILES, 2):
        put(filled, {**good, one: good[other], other: good[one]})
        if {one, other} <= {"head.0", "head.1", "snapshot.0"}:
            assert_intact(filled.start())
            filled.stop()
        elif one == "key":
            assert "citadel recover" in filled.start_waiting().monitor.log()
            filled.stop()
        else:
            assert "restore" in filled.failed_start()


def test_swapped_records(filled):
    journal = filled.store()["journal"]
    _, second, *_ = record_starts(journal)
    put(filled, {"journal": journal[second:] + journal[:second]})
    assert "journal is missing, damaged" in filled.failed_start()


def test_older_and_forked_journals(filled):
    older = filled.store()
    filled.start().label("medical", "finance")
    filled.stop()
    fork = filled.store()["journal"]
    put(filled, older)
    filled.reboot().start().apply(small_rows())
    filled.stop()
    for journal in (older["journal"], fork):
        put(filled, {"journal": journal})
        assert "acknowledged" in filled.failed_start()


def test_an_older_or_forked_store_is_refused_within_a_boot(filled):
    older = filled.store()
    filled.start().label("medical", "finance")
    filled.stop()
    one_ahead = filled.store()
    filled.start().apply(pathless_rows())
    filled.stop()
    two_ahead = filled.store()
    put(filled, older)
    assert "older than the version" in filled.failed_start()
    assert filled.store() == older

    assert_intact(filled.reboot().start())
    status = filled.apply(pathless_rows())
    filled.stop()
    latest = filled.store()
    for fork in (one_ahead, two_ahead):
        put(filled, fork)
        assert "does not come from the version" in filled.failed_start()
    put(filled, latest)
    assert filled.start().status() == status


def test_the_kernel_knows_a_version_before_the_client_does(kernel):
    older = kernel.apply(small_rows()) and kernel.store()
    kernel.label("medical")
    kernel.monitor.popen.kill()
    kernel.monitor.wait()
    put(kernel, older)
    assert "older than" in kernel.failed_start()


@pytest.mark.parametrize("kept", ["key", "head.1", "snapshot.1", "journal"])
def test_remains_are_not_taken_for_a_first_start(filled, kept):
    put(filled, {name: None for name in FILES if name not in (kept, "key")})
    if kept == "key":
        assert "no store" in filled.failed_start()
    else:
        assert "restore" in filled.reboot().failed_start()


def test_another_stores_key_is_not_pinned(filled, new_kernel):
    put(filled, {"key": new_kernel("other").start().store()["key"]})
    assert "another store's" in filled.reboot().start_waiting().monitor.log()
    assert filled.key is None
    assert filled.hand_over().code == pb.CODE_OK
    assert_intact(filled.resume())


def test_newer_format(filled):
    heads = {name: filled.store()[name] for name in ("head.0", "head.1")}
    put(filled, {name: data[:8] + b"\5" + data[9:] for name, data in heads.items()})
    assert "has format 5" in filled.failed_start()


def test_full_disk_changes_nothing(filled):
    filled.start()
    medical, finance = filled.labels["medical"], filled.labels["finance"]
    before, pid = filled.store(), filled.monitor.popen.pid
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (len(before["journal"]) + 30, limits[1]))

    wider = small_rows().tags("new").setting("mode", "permissive")
    result = filled.apply_bundle(filled.bundle(wider))
    assert (result.code, "nothing was changed" in result.message) == (pb.CODE_FAILED, True)
    assert filled.change(subject(medical), add=["finance"])[1].code == pb.CODE_FAILED
    assert filled.change(subject(), add=["new"])[1].code == pb.CODE_NOT_FOUND
    status = filled.status()
    status.log_problem = ""
    assert status == filled.before
    answer = filled.ask(subject(medical), READ, finance)
    assert (answer.verdict, answer.label, answer.passing) == (REFUSE, b"", True)
    assert not filled.ask(subject(medical), WRITE).passing
    assert filled.verdict(subject(), READ, finance) == TAINT
    assert filled.store() == before
    assert filled.monitor.log().count(f"cannot write {filled.state}/journal") == 1

    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    label = filled.ask(subject(medical), READ, finance).label
    assert filled.restart().tags(label) == {"medical", "finance"}
