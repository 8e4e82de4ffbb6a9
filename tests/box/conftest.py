# SPDX-License-Identifier: Apache-2.0
"""Boxes boot the kernel that --kernel names, so only with --kernel=box is that their own."""

import shutil

import pytest
from boxes import new_person, scratch_folder


@pytest.fixture(scope="session")
def installed(build_dir, kernel_image):
    """A copy of the programs outside the checkout, which any user can run."""
    folder = scratch_folder()
    (folder / "bin").mkdir()
    for name in ("citadel", "citadel-monitor", "citadel-gateway"):
        shutil.copy(build_dir / "bin" / name, folder / "bin")
    unwanted = shutil.ignore_patterns("vmlinuz")
    shutil.copytree(build_dir / "libexec", folder / "libexec", ignore=unwanted)
    shutil.copyfile(kernel_image, folder / "libexec/citadel-ifc/box/vmlinuz")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def person(installed):
    """A user who has no box yet."""
    with new_person(installed) as made:
        yield made


@pytest.fixture(scope="module")
def module_person(installed):
    """As `person`, for a fixture whose box serves a whole file of tests."""
    with new_person(installed) as made:
        yield made
