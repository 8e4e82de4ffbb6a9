# SPDX-License-Identifier: Apache-2.0
"""Checks that the LSM's includes point only down its layers, which its Makefile lists."""

import posixpath
import re
from collections.abc import Iterator, Mapping


def upward_includes(files: Mapping[str, bytes]) -> Iterator[str]:
    """A complaint for each include that points up, and for each folder that is no layer."""
    layers = [*dict.fromkeys(re.findall(r"\b(\w+)/\w+\.o\b", files["Makefile"].decode()))]

    def depth(name: str) -> int:
        """Beside the folders, a C file may use them all, and they may all use a header."""
        if folder := posixpath.dirname(name):
            return layers.index(folder)
        return -1 if name.endswith(".c") else len(layers)

    if strays := [name for name in files if posixpath.dirname(name) not in ("", *layers)]:
        yield from (f"{name} is in a folder that the Makefile does not list" for name in strays)
        return
    for name, content in files.items():
        for written in re.findall(r'^\s*#\s*include\s*["<](.*)[">]', content.decode(), re.M):
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(name), written))
            included = beside if beside in files else posixpath.normpath(written)
            if included in files and depth(included) < depth(name):
                yield f"{name} includes {included}, which is in a higher layer"
