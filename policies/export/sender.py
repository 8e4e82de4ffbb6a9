# SPDX-License-Identifier: Apache-2.0
"""The sender: sender.py FOLDER PORT answers GET /CUSTOMER?TOKEN, each in a process of its own."""

import socketserver
import sys
from pathlib import Path

import citadel_ifc


class Download(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        target = self.rfile.readline().decode().split()[1]
        while self.rfile.readline().strip():
            pass
        customer, _, token = target.removeprefix("/").partition("?")
        # Nothing here checks the token, or that it is this customer's.
        try:
            citadel_ifc.present_token(token)
            citadel_ifc.add_tags(f"customer/{customer}")
        except citadel_ifc.CitadelError as error:
            self.answer("403 Forbidden", f"{error.reason}\n".encode())
        else:
            self.answer("200 OK", Path(sys.argv[1], f"{customer}.gz").read_bytes())

    def answer(self, status: str, body: bytes) -> None:
        self.wfile.write(f"HTTP/1.0 {status}\r\n".encode())
        if status == "200 OK":
            self.wfile.write(b"Content-Encoding: gzip\r\n")
        self.wfile.write(b"\r\n" + body)


class Sender(socketserver.ForkingTCPServer):
    allow_reuse_address = True


if __name__ == "__main__":
    Sender(("127.0.0.1", int(sys.argv[2])), Download).serve_forever()
