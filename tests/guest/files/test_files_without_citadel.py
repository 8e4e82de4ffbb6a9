# SPDX-License-Identifier: Apache-2.0
"""With the LSM off, the ways out that are not in the table of channels do carry data."""

import os

import lending
import pytest
from file_calls import XATTR, get_xattr, set_xattr
from fuse_server import fuse
from probes import Buffer
from sites import Site


@pytest.fixture(scope="module")
def site(new_module_guest):
    return Site(new_module_guest(lsm="lockdown"))


def test_a_lent_page_shows_later_writes(site):
    process = site.process()
    (outlet, inlet), page = process.pipe(), lending.own_page(process, b"harmless")
    lending.vmsplice(process, page, inlet)
    process.poke(page, b"a secret")
    assert process.read(outlet) == b"a secret"


def test_a_spliced_page_shows_later_writes(site):
    process, path = site.process(), site.file(content=b"harmless")
    outlet, inlet = process.pipe()
    process.call("splice", process.open(path), Buffer(8), inlet, None, 8, 0)
    process.write_file(path, b"a secret", flags=0)
    assert process.read(outlet) == b"a secret"


@pytest.mark.parametrize("engine", [lending.Ring, lending.Aio])
def test_asynchronous_writes_arrive(site, engine):
    process, path = site.process(), site.file()
    fd, page = process.open(path, os.O_WRONLY), lending.own_page(process, b"a secret")
    assert engine(process).transfer(fd, page, 8, write=True) == 8
    assert process.read_file(path) == b"a secret"


def test_a_fuse_server_hears_look_ups(site):
    with fuse(site) as (server, path):
        server.call(site.process(), "open", f"{path}/secret", os.O_PATH)
        assert b"secret" in server.heard


def test_root_sets_and_removes_the_xattr(site):
    path = site.file()
    assert set_xattr(site.root, path, b"chosen") is None
    assert get_xattr(site.root, path) == b"chosen"
    assert site.root.error("removexattr", path, XATTR) is None
