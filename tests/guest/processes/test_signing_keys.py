# SPDX-License-Identifier: Apache-2.0
"""A host is not hardened while root has a key that signs modules or the boot."""

import json


def test_the_status_finds_signing_keys(site):
    folder = site.directory()
    keys = {
        f"{folder}/citadel/boot/db.key": "the key for Secure Boot",
        f"{folder}/kernel-package/package/certs/signing_key.pem": "the modules' signing key",
        "/var/lib/dkms/mok.key": "DKMS's signing key",
    }

    def missing():
        places = {"XDG_CONFIG_HOME": folder, "CITADEL_CACHE": folder}
        status = site.guest.run("citadel status --json", env=places).stdout
        return json.loads(status)["hardening_missing"]

    before = missing()
    for path in keys:
        site.guest.run(["install", "-D", "/dev/null", path])
    after = missing()
    site.guest.run("rm -r /var/lib/dkms")
    found = [f"{key} kept elsewhere, not in {path}" for path, key in keys.items()]
    assert sorted(after) == sorted(before + found)
