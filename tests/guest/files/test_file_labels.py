# SPDX-License-Identifier: Apache-2.0
"""How files get their labels, keep them, and lose them."""

import errno
import mmap
import os

import pytest
from file_calls import (
    PAGE,
    XATTR,
    get_xattr,
    map_page,
    mounted,
    names,
    open_error,
    set_xattr,
)
from probes import AT_FDCWD, Buffer, Refused
from sites import ALICE, BOB, OTHER, SECRET, TRUSTED, release, row

RENAME_EXCHANGE, AT_SYMLINK_FOLLOW = 2, 0x400


@pytest.fixture(params=["ext4", "tmpfs"])
def top(request, site):
    """An unlabelled directory on each kind of file system."""
    if request.param == "ext4":
        yield site.directory()
    else:
        with mounted(site, "tmpfs") as path:
            yield path


def assert_refused(number, reason, probe, path, **change):
    before = probe.label(path)
    with pytest.raises(Refused, match=reason) as refusal:
        probe.relabel(path, **change)
    assert refusal.value.errno == number
    assert probe.label(path) == before


@pytest.mark.parametrize("call", ["rename", "link"])
def test_a_less_secret_file_cannot_be_put_in_a_labelled_directory(site, call):
    inside = site.directory(SECRET)
    site.apply(release("anywhere"))
    process = site.process(SECRET)
    for tags, error in (((), "EXDEV"), ((SECRET,), None)):
        assert process.error(call, site.file(*tags), f"{inside}/{site.unique()}") == error


def test_an_exchange_is_a_move_both_ways(site):
    outer = site.directory()
    inside = site.directory(inside=outer)
    held = site.file(SECRET, inside=inside)
    site.root.relabel(inside, add=[SECRET])
    site.apply(release(f"directory:{outer}"))
    process = site.process(SECRET)
    for tags, error in (((), "EXDEV"), ((SECRET,), None)):
        other = site.file(*tags, inside=outer)
        for one, two in ((held, other), (other, held)):
            arguments = (AT_FDCWD, one, AT_FDCWD, two, RENAME_EXCHANGE)
            assert process.error("renameat2", *arguments) == error


def test_an_unnamed_file_is_as_secret_as_its_maker(site):
    inside, public = site.directory(SECRET), site.directory()
    process = site.process(SECRET)
    assert open_error(process, public, os.O_TMPFILE | os.O_RDWR) == "EACCES"
    unnamed = f"/proc/self/fd/{process.open(inside, os.O_TMPFILE | os.O_RDWR)}"
    for directory, error in ((public, "EACCES"), (inside, None)):
        link = (AT_FDCWD, unnamed, AT_FDCWD, f"{directory}/named", AT_SYMLINK_FOLLOW)
        assert process.error("linkat", *link) == error
    assert process.label(f"{inside}/named") == {SECRET}


@pytest.mark.parametrize("kind", ["file", "directory"])
def test_what_a_paths_row_names_stays_where_it_is(site, kind):
    make, remove = (site.file, "unlink") if kind == "file" else (site.directory, "rmdir")
    pinned, other, root = make(), make(), site.root
    site.apply(row("paths", path=pinned, tag=SECRET))
    assert root.label(pinned) == {SECRET}
    assert root.error("rename", pinned, f"{pinned}.moved") == "EACCES"
    assert root.error("rename", other, pinned) == "EACCES"
    assert root.error("renameat2", AT_FDCWD, other, AT_FDCWD, pinned, RENAME_EXCHANGE) == "EACCES"
    assert root.error(remove, pinned) == "EACCES"
    site.apply()
    root.call("rename", pinned, f"{pinned}.moved")
    assert root.label(f"{pinned}.moved") == {SECRET}
    root.call(remove, f"{pinned}.moved")


def test_what_is_below_a_paths_row_is_not_pinned(site):
    pinned = site.directory()
    inner = site.file(inside=pinned)
    site.apply(row("paths", path=pinned, tag=SECRET))
    process = site.process(SECRET)
    process.call("rename", inner, f"{inner}.moved")
    assert process.label(f"{inner}.moved") == {SECRET}


@pytest.mark.parametrize("flags", [os.O_RDONLY, os.O_WRONLY, os.O_RDWR])
def test_an_open_file_cannot_be_relabelled(site, top, flags):
    path, holder = site.file(inside=top), site.process()
    holder.open(path, os.O_PATH)
    fd = holder.open(path, flags)
    assert_refused(errno.EBUSY, "open or mapped", site.root, path, add=[SECRET])
    holder.close(fd)
    assert site.root.relabel(path, add=[SECRET]).changed == 1


@pytest.mark.parametrize("flags", [mmap.MAP_SHARED, mmap.MAP_PRIVATE])
def test_a_mapped_file_cannot_be_relabelled(site, top, flags):
    path, holder = site.file(content=b"page", inside=top), site.process()
    fd = holder.open(path)
    page = map_page(holder, fd, mmap.PROT_READ, flags)
    holder.close(fd)
    assert_refused(errno.EBUSY, "open or mapped", site.root, path, add=[SECRET])
    holder.call("munmap", page, PAGE)
    assert site.root.relabel(path, add=[SECRET]).changed == 1


def test_a_file_cannot_be_relabelled_under_its_relabellers_own_mapping(site, top):
    process = site.process()
    fd = process.open(site.file(content=b"page", inside=top))
    page = map_page(process, fd, mmap.PROT_READ)
    assert_refused(errno.EBUSY, "open or mapped", process, fd, add=[SECRET])
    process.call("munmap", page, PAGE)
    assert process.relabel(fd, add=[SECRET]).changed == 1


