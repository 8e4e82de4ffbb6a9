# SPDX-License-Identifier: Apache-2.0
"""Stands in for the network: a name server, another site on port 8002, and the API on 8001."""

import socket
import socketserver
import threading

API_TOKEN = b"example-token"


class Names(socketserver.DatagramRequestHandler):
    def handle(self) -> None:
        query = self.rfile.read()
        record = bytes.fromhex("c00c 0001 0001 00000000 0004") + socket.inet_aton("127.0.0.1")
        header = query[:2] + bytes.fromhex("8180 0001 0001 0000 0000")
        self.wfile.write(header + query[12:] + record)


class Site(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        headers = list(iter(lambda: self.rfile.readline().strip(), b""))
        self.wfile.write(b"HTTP/1.0 " + self.answer(headers))

    def answer(self, headers: list[bytes]) -> bytes:
        return b"200 OK\r\n\r\nanother site\n"


class Api(Site):
    def answer(self, headers: list[bytes]) -> bytes:
        if b"Authorization: Bearer " + API_TOKEN in headers:
            return b"200 OK\r\n\r\na patch from the API\n"
        return b"401 Unauthorized\r\n\r\n"


if __name__ == "__main__":
    for server in (
        socketserver.UDPServer(("127.0.0.1", 53), Names),
        socketserver.TCPServer(("127.0.0.1", 8002), Site),
        socketserver.TCPServer(("127.0.0.1", 8001), Api),
    ):
        threading.Thread(target=server.serve_forever).start()
