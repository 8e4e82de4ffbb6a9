# SPDX-License-Identifier: Apache-2.0
"""Servers with firmware, GRUB and an initramfs, and Citadel's kernel in Debian's configuration."""

import shutil

import pytest
from servers import Servers

from citadel_vm import build, distribution


@pytest.fixture(scope="session")
def server_packages(pytestconfig, build_dir):
    built = build_dir / "deb"
    if pytestconfig.getoption("--no-build"):
        kernels = built.iterdir()
    else:
        build.make("deb", "build/vm/agent")
        kernels = distribution.packages()
    (kernel,) = (path for path in kernels if path.match("linux-image-*.deb"))
    found = {"linux-image-*": kernel}
    for name in ("citadel-ifc", "citadel-boot"):
        (found[name],) = built.glob(f"{name}_*.deb")
    return found


@pytest.fixture(scope="session")
def session_servers(tmp_path_factory, server_packages):
    folder = tmp_path_factory.mktemp("servers")
    servers = Servers(folder, server_packages)
    try:
        yield servers
    finally:
        servers.host.power_off()
        shutil.rmtree(folder)


@pytest.fixture
def servers(request, session_servers):
    failures = request.session.testsfailed
    yield session_servers
    host = session_servers.host
    if request.session.testsfailed > failures:
        print(host.console.tail(60))
        host.power_off()
    host.console.check()
