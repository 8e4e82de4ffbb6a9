# SPDX-License-Identifier: Apache-2.0
"""What links to other hosts cost. guest/far_hosts.c plays those, so that one clock counts all."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from statistics import median
from typing import Any

from citadel_vm.guest import Guest
from citadel_vm.host import Error

from . import nginx, policy
from .configurations import BASELINE, LABELLED, Configuration, citadel_run
from .model import Figure, Probe, Reading
from .places import PROGRAMS, TCP_PORT, as_user
from .testbed import TIMEOUT, Testbed

GROUP = "links"
MOST_ADDED_PERCENT = 3
MEMORY_MIB = 4096
OWN_PORT, FAR_PORT = 7420, 9420
TRAFFIC = PROGRAMS / "traffic"
WORKS = {"upload": "sent", "download": "received"}

# A namespace with a device whose socket stays outside, as that of a shared network does.
_DEVICE = """
name=$0 address=$1 port=$2 private=$3 other=$4 other_address=$5 other_port=$6
ip netns add $name
ip link add $name type wireguard
echo $private | wg set $name private-key /dev/stdin listen-port $port \
    peer $other allowed-ips $other_address endpoint 127.0.0.1:$other_port
ip link set $name netns $name
ip -n $name address add $address/8 dev $name
ip -n $name link set $name up
"""


def _inside(namespace: str) -> list[str]:
    return ["nsenter", f"--net=/run/netns/{namespace}", *as_user()]


def _joining(tag: str) -> list[str]:
    options = ["--isolate", "--network=bench", f"--keep={PROGRAMS}", "--chdir=/"]
    return citadel_run(tag, options=options)


@contextmanager
def _fresh(bed: Testbed, configuration: Configuration) -> Iterator[Testbed]:
    options = replace(bed.guest.options, lsm=configuration.lsm, memory=MEMORY_MIB)
    with Guest(bed.guest.image, options) as guest:
        yield Testbed(guest, configuration, bed.effort)


class FarHosts:
    def __init__(self, bed: Testbed, count: int) -> None:
        self._bed = bed
        self.process = bed.guest.spawn([PROGRAMS / "far_hosts", count, FAR_PORT])
        self.keys = [self.process.readline(TIMEOUT).split() for _ in range(count)]

    def apply(self, destinations: int) -> None:
        """All are in the policy, and the benchmark's tags are released to so many."""
        own = self._bed.json_of(["citadel", "status", "--json"])["monitor"]["monitor_key"]
        rows = [f"('own', '{own}', '127.0.0.1:{OWN_PORT}')"]
        for number, (key, _) in enumerate(self.keys, 1):
            rows.append(f"('far{number}', '{key}', '127.0.1.{number}:{FAR_PORT}')")
        policy.apply(
            self._bed.guest,
            f"INSERT INTO peers (name, key, address) VALUES {', '.join(rows)};\n",
            *(policy.release(f"peer:far{number + 1}") for number in range(destinations)),
        )

    def status(self) -> dict[str, Any]:
        hosts = self._bed.json_of(["citadel", "status", "--json"])["peers"]["hosts"]
        return {host["name"]: host for host in hosts}

    def await_links(self, count: int) -> None:
        deadline = time.monotonic() + TIMEOUT
        while (made := sum(host["links"] for host in self.status().values())) < count:
            if time.monotonic() > deadline:
                raise Error(f"only {made} of {count} links were made")
            time.sleep(5)


def _hold_network(bed: Testbed, runs: ExitStack, tag: str) -> None:
    run = runs.enter_context(bed.guest.spawn([*_joining(tag), "sh", "-c", "echo in; read -r _"]))
    runs.callback(run.close_stdin)
    run.read_until("in\n", TIMEOUT)


def _transfers(bed: Testbed, starter: Sequence[str], address: str) -> dict[str, float]:
    """Instructions for a MiB each way, between this client and a server in the namespace `far`."""
    guest, mib = bed.guest, bed.effort.pick(16, 4)

    def cost(work: str) -> float:
        return float(guest.run([*starter, TRAFFIC, work, mib, address], timeout=TIMEOUT).stdout)

    with guest.spawn([*_inside("far"), TRAFFIC, "serve"]):
        guest.run(f"until ss -N far -Hltn sport {TCP_PORT} | grep -q .; do sleep 0.1; done")
        return {work: median(cost(work) for _ in range(bed.effort.runs)) for work in WORKS}


