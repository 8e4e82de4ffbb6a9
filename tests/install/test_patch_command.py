# SPDX-License-Identifier: Apache-2.0
"""lsm-patch/apply, on the files of Debian's Linux 6.12 that the patches touch."""

import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from citadel_vm.host import CHECKOUT
from citadel_vm.kernel_tree import Sources

LSM = CHECKOUT / "lsm-patch"
PATCHES = sorted(LSM.glob("patches/*.patch"))
STAND_INS = sorted(LSM.glob("patches/older/*.patch"))
OTHER_TARBALLS = os.environ.get("CITADEL_OTHER_TARBALLS", "").split()


def touched(*patches):
    texts = (patch.read_text() for patch in patches)
    return sorted({name for text in texts for name in re.findall(r"^--- a/(\S+)", text, re.M)})


def content(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and (path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
    }


def apply(*arguments, **keywords):
    command = [LSM / "apply", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **keywords)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def unpack(tarball, folder):
    members = (f"*/{name}" for name in ("Makefile", *touched(*PATCHES, *STAND_INS)))
    tar = ["tar", "--extract", "--strip-components=1", "--wildcards", "--no-wildcards-match-slash"]
    subprocess.run([*tar, "--file", tarball, *members], cwd=folder, check=True)
    # A patch adds a file there.
    (folder / "include/net").mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    return unpack(Sources.read().tarball, tmp_path_factory.mktemp("linux"))


@pytest.fixture
def tree(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "a tree")


def refused(tree, cause, **keywords):
    before = content(tree)
    result = apply(tree, **keywords)
    assert result.returncode == 1
    assert cause in result.stderr
    assert content(tree) == before


def git_apply(tree):
    """Returns the files that the usual hunks do not fit, as in an older release of Linux."""
    unfit = set()
    for patch in PATCHES:
        for name in re.findall(r"^diff --git a/(\S+)", patch.read_text(), re.M):
            command = ["git", "apply", f"--include={name}", patch]
            if subprocess.run(command, cwd=tree, check=False).returncode:
                unfit.add(name)
    return unfit


def test_it_does_what_git_would(tree, pristine, tmp_path):
    expected = shutil.copytree(pristine, tmp_path / "expected")
    unfit = git_apply(expected)
    assert unfit <= set(touched(*STAND_INS))
    shutil.copytree(LSM / "security", expected / "security", dirs_exist_ok=True)

    assert apply("--dry-run", tree).returncode == 0
    assert content(tree) == content(pristine)
    assert apply(tree.name, cwd=tree.parent).returncode == 0
    ours, gits = content(tree), content(expected)
    assert {name for name in ours | gits if ours.get(name) != gits.get(name)} == unfit
    refused(tree, "already has security/citadel")


def test_code_that_has_only_moved_is_patched(tree):
    hooks = tree / "security/security.c"
    hooks.write_text("/* a local change */\n" * 50 + hooks.read_text())
    assert apply(tree).returncode == 0
    assert hooks.read_text().startswith("/* a local change */")
    assert "citadel" in (tree / "security/Makefile").read_text()


def test_older_code_gets_the_stand_in(tree):
    lookup = tree / "net/core/net_namespace.c"
    newer = re.search(r"\t+return get_net\(container_of.*\n.*\n\n.*\n", lookup.read_text())[0]
    older = "\t\t\tnet = get_net(container_of(ns, struct net, ns));\n\t}\n\tfdput(f);\n\n"
    edit(lookup, newer, older.replace("fdput", "unknown"))
    refused(tree, "net/core/net_namespace.c: Hunk #3 FAILED")
    edit(lookup, "unknown(f)", "fdput(f)")
    assert apply(tree).returncode == 0
    assert "net = get_accessible_net(container_of" in lookup.read_text()


def hook_calls(tree):
    files = touched(*PATCHES, *STAND_INS)
    calls = r"\b(?:security_\w+|get_accessible_net)\("
    return {name: Counter(re.findall(calls, (tree / name).read_text())) for name in files}


@pytest.mark.skipif(not OTHER_TARBALLS, reason="CITADEL_OTHER_TARBALLS names no other 6.12 release")
@pytest.mark.parametrize("tarball", OTHER_TARBALLS or [""], ids=os.path.basename)
def test_another_release_gets_every_check(tarball, tree, tmp_path_factory):
    added = []
    for each in tree, unpack(Path(tarball).absolute(), tmp_path_factory.mktemp("other")):
        before = hook_calls(each)
        assert apply(each).returncode == 0
        added.append({name: calls - before[name] for name, calls in hook_calls(each).items()})
    usual, other = added
    assert {name: calls - other[name] for name, calls in usual.items() if calls - other[name]} == {}
    assert hook_calls(each)["fs/backing-file.c"]["security_mmap_backing_file("] == 1
    assert re.search(r"cqe\.res = (-EINTR|io_fixup_r)", (each / "io_uring/io_uring.c").read_text())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("+\t\t\treturn get_accessible_net(", "+\t\t\treturn other(", "older/net-namespace.patch"),
        ("+\t\t\treturn get_accessible_net(", "+\n+\t\t\treturn other(", "length is wrong"),
        ("+++ b/net/core/net_namespace.c\n", "", "not a unified diff"),
    ],
    ids=["its stand-in is left behind", "its count is left behind", "its file is not named"],
)
def test_a_hunk_that_was_edited_badly_is_refused(tree, tmp_path, old, new, cause):
    patches = shutil.copytree(LSM / "patches", tmp_path / "patches")
    command = [LSM / "apply-series", patches, tree]
    edit(next(patches.glob("*-reaching-another-network-*")), old, new)
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert cause in result.stderr
    shutil.copytree(LSM / "patches", patches, dirs_exist_ok=True)
    subprocess.run(command, check=True)


def test_a_late_conflict_leaves_the_tree_as_it_was(tree):
    """The changed line is only context, which patch(1) would by default pass over."""
    edit(tree / "include/uapi/linux/xattr.h", 'APPARMOR_SUFFIX "apparmor"', 'APPARMOR_SUFFIX "x"')
    edit(tree / "include/uapi/linux/lsm.h", "LSM_ID_IMA\t\t111", "LSM_ID_IMA\t\t(111)")
    refused(tree, "include/uapi/linux/lsm.h")
    assert apply("--dry-run", tree).returncode == 1


@pytest.mark.parametrize("fault", ["exit 1", "kill $PPID"])
def test_a_fault_while_files_are_replaced_is_undone(tree, tmp_path, fault):
    (tmp_path / "mv").write_text(
        f'#!/bin/sh\ncase "$*" in *new/security/citadel*) {fault} ;; esac\nexec /bin/mv "$@"\n'
    )
    (tmp_path / "mv").chmod(0o755)
    refused(tree, "", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert apply(tree).returncode == 0


def test_another_version_is_refused(tree):
    edit(tree / "Makefile", "PATCHLEVEL = 12", "PATCHLEVEL = 13")
    refused(tree, "is Linux 6.13.")


def test_wrong_usage(tmp_path):
    refused(tmp_path, "is not a Linux source tree")
    assert [apply(*words).returncode for words in ([], ["--force"], ["a", "b"])] == [2, 2, 2]
