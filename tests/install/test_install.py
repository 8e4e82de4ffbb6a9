# SPDX-License-Identifier: Apache-2.0
"""make install and make uninstall, into folders of the test's."""

import os
import re
import stat
import subprocess

import pytest

from citadel_vm.build import NOT_INHERITED
from citadel_vm.host import CHECKOUT

PROGRAM = """
#include <citadel/citadel.h>
int main(void) { return !citadel_reason(); }
"""


def run(*command, check=True, **keywords):
    return subprocess.run(command, check=check, capture_output=True, text=True, **keywords)


def make(*arguments, **keywords):
    env = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    return run("make", "--silent", *arguments, cwd=CHECKOUT, env=env, **keywords)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}", umask=0o077)
    return folder


def test_destdir_holds_everything_and_is_named_nowhere(build_dir, tmp_path):
    stage = tmp_path / "it's staged"
    settings = (f"DESTDIR={stage}", "PREFIX=/opt/ifc", "LIBDIR=/opt/ifc/lib64")
    make("install", *settings)
    root = stage / "opt/ifc"
    assert files_in(stage) == files_in(root)
    assert not [path for path in files_in(root) if b"s staged" in path.read_bytes()]
    assert "libdir=/opt/ifc/lib64\n" in (root / "lib64/pkgconfig/citadel-ifc.pc").read_text()
    assert (
        "/opt/ifc/sbin/citadel-monitor" in (root / "libexec/citadel-ifc/start-monitor").read_text()
    )

    kept = [root / "bin/other", stage / "var/lib/citadel/key"]
    for path in kept:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert "labels on files remain" in make("uninstall", *settings).stderr
    assert files_in(stage) == kept
    assert not list(root.rglob("*citadel*"))


@pytest.mark.parametrize("bad", ["relative", "/two words", "/a|b"])
def test_a_prefix_that_a_unit_could_not_name_is_refused(build_dir, tmp_path, bad):
    result = make("install", f"DESTDIR={tmp_path}/", f"PREFIX={bad}", check=False)
    assert result.returncode
    assert "must be an absolute path" in result.stderr
    assert not list(tmp_path.iterdir())


def test_everyone_can_read_it_whatever_the_umask(prefix):
    modes = {stat.S_IMODE(path.stat().st_mode) for path in prefix.rglob("*")}
    assert modes == {0o644, 0o755}


def test_the_programs_run_and_take_the_example_policies(prefix):
    assert run(prefix / "sbin/citadel-monitor", "--version").stdout.startswith("citadel-monitor ")
    assert run(prefix / "sbin/citadel-gateway", "--version").stdout.startswith("citadel-gateway ")
    examples = prefix / "share/doc/citadel-ifc/examples"
    policies = set(examples.rglob("*.sql")) - {examples / "schema.sql"}
    assert examples / "nginx/policy.sql" in policies
    for policy in policies:
        checked = run(prefix / "bin/citadel", "check", policy, check=False)
        # Some name the guest's users, whom the host need not have.
        assert not checked.returncode or re.search("user '(alice|bob)'", checked.stderr)


def test_p11_kit_is_told_of_the_module_that_was_installed(prefix):
    text = (prefix / "share/p11-kit/modules/citadel.module").read_text()
    [module] = re.findall(r"^module: (.*)$", text, re.MULTILINE)
    assert module == f"{prefix}/lib/pkcs11/citadel-pkcs11.so"
    assert run("nm", "-Dj", "--defined-only", module).stdout == "C_GetFunctionList\n"
    assert "P-256 keys" in run("pkcs11-tool", "--module", module, "--list-slots").stdout
    assert "give one NAME" in run(prefix / "bin/citadel", "key", "create", check=False).stderr


def test_the_fragments_and_the_gateways_settings_are_among_the_examples(prefix):
    examples = prefix / "share/doc/citadel-ifc/examples"
    fragments = sorted(path.name for path in CHECKOUT.glob("policies/fragments/*.sql"))
    assert fragments
    assert [path.name for path in files_in(examples / "fragments")] == fragments
    assert "#CITADEL_GATEWAY_PROXY=" in (examples / "citadel-gateway").read_text()


def test_no_policy_may_label_what_starts_the_monitor(prefix):
    def check(path):
        insert = "INSERT INTO paths (path, tag)"
        rows = f"INSERT INTO tags (name) VALUES ('t'); {insert} VALUES ('{path}', 't');"
        return run(prefix / "bin/citadel", "check", "-", input=rows, check=False)

    unit = prefix / "lib/systemd/system/citadel-monitor.service"
    for path in (unit, prefix / "sbin/citadel-monitor", *files_in(prefix / "libexec")):
        assert "would lock out the monitor" in check(path).stderr
    assert check(prefix / "share").returncode == 0


def test_the_monitor_starts_after_aesmd_but_does_not_need_it(prefix):
    lines = (prefix / "lib/systemd/system/citadel-monitor.service").read_text().splitlines()
    assert [line for line in lines if "aesmd.service" in line] == ["After=aesmd.service"]


@pytest.mark.parametrize("static", [False, True])
def test_a_program_builds_by_pkg_config(prefix, tmp_path, static):
    env = os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    options = ["--static"] * static
    flags = run("pkg-config", *options, "--cflags", "--libs", "citadel-ifc", env=env).stdout
    assert str(CHECKOUT) not in flags
    run("cc", *options, "-xc", "-", *flags.split(), input=PROGRAM, cwd=tmp_path)
    run(tmp_path / "a.out", env={} if static else {"LD_LIBRARY_PATH": f"{prefix}/lib"})


