# SPDX-License-Identifier: Apache-2.0
"""At no instant does a disk hold labelled bytes under a weaker label.

A guest gives files their labels in every way, and writes to them at once. The record of its disk
is then cut at seeded points, and each cut is recovered and searched on the host.
"""

import mmap
import os
import random
import time
from contextlib import closing, contextmanager
from itertools import count

import pytest
from file_calls import PAGE, Layers, get_xattr, map_page, open_error
from probes import AT_FDCWD
from recorded_disk import TOP, RecordedDisk
from sites import BOB, SECRET, TRUSTED, Site, row

pytestmark = pytest.mark.slow

CUTS = int(os.environ.get("CITADEL_CUTS", "24"))
SEED = int(os.environ.get("CITADEL_SEED", "1"))
# The features of the file system, and how it is mounted. It commits only when it is told to.
# fast_commit is left out, since e2fsck 1.47.0 fails to recover most such journals.
KINDS = {
    "ordered": ("has_journal", "commit=600"),
    "journalled": ("has_journal", "commit=600,data=journal"),
}
if "CITADEL_CUTS" not in os.environ:
    KINDS = {"ordered": KINDS["ordered"]}
PUBLIC, CLASSIFIED, FORGED = (word.ljust(PAGE, b".") for word in (b"open", b"hush", b"fake"))
MS_SYNC, AT_SYMLINK_FOLLOW, WAIT_WRITE_WAIT = 4, 0x400, 7
FIFREEZE, FITHAW, SHUTDOWN, WITHOUT_FLUSH = 0xC0045877, 0xC0045878, 0x8004587D, 2


def overwrite(job, path, data, how):
    """Gets the data to the disk, in place, and without the inode if it can."""
    fd = job.open(path, os.O_RDWR | (os.O_DIRECT if how == "direct" else 0))
    page = map_page(job, fd if how == "mmap" else -1, flags=mmap.MAP_SHARED)
    job.poke(page, data)
    if how == "mmap":
        job.call("msync", page, PAGE, MS_SYNC)
    else:
        job.call("write", fd, page, PAGE)
    if how == "range":
        job.call("sync_file_range", fd, 0, 0, WAIT_WRITE_WAIT)
    if how == "fdatasync":
        job.call("fdatasync", fd)
    job.call("munmap", page, PAGE)
    job.close(fd)


@contextmanager
def stalled_apply(site, first, status=0):
    """An apply that has labelled this file, and waits for a frozen file system."""
    rows = [row("paths", path=path, tag=SECRET) for path in (first, site.file())]
    srv = site.root.open("/srv")
    site.root.call("ioctl", srv, FIFREEZE, 0)
    try:
        command = site.guest.spawn(["citadel", "apply", "-"])
        command.write(site.policy(*rows))
        command.close_stdin()
        deadline = time.monotonic() + 120
        while site.root.label(first) != {SECRET}:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        yield
    finally:
        site.root.call("ioctl", srv, FITHAW, 0)
        site.root.close(srv)
    assert command.wait().status == status


