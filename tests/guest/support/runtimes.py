# SPDX-License-Identifier: Apache-2.0
"""Where the host has the programs that are not on a guest's usual PATH."""

import os
import shutil
from pathlib import Path

from citadel_vm.guest import SYSTEM_PATH

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default="/none")
# These often come from elsewhere than Debian.
_FOUND = (os.path.dirname(shutil.which(name) or "/none/") for name in ("go", "npm", "javac"))
PATH = ":".join((SYSTEM_PATH, str(POSTGRES), *_FOUND))