def test_man_finds_each_function_and_program(prefix):
    functions = re.findall(r"citadel_\w+", (CHECKOUT / "client-lib/exports.map").read_text())
    names = [*functions, "citadel", "citadel-run", "citadel-monitor", "citadel-gateway"]
    pages = run("man", "--manpath", prefix / "share/man", "--where", *names).stdout.split()
    for name, page in zip(names, pages, strict=True):
        with open(page) as text:
            assert name in text.read().replace("\\-", "-")


def test_bash_loads_the_completion(prefix):
    script = '. /usr/share/bash-completion/bash_completion; . "$0"; complete -p citadel'
    completion = prefix / "share/bash-completion/completions/citadel"
    assert run("bash", "-c", script, completion).stdout.endswith(" citadel\n")


def test_the_units_name_what_was_installed(prefix):
    units = files_in(prefix / "lib/systemd/system")
    assert [unit.name for unit in units] == [
        f"citadel-{name}.service"
        for name in ("gateway", "monitor", "online", "refresh", "unenforced")
    ]
    for unit in units:
        (line,) = re.findall("^ExecStart=(.*)", unit.read_text(), re.M)
        programs = re.findall(rf"{re.escape(str(prefix))}\S+", line)
        assert programs
        assert all(os.access(program, os.X_OK) for program in programs)
    for path in (*units, *files_in(prefix / "libexec")):
        assert not re.search(b"@[A-Z]{5,}@", path.read_bytes())


@pytest.fixture
def install_box(build_dir, tmp_path):
    """Nothing is booted here, so any file serves as the kernel."""
    kernel = tmp_path / "kernel"
    kernel.write_text("the kernel")

    def install(*settings):
        make("install-box", f"BOX_KERNEL={kernel}", *settings, umask=0o077)

    return install


def test_boxes_are_installed_only_when_asked_for(prefix):
    assert [path.name for path in prefix.rglob("*box*")] == ["box.md", "box.md"]
    assert run(prefix / "bin/citadel", "box", "run", "shop", check=False).returncode == 125


def test_boxes_are_not_installed_without_a_kernel(build_dir, tmp_path):
    result = make("install-box", f"PREFIX={tmp_path}", f"BOX_KERNEL={tmp_path}/none", check=False)
    assert result.returncode
    assert "run 'make box' first" in result.stderr
    assert not list(tmp_path.iterdir())


def test_boxes_have_the_modules_that_they_import_and_no_others(install_box, tmp_path):
    root = tmp_path / "prefix"
    install_box(f"PREFIX={root}")
    programs = root / "lib/citadel-box/libexec/citadel-ifc/box"
    names = [f"citadel_box.{path.stem}" for path in CHECKOUT.glob("box/citadel_box/[!_]*.py")]
    script = f"""
import sys, {", ".join(names)}
from citadel_box import places, shown
assert all(path.is_file() for path in shown.PROGRAMS.values())
assert places.kernel().read_text() == "the kernel"
print(*(each.__cached__ for name, each in sys.modules.items() if name.startswith("citadel_")))
"""
    loaded = run("/usr/bin/python3", "-BSc", script, cwd=programs, env={}).stdout.split()
    assert sorted(loaded) == sorted(map(str, programs.rglob("*.pyc")))
    assert len(loaded) == len(list(programs.rglob("*.py")))
    assert {stat.S_IMODE(path.stat().st_mode) for path in root.rglob("*")} == {0o644, 0o755}
    assert all(path.resolve().is_relative_to(root) for path in root.rglob("*"))


def test_boxes_work_alone_and_beside_the_rest_and_go_with_it(install_box, tmp_path):
    stage = f"DESTDIR={tmp_path}/stage"
    citadel = tmp_path / "stage/usr/local/bin/citadel"

    def boxes():
        return run(citadel, "box", "list", "--json", env={"HOME": str(tmp_path)}).stdout.strip()

    install_box(stage)
    assert (citadel.is_symlink(), boxes()) == (True, "[]")
    make("install", stage)
    assert (citadel.is_symlink(), boxes()) == (False, "[]")
    install_box(stage)
    assert (citadel.is_symlink(), boxes()) == (False, "[]")
    make("uninstall", stage)
    assert not list((tmp_path / "stage").rglob("*citadel*"))


class Launch:
    """start-monitor, with stand-ins on PATH for the journal and for Gramine."""

    def __init__(self, prefix, folder):
        self.program, self.folder = prefix / "libexec/citadel-ifc/start-monitor", folder
        self.stand_in("systemd-cat", "exec cat")
        for host in ("gramine-direct", "gramine-sgx"):
            self.stand_in(host, f'echo {host} "$@" in "$PWD"')

    def stand_in(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)

    def __call__(self, host):
        env = {"PATH": f"{self.folder}:/usr/bin", "CITADEL_ENCLAVE": str(self.folder)}
        result = run(self.program, env=env | {"CITADEL_HOST": host}, check=False)
        return result.returncode, result.stdout


@pytest.mark.parametrize(
    ("host", "manifest"), [("gramine-direct", "manifest"), ("gramine-sgx", "manifest.sgx")]
)
def test_gramine_is_started_in_the_enclave_folder(prefix, tmp_path, host, manifest):
    launch = Launch(prefix, tmp_path)
    status, said = launch(host)
    assert status == 78
    assert f"there is no {tmp_path}/citadel-monitor.{manifest}:" in said

    (tmp_path / f"citadel-monitor.{manifest}").touch()
    assert launch(host) == (0, f"{host} citadel-monitor in {tmp_path}\n")
    launch.stand_in(host, "echo no enclave; exit 3")
    assert launch(host) == (3, "no enclave\n")