def test_setting_the_label_that_an_open_file_has_succeeds(site):
    path = site.file(SECRET)
    site.process(SECRET).open(path)
    assert site.root.relabel(path, add=[SECRET]).unchanged == 1


def test_a_pipe_never_yields_what_is_written_after_a_relabel(site, top):
    path, reader = site.file(content=b"first", inside=top), site.process()
    (outlet, inlet), fd = reader.pipe(), reader.open(path)
    for _ in range(2):
        reader.call("splice", fd, Buffer(8), inlet, None, 5, 0)
    reader.close(fd)
    site.root.write_file(path, b"later", flags=0)
    assert reader.read(outlet, 5) == b"later"
    try:
        site.root.relabel(path, add=[SECRET])
    except Refused:
        assert_refused(errno.EBUSY, "still in a pipe", site.root, path, add=[SECRET])
    else:
        site.process(SECRET).write_file(path, b"hush!", flags=0)
    assert reader.read(outlet, 5) == b"later"
    site.root.relabel(path, add=[SECRET])
    assert site.root.label(path) == {SECRET}


def test_only_the_owner_relabels_a_file(site):
    path = site.file()
    site.root.call("chown", path, ALICE, ALICE)
    assert_refused(errno.EPERM, "only its owner", site.process(uid=BOB), path, add=[SECRET])
    assert site.process(uid=ALICE).relabel(path, add=[SECRET]).changed == 1


def test_relabelling_needs_the_privilege_even_for_root(site):
    path = site.file(SECRET)
    site.apply("DELETE FROM grants WHERE privilege = 'remove';")
    assert_refused(0, "no row of grants", site.root, path, remove=[SECRET])
    site.apply()
    assert site.root.relabel(path, remove=[SECRET]).changed == 1


def test_a_tree_is_relabelled_but_for_what_is_busy_or_outside(site, top):
    tree, outside = site.directory(inside=top), site.file(inside=top)
    inner = site.directory(inside=tree)
    # More names than the kernel reads at once.
    plain = [f"{inner}/{number:0200}" for number in range(12)]
    for path in plain:
        site.root.write_file(path, b"")
    site.root.call("symlink", outside, f"{tree}/link")
    site.file(SECRET, inside=inner)
    busy, holder = site.file(inside=tree), site.process()
    fd = holder.open(busy)

    counts = site.root.relabel(tree, add=[SECRET], recursive=True)
    assert (counts.changed, counts.unchanged, counts.busy, counts.failed) == (15, 1, 1, 0)
    viewer = site.process(SECRET)
    assert all(viewer.label(path) == {SECRET} for path in (tree, inner, f"{tree}/link", *plain))
    assert viewer.label(busy) == viewer.label(outside) == set()

    holder.close(fd)
    assert site.root.relabel(tree, add=[SECRET], recursive=True).changed == 1
    assert site.root.relabel(tree, remove=[SECRET], recursive=True).changed == 17
    assert b"link" in names(site.root, tree)


def test_a_tree_is_relabelled_but_for_what_others_own(site):
    tree = site.directory()
    own, foreign = site.file(inside=tree), site.file(inside=tree)
    for path in (tree, own):
        site.root.call("chown", path, ALICE, ALICE)
    counts = site.process(uid=ALICE).relabel(tree, add=[SECRET], recursive=True)
    assert (counts.changed, counts.failed) == (2, 1)
    viewer = site.process(SECRET)
    assert (viewer.label(own), viewer.label(foreign)) == ({SECRET}, set())


@pytest.mark.parametrize("uid", [ALICE, 0])
@pytest.mark.parametrize("tag", [SECRET, TRUSTED])
def test_the_xattr_can_be_set_only_to_what_it_is(site, top, tag, uid):
    labelled, plain = site.file(inside=top), site.file(inside=top)
    for path in (labelled, plain):
        site.root.call("chown", path, uid, uid)
    site.root.relabel(labelled, add=[tag])
    same, other = get_xattr(site.root, labelled), get_xattr(site.root, site.file(OTHER))
    for process in (site.process(uid=uid), site.process(tag, uid=uid)):
        for value in (other, b"", same[:-1], same + b"\0"):
            assert set_xattr(process, labelled, value) == "EPERM"
        assert process.error("removexattr", labelled, XATTR) == "EPERM"
        assert set_xattr(process, plain, same) == "EPERM"
    assert set_xattr(process, labelled, same) is None
    assert (site.root.label(labelled), site.root.label(plain)) == ({tag}, set())


def test_a_label_survives_renaming_linking_remounting_and_eviction(site, top):
    root, path = site.root, site.file(SECRET, content=b"secret", inside=top)
    made = f"{site.directory(SECRET, inside=top)}/made"
    site.process(SECRET).write_file(made, b"secret")
    root.call("rename", path, f"{top}/renamed")
    root.call("link", f"{top}/renamed", f"{top}/linked")
    site.guest.run(f"mount -o remount $(stat -c %m {top})")
    root.call("sync")
    root.write_file("/proc/sys/vm/drop_caches", b"2", flags=0)
    for name in (f"{top}/renamed", f"{top}/linked", made):
        assert open_error(root, name) == "EACCES"
        assert site.process(SECRET).read_file(name) == b"secret"


def test_a_file_system_without_xattrs_cannot_be_labelled(site):
    with mounted(site, "ramfs") as path:
        assert_refused(errno.EOPNOTSUPP, "cannot keep a label", site.root, path, add=[SECRET])
    with mounted(site, "tmpfs") as path:
        assert site.root.relabel(path, add=[SECRET]).changed == 1
