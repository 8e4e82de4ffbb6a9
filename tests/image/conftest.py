# SPDX-License-Identifier: Apache-2.0
"""One Debian machine for all these tests, set up as docs/install.md and the tutorial say."""

import shutil

import pytest
import tutorial
from portal import APT, PASSWORD, Portal

from citadel_vm import build, debian
from citadel_vm.qemu import run_tool

INSTALLED = ("citadel-ifc", "libcitadel-ifc0", "python3-citadel-ifc", "linux-image-*")


def built_packages(pytestconfig, build_dir, names, *targets):
    if not pytestconfig.getoption("--no-build"):
        build.make(*targets)
    found = {}
    for name in names:
        (found[name],) = (build_dir / "deb").glob(f"{name}_*.deb")
    return found


@pytest.fixture(scope="session")
def main_package(pytestconfig, build_dir):
    """For tests that need no packaged kernel."""
    return built_packages(pytestconfig, build_dir, ["citadel-ifc"], "deb")["citadel-ifc"]


@pytest.fixture(scope="session")
def packages(pytestconfig, build_dir):
    return built_packages(pytestconfig, build_dir, INSTALLED, "deb", "kernel-deb", "CONFIG=guest")


def install(machine, kernel_image, packages):
    """As on a user's machine, the kernel that runs meanwhile has no Citadel."""
    debian.new_disk(machine.disk)
    machine.boot(kernel_image, "lsm=lockdown")
    assert machine.state() == "running"
    machine.run("mkdir /opt/packages")
    for package in packages.values():
        machine.write(f"/opt/packages/{package.name}", package.read_bytes())
    machine.run(f"{APT} install /opt/packages/*.deb")
    assert machine.state() == "running"
    machine.release = machine.run("ls /boot/vmlinuz-*").stdout.strip().partition("-")[2]
    machine.shut_down("reboot")


@pytest.fixture(scope="session")
def after_tutorial(tmp_path_factory, kernel_image, packages):
    """The machine, and a copy of its disk as the tutorial left it."""
    folder = tmp_path_factory.mktemp("image")
    machine, saved = Portal(folder), folder / "saved.img"
    try:
        install(machine, kernel_image, packages)
        assert machine.start() == "running"
        for part in tutorial.parts():
            tutorial.follow(machine, part)
        machine.run("chpasswd", input=f"root:{PASSWORD}\nalice:{PASSWORD}\n")
        machine.shut_down("reboot")
        run_tool("cp", "--sparse=always", machine.disk, saved)
        yield machine, saved
    finally:
        machine.power_off()
        shutil.rmtree(folder)


@pytest.fixture
def portal(request, after_tutorial):
    """Serving. A test leaves it so, or leaves it off, and the next then gets the saved disk."""
    machine, saved = after_tutorial
    if not machine.running:
        run_tool("cp", "--sparse=always", saved, machine.disk)
        assert machine.start() == "running", machine.run("journalctl --boot --priority=4").stdout
    assert machine.serves()
    failures = request.session.testsfailed
    yield machine
    if request.session.testsfailed > failures:
        print(machine.console.tail(40))
        machine.power_off()
    machine.console.check()
