# SPDX-License-Identifier: Apache-2.0
"""Citadel's rules, with no cache, no label ids and no I/O.

A label is a frozenset of tags. An operation returns if it is allowed and raises Refusal if not.
Tags that a process took on before a refusal stay with it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

SECRECY = frozenset({"red", "green", "blue"})
INTEGRITY = frozenset({"signed", "vetted"})
SECRECY_FAMILY, INTEGRITY_FAMILY = "team/*", "mark/*"
UNLABELLED = frozenset()


def covering(tag):
    """The names by which a row can bear on a tag: its own, and its family's."""
    return {tag, tag.partition("/")[0] + "/*"}


def is_secrecy(tag):
    return tag in SECRECY or SECRECY_FAMILY in covering(tag)


def secrecy(label):
    return frozenset(filter(is_secrecy, label))


def integrity(label):
    return label - secrecy(label)


def may_flow(source, sink):
    return secrecy(source) <= sink and integrity(sink) <= source


class Refusal(Exception):
    """Its argument is the name of the error."""


def require(condition, error="EACCES"):
    if not condition:
        raise Refusal(error)


class Grant(NamedTuple):
    who: str
    tag: str
    privilege: str
    automatic: bool = False


class Exemption(NamedTuple):
    """A release if the tag is for secrecy, and an endorsement if it is for integrity."""

    who: str
    tag: str
    destination: str


class Policy(NamedTuple):
    grants: list[Grant]
    exemptions: list[Exemption]
    conflicts: list[tuple[str, str]]

    def permits(self, label):
        return not any({*pair} <= label for pair in self.conflicts)


class Identity(NamedTuple):
    uid: int
    gid: int
    groups: tuple[int, ...] = ()

    def matches(self, who):
        return who in ("anyone", f"user:{self.uid}") or any(
            who == f"group:{gid}" for gid in (self.gid, *self.groups)
        )


@dataclass(eq=False)
class Object:
    label: frozenset
    # What a row can call it, if anything.
    destination: str | None = None
    # Whether it has no name and leads nowhere, as a pipe or a socket pair.
    anonymous: bool = False
    is_directory: bool = False
    links: int = 1


@dataclass(eq=False)
class Name:
    """An entry in a directory."""

    parent: "Name | None"
    text: str
    file: Object

    def above(self):
        return [*self.parent.above(), self.parent] if self.parent else []

    def destinations(self):
        return {name.file.destination for name in (*self.above(), self)}

    def __str__(self):
        return "/".join(name.text for name in (*self.above(), self))


@dataclass(eq=False)
class Handle:
    """Something open. Reading and writing may use different descriptors, or have none."""

    kind: str
    target: Object
    read_fd: int | None = None
    write_fd: int | None = None
    name: Name | None = None


@dataclass(eq=False)
class Delegation:
    privilege: str
    tag: str
    # Of the first giver in its chain.
    origin: Identity
    # The one that it was passed on from, if any.
    basis: "Delegation | None"
    # The giver's, when it gave.
    label: frozenset
    taken_back: bool = False

    def chain(self):
        return [self, *(self.basis.chain() if self.basis else ())]

    def is_void(self):
        return any(link.taken_back for link in self.chain())


@dataclass(eq=False)
class Process:
    identity: Identity
    label: frozenset
    stripped: bool = False
    handles: list[Handle] = field(default_factory=list)
    # The earliest first.
    held: list[Delegation] = field(default_factory=list)
    given: list[Delegation] = field(default_factory=list)
    # What it, or the parent before it, has held while their labels differed.
    outgrown: set[Object] = field(default_factory=set)

    def received(self, privilege, tag):
        return [d for d in self.held if (d.privilege, d.tag) == (privilege, tag)]


