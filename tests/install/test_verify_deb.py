# SPDX-License-Identifier: Apache-2.0
"""make verify-deb. Its command runs from where the package is unpacked, with nothing else."""

import json
import subprocess

import pytest
from test_verify_real import ALLOWANCES, DATA, FIRST, MRENCLAVE

from citadel_vm import build
from citadel_vm.qemu import run_tool

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def deb(pytestconfig, build_dir):
    if not pytestconfig.getoption("--no-build"):
        build.make("verify-deb")
    (built,) = build_dir.glob("deb/citadel-verify_*.deb")
    return built


@pytest.fixture(scope="module")
def root(deb, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    run_tool("dpkg-deb", "--extract", deb, folder)
    return folder


def test_lintian_has_nothing_to_say(deb):
    command = ["lintian", "--allow-root", "--fail-on=error,warning", deb]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, "")


def test_it_needs_only_its_own_release_of_python(deb):
    depends = run_tool("dpkg-deb", "--field", deb, "Depends")
    assert "python3." in depends
    assert "citadel" not in depends
    assert "python3-" not in depends


def test_the_copyright_file_names_each_library(root):
    libraries = [path.name.partition("-")[0] for path in root.glob("usr/lib/*/*.dist-info")]
    assert "dcap_qvl" in libraries
    notice = (root / "usr/share/doc/citadel-verify/copyright").read_text()
    assert not [name for name in libraries if name.replace("_", "-") not in notice]


def test_it_judges_a_real_quote_whatever_the_working_folder_holds(root, vectors, tmp_path):
    def verify(mrenclave):
        command = [
            *(root / "usr/bin/citadel-verify", "--json", "--mrenclave", mrenclave, *ALLOWANCES),
            *("--quote", vectors / "sgx-dcap/sgx_quote", "--report-data", DATA.hex()),
            *("--collateral", vectors / "sgx-dcap/sgx_quote_collateral.json", f"--at={FIRST}"),
        ]
        environment = {"HOME": str(tmp_path), "PYTHONPATH": str(tmp_path)}
        result = subprocess.run(
            command, stdout=subprocess.PIPE, cwd=tmp_path, env=environment, check=False
        )
        return result.returncode, json.loads(result.stdout)["verified"]

    for module in ("dcap_qvl", "json"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit(9)\n")
    assert verify(MRENCLAVE) == (0, True)
    assert verify(MRENCLAVE[::-1]) == (1, False)
