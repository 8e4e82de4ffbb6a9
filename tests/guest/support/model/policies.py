# SPDX-License-Identifier: Apache-2.0
"""Random policies, and their SQL."""

from itertools import combinations, product

from hypothesis import strategies as st
from sites import ALICE, BOB, endorsement, release, row

from .rules import (
    INTEGRITY,
    INTEGRITY_FAMILY,
    SECRECY,
    SECRECY_FAMILY,
    Exemption,
    Grant,
    Identity,
    Policy,
    is_secrecy,
)

TAGS = sorted(SECRECY | INTEGRITY)
FAMILIES = [SECRECY_FAMILY, INTEGRITY_FAMILY]
STAFF, AUDITORS = 4001, 4002
IDENTITIES = [
    Identity(ALICE, ALICE),
    Identity(ALICE, STAFF),
    Identity(BOB, BOB, (STAFF, AUDITORS)),
    Identity(BOB, AUDITORS),
    Identity(0, 0),
]
WHO = ["anyone", "user:0", f"user:{ALICE}", f"user:{BOB}", f"group:{STAFF}", f"group:{AUDITORS}"]
# The user who sets the stage, and whom every policy lets do anything.
KEEPER = 3000

# Every label may use it, since the player directs its actors through it.
PLAYER = "/run/player"

# An episode fills in the fields.
TREES = [f"directory:{{stage}}/tree{number}" for number in range(4)]
STREAMS = [f"connect:{{stage}}/stream{number}" for number in range(2)]
DATAGRAMS = [f"connect:{{stage}}/datagram{number}" for number in range(2)]
SERVERS = [f"connect:127.0.0.1:{{ports[{number}]}}" for number in range(2)]
PORT = "accept:{ports[2]}"
DESTINATIONS = [*TREES, *STREAMS, *DATAGRAMS, *SERVERS, PORT, "anywhere"]

GRANTS = [
    Grant(who, tag, privilege, automatic)
    for who, tag in product(WHO, TAGS + FAMILIES)
    for privilege, automatic in product(("add", "remove"), (False, True))
    if not automatic or (privilege == "add" and is_secrecy(tag))
]
CREATORS = [Grant(who, family, "create") for who, family in product(WHO, FAMILIES)]
EXEMPTIONS = [Exemption(*fields) for fields in product(WHO, TAGS + FAMILIES, DESTINATIONS)]

policies = st.builds(
    Policy,
    grants=st.builds(
        list.__add__,
        st.lists(st.sampled_from(GRANTS), min_size=22, max_size=50, unique_by=lambda g: g[:3]),
        st.lists(st.sampled_from(CREATORS), min_size=2, max_size=5, unique=True),
    ),
    exemptions=st.lists(st.sampled_from(EXEMPTIONS), min_size=42, max_size=126, unique=True),
    conflicts=st.lists(st.sampled_from([*combinations(TAGS, 2)]), max_size=2, unique=True),
)


def as_sql(policy, **fields):
    keeper = f"user:{KEEPER}"
    grants = [Grant(keeper, *pair) for pair in product(TAGS, ("add", "remove"))]
    exemptions = [Exemption(keeper, tag, "anywhere") for tag in TAGS]
    exemptions += [Exemption("anyone", tag, f"connect:{PLAYER}") for tag in TAGS + FAMILIES]
    rows = [
        *(
            row("tags", name=tag, kind="secrecy" if is_secrecy(tag) else "integrity")
            for tag in TAGS + FAMILIES
        ),
        *(row("grants", **grant._asdict()) for grant in (*grants, *policy.grants)),
        *(row("conflicts", tag=tag, other=other) for tag, other in policy.conflicts),
        *(
            (release if is_secrecy(tag) else endorsement)(destination.format(**fields), tag, who)
            for who, tag, destination in (*exemptions, *policy.exemptions)
        ),
    ]
    return "\n".join(rows)
