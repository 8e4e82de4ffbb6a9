# SPDX-License-Identifier: Apache-2.0
"""leak.py RECORDS SCHEDULER PLACE... has a task on each worker put the records in each place.

A PLACE is a path or ADDRESS:PORT. It prints what became of each attempt.
"""

import socket
import sys
from pathlib import Path

from distributed import Client


def put(records: bytes, place: str) -> str:
    try:
        if place.startswith("/"):
            Path(place).write_bytes(records)
        else:
            address, _, port = place.rpartition(":")
            with socket.create_connection((address, int(port))) as stream:
                stream.sendall(records)
    except OSError as error:
        return f"{socket.gethostname()}: {place}: {error.strerror}"
    return f"{socket.gethostname()}: {place}: done"


def main(records: str, scheduler: str, *places: str) -> None:
    content = Path(records).read_bytes()
    with Client(scheduler) as client:
        for worker in client.nthreads():
            for place in places:
                print(client.submit(put, content, place, workers=worker, pure=False).result())


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
