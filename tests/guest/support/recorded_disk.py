# SPDX-License-Identifier: Apache-2.0
"""An ext4 disk whose writes are recorded, so that one run can have its power cut at any of them."""

import re
import struct
from dataclasses import dataclass

from citadel_vm.qemu import run_tool

SECTOR, BLOCK = 512, 4096
FLUSH = 1
# Where guests mount it.
TOP = "/run/disk"


@dataclass
class Entry:
    # How long the record was once it had this entry.
    end: int
    flush: bool
    offset: int
    data: bytes


@dataclass
class Found:
    """A file's content or a directory's entries, and its xattr."""

    content: str
    label: bytes


class RecordedDisk:
    def __init__(self, folder):
        self.image, self._log, self._cut = (folder / name for name in ("disk", "disk.log", "cut"))
        self._before = b""

    def make(self, features, *commands):
        """Format it, and run these commands of debugfs. No guest may have it mounted."""
        options = ("-qF", "-b", str(BLOCK), "-I", "256", "-N", "4096", "-O", features)
        run_tool("mkfs.ext4", *options, "-E", "nodiscard", self.image, "16M")
        self._debugfs(self.image, commands, "-w")
        self._before = self.image.read_bytes()

    def now(self):
        """A moment that can be compared with an entry's end."""
        return self._log.stat().st_size

    def entries(self):
        log, at, entries = self._log.read_bytes(), SECTOR, []
        while at + SECTOR <= len(log):
            sector, sectors, flags = struct.unpack_from("<3Q", log, at)
            start = at + SECTOR
            at = start + sectors * SECTOR
            entries.append(Entry(at, bool(flags & FLUSH), sector * SECTOR, log[start:at]))
        return entries

    def flushes(self):
        return sum(entry.flush for entry in self.entries())

    def cut(self, entries, rng, paths):
        """What is found at each path that exists, if the power fails after these entries.

        The disk's cache keeps none, some or all of the blocks written since the last flush.
        """
        flushed = max((i for i, entry in enumerate(entries) if entry.flush), default=-1)
        kept = rng.choice((0, 0.5, 1))
        image = bytearray(self._before)
        for i, entry in enumerate(entries):
            for at in range(0, len(entry.data), BLOCK):
                if i < flushed or rng.random() < kept:
                    block = entry.data[at : at + BLOCK]
                    image[entry.offset + at : entry.offset + at + len(block)] = block
        self._cut.write_bytes(image)
        # It exits 1 if it has changed something, and no higher if the recovery has failed.
        recover = 'PATH=$PATH:/sbin; e2fsck -yE journal_only "$0" 2>&1; [ $? -le 1 ]'
        said = run_tool("sh", "-c", recover, self._cut)
        assert "while recovering" not in said, said
        return self.read(self._cut, paths)

    def read(self, image, paths):
        verbs = ("imap {}", "cat {}", "ea_get -x {} security.citadel")
        commands = [verb.format(path.removeprefix(TOP)) for path in paths for verb in verbs]
        answers = self._debugfs(image, commands, "-n")
        return {
            path: Found(content, bytes.fromhex(label.partition("=")[2]))
            for path, exists, content, label in zip(
                paths, *(answers[i :: len(verbs)] for i in range(len(verbs))), strict=True
            )
            if exists
        }

    def _debugfs(self, image, commands, *options):
        script, output = (self.image.with_name(name) for name in ("commands", "output"))
        script.write_text("".join(f"{command}\n" for command in commands))
        command = 'PATH=$PATH:/sbin; debugfs "$@" >"$0"'
        run_tool("sh", "-c", command, output, *options, "-f", script, image)
        return re.split(r"debugfs: .*\n", output.read_text("latin-1"))[1:]
