# SPDX-License-Identifier: Apache-2.0
"""citadel box log, flows, stop, remove and list."""

import argparse
import os
import shutil
import signal
from pathlib import Path
from typing import Any, NoReturn

from citadel_vm.host import Error

from . import link, owner, places
from .folder import NAME, Folder
from .text import escape, json_text, print_json


def _become_citadel(*arguments: str | Path) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(places.BIN / "citadel", ["citadel", *map(str, arguments)])


def log(options: argparse.Namespace) -> int:
    folder = Folder.named(options.name)
    with folder.locked():
        settings = folder.load()
        nonce = owner.export_log(folder, owner.connect(folder, settings), settings)
        # Another command may replace the export before it is read.
        export = os.open(folder.log, os.O_RDONLY)
    os.set_inheritable(export, True)
    source = ("--from", f"/dev/fd/{export}", "--nonce", nonce, "--key", folder.key)
    _become_citadel("log", *source, *options.passed)


def flows(options: argparse.Namespace) -> int:
    folder = Folder.named(options.name)
    if not folder.load().applied:
        raise Error(
            f"the box's policy is not in force yet; 'citadel box run {folder.name}' applies it"
        )
    _become_citadel("flows", *options.passed, "--", folder.policy)


def stop(options: argparse.Namespace) -> int:
    """It takes no lock, so that it can end a command that hangs while it has that."""
    folder = Folder.named(options.name)
    folder.must_exist()
    link.stop(folder)
    return 0


def remove(options: argparse.Namespace) -> int:
    folder = Folder.named(options.name)
    with folder.locked():
        if folder.is_in_use():
            raise Error(f"the box is in use; end its runs with 'citadel box stop {folder.name}'")
        link.stop(folder)
        shutil.rmtree(folder.path)
    return 0


def _summary(folder: Folder) -> dict[str, object]:
    try:
        settings = folder.load()
    except (Error, OSError) as error:
        return {"name": folder.name, "state": "unusable", "problem": str(error)}
    is_running = folder.is_held(folder.running)
    state = "stopped" if not is_running else "running" if folder.is_held(folder.users) else "idle"
    return {
        "name": folder.name,
        "state": state,
        "problem": None,
        "disk_used": folder.disk.stat().st_blocks * 512 if folder.disk.exists() else 0,
        "disk": settings.disk,
        "memory": settings.memory,
        "cpus": settings.cpus,
        "inputs": [
            {"path": json_text(path), "tags": settings.marks[path].tags} for path in settings.inputs
        ],
        "allow": settings.allowed,
        "ro": [*map(json_text, settings.read_only)],
    }


def _row(box: dict[str, Any]) -> str:
    if box["problem"]:
        return f"{box['name']:15} {box['state']:10}{box['problem']}"
    inputs = " ".join(f"{each['path']}:{tag}" for each in box["inputs"] for tag in each["tags"])
    return f"{box['name']:15} {box['state']:10}{box['disk_used'] >> 20:>7,}M  {inputs}"


def list_boxes(options: argparse.Namespace) -> int:
    paths = sorted(places.boxes().glob("*/"))
    boxes = [_summary(Folder(path)) for path in paths if NAME.fullmatch(path.name)]
    if options.json:
        print_json(boxes)
    elif boxes:
        print(f"{'NAME':16}{'STATE':10}{'DISK':>8}  IN", *map(escape, map(_row, boxes)), sep="\n")
    return 0
