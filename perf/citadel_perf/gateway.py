# SPDX-License-Identifier: Apache-2.0
"""What the gateway costs, beside a direct connection, tinyproxy's tunnel and nginx as a proxy."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from citadel_vm.guest import Guest
from citadel_vm.host import Error

from . import nginx, policy
from .configurations import LABELLED, citadel_run
from .model import Figure, Probe, Reading
from .places import DATA, HTTP_PORT, PROGRAMS, SOURCES, TCP_PORT, USER, as_user
from .testbed import TIMEOUT, Testbed

GROUP = "gateway"
DIRECT = "direct"
NAME = "bench.example.com"
LOOPBACK = "127.0.0.1"
PROXY_PORT = 8888  # as in peers/tinyproxy.conf and nginx/proxy.conf
TRAFFIC = PROGRAMS / "traffic"
HELD = 1000
MOST_MIB = 100
# So that the server and the client can hold that many connections.
MANY_FILES = ("prlimit", f"--nofile={2 * HELD}")
ISOLATED = citadel_run(policy.LOW, policy.HIGH, options=["--isolate", "--chdir=/"])

_CERTIFY = f"""
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={NAME} \
    -addext subjectAltName=DNS:{NAME} -keyout {DATA}/site.key -out {DATA}/site.pem
"""


@dataclass(frozen=True)
class Route:
    """How the labelled client reaches the server."""

    name: str
    starter: Sequence[str]
    host: str
    proxy_port: int | None = None


def _routes(peer: str) -> tuple[Route, ...]:
    return (
        Route(DIRECT, LABELLED.starter(), LOOPBACK),
        Route(peer, LABELLED.starter(), LOOPBACK, PROXY_PORT),
        Route(GROUP, ISOLATED, NAME),
    )


def _release(guest: Guest, *destinations: str, authority: str = "") -> None:
    ca = f"'{authority}'" if authority else "NULL"
    policy.apply(
        guest,
        f"INSERT INTO hosts (name, address, ca) VALUES ('{NAME}', '{LOOPBACK}', {ca});\n",
        *map(policy.release, (f"connect:{LOOPBACK}:{PROXY_PORT}", *destinations)),
    )


def _compared(name: str, peer: str, cost: Callable[[Route], float], bound: float | None) -> Reading:
    costs = {route.name: cost(route) for route in _routes(peer)}
    return Reading(name, costs[GROUP] / costs[peer], f"times {peer}'s", bound, costs=costs)


@contextmanager
def _serving_streams(guest: Guest) -> Iterator[None]:
    _release(guest, f"host:{NAME}:{TCP_PORT}")
    tinyproxy = ["tinyproxy", "-d", "-c", str(SOURCES / "peers/tinyproxy.conf")]
    with (
        nginx.fixed_tcp_buffers(guest),
        guest.spawn([*MANY_FILES, *as_user(), TRAFFIC, "serve"]),
        guest.spawn([*as_user(), *tinyproxy]),
    ):
        guest.wait_for_port(TCP_PORT)
        guest.wait_for_port(PROXY_PORT)
        yield


def _traffic(route: Route, work: str, count: int) -> list[str]:
    proxy = [str(route.proxy_port)] if route.proxy_port else []
    return [*route.starter, str(TRAFFIC), work, str(count), route.host, *proxy]


def _streams(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    def compared(name: str, work: str, count: int, bound: float) -> Reading:
        def cost(route: Route) -> float:
            return float(bed.guest.run(_traffic(route, work, count), timeout=TIMEOUT).stdout)

        return _compared(name, "tinyproxy", cost, bound)

    mib, connections = bed.effort.pick(32, 8), bed.effort.pick(600, 100)
    with _serving_streams(bed.guest):
        yield compared("`host:`, a MiB received", "download", mib, 1)
        yield compared("`host:`, a MiB sent", "upload", mib, 1)
        yield compared("`host:`, a new connection", "connect", connections, 1.5)


def _requests(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    guest = bed.guest

    def cost(route: Route) -> float:
        url = f"https://{route.host}:{route.proxy_port or HTTP_PORT}/"
        wrk = [*route.starter, *nginx.WRK, url, "count", str(bed.effort.pick(1000, 200))]
        return nginx.instructions_per_counted_request(guest.run(wrk, timeout=TIMEOUT).stdout)

    guest.run(_CERTIFY, user=USER)
    _release(
        guest,
        f"connect:{LOOPBACK}:{HTTP_PORT}",
        f"GET https://{NAME}:{HTTP_PORT}/",
        authority=guest.read(f"{DATA}/site.pem").decode(),
    )
    with (
        _nginx(bed, "origin", HTTP_PORT),
        _nginx(bed, "proxy", PROXY_PORT),
    ):
        yield _compared("`https://`, a request", "nginx", cost, None)


@contextmanager
def _nginx(bed: Testbed, site: str, port: int) -> Iterator[None]:
    with bed.guest.spawn([*as_user(), *nginx.command(nginx.new_folder(bed, site))]):
        bed.guest.wait_for_port(port)
        yield


def peak_mib(statuses: str) -> float:
    """Takes /proc/PID/status of all the workers, of which there must be one."""
    peaks = re.findall(r"^VmHWM:\s+(\d+) kB$", statuses, re.MULTILINE)
    if len(peaks) != 1:
        raise Error(f"the gateway has {len(peaks)} workers, and should have one")
    return int(peaks[0]) / 1024


def _memory(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    guest, count = bed.guest, bed.effort.pick(HELD, 100)
    # Only a process with the worker's label can see it.
    look = "for pid in $(pgrep -xf 'citadel-gateway worker'); do cat /proc/$pid/status; done"
    hold = [*MANY_FILES, *_traffic(Route(GROUP, ISOLATED, NAME), "hold", count)]
    with _serving_streams(guest), guest.spawn(hold) as client:
        client.read_until("open\n", TIMEOUT)
        mib = peak_mib(guest.run([*LABELLED.starter(), "sh", "-c", look]).stdout)
        client.close_stdin()
        client.wait(TIMEOUT).check()
    name = f"the worker's memory, {count:,} open connections"
    yield Reading(name, mib, "MiB", MOST_MIB, "under", costs={})


PROBES = (
    Probe("gateway's streams", GROUP, _streams, seconds=25),
    Probe("gateway's requests", GROUP, _requests, seconds=40),
    Probe("gateway's memory", GROUP, _memory, seconds=25),
)
