# SPDX-License-Identifier: Apache-2.0
"""Servers on the host's loopback, and the rows that put made-up names there.

Every name that a test uses has a row of `hosts`, even one that is to be refused. So whatever goes
wrong, the host looks up no name and dials no other address.
"""

import hashlib
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

DOMAIN = "shop.test"
HOSTS = f"INSERT INTO hosts (name, address) VALUES ('*.{DOMAIN}', '127.0.0.1');\n"
CHUNK = 1 << 16


class Server:
    """Calls `serve` with each client's socket. `endings` has "closed" or "reset" for each."""

    def __init__(self, serve):
        self.clients, self.endings = [], []
        self._serve = serve
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        for each in (self._listener, *self.clients):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                self.clients.append(client)
                threading.Thread(target=self._attend, args=[client], daemon=True).start()

    def _attend(self, client):
        try:
            self._serve(client)
            self.endings.append("closed")
        except OSError:
            self.endings.append("reset")


def echo(client):
    with client:
        while chunk := client.recv(CHUNK):
            client.sendall(chunk)


def digest(client):
    """Answers only once the client has closed its side."""
    summed = hashlib.sha256()
    with client:
        while chunk := client.recv(CHUNK):
            summed.update(chunk)
        client.sendall(f"{summed.hexdigest()}\n".encode())


def greet(client):
    with client:
        client.sendall(b"hello\n")


def stall(_client):
    """Neither reads nor closes."""


class Site(Server):
    """HTTPS for every name in DOMAIN. A page echoes the request's line and its Authorization."""

    def __init__(self, folder):
        key, certificate = folder / "site.key", folder / "site.pem"
        make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=site"
        names = ("-addext", f"subjectAltName=DNS:*.{DOMAIN}")
        command = [*make.split(), *names, "-keyout", key, "-out", certificate]
        subprocess.run(command, capture_output=True, check=True)
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(certificate, key)
        self.certificate = certificate.read_text()
        self.hosts = (
            "INSERT INTO hosts (name, address, ca)"
            f" VALUES ('*.{DOMAIN}', '127.0.0.1', '{self.certificate}');\n"
        )
        # Each is the method, the URL and the header Authorization.
        self.requests = []
        super().__init__(self._answer)

    def url(self, name, path="/"):
        return f"https://{name}.{DOMAIN}:{self.port}{path}"

    def _answer(self, client):
        with self._context.wrap_socket(client, server_side=True) as secured:
            Page(secured, ("127.0.0.1", 0), self)


class Page(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        key = self.headers["Authorization"]
        url = f"https://{self.headers['Host']}{self.path}"
        self.server.requests.append((self.command, url, key))
        body = f"{self.command} {self.path} {key}\n".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_arguments):
        pass
