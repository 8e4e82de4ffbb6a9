# SPDX-License-Identifier: Apache-2.0
"""The store and the log against a real kernel: a power cut, a rollback and a flood."""

import os
import signal
from itertools import combinations

import pytest
from library_calls import create, grant, kernel_status, log_entries, outcome
from link_messages import pb
from probes import Buffer
from sites import ALICE, BOB, SECRET, Site, row
from tasks import error_of, start_request, wait_for_state

STATE = "/var/lib/citadel"
TAGS = [f"t{number}" for number in range(10)]
ROWS = (
    *(row("tags", name=name) for name in (*TAGS, "made/*")),
    *(grant("anyone", tag, "add") for tag in TAGS),
    grant("anyone", "made/*", "create"),
)
MAX_USER_EVENTS = 64
FILES, WORKERS = 16, 4


def made_tags(site):
    _, result = site.root.request(pb.ACTION_CALL, pb.Call(list=pb.ListCall()))
    return [tag.name for tag in result.tags.tags]


def label_until_the_power_fails(site):
    """Returns the new label meant for each file, and the files that were synced with theirs."""
    labels = combinations(TAGS, 4)
    meant = {site.file(): next(labels) for _ in range(FILES * WORKERS)}
    workers, syncer = [site.process() for _ in range(WORKERS)], site.process()
    devices = [worker.open("/dev/citadel", os.O_RDWR) for worker in workers]
    # The store is on another disk, which nothing here syncs.
    disk = syncer.open("/srv")
    syncer.call("syncfs", disk)
    paths, done, synced = [*meant], [], []
    while True:
        batch = [paths.pop() for _ in workers]
        fds = [worker.open(path, os.O_PATH) for worker, path in zip(workers, batch, strict=True)]
        for worker, device, path, fd in zip(workers, devices, batch, fds, strict=True):
            call = pb.Call(change=pb.ChangeCall(add=meant[path]))
            start_request(worker, device, pb.ACTION_RELABEL, call, fd=fd)
        workers[0].finish()
        syncer.call("syncfs", disk)
        synced = [*done, batch[0]]
        if not paths:
            syncer.start("syncfs", disk)
            site.guest.power_off()
            return meant, synced
        for worker in workers[1:]:
            worker.finish()
        done += batch


@pytest.fixture(scope="module")
def own_guest(new_module_guest):
    return new_module_guest()


def test_a_power_cut_leaves_no_file_with_an_unknown_label(own_guest):
    site = Site(own_guest)
    site.apply(*ROWS)
    meant, synced = label_until_the_power_fails(site)
    own_guest.boot()
    root = Site(own_guest).root
    # An unknown label cannot be described.
    found = {path: root.label(path) for path in meant}
    assert all(found[path] in (set(), {*meant[path]}) for path in meant)
    assert all(found[path] for path in synced)


def test_an_older_store_is_refused_until_the_next_boot(own_guest):
    guest, site = own_guest, Site(own_guest)

    def restore(name):
        guest.monitor.stop()
        guest.run(f"cp -a /srv/{name}/. {STATE}")

    site.apply(*ROWS)
    create(site.root, "made/first")
    guest.run(f"monitorctl stop && cp -a {STATE} /srv/older && monitorctl start")
    create(site.root, "made/second")
    guest.run(f"monitorctl stop && cp -a {STATE} /srv/newer")

    restore("older")
    refusal = guest.run("monitorctl start", check=False)
    assert refusal.status == 1
    assert "older than" in refusal.stderr
    assert not kernel_status(site).connected
    assert outcome(made_tags, site) != "allowed"
    restore("newer")
    guest.monitor.start()
    assert made_tags(site) == ["made/first", "made/second"]

    restore("older")
    guest.reboot()
    assert made_tags(Site(guest)) == ["made/first"]


def test_a_flood_of_refusals_is_bounded_and_hides_nobody_elses(site):
    directory, flood = site.directory(), 3 * MAX_USER_EVENTS
    paths = [site.file(inside=directory) for _ in range(flood + 1)]
    alice, bob = (site.process(SECRET, uid=uid) for uid in (ALICE, BOB))
    monitor = site.guest.monitor.pid()
    # The verdicts are then cached, and the lease is fresh.
    site.apply(row("settings", name="lease_seconds", value=600))
    for probe in (alice, bob):
        assert error_of(probe.open, site.file(), os.O_WRONLY) == "EACCES"
        probe.call("stat", paths[0], Buffer(256))
    last_block = log_entries(site, "-n", "1")[0]["block"]

    # A monitor that is stopped stands for one that cannot keep up.
    site.root.call("kill", monitor, signal.SIGSTOP)
    try:
        wait_for_state(site.root, monitor, "T")
        for probe, path in zip([alice] * flood + [bob], paths, strict=True):
            assert error_of(probe.open, path, os.O_WRONLY) == "EACCES"
    finally:
        site.root.call("kill", monitor, signal.SIGCONT)

    entries = [entry for entry in log_entries(site, "-n", "200") if entry["block"] > last_block]
    refused = [(entry["uid"], entry["object"]) for entry in entries if entry["kind"] == "refusal"]
    assert refused == [*((ALICE, path) for path in paths[:MAX_USER_EVENTS]), (BOB, paths[-1])]
    dropped = [entry["count"] for entry in entries if entry["kind"] == "dropped"]
    assert sum(dropped) == flood - MAX_USER_EVENTS
