# SPDX-License-Identifier: Apache-2.0
"""Asking about flows, and reserving them ahead of their use."""

import ctypes
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Flag, IntEnum
from ipaddress import IPv4Address, IPv6Address, ip_address

from . import _abi
from ._library import call
from ._values import File, c_number, opened
from .errors import invalid

_AF_INET6 = 10
# The paths of a batch are open all at once. The library sends this many in one request.
_BATCH = 256


class Operation(Flag):
    READ = 1
    WRITE = 2


class Verdict(IntEnum):
    """Only REFUSED is false. TAINTS: reading would add a tag, by an automatic grant."""

    REFUSED = 0
    ALLOWED = 1
    TAINTS = 2


@dataclass(frozen=True, slots=True)
class Use:
    """Using a file, a directory, a device, a pipe or a connected socket."""

    file: File
    operations: Operation


@dataclass(frozen=True, slots=True)
class Connect:
    """Connecting or sending to an address. Host names are not looked up."""

    address: str | IPv4Address | IPv6Address
    port: int
    operations: Operation = Operation.READ | Operation.WRITE


@dataclass(frozen=True, slots=True)
class Accept:
    """Listening on a TCP port, and answering."""

    port: int
    operations: Operation = Operation.READ | Operation.WRITE


Flow = Use | Connect | Accept


def _sockaddr_in6(flow: Connect) -> bytes:
    try:
        address = ip_address(flow.address).packed
    except ValueError as error:
        raise invalid(str(error)) from None
    if len(address) == 4:
        address = bytes(10) + b"\xff\xff" + address
    port = c_number(flow.port, 16, "a port").to_bytes(2, "big")
    return _AF_INET6.to_bytes(2, sys.byteorder) + port + bytes(4) + address + bytes(4)


def _c_flow(flow: Flow, files: ExitStack) -> _abi.citadel_flow:
    operations = flow.operations.value
    if isinstance(flow, Use):
        fd = files.enter_context(opened(flow.file))
        return _abi.citadel_flow(_abi.CITADEL_FLOW_FD, operations, fd=fd)
    if isinstance(flow, Connect):
        return _abi.citadel_flow(_abi.CITADEL_FLOW_CONNECT, operations, address=_sockaddr_in6(flow))
    port = c_number(flow.port, 16, "a port")
    return _abi.citadel_flow(_abi.CITADEL_FLOW_ACCEPT, operations, port=port)


def _reserve_batch(flows: list[Flow]) -> list[Verdict]:
    verdicts = (ctypes.c_uint * len(flows))()
    with ExitStack() as files:
        array = (_abi.citadel_flow * len(flows))(*(_c_flow(flow, files) for flow in flows))
        call("citadel_reserve", array, len(flows), verdicts)
    return [Verdict(verdict) for verdict in verdicts]


def reserve(flows: Iterable[Flow]) -> list[Verdict]:
    """Get the monitor's answers now, so that using these flows later waits for nothing.

    The answers are for the present label, ids, program and token, and last until the policy
    changes. A flow that would be refused raises nothing. File modes are not looked at. Opening a
    path is a look-up like any other, which can be refused or add a tag.
    """
    wanted = list(flows)
    batches = (wanted[start : start + _BATCH] for start in range(0, len(wanted) or 1, _BATCH))
    return [verdict for batch in batches for verdict in _reserve_batch(batch)]


def would_allow(flow: Flow) -> Verdict:
    """As reserve(), for one flow."""
    return reserve([flow])[0]
