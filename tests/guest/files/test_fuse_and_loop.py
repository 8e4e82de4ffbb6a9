# SPDX-License-Identifier: Apache-2.0
"""FUSE, autofs and loop devices, where using one file reaches something else."""

import os
import struct
from contextlib import suppress

import pytest
from file_calls import get_xattr, mounted, open_as, open_error, pread, ready
from fuse_server import CONTENT, fuse
from probes import Buffer, Refused
from sites import ALICE, SECRET, TRUSTED, release

AUTOFS_IOC_CATATONIC = 0x9362
LOOP_SET_FD, LOOP_CLR_FD, LOOP_CHANGE_FD, LOOP_CONFIGURE = 0x4C00, 0x4C01, 0x4C06, 0x4C0A
LOOP_CTL_GET_FREE = 0x4C82
each_user = pytest.mark.parametrize("uid", [ALICE, 0])


@each_user
def test_a_look_up_on_fuse_is_sent_out(site, uid):
    with fuse(site) as (server, path):
        server.call(site.process(uid=uid), "open", f"{path}/public", os.O_PATH)
        process = site.process(SECRET, uid=uid)
        with pytest.raises(PermissionError):
            server.call(process, "open", f"{path}/secret", os.O_PATH)
        site.apply(release("anywhere"))
        server.call(process, "open", f"{path}/released", os.O_PATH)
        assert b"public" in server.heard
        assert b"secret" not in server.heard
        assert b"released" in server.heard


def test_a_planted_link_does_not_have_citadel_send_a_name_out(site):
    named = f"{site.directory(SECRET)}/out"
    planter = site.process(SECRET)
    planter.call("mkdir", named, 0o777)
    site.apply(release(f"directory:{named}"))
    with fuse(site) as (server, path):
        server.call(site.process(), "open", f"{path}/public", os.O_PATH)
        planter.call("rmdir", named)
        planter.call("symlink", f"{path}/secret", named)
        assert f"{named} has been moved or replaced" in site.guest.run("citadel status").stdout
        server.call(site.process(), "open", f"{path}/later", os.O_PATH)
        assert (b"later" in server.heard, b"secret" in server.heard) == (True, False)


@pytest.mark.parametrize("use", ["pread64", "fgetxattr", "fstat", "lseek", "fstatfs"])
def test_a_file_opened_earlier_on_fuse_is_of_no_use(site, use):
    """Each of these tells the server something, most of them a value that the caller chooses."""
    arguments = {
        "pread64": (Buffer(8), 8, 0),
        "fgetxattr": ("user.chosen", Buffer(8), 8),
        "fstat": (Buffer(144),),
        "lseek": (3, os.SEEK_DATA),
        "fstatfs": (Buffer(120),),
    }[use]
    with fuse(site) as (server, path):
        process = site.process()
        fd = server.call(process, "open", f"{path}/file", os.O_RDONLY)
        process.change(add=[SECRET])
        before = server.heard
        with pytest.raises(OSError, match="Illegal seek" if use == "lseek" else "denied"):
            server.call(process, use, fd, *arguments)
        assert server.heard == before
        process.change(remove=[SECRET])
        with suppress(OSError):
            server.call(process, use, fd, *arguments)
        assert server.heard != before


@pytest.mark.parametrize("tag", [SECRET, TRUSTED])
def test_a_label_from_fuse_is_not_believed(site, tag):
    claim = get_xattr(site.root, site.file(tag))
    with fuse(site, claim) as (server, path):
        process, buffer = site.process(), Buffer(len(claim))
        fd = server.call(process, "open", f"{path}/file", os.O_RDONLY)
        server.call(process, "fgetxattr", fd, "security.citadel", buffer, len(claim))
        assert buffer.data == claim
        server.call(process, "pread64", fd, buffer, len(CONTENT), 0)
        assert buffer.data.startswith(CONTENT)
        process.change(add=[tag])
        with pytest.raises(PermissionError):
            server.call(process, "pread64", fd, buffer, len(CONTENT), 0)


