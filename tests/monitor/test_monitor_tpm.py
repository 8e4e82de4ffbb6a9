# SPDX-License-Identifier: Apache-2.0
"""A store that is bound to a TPM, against swtpm. The tests play root, who stands in between."""

import itertools
import threading
from contextlib import suppress
from functools import partial

import pytest
from bound_site import BoundSite
from kernel_end import Gone
from link_messages import BOB, MAKER, Rows, pb, subject
from nacl.signing import SigningKey
from software_tpm import DEFINE, EXTEND, READ, code_of

PERIOD, BURST = 15 * 60, 32


def provide(site):
    site.kernel.start()
    assert not site.apply(release=True).code
    site.label = site.kernel.label("a")
    return site


@pytest.fixture
def unbound(new_kernel, new_tpm):
    return provide(BoundSite(new_kernel(), new_tpm()))


@pytest.fixture
def site(unbound):
    unbound.bind()
    return unbound


@pytest.fixture(params=["native", "gramine-direct"])
def hosted(request, new_kernel, new_tpm):
    site = BoundSite(new_kernel(), new_tpm())
    if request.param == "gramine-direct":
        request.getfixturevalue("host_under")(site.kernel)
    provide(site).bind()
    return site


@pytest.fixture
def clocked(new_kernel, new_tpm, tmp_path):
    """Its clock stands still until site.wait()."""
    site = BoundSite(new_kernel(program="tests/clock-monitor"), new_tpm())
    clock = tmp_path / "clock"
    settings = {"CLOCK_FILE": str(clock), "ROOMY": "1"}
    site.kernel.launch = partial(site.kernel.launch_natively, env=settings)

    def wait(seconds):
        site.now = (site.now or 1_800_000_000) + seconds
        clock.with_suffix(".new").write_text(str(site.now))
        clock.with_suffix(".new").replace(clock)

    site.wait = wait
    wait(0)
    provide(site).bind()
    return site


def test_an_older_store_revives_a_row_only_if_it_is_not_bound(unbound):
    site, old = unbound, unbound.kernel.store()
    assert not site.apply(release=False).code
    assert not site.is_refused(old)
    assert site.lets_out(site.label)
    assert (site.tpm.count(DEFINE), site.tpm.count(EXTEND)) == (0, 0)

    site.bind()
    bound = site.kernel.store()
    assert not site.apply(release=False).code
    latest = site.kernel.store()
    for copy, words in ((bound, "older than"), (old, "from before it was bound")):
        assert site.is_refused(copy, words)
        assert not site.lets_out(site.label)
        assert words in site.kernel.monitor.log()

    # The right one is taken without a reboot.
    site.kernel.stop()
    site.put(latest)
    assert not site.kernel.start().status().unconfirmed
    assert site.kernel.tags(site.label) == {"a"}


def test_an_older_store_revives_no_token(hosted):
    site, old, text = hosted, hosted.kernel.store(), hosted.token()
    assert site.refusal(text) == ""
    latest = site.kernel.store()
    assert site.is_refused(old)
    assert "grants nothing" in site.refusal(text)
    assert not site.is_refused(latest)
    assert "has been used" in site.refusal(text)
    assert site.refusal(site.token()) == ""


def test_an_unconfirmed_monitor_serves_only_the_way_through(site):
    kernel, backup = site.kernel, site.kernel.store()
    assert not kernel.set_secret("api", b"value").code
    epoch, early = kernel.epoch, site.order()
    assert site.is_refused(backup)

    def refusals():
        results = [
            kernel.call(download={}),
            kernel.set_secret("api", b"value"),
            kernel.change(subject(uid=MAKER), add=["a"])[1],
            kernel.describe(site.label),
        ]
        return ["grants nothing" in result.message for result in results]

    assert refusals() == [True] * 4
    assert kernel.ask(subject(site.label), pb.OPERATION_READ).passing
    assert "unconfirmed" in kernel.events(pb.LOG_KIND_MONITOR)[-1][0].text
    user = kernel.call(admin=False, status={}).status
    assert (user.unconfirmed, user.tpm_problem) == (True, "")

    for order, words in [
        (early, "attest it again"),
        (site.order(key=SigningKey.generate()), "signature"),
        (site.order(policy_hash=bytes(32)), "another policy"),
        (site.order(store_version=1000), "a later one"),
        (site.order(confirmed=True), "a store that the TPM has confirmed"),
        (site.order(tpm=b"short"), "does not name a TPM"),
    ]:
        assert words in site.load(order)
    assert "not the TPM that the order names" in site.load(site.order(session_key=bytes(32)))
    assert kernel.status().unconfirmed

    epoch, order = kernel.epoch, site.order()
    assert site.load(order) == ""
    assert kernel.epoch != epoch
    assert site.lets_out(site.label)
    assert refusals() == [False] * 4
    assert site.load(site.order(confirmed=True)) == ""

    # The order is no use with the same backup a second time.
    assert site.is_refused(backup, "another copy of the store has been bound")
    assert "attest it again" in site.load(order)


