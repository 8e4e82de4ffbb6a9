# SPDX-License-Identifier: Apache-2.0
"""The process that runs a box's machine, for as long as commands use it and a little longer.

Commands speak the agent's protocol to it, and it passes their messages on under numbers of its
own. Nothing that a client or the guest does can make its main thread wait.
"""

import os
import signal
import socket
import struct
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from citadel_vm.agent import MAX_PAYLOAD, NUMBER, STREAMS, Message, pack_message, read_messages
from citadel_vm.host import Error
from citadel_vm.streams import in_background

from .dialer import Dialer
from .folder import Folder
from .machine import Machine
from .text import tell

# Pacing keeps an honest guest far below this.
MAX_QUEUED_MESSAGES = 2048


class Client:
    def __init__(self, line: socket.socket) -> None:
        self.line = line
        # The keeper's number for each of the client's commands that has not ended.
        self.commands: dict[int, int] = {}
        self._queue: SimpleQueue[bytes] = SimpleQueue()
        in_background(self._write)

    def post(self, kind: Message, number: int, payload: bytes) -> None:
        if self._queue.qsize() < MAX_QUEUED_MESSAGES:
            self._queue.put(pack_message(kind, number, payload))
        else:
            self.hang_up()

    def hang_up(self) -> None:
        with suppress(OSError):
            self.line.shutdown(socket.SHUT_RDWR)
        if self._queue.qsize() <= MAX_QUEUED_MESSAGES:
            self._queue.put(b"")

    def _write(self) -> None:
        with suppress(OSError):
            while message := self._queue.get():
                self.line.sendall(message)


class Relay:
    def __init__(self, client: Client, number: int) -> None:
        self._client, self._number = client, number

    def deliver(self, kind: Message, payload: bytes) -> None:
        if kind == Message.EXITED:
            self._client.commands.pop(self._number, None)
        # A notice is the keeper's own word.
        if kind != Message.NOTICE:
            self._client.post(kind, self._number, payload)


class Keeper:
    def __init__(self, folder: Folder, listener: socket.socket) -> None:
        self._folder, self._listener = folder, listener
        self._clients: set[Client] = set()
        # A client has come or gone, or for None it is time to stop.
        self._events: SimpleQueue[Client | None] = SimpleQueue()
        self._ready = threading.Event()
        self._why_stopped = ""
        signal.signal(signal.SIGTERM, lambda *_: self._stop("the keeper was sent SIGTERM"))

    def run(self) -> None:
        self._machine = Machine(self._folder, self._folder.load(), self._notify)
        try:
            in_background(self._accept)
            in_background(self._follow_machine)
            self._serve_until_idle()
        finally:
            self._listener.shutdown(socket.SHUT_RDWR)
            # The others learn of the end when this process exits.
            for client in self._clients.copy():
                if client.commands:
                    client.hang_up()
            with suppress(OSError):
                os.write(2, self._machine.stop())
                tell(self._why_stopped)

    def _notify(self, text: str) -> None:
        for client in self._clients.copy():
            client.post(Message.NOTICE, 0, text.encode())

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = Client(self._listener.accept()[0])
                self._clients.add(client)
                self._events.put(client)

    def _stop(self, why: str) -> None:
        self._why_stopped = self._why_stopped or why
        self._events.put(None)

    def _follow_machine(self) -> None:
        try:
            self._machine.start_services()
            self._dialer = Dialer(self._folder, self._machine.agent)
            self._ready.set()
            self._machine.agent.wait_for(lambda: False, None)
        except Exception as error:
            self._stop(str(error))

    def _serve_until_idle(self) -> None:
        patience: float | None = 60
        try:
            while client := self._events.get(timeout=patience):
                if client in self._clients:
                    in_background(partial(self._serve, client))
                patience = None if self._clients else self._folder.load().idle
        except Empty:
            self._stop("the box was idle")
        except Error as error:
            self._stop(str(error))

    def _greet(self, client: Client) -> None:
        self._ready.wait()
        self._machine.agent.send(Message.CLOCK, 0, struct.pack("<q", time.time_ns()))
        client.post(Message.HELLO, 0, b"")

    def _serve(self, client: Client) -> None:
        # SHUT_DOWN must be heard while the box boots, and if it hangs.
        in_background(partial(self._greet, client))
        try:
            for message in read_messages(client.line, MAX_PAYLOAD):
                self._take(client, *message)
        finally:
            self._end_commands(client)
            client.hang_up()
            self._clients.discard(client)
            self._events.put(client)

    def _take(self, client: Client, kind: Message, number: int, payload: bytes) -> None:
        agent = self._machine.agent
        if kind == Message.SPAWN:
            client.commands[number] = agent.attach(Relay(client, number))
        if kind == Message.SHUT_DOWN:
            self._stop("the box was told to stop")
        elif kind == Message.ACCEPT:
            self._dialer.listen(*NUMBER.unpack(payload))
        elif ours := client.commands.get(number):
            agent.send(kind, ours, payload)

    def _end_commands(self, client: Client) -> None:
        with suppress(Error):
            for ours in client.commands.copy().values():
                self._machine.agent.send(Message.SIGNAL, ours, NUMBER.pack(signal.SIGKILL))
                for stream in STREAMS.values():
                    self._machine.agent.send(Message.OUTPUT_UNREAD, ours, NUMBER.pack(stream))


def keep(path: str, listener: str) -> int:
    """Standard input is the lock that says that the box is running, and QEMU inherits it."""
    os.umask(0o022)
    Keeper(Folder(Path(path)), socket.socket(fileno=int(listener))).run()
    # A client that sees this process go must find the lock free.
    os.close(0)
    return 0
