# SPDX-License-Identifier: Apache-2.0
"""What the kernel lets a worker of the gateway do, if a job has taken it over. A probe plays it."""

import os
import socket

import pytest
from link_messages import mapped, pb
from probes import Refused
from sites import OTHER, SECRET, release
from sockets import accept, address, listen, new_port, new_socket
from tasks import error_of

HOST = "127.0.0.1"


class Worker:
    def __init__(self, site):
        broker = site.process()
        device = broker.open("/dev/citadel-gateway", os.O_RDWR)
        script = "true </dev/tcp/240.0.0.9/9"
        command = ["citadel", "run", "--secrecy", SECRET, "--isolate", "--", "bash", "-c", script]
        self.run = site.guest.spawn(command, user="alice", cwd="/")
        awaiting = pb.Errand(kind=pb.ERRAND_KIND_AWAIT)
        self.network = broker.request(pb.ACTION_GATEWAY, fd=device, errand=awaiting)[0].outcome.fd
        self.bystander, self.probe = broker.clone(), broker.clone()
        self.errand(pb.ERRAND_KIND_ADOPT)

    def errand(self, kind, call=None, probe=None, **fields):
        errand = pb.Errand(kind=kind, **fields)
        return (probe or self.probe).request(
            pb.ACTION_GATEWAY, call, fd=self.network, errand=errand
        )

    def socket_for(self, port, asked=None, **fields):
        """A socket, and the term. The monitor is asked about the port `asked`, if there is one."""
        fd = new_socket(self.probe, address(HOST, port))
        call = asked and pb.Call(reach=pb.ReachCall(address=mapped(HOST), port=asked))
        fields = {"caller": 1, "target": fd, "address": mapped(HOST), "port": port, **fields}
        return fd, self.errand(pb.ERRAND_KIND_PASS, call, **fields)[0].outcome.term

    def connect(self, fd, port):
        where = address(HOST, port)
        return self.probe.error("connect", fd, where, len(where))


@pytest.fixture
def port(site):
    """It is released for alice alone. The next one is not released."""
    port = new_port(site)
    site.apply(release(f"connect:{HOST}:{port}", who="user:alice"))
    return port


@pytest.fixture
def worker(site, port):
    site.guest.run("gatewayctl stop")
    worker = Worker(site)
    with worker.run:
        yield worker
    site.hub.clear()
    site.guest.run("gatewayctl start")


def test_a_socket_needs_a_pass_for_its_very_peer(site, port, worker):
    server = site.process()
    listeners = [listen(server, address(HOST, one)) for one in (port, port + 1)]
    assert worker.probe.label() == site.process(SECRET).label()

    assert worker.connect(new_socket(worker.probe, address(HOST, port)), port) == "EACCES"
    datagrams = new_socket(worker.probe, address(HOST, port), socket.SOCK_DGRAM)
    assert worker.connect(datagrams, port + 1) == "ENETUNREACH"
    for asked in (port, port + 1):
        assert worker.connect(worker.socket_for(port + 1, asked)[0], port + 1) == "EACCES"

    fd, _ = worker.socket_for(port, port)
    assert worker.connect(fd, port + 1) == "EACCES"
    assert not worker.connect(fd, port)
    worker.probe.write(fd, b"data")
    assert server.read(accept(server, listeners[0])) == b"data"


def test_a_pass_ends_with_its_term_and_is_repeated_only_within_it(site, port, worker):
    listen(site.process(), address(HOST, port))
    _, term = worker.socket_for(port, port)
    fd, _ = worker.socket_for(port, term=term)
    assert not worker.connect(fd, port)
    with pytest.raises(Refused, match="must be asked"):
        worker.socket_for(port + 1, term=term)

    site.apply()
    assert error_of(worker.probe.write, fd, b"data") == "EAGAIN"
    for claimed in range(term, term + 4):
        with pytest.raises(Refused, match="must be asked"):
            worker.socket_for(port, term=claimed)


def test_it_speaks_only_for_those_who_used_its_network(port, worker):
    worker.socket_for(port, port, caller=1)
    for caller in (0, 2):
        with pytest.raises(Refused, match="wrong socket, caller or peer"):
            worker.socket_for(port, port, caller=caller)


def test_the_networks_descriptor_alone_makes_no_worker(worker):
    authority = pb.Call(authority=pb.AuthorityCall())
    assert worker.errand(pb.ERRAND_KIND_ASK, authority, caller=1)[1].authority
    labelled = worker.bystander.change(add=[SECRET])
    with pytest.raises(Refused, match="only the network's worker"):
        worker.errand(pb.ERRAND_KIND_ASK, authority, labelled, caller=1)
    with pytest.raises(Refused, match="has a label already"):
        worker.errand(pb.ERRAND_KIND_ADOPT, probe=labelled)


def test_it_cannot_change_its_label(worker):
    for change in ({"remove": [SECRET]}, {"add": [OTHER]}):
        with pytest.raises(Refused):
            worker.probe.change(**change)
    worker.bystander.change(add=[SECRET, OTHER]).change(remove=[SECRET])