def test_a_cleared_tpm_a_new_one_and_none(site, new_tpm):
    site.tpm.tool("clear")
    assert site.is_refused(None, "it has been cleared")
    site.bind()
    site.install(new_tpm("new mainboard"))
    assert site.is_refused(None, "is another TPM")
    site.bind()
    assert site.kernel.store()["head.0"][8] == 2

    site.kernel.tpm_device = site.kernel.state / "gone"
    assert site.is_refused(None, "there is no TPM at")
    assert site.load(site.order(bind=False)) == ""
    assert site.lets_out(site.label)
    assert site.kernel.store()["head.0"][8] == 1
    # The index that was left in the TPM is known to have been given up.
    site.kernel.tpm_device = site.tpm.device
    assert not site.is_refused(None)
    released = site.kernel.store()
    site.bind()
    assert site.is_refused(released, "from before it was bound")
    assert site.load(site.order(bind=False)) == ""
    assert site.handle[2:] not in site.tpm.tool("getcap", "handles-nv-index").stdout.lower()


def test_root_cannot_use_the_index_or_make_one_like_it(site):
    tpm, old = site.tpm, site.kernel.store()
    assert not site.apply(release=False).code
    data = tpm.folder / "data"
    # What the monitor wrote first is no secret: it is the last field of the command.
    data.write_bytes(next(each for each in tpm.commands if code_of(each) == EXTEND)[-32:])
    for hierarchy in ("o", site.handle):
        assert tpm.tool(
            "nvextend", "-C", hierarchy, "-i", data, site.handle, check=False
        ).returncode
    assert not site.is_refused(None)

    policy = tpm.folder / "policy"
    public = tpm.tool("nvreadpublic", site.handle).stdout
    policy.write_bytes(bytes.fromhex(public.split("authorization policy:")[1].split()[0]))
    tpm.tool("nvundefine", site.handle)
    attributes = "authread|authwrite|no_da|nt=extend"
    tpm.tool("nvdefine", "-s", 32, "-a", attributes, "-L", policy, site.handle)
    assert site.is_refused(None, "older than")
    tpm.tool("nvextend", "-C", site.handle, "-i", data, site.handle)
    assert tpm.tool("nvreadpublic", site.handle).stdout == public
    assert site.is_refused(old, "the TPM wants another password")


def test_answers_that_root_replays_or_forges_are_refused(site):
    recorded = {}

    def record(command, send):
        response = send(command)
        recorded.setdefault(code_of(command), []).append(response)
        return response

    def start(between):
        site.kernel.stop()
        site.tpm.between = between
        site.put(old)
        site.kernel.reboot().start()
        return site.settled()

    old = site.kernel.store()
    assert not start(record).unconfirmed
    site.tpm.between = None
    assert not site.apply(release=False).code
    stale = recorded[READ][0]

    def answer_reads(forge):
        return lambda command, send: (
            forge(send(command)) if code_of(command) == READ else send(command)
        )

    # The value follows the header and two sizes, and the session's HMAC follows that.
    for forge, words in [
        (lambda _: stale, "forged or replayed"),
        (lambda true: stale[:48] + true[48:], "forged or replayed"),
        (lambda _: b"\x80\x01\0\0\0\x2c" + stale[6:10] + stale[14:48], "cannot read"),
        (lambda _: b"\x80\x02\0\0\0\x30" + stale[6:48], "cannot read"),
        (lambda _: b"\x80\x02\0\0\0\x35" + stale[6:48] + b"\0\0\1\0\0", "forged or replayed"),
        (lambda _: b"\x80\x01\xff\xff\xff\xff\0\0\0\0", "Protocol error"),
    ]:
        status = start(answer_reads(forge))
        assert status.unconfirmed
        assert words in status.tpm_problem
        site.kernel.monitor.popen.kill()
        site.kernel.monitor.wait()
        site.tpm.cut_power()
        site.tpm.between = None
        site.kernel.reboot().start()


