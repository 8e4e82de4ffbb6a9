# SPDX-License-Identifier: Apache-2.0
"""Neither the cache, nor the index, nor how a question is encoded changes an answer."""

import json
import resource

import pytest
from link_messages import ALICE, ALLOW, MAKER, REFUSE, WRITE, Rows, accept, pb, refusal, subject


def test_a_label_that_was_rolled_back_is_forgotten(kernel):
    kernel.apply(Rows().tags("a"))
    pid = kernel.monitor.popen.pid
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    assert kernel.change(subject(uid=MAKER), add=["a"])[1].code == pb.CODE_FAILED
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    label = kernel.label("a")
    assert kernel.restart().tags(label) == {"a"}


@pytest.mark.parametrize("failure", ["in loading", "in storing"])
def test_the_rules_of_a_policy_that_was_rolled_back_are_forgotten(kernel, failure):
    kernel.apply(Rows().tags("a", "b").release(ALICE, "a", "accept:1"))
    asker = subject(kernel.label("a"))
    rows = Rows().tags("a").release(ALICE, "a", "accept:2").setting("mode", "permissive")
    pid = kernel.monitor.popen.pid
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    if failure == "in loading":
        rows.integrity("b")
    else:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    assert kernel.apply_bundle(kernel.bundle(rows)).code != pb.CODE_OK
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    assert not kernel.status().permissive
    for port, in_the_way in ((1, 0), (2, 1)):
        assert len(kernel.explain(refusal(asker, WRITE, b"", accept(port))).obstacles) == in_the_way


def test_a_rollback_is_harmless_after_a_start_with_no_rows(kernel):
    kernel.apply(Rows().tags("a"))
    kernel.apply(Rows())
    assert (
        kernel.restart().apply_bundle(kernel.bundle(Rows().integrity("a"))).code == pb.CODE_INVALID
    )
    kernel.apply(Rows().tags("a"))


def test_a_tag_follows_its_family_from_policy_to_policy(kernel):
    def alone():
        return Rows().tags("c/x").family("d/*")

    kernel.apply(alone())
    question = (subject(kernel.label("c/x")), WRITE, b"", accept(1))
    assert kernel.verdict(*question) == REFUSE
    kernel.apply(alone().family("c/*").release(ALICE, "c/*", "accept:1"))
    assert kernel.verdict(*question) == ALLOW
    kernel.apply(alone())
    assert kernel.verdict(*question) == REFUSE


def test_labels_on_both_sides_of_the_largest_that_is_cached(kernel):
    names = [f"t{n}" for n in range(12)]
    kernel.apply(Rows().tags(*names))
    labels = {size: kernel.label(*names[:size]) for size in range(8, 12)}
    for size, label in labels.items():
        assert (kernel.tags(label), kernel.label(*names[:size])) == ({*names[:size]}, label)


def field(number, data):
    assert len(data) < 128
    return bytes([number << 3 | 2, len(data)]) + data


@pytest.mark.parametrize(
    ("more", "verdict"),
    [
        pytest.param(b"", ALLOW, id="as the kernel writes it"),
        pytest.param(b"\x78\x01", ALLOW, id="an unknown field"),
        pytest.param(b"\x10\x07", REFUSE, id="another uid afterwards"),
        pytest.param(b"\x10\x07\x25\x32\0\0\0", ALLOW, id="and a group that is not packed"),
    ],
)
def test_other_spellings_of_a_subject(kernel, more, verdict):
    kernel.apply(
        Rows().tags("a").release(ALICE, "a", "anywhere").release("group:50", "a", "anywhere")
    )
    asker = subject(kernel.label("a")).SerializeToString() + more
    question = b"\x08\x05" + field(2, asker) + bytes([3 << 3, WRITE])
    kernel.send_sealed(field(1, field(2, question)))
    (answer,) = kernel.replies(1)
    assert (answer.id, answer.verdict) == (5, verdict)


def test_the_benchmark_gets_every_answer_and_log_entry_that_is_due(run_program):
    result = run_program("tests/decision-rate", "2007", "100", "3050")
    assert result.returncode == 0, result.stderr
    figures = json.loads(result.stdout)
    assert figures.pop("rows") == 2007
    assert {*figures} == {"decisions_per_second", "policy_only_per_second"}
    assert run_program("tests/decision-rate", "39").returncode == 2
