# SPDX-License-Identifier: Apache-2.0
"""Reads the frames that a hub has recorded."""

import socket
import struct
from collections import defaultdict
from typing import NamedTuple

TCP, UDP = socket.IPPROTO_TCP, socket.IPPROTO_UDP
IPV4 = b"\x08\x00"


class Packet(NamedTuple):
    source: str
    source_port: int
    destination: str
    port: int
    payload: bytes


def packets(frames, protocol):
    """Those of TCP or of UDP, over IPv4, that have a payload."""
    for frame in list(frames):
        if frame[12:14] != IPV4 or frame[23] != protocol:
            continue
        (length,) = struct.unpack_from("!H", frame, 16)
        segment = frame[14 + (frame[14] & 15) * 4 : 14 + length]
        source_port, port = struct.unpack_from("!HH", segment)
        source, destination = map(socket.inet_ntoa, (frame[26:30], frame[30:34]))
        if payload := segment[8 if protocol == UDP else (segment[12] >> 4) * 4 :]:
            yield Packet(source, source_port, destination, port, payload)


def conversations(frames):
    """The packets of each TCP connection, without those that were sent again."""
    found = defaultdict(list)
    for one in dict.fromkeys(packets(frames, TCP)):
        found[frozenset((one[0:2], one[2:4]))].append(one)
    return list(found.values())
