# SPDX-License-Identifier: Apache-2.0
"""An isolated run that lasts, and uses its network as it is told."""

import json
from functools import partial
from pathlib import Path

from lab import ISOLATE, RUN

SCRIPT = Path(__file__).with_name("job_side.py")
TIMEOUT = 1800


class FailedError(Exception):
    """Its text is the name of an errno, or starts with TLS."""


class Job:
    """Has each function of job_side.py as a method."""

    def __init__(self, guest, under=ISOLATE, user="alice", script=SCRIPT):
        command = [*under, "--", "/usr/bin/python3", "-I", "-S", str(script)]
        self.process = guest.spawn(command, user=user, cwd="/")

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.process.close_stdin()
        self.process.wait(TIMEOUT)

    def _call(self, name, *arguments, **options):
        self.process.write(json.dumps([name, arguments, options]) + "\n")
        answer = json.loads(self.process.readline(TIMEOUT))
        if "error" in answer:
            raise FailedError(answer["error"])
        return answer["value"]

    def __getattr__(self, name):
        return partial(self._call, name)

    def failure(self, name, *arguments, **options):
        """Why a call fails, or None if it does not."""
        try:
            self._call(name, *arguments, **options)
        except FailedError as error:
            return str(error)
        return None

    def status(self, *arguments, **options):
        return self.request(*arguments, **options)[0]

    def raw(self, host, *lines, body=""):
        """The response to a request that is sent just as it is given."""
        text = "\r\n".join((*lines, "Connection: close", "", body))
        return self.exchange(host, 443, text, tls=True)

    def websocket(self, host, path):
        """A handle, and what has come up to the end of the response's header."""
        handle = self.connect(host, 443, tls=True)
        lines = (
            f"GET {path} HTTP/1.1",
            f"Host: {host}",
            "Connection: Upgrade",
            "Upgrade: websocket",
            "Sec-WebSocket-Version: 13",
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
            "Sec-WebSocket-Extensions: permessage-deflate",
        )
        self.send(handle, "\r\n".join((*lines, "", "")))
        return handle, self.receive(handle, "\r\n\r\n")


def workers(lab):
    """The pids of the gateway's workers that have the tag SECRET, oldest first."""
    script = "pgrep --full '^citadel-gateway worker'"
    return lab.sh(script, RUN, user="root", status=None).stdout.split()


def client_frame(text):
    """A short WebSocket message, under a mask of zeros."""
    return f"\x81{chr(0x80 + len(text))}\0\0\0\0{text}"
