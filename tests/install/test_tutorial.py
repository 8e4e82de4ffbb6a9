# SPDX-License-Identifier: Apache-2.0
"""The tutorial, up to the part that needs systemd. tests/image follows all of it."""

import pytest
import tutorial

EXAMPLE = """```console
root# cat >note <<'END'
text
END
bob$ cat \\
    note
first …
last
[exit status 3]
```"""


def test_tutorial(new_guest):
    guest = new_guest(start_monitor=False)
    guest.monitor.start()
    anywhere, _ = tutorial.parts()
    tutorial.follow(guest, anywhere)


def test_steps_are_read_whole():
    assert tutorial.parse(EXAMPLE) == [
        tutorial.Step("root", "cat >note <<'END'\ntext\nEND\n", [], 0),
        tutorial.Step("bob", "cat \\\n    note\n", ["first …", "last"], 3),
    ]
    with pytest.raises(AssertionError, match="would not be run"):
        tutorial.parse(EXAMPLE.replace("console", "sh"))


@pytest.mark.parametrize(
    ("status", "output"),
    [
        (0, "first line\nlast\n"),
        (3, "first line\n"),
        (3, "last\nfirst line\n"),
        (3, "first line\nlast but one\n"),
        (3, f"first line\n{tutorial.SECRET}\nlast\n"),
    ],
)
def test_a_step_that_turns_out_otherwise_fails(status, output):
    _, step = tutorial.parse(EXAMPLE)
    step.judge(3, "a warning\nfirst   line\nmore\nlast\n")
    with pytest.raises(AssertionError):
        step.judge(status, output)
