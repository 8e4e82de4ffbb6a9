# SPDX-License-Identifier: Apache-2.0
"""Whatever secret a labelled process acts on, an unlabelled user gets the same from the library.

The observer is the sender's own user, and compares whole replies. The counters that root sees are
a known exception.
"""

import os
from contextlib import suppress
from functools import partial

import pytest
from library_calls import (
    DECLARATIONS,
    FAMILY,
    GUARDED,
    KEY,
    accepting,
    connecting,
    create,
    delegate,
    delegate_often,
    delegation_of,
    error_in,
    grant,
    new_token,
    outcome,
    present,
    publish,
    raw_reply,
    reading,
    reserve,
    take_back,
    writing,
)
from link_messages import pb
from probes import Refused
from sites import ALICE, BOB, SECRET, row
from tasks import error_of

# What the sender's secret picks from.
BITS = ("bit0", "bit1")
WHY = pb.Call(why=pb.WhyCall())
PUBLISH = pb.Call(publish=pb.PublishCall())
DESCRIBE = pb.Call(describe=pb.DescribeCall())


@pytest.fixture(scope="module")
def site(shared_site):
    shared_site.apply(
        *DECLARATIONS,
        *(row("tags", name=tag) for tag in BITS),
        *(grant(ALICE, tag, "add") for tag in (*BITS, GUARDED)),
        *(grant(KEY, tag, "add") for tag in BITS),
        grant(ALICE, FAMILY, "create"),
    )
    yield shared_site
    shared_site.reset()


class Scene:
    """What the two ends agree on while both are unlabelled. Each list has an item for each bit."""

    def __init__(self, site):
        self.site = site
        self.sender, self.observer = site.process(uid=ALICE), site.process(uid=ALICE)
        self.ask = partial(raw_reply, self.observer, self.observer.open("/dev/citadel", os.O_RDWR))
        self.receivers = [site.process(uid=BOB) for _ in BITS]
        self.given = [delegate(self.sender, receiver) for receiver in self.receivers]
        self.strangers = [site.process(uid=BOB) for _ in BITS]
        self.names = [f"customer/leak{site.unique():06}" for _ in BITS]
        self.tokens = [new_token(site, tag) for tag in BITS]
        self.files = [site.file() for _ in BITS]
        for path in self.files:
            site.root.call("chown", path, ALICE, ALICE)
        copies = [site.file() for _ in BITS]
        self.targets = [self.sender.open(path, os.O_WRONLY) for path in copies]
        self.copies = [self.observer.open(path) for path in copies]
        self.source = self.sender.open(site.file(content=b"text"), os.O_PATH)
        self.accomplice = site.process(SECRET, uid=ALICE)
        # Whatever the secret, there is an unlabelled refusal to be pushed out or reordered.
        assert error_of(self.observer.open, "/srv/closed") == "EACCES"

    def observe(self):
        """The replies to every call that an unlabelled user can make."""
        seen, observer = {}, self.observer

        def ask(name, *request, **fields):
            seen[name] = self.ask(*request, **fields)

        status = pb.Reply.FromString(self.ask(pb.ACTION_STATUS))
        status.status.lease_ms = 0
        seen["kernel status"] = status.SerializeToString()
        ask("monitor status", pb.ACTION_CALL, pb.Call(status=pb.StatusCall()))
        ask("label", pb.ACTION_CALL, DESCRIBE)
        seen["why"], seen["own why"] = self.why(), self.why(own_label=True)
        pidfd = observer.call("pidfd_open", self.accomplice.pid, 0)
        for bit, tag in enumerate(BITS):
            fd = observer.open(self.files[bit], os.O_PATH)
            ask(f"file's label {bit}", pb.ACTION_DESCRIBE, DESCRIBE, fd=fd)
            ask(f"publish {bit}", pb.ACTION_PUBLISH, PUBLISH, fd=fd, target_fd=self.new_file())
            seen[f"copy {bit}"] = observer.read(self.copies[bit])
            flows = pb.Flows(flows=[reading(fd), writing(fd), connecting(9 + bit)])
            ask(f"reserve {bit}", pb.ACTION_RESERVE, flows=flows)
            seen[f"create {bit}"] = outcome(create, observer, self.names[bit]) == "allowed"
            seen[f"token {bit}"] = outcome(present, observer, self.tokens[bit])
            seen[f"kept {bit}"] = outcome(delegate, self.receivers[bit], self.receivers[bit])
            seen[f"given {bit}"] = outcome(delegate, self.strangers[bit], self.strangers[bit])
            ask(f"number {bit}", pb.ACTION_DELEGATE, delegation_of(tag, "add"), fd=pidfd)
            call = pb.Call(take_back=pb.TakeBackCall())
            ask(f"take back {bit}", pb.ACTION_TAKE_BACK, call, delegation=bit + 1)
        return seen

    def why(self, **fields):
        """Without the time, and without the refusals of earlier scenes."""
        reply = pb.Reply.FromString(self.ask(pb.ACTION_WHY, WHY, **fields))
        result = pb.Result.FromString(reply.body)
        del result.why.plain.explanations[1:]
        for latest in result.why.plain.explanations:
            latest.time, latest.pid = 0, int(latest.pid == self.observer.pid)
        return reply.error, result.SerializeToString()

    def new_file(self):
        return self.observer.open("/dev/shm", os.O_TMPFILE | os.O_WRONLY)

    def listed(self):
        call = pb.Call(list=pb.ListCall(after="customer/leak"))
        return self.ask(pb.ACTION_CALL, call)

    # What a sender may try.

    def create(self, bit):
        create(self.sender, self.names[bit])

    def delegate(self, bit):
        delegate(self.sender, self.strangers[bit])

    def take_back(self, bit):
        take_back(self.sender, self.given[bit])

    def present(self, bit):
        present(self.sender, self.tokens[bit])

    def publish(self, bit):
        publish(self.sender, self.source, self.targets[bit])

    def relabel(self, bit):
        self.sender.relabel(self.files[bit], add=[BITS[bit]])

    def change_and_be_refused(self, bit):
        self.sender.change(add=[BITS[bit]])
        assert error_of(self.sender.open, self.files[bit], os.O_WRONLY) == "EACCES"

    def reserve(self, bit):
        reserve(self.sender, writing(self.targets[bit]), connecting(9 + bit), accepting(9 + bit))

    def use_up_numbers(self, bit):
        reply = delegate_often(self.sender, self.accomplice, (3, 200)[bit])
        assert error_in(reply) == (None, "EDQUOT")[bit]


