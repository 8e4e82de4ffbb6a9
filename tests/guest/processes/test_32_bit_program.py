# SPDX-License-Identifier: Apache-2.0
"""A whole 32-bit program. Its system calls one by one are among the channels."""

import errno

from lab import MARKER, RUN
from sites import SECRET, row


def test_it_is_confined_and_its_calls_restart_while_the_monitor_decides(lab):
    secret, public = lab.folder(SECRET), lab.folder()
    assert lab.sh(f"copy32 {secret}/records {public}/copy", status=None).status == errno.EACCES
    assert lab.sh(f"copy32 {secret}/records {public}/copy", RUN, status=None).status == errno.EACCES
    assert lab.out(f"copy32 {secret}/records {secret}/a; cat {secret}/a", RUN) == f"{MARKER}\n"

    lab.apply(row("grants", who="user:2001", tag=SECRET, privilege="add", automatic=1))
    assert lab.sh(f"copy32 {secret}/records {public}/copy", status=None).status == errno.EACCES
    lab.out(f"copy32 {secret}/records {secret}/b")
    assert lab.out(f"cat {secret}/b", RUN) == f"{MARKER}\n"
