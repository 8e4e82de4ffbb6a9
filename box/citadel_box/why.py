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
from .settings import Settings
from .text import escape, print_json

MAX_SHOWN = 8
MAX_READ = 2000
TIME = "%Y-%m-%dT%H:%M:%SZ"
ALIKE = ("command", "operation", "object", "destination", "reason", "subject_label")

Refusal = dict[str, Any]


def _advise(refusal: Refusal, settings: Settings) -> None:
    """Give each obstacle what `citadel box run` would need in place of its row, or None.

    --secrecy and --allow replace what was there before, so the advice repeats that.
    """
    has = (refusal["subject_label"] or {}).get("secrecy", [])
    destination = refusal["destination"] or ""
    is_remote = destination.startswith(("host:", "connect:")) or "https://" in destination
    helped = [each for each in refusal["obstacles"] if each["row"] and each["tag"] in settings.tags]
    lacking = [each for each in helped if each["tag"] not in has]
    unreleased = [each for each in helped if each["tag"] in has and is_remote]
    tags = [*has, *(each["tag"] for each in lacking)]
    allowed = [*settings.allowed, *(f"{each['tag']}={destination}" for each in unreleased)]
    for obstacle in refusal["obstacles"]:
        obstacle["option"] = None
    for obstacles, name, values in ((lacking, "--secrecy", tags), (unreleased, "--allow", allowed)):
        for obstacle in obstacles:
            obstacle["option"] = " ".join(_spelt(name, each) for each in dict.fromkeys(values))


def _spelt(option: str, value: str) -> str:
    return f"{option}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def _of_the_host(folder: Folder) -> list[Refusal]:
    notes = json.loads(folder.refused.read_bytes()) if folder.refused.exists() else []
    return [
        dict.fromkeys((*ALIKE, "object_label"))
        | {
            "time": datetime.fromtimestamp(note["time"], UTC).strftime(TIME),
            "destination": note["destination"],
            "reason": f"the host did not carry it: {note['problem']}",
            "obstacles": [],
        }
        for note in notes
    ]


def _refusals(folder: Folder, settings: Settings, nonce: str) -> list[Refusal]:
    """The latest first, and each once. What Citadel's own helpers tried comes after the rest."""
    source = ("--from", folder.log, "--nonce", nonce, "--key", folder.key)
    lines = citadel("log", *source, "--kind", "refusal", "--json", "-n", str(MAX_READ)).stdout
    every = [*map(json.loads, lines.splitlines()), *_of_the_host(folder)]
    every.sort(key=lambda each: each["time"])
    distinct: dict[str, Refusal] = {}
    for refusal in reversed(every):
        refusal["reason"] = refusal["reason"] or refusal.get("text")
        _advise(refusal, settings)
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
        fields.append(("obstacle", obstacle["problem"]))
        fields.append(("missing row", not obstacle["option"] and obstacle["row"]))
    options = dict.fromkeys(each["option"] for each in refusal["obstacles"] if each["option"])
    fields.append(("to allow it", options and f"give {' '.join(options)}"))
    lines = [f"{refusal['time']}  {refusal['command'] or 'a request'} was refused"]
    lines += (f"  {name:13}{value}" for name, value in fields if value)
    return "\n".join(map(escape, lines))


def why(options: argparse.Namespace) -> int:
    folder = Folder.named(options.name)
    with folder.locked():
        settings = folder.load()
        nonce = owner.export_log(folder, owner.connect(folder, settings), settings)
        refusals = _refusals(folder, settings, nonce)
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
