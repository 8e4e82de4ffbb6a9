# SPDX-License-Identifier: Apache-2.0
"""Signing is no way out. The signer chooses the key's name, the data, and how often it asks."""

import os

import pytest
from link_messages import pb
from probes import Refused
from signing import DIGEST, logged, pem, sign, sign_call, signer, verify
from sites import ALICE, BOB, OTHER, SECRET
from tasks import error_of, kernel_log, start_request

CHOSEN = "chosen-by-the-signer"
QUESTIONS = [
    (pb.ACTION_CALL, pb.Call(keys=pb.KeysCall())),
    (pb.ACTION_CALL, pb.Call(status=pb.StatusCall())),
    (pb.ACTION_CALL, pb.Call(wants=pb.WantsCall())),
    (pb.ACTION_WHY, pb.Call(why=pb.WhyCall())),
    (pb.ACTION_SIGN, sign_call("edwards")),
]


@pytest.fixture(scope="module")
def keys(shared_site):
    for name in "web", "edwards":
        shared_site.guest.run(["citadel", "key", "import", name], input=pem(name))
    yield
    shared_site.guest.run("citadel key remove web && citadel key remove edwards")


@pytest.fixture
def job(site, keys):
    site.apply(signer("anyone"), signer("anyone", "edwards"))
    return site.process(SECRET, uid=ALICE)


def view(probe):
    """Every byte of the replies to all the requests that could tell of a signature."""
    device, replies = probe.open("/dev/citadel", os.O_RDWR), []
    for action, call in QUESTIONS:
        start_request(probe, device, action, call)
        probe.finish()
        replies.append(probe.read(device, 16000))
    return replies


def test_nothing_that_others_can_ask_changes(site, job):
    alike = site.process(SECRET, uid=ALICE)
    others = [site.process(*tags, uid=uid) for tags in ([], [OTHER]) for uid in (ALICE, BOB)]
    others.append(site.process(SECRET, uid=BOB))
    before = [*map(view, others)]
    for key in "web", "edwards", "edwards":
        assert sign(job, key, CHOSEN.encode())
    for key, data in (CHOSEN, DIGEST), ("web", bytes(65)):
        with pytest.raises(Refused):
            sign(job, key, data)
    assert [*map(view, others)] == before
    assert CHOSEN.encode() in b"".join(view(alike))

    assert CHOSEN.encode() not in kernel_log(site.root)
    assert CHOSEN in str(logged(site.guest, "--kind=refusal"))
    assert CHOSEN not in str(logged(site.guest, "--kind=signature"))
    search = ["grep", "-rqF", CHOSEN, "/var/log", "/var/lib/citadel"]
    assert site.guest.run(search, check=False).status == 1


def test_the_store_does_not_change(site, job):
    def store():
        script = "cd /var/lib/citadel && stat -c '%n %s %y' journal head.* snapshot.*"
        return site.guest.run(script).stdout

    before = store()
    verify(sign(job))
    assert store() == before
    site.apply()
    assert store() != before


def test_a_signature_goes_only_to_the_thread_that_asked_and_stays_under_its_label(site, job):
    holder = site.process(uid=ALICE)
    device, public = holder.open("/dev/citadel", os.O_RDWR), site.file()
    asker = holder.clone().change(add=[SECRET])
    start_request(asker, device, pb.ACTION_SIGN, sign_call())
    asker.finish()
    assert error_of(holder.read, device) == "ENOMSG"
    signature = pb.Result.FromString(pb.Reply.FromString(asker.read(device)).body).signature
    verify(signature)
    assert error_of(asker.write_file, public, signature) == "EACCES"
    asker.write_file(site.file(SECRET), signature)
