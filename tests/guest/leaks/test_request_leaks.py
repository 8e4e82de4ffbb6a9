# SPDX-License-Identifier: Apache-2.0
"""Citadel's own requests, refusals and status are no way out."""

import os

import pytest
from link_messages import pb
from probes import Refused
from sites import ALICE, BOB, OTHER, SECRET
from tasks import error_of, kernel_log, start_request

WHY = pb.Call(why=pb.WhyCall())


def be_refused(site, probe):
    """Leave a record of a refusal, and return the name that the probe chose for it."""
    name = f"chosen{site.unique()}."
    site.root.write_file(f"/srv/{name}", b"")
    assert error_of(probe.open, f"/srv/{name}", os.O_WRONLY) == "EACCES"
    return name.encode()


def ask_why(probe, **fields):
    """Every byte of the reply."""
    device = probe.open("/dev/citadel", os.O_RDWR)
    start_request(probe, device, pb.ACTION_WHY, WHY, **fields)
    probe.finish()
    return probe.read(device, 16384)


def test_a_reply_goes_only_to_the_thread_that_asked(site):
    holder = site.process()
    device = holder.open("/dev/citadel", os.O_RDWR)
    asker = holder.clone().change(add=[SECRET])
    start_request(asker, device, pb.ACTION_CHANGE, pb.Call(change=pb.ChangeCall(add=["chosen"])))
    asker.finish()
    assert error_of(holder.read, device, 2048) == "ENOMSG"
    assert b"chosen" in asker.read(device, 2048)


def test_a_refusal_is_explained_only_where_its_label_may_flow(site):
    name = be_refused(site, site.process(SECRET, uid=ALICE))
    assert name in ask_why(site.process(SECRET, uid=ALICE))
    for tags, uid in (((), ALICE), ((OTHER,), ALICE), ((SECRET,), BOB), ((OTHER,), 0)):
        assert name not in ask_why(site.process(*tags, uid=uid))


def test_root_gets_a_refusal_only_sealed_to_the_owner(site):
    name = be_refused(site, site.process(SECRET)).decode()
    without_key = site.guest.run("CITADEL_KEY=/nonexistent citadel why", check=False)
    assert name not in without_key.stdout + without_key.stderr
    assert name in site.guest.run("citadel why").stdout


def test_what_a_labelled_process_chose_is_in_no_log_or_store(site):
    probe = site.process(SECRET)
    name = be_refused(site, probe)
    with pytest.raises(Refused, match=name.decode()):
        probe.change(add=[name.decode()])
    assert name in ask_why(probe)
    assert name not in kernel_log(site.root)
    search = ["grep", "-rqF", name.decode(), "/var/log", "/var/lib/citadel"]
    assert site.guest.run(search, check=False).status == 1


def test_labelled_refusals_do_not_push_out_unlabelled_ones(site):
    plain, labelled = site.process(uid=BOB), site.process(SECRET, uid=BOB)
    secret = site.file(SECRET)
    assert error_of(plain.open, secret) == "EACCES"
    for _ in range(20):
        be_refused(site, labelled)
    assert secret.encode() in ask_why(plain, own_label=True)


def test_counters_that_a_labelled_process_can_steer_are_for_unlabelled_root(site):
    def counters(probe):
        kernel = probe.request(pb.ACTION_STATUS)[0].status
        monitor = probe.request(pb.ACTION_CALL, pb.Call(status=pb.StatusCall()))[1].status
        assert kernel.connected
        return [
            *(kernel.questions, kernel.refusals, kernel.reservations, kernel.labels),
            *(monitor.store_version, monitor.decisions),
        ]

    labelled = site.process(SECRET)
    be_refused(site, labelled)
    assert all(counters(site.root))
    assert not any(counters(labelled) + counters(site.process(uid=ALICE)))


@pytest.mark.parametrize(
    "call",
    [pb.Call(upload=pb.UploadCall(total=2, data=b"!")), pb.Call(download=pb.DownloadCall())],
    ids=["upload", "download"],
)
def test_labelled_root_is_no_admin(site, call):
    site.process().request(pb.ACTION_CALL, call)
    with pytest.raises(Refused):
        site.process(SECRET).request(pb.ACTION_CALL, call)


def test_a_labelled_process_cannot_write_by_relabelling_what_is_public(site):
    public = site.file()
    with pytest.raises(Refused):
        site.process(SECRET).change(strip=True).relabel(public, add=[OTHER])
    assert site.root.label(public) == set()
    site.process().change(strip=True).relabel(public, add=[OTHER])
    assert site.root.label(public) == {OTHER}
