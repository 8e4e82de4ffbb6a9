# SPDX-License-Identifier: Apache-2.0
"""Reflinks and deduplication, which move or compare data without reading it."""

import os
import struct

import pytest
from file_calls import PAGE, open_as, pread
from probes import Buffer
from sites import SECRET

FICLONE, FICLONERANGE, FIDEDUPERANGE = 0x40049409, 0x4020940D, 0xC0189436
DATA = b"theirs".ljust(PAGE)


@pytest.fixture(scope="module", params=["btrfs", "xfs"])
def guest_options(request):
    return {"file_system": request.param}


def clone(probe, source, target):
    return probe.error("ioctl", target, FICLONE, source)


def clone_range(probe, source, target):
    return probe.error("ioctl", target, FICLONERANGE, struct.pack("q3Q", source, 0, PAGE, 0))


def copy_range(probe, source, target):
    return probe.error("copy_file_range", source, None, target, None, PAGE, 0)


def held(probe, path, tags):
    """As if another process had passed the descriptor on."""
    return open_as(probe, tags, path) if tags else probe.open(path, os.O_RDWR)


@pytest.mark.parametrize("copy", [clone, clone_range, copy_range])
@pytest.mark.parametrize(
    ("process", "source", "target", "error"),
    [
        ((), (), (), None),
        ((SECRET,), (SECRET,), (SECRET,), None),
        ((SECRET,), (), (SECRET,), None),
        ((), (SECRET,), (), "EACCES"),
        ((SECRET,), (SECRET,), (), "EACCES"),
        ((SECRET,), (), (), "EACCES"),
    ],
)
def test_a_reflink_is_a_read_and_a_write(site, copy, process, source, target, error):
    probe, path = site.process(), site.file(*target)
    ends = held(probe, site.file(*source, content=DATA), source), held(probe, path, target)
    assert copy(probe.change(add=process) if process else probe, *ends) == error
    assert site.process(SECRET).read_file(path, 6) == (b"" if error else b"theirs")


def deduplicate(probe, source, target):
    """An error's name, or whether the two were equal."""
    request = Buffer(struct.pack("QQH6xqQQi4x", 0, PAGE, 1, target, 0, 0, 0))
    error = probe.error("ioctl", source, FIDEDUPERANGE, request)
    (status,) = request.unpack("48xi")
    return error or (os.strerror(-status) if status < 0 else status == 0)


@pytest.mark.parametrize("guess", [DATA, bytes(PAGE)], ids=["right", "wrong"])
def test_deduplication_does_not_test_a_guess(site, guess):
    root = site.process()
    own = root.open(site.file(content=guess), os.O_RDWR)
    assert deduplicate(root, own, held(root, site.file(content=DATA), ())) == (guess == DATA)
    secret = held(root, site.file(SECRET, content=DATA), (SECRET,))
    assert deduplicate(root, own, secret) == "Permission denied"
    assert deduplicate(root, secret, own) == "EACCES"
    assert pread(root, own) == guess[:256]
