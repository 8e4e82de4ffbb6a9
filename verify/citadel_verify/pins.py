# SPDX-License-Identifier: Apache-2.0
"""The owner's key, and the files beside it that remember a monitor."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from . import files
from .errors import Refusal
from .evidence import Evidence
from .options import Options

OWNER_KIND = "citadel-owner-key"
VERIFIED_KIND = "citadel-verified-key"
MONITOR_KIND = "citadel-monitor-key"
VERSION_KIND = "citadel-store-version"
KEY = "([0-9a-fA-F]{64})"


@dataclass
class Outcome:
    written: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def default_key_path() -> Path:
    """The same file as the citadel command uses."""
    if key := os.environ.get("CITADEL_KEY"):
        return Path(key)
    config = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    if not config.is_absolute():
        config = Path(os.path.expanduser("~/.config"))
    return config / "citadel/owner.key"


def check_and_pin(evidence: Evidence, options: Options) -> Outcome:
    """Compares verified evidence with what the owner knows, and only then records it."""
    key_path = options.key or default_key_path()
    outcome = Outcome()
    if evidence.running:
        _check_owner(evidence, key_path, options.owner, outcome)
    if options.no_pin:
        _plan(evidence, key_path, options, outcome)
        return outcome
    with _locked(key_path.parent):
        for path, line in _plan(evidence, key_path, options, outcome).items():
            files.replace(path, line + "\n", "pinning")
            outcome.written.append(path)
    return outcome


def _check_owner(evidence: Evidence, path: Path, owner: bytes | None, outcome: Outcome) -> None:
    source = "as --owner says"
    if owner is None:
        found = _read_line(path, OWNER_KIND, KEY)
        if found is None:
            outcome.warnings.append(
                f"the monitor's owner was not checked: {path} does not exist; give --key or --owner"
            )
            return
        secret = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(found[1]))
        owner = secret.public_key().public_bytes_raw()
        source = f"the public key of {path}; --owner names another"
    if evidence.owner_key != owner:
        claimed = evidence.owner_key.hex() if evidence.owner_key else "none"
        raise Refusal("owner", f"the monitor's is {claimed}, not {owner.hex()}, {source}")


def _plan(evidence: Evidence, key: Path, options: Options, outcome: Outcome) -> dict[Path, str]:
    """Refuses what contradicts the pins. Returns the lines to write."""
    if not evidence.running:
        return {Path(f"{key}.verified"): f"{VERIFIED_KIND} 1 {evidence.key.hex()}"}
    return {
        **_plan_monitor(evidence, Path(f"{key}.monitor"), outcome),
        **_plan_version(evidence, Path(f"{key}.version"), options.allow_older, outcome),
    }


def _plan_monitor(evidence: Evidence, path: Path, outcome: Outcome) -> dict[Path, str]:
    found = _read_line(path, MONITOR_KIND, KEY)
    if found is None:
        outcome.warnings.append(
            f"there was no {path} to compare with: only a key saved by 'citadel init' shows that "
            "nobody else knows this monitor's data key"
        )
        return {path: f"{MONITOR_KIND} 1 {evidence.key.hex()}"}
    if bytes.fromhex(found[1]) != evidence.key:
        raise Refusal(
            "monitor key",
            f"it is {evidence.key.hex()}, but {path} holds {found[1]}: this is another monitor, "
            "whose data key you did not choose",
        )
    return {}


def _plan_version(
    evidence: Evidence, path: Path, allow_older: bool, outcome: Outcome
) -> dict[Path, str]:
    found = _read_line(path, VERSION_KIND, KEY + " ([0-9]{1,20})")
    same_monitor = found is not None and bytes.fromhex(found[1]) == evidence.key
    highest = int(found[2]) if found and same_monitor else -1
    if evidence.store_version > highest:
        return {path: f"{VERSION_KIND} 1 {evidence.key.hex()} {evidence.store_version}"}
    if evidence.store_version < highest:
        finding = f"the store is at version {evidence.store_version}, but {path} has seen {highest}"
        if not allow_older:
            raise Refusal("rollback", f"{finding}; if you restored a backup, give --allow-older")
        outcome.warnings.append(finding)
    return {}


def _read_line(path: Path, kind: str, pattern: str) -> re.Match[str] | None:
    content = files.read_if_present(path, "key file")
    if content is None:
        return None
    found = re.fullmatch(rf"{kind} 1 {pattern}\s*", content.decode("ascii", "replace"))
    if found is None:
        raise Refusal("key file", f"{path} is damaged, or is not a {kind} file of format 1")
    return found


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Makes the folder. The lock keeps two runs at once from lowering the version on record."""
    with ExitStack() as cleanup:
        try:
            for part in (*reversed(folder.parents), folder):
                if not part.is_dir():
                    part.mkdir(0o700, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            cleanup.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError as error:
            raise Refusal("pinning", f"cannot use {folder}: {error.strerror}") from error
        yield
