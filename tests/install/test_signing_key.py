# SPDX-License-Identifier: Apache-2.0
"""The key that signs a kernel's modules does not outlive "make kernel-deb".

The kernel's own rule makes the key here, but nothing is compiled.
"""

import signal
import subprocess
import sys

import pytest

from citadel_vm import signing_key
from citadel_vm.host import CHECKOUT, cache_folder

OWN = "certs/signing_key.pem"
CONFIG = (
    f"CONFIG_MODULE_SIG_KEY={OWN}\nCONFIG_MODULE_SIG_HASH=sha256\n"
    "CONFIG_MODULE_SIG_KEY_TYPE_ECDSA=y\n"
)


@pytest.fixture
def make_key(kernel_image, tmp_path):
    """The command by which Kbuild brings the key up to date, in the object folder tmp_path."""
    source = cache_folder() / "kernel/source"
    (tmp_path / "include/config").mkdir(parents=True)
    (tmp_path / "include/config/auto.conf").write_text(CONFIG)
    (tmp_path / "certs").mkdir()
    rules = ("-sC", tmp_path, "-f", source / "scripts/Makefile.build")
    return ["make", *rules, f"srctree={source}", f"VPATH={source}", "obj=certs", OWN]


def key_made_by(command, objects):
    subprocess.run(command, check=True, capture_output=True)
    key = (objects / OWN).read_bytes()
    assert b"PRIVATE KEY" in key
    assert b"BEGIN CERTIFICATE" in key
    return key


def keys_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if b"PRIVATE KEY" in path.read_bytes()]


def test_each_build_has_one_key_of_its_own_and_leaves_none(make_key, tmp_path):
    keys = {key_made_by(make_key, tmp_path)}
    assert keys_in(tmp_path) == [tmp_path / OWN]
    for _ in range(2):
        with signing_key.throw_away(tmp_path, OWN):
            # Building the packages runs make more than once.
            keys |= {key_made_by(make_key, tmp_path), key_made_by(make_key, tmp_path)}
        assert not keys_in(tmp_path)
    assert len(keys) == 3


@pytest.mark.parametrize(
    ("ending", "status"),
    [("raise OSError", 1), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)],
    ids=["fails", "is killed"],
)
def test_nor_does_a_build_that(make_key, tmp_path, ending, status):
    script = f"""
import os, pathlib, subprocess, sys
from citadel_vm import signing_key
with signing_key.throw_away(pathlib.Path(sys.argv[1]), "{OWN}"):
    subprocess.run(sys.argv[2:], check=True)
    print(pathlib.Path(sys.argv[1], "{OWN}").read_text(), flush=True)
    {ending}
"""
    command = [sys.executable, "-c", script, tmp_path, *make_key]
    result = subprocess.run(command, cwd=CHECKOUT / "vm", capture_output=True, check=False)
    assert (result.returncode, b"PRIVATE KEY" in result.stdout) == (status, True)
    assert not keys_in(tmp_path)
    with signing_key.throw_away(tmp_path, OWN):
        key_made_by(make_key, tmp_path)


@pytest.mark.parametrize("name", ["mine.pem", OWN])
def test_a_key_that_the_user_names_is_kept(tmp_path, name):
    key = tmp_path / name
    key.parent.mkdir(exist_ok=True)
    key.write_text("the user's")
    with signing_key.throw_away(tmp_path, str(key)):
        assert key.read_text() == "the user's"
    assert key.read_text() == "the user's"
