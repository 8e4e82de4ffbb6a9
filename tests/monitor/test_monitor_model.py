# SPDX-License-Identifier: Apache-2.0
"""Random policies and questions, against the rules written out plainly."""

import ipaddress
import random
from collections import Counter

import pytest
from link_messages import (
    ALLOW,
    CREATE,
    HOLD,
    LOOKUP,
    READ,
    REFUSE,
    TAINT,
    WRITE,
    Rows,
    accept,
    connect,
    directory,
    pb,
    subject,
)

SECRECY, INTEGRITY = set("abc"), set("ij")
WHO = ["anyone", 1, 2, 256, "group:1", "group:3", "group:256"]
NETWORKS = {
    "connect:10.0.0.0/8:1": "10.0.0.0/8",
    "connect:10.0.0.1:1": "10.0.0.1/32",
    "connect:[::]/0:1": "::/0",
}
DESTINATIONS = [*NETWORKS, "accept:1", "directory:/d", "output", "terminal", "backup", "anywhere"]
PROGRAMS = ["/p", "/q"]


def random_rows(chance):
    rows, seen = Rows().tags(*sorted(SECRECY)).integrity(*sorted(INTEGRITY)), set()
    for _ in range(90):
        tag, to = chance.choice("abcij"), chance.choice(WHO)
        what = chance.choice([*DESTINATIONS, "add", "add", "add"])
        columns = {
            "program": chance.choice(["", "", *PROGRAMS]),
            "until": chance.choice([0, 0, 1, 2**33]),
        }
        if (key := (tag, to, what, *columns.values())) in seen:
            continue
        if what == "backup" and tag in INTEGRITY:
            continue
        seen.add(key)
        if what == "add":
            rows.grant(to, tag, what, automatic=tag in SECRECY and chance.random() < 0.8, **columns)
        else:
            (rows.release if tag in SECRECY else rows.endorse)(to, tag, what, **columns)
    return rows


class Model:
    def __init__(self, kernel, policy):
        self.policy = policy
        self.programs = {
            path: kernel.named_file(pb.NAMED_FILE_KIND_PROGRAM, path) for path in PROGRAMS
        }
        self.directory = kernel.named_file(pb.NAMED_FILE_KIND_DIRECTORY, "/d")

    def counts(self, row, asker):
        ids = {
            pb.WHO_KIND_ANYONE: [0],
            pb.WHO_KIND_USER: [asker.uid],
            pb.WHO_KIND_GROUP: [asker.gid, *asker.groups],
        }
        program = not row.program or self.programs[row.program] == asker.program
        return row.who.id in ids[row.who.kind] and program and row.until != 1

    def covers(self, text, destination):
        if (
            text in NETWORKS
            and destination.kind == pb.DESTINATION_KIND_CONNECT
            and destination.port == 1
        ):
            address = ipaddress.IPv6Address(destination.address)
            return (address.ipv4_mapped or address) in ipaddress.ip_network(NETWORKS[text])
        return {
            "accept:1": destination.kind == pb.DESTINATION_KIND_ACCEPT and destination.port == 1,
            "directory:/d": self.directory in destination.named_files,
            "output": destination.output,
            "terminal": destination.output_kind == pb.OUTPUT_KIND_TERMINAL,
            "backup": destination.output_kind == pb.OUTPUT_KIND_ARCHIVE,
            "anywhere": True,
        }.get(text, False)

    def answer(self, asker, own, operation, other, destination):
        """The verdict, and the tags of the label that comes with it."""
        rows = [*self.policy.releases, *self.policy.endorsements]
        excepted = {
            r.tag for r in rows if self.counts(r, asker) and self.covers(r.destination, destination)
        }
        automatic = {r.tag for r in self.policy.grants if r.automatic and self.counts(r, asker)}
        if operation in (WRITE, CREATE):
            if (own - other) & SECRECY - excepted or (other - own) & INTEGRITY:
                return REFUSE, set()
            return ALLOW, own & (other | INTEGRITY) if operation == CREATE else set()
        if operation == READ and (own - other) & INTEGRITY - excepted:
            return REFUSE, set()
        if not (missing := (other - own) & SECRECY):
            return ALLOW, set()
        if operation == HOLD or missing - automatic or {"a", "c"} <= own | missing:
            return REFUSE, set()
        return TAINT, own | missing


@pytest.mark.parametrize("seed", range(5))
def test_answers_match_the_model(kernel, seed):
    chance = random.Random(seed)
    rows = random_rows(chance)
    kernel.apply(rows)
    sets = [frozenset(t for bit, t in enumerate("abcij") if n >> bit & 1) for n in range(32)]
    labels = {tags: kernel.label(*tags) for tags in sets}
    kernel.apply(rows.conflict("c", "a"))
    model, verdicts = Model(kernel, rows.policy), Counter()
    destinations = [connect(address, 1) for address in ("10.0.0.1", "10.0.0.2", "11.0.0.1", "::1")]
    destinations += [
        connect("10.0.0.1", 2),
        accept(1),
        accept(2),
        pb.Destination(),
        pb.Destination(output=True),
        pb.Destination(output=True, output_kind=pb.OUTPUT_KIND_TERMINAL),
        pb.Destination(output=True, output_kind=pb.OUTPUT_KIND_FILE),
        pb.Destination(output_kind=pb.OUTPUT_KIND_ARCHIVE),
    ]
    destinations += [directory(), directory(7, model.directory)]
    for _ in range(2000):
        own, other = chance.choices(sets, k=2)
        asker = subject(
            labels[own],
            chance.choice([1, 2, 3, 256]),
            gid=chance.choice([1, 2]),
            groups=chance.sample([1, 2, 3, 256], chance.randrange(3)),
            program=chance.choice([0, 7, *model.programs.values()]),
        )
        operation, destination = (
            chance.choice([READ, WRITE, LOOKUP, CREATE, HOLD]),
            chance.choice(destinations),
        )
        verdict, tags = model.answer(asker, own, operation, other, destination)
        answer = kernel.ask(asker, operation, labels[other], destination)
        assert (answer.verdict, answer.label) == (verdict, labels[frozenset(tags)])
        verdicts[verdict] += 1
    assert min(verdicts[verdict] for verdict in (REFUSE, ALLOW, TAINT)) > 20
