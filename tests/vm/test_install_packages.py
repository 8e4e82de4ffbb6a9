# SPDX-License-Identifier: Apache-2.0
"""mk/install-packages, with scripts in the place of every tool that would change the host."""

import subprocess

import pytest


@pytest.fixture
def install(checkout, tmp_path):
    def run(*packages, uid, installed):
        """Returns what was said, and the commands that were run."""
        log = tmp_path / "log"
        log.write_text("")
        record = f'echo "${{0##*/}} $*" >>{log}'
        listing = "".join(f"<{name} installed>" for name in installed)
        tools = dict.fromkeys(("apt-get", "service", "update-rc.d"), record) | {
            "sudo": f'echo sudo >>{log}; exec "$@"',
            "id": f"echo {uid}",
            "dpkg-query": f"echo '{listing}<bison config-files>'; exit 1",
        }
        for name, script in tools.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        result = subprocess.run(
            [checkout / "mk/install-packages", *packages],
            env={"PATH": f"{tmp_path}:/usr/bin:/bin"},
            capture_output=True,
            text=True,
            check=True,
        )
        return result.stderr, log.read_text().splitlines()

    return run


def test_nothing_happens_when_nothing_is_missing(install):
    assert install("gcc", "nginx", uid=1000, installed=["gcc", "nginx"]) == ("", [])


@pytest.mark.parametrize(("uid", "sudos"), [(0, 0), (1000, 2)])
def test_only_what_is_missing_is_installed(install, uid, sudos):
    said, ran = install("bc", "gcc", "bison", uid=uid, installed=["gcc", "bcc"])
    assert said == "Installing Debian packages: bc bison\n"
    assert ran[-1].endswith(" install bc bison")
    assert ran.count("sudo") == sudos


@pytest.mark.parametrize("package", ["nginx", "postgresql"])
def test_only_a_new_service_is_stopped(install, package):
    service = package.partition("-")[0]
    said, ran = install(package, uid=0, installed=[])
    assert ran[-2:] == [f"service {service} stop", f"update-rc.d {service} disable"]
    assert "stopping and disabling" in said
    assert install(package, uid=0, installed=[f"{service}-common"])[1][-1].startswith("apt-get")
