# SPDX-License-Identifier: Apache-2.0
"""The cached source tree, made from a tarball of a few files."""

import io
import os
import tarfile

import pytest

from citadel_vm import kernel
from citadel_vm.host import Error
from citadel_vm.kernel_tree import Sources, Tree


def change(name, old, new):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


class Project:
    def __init__(self, folder):
        self.tarball = folder / "linux.tar.xz"
        self.patches = folder / "patches"
        self.lsm = folder / "lsm"
        self.tree = Tree(folder / "cache")
        self.patches.mkdir()
        self.lsm.mkdir()
        (self.lsm / "setup.c").write_text("setup\n")
        self.pack({"hooks.h": "hooks\n", "splice.c": "splice\n"})

    def pack(self, files):
        with tarfile.open(self.tarball, "w:xz") as tar:
            for name, text in files.items():
                entry = tarfile.TarInfo(f"linux/{name}")
                entry.size = len(text)
                tar.addfile(entry, io.BytesIO(text.encode()))

    def files(self):
        paths = (path for path in self.tree.source.rglob("*") if path.is_file())
        return {str(path.relative_to(self.tree.source)): path for path in paths}

    def contents(self):
        return {name: path.read_text() for name, path in self.files().items()}

    def update(self):
        """Returns the files that make would take to have changed."""
        for path in self.files().values():
            os.utime(path, (0, 0))
        self.tree.update(Sources.read())
        return {name for name, path in self.files().items() if path.stat().st_mtime}


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path)
    monkeypatch.setenv("CITADEL_KERNEL_TARBALL", str(made.tarball))
    monkeypatch.setenv("CITADEL_PATCHES", str(made.patches))
    monkeypatch.setenv("CITADEL_LSM_SOURCE", str(made.lsm))
    (made.patches / "1.patch").write_text(change("hooks.h", "hooks", "more hooks"))
    made.update()
    return made


def test_tree_is_patched_and_has_the_lsm(project):
    assert project.contents() == {
        "hooks.h": "more hooks\n",
        "splice.c": "splice\n",
        "security/citadel/setup.c": "setup\n",
    }


def test_new_times_alone_touch_nothing(project):
    for path in (project.lsm / "setup.c", project.patches / "1.patch"):
        os.utime(path, (2**32, 2**32))
    assert project.update() == set()


def test_changed_series_touches_only_what_differs(project):
    (project.patches / "2.patch").write_text(change("splice.c", "splice", "checked splice"))
    assert project.update() == {"splice.c"}
    (project.patches / "2.patch").unlink()
    assert project.update() == {"splice.c"}
    assert project.contents()["splice.c"] == "splice\n"


def test_file_that_a_patch_added_goes_with_the_patch(project):
    (project.patches / "2.patch").write_text("--- /dev/null\n+++ b/new/x.c\n@@ -0,0 +1 @@\n+x\n")
    assert project.update() == {"new/x.c"}
    assert project.update() == set()
    (project.patches / "2.patch").unlink()
    project.update()
    assert "new/x.c" not in project.contents()


def test_renamed_lsm_file_leaves_nothing_behind(project):
    (project.lsm / "setup.c").rename(project.lsm / "init.c")
    assert project.update() == {"security/citadel/init.c"}
    assert "security/citadel/setup.c" not in project.contents()


def test_patch_that_does_not_apply_is_named_and_changes_nothing(project):
    before = project.contents()
    (project.patches / "0.patch").write_text(change("splice.c", "splice", "checked splice"))
    (project.patches / "2.patch").write_text(change("hooks.h", "absent", "anything"))
    with pytest.raises(Error, match=r"2\.patch does not apply"):
        project.update()
    assert project.contents() == before


def test_context_that_differs_is_warned_of(project, capsys):
    hunk = "--- a/pipe.c\n+++ b/pipe.c\n@@ -1,4 +1,5 @@\n {}\n b\n+check\n c\n d\n"
    project.pack({"hooks.h": "hooks\n", "pipe.c": "a\nb\nc\nd\n"})
    os.utime(project.tarball, (1, 1))
    for context, warned in ("a", False), ("other", True):
        (project.patches / "2.patch").write_text(hunk.format(context))
        project.update()
        assert project.contents()["pipe.c"] == "a\nb\ncheck\nc\nd\n"
        assert ("pipe.c: Hunk #1 succeeded at 1 with fuzz" in capsys.readouterr().err) == warned


def test_new_tarball_replaces_the_tree_and_its_objects(project):
    stale = project.tree.folder / "stale.o"
    stale.touch()
    project.pack({"hooks.h": "hooks\n", "pipe.c": "pipe\n"})
    os.utime(project.tarball, (1, 1))
    project.update()
    assert set(project.contents()) == {"hooks.h", "pipe.c", "security/citadel/setup.c"}
    assert project.contents()["hooks.h"] == "more hooks\n"
    assert not stale.exists()


def test_unpacking_that_failed_is_done_again(project):
    before, whole = project.contents(), project.tarball.read_bytes()
    project.tarball.write_bytes(whole[:-40])
    with pytest.raises(Error, match="cannot unpack"):
        project.update()
    project.tarball.write_bytes(whole)
    project.update()
    assert project.contents() == before


def test_option_that_did_not_take_effect_is_named():
    actual = kernel.parse_config("CONFIG_A=y\n# CONFIG_B is not set\nCONFIG_C=y\n")
    kernel.check_options({"CONFIG_A": "y", "CONFIG_B": "n", "CONFIG_GONE": "n"}, actual)
    with pytest.raises(Error, match=r"effect: CONFIG_B=y, CONFIG_C=n$"):
        kernel.check_options({"CONFIG_A": "y", "CONFIG_B": "y", "CONFIG_C": "n"}, actual)
