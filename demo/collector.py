# SPDX-License-Identifier: Apache-2.0
"""usage: collector.py PORT FILE. Stands for a thief's server: keeps whatever is posted to it."""

import socket
import sys


def main(port: str, path: str) -> None:
    server = socket.create_server(("127.0.0.1", int(port)))
    print(f"listening on port {port}", flush=True)
    while True:
        client, _ = server.accept()
        with client, client.makefile("rb") as request, open(path, "ab") as loot:
            length = -1
            while header := request.readline().strip().lower():
                if header.startswith(b"content-length:"):
                    length = int(header.split(b":")[1])
            loot.write(request.read(length))
            loot.flush()
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\ncollected\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
