# SPDX-License-Identifier: Apache-2.0
"""make box-deb, and its package in a clean Debian that has no compiler and no checkout."""

import re
import shutil
import subprocess
from contextlib import closing

import pytest
from chroot import Chroot

from citadel_vm import build, debian, kernel
from citadel_vm.host import CHECKOUT
from citadel_vm.qemu import run_tool

APT = "DEBIAN_FRONTEND=noninteractive apt-get --yes --no-install-recommends -o Dpkg::Use-Pty=0"
BOX, IFC = "/srv/citadel-box.deb", "/srv/citadel-ifc.deb"
SETUID = "find / -xdev -type f -perm /6000 | sort"


@pytest.fixture(scope="module")
def debs(pytestconfig, checkout, tmp_path_factory):
    """A copy of the packages, which another stage may build again meanwhile."""
    if not pytestconfig.getoption("--no-build"):
        build.make("box-deb")
    folder = tmp_path_factory.mktemp("debs")
    for name in ("citadel-box", "citadel-ifc"):
        (built,) = checkout.glob(f"build/deb/{name}_*.deb")
        shutil.copy(built, folder / f"{name}.deb")
    return folder


@pytest.fixture(scope="module")
def system(debs, tmp_path_factory):
    """It has the package and the user alice. Tests leave it so."""
    folder = tmp_path_factory.mktemp("system")
    debian.bootstrap(folder / "tar")
    with closing(Chroot(folder / "tar", folder / "root")) as made:
        (folder / "tar").unlink()
        for deb in debs.iterdir():
            shutil.copy(deb, made.root / "srv")
        made.setuid_before = made.run(SETUID).stdout
        made.run(f"useradd --create-home alice; {APT} update; {APT} install {BOX}")
        yield made


def box(system, words, **options):
    return system.run(f"mkdir -p shop; cd shop; citadel box {words}", user="alice", **options)


def test_lintian_has_nothing_to_say(debs):
    command = ["lintian", "--allow-root", "--fail-on=error,warning", debs / "citadel-box.deb"]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, "")


def test_it_has_the_hardened_kernel_and_says_where_its_source_is(debs, tmp_path):
    run_tool("dpkg-deb", "--extract", debs / "citadel-box.deb", tmp_path)
    (image,) = tmp_path.rglob("vmlinuz")
    assert image.read_bytes() == kernel.last_image("box").read_bytes()
    built_using = run_tool("dpkg-deb", "--field", debs / "citadel-box.deb", "Built-Using")
    release = re.search(r"linux(?:-6\.12)? \(= (6\.12\.\d+)", built_using)[1]
    assert release.encode() in image.read_bytes()

    notice = (tmp_path / "usr/share/doc/citadel-box/copyright").read_text()
    run_tool("tar", "-xf", tmp_path / re.search(r"/(\S+\.tar\.xz)", notice)[1], "-C", tmp_path)
    for path in ("lsm-patch", *(f"vm/{name}" for name in kernel.VARIANTS["box"])):
        run_tool("diff", "-r", "--exclude=__pycache__", CHECKOUT / path, tmp_path / path)
    assert "box" in run_tool(str(tmp_path / "vm/build-kernel"), "--help")


def test_nothing_is_set_up_on_the_host(system):
    assert system.run(SETUID).stdout == system.setuid_before
    # QEMU's libraries bring GStreamer, which gives capabilities to a helper of its own.
    capable = run_tool("getcap", "-r", system.root / "usr").splitlines()
    assert not [line for line in capable if "/gstreamer-1.0/" not in line]
    assert set(system.run("cat /proc/[0-9]*/comm").stdout.split()) == {"sh", "cat"}
    found = system.run("find / -xdev -name '*citadel*' -prune ! -path '/home/*'").stdout.split()
    assert {path for path in found if not path.startswith(("/srv/", "/var/lib/dpkg/"))} == {
        "/usr/bin/citadel",
        "/usr/lib/citadel-box",
        "/usr/libexec/citadel-ifc",
        "/usr/share/bash-completion/completions/citadel.bash",
        "/usr/share/doc/citadel-box",
        "/usr/share/lintian/overrides/citadel-box",
        "/usr/share/man/man1/citadel-box.1.gz",
        "/usr/share/python3/runtime.d/citadel-box.rtupdate",
    }


def test_every_module_is_byte_compiled(system):
    modules = list(system.root.glob("usr/lib/citadel-box/**/*.py"))
    assert modules
    assert not [path for path in modules if not any(path.parent.glob(f"*/{path.stem}.*.pyc"))]


def test_a_user_with_no_privileges_runs_a_job_and_publishes_its_work(system):
    for absent in ("which cc || which gcc || which make", f"ls {CHECKOUT}", "unshare --user true"):
        assert system.run(absent, user="alice", check=False).status
    files = "mkdir -p shop/src; echo old >shop/src/cart.py; echo KEY=hunter2 >shop/.env"
    system.run(files, user="alice")

    job = "sh -c 'id -un; echo new >src/cart.py; cat .env'"
    run = box(system, f"run shop --in .:project --in .env:production -- {job}", check=False)
    assert (run.status, run.stdout) == (1, "alice\n"), run.stderr
    assert ".env: Permission denied" in run.stderr
    assert "the process lacks production" in box(system, "why shop").stdout
    both = "--secrecy project --secrecy production"
    assert box(system, f"run shop {both} -- cat .env").stdout == "KEY=hunter2\n"

    assert "-old\n+new\n" in box(system, "diff shop").stdout
    assert system.run("cat shop/src/cart.py", user="alice").stdout == "old\n"
    box(system, "publish shop src/")
    assert system.run("cat shop/src/cart.py", user="alice").stdout == "new\n"
    assert "/home/alice/shop/src/cart.py" in box(system, "log shop").stdout
    box(system, "remove shop")


def test_it_comes_and_goes_beside_citadel_ifc_in_either_order(system):
    def after(change):
        """Which program `citadel` then is, and whether it has boxes."""
        system.run(f"{APT} {change}")
        program = system.run("readlink -e /usr/bin/citadel", check=False).stdout.strip()
        return program, box(system, "list --json", check=False).stdout.strip() == "[]"

    own, private = "/usr/bin/citadel", "/usr/lib/citadel-box/bin/citadel"
    assert after(f"install --reinstall {BOX}") == (private, True)
    assert after(f"install {IFC}") == (own, True)
    assert after(f"install --reinstall {IFC} {BOX}") == (own, True)
    assert after("remove citadel-box") == (own, False)
    assert after(f"install {BOX}") == (own, True)
    assert box(system, "run beside -- echo ran").stdout == "ran\n"
    box(system, "remove beside")
    assert after("purge citadel-ifc") == (private, True)
    assert after("remove citadel-box") == ("", False)
    assert not system.run("find /usr -name '*citadel*'").stdout
    assert after(f"install {BOX} {IFC}") == (own, True)
    assert after("purge citadel-ifc") == (private, True)
