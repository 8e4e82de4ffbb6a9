# SPDX-License-Identifier: Apache-2.0
"""The owner's key, and the files beside it that remember a monitor."""

import fcntl
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from . import files
from .boot import Boot
from .errors import Refusal
from .evidence import Evidence
from .options import Options

OWNER_KIND = "citadel-owner-key"
VERIFIED_KIND = "citadel-verified-key"
MONITOR_KIND = "citadel-monitor-key"
VERSION_KIND = "citadel-store-version"
TPM_KIND = "citadel-tpm-fingerprint"
BOUND_KIND = "citadel-bound-monitor"
FIRMWARE_KIND = "citadel-firmware"
CHALLENGE_KIND = "citadel-tpm-challenge"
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


def check_and_pin(evidence: Evidence, boot: Boot | None, options: Options) -> Outcome:
    """Compares verified evidence with what the owner knows, and only then records it."""
    key_path = options.key or default_key_path()
    outcome = Outcome(warnings=[*boot.warnings] if boot else [])
    if evidence.has_store:
        _check_owner(evidence, key_path, options.owner, outcome)
    if options.no_pin:
        _plan(evidence, boot, key_path, options, outcome)
        return outcome
    with _locked(key_path.parent):
        for path, line in _plan(evidence, boot, key_path, options, outcome).items():
            files.replace(path, line + "\n", "pinning")
            outcome.written.append(path)
    return outcome


def remember_challenge(fingerprint: bytes, answer: bytes, options: Options) -> None:
    key = options.key or default_key_path()
    line = f"{CHALLENGE_KIND} 1 {fingerprint.hex()} {hashlib.sha256(answer).hexdigest()}\n"
    with _locked(key.parent):
        files.replace(Path(f"{key}.challenge"), line, "pinning")


def pin_by_answer(answer: bytes, options: Options) -> tuple[str, Path]:
    """Returns the fingerprint of the TPM that has answered, and the pin that now holds it."""
    key = options.key or default_key_path()
    challenge, pin = Path(f"{key}.challenge"), Path(f"{key}.tpm")
    with _locked(key.parent):
        found = _read_line(challenge, CHALLENGE_KIND, f"{KEY} {KEY}")
        if found is None:
            raise Refusal("answer", f"there is no {challenge}; start with --challenge")
        if bytes.fromhex(found[2]) != hashlib.sha256(answer).digest():
            raise Refusal("answer", "it is not the answer to the last challenge")
        files.replace(pin, f"{TPM_KIND} 1 {found[1]}\n", "pinning")
        challenge.unlink()
    return found[1], pin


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


def _plan(
    evidence: Evidence, boot: Boot | None, key: Path, options: Options, outcome: Outcome
) -> dict[Path, str]:
    """Refuses what contradicts the pins. Returns the lines to write."""
    lines: dict[Path, str] = {}
    if boot:
        lines |= _plan_tpm(boot, Path(f"{key}.tpm"), options.fingerprint)
        lines |= _plan_firmware(boot, Path(f"{key}.firmware"), options.allow_firmware, outcome)
    if evidence.has_store:
        claims = {
            **_plan_monitor(evidence, Path(f"{key}.monitor"), outcome),
            **_plan_version(evidence, Path(f"{key}.version"), options.allow_older, outcome),
        }
    else:
        claims = {Path(f"{key}.verified"): f"{VERIFIED_KIND} 1 {evidence.key.hex()}"}
    if evidence.running:
        _check_bound(evidence, boot, key)
    # Without SGX root chooses the claims, and an unconfirmed store may be one of root's choosing.
    return lines | claims if options.sgx and evidence.state != "unconfirmed" else lines


def _read_key(path: Path, kind: str) -> bytes | None:
    found = _read_line(path, kind, KEY)
    return bytes.fromhex(found[1]) if found else None


def _plan_tpm(boot: Boot, path: Path, given: bytes | None) -> dict[Path, str]:
    """Never trusts a first use: anyone can make keys that say that they are a TPM's."""
    pinned, found = _read_key(path, TPM_KIND), boot.fingerprint.hex()
    if (given or pinned) is None:
        raise Refusal(
            "TPM key",
            f"there is no {path} to show that {found} is the host's TPM; give --fingerprint with "
            "what 'citadel tpm show' printed when you could trust the host, or use --challenge",
        )
    if boot.fingerprint != (given or pinned):
        source = "--fingerprint" if given else str(path)
        raise Refusal("TPM key", f"the quote is from {found}, but {source} names another TPM")
    return {} if pinned == boot.fingerprint else {path: f"{TPM_KIND} 1 {found}"}


def _plan_firmware(boot: Boot, path: Path, allow: bool, outcome: Outcome) -> dict[Path, str]:
    values = [value.hex() for value in (boot.fingerprint, *boot.firmware.values())]
    found = _read_line(path, FIRMWARE_KIND, " ".join([KEY] * len(values)))
    if found is None or found[1] != values[0]:
        outcome.warnings.append("this machine's firmware is taken on trust, this first time")
    else:
        pairs = zip(boot.firmware, values[1:], found.groups()[1:], strict=True)
        changed = ", ".join(f"PCR {number}" for number, now, then in pairs if now != then)
        if not changed:
            return {}
        finding = f"the firmware, its drivers or its keys differ from those in {path}: {changed}"
        if not allow:
            raise Refusal("firmware", f"{finding}; if you changed them, give --allow-firmware")
        outcome.warnings.append(finding)
    return {path: f"{FIRMWARE_KIND} 1 {' '.join(values)}"}


def _check_bound(evidence: Evidence, boot: Boot | None, key: Path) -> None:
    if boot and evidence.bound_to not in (None, boot.fingerprint):
        raise Refusal("binding", "the store is bound to another TPM than the one that quoted")
    if _read_key(Path(f"{key}.bound"), BOUND_KIND) != evidence.key:
        return
    wanted = boot.fingerprint if boot else _read_key(Path(f"{key}.tpm"), TPM_KIND)
    if evidence.bound_to is None or evidence.bound_to != wanted:
        raise Refusal(
            "binding",
            f"the store is not bound to the TPM in {key}.tpm: your order was never loaded, or "
            "this is a copy from before it",
        )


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
