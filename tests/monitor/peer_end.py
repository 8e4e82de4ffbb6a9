# SPDX-License-Identifier: Apache-2.0
"""Plays the gateways of hosts that link shared networks, and a peer that is no Citadel monitor."""

import itertools
import os
from dataclasses import dataclass

from link_messages import ALICE, Rows, inner_address, pb, peer, refusal, subject
from nacl.bindings import crypto_scalarmult_base, sodium_pad, sodium_unpad
from noise.connection import Keypair, NoiseConnection

PADDING = 512
NAME = b"alice/the-network's-name"
_serials = itertools.count(1)


@dataclass
class Network:
    host: "Host"
    serial: int
    owner: object
    # The ids of the peers that it may be linked to.
    peers: list

    def dial(self, to=1):
        return self.host.step("DIAL", network=self.serial, peer=to)

    @property
    def tunnels(self):
        return [tunnel for tunnel in self.host.tunnels if tunnel.network == self.serial]

    def why(self, key):
        """What a process is told that found no tunnel to the host with this key."""
        facts = refusal(self.owner, pb.OPERATION_WRITE, b"", peer(key), reason=b"no link")
        return self.host.kernel.explain(facts).reason


class Host:
    """A monitor, with all the tunnels that it has ordered and all that its gateway has seen."""

    def __init__(self, kernel, name, address):
        self.kernel, self.name, self.address = kernel, name, address
        self.term, self.tunnels, self.seen = 0, [], b""

    @property
    def key(self):
        return self.kernel.key

    def rows(self, *peers):
        rows = Rows()
        for other in peers:
            rows.peer(other.name, other.key, other.address)
        return rows

    def apply(self, rows):
        self.kernel.apply(rows)
        self.term += 1
        self.tunnels = []

    def release(self, other, *tags, to=ALICE):
        """Applies a policy that releases each tag to the other host."""
        rows = self.rows(other).tags(*tags)
        for tag in tags:
            rows.release(to, tag, f"peer:{other.name}")
        self.apply(rows)

    def attempt(self, step, relay=None, **fields):
        reply, result = self.kernel.link(step, relay, **fields)
        self.seen += reply.body
        if reply.HasField("tunnel"):
            assert not result.code
            self.tunnels.append(reply.tunnel)
        return result

    def step(self, step, relay=None, **fields):
        result = self.attempt(step, relay, **fields)
        assert not result.code, result.message
        return result.link

    def carry(self, message, session=0):
        return self.step("CARRY", message=message, session=session)

    def shared(self, **fields):
        usual = {"serial": next(_serials), "number": 1, "name": NAME, "term": self.term}
        return {**usual, "address": inner_address(self.key), **fields}

    def announce(self, *tags, owner=None, uid=ALICE, **fields):
        owner, shared = owner or subject(self.kernel.label(*tags), uid), self.shared(**fields)
        link = self.step("ANNOUNCE", {"caller": owner, "shared": shared})
        return Network(self, shared["serial"], owner, [item.peer for item in link.peers])

    def peers(self, admin=True, start=0):
        result = self.kernel.call(peers={"from": start}, admin=admin)
        assert not result.code, result.message
        self.seen += result.SerializeToString()
        return result.peers

    @property
    def trouble(self):
        return self.peers().peers[0].trouble

    def logged(self):
        """The entries of the kind `link` since the last policy, with one for each repeat."""
        found = []
        for event, count in self.kernel.events(pb.LOG_KIND_LINK, pb.LOG_KIND_POLICY):
            found = [*found, *[event] * count] if event.kind == pb.LOG_KIND_LINK else []
        return found


class Handshake:
    """One connection between two gateways. Each move carries one message."""

    def __init__(self, network, other, to=1):
        self.ends = itertools.cycle([other, network.host])
        self.last = network.dial(to)
        self.sessions, self.messages = {network.host: self.last.session, other: 0}, []
        self.linked = set()

    def attempt(self, message=None):
        host = next(self.ends)
        self.messages.append(self.last.message if message is None else message)
        result = host.attempt("CARRY", message=self.messages[-1], session=self.sessions[host])
        self.last, self.sessions[host] = result.link, result.link.session
        if self.last.linked:
            self.linked.add(host)
        return result

    def move(self, count=1):
        for _ in range(count):
            result = self.attempt()
            assert not result.code, result.message
        return self

    def finish(self):
        """Returns whether both ends are linked."""
        while self.last.message:
            self.move()
        assert len(self.linked) != 1
        return bool(self.linked)


def link(network, other, to=1):
    return Handshake(network, other, to).finish()


def padded(message):
    return sodium_pad(
        message if isinstance(message, bytes) else message.SerializeToString(), PADDING
    )


def unpadded(kind, payload):
    assert len(payload) % PADDING == 0
    return kind.FromString(sodium_unpad(bytes(payload), PADDING))


class Foreigner:
    """A peer written from peer.proto alone, on the package `noiseprotocol`."""

    name, address = "other", "[2001:db8::9]:9000"

    def __init__(self):
        self.secret = os.urandom(32)
        self.key = crypto_scalarmult_base(self.secret)
        self.noise = None

    def start(self, responder=None, prologue=b"citadel peers 1"):
        self.noise = NoiseConnection.from_name(b"Noise_IK_25519_ChaChaPoly_SHA256")
        self.noise.set_prologue(prologue)
        self.noise.set_keypair_from_private_bytes(Keypair.STATIC, self.secret)
        if responder:
            self.noise.set_as_initiator()
            self.noise.set_keypair_from_public_bytes(Keypair.REMOTE_STATIC, responder)
        else:
            self.noise.set_as_responder()
        self.noise.start_handshake()
        return self

    def write(self, payload):
        finished = self.noise.handshake_finished
        return bytes((self.noise.encrypt if finished else self.noise.write_message)(payload))

    def read(self, kind, message):
        finished = self.noise.handshake_finished
        return unpadded(
            kind, (self.noise.decrypt if finished else self.noise.read_message)(message)
        )

    def offer(self, host, secrecy=(), integrity=(), name=NAME):
        """The Link that the host's gateway gets, and the PeerAnswer in it."""
        offer = pb.PeerOffer(network=name, label={"secrecy": secrecy, "integrity": integrity})
        reply = host.carry(self.start(host.key).write(padded(offer)))
        return reply, self.read(pb.PeerAnswer, reply.message)
