# SPDX-License-Identifier: Apache-2.0
"""Random policies, and their SQL."""

from itertools import combinations, product

from hypothesis import strategies as st
from sites import ALICE, BOB, endorsement, release, row

from .rules import INTEGRITY, SECRECY, Exemption, Grant, Identity, Policy

TAGS = sorted(SECRECY | INTEGRITY)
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
PLACES = [*TREES, *STREAMS, *DATAGRAMS, *SERVERS, PORT, "anywhere"]

GRANTS = [
    Grant(who, tag, privilege, automatic)
    for who, tag, privilege, automatic in product(WHO, TAGS, ("add", "remove"), (False, True))
    if not automatic or (privilege == "add" and tag in SECRECY)
]
EXEMPTIONS = [Exemption(*fields) for fields in product(WHO, TAGS, PLACES)]

policies = st.builds(
    Policy,
    grants=st.lists(st.sampled_from(GRANTS), min_size=16, max_size=36, unique_by=lambda g: g[:3]),
    exemptions=st.lists(st.sampled_from(EXEMPTIONS), min_size=30, max_size=90, unique=True),
    conflicts=st.lists(st.sampled_from([*combinations(TAGS, 2)]), max_size=2, unique=True),
)


def as_sql(policy, **fields):
    keeper = f"user:{KEEPER}"
    grants = [Grant(keeper, *pair) for pair in product(TAGS, ("add", "remove"))]
    exemptions = [Exemption(keeper, tag, "anywhere") for tag in TAGS]
    exemptions += [Exemption("anyone", tag, f"connect:{PLAYER}") for tag in TAGS]
    rows = [
        *(row("tags", name=tag, kind="secrecy" if tag in SECRECY else "integrity") for tag in TAGS),
        *(row("grants", **grant._asdict()) for grant in (*grants, *policy.grants)),
        *(row("conflicts", tag=tag, other=other) for tag, other in policy.conflicts),
        *(
            (release if tag in SECRECY else endorsement)(place.format(**fields), tag, who)
            for who, tag, place in (*exemptions, *policy.exemptions)
        ),
    ]
    return "\n".join(rows)
