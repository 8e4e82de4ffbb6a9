# SPDX-License-Identifier: Apache-2.0
"""citadel box why. It goes by the log, since the kernel's own record ends when the box stops."""

import argparse
import json
import shlex
from datetime import UTC, datetime
from typing import Any

from . import owner
from .folder import Folder
from .policy import citadel
from .text import escape, print_json

MAX_SHOWN = 8
MAX_READ = 2000
TIME = "%Y-%m-%dT%H:%M:%SZ"
ALIKE = ("command", "operation", "object", "destination", "reason", "subject_label")

Refusal = dict[str, Any]


def _option(refusal: Refusal, obstacle: dict[str, Any]) -> str | None:
    """What `citadel box run` would need, in place of the row."""
    tag, destination = obstacle["tag"], refusal["destination"] or ""
    if not tag:
        return None
    if tag not in (refusal["subject_label"] or {}).get("secrecy", ()):
        return f"--secrecy {shlex.quote(tag)}"
    if destination.startswith(("host:", "connect:")) or "https://" in destination:
        return f"--allow {shlex.quote(f'{tag}={destination}')}"
    return None


def _of_the_host(folder: Folder) -> list[Refusal]:
    notes = json.loads(folder.refused.read_bytes()) if folder.refused.exists() else []
    return [
        dict.fromkeys((*ALIKE, "object_label"))
        | {
            "time": datetime.fromtimestamp(note["time"], UTC).strftime(TIME),
            "destination": note["destination"],
            "reason": f"the host did not connect: {note['problem']}",
            "obstacles": [],
        }
        for note in notes
    ]


def _refusals(folder: Folder, nonce: str) -> list[Refusal]:
    """The latest first, and each once. What Citadel's own helpers tried comes after the rest."""
    source = ("--from", folder.log, "--nonce", nonce, "--key", folder.key)
    lines = citadel("log", *source, "--kind", "refusal", "--json", "-n", str(MAX_READ)).stdout
    every = [*map(json.loads, lines.splitlines()), *_of_the_host(folder)]
    every.sort(key=lambda each: each["time"])
    distinct: dict[str, Refusal] = {}
    for refusal in reversed(every):
        refusal["reason"] = refusal["reason"] or refusal.get("text")
        for obstacle in refusal["obstacles"]:
            obstacle["option"] = _option(refusal, obstacle)
        distinct.setdefault(repr([refusal[name] for name in ALIKE]), refusal)
    return sorted(distinct.values(), key=_is_of_a_helper)


def _is_of_a_helper(refusal: Refusal) -> bool:
    return refusal["command"] in ("citadel", "citadel-probe", "citadel-isolate", "porter")


def _label_text(label: dict[str, list[str]] | None) -> str:
    kinds = (f"{kind}={','.join(tags)}" for kind, tags in (label or {}).items() if tags)
    return " ".join(kinds) or "unlabelled"


def _describe(refusal: Refusal) -> str:
    labels = f"process {_label_text(refusal['subject_label'])}"
    if refusal["operation"]:
        labels += f"; object {_label_text(refusal['object_label'])}"
    fields = [(name, refusal[name]) for name in ("operation", "object", "destination")]
    fields += [("labels", refusal["subject_label"] and labels), ("reason", refusal["reason"])]
    for obstacle in refusal["obstacles"]:
        option = obstacle["option"]
        fields.append(("obstacle", obstacle["problem"]))
        fields.append(
            ("to allow it", f"give {option}") if option else ("missing row", obstacle["row"])
        )
    lines = [f"{refusal['time']}  {refusal['command'] or 'a request'} was refused"]
    lines += (f"  {name:13}{value}" for name, value in fields if value)
    return "\n".join(map(escape, lines))


def why(options: argparse.Namespace) -> int:
    folder = Folder.named(options.name)
    with folder.locked():
        settings = folder.load()
        refusals = _refusals(
            folder, owner.export_log(folder, owner.connect(folder, settings), settings)
        )
    if not options.count and folder.last_run.exists():
        began = datetime.fromtimestamp(folder.last_run.stat().st_mtime, UTC).strftime(TIME)
        refusals = [each for each in refusals if each["time"] >= began]
    refusals = refusals[: options.count or MAX_SHOWN]
    if options.json:
        print_json(refusals)
    else:
        nothing = "No refusal is on record" + (
            "." if options.count else " since the last run began."
        )
        print("\n\n".join(map(_describe, refusals)) or nothing)
    return 0
