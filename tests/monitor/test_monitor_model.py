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
    inner_address,
    pb,
    peer,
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
PEERS = {"peer:x": b"x" * 32, "peer:y": b"y" * 32}
DESTINATIONS += PEERS
PROGRAMS = ["/p", "/q"]


def random_rows(chance):
    rows, seen = Rows().tags(*sorted(SECRECY)).integrity(*sorted(INTEGRITY)), set()
    for name, key in PEERS.items():
        rows.peer(name.removeprefix("peer:"), key)
    for _ in range(105):
        tag, to = chance.choice("abcij"), chance.choice(WHO)
        what = chance.choice([*DESTINATIONS, "add", "add", "add"])
        columns = {
            "program": chance.choice(["", "", *PROGRAMS]),
            "until": chance.choice([0, 0, 1, 2**33]),
        }
        if what in PEERS:
            columns["program"] = ""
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
        if text in PEERS:
            return destination == peer(PEERS[text])
        return {
            "accept:1": destination.kind == pb.DESTINATION_KIND_ACCEPT and destination.port == 1,
            "directory:/d": self.directory in destination.named_files,
            "output": destination.output,
            "terminal": destination.output_kind == pb.OUTPUT_KIND_TERMINAL,
            "backup": destination.output_kind == pb.OUTPUT_KIND_ARCHIVE,
            "anywhere": True,
        }.get(text, False)

    def excepted(self, asker, destination):
        rows = [*self.policy.releases, *self.policy.endorsements]
        return {
            r.tag for r in rows if self.counts(r, asker) and self.covers(r.destination, destination)
        }

    def answer(self, asker, own, operation, other, destination):
        """The verdict, and the tags of the label that comes with it."""
        excepted = self.excepted(asker, destination)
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
    destinations += [peer(key) for key in (*PEERS.values(), b"z" * 32)]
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
    for number in range(1, 200):
        own = chance.choice(sets[1:])
        asker = subject(labels[own], chance.choice([1, 2, 3, 256]), gid=chance.choice([1, 2]))
        allowed = [own <= model.excepted(asker, peer(key)) for key in PEERS.values()]
        # The program of the run that made the network counts for nothing.
        asker.program = chance.choice([0, *model.programs.values()])
        shared = {
            "serial": number,
            "number": number,
            "name": b"u/n",
            "address": inner_address(kernel.key),
        }
        result = kernel.link("ANNOUNCE", {"caller": asker, "shared": shared})[1]
        assert [item.peer for item in result.link.peers] == [n for n in (1, 2) if allowed[n - 1]]
        verdicts.update("linked" if each else "not linked" for each in allowed)
    assert min(verdicts["linked"], verdicts["not linked"]) > 0
    assert min(verdicts[verdict] for verdict in (REFUSE, ALLOW, TAINT)) > 20
