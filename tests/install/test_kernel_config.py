# SPDX-License-Identifier: Apache-2.0
"""What "make kernel-deb" does with a configuration. tests/image builds and boots the package."""

import gzip
import lzma
import os
import subprocess

import pytest

from citadel_vm import kernel_config, kernel_package
from citadel_vm.host import CHECKOUT, Error

LIKE_DEBIANS = b"""
CONFIG_X86_64=y
CONFIG_SECURITY=y
# CONFIG_SECURITY_SMACK is not set
CONFIG_LSM="landlock,lockdown,apparmor,bpf,ipe"
CONFIG_MODULE_SIG_KEY="output/signing_key.pem"
CONFIG_SYSTEM_TRUSTED_KEYS="debian/certs/debian-uefi-certs.pem"
CONFIG_SYSTEM_REVOCATION_KEYS=""
"""


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress])
def test_a_distributions_configuration(tmp_path, pack):
    (tmp_path / "config").write_bytes(pack(LIKE_DEBIANS))
    options = kernel_config.read_options(tmp_path / "config")
    assert options["CONFIG_SECURITY_SMACK"] == "n"
    changes = kernel_config.changes_for(options)
    assert changes == {
        "CONFIG_SECURITY_CITADEL": "y",
        "CONFIG_LSM": '"landlock,lockdown,apparmor,citadel,bpf,ipe"',
        "CONFIG_MODULE_SIG_KEY": '"certs/signing_key.pem"',
        "CONFIG_SYSTEM_TRUSTED_KEYS": '""',
    }
    assert kernel_config.changes_for(options | changes) == {}


@pytest.mark.parametrize(("before", "after"), [("", "citadel"), ("yama", "yama,citadel")])
def test_citadel_joins_the_modules(before, after):
    assert kernel_config.changes_for({"CONFIG_LSM": f'"{before}"'})["CONFIG_LSM"] == f'"{after}"'


def test_a_key_of_the_users_own_is_kept(tmp_path):
    options = {"CONFIG_MODULE_SIG_KEY": f'"{tmp_path}/key.pem"'}
    assert "CONFIG_MODULE_SIG_KEY" in kernel_config.changes_for(options)
    (tmp_path / "key.pem").touch()
    assert "CONFIG_MODULE_SIG_KEY" not in kernel_config.changes_for(options)


def test_the_running_kernels_configuration(tmp_path):
    with pytest.raises(Error, match=r"neither .*boot/config-.* nor .*config\.gz.*CONFIG=FILE"):
        kernel_config.running_config(tmp_path)
    for name in ("proc/config.gz", f"boot/config-{os.uname().release}"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
        assert kernel_config.running_config(tmp_path) == tmp_path / name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"CONFIG_ARM64=y\n", "not a whole x86-64 kernel configuration"),
        (gzip.compress(LIKE_DEBIANS, mtime=0)[:-10], "cannot decompress"),
    ],
    ids=["missing", "foreign", "cut"],
)
def test_a_bad_file_is_refused_before_anything_is_built(tmp_path, content, cause):
    if content:
        (tmp_path / "config").write_bytes(content)
    result = subprocess.run(
        [CHECKOUT / "vm/build-kernel-deb", tmp_path / "out", "--config", tmp_path / "config"],
        env=os.environ | {"CITADEL_CACHE": str(tmp_path / "out")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()


def test_copied_objects_keep_their_times_and_name_their_new_folder(tmp_path):
    original, copy = tmp_path / "default", tmp_path / "package"
    for folder in (original / "tools", copy):
        folder.mkdir(parents=True)
    (copy / "stale.o").touch()
    (original / "tools/.objtool.cmd").write_text(f"gcc -o {original}/tools/objtool")
    (original / "fork.o").touch()
    os.utime(original / "fork.o", (1, 1))
    kernel_package.copy_objects(original, copy)
    assert (copy / "fork.o").stat().st_mtime == 1
    assert (copy / "tools/.objtool.cmd").read_text() == f"gcc -o {copy}/tools/objtool"
    assert not (copy / "stale.o").exists()
