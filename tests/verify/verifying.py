# SPDX-License-Identifier: Apache-2.0
"""Runs citadel-verify in this process, on evidence from a make-believe monitor."""

import hashlib
import json
import struct
from dataclasses import dataclass

from citadel_verify.cli import main
from minting import Platform
from nacl.signing import SigningKey

NONCE = "a1" * 32
MONITOR_KEY = "b2" * 32
POLICY = "c3" * 32
SEED = "d4" * 32
OWNER = bytes(SigningKey(bytes.fromhex(SEED)).verify_key).hex()
OTHER = "e5" * 32
WAITING = {"owner_key": None, "policy_hash": None, "store_version": 0}


def report_data(claims):
    """Written from the format's description, and not with the verifier's code."""
    nonce, key, owner, policy = (
        bytes.fromhex(claims[name] or "") for name in ("nonce", "key", "owner_key", "policy_hash")
    )
    state = {"running": 0, "new": 1, "locked": 2, "unconfirmed": 3}[claims["state"]]
    context = b"citadel report 2" if claims["format"] == 2 else b"citadel report 1"
    fields = (context, nonce, state, key, owner, policy, claims["store_version"])
    packed = struct.pack("<16s32sB32s32s32sQ", *fields)
    if claims["format"] == 2:
        packed += struct.pack("32s", bytes.fromhex(claims.get("bound_to") or ""))
    return hashlib.sha512(packed).digest()


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str

    def passes(self):
        assert self.status == 0, self.stderr
        return self

    def refuses(self, check, *words):
        assert (self.status, self.stdout) == (1, "")
        (line,) = self.stderr.splitlines()
        assert line.startswith(f"citadel-verify: {check}: "), line
        for word in words:
            assert word in line


class Bench:
    """A platform, and an owner's machine whose key's folder does not exist yet."""

    def __init__(self, folder, capture):
        self.folder = folder
        self.capture = capture
        self.platform = Platform()
        self.keys = folder / "home/.config/citadel"
        self.evidence_file = folder / "evidence.json"

    def command(self, *arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Run(status, *self.capture.readouterr())

    def evidence(self, quote=None, **claims):
        members = {
            "format": 1,
            "host": "gramine-sgx",
            "state": "running",
            "nonce": NONCE,
            "key": MONITOR_KEY,
            "owner_key": OWNER,
            "policy_hash": POLICY,
            "store_version": 40,
            "wrapped_keys": [],
        } | claims
        return members | {"quote": self.platform.quote(report_data(members), **quote or {}).hex()}

    def write(self, evidence=None):
        if not isinstance(evidence, bytes):
            evidence = json.dumps(evidence or self.evidence()).encode()
        self.evidence_file.write_bytes(evidence)
        return self.evidence_file

    def verify(self, *flags, evidence=None, **collateral):
        """A flag given here replaces the usual one."""
        usual = self.platform.arguments(self.folder, **collateral)
        return self.command(self.write(evidence), "--nonce", NONCE, *usual, *flags)

    def put_key(self, name, line):
        self.keys.mkdir(parents=True, exist_ok=True)
        (self.keys / name).write_text(line + "\n")

    def pins(self):
        return {path.name: path.read_text() for path in self.keys.glob("*")}