# These would show, and so are refused to a labelled sender. The others are allowed.
VISIBLE = ["create", "delegate", "take_back", "present", "publish", "relabel"]
INVISIBLE = ["change_and_be_refused", "reserve", "use_up_numbers"]


def play(site, act, secret, labelled=True):
    """Whether the act was allowed, and what the observer then saw."""
    scene, allowed = Scene(site), False
    listed = scene.listed()
    if labelled:
        scene.sender.change(add=[SECRET], strip=True)
    if secret is not None:
        with suppress(Refused):
            getattr(scene, act)(secret)
            allowed = True
    seen = {"same list": scene.listed() == listed, **scene.observe()}
    site.hub.clear()
    return allowed, seen


@pytest.fixture(scope="module")
def idle(site):
    """What is seen of a labelled sender that does nothing, and of an unlabelled one."""
    site.root.write_file("/srv/closed", b"")
    site.root.relabel("/srv/closed", add=[SECRET])
    return {labelled: play(site, None, None, labelled)[1] for labelled in (True, False)}


@pytest.mark.parametrize("act", VISIBLE + INVISIBLE)
def test_the_observer_sees_the_same_whatever_the_secret(site, idle, act):
    for secret in (0, 1):
        assert play(site, act, secret) == (act in INVISIBLE, idle[True])


@pytest.mark.parametrize("act", [*VISIBLE, "change_and_be_refused", "reserve"])
def test_the_observer_does_see_an_unlabelled_sender(site, idle, act):
    """Reserving shows in neither case, so the scenes differ in nothing else."""
    allowed, seen = play(site, act, 1, labelled=False)
    assert allowed
    assert (seen == idle[False]) == (act == "reserve")
