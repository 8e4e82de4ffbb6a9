# SPDX-License-Identifier: Apache-2.0
"""Netfilter's queues and logs copy packets to whoever listens."""

import socket
import struct

import pytest
import sockets
from sites import SECRET
from sockets import address, enter_new_network, new_port

from citadel_vm.unpack import unpacked

NETLINK_NETFILTER, REQUEST = 12, 1
GROUP = 7
# The subsystem, its message for settings, and the attributes that bind and ask for whole packets.
LISTENERS = {
    "log group": (4, 1, ((1, b"\1"), (2, struct.pack("!IBx", 0xFFFF, 2)))),
    "queue flags bypass to": (3, 2, ((1, b"\1\0\0\0"), (2, struct.pack("!IB", 0xFFFF, 2)))),
}


@pytest.fixture(scope="module")
def tools():
    """Installing nftables would add a service to this host."""
    return unpacked("nftables", "libnftables1", "libnftnl11", "libmnl0", "libxtables12", "libedit2")


@pytest.fixture(scope="module")
def guest_options(tools):
    return {"reveal": (tools,)}


def nft(site, tools, rules, under=""):
    command = f"LD_LIBRARY_PATH={tools}/usr/lib/x86_64-linux-gnu {under} {tools}/usr/sbin/nft -f -"
    return site.guest.run(command, input=rules, check=False)


def rules_for(statement):
    chain = f"type filter hook output priority 0; meta l4proto udp {statement} {GROUP};"
    return f"flush ruleset\ntable inet t {{ chain c {{ {chain} }}; }}\n"


def listen(probe, statement):
    subsystem, kind, attributes = LISTENERS[statement]
    body = struct.pack("!BBH", 0, 0, GROUP)
    for name, value in attributes:
        body += struct.pack("HH", 4 + len(value), name) + value + bytes(-len(value) % 4)
    fd = probe.call("socket", socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER)
    probe.write(
        fd, struct.pack("IHHII", 16 + len(body), subsystem << 8 | kind, REQUEST, 0, 0) + body
    )
    return fd


def send(site, probe, data):
    where = address("127.0.0.1", new_port(site))
    fd = sockets.bind(probe, where)
    sockets.send_to(probe, fd, data, where)
    return fd


@pytest.mark.parametrize("statement", LISTENERS)
def test_the_hosts_rules_see_nothing_of_a_labelled_network(site, tools, statement):
    nft(site, tools, rules_for(statement)).check()
    root = site.process()
    listener = listen(root, statement)
    job = enter_new_network(site.process(SECRET))
    own = send(site, job, b"asthma")
    assert sockets.is_ready(job, own)
    assert sockets.receive(job, own) == b"asthma"

    send(site, root, b"harmless")
    assert sockets.is_ready(root, listener)
    heard = root.read(listener, 4096)
    assert (b"harmless" in heard, b"asthma" in heard) == (True, False)
    assert site.root.error("open", f"/proc/{job.pid}/ns/net", 0) == "EACCES"


def test_a_labelled_network_cannot_be_given_rules_that_log(site, tools):
    """The kernel's log is one for all networks."""
    rules = "table inet t { chain c { type filter hook output priority 0; log prefix x; }; }"
    assert nft(site, tools, rules, "unshare --net").status == 0
    assert nft(site, tools, rules, f"citadel run --secrecy {SECRET} -- unshare --net").status
    assert site.guest.run(f"citadel run --secrecy {SECRET} -- unshare --net true").status == 0


def test_a_tunnels_device_in_a_labelled_network_leads_nowhere_else(site):
    """With this module loaded, every new network has a tunl0 beside its loopback."""
    site.load("ipip")
    root = site.process()
    tap = root.call("socket", socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(3))
    script = """
        ip link set lo up; ip link set tunl0 up; ip address add 10.9.0.1/24 dev tunl0
        ip route add 10.8.0.0/24 via 127.0.0.1 dev tunl0 onlink || true
        echo asthma >/dev/udp/10.9.0.2/9; echo asthma >/dev/udp/10.8.0.2/9 || true
    """
    site.guest.run(
        ["citadel", "run", "--secrecy", SECRET, "--", "unshare", "-n", "bash", "-ec", script]
    )
    send(site, root, b"harmless")
    assert sockets.is_ready(root, tap)
    assert b"harmless" in root.read(tap)
