# SPDX-License-Identifier: Apache-2.0
"""Why something was refused."""

from dataclasses import dataclass
from datetime import UTC, datetime

from . import _abi
from ._library import call, result
from ._values import bytes_of, c_key, items_of, text_of, texts_of
from .errors import NotFoundError
from .labels import Label, label_from


@dataclass(frozen=True, slots=True)
class Obstacle:
    """One thing that the policy lacks. `row` is the INSERT that would remove it, or empty."""

    tag: str
    problem: str
    row: str
    # A row would have removed it if the process had counted as this program.
    program: str = ""


@dataclass(frozen=True, slots=True)
class Refusal:
    """The refused process chose `command` and `object`. Text that does not apply is empty."""

    time: datetime
    pid: int
    uid: int
    command: bytes
    object: bytes
    program: str
    operation: str
    subject_label: Label
    object_label: Label
    destination: str
    reason: str
    obstacles: tuple[Obstacle, ...]
    because: tuple[str, ...]
    # The path of the program that it ran, if an obstacle has a `program`.
    executable: bytes = b""
    # The monitor does not know the object's label, so `object_label` has no tags.
    object_unknown: bool = False
    # If the object is the run's `output`: "terminal", "file", "pipe", "socket" or "device".
    output: str = ""


@dataclass(frozen=True, slots=True)
class Explanation:
    """The latest refusals under `label`, the last first; none if the caller may not see them."""

    label: Label
    refusals: tuple[Refusal, ...]


def _refusal_from(raw: _abi.citadel_refusal) -> Refusal:
    return Refusal(
        time=datetime.fromtimestamp(raw.time, UTC),
        pid=raw.pid,
        uid=raw.uid,
        command=bytes_of(raw.command),
        object=bytes_of(raw.object),
        program=text_of(raw.program),
        operation=text_of(raw.operation),
        subject_label=label_from(raw.subject_label.contents),
        object_label=label_from(raw.object_label.contents),
        destination=text_of(raw.destination),
        reason=text_of(raw.reason),
        obstacles=tuple(
            Obstacle(
                text_of(item.tag), text_of(item.problem), text_of(item.row), text_of(item.program)
            )
            for item in items_of(raw.obstacles)
        ),
        because=tuple(texts_of(raw.because)),
        executable=bytes_of(raw.executable),
        object_unknown=raw.object_unknown,
        output=text_of(raw.output),
    )


def why(*, own_label: bool = False, owner_seed: bytes | None = None) -> Explanation | None:
    """Explain the latest refusals of the caller's user, or return None if there are none.

    A refusal is as secret as the process that was refused, so an unlabelled caller may get only a
    label, which it can take on to ask again. `own_label` leaves out refusals under other labels.
    An admin gets anyone's, and opens those under other labels with `owner_seed`.
    """
    flags = _abi.CITADEL_OWN_LABEL if own_label else 0
    try:
        with result(_abi.citadel_why, "citadel_why", flags) as raw:
            if owner_seed is not None and raw.sealed.contents.size:
                call("citadel_why_unseal", raw, c_key(owner_seed, "a seed"))
            refusals = tuple(map(_refusal_from, items_of(raw.refusals)))
            return Explanation(label_from(raw.label.contents), refusals)
    except NotFoundError:
        return None
