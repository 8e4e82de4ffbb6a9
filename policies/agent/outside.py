# SPDX-License-Identifier: Apache-2.0
"""outside.py ADDRESS PEM LOG stands in for the network: a name server, the API and another site.

It writes each name that is looked up, and each request, to LOG.
"""

import logging
import socket
import socketserver
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler

API_KEY = "example-key"
HEADER_SIZE = 12
TYPE_A = b"\0\1"


class Names(socketserver.DatagramRequestHandler):
    """Every name is at this server's own address."""

    def handle(self) -> None:
        header, labels = self.rfile.read(HEADER_SIZE), []
        while length := self.rfile.read(1)[0]:
            labels.append(self.rfile.read(length))
        logging.info("look-up of %s", b".".join(labels).decode())
        wants_address = self.rfile.read(4).startswith(TYPE_A)
        question = self.packet[HEADER_SIZE : self.rfile.tell()]
        counts = bytes([0, 1, 0, wants_address, 0, 0, 0, 0])
        self.wfile.write(header[:2] + bytes.fromhex("8180") + counts + question)
        if wants_address:
            address = socket.inet_aton(self.socket.getsockname()[0])
            self.wfile.write(bytes.fromhex("c00c 0001 0001 00000000 0004") + address)


class Sites(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        logging.info("request to %s%s", self.headers["Host"], self.path)
        if self.headers["Host"] != "api.example.com":
            self.answer(200, "another site\n")
        elif self.headers["Authorization"] == f"Bearer {API_KEY}":
            self.answer(200, "a patch from the API\n")
        else:
            self.answer(401, "wrong key\n")

    def answer(self, status: int, text: str) -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    address, pem, log = sys.argv[1:]
    logging.basicConfig(filename=log, format="%(message)s", level=logging.INFO)
    threading.Thread(target=socketserver.UDPServer((address, 53), Names).serve_forever).start()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    sites = socketserver.TCPServer(("", 443), Sites)
    sites.socket = tls.wrap_socket(sites.socket, server_side=True)
    sites.serve_forever()
