# SPDX-License-Identifier: Apache-2.0
"""A FUSE file system that a probe serves. Every name in it is a file with the same content."""

import errno
import os
import stat
import struct
from contextlib import contextmanager, suppress

from file_calls import MNT_DETACH, ready

from citadel_vm.agent import TimeoutExpired

LOOKUP, FORGET, GETATTR, OPEN, READ, GETXATTR, INIT, BATCH_FORGET = 1, 2, 3, 14, 15, 22, 26, 42
ROOT, FILE = 1, 2
CONTENT = b"served"
HEADER = struct.Struct("IIQQ16x")


def attributes(node):
    mode = 0o777 | (stat.S_IFDIR if node == ROOT else stat.S_IFREG)
    return struct.pack("QQ44xII20x", node, len(CONTENT), mode, 1)


class FuseServer:
    def __init__(self, site, xattr=b""):
        """`xattr` is given as the value of every xattr."""
        self.xattr = xattr
        self.probe = site.process()
        self.fd = self.probe.open("/dev/fuse", os.O_RDWR)
        # All that has reached the server.
        self.heard = b""

    def mount(self, at):
        options = f"fd={self.fd},rootmode=40000,user_id=0,group_id=0,allow_other"
        self.probe.call("mount", "test", at, "fuse", 0, options)

    def _body(self, operation, node, request):
        if operation == GETXATTR:
            wanted = struct.unpack_from("I", request)[0]
            return self.xattr if wanted else struct.pack("I4x", len(self.xattr))
        return {
            INIT: struct.pack("4I4xI40x", 7, 31, 0, 0, 4096),
            LOOKUP: struct.pack("Q32x", FILE) + attributes(FILE),
            GETATTR: bytes(16) + attributes(node),
            OPEN: bytes(16),
            READ: CONTENT,
        }.get(operation)

    def _answer(self):
        request = self.probe.read(self.fd, 8192)
        self.heard += request
        _, operation, unique, node = HEADER.unpack_from(request)
        if operation not in (FORGET, BATCH_FORGET):
            body = self._body(operation, node, request[HEADER.size :])
            error, body = (-errno.ENOSYS, b"") if body is None else (0, body)
            self.probe.write(self.fd, struct.pack("IiQ", 16 + len(body), error, unique) + body)

    def call(self, client, name, *arguments):
        """Make a call in another probe, and answer all that it leads to."""
        client.start(name, *arguments)
        return self.serve_until(client.finish)

    def serve_until(self, finish):
        for _ in range(5000):
            while ready(self.probe, self.fd, milliseconds=10):
                self._answer()
            with suppress(TimeoutExpired):
                return finish(timeout=0.01)
        raise TimeoutError("the client has not finished")


@contextmanager
def fuse(site, xattr=b""):
    """Mount the file system, and give its server and path."""
    server, path = FuseServer(site, xattr), site.directory()
    server.mount(path)
    try:
        yield server, path
    finally:
        server.probe.exit()
        site.root.call("umount2", path, MNT_DETACH)
