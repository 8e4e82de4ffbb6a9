# SPDX-License-Identifier: Apache-2.0
"""The linter's check that no include in the LSM points up."""

import pytest

from citadel_vm.lsm_layers import upward_includes

TREE = {
    "Makefile": b"citadel-y += lsm.o\ncitadel-y += high/a.o high/b.o\ncitadel-y += low/a.o\n",
    "lsm.c": b'#include "high/a.h"\n#include "low/a.h"\n',
    "limits.h": b"#include <linux/types.h>\n",
    "high/a.h": b'#include "low/a.h"\n#include "limits.h"\n',
    "low/a.h": b'#include "limits.h"\n',
    "low/a.c": b'#include "a.h"\n',
}


def test_includes_that_point_down_pass():
    assert [*upward_includes(TREE)] == []


@pytest.mark.parametrize("name", ["low/a.c", "low/a.h", "limits.h"])
@pytest.mark.parametrize("written", ['"high/a.h"', "<high/a.h>"])
def test_one_that_points_up_is_named(name, written):
    files = TREE | {name: f"#include {written}\n".encode()}
    assert [*upward_includes(files)] == [f"{name} includes high/a.h, which is in a higher layer"]


def test_a_relative_path_is_no_way_round():
    assert [*upward_includes(TREE | {"low/a.c": b'#include "../high/a.h"\n'})]


def test_a_new_folder_must_be_given_its_layer():
    (complaint,) = upward_includes(TREE | {"other/a.h": b""})
    assert complaint.startswith("other/a.h is in a folder")
