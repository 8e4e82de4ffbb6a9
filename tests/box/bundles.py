# SPDX-License-Identifier: Apache-2.0
"""Signed policies for the host's judge and dialer, with no box."""

import subprocess

from citadel_box import places
from citadel_box.folder import save_file


def release(destination, until="NULL"):
    return (
        "INSERT INTO releases (who, tag, destination, until)"
        f" VALUES ('user:1', 'a', '{destination}', {until});"
    )


def signer(build_dir, folder, monkeypatch):
    """Gives a function that puts rows for the tag `a` in the folder's policy.bundle."""
    monkeypatch.setattr(places, "PROGRAMS", build_dir / "libexec/citadel-ifc/box")
    key = folder / "owner.key"
    key.touch(0o600)
    key.write_text(f"citadel-owner-key 1 {'11' * 32}\n")

    def sign(*rows):
        text = "\n".join(("INSERT INTO tags (name) VALUES ('a');", *rows))
        options = ("--key", key, "--monitor", "ab" * 32, "--state", folder / "none", "-o", "-")
        command = [build_dir / "bin/citadel", "sign", *options, "-"]
        signed = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
        assert signed.returncode == 0, signed.stderr
        save_file(folder / "policy.bundle", signed.stdout)

    return sign
