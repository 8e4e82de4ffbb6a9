# SPDX-License-Identifier: Apache-2.0
"""A release or an endorsement covers one peer, whatever is done to the socket meanwhile."""

import socket
import struct
from contextlib import suppress
from socket import MSG_ERRQUEUE, MSG_MORE, SOCK_DGRAM, SOCK_STREAM

import pytest
from channels import MARKER
from probes import Buffer, Struct
from sites import SECRET, TRUSTED, endorsement, release
from sockets import (
    accept,
    address,
    bind,
    connect,
    enter_new_network,
    is_ready,
    listen,
    message,
    new_port,
    new_socket,
    receive,
    send_to,
    set_option,
    unix_address,
)
from tasks import error_of

IP_RECVERR, IPV6_RECVERR, SO_TIMESTAMPING = 11, 25, 37
TIMESTAMP_SENT_PACKETS = 0x12
TCP_REPAIR, TCP_REPAIR_QUEUE, TCP_SEND_QUEUE = 19, 20, 2

each_version = pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
each_kind = pytest.mark.parametrize("kind", [SOCK_STREAM, SOCK_DGRAM], ids=["tcp", "udp"])


def destination(host, port):
    return f"connect:[{host}]:{port}" if ":" in host else f"connect:{host}:{port}"


def two_addresses(site, host="127.0.0.1", row=release):
    """One that a row names, and one that none does."""
    port = new_port(site)
    site.apply(row(destination(host, port)))
    return address(host, port), address(host, port + 1)


def next_input(probe, fd):
    assert is_ready(probe, fd)
    return receive(probe, fd)


@each_version
def test_each_datagram_is_judged_by_its_own_address(site, host):
    released, other = two_addresses(site, host)
    server, client = site.process(), site.process(SECRET)
    wanted, unwanted = bind(server, released), bind(server, other)
    fd = connect(client, released, SOCK_DGRAM)
    assert error_of(send_to, client, fd, MARKER, other) == "EACCES"
    client.write(fd, MARKER)
    assert next_input(server, wanted) == MARKER
    assert not is_ready(server, unwanted, 0)


def test_a_batch_stops_at_the_first_address_that_is_not_released(site):
    released, other = two_addresses(site)
    server, client = site.process(), site.process(SECRET)
    wanted, unwanted = bind(server, released), bind(server, other)
    first, second = message(MARKER, released), message(MARKER, other)
    batch = Struct(first.layout + second.layout, *first.fields, *second.fields)
    assert client.call("sendmmsg", new_socket(client, released, SOCK_DGRAM), batch, 2, 0) == 1
    assert next_input(server, wanted) == MARKER
    assert not is_ready(server, unwanted, 0)


def test_fast_open_is_judged_by_its_address(site):
    released, other = two_addresses(site)
    server, client = site.process(), site.process(SECRET)
    wanted, unwanted = listen(server, released), listen(server, other)
    fd = new_socket(client, released)
    assert error_of(send_to, client, fd, MARKER, other, socket.MSG_FASTOPEN) == "EACCES"
    send_to(client, fd, MARKER, released, socket.MSG_FASTOPEN)
    assert next_input(server, accept(server, wanted)) == MARKER
    assert not is_ready(server, unwanted, 0)


@each_kind
@each_version
def test_a_socket_connected_again_elsewhere(site, host, kind):
    released, other = two_addresses(site, host)
    holder = site.process()
    for where in (released, other):
        (listen if kind == SOCK_STREAM else bind)(holder, where)
    fd = connect(holder, released, kind)
    writer = holder.clone().change(add=[SECRET])
    writer.write(fd, MARKER)
    holder.call("connect", fd, bytes(16), 16)
    assert writer.error("connect", fd, other, len(other)) == "EACCES"
    holder.call("connect", fd, other, len(other))
    assert error_of(writer.write, fd, MARKER) == "EACCES"


def test_an_accepted_socket_connected_again_elsewhere(site):
    port = new_port(site)
    site.apply(release(f"accept:{port}"))
    released, other = address("127.0.0.1", port), address("127.0.0.1", port + 1)
    holder = site.process()
    listener, _ = listen(holder, released), listen(holder, other)
    connect(holder, released)
    fd = accept(holder, listener)
    writer = holder.clone().change(add=[SECRET])
    writer.write(fd, MARKER)
    holder.call("connect", fd, bytes(16), 16)
    holder.call("connect", fd, other, len(other))
    assert error_of(writer.write, fd, MARKER) == "EACCES"


@each_version
@pytest.mark.parametrize("corked_for_released", [True, False])
def test_a_corked_datagram_goes_where_it_was_begun(site, host, corked_for_released):
    released, other = two_addresses(site, host)
    begun = released if corked_for_released else other
    holder = site.process()
    inbox, fd = bind(holder, begun), new_socket(holder, begun, SOCK_DGRAM)
    writer = holder.clone().change(add=[SECRET])
    send_to(holder, fd, b"<", begun, MSG_MORE)
    error = error_of(send_to, writer, fd, MARKER, released, MSG_MORE)
    send_to(holder, fd, b">", begun)
    if corked_for_released:
        assert (error, next_input(holder, inbox)) == (None, b"<" + MARKER + b">")
    else:
        assert error == "EACCES"
        assert MARKER not in next_input(holder, inbox)


