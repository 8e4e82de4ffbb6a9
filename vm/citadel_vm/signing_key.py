# SPDX-License-Identifier: Apache-2.0
"""Keeps the key with which a kernel's build signs its modules from outliving the build.

Whoever has that key can put code into the kernel, even on a hardened host.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .kernel_config import OWN_SIGNING_KEY


@contextmanager
def throw_away(objects: Path, named: str) -> Iterator[None]:
    """Have Kbuild make its key afresh, in our memory, so that it ends with us however we end.

    named is the value of CONFIG_MODULE_SIG_KEY. A key that the user names there is not touched.
    """
    key = objects / OWN_SIGNING_KEY
    if named.startswith("/") and Path(named).resolve() == key.resolve():
        yield
        return
    key.parent.mkdir(parents=True, exist_ok=True)
    key.unlink(missing_ok=True)
    # Without this record, Kbuild takes the key to be out of date.
    key.with_name(f".{key.name}.cmd").unlink(missing_ok=True)
    with open(os.memfd_create(key.name), "wb") as memory:
        key.symlink_to(f"/proc/{os.getpid()}/fd/{memory.fileno()}")
        try:
            yield
        finally:
            key.unlink(missing_ok=True)
