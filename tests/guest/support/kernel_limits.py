# SPDX-License-Identifier: Apache-2.0
"""The kernel's limits, as its source has them."""

import re

from citadel_vm.host import CHECKOUT


def kernel_limit(name):
    text = (CHECKOUT / "lsm-patch/security/citadel/limits.h").read_text()
    return int(re.search(rf"#define CITADEL_{name}\s+(\d+)\n", text)[1])
