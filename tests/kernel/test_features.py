# SPDX-License-Identifier: Apache-2.0
"""lsm-patch/check-config, and features.tsv against the configurations and the LSM's own lists."""

import subprocess
from fnmatch import fnmatchcase

import pytest

from citadel_vm import distribution, kernel
from citadel_vm.host import CHECKOUT, cache_folder
from citadel_vm.kernel_tree import Tree

TREE = Tree(cache_folder() / "kernel")


def check(tmp_path, options):
    config = tmp_path / "config"
    config.write_text("".join(f"{k}={v}\n" for k, v in options.items() if v != "n"))
    command = [CHECKOUT / "lsm-patch/check-config", TREE.source, config]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture
def guests_options(kernel_image):
    config = TREE.folder / "default/.config"
    if not config.exists():
        pytest.skip("the default kernel has not been built")
    return kernel.parse_config(config.read_text())


def test_it_names_exactly_what_is_added_to_the_guests_kernel(tmp_path, guests_options):
    added = dict.fromkeys(("CONFIG_JFS_FS", "CONFIG_CAN", "CONFIG_PPP"), "m")
    result = check(tmp_path, guests_options | added)
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.splitlines() == [
        "fs\tjfs",
        "ioctl\tdrivers/net/ppp/ppp_generic.c",
        "ioctl\tfs/jfs/file.c",
        "ioctl\tfs/jfs/namei.c",
        "socket\tCAN",
    ]


@pytest.mark.usefixtures("kernel_image")
def test_all_of_debians_cloud_configuration_is_classified(tmp_path):
    if not distribution.CONFIG.exists():
        pytest.skip("linux-config-6.12 is not installed")
    result = check(tmp_path, distribution.options())
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.usefixtures("kernel_image")
def test_what_is_no_configuration_does_not_pass(tmp_path):
    result = check(tmp_path, {})
    assert (result.returncode, "a configuration that has /proc" in result.stderr) == (2, True)


def test_the_table_and_the_lsm_agree_on_what_a_hardened_host_mounts():
    source = (CHECKOUT / "lsm-patch/security/citadel/decide/known_safe.c").read_text()
    lists = [part.partition("};")[0] for part in source.split("file_systems[] = {")[1:]]
    patterns = "".join(lists).split('"')[1::2]
    rows = [
        line.split("\t") for line in (CHECKOUT / "lsm-patch/features.tsv").read_text().splitlines()
    ]
    said = {name: row[3] for row in rows if row[0] == "fs" for name in row[1].split()}
    safe = {name for name in said if any(fnmatchcase(name, pattern) for pattern in patterns)}
    assert safe == {name for name in said if said[name] == "allowed"}
    assert [each for each in patterns if not any(fnmatchcase(name, each) for name in safe)] == []
