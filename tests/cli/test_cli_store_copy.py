# SPDX-License-Identifier: Apache-2.0
"""`citadel backup --store`, with a real monitor that goes on working on the host."""

import io
import itertools
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from kernel_end import Kernel
from link_messages import WRITE, Rows, pb, refusal, subject
from owner_end import LOG_BLOCKS

pytestmark = pytest.mark.usefixtures("without_citadel")

MEMBERS = ["head.0", "head.1", "snapshot.0", "snapshot.1", "journal", "log"]
COPY = ("backup", "--store", "--state", "state", "-o")


@pytest.fixture
def new_host(sanitized_dir, tmp_path):
    with ExitStack() as kernels:

        def make(state):
            kernels.callback(shutil.rmtree, tmp_path / state, ignore_errors=True)
            program = sanitized_dir / "bin/citadel-monitor"
            return kernels.enter_context(closing(Kernel(program, tmp_path / state)))

        yield make


@pytest.fixture
def host(new_host, tmp_path):
    made = new_host("state").start()
    (tmp_path / "key").write_text(f"citadel-owner-key 1 {bytes(made.owner).hex()}\n")
    return made


@pytest.fixture
def recovered(citadel, host, new_host, tmp_path):
    """A monitor on another machine, which the owner has given a copy."""

    def start(name):
        moved = new_host(f"{name}.state")
        moved.owner, moved.data_key = host.owner, host.data_key
        moved.state.mkdir()
        subprocess.run(["tar", "-xf", tmp_path / name, "-C", moved.state], check=True)
        (tmp_path / name).unlink()
        moved.start_waiting()
        citadel("recover", "--state", moved.state, "--key", "key")
        return moved.resume()

    return start


def assert_log_is_whole(moved):
    head, blocks = moved.flush_log(), moved.blocks()
    assert [b.number for b in blocks] == [*range(1, head.number + 1)][-LOG_BLOCKS:]
    assert all(after.previous == before.hash for before, after in itertools.pairwise(blocks))


def policy(number):
    """Two or three fill the journal, and so have it compacted."""
    return Rows().tags("a", *(f"t{i}" for i in range(100)), because=f"{number:04}" * 250)


def test_a_copy_is_small_and_has_no_key(citadel, host, recovered, tmp_path):
    host.apply(Rows().tags("confidential-tag"))
    label, before = host.label("confidential-tag"), host.status()
    with (tmp_path / "piped").open("wb") as piped:
        citadel(*COPY, "-", stdout=piped)
    data = (tmp_path / "piped").read_bytes()
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        assert [(member.name, member.mode) for member in tar] == [(n, 0o600) for n in MEMBERS]
    assert len(data) < 400_000
    assert host.data_key in (host.state / "key").read_bytes()
    assert not any(secret in data for secret in (host.data_key, b"confidential", label))

    moved = recovered("piped")
    assert (moved.key, moved.tags(label)) == (host.key, {"confidential-tag"})
    assert moved.status().store_version == before.store_version
    assert "repairing" not in moved.monitor.log()
    assert_log_is_whole(moved)


def test_only_a_copy_is_replaced(citadel, host, tmp_path):
    for _ in range(2):
        citadel(*COPY, "copy")
    key = (tmp_path / "key").read_text()
    assert "is not a copy of a store" in citadel(*COPY, "key", status=1).stderr
    assert (tmp_path / "key").read_text() == key
    assert "cannot write" in citadel(*COPY, "missing/copy", status=1).stderr
    with open("/dev/full", "wb") as full:
        assert "No space left" in citadel(*COPY, "-", stdout=full, status=1).stderr


def test_a_folder_with_no_store_gives_no_copy(citadel, tmp_path):
    assert "cannot read state: No such file" in citadel(*COPY, "copy", status=1).stderr
    (tmp_path / "state").mkdir()
    assert "there is no store in state" in citadel(*COPY, "copy", status=1).stderr
    (tmp_path / "state/journal").mkdir()
    assert "cannot read state/journal" in citadel(*COPY, "copy", status=1).stderr
    assert not (tmp_path / "copy").exists()


def flood(host, turn):
    """Each event fills a block of the log."""
    asker = subject(uid=100_000 + turn)
    details = (refusal(asker, WRITE, object=b"/" * 4090, pid=pid) for pid in range(12))
    host.report(*({"kind": pb.EVENT_KIND_REFUSAL, "count": 1, "details": d} for d in details))


@pytest.mark.parametrize(
    ("copies", "laps"),
    [
        (8, 0),
        pytest.param(60, 0, marks=pytest.mark.slow),
        pytest.param(4, 1, marks=pytest.mark.slow),
    ],
)
def test_copies_of_a_busy_store(citadel, host, recovered, copies, laps):
    """Each opens at a state that the store had, no older than when the copy was asked for."""
    history, turns = {}, itertools.count()
    while host.flush_log().number < laps * LOG_BLOCKS:
        flood(host, next(turns))

    def commit():
        turn = next(turns)
        status = host.apply(policy(turn))
        history[status.store_version] = status.policy_hash
        if laps or turn % 8 == 0:
            flood(host, turn)

    commit()
    with ThreadPoolExecutor(1) as pool:
        for number in range(copies):
            acknowledged, job = max(history), pool.submit(citadel, *COPY, f"copy-{number}")
            while not job.done():
                commit()
            job.result()
            moved = recovered(f"copy-{number}")
            status = moved.status()
            assert status.store_version >= acknowledged
            assert history[status.store_version] == status.policy_hash
            assert_log_is_whole(moved)
            moved.close()
            shutil.rmtree(moved.state)
    assert len(history) > copies
