# SPDX-License-Identifier: Apache-2.0
"""A process in a container is confined like any other, and its root is not root outside."""

import json
import os
import socket
from contextlib import ExitStack

import pytest
from file_calls import can_create
from link_messages import pb
from probes import HUB, Buffer, Refused
from sites import ALICE, SECRET, release, row
from sockets import address, connect, listen

from citadel_vm.agent import TimeoutExpired
from citadel_vm.guest import TEST_PROGRAMS
from citadel_vm.host import BUILD

# Who starts the container, and who its root is outside.
REMAPPED, ROOTLESS, SAME_ROOT = (0, 100000), (ALICE, ALICE), (0, 0)
NAMESPACES = {"user": "user", "pid": "pid", "mount": "mnt", "network": "net"}
CAPABILITIES = ["CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_SYS_ADMIN", "CAP_MAC_ADMIN"]
OVERLAYFS_MAGIC = 0x794C7630
NETLINK_UEVENT = 15
PROBE = str(TEST_PROGRAMS / "probe")
ONLY_THE_TAG = row("tags", name=SECRET)

either_kind = pytest.mark.parametrize("ids", [REMAPPED, ROOTLESS], ids=["remapped", "rootless"])


def bind(source, destination=None):
    source = str(source)
    return {"source": source, "destination": destination or source, "options": ["rbind"]}


class Container:
    """A probe under crun. Its image has a labelled /records, and /volume is a folder outside."""

    def __init__(self, site, ids, cleanup, *, device=True):
        self.site, (self.user, self.root_id) = site, ids
        self.bundle, self.volume = site.directory(), site.directory()
        self._make_layers()
        cleanup.callback(site.root.call, "umount2", f"{self.bundle}/rootfs", 2)  # MNT_DETACH
        config = json.dumps(self._config(device)).encode()
        site.root.write_file(f"{self.bundle}/config.json", config)
        self._cleanup = cleanup

    def _make_layers(self):
        script = f"""set -e
            mkdir -p lower/records upper work rootfs state
            echo total >lower/records/a; echo total >lower/loose; echo hello >lower/public
            ln -s usr/lib usr/lib64 usr/bin lower; mkdir lower/tmp
            chown -R {self.root_id}:{self.root_id} lower upper state
        """
        self.site.guest.run(script, cwd=self.bundle)
        for name in ("records", "loose"):
            self.site.root.relabel(f"{self.bundle}/lower/{name}", add=[SECRET], recursive=True)
        layers = ",".join(f"{name}dir={self.bundle}/{name}" for name in ("lower", "upper", "work"))
        self.site.root.call("mount", "overlay", f"{self.bundle}/rootfs", "overlay", 0, layers)

    def _config(self, device):
        mapping = [{"containerID": 0, "hostID": self.root_id, "size": 1}]
        return {
            "ociVersion": "1.0.0",
            "root": {"path": "rootfs"},
            "process": {
                "args": [PROBE],
                "cwd": "/",
                "user": {"uid": 0, "gid": 0},
                "capabilities": dict.fromkeys(("bounding", "permitted", "effective"), CAPABILITIES),
            },
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                *map(bind, ("/usr", BUILD, os.path.dirname(HUB))),
                bind(self.volume, "/volume"),
                *([bind("/dev/citadel")] if device else []),
            ],
            "linux": {
                "namespaces": [{"type": name} for name in NAMESPACES],
                "uidMappings": mapping,
                "gidMappings": mapping,
            },
        }

    def start(self):
        """The container's first process."""
        command = "exec crun --root=state --cgroup-manager=disabled run container"
        crun = self.site.guest.spawn(command, user=self.user, cwd=self.bundle)
        self._cleanup.enter_context(crun)
        try:
            probe = self.site.hub.newcomer()
        except TimeoutExpired as error:
            raise AssertionError(crun.wait(1)) from error
        self._cleanup.callback(crun.wait)
        self._cleanup.callback(probe.exit)
        return probe


@pytest.fixture
def new_container(site):
    with ExitStack() as cleanup:
        yield lambda ids, **options: Container(site, ids, cleanup, **options)


def namespace(probe, name):
    target = Buffer(64)
    probe.call("readlink", f"/proc/self/ns/{name}", target, 64)
    return target.data


