# SPDX-License-Identifier: Apache-2.0
"""Citadel among the security modules that Debian starts."""

from file_calls import open_error
from sites import SECRET

from citadel_vm.apparmor import CANARY


def test_debians_modules_are_all_there(site, bare):
    def modules(where):
        return where.root.read_file("/sys/kernel/security/lsm").decode().split(",")

    assert {"apparmor", "bpf", "ima", "landlock", "lockdown", "tomoyo", "yama"} < {*modules(bare)}
    assert {*modules(site)} == {*modules(bare), "citadel"}


def test_apparmor_and_citadel_each_refuse_what_the_other_allows(site):
    assert site.root.read_file("/proc/self/attr/apparmor/current") == b"guest (enforce)\n"
    assert site.root.error("mkdir", f"{CANARY}-not", 0o755) is None
    assert site.root.error("mknod", CANARY, 0o100644, 0) == "EACCES"
    secret = site.file(SECRET)
    assert open_error(site.root, secret) == "EACCES"
    assert open_error(site.process(SECRET), secret) is None
