# SPDX-License-Identifier: Apache-2.0
"""The kernel's protobuf codec, against protobuf-c and the .proto files."""

import json
import random
import re
import struct
import subprocess

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from link_messages import pb

LISTS = ("ToMonitor", "ToKernel", "Refusals")
KINDS = (*LISTS, "Request", "Reply")
# The kernel carries these lists already encoded, so it cannot tell an empty one from none.
ENCODED = ("citadel.Relay.refusals", "citadel.Subject.delegations", "citadel.Request.flows")
BITS = {Field.TYPE_BOOL: 1, Field.TYPE_ENUM: 31, Field.TYPE_UINT32: 32, Field.TYPE_FIXED32: 32}


def random_value(rng, field):
    if field.type == Field.TYPE_BYTES:
        return rng.randbytes(rng.choice([0, 1, 16, 127, 128, rng.randrange(300)]))
    bits = rng.randint(0, BITS.get(field.type, 64))
    value = rng.choice([rng.getrandbits(bits), 2**bits - 1])
    return bool(value) if field.type == Field.TYPE_BOOL else value


def fill(rng, message):
    for field in rng.sample([*message.DESCRIPTOR.fields], len(message.DESCRIPTOR.fields)):
        member = getattr(message, field.name)
        if rng.random() < 0.2:
            continue
        if field.is_repeated:
            for _ in range(rng.randint(1, 3)):
                if field.message_type:
                    fill(rng, member.add())
                else:
                    member.append(random_value(rng, field))
        elif field.full_name in ENCODED:
            fill(rng, getattr(member, field.name).add())
        elif field.message_type:
            member.SetInParent()
            fill(rng, member)
        else:
            setattr(message, field.name, random_value(rng, field))
    return message


def as_the_kernel_has_it(message, field):
    member = getattr(message, field.name)
    if field.full_name in ENCODED:
        return member.SerializeToString().hex()
    if field.is_repeated:
        return struct.pack(f"<{len(member)}{'I' if field.type in BITS else 'Q'}", *member).hex()
    if field.message_type:
        return fields_of(member) if message.HasField(field.name) else None
    return member.hex() if field.type == Field.TYPE_BYTES else int(member)


def fields_of(message):
    if message.DESCRIPTOR.name in LISTS:
        return [*map(fields_of, getattr(message, message.DESCRIPTOR.fields[0].name))]
    return {str(f.number): as_the_kernel_has_it(message, f) for f in message.DESCRIPTOR.fields}


@pytest.fixture
def recode(sanitized_dir):
    def run(kind, encodings):
        """For each encoding: protobuf-c's output, the kernel's, and the kernel's fields."""
        text = "".join(encoding.hex() + "\n" for encoding in encodings)
        command = [sanitized_dir / "tests/kernel-codec", kind]
        lines = subprocess.check_output(command, input=text, text=True).splitlines()
        return [*zip(lines[::3], lines[1::3], map(json.loads, lines[2::3]), strict=True)]

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_random_messages(recode, kind):
    rng = random.Random(kind)
    messages = [fill(rng, getattr(pb, kind)()) for _ in range(500)]
    results = recode(kind, [message.SerializeToString() for message in messages])
    for message, (theirs, ours, fields) in zip(messages, results, strict=True):
        assert ours == theirs == message.SerializeToString().hex()
        assert fields == fields_of(message)


@pytest.mark.parametrize("kind", KINDS)
def test_messages_that_are_cut_short(recode, kind):
    rng = random.Random(kind)
    whole = [fill(rng, getattr(pb, kind)()).SerializeToString() for _ in range(500)]
    results = recode(kind, [one[: rng.randint(0, len(one))] for one in whole])
    assert [ours for _, ours, _ in results] == [theirs for theirs, _, _ in results]
    assert 0 < sum(ours == "refused" for _, ours, _ in results) < len(results)


@pytest.mark.parametrize("kind", KINDS)
def test_what_survives_damage_encodes_stably(recode, kind):
    rng = random.Random(kind)
    damaged = [bytearray(fill(rng, getattr(pb, kind)()).SerializeToString()) for _ in range(500)]
    for one in filter(None, damaged):
        one[rng.randrange(len(one))] = rng.randrange(256)
    survivors = [result[1:] for result in recode(kind, damaged) if result[1] != "refused"]
    again = recode(kind, [bytes.fromhex(ours) for ours, _ in survivors])
    assert [result[1:] for result in again] == survivors
    assert 0 < len(survivors) < len(damaged)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("0801 f80107 1002", "08011002"),  # an unknown field is skipped
        ("0801 0802", "0802"),  # the last value wins
        ("08 8180808010", "0801"),  # a uint32 is the low 32 bits
        ("08 ffffffffffffffffffff01", "refused"),  # a varint of 11 bytes
        ("0a00", "refused"),  # the wrong wire type
        ("0001", "refused"),  # field 0
        ("7b7c", "refused"),  # a group
        ("1a ffffffffffffffffff01", "refused"),  # a length that would wrap
    ],
)
def test_odd_encodings(recode, given, expected):
    assert recode("Request", [bytes.fromhex(given)])[0][1] == expected


def test_members_are_named_as_their_fields(checkout):
    """Random messages show that the numbers agree, but not what the kernel takes each to be."""
    source = (checkout / "lsm-patch/security/citadel/wire/messages.c").read_text()
    tables = {}
    for message, member in re.findall(r"^\t(?:FIELD|NESTED)\((\w+), (\w+),", source, re.MULTILINE):
        name = message.title().replace("_", "")
        tables.setdefault(name, []).append(member)
    assert "Relay" in tables
    for name, members in tables.items():
        fields = getattr(pb, name).DESCRIPTOR.fields
        assert dict(enumerate(members, 1)) == {field.number: field.name for field in fields}


def test_constants_have_the_values_of_the_enums(checkout):
    source = (checkout / "lsm-patch/security/citadel/wire/messages.h").read_text()
    enums = re.findall(r"enum citadel_(\w+) \{(.*?)\}", source, re.DOTALL)
    assert enums
    for enum, body in enums:
        prefix = "CITADEL_" + re.sub("_(KIND|TYPE)$", "", enum.upper())
        values = re.findall(rf"{prefix}_(\w+) = (\d+),", body)
        assert len(values) == body.count(",")
        for name, value in values:
            assert getattr(pb, f"{enum.upper()}_{name}") == int(value)
