# SPDX-License-Identifier: Apache-2.0
"""Plays random operations on the model, and scripts them with the outcomes that it gives.

To add an operation, give rules.Model its rule and Episode a method, and list it in WEIGHTS.
"""

import fcntl
import os
import signal
import socket
from collections import Counter
from itertools import product

from . import policies
from .rules import INTEGRITY, UNLABELLED, Handle, Model, Object, Process, Refusal, may_flow, secrecy
from .script import SCRATCH

MAX_PROCESSES = 6
MAX_HANDLES = 8
WEIGHTS = {
    **dict.fromkeys(("strip", "close", "fork", "pass_on"), 1),
    **dict.fromkeys(("spawn", "pipe", "socket_pair", "listen", "mkdir", "rename"), 2),
    **dict.fromkeys(("connect_unix", "connect_tcp", "send_datagram", "signal", "stat"), 3),
    **dict.fromkeys(("create", "link", "relabel", "open_to_read", "open_to_write"), 4),
    **dict.fromkeys(("create_tag", "delegate", "take_back"), 2),
    "change": 6,
    **dict.fromkeys(("read", "write"), 18),
}
# Each of these has to be seen both allowed and refused.
JUDGED = {
    "look_up",
    "use another's tag",
    *WEIGHTS.keys() - {"strip", "close", "spawn", "fork", "pipe", "socket_pair", "read", "write"},
    *(
        f"{verb} {kind}"
        for verb in ("read", "write")
        for kind in ("file", "pipe", "socket pair", "UNIX", "TCP")
    ),
}
# Those, and the uses of a privilege that show where it came from or why it has gone.
REQUIRED = {
    *((kind, allowed) for kind in JUDGED for allowed in (True, False)),
    ("use own tag", True),
    *((f"use what was {how}", True) for how in ("given", "passed on")),
    *((f"use what was {how}", False) for how in ("taken back", "taken back upstream", "lost")),
}


def show(label):
    return "{" + ",".join(sorted(label)) + "}"


def describe(*names):
    return " to ".join(
        "/".join(part.text + show(part.file.label) for part in (*name.above(), name))
        for name in names
    )


def error_of(rule, *arguments):
    try:
        rule(*arguments)
    except Refusal as refusal:
        return refusal.args[0]
    return None


def use_weight(verb, process, handle):
    """Few descriptors have another label than their holder, and fewer go against the flow."""
    ends = process.label, handle.target.label
    if not may_flow(*(ends if verb == "write" else reversed(ends))):
        return 16
    return 1 if ends[0] == ends[1] else 6


