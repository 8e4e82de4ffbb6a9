# SPDX-License-Identifier: Apache-2.0
"""Starting and stopping the gateway in a guest."""

SLOW_SETSID = '#!/bin/sh\nsleep 1\nexec /usr/bin/setsid "$@"\n'


def test_a_restart_ends_a_gateway_that_is_still_starting(new_guest):
    """One that was left would go on taking runs, with its old settings."""
    guest = new_guest()
    guest.write("/tmp/setsid", SLOW_SETSID)
    guest.run("chmod +x /tmp/setsid && PATH=/tmp:$PATH gatewayctl restart && gatewayctl restart")
    guest.run("while pgrep --full '/tmp/[s]etsid'; do sleep 0.1; done")
    guest.run("until gatewayctl pid; do sleep 0.1; done")
    assert guest.run("pgrep --count --full '[k]eep-running'").stdout == "1\n"
