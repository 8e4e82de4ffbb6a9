# SPDX-License-Identifier: Apache-2.0
"""The box's kernel under the emulator. Only --kernel=box tests that kernel itself."""

import pytest

SEND = """
use IO::Socket;
$listener = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:9999");
$client = IO::Socket::INET->new("127.0.0.1:9999");
$server = $listener->accept;
$| = 1;
print "sending\n";
syswrite($client, "x" x 40000) && sysread($server, $received, 99999) or die while 1;
"""
FLIP = """
for ($end = time + 20; time < $end; $flips++) {
    open(KEY, ">/proc/sys/net/core/high_order_alloc_disable") or die;
    print KEY $flips % 2;
    close(KEY) or die;
}
"""


@pytest.mark.slow
def test_a_static_key_can_change_while_another_cpu_runs_its_code(new_guest):
    """With jump labels, QEMU 7.2 makes the kernel panic here in seconds, and at some boots."""
    guest = new_guest(start_monitor=False)
    with guest.spawn(["taskset", "2", "perl", "-e", SEND]) as sender:
        sender.read_until("sending\n")
        guest.run(["taskset", "1", "perl", "-e", FLIP])
        assert sender.status is None
