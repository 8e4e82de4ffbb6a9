# SPDX-License-Identifier: Apache-2.0
"""Runs in the guest, as root: plays each scene in a child, and prints how each ended."""

import errno
import hashlib
import json
import os
import time
import traceback
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import citadel_ifc as ifc

SEED = bytes(range(32))
REPORTS = Path("/srv/reports")
ALICE, BOB = 2001, 2002
READ, WRITE = ifc.Operation.READ, ifc.Operation.WRITE
SCENES = {}


def scene(function):
    SCENES[function.__name__] = function
    return function


@contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        if text not in str(error):
            raise
    else:
        raise AssertionError(f"no {kind.__name__}")


def secret(*tags):
    return ifc.Label(secrecy=frozenset(tags))


def new_tag():
    return ifc.create_tag("job/*").name


def new_file(name, tag):
    path = Path(name)
    path.write_bytes(b"contents")
    assert ifc.relabel(path, secrecy=tag) == ifc.Labelling(1, 0, 0, 0)
    return path


@scene
def tags():
    os.setuid(ALICE)
    made = ifc.create_tag("job/é")
    assert made == ifc.Tag("job/é", ifc.Kind.SECRECY, ALICE)
    seal = ifc.create_tag("seal/*")
    assert seal.kind is ifc.Kind.INTEGRITY
    assert {made, seal} <= set(ifc.list_tags())
    with raises(FileExistsError, "already"):
        ifc.create_tag(made.name)
    with raises(ifc.NotFoundError, "family"):
        ifc.create_tag("other/a")
    ifc.relabel(".", integrity=seal.name)
    assert ifc.label_of(".") == ifc.Label(integrity=frozenset([seal.name]))


@scene
def own_label():
    os.setuid(ALICE)
    first, second = new_tag(), new_tag()
    assert not ifc.own_label()
    assert ifc.add_tags(first) == secret(first)
    with raises(KeyError), ifc.tagged(first, second) as label:
        assert label == ifc.own_label() == secret(first, second)
        raise KeyError
    assert ifc.change_label(secrecy=[second], remove=first) == secret(second)
    assert not ifc.drop_tags(second)
    with raises(ifc.CitadelError):
        ifc.change_label(integrity=first)
    with raises(ifc.RefusedError, "may not remove"), ifc.tagged("sticky"):
        pass
    assert "sticky" in ifc.own_label()


@scene
def files():
    os.setuid(ALICE)
    tag = new_tag()
    path = new_file("file", tag)
    os.symlink(path, "link")
    assert ifc.label_of(path) == ifc.label_of(b"link") == secret(tag)
    assert not ifc.label_of("link", follow_symlinks=False)
    with ifc.tagged(tag), path.open("rb") as file:
        assert ifc.label_of(file) == ifc.label_of(file.fileno()) == secret(tag)
    with open("busy", "wb"), raises(ifc.BusyError):
        ifc.relabel("busy", add=tag)
    with raises(ifc.NotFoundError, "missing"):
        ifc.relabel("missing", add=tag)
    os.makedirs("tree/branch")
    counts = ifc.relabel("tree", add=[tag], recursive=True)
    assert (counts.changed, counts.complete) == (2, True)


@scene
def publishing():
    os.setuid(ALICE)
    path = new_file("draft", new_tag())
    digest = hashlib.sha256(b"contents").digest()
    with raises(ifc.RefusedError):
        ifc.publish(path, "copy", sha256=bytes(32))
    assert ifc.publish(path, "copy", sha256=digest) == digest
    assert Path("copy").read_bytes() == b"contents"
    with raises(ifc.ExistsError):
        ifc.publish(path, "copy")
    os.mkdir("out")
    ifc.publish(os.open(path, os.O_PATH), "copy", dir_fd=os.open("out", os.O_PATH))
    assert not ifc.label_of("out/copy")


@scene
def delegation():
    os.seteuid(ALICE)
    tag = new_tag()
    os.seteuid(0)
    orders, answers = os.pipe(), os.pipe()
    if not (child := os.fork()):
        os.close(orders[1])
        os.setuid(BOB)
        while os.read(orders[0], 1):
            answer = b"n"
            with suppress(ifc.RefusedError), ifc.tagged(tag):
                answer = b"y"
            os.write(answers[1], answer)
        os._exit(0)
    os.close(answers[1])
    os.setuid(ALICE)

    def bob_can():
        os.write(orders[1], b"?")
        return {b"y": True, b"n": False}[os.read(answers[0], 1)]

    pidfd = os.pidfd_open(child)
    assert not bob_can()
    with (
        ifc.delegate(pidfd, tag, ifc.Privilege.ADD) as given,
        ifc.delegate(pidfd, tag, ifc.Privilege.REMOVE),
    ):
        assert bob_can()
    assert not bob_can()
    given.take_back()
    os.close(orders[1])
    os.waitpid(child, 0)
    with raises(ProcessLookupError):
        ifc.delegate(pidfd, "job/*", ifc.Privilege.CREATE)


