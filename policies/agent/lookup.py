# SPDX-License-Identifier: Apache-2.0
"""lookup.py NAME asks the name server of outside.py for an address."""

import socket
import sys

if __name__ == "__main__":
    name = b"".join(bytes([len(part)]) + part for part in sys.argv[1].encode().split(b"."))
    query = bytes.fromhex("0001 0100 0001 0000 0000 0000") + name + bytes.fromhex("00 0001 0001")
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.settimeout(30)
        try:
            server.sendto(query, ("127.0.0.1", 53))
            print(socket.inet_ntoa(server.recv(512)[-4:]))
        except OSError as error:
            sys.exit(f"lookup: {error.strerror or error}")
