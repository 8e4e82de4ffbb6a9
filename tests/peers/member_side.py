# SPDX-License-Identifier: Apache-2.0
"""What a Member runs in the guest. It takes calls of these functions as lines of JSON.

Bytes are passed as Latin-1 text.
"""

import errno
import json
import os
import socket
import sys
import time
from _thread import start_new_thread
from contextlib import suppress

PATIENCE = 100
ETH_P_ALL = 3
streams, arrived, captured = [], [], []
counted = {"sent": 0, "going": False}


def network():
    return os.readlink("/proc/self/ns/net")


def resolve(name):
    return socket.gethostbyname(name)


def _echo_stream(stream, source):
    with stream, suppress(OSError):
        while data := stream.recv(65536):
            arrived.append((source[0], data[:100].decode("latin-1")))
            stream.sendall(data)


def _accept(listener):
    while True:
        start_new_thread(_echo_stream, listener.accept())


def _echo_datagrams(one):
    while True:
        data, source = one.recvfrom(65536)
        arrived.append((source[0], data.decode("latin-1")))
        with suppress(OSError):
            one.sendto(data, source)


def serve(*ports, address=""):
    """Echoes on these ports, by TCP and UDP."""
    for port in ports:
        one = socket.socket(type=socket.SOCK_DGRAM)
        one.bind((address, port))
        start_new_thread(_echo_datagrams, (one,))
        start_new_thread(_accept, (socket.create_server((address, port)),))


def _answer(listener, text):
    while True:
        with listener.accept()[0] as stream, suppress(OSError):
            stream.recv(65536)
            stream.sendall(text.encode("latin-1"))


def answer_with(port, text):
    """Says the same to all who connect."""
    start_new_thread(_answer, (socket.create_server(("", port)), text))


def heard():
    """The source and the text of all that serve() has received."""
    return list(arrived)


def connect(host, port, kind="tcp", patience=PATIENCE):
    """Returns a handle."""
    one = socket.socket(type=socket.SOCK_STREAM if kind == "tcp" else socket.SOCK_DGRAM)
    one.settimeout(patience)
    one.connect((host, port))
    streams.append(one)
    return len(streams) - 1


def send(handle, text):
    streams[handle].sendall(text.encode("latin-1"))


def send_from(source, host, port, text):
    with socket.socket(type=socket.SOCK_DGRAM) as one:
        one.bind((source, 0))
        one.sendto(text.encode("latin-1"), (host, port))


def receive(handle, size, patience=PATIENCE):
    data = b""
    streams[handle].settimeout(patience)
    while len(data) < size and (more := streams[handle].recv(size - len(data))):
        data += more
    return data.decode("latin-1")


def say(handle, text, times=1, patience=PATIENCE):
    """Gives the echo. It is the first that differs, if the text is said many times."""
    for _ in range(times):
        send(handle, text)
        if (echo := receive(handle, len(text), patience)) != text:
            break
    return echo


def echo(host, port, text, kind="tcp", patience=PATIENCE):
    handle = connect(host, port, kind, patience)
    with streams[handle]:
        return say(handle, text, patience=patience)


def _count(one):
    while counted["going"]:
        counted["sent"] += 1
        with suppress(OSError):
            one.send(str(counted["sent"]).encode())
        time.sleep(0.05)


def start_counting(host, port):
    """Sends numbered datagrams on one connected socket, whatever becomes of them."""
    counted["going"] = True
    start_new_thread(_count, (streams[connect(host, port, "udp")],))


def count():
    return counted["sent"]


def _capture(one):
    while True:
        captured.append(one.recv(65536))


def start_capture():
    """On every device of this network."""
    one = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
    start_new_thread(_capture, (one,))


def frames_with(text):
    return sum(text.encode() in frame for frame in list(captured))


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def sh(script):
    """Gives all that it prints."""
    with os.popen(f"exec 2>&1 </dev/null; {script}") as output:
        return output.read()


if __name__ == "__main__":
    for line in sys.stdin:
        name, arguments, options = json.loads(line)
        try:
            answer = {"value": globals()[name](*arguments, **options)}
        except TimeoutError:
            answer = {"error": "ETIMEDOUT"}
        except OSError as error:
            answer = {"error": errno.errorcode.get(error.errno, type(error).__name__)}
        print(json.dumps(answer), flush=True)
