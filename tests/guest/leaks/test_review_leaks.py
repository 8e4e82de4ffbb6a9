# SPDX-License-Identifier: Apache-2.0
"""A job can choose nothing that others see through submissions, and their digests stay secret."""

import hashlib
import os
import struct

import pytest
from library_calls import outcome, raw_reply
from link_messages import pb
from sites import ALICE, BOB, OTHER, SECRET, row

STRANGER = 2004
# All that the monitor looks at. The rest is the secret.
HEADER = struct.pack("<8sIIQ32x", b"CITADELF", 1, 1, 7)
SUBMIT = pb.Call(submit=pb.SubmitCall())
LIST = pb.Call(submissions=pb.SubmissionsCall())


@pytest.fixture
def site(site):
    quota = row("settings", name="submissions_per_user", value=1000)
    site.apply(row("reviews", tag=SECRET, who=f"user:{BOB}", approvals=1), quota)
    return site


def verdict(submission, step):
    return pb.Call(verdict=pb.VerdictCall(submission=submission, step=step))


class Scene:
    """A submission of alice's, whose frozen copy anyone's modes let in."""

    def __init__(self, site):
        self.site, self.content = site, HEADER + b"chosen%d\0" % site.unique()
        self.path = site.file(SECRET, content=self.content)
        self.digest = hashlib.sha256(self.content).digest()
        self.alice, self.bob = site.process(uid=ALICE), site.process(uid=BOB)
        self.id = self.submit(self.alice).submissions.submissions[0].id

    def on_copy(self, probe, action, call, **fields):
        fd = probe.open(self.path, os.O_PATH)
        return probe.request(action, call, fd=fd, head=True, **fields)[1]

    def submit(self, probe):
        return self.on_copy(probe, pb.ACTION_EXAMINE, SUBMIT)

    def approve(self, probe):
        return self.on_copy(probe, pb.ACTION_EXAMINE, verdict(self.id, pb.REVIEW_STEP_APPROVE))

    def publish(self, probe):
        target = probe.call("memfd_create", "copy", 0)
        call = pb.Call(publish=pb.PublishCall(submission=self.id))
        self.on_copy(probe, pb.ACTION_PUBLISH, call, target_fd=target)

    def reject(self, probe):
        probe.request(pb.ACTION_CALL, verdict(self.id, pb.REVIEW_STEP_REJECT))

    def finish(self, probe):
        probe.request(pb.ACTION_CALL, verdict(self.id, pb.REVIEW_STEP_FINISH))

    def forget(self, probe):
        probe.request(pb.ACTION_CALL, verdict(self.id, pb.REVIEW_STEP_FORGET))

    def shown_to(self, probe):
        call = pb.Call(submissions=pb.SubmissionsCall(submission=self.id))
        return raw_reply(probe, probe.open("/dev/citadel", os.O_RDWR), pb.ACTION_CALL, call)

    def observe(self):
        """What an unlabelled user is told of submissions, and what the log has of them."""
        listed = raw_reply(
            self.alice, self.alice.open("/dev/citadel", os.O_RDWR), pb.ACTION_CALL, LIST
        )
        return listed, self.site.guest.run("citadel log --kind review --kind publish -n 1").stdout


@pytest.mark.parametrize(
    ("act", "uid", "first"),
    [
        ("submit", ALICE, None),
        ("approve", BOB, None),
        ("reject", BOB, None),
        ("publish", ALICE, "approve"),
        ("forget", ALICE, "reject"),
    ],
)
def test_only_an_unlabelled_process_outside_a_run_leaves_a_trace(site, act, uid, first):
    scene = Scene(site)
    if first:
        getattr(scene, first)(scene.bob)
    before, act = scene.observe(), getattr(scene, act)
    stripped = site.process(uid=uid).change(strip=True)
    for job in site.process(SECRET, uid=uid), stripped, stripped.clone():
        assert "outside citadel run" in outcome(act, job)
    assert scene.observe() == before
    act(site.process(uid=uid))
    assert scene.observe() != before


def test_a_submission_is_published_exactly_when_its_bytes_have_left(site):
    scene = Scene(site)
    scene.approve(scene.bob)
    assert "has not been published" in outcome(scene.finish, scene.alice)
    scene.publish(scene.alice)
    assert "has published" in outcome(scene.reject, scene.alice)
    assert "outside citadel run" in outcome(scene.finish, site.process(SECRET, uid=ALICE))
    scene.publish(scene.alice)
    scene.finish(scene.alice)
    assert "has published" in outcome(scene.publish, scene.alice)


def test_the_digest_needs_the_tags_and_the_id_needs_a_part_in_it(site):
    scene = Scene(site)
    assert scene.digest in scene.shown_to(site.process(SECRET, uid=BOB))
    told = [scene.submit(scene.alice).SerializeToString()]
    told += [scene.approve(scene.bob).SerializeToString()]
    told += map(scene.shown_to, (scene.alice, scene.bob, site.root, site.process(OTHER, uid=BOB)))
    assert all(scene.id in reply for reply in told[1:])
    assert not any(scene.digest in reply or b"chosen" in reply for reply in told)

    stranger = site.process(SECRET, uid=STRANGER)
    assert not stranger.request(pb.ACTION_CALL, LIST)[1].submissions.submissions
    refusal = scene.shown_to(stranger)
    scene.reject(scene.bob)
    scene.forget(scene.alice)
    assert scene.shown_to(stranger) == refusal


def test_a_changed_copy_tells_only_that_it_changed(site):
    scene = Scene(site)
    scene.approve(scene.bob)
    job, said = site.process(SECRET, uid=ALICE), set()
    for content in b"0", HEADER + b"1" * 500:
        fd = job.open(scene.path, os.O_WRONLY | os.O_TRUNC)
        job.write(fd, content)
        job.close(fd)
        said |= {outcome(scene.approve, scene.bob), outcome(scene.publish, scene.alice)}
    (refusal,) = said
    assert "has changed" in refusal