class Episode:
    """A few processes that act on a stage. Each operation takes the one that is to act."""

    def __init__(self, script, stage, policy, random):
        self.script, self.stage, self.random = script, stage, random
        self.model = Model(policy)
        self.tally = Counter()
        self.actors = {}
        # Asking for a label costs more than most operations. So one that should not have changed
        # is compared only when its process ends, or the policy does.
        self._compared = {}
        stage.furnish(self._random_label)
        for _ in range(3):
            self.spawn(None)

    def add_steps(self, number):
        for operation in self.random.choices([*WEIGHTS], [*WEIGHTS.values()], k=number):
            getattr(self, operation)(self.random.choice(self.model.processes))
            for process in self.model.processes:
                if process.label != self._compared.get(process):
                    self._compare_labels(process)
        for process in self.model.processes:
            self._compare_labels(process)

    def replace_policy(self, policy, apply):
        """Just before, processes delegate privileges that they are about to lose."""
        after = Model(policy)
        after.creators = self.model.creators
        for process in self.model.processes:
            lost = [
                power
                for power in self._powers()
                if self.model.holds(process, *power) and not after.owns(process.identity, *power)
            ]
            if lost:
                self._offer("delegate to lose", [process], lost)
        apply(policy)
        self.model.policy = policy
        self._use_held(lambda delegation: not delegation.is_void())

    def _note(self, process, kind, detail, error=None):
        who = f"actor {self.actors[process].number} {tuple(process.identity)}"
        outcome = f"{error or 'allowed'}, leaving it {show(process.label)}"
        self.script.history.append(f"{who}: {kind} {detail}: {outcome}")
        self.tally[kind, error is None] += 1

    def _judge(self, process, kind, detail, rule, *arguments):
        """Returns the error that the rule gives."""
        error = error_of(rule, process, *arguments)
        self._note(process, kind, detail, error)
        return error

    def _compare_labels(self, process):
        actor = self.actors[process]
        actor.check_label(process.label)
        self._compared[process] = process.label
        for handle in process.handles:
            if handle.target.anonymous and self.model.holders(handle.target) == [process]:
                actor.check_label(handle.target.label, handle.read_fd)

    def _random_label(self):
        label = frozenset(tag for tag in policies.TAGS if self.random.random() < 0.22)
        return label if self.model.policy.permits(label) else UNLABELLED

    def _nearby_label(self, label):
        return label ^ {*self.random.sample(self._tags(), self.random.choice((0, 1, 1, 1, 1, 2)))}

    def _tags(self):
        """Only the latest of those made, or labels would seldom be alike."""
        return policies.TAGS + [*self.model.creators][-1:]

    def _favour(self, choices, is_favoured):
        favoured = [*filter(is_favoured, choices)] if self.random.random() < 0.8 else []
        return self.random.choice(favoured or choices)

    # Processes

    def _admit(self, process, actor, kind, detail):
        self.actors[process] = actor
        self._note(process, kind, detail)
        if len(self.model.processes) > MAX_PROCESSES:
            self._compare_labels(self.model.processes[0])
            oldest = self.actors.pop(self.model.processes.pop(0))
            oldest.call("exit_group", 0)
            self.stage.keeper.call("wait4", oldest)
            self._close_buffered_pipes()

    def spawn(self, _process):
        process = Process(self.random.choice(policies.IDENTITIES), self._random_label())
        actor = self.stage.keeper.fork(sibling=False)
        actor.change(UNLABELLED, process.label)
        actor.become(*process.identity)
        self.model.processes.append(process)
        self._admit(process, actor, "spawn", "")

    def fork(self, parent):
        actor = self.actors[parent]
        child = self.model.fork(parent)
        self._admit(child, actor.fork(sibling=True), "fork", f"from actor {actor.number}")

    def change(self, process):
        self._change(process, self._nearby_label(process.label))

    def _change(self, process, new):
        old = process.label
        error = self._judge(process, "change", f"to {show(new)}", self.model.change, new)
        self.actors[process].change(old, new, error)

    def strip(self, process):
        process.stripped = True
        self._note(process, "strip", "")
        self.actors[process].strip()

    def signal(self, process):
        target = self.random.choice(self.model.processes)
        detail = f"actor {self.actors[target].number} {show(target.label)}"
        error = self._judge(process, "signal", detail, self.model.write, target.label)
        self.actors[process].call("kill", self.actors[target], signal.SIGURG, error=error)

    # Run-time tags and delegations

    def _create_tag(self, process, kind, family):
        taken = [tag for tag in self.model.creators if tag.startswith(family[:-1])]
        tag = taken[-1] if taken and self.random.random() < 0.2 else self.stage.new_tag(family)
        error = self._judge(process, kind, tag, self.model.create_tag, family, tag)
        self.actors[process].create_tag(tag, error)
        return None if error else tag

    def create_tag(self, _process):
        creator = self._favour(self.model.processes, lambda process: not process.label)
        if tag := self._create_tag(creator, "create_tag", self.random.choice(policies.FAMILIES)):
            uses = [*product(self.model.processes, ("add", "remove"))]
            lacking = self._favour(uses, lambda use: not self.model.holds(*use, tag))
            for process, privilege in (lacking, *self.random.sample(uses, 2)):
                own = process.identity.uid == creator.identity.uid
                kind = "use own tag" if own else "use another's tag"
                self._exercise(process, kind, privilege, tag)

    def _give(self, giver, kind, receiver, privilege, tag):
        other = self.actors[receiver]
        detail = f"{privilege} on {tag} to actor {other.number} {show(receiver.label)}"
        error = self._judge(giver, kind, detail, self.model.delegate, receiver, privilege, tag)
        self.actors[giver].delegate(other, privilege, tag, len(giver.given), error)
        return error

    def _exercise(self, process, kind, privilege, tag):
        """If the label leaves no way to use the privilege, the process delegates it to itself."""
        if privilege == "create" and not process.label:
            self._create_tag(process, kind, tag)
        elif privilege == ("remove" if tag in process.label else "add"):
            old, new = process.label, process.label ^ {tag}
            error = self._judge(process, kind, f"to be {show(new)}", self.model.change, new)
            self.actors[process].change(old, new, error)
        else:
            self._give(process, kind, process, privilege, tag)

    def _use_delegation(self, process, delegation):
        power = delegation.privilege, delegation.tag
        counted = self.model.delegated(process, *power)
        if process.stripped or self.model.owns(process.identity, *power):
            how = "beside the point"
        elif delegation not in process.held:
            how = "withheld"
        elif counted:
            how = "passed on" if counted.basis else "given"
        elif delegation.is_void():
            how = "taken back" if delegation.taken_back else "taken back upstream"
        else:
            how = "lost"
        self._exercise(process, f"use what was {how}", *power)

    def _use_held(self, wanted):
        """Each holder tries each privilege that it has by such a delegation."""
        for process in self.model.processes:
            chosen = {(d.privilege, d.tag): d for d in reversed(process.held) if wanted(d)}
            for delegation in chosen.values():
                self._use_delegation(process, delegation)

    def _offer(self, kind, givers, powers):
        """Favours an offer that is allowed and makes a difference."""
        owned = {
            (process, power)
            for process, power in product(self.model.processes, powers)
            if self.model.holds(process, *power)
        }

        def matters(offer):
            giver, receiver, power = offer
            needed = (receiver, power) not in owned and not receiver.stripped
            return needed and (giver, power) in owned and may_flow(giver.label, receiver.label)

        offers = [*product(givers, self.model.processes, powers)]
        giver, receiver, power = self._favour(offers, matters)
        if self._give(giver, kind, receiver, *power):
            return
        delegation = giver.given[-1]
        # Few processes live long enough for chance alone to build a chain and cut it.
        if kind == "delegate" and self.random.random() < 0.6:
            # A child is sure to need it too, but takes the place of the oldest process.
            if self.model.processes[0] not in (giver, receiver):
                self.fork(receiver)
            self._offer("pass_on", [receiver], [power])
            if self.random.random() < 0.7:
                self._take_back(giver, delegation)
        else:
            self._use_delegation(receiver, delegation)

    def _powers(self):
        return [*product(("add", "remove"), self._tags()), *product(["create"], policies.FAMILIES)]

    def delegate(self, _process):
        self._offer("delegate", self.model.processes, self._powers())

    def pass_on(self, _process):
        if held := [(process, d) for process in self.model.processes for d in process.held]:
            process, delegation = self.random.choice(held)
            self._offer("pass_on", [process], [(delegation.privilege, delegation.tag)])

    def _take_back(self, giver, delegation):
        live = [d for process in self.model.processes for d in process.held if not d.is_void()]
        number = giver.given.index(delegation) + 1
        error = self._judge(giver, "take_back", number, self.model.take_back, delegation)
        self.actors[giver].take_back(number, error)
        self._use_held(lambda other: other in live and delegation in other.chain())

    def take_back(self, _process):
        if given := [(process, d) for process in self.model.processes for d in process.given]:
            self._take_back(*self._favour(given, lambda pair: not self.model.may_take_back(*pair)))

    # Descriptors

    def _keep(self, process, handle):
        process.handles.append(handle)
        if len(process.handles) > MAX_HANDLES:
            self.close(process)

    def _close(self, process, handle):
        process.handles.remove(handle)
        fds = sorted({handle.read_fd, handle.write_fd} - {None})
        self._note(process, "close", fds)
        for fd in fds:
            self.actors[process].close(fd)

    def _close_buffered_pipes(self):
        """A pipe behind a private buffer does not follow its last holder's label.

        Whether one has a buffer can depend on the kernel's cache, which the model lacks.
        """
        for process in self.model.processes:
            for handle in [*process.handles]:
                alone = self.model.holders(handle.target) == [process]
                if alone and handle.kind == "pipe" and handle.target in process.outgrown:
                    self._close(process, handle)

    def close(self, process):
        if process.handles:
            self._close(process, self.random.choice(process.handles))
            self._close_buffered_pipes()

    def _use(self, verb, rule):
        uses = [
            (process, handle, fd)
            for process in self.model.processes
            for handle in process.handles
            if (fd := getattr(handle, f"{verb}_fd")) is not None
        ]
        if not uses:
            return
        weights = [use_weight(verb, process, handle) for process, handle, _ in uses]
        ((process, handle, fd),) = self.random.choices(uses, weights)
        detail = f"{fd} {handle.name or handle.target.destination or ''}{show(handle.target.label)}"
        error = self._judge(process, f"{verb} {handle.kind}", detail, rule, handle)
        self.actors[process].call(verb, fd, b"x", 1, error=error)

    def read(self, _process):
        self._use("read", self.model.read_handle)

    def write(self, _process):
        self._use("write", self.model.write_handle)

    def _make_ends(self, process, kind, *call):
        actor = self.actors[process]
        ends = actor.new_fd(), actor.new_fd()
        self._note(process, f"make {kind}", ends)
        actor.call(*call)
        self._keep(process, Handle(kind, Object(process.label, anonymous=True), *ends))
        # Unless it is shared, it follows its holder's label and is never refused.
        if self.random.random() < 0.5:
            self.fork(process)
            self.change(self.model.processes[-1])

    def pipe(self, process):
        self._make_ends(process, "pipe", "pipe2", SCRATCH, os.O_NONBLOCK)

    def socket_pair(self, process):
        kind = socket.SOCK_STREAM | socket.SOCK_NONBLOCK
        self._make_ends(process, "socket pair", "socketpair", socket.AF_UNIX, kind, 0, SCRATCH)

    # Sockets

    def _connect(self, process, kind, target, *rule):
        actor, detail = self.actors[process], f"{target.destination} {show(target.label)}"
        error = self._judge(process, f"connect_{kind.lower()}", detail, *rule)
        fd, address = self.stage.new_socket(actor, target.destination)
        actor.call("connect", fd, *address, error=error)
        if error:
            actor.close(fd)
        else:
            actor.call("fcntl", fd, fcntl.F_SETFL, os.O_NONBLOCK)
            self._keep(process, Handle(kind, target, fd, fd))

    def connect_unix(self, process):
        listener = self.random.choice(self.stage.streams)
        self._connect(process, "UNIX", listener, self.model.connect, listener)

    def connect_tcp(self, process):
        own = Object(process.label, self.random.choice(self.stage.servers).destination)
        self._connect(process, "TCP", own, self.model.write, UNLABELLED, {own.destination})

    def listen(self, process):
        actor = self.actors[process]
        error = self._judge(process, "listen", "", self.model.write, UNLABELLED, {policies.PORT})
        fd, address = self.stage.new_socket(actor, policies.PORT)
        actor.call("bind", fd, *address, error=error)
        if not error:
            actor.call("listen", fd, 1)
        actor.close(fd)

    def send_datagram(self, process):
        actor, peer = self.actors[process], self.random.choice(self.stage.datagrams)
        rule = (self.model.write, peer.label, {peer.destination})
        error = self._judge(
            process, "send_datagram", f"{peer.destination} {show(peer.label)}", *rule
        )
        fd, address = self.stage.new_socket(actor, peer.destination, socket.SOCK_DGRAM)
        actor.call("sendto", fd, b"x", 1, socket.MSG_DONTWAIT, *address, error=error)
        actor.close(fd)

    # Files

    def _pick(self, wanted=lambda name: True):
        return self.random.choice([name for name in self.stage.names if wanted(name)])

    def _new_name(self, file):
        def can_hold(name):
            inside_itself = any(part.file is file for part in (*name.above(), name))
            return name.file.is_directory and not inside_itself

        return self.stage.new_name(self._pick(can_hold), file)

    def _open(self, process, kind, name, rule, flags):
        error = self._judge(process, kind, describe(name), rule, name)
        fd = self.actors[process].open(str(name), flags, error)
        if not error and name.file.is_directory:
            self.actors[process].close(fd)
        elif not error:
            ends = (None, fd) if flags & os.O_WRONLY else (fd, None)
            self._keep(process, Handle("file", name.file, *ends, name))
        return error

    def open_to_read(self, process):
        name = self._pick()
        if self._open(process, "open_to_read", name, self.model.read_name, os.O_RDONLY):
            return
        # Only a change of label or of policy can get a read of an open file refused.
        if not name.file.is_directory and self.random.random() < 0.6:
            tags = sorted(secrecy(name.file.label) | INTEGRITY - name.file.label)
            self._change(process, process.label ^ {self.random.choice(tags or policies.TAGS)})

    def open_to_write(self, process):
        name = self._pick(lambda name: not name.file.is_directory)
        self._open(process, "open_to_write", name, self.model.open_to_write, os.O_WRONLY)

    def stat(self, process):
        name = self._pick()
        error = self._judge(process, "stat", describe(name), self.model.read_name, name)
        # A secret file whose name may be seen gives blank attributes in place of an error.
        blank = bool(secrecy(name.file.label) - process.label) and all(
            secrecy(directory.file.label) <= process.label for directory in name.above()
        )
        self.actors[process].stat(str(name), None if blank else error, blank=blank)

    def _made(self, process, name):
        self.stage.names.append(name)
        actor = self.actors[process]
        fd = actor.open(str(name), os.O_PATH)
        actor.check_label(name.file.label, fd)
        actor.close(fd)

    def create(self, process):
        name = self._new_name(Object(UNLABELLED))
        if not self._open(process, "create", name, self.model.create, os.O_WRONLY | os.O_CREAT):
            self._made(process, name)

    def mkdir(self, process):
        name = self._new_name(Object(UNLABELLED, is_directory=True))
        error = self._judge(process, "mkdir", describe(name), self.model.create, name)
        self.actors[process].call("mkdir", str(name), 0o777, error=error)
        if not error:
            self._made(process, name)

    def _name_again(self, process, kind, rule, old, new):
        paths = str(old), str(new)
        error = self._judge(process, kind, describe(old, new), rule, old, new)
        self.actors[process].call(kind, *paths, error=error)
        return error

    def link(self, process):
        old = self._pick(lambda name: not name.file.is_directory)
        new = self._new_name(old.file)
        if not self._name_again(process, "link", self.model.link, old, new):
            self._made(process, new)

    def rename(self, process):
        old = self._pick(lambda name: name not in self.stage.trees)
        self._name_again(process, "rename", self.model.rename, old, self._new_name(old.file))

    def relabel(self, process):
        actor, name = self.actors[process], self._pick()
        old, new = name.file.label, self._nearby_label(name.file.label)
        error = self._judge(process, "look_up", describe(name), self.model.look_up, name)
        fd = actor.open(str(name), os.O_PATH, error)
        if not error:
            error = self._judge(
                process, "relabel", f"to {show(new)}", self.model.relabel, name, new
            )
            actor.relabel(fd, old, new, error)
            actor.check_label(name.file.label, fd)
            actor.close(fd)
