# SPDX-License-Identifier: Apache-2.0
"""A labelled network namespace has a loopback device, and no other way in or out."""

import socket
import struct

import pytest
from channels import MARKER
from file_calls import read_all
from sites import SECRET, TRUSTED
from sockets import (
    CLONE_NEWNET,
    accept,
    address,
    bind,
    connect,
    enter_new_network,
    listen,
    new_port,
)
from tasks import error_of

RTM_NEWLINK, RTM_SETLINK = 16, 19
REQUEST_WITH_ACK, CREATE = 0x5, 0x400
IFLA_IFNAME, IFLA_LINKINFO, IFLA_NET_NS_PID, IFLA_NET_NS_FD = 3, 18, 19, 28
IFLA_INFO_KIND = 1

each_tag = pytest.mark.parametrize("tag", [SECRET, TRUSTED])


def attribute(kind, value):
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def change_link(probe, kind, *attributes):
    """Make a request about the device "wire", and return whether it was granted."""
    body = bytes(16) + attribute(IFLA_IFNAME, b"wire\0") + b"".join(attributes)
    flags = REQUEST_WITH_ACK | (CREATE if kind == RTM_NEWLINK else 0)
    fd = probe.call("socket", socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
    probe.write(fd, struct.pack("IHHII", 16 + len(body), kind, flags, 0, 0) + body)
    return struct.unpack_from("16xi", probe.read(fd)) == (0,)


def make_wire(probe, *attributes):
    veth = attribute(IFLA_LINKINFO, attribute(IFLA_INFO_KIND, b"veth"))
    return change_link(probe, RTM_NEWLINK, veth, *attributes)


class Network:
    """A namespace with these tags. Unlabelled root holds it, from a namespace of its own."""

    def __init__(self, site, *tags):
        self.outsider = enter_new_network(site.process(*tags))
        self.insider = self.outsider.clone()
        self.fd = self.outsider.change(remove=tags).open("/proc/self/ns/net")
        enter_new_network(self.outsider)

    def has_wire(self):
        fd = self.insider.call("socket", socket.AF_INET, socket.SOCK_DGRAM, 0)
        siocgifindex = 0x8933
        return not self.insider.error("ioctl", fd, siocgifindex, struct.pack("40s", b"wire"))


@each_tag
def test_tcp_works_inside_and_only_inside(site, tag):
    where = address("127.0.0.1", new_port(site))
    server = enter_new_network(site.process(tag))
    client = server.clone()
    listener = listen(server, where)
    client.write(connect(client, where), MARKER)
    assert server.read(accept(server, listener)) == MARKER
    assert error_of(connect, site.process(), where) == "ECONNREFUSED"


@each_tag
@pytest.mark.parametrize("made_there", [False, True])
@pytest.mark.parametrize("named_by", [IFLA_NET_NS_PID, IFLA_NET_NS_FD], ids=["pid", "fd"])
def test_no_device_can_be_put_in(site, tag, named_by, made_there):
    for tags in ((), (tag,)):
        network = Network(site, *tags)
        number = network.fd if named_by == IFLA_NET_NS_FD else network.insider.pid
        target = attribute(named_by, struct.pack("I", number))
        if made_there:
            granted = make_wire(network.outsider, target)
        else:
            assert make_wire(network.outsider)
            granted = change_link(network.outsider, RTM_SETLINK, target)
        assert granted == network.has_wire() == (not tags)


@each_tag
def test_no_device_can_be_made_from_inside(site, tag):
    assert make_wire(enter_new_network(site.process()))
    insider = enter_new_network(site.process(tag))
    assert error_of(make_wire, insider) == "EACCES"
    assert error_of(make_wire, insider.change(remove=[tag])) == "EACCES"


@each_tag
def test_outsiders_cannot_enter(site, tag):
    for tags in ((), (tag,)):
        network = Network(site, *tags)
        pidfd = network.outsider.call("pidfd_open", network.insider.pid, 0)
        for fd in (network.fd, pidfd):
            error = network.outsider.error("setns", fd, CLONE_NEWNET)
            assert error in (("EACCES", "EPERM") if tags else (None,))


@pytest.mark.parametrize("through", ["a labelled process", "an unlabelled process"])
def test_what_is_bound_inside_is_not_listed_outside(site, through):
    insider = enter_new_network(site.process(SECRET))
    window = insider.clone()
    if through == "an unlabelled process":
        window.change(remove=[SECRET])
    port, table = new_port(site), f"/proc/{window.pid}/net/udp"
    bind(insider, address("127.0.0.1", port))
    assert b":%04X" % port in read_all(site.process(SECRET), table)
    assert error_of(read_all, site.process(), table) == "EACCES"
