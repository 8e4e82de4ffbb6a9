# SPDX-License-Identifier: Apache-2.0
"""Rows, people and hand-made frozen copies, for the tests of reviews."""

import hashlib
import struct

FOLDER = "/var/lib/citadel-submissions"
RECEIPT = "citadel-receipt.txt"
# alice submits. The last two have no account, and nothing names DAVE.
ALICE, BOB, CAROL, DAVE = 2001, 2002, 2003, 2004


def reviewers(tag, approvals, *users):
    return "".join(
        f"INSERT INTO reviews (tag, who, approvals) VALUES ('{tag}', 'user:{user}', {approvals});\n"
        for user in users
    )


def readers(tag, destination, *users):
    return "".join(
        f"INSERT INTO grants (who, tag, privilege) VALUES ('user:{user}', '{tag}', 'add');\n"
        "INSERT INTO releases (who, tag, destination)"
        f" VALUES ('user:{user}', '{tag}', '{destination}');\n"
        for user in users
    )


def setting(name, value):
    return f"INSERT INTO settings (name, value) VALUES ('{name}', {value});\n"


def digest(data):
    return hashlib.sha256(data).hexdigest()


def listing(files):
    names = b"".join(name + b"\0" for name, _ in files)
    entries = (struct.pack("<Q32s", len(data), hashlib.sha256(data).digest()) for _, data in files)
    return names, names + b"".join(entries)


def frozen(*files):
    """A frozen copy of these pairs of a name and its bytes, whether or not they are allowed."""
    names, listed = listing(files)
    header = struct.pack("<8sIIQ", b"CITADELF", 1, len(files), len(names))
    return header + hashlib.sha256(listed).digest() + listed + b"".join(data for _, data in files)


# Submits a file as it is, as a submitter's own program could: ACTION_EXAMINE, SubmitCall, `head`.
SUBMIT_BY_HAND = rf"""
import os, re, sys
copy, device = os.open(sys.argv[1], os.O_PATH), os.open("/dev/citadel", os.O_RDWR)
os.write(device, b"\x08\x01\x10\x10\x1a\x03\xda\x01\x00\x20%c\x90\x01\x01" % copy)
name = re.search(b"\x0a\x10(.{{16}})\x18\xd1\x0f", os.read(device, 4096), re.S)[1].hex()
os.rename(sys.argv[1], "{FOLDER}/" + name)
print(name)
"""