@scene
def giving_up():
    os.setuid(ALICE)
    first, second = new_tag(), new_tag()
    ifc.give_up()
    ifc.add_tags(first)
    with raises(PermissionError, "given up"):
        ifc.drop_tags(first)
    ifc.give_up(everything=True)
    with raises(PermissionError, "given up all"):
        ifc.add_tags(second)


@scene
def tokens():
    os.seteuid(ALICE)
    tag = new_tag()
    os.seteuid(0)
    os.setuid(BOB)
    with raises(ifc.RefusedError, "expired"):
        ifc.present_token(ifc.sign_token(SEED, tag, expires=timedelta(seconds=-1)))
    with raises(ifc.RefusedError):
        ifc.present_token(ifc.sign_token(SEED, tag, monitor_key=bytes(32)))
    with raises(ValueError, "token"):
        ifc.present_token("not a token!")
    with raises(ifc.RefusedError):
        ifc.add_tags(tag)
    token = ifc.sign_token(SEED, tag)
    ifc.present_token(token)
    with raises(ifc.RefusedError, "used"):
        ifc.present_token(token.text)
    assert ifc.add_tags(tag) == secret(tag)


@scene
def flows():
    os.setuid(ALICE)
    tag = new_tag()
    own, sticky = new_file("own", tag), new_file("sticky", "sticky")
    ifc.add_tags(tag)
    wanted = {
        ifc.Use(own, READ | WRITE): ifc.Verdict.ALLOWED,
        ifc.Use(sticky, READ): ifc.Verdict.TAINTS,
        ifc.Use(".", WRITE): ifc.Verdict.REFUSED,
        ifc.Connect("127.0.0.1", 9000): ifc.Verdict.ALLOWED,
        ifc.Connect("::1", 9001): ifc.Verdict.ALLOWED,
        ifc.Connect("127.0.0.1", 9001): ifc.Verdict.REFUSED,
        ifc.Accept(8443): ifc.Verdict.ALLOWED,
        ifc.Accept(8080): ifc.Verdict.REFUSED,
    }
    verdicts = ifc.reserve([*wanted] * 40)
    assert verdicts == [*wanted.values()] * 40, verdicts[: len(wanted)]
    assert ifc.reserve([]) == []
    assert not ifc.would_allow(ifc.Accept(8080))
    assert ifc.own_label() == secret(tag)


@scene
def refusals():
    os.seteuid(ALICE)
    tag = new_tag()
    with ifc.tagged(tag):
        with raises(PermissionError):
            Path("leak").touch()
        explanation = ifc.why(own_label=True)
    refusal = explanation.refusals[0]
    assert explanation.label == refusal.subject_label == secret(tag)
    assert (refusal.pid, refusal.uid, refusal.command) == (os.getpid(), ALICE, b"python3")
    assert abs(refusal.time.timestamp() - time.time()) < 300
    assert refusal.obstacles[0].tag == tag
    assert "INSERT INTO releases" in refusal.obstacles[0].row

    os.seteuid(0)
    assert not ifc.why().refusals
    seed = ifc.read_seed("/root/.config/citadel/owner.key")
    assert ifc.why(owner_seed=seed).refusals[0] == refusal
    os.setuid(12345)
    assert ifc.why() is None


@scene
def status():
    kernel, monitor = ifc.kernel_status(), ifc.monitor_status()
    assert kernel.connected
    assert kernel.lease > timedelta()
    assert kernel.monitor_key == monitor.monitor_key
    assert (monitor.version, len(monitor.policy_hash)) == (ifc.VERSION, 32)
    assert monitor.host in {ifc.Host.NATIVE, ifc.Host.GRAMINE_DIRECT}
    try:
        ifc.label_of(1000)
    except ifc.CitadelError as error:
        failure = error
    assert (failure.errno, failure.reason) == (errno.EBADF, "descriptor 1000 is not open")


def play(name):
    folder = Path("/srv", name)
    folder.mkdir()
    os.chown(folder, ALICE, ALICE)
    report = REPORTS / name
    if not (child := os.fork()):
        try:
            os.chdir(folder)
            SCENES[name]()
            report.write_text("passed")
        except BaseException:
            report.write_text(traceback.format_exc())
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    return report.read_text() if report.exists() else "it left no report"


if __name__ == "__main__":
    print(json.dumps({name: play(name) for name in SCENES}))
