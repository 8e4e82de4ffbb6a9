# SPDX-License-Identifier: Apache-2.0
"""Whether a TPM's quote shows that the firmware started the owner's image, and nothing else.

Root can add to any register, but cannot take back what the firmware measured before root's code
ran. So each check is of all that a register holds, or of what came first.
"""

import hashlib
import struct
import uuid
from collections.abc import Collection
from dataclasses import dataclass

from . import event_log, tpm
from .errors import Refusal
from .evidence import ZEROS, Evidence
from .image import Image
from .options import Options

PROGRAMS, SECURE_BOOT = 4, 7
# The firmware's code; drivers and option ROMs; the keys of Secure Boot.
FIRMWARE = (0, 2, 7)
# systemd's stub measures into these whatever it takes from outside the image.
EXTRAS = {12: "a command line, credential or add-on", 13: "a system extension"}


def _digest(event: bytes) -> bytes:
    return hashlib.sha256(event).digest()


SEPARATOR = _digest(bytes(4))
HARMLESS = {
    SEPARATOR,
    _digest(b"Calling EFI Application from Boot Option"),
    _digest(b"Returning from EFI Application from Boot Option"),
    _digest(b"BOOT ATTEMPTS OMITTED"),
}
SECURE_BOOT_ON = _digest(
    uuid.UUID("8be4df61-93ca-11d2-aa0d-00e098032b8c").bytes_le
    + struct.pack("<QQ", len("SecureBoot"), 1)
    + "SecureBoot".encode("utf-16-le")
    + b"\1"
)


@dataclass(frozen=True)
class Boot:
    """What these keys vouch for. It counts once they are known to be the host's TPM's."""

    fingerprint: bytes
    image: Image
    firmware: dict[int, bytes]
    warnings: list[str]


def verify(evidence: Evidence, options: Options) -> Boot:
    assert options.image is not None
    assert options.nonce is not None
    image = Image.load(options.image)
    if evidence.tpm is None:
        raise Refusal("TPM", "the evidence has no quote of the boot; 'citadel tpm show' says why")
    identity = tpm.Identity.parse(evidence.tpm)
    registers = tpm.verify_quote(evidence.tpm, identity, evidence.report_data(options.nonce))
    log = tpm.member(evidence.tpm, "event_log")
    _check_secure_boot(event_log.measurements(log, SECURE_BOOT, registers[SECURE_BOOT]))
    programs = event_log.measurements(log, PROGRAMS, registers[PROGRAMS])
    _check_programs(programs, image, options.allow_program)
    for number, what in EXTRAS.items():
        if registers[number] != ZEROS:
            raise Refusal("boot", f"PCR {number} shows {what} that is not in the image")
    firmware = {number: registers[number] for number in FIRMWARE}
    return Boot(identity.fingerprint, image, firmware, _check_monitor(evidence, image))


def _check_secure_boot(measured: list[bytes]) -> None:
    if SEPARATOR not in measured or SECURE_BOOT_ON not in measured[: measured.index(SEPARATOR)]:
        raise Refusal("Secure Boot", "it was off when the host started")


def _check_programs(measured: list[bytes], image: Image, allowed: Collection[bytes]) -> None:
    if image.digest not in measured:
        raise Refusal("boot", f"the host did not start this image, {image.digest.hex()}")
    position = measured.index(image.digest)
    before, after = measured[:position], measured[position + 1 :]
    for digest in before:
        if digest not in HARMLESS and digest not in allowed:
            raise Refusal(
                "boot",
                f"the program {digest.hex()} ran before the image; if it is part of the firmware, "
                "--allow-program accepts it",
            )
    # Firmware also measures an image that it loads as a driver, or that fails and returns.
    if SEPARATOR not in before or after not in ([], [image.kernel_digest]):
        raise Refusal("boot", "the firmware loaded the image, but went on to start something else")


def _check_monitor(evidence: Evidence, image: Image) -> list[str]:
    """Root can have any claims quoted. Only the image says which monitor the kernel obeys."""
    if not image.monitor_keys:
        return ["the image has no citadel.key=, so its kernel obeys any monitor that root starts"]
    if evidence.has_store and image.monitor_keys != {evidence.key.hex()}:
        raise Refusal("monitor key", f"the image's citadel.key= is not {evidence.key.hex()}")
    return []