class Workload:
    """Each method that is in WAYS gives files a label, and notes what must then hold."""

    def __init__(self, site, disk, rng):
        self.site, self.root, self.disk, self.rng = site, site.root, disk, rng
        self.job = site.process(SECRET)
        self.secret, self.trusted = (get_xattr(self.root, site.file(t)) for t in (SECRET, TRUSTED))
        # Each path on the disk, and the way that made it.
        self.paths = {}
        # (moment, path, xattr): the command had reported success by then.
        self.promises = []
        # Moments just after data that matters was written.
        self.moments = []
        self.way = None
        self._numbers = count()

    def name(self, inside=TOP):
        path = f"{inside}/n{next(self._numbers)}"
        self.paths[path] = self.way
        return path

    def file(self, inside=TOP, content=PUBLIC):
        path = self.name(inside)
        self.root.write_file(path, content)
        return path

    def directory(self, inside=TOP):
        path = self.name(inside)
        self.root.call("mkdir", path, 0o777)
        return path

    def sync(self):
        fd = self.root.open(TOP)
        self.root.call("syncfs", fd)
        self.root.close(fd)

    def promise(self, label, *paths):
        self.moments.append(self.disk.now())
        self.promises += [(self.disk.now(), path, label) for path in paths]

    def write(self, path, job=None, data=CLASSIFIED):
        how = self.rng.choice(("fdatasync", "direct", "mmap", "range"))
        overwrite(job or self.job, path, data, how)
        self.moments.append(self.disk.now())

    def label(self):
        path = self.file()
        self.sync()
        self.root.relabel(path, add=[SECRET])
        self.promise(self.secret, path)
        self.write(path)

    def label_tree(self):
        top = self.directory()
        paths = [self.file(top), self.file(self.directory(top))]
        self.sync()
        self.root.relabel(top, add=[SECRET], recursive=True)
        self.promise(self.secret, top, *paths)
        self.write(self.rng.choice(paths))

    def label_own_descriptor(self):
        path, writer = self.file(), self.site.process()
        self.sync()
        fd = writer.open(path, os.O_WRONLY)
        writer.relabel(fd, add=[SECRET])
        self.promise(self.secret, path)
        writer.change(add=[SECRET]).write(fd, CLASSIFIED)
        writer.call("sync_file_range", fd, 0, 0, WAIT_WRITE_WAIT)
        writer.close(fd)

    def apply_rows(self):
        paths = [self.file() for _ in range(3)]
        self.sync()
        self.site.apply(*(row("paths", path=path, tag=SECRET) for path in paths))
        self.promise(self.secret, *paths)
        self.write(self.rng.choice(paths))

    def during_apply(self):
        path = self.file()
        self.sync()
        with stalled_apply(self.site, path):
            self.write(path)
        self.promise(self.secret, path)

    def names_during_apply(self):
        top = self.directory()
        self.sync()
        with stalled_apply(self.site, top):
            fd = self.job.open(f"{top}/hush", os.O_WRONLY | os.O_CREAT)
            self.job.call("fdatasync", fd)
            self.job.close(fd)
            self.moments.append(self.disk.now())

    def repair(self):
        path = f"{TOP}/damaged"
        self.paths[path] = self.way
        self.site.guest.run(["citadel", "repair", "--secrecy", SECRET, path])
        self.promise(self.secret, path)

    def output(self):
        path = self.file(content=b"")
        self.sync()
        self.site.guest.run(
            ["citadel", "run", "--secrecy", SECRET, "--output", path, "echo", "hush"]
        )
        self.promise(self.secret, path)
        self.write(path)

    def creation(self):
        top = self.directory()
        self.root.relabel(top, add=[SECRET])
        path = self.name(top)
        self.job.write_file(path, CLASSIFIED)
        self.write(path)

    def tmpfile(self):
        top = self.directory()
        self.root.relabel(top, add=[SECRET])
        fd = self.job.open(top, os.O_TMPFILE | os.O_WRONLY)
        self.job.write(fd, CLASSIFIED)
        link = (AT_FDCWD, f"/proc/self/fd/{fd}", AT_FDCWD, self.name(top), AT_SYMLINK_FOLLOW)
        self.job.call("linkat", *link)
        self.job.call("fdatasync", fd)
        self.job.close(fd)
        self.moments.append(self.disk.now())

    def _layers(self):
        layers = Layers(*(self.directory() for _ in range(3)))
        name = os.path.basename(self.file(layers.lower))
        self.paths[f"{layers.upper}/{name}"] = self.way
        self.sync()
        return layers, name

    def copy_up(self):
        layers, name = self._layers()
        self.root.relabel(f"{layers.lower}/{name}", add=[SECRET])
        with layers.mounted(self.site) as merged:
            self.write(f"{merged}/{name}")

    def label_in_overlay(self):
        layers, name = self._layers()
        with layers.mounted(self.site) as merged:
            self.root.write_file(f"{merged}/{name}", PUBLIC, flags=0)
            self.sync()
            self.root.relabel(f"{merged}/{name}", add=[SECRET])
            self.promise(self.secret, f"{layers.upper}/{name}")
            self.write(f"{merged}/{name}")

    def _lower(self, wipe):
        path = self.file()
        self.root.relabel(path, add=[SECRET])
        self.sync()
        self.write(path)
        self.sync()
        wipe(path)
        self.root.relabel(path, remove=[SECRET])
        self.promise(b"", path)
        self._commit()

    def lower_overwritten(self):
        self._lower(lambda path: self.job.write_file(path, PUBLIC, flags=0))

    def lower_truncated(self):
        self._lower(lambda path: self.job.write_file(path, b"open", flags=os.O_TRUNC))

    def _commit(self):
        """Somebody else's fsync, which commits the journal and writes no other file's data."""
        fd = self.root.open(self.file())
        self.root.call("fsync", fd)
        self.root.close(fd)
        self.moments.append(self.disk.now())

    def add_integrity(self):
        path = self.file(content=FORGED)
        self.sync()
        self.root.write_file(path, PUBLIC, flags=0)
        self.root.relabel(path, add=[TRUSTED])
        self.promise(self.trusted, path)
        self._commit()

    def remove_integrity(self):
        path = self.file()
        self.root.relabel(path, add=[TRUSTED])
        self.sync()
        self.root.relabel(path, remove=[TRUSTED])
        self.promise(b"", path)
        self.write(path, self.root, FORGED)

    def faults(self, moment, found):
        for path, file in found.items():
            if "hush" in file.content and file.label != self.secret:
                yield f"{self.paths[path]}: a secret without its label"
            if "fake" in file.content and file.label == self.trusted:
                yield f"{self.paths[path]}: a forgery with an integrity tag"
        for made, path, label in self.promises:
            if made <= moment and (path not in found or found[path].label != label):
                yield f"{self.paths[path]}: a label was reported, and lost"


