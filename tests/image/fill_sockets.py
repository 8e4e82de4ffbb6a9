# SPDX-License-Identifier: Apache-2.0
"""Runs in the machine: fills the sockets and pipes of a stopped journald."""

import os
import socket
import stat
import sys
from contextlib import suppress


def connect(path, kind):
    end = socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK)
    end.connect(path)
    return end


def fill_queue(path):
    """A sender's own buffer may fill first. The queue is full once a new one cannot send."""
    sent = True
    while sent:
        sender, sent = connect(path, socket.SOCK_DGRAM), False
        with suppress(BlockingIOError):
            while sender.send(b"\n"):
                sent = True


def fill(path):
    with suppress(BlockingIOError):
        if stat.S_ISFIFO(os.stat(path).st_mode):
            pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
            while True:
                os.write(pipe, b"." * 4095 + b"\n")
        elif path.endswith("/stdout"):
            while True:
                connect(path, socket.SOCK_STREAM).close()
        else:
            fill_queue(path)


for argument in sys.argv[1:]:
    fill(argument)