def test_nor_does_a_backup_believe_it(site):
    real = site.file(TRUSTED)
    archive = f"{site.directory()}/archive"
    with (
        fuse(site, get_xattr(site.root, real)) as (server, path),
        site.guest.spawn(["citadel", "backup", real, f"{path}/file", "-o", archive]) as backup,
    ):
        assert server.serve_until(backup.wait).status == 0
    listed = site.guest.run(f"citadel restore --list {archive}").stdout.splitlines()
    (trusted,) = [line for line in listed if TRUSTED in line]
    assert trusted.endswith(real.lstrip("/"))
    assert any(line.endswith(f"{path}/file".lstrip("/")) for line in listed)


def test_a_labelled_process_cannot_serve_fuse(site):
    assert open_error(site.process(SECRET), "/dev/fuse", os.O_RDWR) == "EACCES"
    with fuse(site) as (server, _):
        assert ready(server.probe, server.fd)
        server.probe.change(add=[SECRET])
        assert server.probe.error("write", server.fd, bytes(16), 16) == "EACCES"


@each_user
def test_a_look_up_on_autofs_is_sent_out(site, uid):
    daemon = site.process()
    outlet, inlet = daemon.pipe(0)
    options = f"fd={inlet},pgrp={daemon.call('setsid')},minproto=5,maxproto=5,indirect"
    with mounted(site, "autofs", options, by=daemon) as path:
        assert open_error(site.process(SECRET, uid=uid), f"{path}/secret") == "EACCES"
        assert not ready(daemon, outlet)
        process = site.process(uid=uid)
        process.start("open", f"{path}/public", os.O_RDONLY)
        assert b"public" in daemon.read(outlet, 512)
        daemon.call("ioctl", daemon.open(path), AUTOFS_IOC_CATATONIC, 0)
        with pytest.raises(FileNotFoundError):
            process.finish()


@pytest.fixture
def loop(site):
    """An unlabelled process of root's, with a free loop device open, and the device's path."""
    process = site.process()
    number = process.call("ioctl", process.open("/dev/loop-control"), LOOP_CTL_GET_FREE, 0)
    device = process.open(f"/dev/loop{number}", os.O_RDWR)
    yield process, device, f"/dev/loop{number}"
    process.error("ioctl", device, LOOP_CLR_FD, 0)


def image(site, *tags):
    return site.file(*tags, content=b"image".ljust(4096))


@pytest.mark.parametrize("command", [LOOP_SET_FD, LOOP_CONFIGURE, LOOP_CHANGE_FD])
def test_a_loop_device_is_not_put_over_a_secret_file(site, loop, command):
    def attach(fd):
        argument = struct.pack("I300x", fd) if command == LOOP_CONFIGURE else fd
        return process.error("ioctl", device, command, argument)

    process, device, _ = loop
    if command == LOOP_CHANGE_FD:
        process.call("ioctl", device, LOOP_SET_FD, process.open(image(site)))
    secret = image(site, SECRET)
    for fd in (process.open(secret, os.O_WRONLY), open_as(process, [SECRET], secret)):
        assert attach(fd) == "EACCES"
    assert attach(process.open(image(site))) is None
    assert pread(process, device).startswith(b"image")


def test_a_labelled_process_cannot_set_up_a_loop_device(site, loop):
    process, device, path = loop
    child = process.clone().change(add=[SECRET])
    assert open_error(child, path) == "EACCES"
    assert child.error("ioctl", device, LOOP_SET_FD, child.open(image(site, SECRET))) == "EACCES"
    process.call("ioctl", device, LOOP_SET_FD, process.open(image(site)))


@pytest.mark.parametrize(("tags", "content"), [([], b"forge"), ([TRUSTED], b"image")])
def test_a_loop_device_does_not_write_to_a_file_with_integrity(site, loop, tags, content):
    (process, device, _), path = loop, image(site, *tags)
    fd = open_as(process, tags, path) if tags else process.open(path, os.O_RDWR)
    if not process.error("ioctl", device, LOOP_SET_FD, fd):
        process.error("write", device, b"forge", 5)
        process.error("fsync", device)
    assert site.root.read_file(path, 5) == content


def test_the_file_behind_a_loop_device_cannot_be_relabelled(site, loop):
    (process, device, _), path = loop, image(site)
    fd = process.open(path)
    process.call("ioctl", device, LOOP_SET_FD, fd)
    process.close(fd)
    with pytest.raises(Refused, match="open or mapped"):
        site.root.relabel(path, add=[SECRET])
    process.call("ioctl", device, LOOP_CLR_FD, 0)
    process.close(device)
    assert site.root.relabel(path, add=[SECRET]).changed == 1
