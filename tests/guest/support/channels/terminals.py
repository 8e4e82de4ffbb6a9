# SPDX-License-Identifier: Apache-2.0
"""Pseudo-terminals."""

import os
import termios

from probes import Buffer

from . import Channel

TIOCGPTN, TIOCSPTLCK, TIOCGPTPEER = 0x80045430, 0x40045431, 0x5441
FLAGS = os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK


def open_terminal(probe):
    """The master and the slave of a new pseudo-terminal."""
    master = probe.open("/dev/ptmx", FLAGS)
    probe.call("ioctl", master, TIOCSPTLCK, bytes(4))
    return master, probe.call("ioctl", master, TIOCGPTPEER, FLAGS)


def take_control(probe, slave):
    probe.call("setsid")
    probe.call("ioctl", slave, termios.TIOCSCTTY, 0)


class TerminalInput(Channel):
    """input to a pseudo-terminal"""

    def make(self):
        self.master, self.slave = open_terminal(self.maker)

    def send(self):
        self.sender.write(self.master, self.marker + b"\n")

    def receive(self):
        return self.receiver.read(self.slave)


class TerminalOutput(TerminalInput):
    """output to a pseudo-terminal, opened by its name"""

    def path(self):
        number = Buffer(4)
        self.maker.call("ioctl", self.master, TIOCGPTN, number)
        return f"/dev/pts/{number.unpack('i')[0]}"

    def open_sender(self):
        self.output = self.sender.open(self.path(), os.O_WRONLY | os.O_NOCTTY)

    def send(self):
        self.sender.write(self.output, self.marker)

    def receive(self):
        return self.receiver.read(self.master)


class ControllingTerminal(TerminalOutput):
    """output to /dev/tty"""

    def make(self):
        super().make()
        take_control(self.maker, self.slave)

    def path(self):
        return "/dev/tty"


class FakedInput(TerminalInput):
    """TIOCSTI"""

    marker = b"!\n"

    def make(self):
        super().make()
        take_control(self.maker, self.slave)

    def send(self):
        for byte in self.marker:
            self.sender.call("ioctl", self.slave, termios.TIOCSTI, bytes([byte]))


class WindowSize(TerminalInput):
    """the size of a pseudo-terminal's window"""

    def send(self):
        self.sender.call("ioctl", self.slave, termios.TIOCSWINSZ, self.marker)

    def receive(self):
        size = Buffer(8)
        self.receiver.call("ioctl", self.master, termios.TIOCGWINSZ, size)
        return size.data
