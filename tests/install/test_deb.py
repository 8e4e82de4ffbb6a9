# SPDX-License-Identifier: Apache-2.0
"""make deb. The packages are only looked into here; tests/image installs them."""

import os
import re
import subprocess

import pytest

from citadel_vm import build
from citadel_vm.host import CHECKOUT

PACKAGES = [
    *("citadel-boot", "citadel-ifc"),
    *("libcitadel-ifc-dev", "libcitadel-ifc0", "python3-citadel-ifc"),
]


def output_of(*command, **keywords):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **keywords).stdout


def sources():
    folders = (CHECKOUT / name for name in ("debian", "client-lib", "system"))
    paths = (path for folder in folders for path in folder.rglob("*"))
    return {path for path in paths if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def debs(pytestconfig, build_dir):
    if not pytestconfig.getoption("--no-build"):
        before = sources()
        build.make("deb")
        assert sources() == before
    return {name: next((build_dir / "deb").glob(f"{name}_*.deb")) for name in PACKAGES}


def test_lintian_has_nothing_to_say(debs):
    (changes,) = debs["citadel-ifc"].parent.glob("citadel-ifc_*.changes")
    command = ["lintian", "--allow-root", "--fail-on=error,warning,override", changes]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, "")


def test_the_package_with_a_kernel_is_not_built(debs):
    (changes,) = debs["citadel-ifc"].parent.glob("citadel-ifc_*.changes")
    built = re.findall(r" (\S+)_\S+_\S+\.deb$", changes.read_text(), re.M)
    assert {name.removesuffix("-dbgsym") for name in built} == set(PACKAGES)


def test_the_version_is_the_programs(debs, build_dir):
    version = output_of(build_dir / "bin/citadel-monitor", "--version").split()[-1]
    assert output_of("dpkg-deb", "--field", debs["citadel-ifc"], "Version").strip() == version


def test_it_is_not_installed_beside_the_other_citadel(debs):
    assert "citadel-client" in output_of("dpkg-deb", "--field", debs["citadel-ifc"], "Conflicts")


def test_only_root_can_read_the_gateways_settings(debs):
    listing = output_of("dpkg-deb", "--contents", debs["citadel-ifc"]).splitlines()
    (line,) = (line for line in listing if line.endswith(" ./etc/default/citadel-gateway"))
    assert line.startswith("-rw------- root/root ")


def test_the_copyright_file_names_each_module_in_the_gateway(debs, tmp_path):
    output_of("dpkg-deb", "--extract", debs["citadel-ifc"], tmp_path)
    program = (tmp_path / "usr/sbin/citadel-gateway").read_bytes()
    modules = {name.decode() for name in re.findall(rb"^dep\t(\S+)\t", program, re.M)}
    assert "google.golang.org/protobuf" in modules
    named = re.split(r"[\s,:]+", (tmp_path / "usr/share/doc/citadel-ifc/copyright").read_text())
    assert modules <= set(named)


def test_the_owners_command_needs_no_other_package_of_citadels(debs, tmp_path):
    assert "citadel" not in output_of("dpkg-deb", "--field", debs["citadel-boot"], "Depends")
    output_of("dpkg-deb", "--extract", debs["citadel-boot"], tmp_path)
    options = re.findall(r"--\w+", output_of(tmp_path / "usr/bin/citadel-boot", "sign", "--help"))
    page = output_of("man", "--local-file", tmp_path / "usr/share/man/man1/citadel-boot.1.gz")
    assert "--monitor" in options
    assert [option for option in options if option not in page] == ["--help"]


def test_the_packages_work_together(debs, tmp_path):
    for deb in debs.values():
        output_of("dpkg-deb", "--extract", deb, tmp_path)
    libraries = tmp_path / "usr/lib/x86_64-linux-gnu"
    env = os.environ | {
        "LD_LIBRARY_PATH": str(libraries),
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "PKG_CONFIG_SYSROOT_DIR": str(tmp_path),
        "PYTHONPATH": str(tmp_path / "usr/lib/python3/dist-packages"),
    }
    source = "#include <citadel/citadel.h>\nint main(void) { return !citadel_reason(); }"
    compile_and_run = "cc -xc - $(pkg-config --cflags --libs citadel-ifc) && ./a.out"
    output_of("sh", "-c", compile_and_run, input=source, cwd=tmp_path, env=env)
    found = output_of(
        "/usr/bin/python3", "-c", "import citadel_ifc as c; print(c.__file__)", env=env
    )
    assert found.startswith(str(tmp_path))
    policy = tmp_path / "usr/share/doc/citadel-ifc/examples/nginx/policy.sql"
    assert "accept:8443" in output_of(tmp_path / "usr/bin/citadel", "check", "--print", policy)
