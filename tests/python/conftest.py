# SPDX-License-Identifier: Apache-2.0
"""The library as it was built, for C and for Python."""

import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def library_env(build_dir, checkout):
    return {
        "PYTHONPATH": str(checkout / "client-lib/python"),
        "CITADEL_IFC_LIBRARY": str(build_dir / "lib/libcitadel-ifc.so.0"),
    }


@pytest.fixture
def compile_c(build_dir, tmp_path):
    """Builds a program as a user would, and returns its path."""
    env = os.environ | {"PKG_CONFIG_PATH": str(build_dir / "lib/pkgconfig")}
    command = "cc -Wall -Wextra -Werror -xc - $(pkg-config --cflags --libs citadel-ifc)"

    def build(source):
        subprocess.run(
            command, shell=True, input=source, text=True, env=env, cwd=tmp_path, check=True
        )
        return tmp_path / "a.out"

    return build
