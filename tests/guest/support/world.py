# SPDX-License-Identifier: Apache-2.0
"""The outside world of a guest: a name server and servers that record all they receive.

Every server listens on every address. A page is chosen by the last segment of the path:

    echo                       the request line and headers, in the body, in headers named Echo-*
                               and in the trailer Echo-Trailer
    echo-split, echo-gzip      the same, a byte at a time, or compressed whatever the client accepts
    redirect?to=URL[&status=]  a redirect, by default 302
    stream                     the line "first", and after release() the line "second"
    sink                       "LENGTH SHA256" of the body, as the port SINK gives of a stream
    early-sink                 the line "go on" before it reads the body, and then the same
    silence                    nothing until release(), even if the client goes
    bytes?n=N                  that many zeros
    ws, ws-split               a WebSocket that sends the request's head, whole or in fragments of
                               one byte, and then echoes
    any other                  "ok"

The folder FILES is under /files/, and FILES/NAME, if it exists, is the root of the host NAME. In
both, a folder *.git is served by git's smart protocol, and takes pushes.
"""

import json
import time
from base64 import b64decode

API, OTHER_SITE = "api.example.com", "other.example.com"
GIT, PACKAGES, DATABASE = "git.example.com", "packages.example.com", "db.example.com"
V4_ONLY, V6_ONLY, DUAL = "v4.example.com", "v6.example.com", "dual.example.com"
PRIVATE, LOOPBACK = "private.example.com", "loopback.example.com"
MAPPED, NAT64 = "mapped.example.com", "nat64.example.com"
REBINDING, WILDCARD, MISSING = "rebinding.example.com", "*.wild.example.com", "missing.example.com"
UNTRUSTED, MISNAMED = "untrusted.example.com", "misnamed.example.com"
EXPIRED = "expired.example.com"
NAME_SERVER, PROXY_HOST = "dns.example.com", "proxy.example.com"

PUBLIC_V4, PUBLIC_V6, PRIVATE_V4 = "192.0.2.10", "2001:db8::10", "10.9.0.1"
ADDRESSES = {
    **{
        name: [PUBLIC_V4]
        for name in (API, GIT, PACKAGES, DATABASE, V4_ONLY, WILDCARD, UNTRUSTED, MISNAMED, EXPIRED)
    },
    OTHER_SITE: ["192.0.2.11"],
    NAME_SERVER: ["192.0.2.53"],
    PROXY_HOST: ["192.0.2.31"],
    V6_ONLY: [PUBLIC_V6],
    DUAL: [PUBLIC_V4, PUBLIC_V6],
    PRIVATE: [PRIVATE_V4],
    LOOPBACK: ["127.0.0.1"],
    MAPPED: [f"::ffff:{PRIVATE_V4}"],
    NAT64: [f"64:ff9b::{PRIVATE_V4}"],
    # From its second query of each type until clear(), it is at the private address.
    REBINDING: [PUBLIC_V4],
}
# ECHO and DNS are both TCP and UDP.
ECHO, SINK, DNS, HTTP, PROXY, HTTPS = 7, 9, 53, 80, 3128, (443, 8443)
PROXY_URL = f"http://{ADDRESSES[PROXY_HOST][0]}:{PROXY}"

FOLDER = "/run/world"
FILES = f"{FOLDER}/files"
TRUST_STORE = "/etc/ssl/certs/ca-certificates.crt"
TIMEOUT = 120


class World:
    """Lasts until its guest stops.

    `authority` is the PEM text of the only authority in the guest's TRUST_STORE, and
    `private_authority` that of the one which vouches for UNTRUSTED.
    """

    def __init__(self, guest):
        self.guest = guest
        local = sorted({one for name in ADDRESSES.keys() - {MAPPED} for one in ADDRESSES[name]})
        added = (one + " nodad" * (":" in one) for one in local if one != "127.0.0.1")
        guest.run("ip -batch -", input="".join(f"address add dev lo {one}\n" for one in added))
        names = {name: [addresses] for name, addresses in ADDRESSES.items()}
        names[REBINDING].append([PRIVATE_V4])
        ports = {"dns": DNS, "http": HTTP, "https": HTTPS, "echo": ECHO, "sink": SINK}
        self._process = guest.spawn(["world"])
        authorities = self._ask(
            {
                "addresses": [*local, "::1"],
                "ports": {**ports, "proxy": PROXY},
                "names": names,
                "flaws": {"untrusted": UNTRUSTED, "misnamed": MISNAMED, "expired": EXPIRED},
                "files": FILES,
            }
        )
        self.authority, self.private_authority = authorities["public"], authorities["private"]
        guest.run(
            f"""set -e; mkdir -p {FILES}; cd {FOLDER}
            cat >authority.pem; mount --bind authority.pem {TRUST_STORE}
            echo nameserver {ADDRESSES[NAME_SERVER][0]} >resolv.conf
            mount --bind resolv.conf /etc/resolv.conf""",
            input=self.authority,
        )

    def _ask(self, command):
        self._process.write(json.dumps(command) + "\n")
        return json.loads(self._process.readline(TIMEOUT))

    def received(self, kind=None, **fields):
        """What has arrived, oldest first, or only the events of a kind that have these values.

        Each has `kind` and the local `address` and `port`. The first four kinds also have the
        number of their `connection`.

            connection  first (up to 4 KiB, as bytes)
            hello       sni, alpn
            request     sni, method, target, host, protocol, headers, trailers, length (of the
                        body). Headers map a name such as "User-Agent" to a list of values
            end         length (of all that was read)
            query       name, type ("A", "AAAA"), transport ("udp", "tcp")
            datagram    data (as bytes)
        """
        events = self._ask("received")
        for event in events:
            event.update({key: b64decode(event[key]) for key in ("first", "data") if key in event})
        wanted = {**fields, "kind": kind} if kind else fields
        return [one for one in events if all(one.get(key) == wanted[key] for key in wanted)]

    def wait_for(self, kind, **fields):
        """The first such event, once there is one."""
        deadline = time.monotonic() + TIMEOUT
        while not (found := self.received(kind, **fields)):
            assert time.monotonic() < deadline, f"no {kind} with {fields} in {self.received()}"
            time.sleep(0.1)
        return found[0]

    def clear(self):
        """Forget what has arrived. The ends of connections that are open now will not be listed."""
        self._ask("clear")

    def release(self):
        """Let the `stream` pages that have sent their first line finish."""
        self._ask("release")