@either_kind
def test_files_are_confined(site, new_container, ids):
    container = new_container(ids)
    probe, file_system = container.start(), Buffer(120)
    probe.call("statfs", "/", file_system)
    assert file_system.unpack("q") == (OVERLAYFS_MAGIC,)
    assert (probe.pid, probe.call("geteuid")) == (1, 0)
    for name in NAMESPACES.values():
        assert namespace(probe, name) != namespace(site.root, name)

    for path in ("/records/a", "/loose"):
        assert probe.error("open", path, os.O_RDONLY) == "EACCES"
    early = probe.open("/public", os.O_WRONLY)
    probe.write(early, b"HELLO")
    assert can_create(probe.clone(), "/volume")

    probe.change(add=[SECRET])
    assert probe.read_file("/records/a") == b"total\n"
    assert probe.error("write", early, b"total", 5) == "EACCES"
    for directory in ("/", "/volume", "/dev"):
        assert not can_create(probe, directory)

    probe.write_file("/records/b", b"made inside")
    probe.write_file("/loose", b"copied up", flags=0)
    outside = site.process(SECRET)
    for name, content in (("records/b", b"made inside"), ("loose", b"copied up")):
        path = f"{container.bundle}/upper/{name}"
        assert (outside.read_file(path), outside.label(path)) == (content, {SECRET})
        assert site.root.error("open", path, os.O_RDONLY) == "EACCES"
    assert site.root.read_file(f"{container.bundle}/upper/public") == b"HELLO\n"


@either_kind
def test_sockets_and_signals_are_confined(site, new_container, ids):
    # An address means the host's, so this row does not cover the container's.
    site.apply(release("connect:127.0.0.1:8000"))
    server, where = new_container(ids).start(), address("127.0.0.1", 8000)
    listener, client = listen(server, where), server.clone()
    fd = connect(client, where)
    client.write(fd, b"hello")
    client.call("kill", server.pid, 23)  # SIGURG, which is ignored

    client.change(add=[SECRET])
    assert client.error("write", fd, b"total", 5) == "EACCES"
    assert client.error("kill", server.pid, 23) == "EACCES"
    assert client.error("socket", socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_UEVENT) == "EACCES"
    with pytest.raises(PermissionError):
        connect(client, where)
    assert server.read(server.call("accept", listener, None, None)) == b"hello"


def test_confinement_needs_no_device(site, new_container):
    container = new_container(REMAPPED, device=False)
    probe = container.start()
    assert probe.error("open", "/dev/citadel", os.O_RDWR) == "ENOENT"
    assert probe.error("open", "/records/a", os.O_RDONLY) == "EACCES"
    assert can_create(probe, "/volume")
    grant = row("grants", who="anyone", tag=SECRET, privilege="add", automatic=True)
    site.apply(grant, base=ONLY_THE_TAG)
    assert probe.read_file("/records/a") == b"total\n"
    assert not can_create(probe, "/volume")


def test_citadel_run_works_inside(site, new_container):
    first = new_container(REMAPPED).start()
    run = (str(BUILD / "bin/citadel"), "run", "--secrecy", SECRET, "--", PROBE)
    command = first.clone().execute(*run)
    assert command.label() == {SECRET}
    assert command.read_file("/records/a") == b"total\n"
    with pytest.raises(Refused, match="given up"):
        command.change(remove=[SECRET])


@either_kind
@pytest.mark.parametrize("kind", ["user", "group"])
def test_rows_go_by_the_ids_outside(site, new_container, ids, kind):
    container = new_container(ids)
    probe = container.start()

    def apply(granted, released):
        site.apply(
            row("grants", who=f"{kind}:{granted}", tag=SECRET, privilege="add"),
            release(f"directory:{container.volume}", who=f"{kind}:{released}"),
            base=ONLY_THE_TAG,
        )

    apply(0, 0)
    assert can_create(site.process(SECRET), container.volume)
    with pytest.raises(Refused, match=f"user {container.root_id} may not add"):
        probe.change(add=[SECRET])
    apply(container.root_id, 0)
    assert not can_create(probe.change(add=[SECRET]), "/volume")
    apply(container.root_id, container.root_id)
    assert can_create(probe, "/volume")


@pytest.mark.parametrize("ids", [REMAPPED, ROOTLESS, SAME_ROOT], ids=["remapped", "rootless", "0"])
def test_root_inside_is_no_admin(site, new_container, ids):
    inside, outside = new_container(ids).start(), site.process()
    for call in (
        pb.Call(download=pb.DownloadCall(offset=0)),
        pb.Call(upload=pb.UploadCall(total=2, data=b"x")),
    ):
        outside.request(pb.ACTION_CALL, call)
        with pytest.raises(Refused, match="CAP_MAC_ADMIN"):
            inside.request(pb.ACTION_CALL, call)
    with pytest.raises(Refused, match="CAP_MAC_ADMIN"):
        inside.request(pb.ACTION_APPLY, pb.Call(apply=pb.ApplyCall()))
    assert outside.request(pb.ACTION_STATUS)[0].status.labels > 0
    status = inside.request(pb.ACTION_STATUS)[0].status
    assert (status.connected, status.labels) == (True, 0)
