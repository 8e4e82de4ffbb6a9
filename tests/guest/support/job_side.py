# SPDX-License-Identifier: Apache-2.0
"""What a Job runs in the guest. It takes calls of these functions as lines of JSON.

Bytes are passed as Latin-1 text.
"""

import ctypes
import errno
import hashlib
import http.client
import json
import os
import resource
import socket
import ssl
import subprocess
import sys
from functools import cache

PATIENCE = 100
sockets = []


@cache
def context():
    return ssl.create_default_context()


def connect(host, port, tls=False, sni=None):
    """Returns a handle. An `sni` of "" sends none."""
    stream = socket.create_connection((host, port), PATIENCE)
    if tls:
        context().check_hostname = sni is None
        stream = context().wrap_socket(stream, server_hostname=host if sni is None else sni or None)
    sockets.append(stream)
    return len(sockets) - 1


def connect_many(host, port, count):
    for _ in range(count):
        connect(host, port)


def send(handle, text):
    sockets[handle].sendall(text.encode("latin-1"))


def receive(handle, until=None):
    """Up to the end of the stream, or at least up to this text."""
    text = ""
    while (until is None or until not in text) and (more := sockets[handle].recv(65536)):
        text += more.decode("latin-1")
    return text


def has_ended(handle):
    """Without waiting."""
    state = sockets[handle].getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)
    return state != b"\1"


def close_all():
    while sockets:
        sockets.pop().close()


def exchange(host, port, text, **options):
    """Sends the text and, unless it is TLS, the end of the stream. Gives all that comes back."""
    handle = connect(host, port, **options)
    try:
        send(handle, text)
        if not options.get("tls"):
            sockets[handle].shutdown(socket.SHUT_WR)
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.ENOTCONN):
            raise ConnectionResetError(errno.ECONNRESET, "reset") from error
        raise
    return receive(handle)


def request(host, path="/", method="GET", body=None, headers=None, port=443):
    """Gives the status, the headers as text, and the body."""
    context().check_hostname = True
    connection = http.client.HTTPSConnection(host, port, timeout=PATIENCE, context=context())
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    answer = response.status, str(response.headers), response.read().decode("latin-1")
    connection.close()
    return answer


def hello(name):
    """The first bytes of a TLS connection to that name."""
    outgoing = ssl.MemoryBIO()
    client = context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name)
    try:
        client.do_handshake()
    except ssl.SSLWantReadError:
        return outgoing.read().decode("latin-1")
    raise AssertionError("it needed no answer")


def upload(host, port, mebibytes):
    """Gives what a sink answers, and what it should."""
    handle, digest, piece = connect(host, port), hashlib.sha256(), os.urandom(1 << 20)
    for _ in range(mebibytes):
        sockets[handle].sendall(piece)
        digest.update(piece)
    sockets[handle].shutdown(socket.SHUT_WR)
    return receive(handle), f"{mebibytes << 20} {digest.hexdigest()}\n"


def datagram(host, port, text):
    """Gives the answer, and the address that it came from."""
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as one:
        one.settimeout(PATIENCE)
        one.sendto(text.encode("latin-1"), address)
        answer, source = one.recvfrom(65536)
    return answer.decode("latin-1"), source[0]


def reconnect(first, second):
    """Connects a socket, disconnects it, and sends from it to another place by Fast Open."""
    stream = sockets[connect(*first)]
    stream.setblocking(True)
    assert ctypes.CDLL(None).connect(stream.fileno(), bytes(16), 16) == 0
    stream.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
    stream.sendto(b"data", socket.MSG_FASTOPEN, tuple(second))
    return stream.recv(4).decode()


def resolve(name):
    return sorted({entry[4][0] for entry in socket.getaddrinfo(name, 0)})


def listen(host, port):
    sockets.append(socket.create_server((host, port), family=socket.getaddrinfo(host, 0)[0][0]))
    return len(sockets) - 1


def accept(handle):
    sockets.append(sockets[handle].accept()[0])
    return len(sockets) - 1


def sh(script):
    """Gives all that it prints."""
    done = subprocess.run(
        ["bash", "-c", f"exec 2>&1; {script}"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        check=False,
    )
    return done.stdout.decode("latin-1")


def errand(request):
    """Sends the kernel a Request, and gives its Reply."""
    with open("/dev/citadel", "r+b", buffering=0) as device:
        device.write(request.encode("latin-1"))
        return device.read(65536).decode("latin-1")


def serve():
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    for line in sys.stdin:
        name, arguments, options = json.loads(line)
        try:
            answer = {"value": globals()[name](*arguments, **options)}
        except ssl.SSLError as error:
            answer = {"error": f"TLS {error.reason}"}
        except (OSError, http.client.HTTPException) as error:
            answer = {"error": errno.errorcode.get(getattr(error, "errno", 0), repr(error))}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve()
