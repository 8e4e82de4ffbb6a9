# SPDX-License-Identifier: Apache-2.0
"""Named hosts on one link, with one policy, and runs on them that do as they are told."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from job import Job
from lab import RUN, Lab
from sites import SECRET, release, row

from citadel_vm.agent import GuestStopped
from citadel_vm.host import CHECKOUT

PEER_PORT, ECHO = 7420, 7000
PATIENCE = 300
# The checkout may be in /tmp, which an isolated run covers.
KEEP = ("--keep", str(CHECKOUT))


def under(*tags, network="work"):
    """The command for an isolated run with these secrecy tags."""
    secrecy = (word for tag in tags for word in ("--secrecy", tag))
    return [
        "citadel",
        "run",
        *secrecy,
        "--isolate",
        *KEEP,
        *(("--network", network) if network else ()),
    ]


def eventually(function):
    """Its first result that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (result := function()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.5)
    return result


def at_once(function, items):
    with ThreadPoolExecutor() as threads:
        return list(threads.map(function, items))


class Member(Job):
    """Has each function of member_side.py as a method."""

    def __init__(self, guest, command, user):
        super().__init__(guest, command, user, Path(__file__).with_name("member_side.py"))

    def end(self):
        with suppress(GuestStopped):
            self.__exit__()

    def texts(self):
        return [text for _, text in self.heard()]

    def await_link(self, host):
        """Until the echo server there answers."""
        eventually(lambda: not self.failure("echo", host.alias, ECHO, "hello", patience=10))


class Host(Lab):
    def __init__(self, guest, name="guest"):
        super().__init__(guest)
        self.hostname, self.alias = name, f"{name}.citadel"
        self.port = guest.options.port
        self.key = self.status()["monitor"]["monitor_key"]
        self._members = []

    def status(self):
        return json.loads(self.guest.run("citadel status --json").stdout)

    def row(self, **changes):
        """What names this host in a policy."""
        address = f"{self.port.address}:{PEER_PORT}"
        return row(
            "peers", **{"name": self.hostname, "key": self.key, "address": address} | changes
        )

    def release(self, tag=SECRET, who="anyone", **columns):
        """What lets a tag go to this host."""
        return release(f"peer:{self.hostname}", tag, who, **columns)

    def start(self, command=None, user="alice"):
        """A Member that ends with the test. By default it has SECRET, and the network `work`."""
        self._members.append(Member(self.guest, command or under(SECRET), user))
        return self._members[-1]

    def entering(self, member):
        """A command by which root enters the network of a member that has SECRET."""
        script = f"find /proc/[0-9]*/ns/net -lname 'net:?{member.network()[5:-1]}?'"
        paths = self.sh(script, RUN, user="root", status=None).stdout.split()
        return ["nsenter", f"--net={min(paths, key=lambda path: int(path.split('/')[2]))}"]

    def end_members(self):
        while self._members:
            self._members.pop().end()


class Cluster:
    def __init__(self, boot, hub, names, **options):
        def make(place):
            name, port = place
            return Host(boot(port=port, kernel_arguments=[f"hostname={name}"], **options), name)

        self.hub = hub
        self.hosts = at_once(make, zip(names, hub.ports, strict=True))

    def rows(self, *tags):
        """Those by which every host releases these tags to every other."""
        peers = [host.row() for host in self.hosts]
        return [*peers, *(host.release(tag) for host in self.hosts for tag in tags)]

    def apply(self, *rows):
        """On every host, on top of the policy of a Lab."""
        at_once(lambda host: host.rows == rows or host.apply(*rows), self.hosts)

    def serve(self, command=None, user="alice"):
        """A Member on each host, which echoes on the port ECHO."""
        members = [host.start(command, user) for host in self.hosts]
        for member in members:
            member.serve(ECHO)
        return members

    def linked(self, command=None, user="alice"):
        """As serve(), once the first has reached the others."""
        members = self.serve(command, user)
        for host in self.hosts[1:]:
            members[0].await_link(host)
        return members

    def end_members(self):
        at_once(Host.end_members, self.hosts)
