# SPDX-License-Identifier: Apache-2.0
"""Unified kernel images, made by objcopy and signed with the test key of Debian's OVMF."""

import re
import subprocess
from pathlib import Path

STUB = Path("/usr/lib/systemd/boot/efi/linuxx64.efi.stub")
LOADER = STUB.with_name("systemd-bootx64.efi")
TEST_KEY = Path("/usr/share/ovmf/PkKek-1-snakeoil")


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def sign(program, signed):
    key = signed.with_name("signing.key")
    run("openssl", "pkey", "-in", f"{TEST_KEY}.key", "-passin", "pass:snakeoil", "-out", key)
    run("sbsign", "--key", key, "--cert", f"{TEST_KEY}.pem", "--output", signed, program)
    return signed


def make_image(path, command_line, kernel=LOADER, initramfs=None):
    """The unsigned one is left beside it."""
    text, unsigned = path.with_suffix(".cmdline"), path.with_suffix(".unsigned")
    text.write_text(command_line)
    base = int(re.search(r"ImageBase\s+(\w+)", run("objdump", "-p", STUB))[1], 16)
    address, options = base + (1 << 20), []
    for name, file in ((".cmdline", text), (".initrd", initramfs), (".linux", kernel)):
        if file:
            options += [f"--add-section={name}={file}", f"--change-section-vma={name}={address}"]
            address += (file.stat().st_size >> 12) + 1 << 12
    run("objcopy", *options, STUB, unsigned)
    return sign(unsigned, path)


def signed_digest(image):
    """The Authenticode digest, as sbsign worked it out: the first 32 bytes that it signed."""
    signature = image.with_suffix(".signature")
    run("sbattach", "--detach", signature, image)
    parsed = run("openssl", "asn1parse", "-inform", "DER", "-in", signature)
    return bytes.fromhex(re.search(r"l= *32 prim: OCTET STRING +\[HEX DUMP\]:(\w+)", parsed)[1])
