# SPDX-License-Identifier: Apache-2.0
"""Overlayfs, which reads and writes its layers with its mounter's credentials."""

import errno
import mmap
import os

import pytest
from file_calls import Layers, map_page, mounted, names, open_as, open_error
from probes import Refused
from sites import SECRET, TRUSTED, release

FICLONE = 0x40049409


@pytest.fixture
def layers(site):
    return Layers.make(site)


def populate(site, layer, *tags):
    """Make d/held in a layer, both with these tags."""
    site.root.call("mkdir", f"{layer}/d", 0o777)
    site.root.write_file(f"{layer}/d/held", b"content")
    if tags:
        site.root.relabel(f"{layer}/d", add=tags, recursive=True)


@pytest.mark.parametrize("tag", [SECRET, TRUSTED])
@pytest.mark.parametrize("call", [("open", os.O_WRONLY), ("chmod", 0o767), ("truncate", 7)])
def test_a_copy_up_keeps_the_label(site, layers, call, tag):
    populate(site, layers.lower)
    site.root.relabel(f"{layers.lower}/d/held", add=[tag])
    with layers.mounted(site) as merged:
        process = site.process(tag)
        process.call(call[0], f"{merged}/d/held", call[1])
        for top in (merged, layers.upper):
            assert process.read_file(f"{top}/d/held") == b"content"
            assert site.root.label(f"{top}/d/held") == {tag}
            assert site.root.label(f"{top}/d") == set()


@pytest.mark.parametrize("call", ["rename", "link"])
def test_an_unlabelled_process_gets_no_unlabelled_copy(site, layers, call):
    populate(site, layers.lower)
    site.root.write_file(f"{layers.lower}/d/public", b"content")
    site.root.relabel(f"{layers.lower}/d/held", add=[SECRET])
    with layers.mounted(site) as merged:
        site.root.call(call, f"{merged}/d/public", f"{merged}/public")
        assert site.root.read_file(f"{layers.upper}/public") == b"content"
        site.root.error(call, f"{merged}/d/held", f"{merged}/copy")
        copies = (
            f"find {layers.upper} {layers.work} {merged} -type f ! -name public -exec cat {{}} +"
        )
        assert site.guest.run(copies, check=False).stdout == ""


def test_a_whiteout_is_a_write_to_its_directory(site, layers):
    populate(site, layers.lower, SECRET)
    site.root.write_file(f"{layers.lower}/public", b"")
    with layers.mounted(site) as merged:
        process = site.process(SECRET)
        assert process.error("unlink", f"{merged}/public") == "EACCES"
        assert b"public" not in names(site.root, layers.upper)
        process.call("unlink", f"{merged}/d/held")
        assert b"held" not in names(process, f"{merged}/d")
        assert b"held" in names(process, f"{layers.upper}/d")
        assert open_error(site.root, f"{layers.upper}/d") == "EACCES"

        process.write_file(f"{merged}/d/held", b"again")
        assert process.label(f"{layers.upper}/d/held") == {SECRET}
        # Overlayfs makes its whiteouts as links to one, which must not have become secret.
        site.root.call("unlink", f"{merged}/public")
        assert b"public" not in names(site.root, merged)


def test_an_upper_layer_without_xattrs_takes_nothing_labelled(site):
    with mounted(site, "ramfs") as ramfs:
        layers = Layers.make(site, upper_inside=ramfs)
        populate(site, layers.lower, SECRET)
        secret, public = (
            os.path.basename(site.file(*tags, content=b"content", inside=layers.lower))
            for tags in ([SECRET], [])
        )
        with layers.mounted(site) as merged:
            process = site.process(SECRET)
            assert open_error(site.root, f"{merged}/{public}", os.O_WRONLY) is None
            assert open_error(process, f"{merged}/{secret}", os.O_WRONLY) == "EACCES"
            assert open_error(process, f"{merged}/d/new", os.O_WRONLY | os.O_CREAT) == "EACCES"
            assert process.read_file(f"{merged}/{secret}") == b"content"
            found = site.guest.run(f"find {layers.upper} {layers.work}/work -mindepth 1").stdout
            assert found.split() == [f"{layers.upper}/{public}"]


def test_a_release_covers_a_directory_in_an_overlay(site, layers):
    populate(site, layers.lower)
    with layers.mounted(site) as merged:
        site.apply(release(f"directory:{merged}/d"))
        process = site.process(SECRET)
        for name in ("new", "held"):
            process.write_file(f"{merged}/d/{name}", b"total")
            for top in (merged, layers.upper):
                assert site.root.read_file(f"{top}/d/{name}") == b"total"
        for path in (f"{merged}/outside", f"{layers.lower}/d/direct"):
            assert open_error(process, path, os.O_WRONLY | os.O_CREAT) == "EACCES"


@pytest.mark.parametrize("seen_before", [False, True])
@pytest.mark.parametrize("use", ["list", "look up"])
def test_a_merged_directory_does_not_show_a_labelled_lower_one(site, layers, use, seen_before):
    def sees(process):
        try:
            if use == "list":
                return b"held" in names(process, f"{merged}/d")
            return process.open(f"{merged}/d/held", os.O_PATH) >= 0
        except PermissionError:
            return False

    populate(site, layers.lower, SECRET)
    site.root.call("mkdir", f"{layers.upper}/d", 0o777)
    with layers.mounted(site) as merged:
        if seen_before:
            # Whatever this process is told, the kernel may cache.
            sees(site.process(SECRET))
        assert not sees(site.process())
        site.root.relabel(f"{merged}/d", add=[SECRET])
        assert sees(site.process(SECRET))


def test_a_layer_labelled_behind_the_overlays_back_is_not_read(site, layers):
    populate(site, layers.lower)
    with layers.mounted(site) as merged:
        assert site.root.read_file(f"{merged}/d/held") == b"content"
        site.root.relabel(f"{layers.lower}/d/held", add=[SECRET])
        assert open_error(site.root, f"{merged}/d/held") == "EACCES"


def test_relabelling_in_an_overlay_reaches_the_upper_layer(site, layers):
    with layers.mounted(site) as merged:
        path, holder = site.file(content=b"content", inside=merged), site.process()
        fd = holder.open(path)
        page = map_page(holder, fd, mmap.PROT_READ)
        holder.close(fd)
        with pytest.raises(Refused, match="open or mapped"):
            site.root.relabel(path, add=[SECRET])
        holder.call("munmap", page, 1)
        site.root.relabel(path, add=[SECRET])
        assert open_error(site.root, path.replace(merged, layers.upper)) == "EACCES"


def test_a_reflink_is_judged_at_both_ends(site, layers):
    """Overlayfs takes the call, which then gets as far as ext4, where there are no reflinks."""
    allowed = errno.errorcode[errno.EOPNOTSUPP]
    with layers.mounted(site) as merged:
        process = site.process()
        paths = [site.file(*tags, content=b"content", inside=merged) for tags in ([], [], [SECRET])]
        public, other = (process.open(path, os.O_RDWR) for path in paths[:2])
        secret = open_as(process, [SECRET], paths[2])
        assert process.error("ioctl", public, FICLONE, other) == allowed
        assert process.error("ioctl", public, FICLONE, secret) == "EACCES"
        process.change(add=[SECRET])
        assert process.error("ioctl", public, FICLONE, secret) == "EACCES"
        assert process.error("ioctl", secret, FICLONE, public) == allowed
