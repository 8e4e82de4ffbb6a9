# SPDX-License-Identifier: Apache-2.0
"""Pipes."""

from . import Channel


class Pipe(Channel):
    """write and read on a pipe"""

    def make(self):
        self.outlet, self.inlet = self.maker.pipe()

    def send(self):
        self.sender.write(self.inlet, self.marker)

    def receive(self):
        return self.receiver.read(self.outlet)