def test_a_write_that_root_swallows_is_not_acknowledged(site):
    success = b"\x80\x01\0\0\0\x0a\0\0\0\0"
    site.tpm.between = lambda command, send: (
        success if code_of(command) == EXTEND else send(command)
    )
    assert "an older store could undo it" in site.apply(release=False).message
    assert not site.lets_out(site.label)
    assert site.evidence().stage == pb.STAGE_UNCONFIRMED
    text = site.token()
    assert "no token can be used just now" in site.refusal(text)
    site.tpm.between = None
    assert not site.apply(release=False).code
    assert site.evidence().stage == pb.STAGE_RUNNING
    assert site.refusal(text) == ""


def test_a_change_that_a_cut_left_unrecorded_is_no_second_history(site):
    before = site.kernel.store()
    site.tpm.between = lambda *_: site.kernel.monitor.popen.kill()
    with pytest.raises(Gone):
        site.apply(release=True)
    kept_back = site.kernel.store()
    assert not site.is_refused(before)
    assert not site.apply(release=False).code
    latest = site.kernel.store()
    assert site.is_refused(kept_back)
    assert not site.is_refused(latest)


def test_two_monitors_on_copies_cannot_both_take_a_token(site, new_kernel):
    twin = BoundSite(new_kernel("twin"), site.tpm)
    twin.kernel.state.mkdir()
    twin.put(site.kernel.store())
    assert not twin.kernel.start().status().unconfirmed
    text = site.token()
    assert site.refusal(text) == ""
    assert "does not count" in twin.refusal(text)
    assert site.refusal(site.token()) == ""


def test_decisions_go_on_while_the_tpm_hangs(hosted):
    site, kernel, answering = hosted, hosted.kernel, threading.Event()
    site.tpm.between = lambda command, send: answering.wait() and send(command)
    try:
        call = pb.Call(present={"token": site.token()}).SerializeToString()
        relay = {"id": 10**6, "action": pb.ACTION_PRESENT, "body": call, "caller": subject(uid=BOB)}
        kernel.send_sealed(pb.ToMonitor(records=[{"relay": relay}]).SerializeToString())
        assert site.lets_out(site.label)
        assert kernel.renew().lease_ms
        assert "has not answered" in site.apply(release=False, wait_seconds=1).message
        assert not site.lets_out(site.label)
    finally:
        answering.set()
    # No frame prompts this reply.
    (reply,) = kernel.replies(1)
    assert (reply.id, reply.granted) == (10**6, True)
    assert site.settled().tpm_problem == ""
    assert site.evidence().stage == pb.STAGE_RUNNING


@pytest.mark.slow
def test_a_tpm_that_is_late_at_the_start_needs_no_order(hosted):
    site = hosted
    site.tpm.between = lambda *_: None
    assert site.kernel.restart().status().unconfirmed
    site.await_status(lambda status: status.tpm_problem == "the TPM has not answered")
    assert not site.lets_out(site.label)
    site.kernel.stop()
    site.tpm.between = lambda *_: b"\x80\x01\0\0\0\x0a\0\0\x01\x01"
    assert "TPM error 0x101" in site.kernel.start().status().tpm_problem
    site.tpm.between = None
    site.await_status(lambda status: not status.unconfirmed)
    assert site.lets_out(site.label)


def test_only_acts_and_tokens_write_to_the_tpm(site):
    kernel = site.kernel
    kernel.apply(Rows().tags("a", "b").family("c/*").path("/srv", "a"))
    assert site.tpm.count(EXTEND) == kernel.status().tpm_writes == 2
    commands = len(site.tpm.commands)
    assert not kernel.create("c/x").code
    assert kernel.change(subject(kernel.label("a"), uid=MAKER), add=["b"])[0].granted
    assert "row for the key" in site.refusal(site.token())
    assert len(site.tpm.commands) == commands
    kernel.restart()
    assert not site.is_refused(None)
    assert site.tpm.count(EXTEND) == 2