class Model:
    def __init__(self, policy):
        self.policy = policy
        self.processes = []
        # The user who made each run-time tag.
        self.creators = {}

    # Privileges and exemptions

    def is_granted(self, identity, privilege, tag, *, automatic=False):
        return any(
            identity.matches(grant.who)
            and grant.privilege == privilege
            and grant.tag in covering(tag)
            and (grant.automatic or not automatic)
            for grant in self.policy.grants
        )

    def owns(self, identity, privilege, tag):
        return self.is_granted(identity, privilege, tag) or self.creators.get(tag) == identity.uid

    def delegated(self, process, privilege, tag):
        """The earliest delegation that counts, or None."""
        for delegation in process.received(privilege, tag):
            if not delegation.is_void() and self.owns(delegation.origin, privilege, tag):
                return delegation
        return None

    def holds(self, process, privilege, tag):
        if process.stripped and privilege == ("remove" if is_secrecy(tag) else "add"):
            return False
        return self.owns(process.identity, privilege, tag) or bool(
            self.delegated(process, privilege, tag)
        )

    def exempt(self, process, tags, destinations):
        named = {
            row.tag
            for row in self.policy.exemptions
            if process.identity.matches(row.who) and row.destination in {"anywhere", *destinations}
        }
        return all(covering(tag) & named for tag in tags)

    def create_tag(self, process, family, tag):
        require(not process.label)
        require(self.holds(process, "create", family))
        require(tag not in self.creators, "EEXIST")
        self.creators[tag] = process.identity.uid

    def delegate(self, giver, receiver, privilege, tag):
        require(self.holds(giver, privilege, tag))
        arrives = may_flow(giver.label, receiver.label)
        # A giver is told nothing of the integrity of a receiver that is more secret.
        require(arrives or secrecy(giver.label) < secrecy(receiver.label))
        own = self.owns(giver.identity, privilege, tag)
        basis = None if own else self.delegated(giver, privilege, tag)
        origin = giver.identity if own else basis.origin
        giver.given.append(Delegation(privilege, tag, origin, basis, giver.label))
        if arrives:
            receiver.held.append(giver.given[-1])

    def may_take_back(self, giver, delegation):
        gained = secrecy(giver.label) - delegation.label
        return delegation.taken_back or all(self.holds(giver, "remove", tag) for tag in gained)

    def take_back(self, giver, delegation):
        require(self.may_take_back(giver, delegation))
        delegation.taken_back = True

    def holders(self, target):
        return [p for p in self.processes if any(h.target is target for h in p.handles)]

    # Labels of processes

    def _become(self, process, label):
        for target in (handle.target for handle in process.handles):
            alone = target.anonymous and self.holders(target) == [process]
            if alone and target.label == process.label:
                target.label = label
            if target.label != label:
                process.outgrown.add(target)
        process.label = label

    def _check_change(self, process, old, new):
        require(all(self.holds(process, "add", tag) for tag in new - old))
        require(all(self.holds(process, "remove", tag) for tag in old - new))
        require(self.policy.permits(new))

    def change(self, process, label):
        if label != process.label:
            self._check_change(process, process.label, label)
            self._become(process, label)

    def fork(self, parent):
        child = Process(parent.identity, parent.label, parent.stripped, [*parent.handles])
        child.outgrown |= parent.outgrown
        self.processes.append(child)
        return child

    # Flows

    def learn(self, process, label):
        """Secrecy's half of a flow to the process."""
        if missing := secrecy(label) - process.label:
            for tag in missing:
                require(self.is_granted(process.identity, "add", tag, automatic=True))
            require(self.policy.permits(process.label | missing))
            self._become(process, process.label | missing)

    def read(self, process, label, destinations=()):
        require(self.exempt(process, integrity(process.label) - label, destinations))
        self.learn(process, label)

    def write(self, process, label, destinations=()):
        require(self.exempt(process, secrecy(process.label) - label, destinations))
        require(integrity(label) <= process.label)

    def connect(self, process, listener):
        self.read(process, listener.label, {listener.destination})
        self.write(process, listener.label, {listener.destination})

    def read_handle(self, process, handle):
        destinations = handle.name.destinations() if handle.name else {handle.target.destination}
        self.read(process, handle.target.label, destinations)
        if handle.kind == "TCP":
            self.read(process, UNLABELLED, destinations)

    def write_handle(self, process, handle):
        if handle.name:
            self._write_content(process, handle.name)
        else:
            label = UNLABELLED if handle.kind == "TCP" else handle.target.label
            self.write(process, label, {handle.target.destination})

    # Files

    def look_up(self, process, name):
        for directory in name.above():
            self.learn(process, directory.file.label)

    def read_name(self, process, name):
        self.look_up(process, name)
        self.read(process, name.file.label, name.destinations())

    def _write_name(self, process, name):
        self.write(process, name.file.label, name.destinations())

    def _write_content(self, process, name):
        """What is written to a file with two names does not stay in the tree of either."""
        self.write(process, name.file.label, name.destinations() if name.file.links == 1 else ())

    def open_to_write(self, process, name):
        self.look_up(process, name)
        self._write_content(process, name)

    def create(self, process, new):
        self.look_up(process, new)
        self._write_name(process, new.parent)
        released = secrecy(process.label) - new.parent.file.label
        new.file.label = process.label - released

    def _check_fits(self, new):
        require(secrecy(new.parent.file.label) <= new.file.label, "EXDEV")

    def link(self, process, old, new):
        self.look_up(process, old)
        self.look_up(process, new)
        self._write_name(process, new.parent)
        self._check_fits(new)
        self._write_name(process, old)  # its link count
        old.file.links += 1

    def rename(self, process, old, new):
        self.look_up(process, old)
        self.look_up(process, new)
        self._write_name(process, old.parent)
        self._write_name(process, new.parent)
        if old.file.is_directory and old.parent is not new.parent:
            self._write_name(process, old)  # its ".."
        self._check_fits(new)
        old.parent, old.text = new.parent, new.text

    def relabel(self, process, name, label):
        file = name.file
        if label == file.label:
            return
        self._check_change(process, file.label, label)
        # A label is itself data, written to the file as it was and as it will be.
        for either in (file.label, label):
            leaving = secrecy(process.label) - either
            require(all(self.holds(process, "remove", tag) for tag in leaving))
        vouched = integrity(label) - process.label
        require(all(self.holds(process, "add", tag) for tag in vouched))
        require(not self.holders(file), "EBUSY")
        file.label = label
