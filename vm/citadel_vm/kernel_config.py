# SPDX-License-Identifier: Apache-2.0
"""Reads a machine's kernel configuration, and says what Citadel's kernel must change in it."""

import gzip
import lzma
import os
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from .host import Error
from .kernel import parse_config

# Kconfig's name for a key that the build makes by itself.
OWN_SIGNING_KEY = "certs/signing_key.pem"
# Distributions name files of their packaging here. Each option has its value without the file.
KEY_OPTIONS = {
    "CONFIG_MODULE_SIG_KEY": OWN_SIGNING_KEY,
    "CONFIG_SYSTEM_TRUSTED_KEYS": "",
    "CONFIG_SYSTEM_REVOCATION_KEYS": "",
    "CONFIG_SYSTEM_BLACKLIST_HASH_LIST": "",
}
CITADEL_OPTIONS = {"CONFIG_SECURITY": "y", "CONFIG_SECURITY_CITADEL": "y"}


def running_config(root: Path = Path("/")) -> Path:
    places = (root / f"boot/config-{os.uname().release}", root / "proc/config.gz")
    for place in places:
        if place.exists():
            return place
    raise Error(
        f"the running kernel's configuration is in neither {places[0]} nor {places[1]};"
        " name one: make kernel-deb CONFIG=FILE"
    )


def parse_options(text: str) -> dict[str, str]:
    """Those that are turned off are kept, or they would go back to their defaults."""
    unset = re.findall(r"^# (CONFIG_\w+) is not set$", text, re.MULTILINE)
    return dict.fromkeys(unset, "n") | parse_config(text)


def read_options(path: Path) -> dict[str, str]:
    """The file may be compressed with gzip or xz."""
    content = path.read_bytes()
    try:
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        elif content.startswith(b"\xfd7zXZ"):
            content = lzma.decompress(content)
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise Error(f"cannot decompress {path}: {error}") from None
    options = parse_options(content.decode(errors="replace").replace("\r\n", "\n"))
    if options.get("CONFIG_X86_64") != "y":
        raise Error(f"{path} is not a whole x86-64 kernel configuration: it lacks CONFIG_X86_64=y")
    return options


def _with_citadel(modules: str) -> str:
    names = [name for name in modules.strip('"').split(",") if name]
    if "citadel" not in names:
        names.insert(names.index("bpf") if "bpf" in names else len(names), "citadel")
    return f'"{",".join(names)}"'


def _key_is_here(value: str) -> bool:
    return value.startswith("pkcs11:") or (value.startswith("/") and Path(value).exists())


def changes_for(options: Mapping[str, str]) -> dict[str, str]:
    """The options that need another value. Left out, CONFIG_LSM has Citadel by default."""
    wanted = dict(CITADEL_OPTIONS)
    if "CONFIG_LSM" in options:
        wanted["CONFIG_LSM"] = _with_citadel(options["CONFIG_LSM"])
    for name, fallback in KEY_OPTIONS.items():
        if name in options and not _key_is_here(options[name].strip('"')):
            wanted[name] = f'"{fallback}"'
    return {name: value for name, value in wanted.items() if options.get(name) != value}