def _plain(bed: Testbed) -> dict[str, float]:
    guest = bed.guest
    near, far = (guest.run("wg genkey").stdout.strip() for _ in range(2))
    ends = [("near", "241.0.0.1", OWN_PORT + 1, near), ("far", "241.0.0.2", FAR_PORT + 1, far)]
    with nginx.fixed_tcp_buffers(guest):
        for own, (_, address, port, private) in (ends, ends[::-1]):
            public = guest.run("wg pubkey", input=private).stdout.strip()
            guest.run(["sh", "-ec", _DEVICE, *own, public, address, port])
        return _transfers(bed, _inside("near"), ends[1][1])


def _labelled(bed: Testbed) -> dict[str, float]:
    hosts = FarHosts(bed, 1)
    hosts.apply(1)
    own, far = (hosts.status()[name]["inner_address"] for name in ("own", "far1"))
    with nginx.fixed_tcp_buffers(bed.guest), ExitStack() as runs:
        _hold_network(bed, runs, policy.HIGH)
        public = hosts.process.readline(TIMEOUT)
        device = ("far", far, FAR_PORT + 1, hosts.keys[0][1], public, own, OWN_PORT + 1)
        bed.guest.run(["sh", "-ec", _DEVICE, *device])
        return _transfers(bed, _joining(policy.HIGH), far)


def stream_readings(plain: dict[str, float], labelled: dict[str, float]) -> Iterator[Reading]:
    """Only one end of a stream is labelled here, so what the two ends add is summed."""
    added = 0.0
    for work, done in WORKS.items():
        for name, costs in (("plain WireGuard", plain), ("a labelled run", labelled)):
            yield Reading(f"a MiB {done} by {name}", costs[work], "instructions", group=GROUP)
        added += 100 * (labelled[work] / plain[work] - 1)
    yield Reading("both ends of a stream add", added, "%", MOST_ADDED_PERCENT, group=GROUP)


def _streams(first: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    with _fresh(first, BASELINE) as bed:
        plain = _plain(bed)
    with _fresh(first, LABELLED) as bed:
        yield from stream_readings(plain, _labelled(bed))


def _kib(text: str, *fields: str) -> int:
    return sum(map(int, re.findall(rf"^(?:{'|'.join(fields)}):\s+(\d+) kB$", text, re.MULTILINE)))


def _memory(guest: Guest, pids: dict[str, int]) -> dict[str, int]:
    """In KiB. The kernel's leaves out the caches that it would give back."""
    fields = ("SUnreclaim", "Percpu", "VmallocUsed", "KernelStack", "PageTables")
    sizes = {"the kernel": _kib(guest.run("cat /proc/meminfo").stdout, *fields)}
    for name, pid in pids.items():
        sizes[name] = _kib(guest.run(f"cat /proc/{pid}/status").stdout, "RssAnon")
    return sizes


def _set_up(bed: Testbed, hosts: FarHosts, pids: dict[str, int]) -> Iterator[Reading]:
    """With one network, against a policy that links nothing."""

    def spent() -> dict[str, int]:
        tally = PROGRAMS / "tally"
        return {name: bed.json_of([tally, pid])["nanoseconds"] for name, pid in pids.items()}

    count, totals = len(hosts.keys), [spent()]
    for destinations in (0, count):
        hosts.apply(destinations)
        hosts.await_links(destinations)
        totals.append(spent())
    for name in pids:
        start, idle, linked = (total[name] for total in totals)
        cost = (linked - idle - (idle - start)) / count
        yield Reading(f"a handshake, in {name}", cost, "instructions", group=GROUP)


def _many(first: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    count = first.effort.pick(100, 10)
    with _fresh(first, LABELLED) as bed, ExitStack() as runs:
        guest, hosts = bed.guest, FarHosts(bed, count)
        broker = int(guest.run("pgrep -of 'citadel-gateway$'").stdout)
        pids = {"the monitor": guest.monitor.pid(), "the gateway's broker": broker}
        before = _memory(guest, pids)
        hosts.apply(0)
        _hold_network(bed, runs, "bench/0")
        yield from _set_up(bed, hosts, pids)
        hosts.apply(0)
        for number in range(1, count):
            _hold_network(bed, runs, f"bench/{number}")
        unlinked = _memory(guest, pids)
        hosts.apply(count)
        hosts.await_links(count * count)
        linked = _memory(guest, pids)
    for title, start, end in (
        (f"{count} labels' networks, each with a run", before, unlinked),
        (f"their {count * count:,} links to {count} peers", unlinked, linked),
    ):
        for name, kib in end.items():
            yield Reading(f"{title}, in {name}", (kib - start[name]) / 1024, "MiB", group=GROUP)


PROBES = (
    Probe("a stream between hosts", GROUP, _streams, seconds=120),
    Probe("many links", GROUP, _many, seconds=600),
)
