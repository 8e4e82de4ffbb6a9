# SPDX-License-Identifier: Apache-2.0
"""A pytest plug-in that fits guests to the debug kernel, and has kmemleak scan them as they end."""

import time
from dataclasses import replace

import pytest

from citadel_vm.agent import Agent
from citadel_vm.guest import Guest

# KASAN and kmemleak keep a shadow, a quarantine and a record of each allocation.
MEMORY_FACTOR = 2
TIMEOUT_FACTOR = 5
# A scan is slow, so guests that served one short test are spared it.
LONG_LIVED_SECONDS = 120
SCAN_SECONDS = 300
# An object is reported once it is five seconds old and two scans have found it unchanged.
SCAN = """
[ -e /sys/kernel/debug/kmemleak ] || mount -t debugfs debugfs /sys/kernel/debug
cd /sys/kernel/debug && echo scan >kmemleak && sleep 6 && echo scan >kmemleak && cat kmemleak
"""


def check_for_leaks(guest):
    """Fails too if kmemleak has turned itself off, as it does when memory runs out."""
    # Not run(), which would raise the console's count of leaks in place of their stacks.
    leaks = guest.spawn(SCAN).wait(SCAN_SECONDS).check().stdout
    if leaks:
        pytest.fail(f"kmemleak found leaks:\n{leaks}", pytrace=False)


def is_locked_down(guest):
    """Lockdown closes debugfs."""
    state = guest.run("cat /sys/kernel/security/lockdown", check=False).stdout
    return bool(state) and "[none]" not in state


def pytest_configure(config):
    if config.getoption("--kernel") != "debug":
        return
    plain_init, plain_close, plain_wait_for = Guest.__init__, Guest.close, Agent.wait_for

    def init(guest, image, options):
        guest.born = time.monotonic()
        plain_init(guest, image, replace(options, memory=options.memory * MEMORY_FACTOR))

    def close(guest):
        try:
            long_lived = time.monotonic() - guest.born >= LONG_LIVED_SECONDS
            if guest.running and long_lived and not is_locked_down(guest):
                check_for_leaks(guest)
        finally:
            plain_close(guest)

    def wait_for(agent, done, timeout):
        return plain_wait_for(agent, done, timeout and timeout * TIMEOUT_FACTOR)

    patch = pytest.MonkeyPatch()
    patch.setattr(Guest, "__init__", init)
    patch.setattr(Guest, "close", close)
    patch.setattr(Agent, "wait_for", wait_for)
    config.add_cleanup(patch.undo)
