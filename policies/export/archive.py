# SPDX-License-Identifier: Apache-2.0
"""The service: archive.py FOLDER CUSTOMER... writes each one's archive under a tag of its own."""

import gzip
import sys
from pathlib import Path

import citadel_ifc


def export(folder: Path, customer: str) -> None:
    tag = citadel_ifc.create_tag(f"customer/{customer}").name
    archive = folder / f"{customer}.gz"
    # A name is data of its unlabelled folder, so the file is made before the tag is taken on.
    archive.touch(exist_ok=False)
    citadel_ifc.relabel(archive, add=tag)
    with citadel_ifc.tagged(tag):
        archive.write_bytes(gzip.compress(f"the orders of {customer}\n".encode()))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        export(Path(sys.argv[1]), name)