def test_a_flood_of_tokens_is_served_within_the_allowance(clocked):
    site, before = clocked, clocked.tpm.count(EXTEND)
    for _ in range(60):
        assert site.refusal(site.token()) == ""
    assert site.tpm.count(EXTEND) - before == BURST // 2 + 1

    # Long ones each need a write, until there are none left. Short ones still count.
    while not (refusal := site.refusal(text := site.token(86400))):
        assert site.tpm.count(EXTEND) - before <= BURST
    assert f"try again in {PERIOD} s" in refusal
    site.wait(PERIOD - 1)
    assert site.refusal(site.token(PERIOD)) == ""
    assert site.tpm.count(EXTEND) - before == BURST
    assert not site.apply(release=True).code
    site.wait(1)
    assert site.refusal(text) == ""
    assert "allowance" in site.refusal(site.token(86400))


def test_a_cut_in_a_flood_revives_no_token(clocked):
    site = clocked

    def flood():
        for _ in range(BURST // 2 + 1):
            assert site.refusal(site.token()) == ""
        copy, text = site.kernel.store(), site.token()
        writes = site.tpm.count(EXTEND)
        assert (site.refusal(text), site.tpm.count(EXTEND)) == ("", writes)
        return copy, text

    # After a stop in good order, the copy is refused and no token is lost.
    copy, text = flood()
    site.kernel.stop()
    latest = site.kernel.store()
    assert site.is_refused(copy)
    assert not site.is_refused(latest)

    copy, text = flood()
    assert not site.is_refused(copy)
    assert "cannot tell whether this one was" in site.refusal(text)
    assert site.refusal(site.token(2 * PERIOD + 1)) == ""
    assert not site.is_refused(None)
    assert "cannot tell whether this one was" in site.refusal(text)
    site.bind()
    assert (site.refusal(site.token()), site.tpm.count(DEFINE)) == ("", 1)


def test_a_store_that_needs_a_tpm_has_no_unbound_past(new_kernel, new_tpm):
    site = BoundSite(new_kernel(), new_tpm())
    kernel = site.kernel.start_waiting()
    assert not kernel.hand_over(version=2).code
    assert "not bound yet" in kernel.resume().status().tpm_problem
    first, order = kernel.store(), site.order()
    assert "grants nothing" in kernel.set_secret("api", b"value").message
    assert site.load(order) == ""
    assert not site.apply(release=True).code

    site.tpm.tool("nvundefine", site.handle)
    only_the_key = {name: content if name == "key" else b"" for name, content in first.items()}
    for copy in (first, only_the_key):
        assert site.is_refused(copy, "not bound yet")
        assert "attest it again" in site.load(order)


def live(site, acknowledged):
    """Each kind of change that the TPM records. Notes the copies that they outdate."""
    for change in (
        lambda: site.load(site.order()),
        lambda: site.apply(release=False).message,
        lambda: site.refusal(site.token()),
    ):
        before = site.kernel.store()
        assert change() == ""
        acknowledged.append(before)
    acknowledged.append(None)
    assert site.load(site.order(bind=False)) == ""


def check_after_cut(site, acknowledged):
    assert not site.is_refused(None, "")
    assert site.kernel.tags(site.label) == {"a"}
    assert len(acknowledged) < 2 or not site.lets_out(site.label)
    if acknowledged and acknowledged[-1]:
        assert site.is_refused(acknowledged[-1], "")


@pytest.mark.slow
@pytest.mark.parametrize("carried_out", [False, True])
def test_a_power_cut_at_each_command_to_the_tpm(new_kernel, new_tpm, carried_out):
    for due in itertools.count(1):
        site, count, acknowledged = (
            provide(BoundSite(new_kernel(f"state{due}"), new_tpm(f"tpm{due}"))),
            itertools.count(1),
            [],
        )

        def between(command, send, site=site, count=count, due=due):
            if next(count) != due:
                return send(command)
            site.kernel.monitor.popen.kill()
            return carried_out and send(command) and None

        site.tpm.between = between
        with suppress(Gone):
            live(site, acknowledged)
            break
        check_after_cut(site, acknowledged)
        site.kernel.close()
    assert due > 25


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "tear"])
def test_a_power_cut_at_each_write_to_the_disk(new_kernel, new_tpm, fault):
    for due in itertools.count(1):
        kernel = new_kernel(f"state{due}", program="tests/faulty-monitor")
        site, acknowledged = provide(BoundSite(kernel, new_tpm(f"tpm{due}"))), []
        kernel.launch = partial(kernel.launch_natively, env={"FAULT": fault, "FAULT_AT": str(due)})
        with suppress(Gone):
            kernel.restart()
            live(site, acknowledged)
            break
        kernel.launch = kernel.launch_natively
        check_after_cut(site, acknowledged)
        kernel.close()
    assert due > 40