@pytest.mark.parametrize(
    ("host", "option"),
    [
        ("127.0.0.1", (socket.SOL_IP, IP_RECVERR)),
        ("::1", (socket.IPPROTO_IPV6, IPV6_RECVERR)),
        ("127.0.0.1", (socket.SOL_SOCKET, SO_TIMESTAMPING, TIMESTAMP_SENT_PACKETS)),
    ],
    ids=["icmp", "icmp6", "timestamp"],
)
def test_released_data_does_not_come_back_in_the_error_queue(site, host, option):
    closed_port, _ = two_addresses(site, host)

    def comes_back(*tags):
        holder = site.process()
        fd = new_socket(holder, closed_port, SOCK_DGRAM)
        set_option(holder, fd, *option)
        with suppress(PermissionError):
            send_to(holder.clone().change(add=tags), fd, MARKER, closed_port)
        is_ready(holder, fd, 200 if tags else 30_000)
        with suppress(BlockingIOError, PermissionError):
            return MARKER in receive(holder, fd, MSG_ERRQUEUE)
        return False

    assert comes_back()
    assert not comes_back(SECRET)


def test_released_data_cannot_be_read_out_of_the_send_queue(site):
    released, _ = two_addresses(site)
    listen(site.process(), released)

    def can_be_read(*tags):
        holder = site.process()
        fd = connect(holder, released)
        set_option(holder, fd, socket.SOL_TCP, socket.TCP_CORK)
        writer = holder.clone().change(add=tags)
        # Repair mode also keeps what is queued from being sent.
        with suppress(PermissionError):
            set_option(holder, fd, socket.SOL_TCP, TCP_REPAIR)
            set_option(holder, fd, socket.SOL_TCP, TCP_REPAIR_QUEUE, TCP_SEND_QUEUE)
            writer.write(fd, MARKER)
            return MARKER in receive(holder, fd, socket.MSG_PEEK)
        return False

    assert can_be_read()
    assert not can_be_read(SECRET)


def test_a_source_route_is_not_covered(site):
    released, _ = two_addresses(site)
    holder = site.process()
    fd = connect(holder, released, SOCK_DGRAM)
    bind(holder, released)
    writer = holder.clone().change(add=[SECRET])
    writer.write(fd, MARKER)
    loose_route = struct.pack("4B4s", 1, 131, 7, 4, socket.inet_aton("127.0.0.2"))
    set_option(holder, fd, socket.SOL_IP, socket.IP_OPTIONS, loose_route)
    assert error_of(writer.write, fd, MARKER) == "EACCES"


@each_kind
def test_a_released_address_means_nothing_in_another_namespace(site, kind):
    released, _ = two_addresses(site)
    for server, error in ((site.process(), None), (enter_new_network(site.process()), "EACCES")):
        (listen if kind == SOCK_STREAM else bind)(server, released)
        fd = connect(server, released, kind)
        client = server.clone().change(add=[SECRET])
        assert error_of(connect, client, released, kind) == error
        assert error_of(client.write, fd, MARKER) == error


@each_version
def test_endorsed_tcp_server(site, host):
    server, client = site.process(), site.process(TRUSTED)
    endorsed, other = two_addresses(site, host, endorsement)
    near = {}
    for where in (endorsed, other):
        listener = listen(server, where)
        near[where] = connect(client, where)
        server.write(accept(server, listener), MARKER)
    assert next_input(client, near[endorsed]) == MARKER
    assert error_of(next_input, client, near[other]) == "EACCES"


def test_endorsed_udp_server(site):
    endorsed, other = two_addresses(site, row=endorsement)
    server, client = site.process(), site.process(TRUSTED)
    here = address("127.0.0.1", new_port(site))
    fd = bind(client, here)
    send_to(server, bind(server, other), b"forged", here)
    assert error_of(next_input, client, fd) == "EACCES"

    # What was queued before the connect did not come from the endorsed peer.
    client.call("connect", fd, endorsed, len(endorsed))
    with suppress(BlockingIOError, PermissionError):
        assert receive(client, fd) != b"forged"

    fd, genuine = connect(client, endorsed, SOCK_DGRAM), bind(server, endorsed)
    client.write(fd, b"?")
    peer = Buffer(16)
    server.call("recvfrom", genuine, Buffer(1), 1, 0, peer, Buffer(struct.pack("i", 16)))
    send_to(server, genuine, MARKER, peer.data)
    assert next_input(client, fd) == MARKER


def test_endorsed_unix_server(site):
    endorsed, other = (f"{site.directory()}/socket" for _ in range(2))
    site.apply(endorsement(f"connect:{endorsed}"))
    server, client = site.process(), site.process(TRUSTED)
    listener, _ = (listen(server, unix_address(path)) for path in (endorsed, other))
    fd = connect(client, unix_address(endorsed))
    server.write(accept(server, listener), MARKER)
    assert client.read(fd) == MARKER
    assert error_of(connect, client, unix_address(other)) == "EACCES"


def test_endorsed_port(site):
    port = new_port(site)
    site.apply(endorsement(f"accept:{port}"))
    server, client = site.process(TRUSTED), site.process()
    listeners = []
    for where in (address("127.0.0.1", port), address("127.0.0.1", port + 1)):
        listeners.append(listen(server, where))
        client.write(connect(client, where), MARKER)
    fd = accept(server, listeners[0])
    assert next_input(server, fd) == MARKER
    assert error_of(accept, server, listeners[1]) == "EACCES"
    site.apply()
    assert error_of(receive, server, fd) == "EACCES"
