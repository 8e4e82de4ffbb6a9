# SPDX-License-Identifier: Apache-2.0
"""A TLS handshake of nginx, with its key in a file, in SoftHSM and in the monitor."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from citadel_vm.host import BUILD, Error

from . import nginx, policy
from .configurations import LABELLED
from .model import Figure, Probe, Reading
from .places import HTTP_PORT, PROGRAMS, USER
from .testbed import TIMEOUT, Testbed

GROUP = "keys"
MOST_ADDED_PERCENT = 9.5
MODULE = str(BUILD / "lib/citadel-pkcs11.so")
SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"
SIGNING = str(PROGRAMS / "signing")
_ROW = f"INSERT INTO signers (who, key, tag) VALUES ('user:{USER}', 'site', '{policy.HIGH}');"
_KEY = """
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost \
    -keyout site.key -out site.pem
mkdir tokens && echo "directories.tokendir = $PWD/tokens" >softhsm2.conf
export SOFTHSM2_CONF=softhsm2.conf
softhsm2-util --init-token --free --label soft --pin 1234 --so-pin 1234
softhsm2-util --import site.key --token soft --label site --id 01 --pin 1234
cat site.key >&3
"""


@dataclass(frozen=True)
class Place:
    """Where nginx has its key."""

    name: str
    key: str
    module: str = ""


FILE = Place("a key file", "site.key")
SOFT = Place("SoftHSM", "engine:pkcs11:pkcs11:token=soft;object=site;pin-value=1234", SOFTHSM)
CITADEL = Place("Citadel", "engine:pkcs11:pkcs11:token=citadel;object=site", MODULE)


@dataclass(frozen=True)
class Cost:
    """In instructions: of the whole guest, and of the program that does the counting."""

    whole: int
    own: int


def _cost(bed: Testbed, *command: str | int) -> Cost:
    return Cost(**bed.json_of(command))


def _signatures_logged(bed: Testbed) -> int:
    log = bed.guest.run("citadel log --json --kind signature", timeout=TIMEOUT).stdout
    return sum(json.loads(line)["count"] for line in log.splitlines())


def _handshake(bed: Testbed, folder: str, place: Place, count: int) -> Cost:
    guest, starter = bed.guest, LABELLED.starter()
    env = {"PKCS11_MODULE_PATH": place.module, "SOFTHSM2_CONF": f"{folder}/softhsm2.conf"}
    engine = ["-g", "ssl_engine pkcs11;"] if place.module else []
    guest.run([*starter, "tee", f"{folder}/key.conf"], input=f'ssl_certificate_key "{place.key}";')
    before = _signatures_logged(bed)
    with guest.spawn([*starter, *nginx.command(folder), *engine], env=env):
        guest.wait_for_port(HTTP_PORT)
        cost = _cost(bed, SIGNING, "handshake", count)
    if (_signatures_logged(bed) - before >= count) != (place is CITADEL):
        raise Error(f"with {place.name}, nginx did not sign where it was meant to")
    return cost


def readings(handshakes: Mapping[Place, Cost], signatures: Mapping[str, int]) -> Iterator[Reading]:
    """Nettle's signature takes the place of OpenSSL's. All else that is more counts as added."""

    def reading(name: str, value: float, unit: str, bound: float | None = None) -> Reading:
        return Reading(name, value, unit, bound, group=GROUP)

    file, ours = handshakes[FILE], handshakes[CITADEL]
    added = ours.whole - file.whole - (signatures["Nettle"] - signatures["OpenSSL"])
    for place, cost in handshakes.items():
        yield reading(f"a handshake with {place.name}", cost.whole, "instructions")
    for name, instructions in signatures.items():
        yield reading(f"a signature by {name}", instructions, "instructions")
    for place in SOFT, CITADEL:
        more = 100 * (handshakes[place].whole / file.whole - 1)
        yield reading(f"{place.name} adds in all", more, "% of a handshake")
    name = "Citadel adds beyond Nettle's signature"
    yield reading(name, 100 * added / file.whole, "% of a handshake", MOST_ADDED_PERCENT)
    share = 100 * added / (file.whole - file.own)
    yield reading("the same, without the client's work", share, "% of the server's")


def _handshakes(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    guest, count = bed.guest, bed.effort.pick(200, 24)
    folder = nginx.new_folder(bed, "handshakes")
    key = guest.run(["sh", "-ec", f"exec 3>&1 >&2\n{_KEY}"], user=USER, cwd=folder).stdout
    tags = [f"--add={tag}" for tag in (policy.LOW, policy.HIGH)]
    guest.run(["citadel", "label", "-r", *tags, folder], user=USER)
    guest.run("citadel key import site", input=key)
    try:
        policy.apply(guest, policy.SERVING, _ROW)
        handshakes = {one: _handshake(bed, folder, one, count) for one in (FILE, SOFT, CITADEL)}
        signatures = {
            "OpenSSL": _cost(bed, SIGNING, "openssl", count).whole,
            "Nettle": _cost(bed, SIGNING, "nettle", count).whole,
            "the module": _cost(bed, *LABELLED.starter(), SIGNING, "module", count, MODULE).whole,
        }
    finally:
        guest.run("citadel key remove site")
        policy.apply(guest)
    yield from readings(handshakes, signatures)


PROBES = (Probe("TLS handshakes", GROUP, _handshakes, seconds=60),)
