# SPDX-License-Identifier: Apache-2.0
"""usage: browser.py PORT. Fetches each path on standard input, all over one connection."""

import sys
from http.client import HTTPConnection, HTTPException


def main(port: str) -> None:
    connection = HTTPConnection("127.0.0.1", int(port), timeout=30)
    connection.auto_open = 0
    connection.connect()
    print("connected", flush=True)
    for path in sys.stdin:
        try:
            connection.request("GET", path.strip())
            response = connection.getresponse()
            outcome = f"{response.status} {response.reason}, {len(response.read())} bytes"
        except (OSError, HTTPException) as error:
            outcome = f"failed: {error}"
        print(outcome, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
