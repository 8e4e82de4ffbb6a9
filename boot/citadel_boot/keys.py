# SPDX-License-Identifier: Apache-2.0
"""The owner's Secure Boot keys, and the signed updates that the firmware takes."""

import os
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from citadel_vm.host import Error

from .tools import creating, require, run

# Each of the firmware's variables, and the key that may change it.
SIGNERS = {"PK": "PK", "KEK": "PK", "db": "KEK"}
# Some firmware knows no longer key. None checks a certificate's dates.
NEW_KEY = ("-newkey", "rsa:2048", "-sha256", "-days", "36500", "-noenc")
PUBLIC_FOLDER = "enrol"


@dataclass(frozen=True)
class Key:
    private: Path
    certificate: Path


def default_folder() -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (config if config.is_absolute() else Path.home() / ".config") / "citadel/boot"


def _key_in(folder: Path, name: str) -> Key:
    return Key(folder.absolute() / f"{name}.key", folder.absolute() / f"{name}.crt")


def find(folder: Path, name: str) -> Key:
    key = _key_in(folder, name)
    for path in (key.private, key.certificate):
        if not path.is_file():
            raise Error(f"there is no {path}: run 'citadel-boot keys', or name a folder by --keys")
    public = run("openssl", "pkey", "-passin", "pass:", "-pubout", "-in", key.private)
    if public != run("openssl", "x509", "-noout", "-pubkey", "-in", key.certificate):
        raise Error(f"{key.certificate} is not the certificate of {key.private}")
    return key


def _sign_update(signer: Key, variable: str, entries: Path, update: Path, *options: str) -> None:
    signing = ("-k", signer.private, "-c", signer.certificate)
    run("sign-efi-sig-list", *options, *signing, variable, entries, update)


def create(folder: Path) -> None:
    require("openssl", "cert-to-efi-sig-list", "sign-efi-sig-list")
    owner = str(uuid.uuid4())
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with creating(folder) as partial:
        partial.mkdir(mode=0o700)
        public = partial / PUBLIC_FOLDER
        public.mkdir()
        for name, signer in SIGNERS.items():
            key, entries = _key_in(partial, name), public / f"{name}.esl"
            run(
                *("openssl", "req", "-x509", *NEW_KEY, "-subj", f"/CN=Citadel owner's {name}"),
                *("-keyout", key.private, "-out", key.certificate),
            )
            der = public / f"{name}.cer"
            run("openssl", "x509", "-in", key.certificate, "-outform", "DER", "-out", der)
            run("cert-to-efi-sig-list", "-g", owner, key.certificate, entries)
            _sign_update(_key_in(partial, signer), name, entries, public / f"{name}.auth")


def revoke(folder: Path, images: Sequence[Path], output: Path) -> None:
    """The update only adds to dbx, so it gains root nothing to apply it again, or out of order."""
    require("sbverify", "hash-to-efi-sig-list", "sign-efi-sig-list")
    signer = find(folder, "KEK")
    paths = [image.absolute() for image in images]
    for image in paths:
        # hash-to-efi-sig-list would pass over it, and succeed.
        try:
            signed = "signature 1" in run("sbverify", "--list", image)
        except Error:
            signed = False
        if not signed:
            raise Error(f"{image} is not a signed boot image")
    with creating(output) as partial, tempfile.TemporaryDirectory() as scratch:
        hashes = Path(scratch, "hashes.esl")
        if run("hash-to-efi-sig-list", *paths, hashes).count("HASH IS") != len(paths):
            raise Error("hash-to-efi-sig-list could not hash every image")
        _sign_update(signer, "dbx", hashes, partial, "-a")
