# SPDX-License-Identifier: Apache-2.0
"""The owner's side of orders, the mailbox and the log, written from the docs and not the CLI."""

import hashlib
import os
import struct
from typing import NamedTuple

from link_messages import pb, sign
from nacl.bindings import sodium_pad
from nacl.public import PublicKey, SealedBox
from nacl.signing import SigningKey, VerifyKey

BLOCK_SIZE, LOG_BLOCKS = 8192, 8192
CARRIED = 2


def blake(data):
    return hashlib.blake2b(data, digest_size=32).digest()


def derive(data_key, number):
    salt = struct.pack("<Q", number)
    return hashlib.blake2b(key=data_key, salt=salt, person=b"citadel1", digest_size=32).digest()


def identity(data_key):
    return SigningKey(derive(data_key, 2))


def link_key(data_key):
    return bytes(identity(data_key).verify_key.to_curve25519_public_key())


def order(owner, **fields):
    packed = pb.Order(**fields).SerializeToString()
    return sign(packed, owner, magic=b"CITADELO", context=b"citadel order 1")


def handover(owner, to, data_key, for_sgx=False, signer=None, version=1):
    keys = bytes([version, for_sgx]) + data_key + bytes(owner.verify_key)
    sealed = SealedBox(PublicKey(to)).encrypt(keys)
    return order(signer or owner, monitor_key=to, handover={"keys": sealed})


def succession(to, data_key, owner, replaces, for_sgx=False, version=1):
    return seal(bytes([version, for_sgx]) + data_key + bytes(owner.verify_key) + replaces, to)


def seal(value, to):
    return SealedBox(PublicKey(to)).encrypt(value)


def seal_secret(value, to):
    return seal(sodium_pad(value, 256), to)


def unseal(owner, sealed):
    return SealedBox(owner.to_curve25519_private_key()).decrypt(sealed)


def post(state, body):
    """Puts a message in, and returns what collects the Result, or None if it is not there yet."""
    name = os.urandom(8)
    message = b"CITADELM" + struct.pack("<II", 1, len(body)) + name + body
    # Kept open, since a monitor that has got its key removes it.
    out = (state / "mailbox.out").open("rb", buffering=0)
    with (state / "mailbox.in").open("r+b") as box:
        box.write(blake(message) + message)

    def collect():
        reply = os.pread(out.fileno(), 1 << 16, 0)
        reply = reply[: 56 + int.from_bytes(reply[44:48], "little")]
        if reply[48:56] != name or reply[:32] != blake(reply[32:]):
            return None
        out.close()
        return pb.Result.FromString(reply[56:])

    return collect


class Block(NamedTuple):
    number: int
    flags: int
    previous: bytes
    hash: bytes
    owner_key: bytes
    sealed: bytes

    @classmethod
    def parse(cls, data, signers):
        signer = data[56:88]
        magic, version, flags, number = struct.unpack_from("<8sIIQ", data)
        assert (magic, version in (1, 2), signer in signers) == (b"CITADELL", True, True)
        digest = blake(data[:-64])
        VerifyKey(signer).verify(b"citadel block 1" + digest, data[-64:])
        sealed = data[120 : -64 if version == 1 else -624]
        return cls(number, flags, data[24:56], digest, data[88:120], sealed)

    def events(self, owner):
        """Each event that it was the first to hold, with its count."""
        if self.flags & CARRIED:
            return []
        packed = unseal(owner, self.sealed).rstrip(b"\0")[:-1]
        entries = pb.LogEntries.FromString(packed).entries
        own = (entry for entry in entries if entry.block in (0, self.number))
        return [(pb.LogEvent.FromString(entry.event), entry.count) for entry in own]


def read_blocks(state, *data_keys):
    """The blocks of the log in order, without the slots that are empty."""
    data = (state / "log").read_bytes()
    signers = [bytes(identity(key).verify_key) for key in data_keys]
    slots = (data[start : start + BLOCK_SIZE] for start in range(0, len(data), BLOCK_SIZE))
    return sorted(Block.parse(slot, signers) for slot in slots if slot != bytes(len(slot)))


def open_head(end):
    """The LogHead in a LogEnd."""
    envelope = pb.Envelope.FromString(end.head.removeprefix(b"CITADELH"))
    signed = b"citadel log head 1" + hashlib.sha256(envelope.payload).digest()
    VerifyKey(end.signer).verify(signed, envelope.signature)
    return pb.LogHead.FromString(envelope.payload)
