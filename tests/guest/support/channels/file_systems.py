# SPDX-License-Identifier: Apache-2.0
"""Content and names on file systems other than ext4, which the other channels use."""

import os

from file_calls import Layers, mounted

from .stored import NAME, Directory, File, Stored


class OnTmpfs(Stored):
    kind = "tmpfs"

    def make(self):
        self.inside = self.undo.enter_context(mounted(self.site, self.kind, "mode=777"))
        super().make()


class TmpfsFile(OnTmpfs, File):
    """a file on tmpfs"""


class TmpfsName(OnTmpfs, Directory):
    """a name on tmpfs"""


class OnRamfs(OnTmpfs):
    kind = "ramfs"

    @classmethod
    def applies(cls, case):
        return not case.object


class RamfsFile(OnRamfs, File):
    """a file on a file system without xattrs"""


class RamfsName(OnRamfs, Directory):
    """a name on a file system without xattrs"""


class OnOverlay(Stored):
    # The object starts in the lower layer, so sending copies it up.

    def make(self):
        layers = Layers.make(self.site)
        self.inside = layers.lower
        super().make()
        merged = self.undo.enter_context(layers.mounted(self.site))
        self.path = f"{merged}/{os.path.basename(self.path)}"
        self.named = f"{self.path}/{NAME}"


class OverlayFile(OnOverlay, File):
    """a file on overlayfs"""


class OverlayName(OnOverlay, Directory):
    """a name on overlayfs"""