WAYS = [
    *("label", "label_tree", "label_own_descriptor", "apply_rows", "during_apply"),
    *("names_during_apply", "output", "creation", "tmpfile", "copy_up", "label_in_overlay"),
    *("lower_overwritten", "lower_truncated", "add_integrity", "remove_integrity"),
]


@contextmanager
def recorded_site(new_guest, folder, kind):
    features, options = KINDS[kind]
    disk = RecordedDisk(folder)
    disk.make(features, "write /dev/null damaged", "ea_set damaged security.citadel nonsense")
    with closing(new_guest(recorded_disk=disk.image)) as guest:
        site = Site(guest)
        site.root.call("mkdir", TOP, 0o777)
        site.root.call("mount", "/dev/vdc", TOP, "ext4", 0, f"{options},noinit_itable")
        yield site, disk


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_at_any_write_leaves_no_data_under_a_weaker_label(new_guest, tmp_path, kind):
    rng, cuts = random.Random(f"{SEED} {kind}"), -(-CUTS // len(KINDS))
    with recorded_site(new_guest, tmp_path, kind) as (site, disk):
        work = Workload(site, disk, rng)
        ways = ["repair", *WAYS * (1 + cuts // 150)]
        for work.way in rng.sample(ways, len(ways)):
            getattr(work, work.way)()
        work.sync()
        entries = disk.entries()

    # The likeliest moments, the end, and as many again as were asked for.
    moments = {*work.moments, entries[-1].end}
    moments |= {entry.end for entry in rng.sample(entries, min(cuts, len(entries)))}
    faults = {}
    for moment in sorted(moments):
        found = disk.cut([entry for entry in entries if entry.end <= moment], rng, [*work.paths])
        faults |= dict.fromkeys(work.faults(moment, found), moment)
    assert not faults, f"CITADEL_SEED={SEED}:\n" + "\n".join(faults)
    assert set(found) == set(work.paths)
    secrets = {work.paths[path] for path, file in found.items() if "hush" in file.content}
    assert secrets == {way for way in WAYS if "lower" not in way and "integrity" not in way}
    print(f"{len(moments)} cuts in {len(entries)} writes and flushes")


def test_flushes_do_not_grow_with_the_tree_and_a_failed_one_is_reported(new_guest, tmp_path):
    def flushes(files, label):
        top = site.directory(inside=TOP)
        site.guest.run(f"cd {top} && for i in $(seq {files}); do echo >$i; done")
        before = disk.flushes()
        label(top, files)
        return disk.flushes() - before

    def by_hand(top, files):
        assert site.root.relabel(top, add=[SECRET], recursive=True).changed == files + 1

    def by_rows(top, files):
        paths = (f"{top}/{i + 1}" for i in range(files))
        site.apply(*(row("paths", path=path, tag=SECRET) for path in paths))

    with recorded_site(new_guest, tmp_path, "ordered") as (site, disk):
        for label in (by_hand, by_rows):
            # A commit takes two. A sync makes at most two commits, and one more flush.
            for files in (3, 300):
                assert 1 <= flushes(files, label) <= 6

        with stalled_apply(site, site.file(inside=TOP), status=1):
            site.root.call("ioctl", site.root.open(TOP), SHUTDOWN, bytes([WITHOUT_FLUSH, 0, 0, 0]))
        assert "did not finish labelling" in site.guest.run(["citadel", "status"]).stdout


def test_a_label_outlasts_a_real_cut(new_guest):
    guest = new_guest()
    site = Site(guest)
    site.root.call("mount", None, "/srv", None, 32, "commit=600")  # MS_REMOUNT
    path = site.file(content=PUBLIC)
    guest.run(["sync"])
    guest.run(["citadel", "label", "--add", SECRET, path])
    overwrite(site.process(SECRET), path, CLASSIFIED, "fdatasync")
    unsynced = site.file()
    guest.power_off()
    guest.boot()
    site = Site(guest)
    assert open_error(site.root, unsynced) == "ENOENT", "the cut lost nothing"
    assert open_error(site.process(uid=BOB), path) == "EACCES"
    assert site.process(SECRET, uid=BOB).read_file(path, 4) == b"hush"
