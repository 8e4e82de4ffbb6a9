# SPDX-License-Identifier: Apache-2.0
"""The Python package, installed by pip. Debian's setuptools builds it, so no index is needed."""

import shutil
import subprocess

import pytest

PYTHON = "/usr/bin/python3"
OFFLINE = ("--quiet", "--no-index", "--no-build-isolation", "--no-cache-dir")
USE = """
import citadel_ifc, importlib.metadata, importlib.resources
assert importlib.metadata.version("citadel-ifc") == citadel_ifc.VERSION
assert (importlib.resources.files("citadel_ifc") / "py.typed").is_file()
print(citadel_ifc.__file__)
try:
    print(citadel_ifc.own_label())
except OSError as error:
    print(error)
"""


def run(*command, **keywords):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **keywords).stdout


@pytest.fixture
def repository(checkout, tmp_path):
    """The package as it is in the checkout, committed or not."""
    folder = tmp_path / "citadel"
    shutil.copytree(checkout / "client-lib/python", folder / "client-lib/python")
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=no")
    for command in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", "test")):
        run("git", *command, cwd=folder, env={"PATH": "/usr/bin"})
    return folder


def wheel(repository):
    run(PYTHON, "-m", "pip", "wheel", *OFFLINE, "./client-lib/python", cwd=repository)
    (made,) = repository.glob("citadel_ifc-*-py3-none-any.whl")
    return made


def git_url(repository):
    return f"git+file://{repository}#subdirectory=client-lib/python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs_and_calls_the_library(source, repository, build_dir, tmp_path):
    venv = tmp_path / "venv"
    run(PYTHON, "-m", "venv", "--without-pip", "--system-site-packages", venv)
    run(
        venv / "bin/python",
        "-m",
        "pip",
        "install",
        "--ignore-installed",
        *OFFLINE,
        source(repository),
    )
    env = {"LD_LIBRARY_PATH": str(build_dir / "lib")}
    where, answer = run(venv / "bin/python", "-I", "-c", USE, env=env).splitlines()
    assert where.startswith(str(venv))
    assert "not running Citadel" in answer or answer.startswith("Label(")
