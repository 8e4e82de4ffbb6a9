# SPDX-License-Identifier: Apache-2.0
"""Puts the parts and the command line into one EFI program, a unified kernel image, and signs it.

The kernel inside stays unsigned, or root could take it out and boot it with any command line.
"""

import re
from pathlib import Path

from citadel_vm.host import Error

from .keys import Key
from .parts import Parts
from .tools import run

ALIGNMENT = 1 << 12


def _end_of(program: Path) -> int:
    table = run("objdump", "--section-headers", program)
    sections = re.findall(r"^ *\d+ \S+ +([0-9a-f]+) +([0-9a-f]+) ", table, re.MULTILINE)
    return max(int(size, 16) + int(address, 16) for size, address in sections)


def assemble(parts: Parts, command_line: str, key: Key, output: Path, scratch: Path) -> None:
    if "signature 1" in run("sbverify", "--list", parts.kernel):
        raise Error(
            "the kernel in the package has a Secure Boot signature of its own, with which root"
            " could boot it unhardened; take the package as 'make kernel-deb' builds it"
        )
    line, unsigned = scratch / "command-line", scratch / "unsigned.efi"
    line.write_text(command_line)
    sections = {
        ".osrel": parts.os_release,
        ".cmdline": line,
        ".initrd": parts.initramfs,
        ".linux": parts.kernel,
    }
    address, options = _end_of(parts.stub), []
    for name, content in sections.items():
        address += -address % ALIGNMENT
        options += [f"--add-section={name}={content}", f"--change-section-vma={name}={address:#x}"]
        address += content.stat().st_size
    run("objcopy", *options, parts.stub, unsigned)
    run("sbsign", "--key", key.private, "--cert", key.certificate, "--output", output, unsigned)
    run("sbverify", "--cert", key.certificate, output)
