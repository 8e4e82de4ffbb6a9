# SPDX-License-Identifier: Apache-2.0
"""Bases for channels that only some cases fit. A docstring would make them channels."""

from sites import TRUSTED

from . import Channel


# The object cannot have a label.
class Public(Channel):
    @classmethod
    def applies(cls, case):
        return super().applies(case) and not case.object


# It is read in a way that a process with an integrity tag always, or never, may.
class SecrecyOnly(Channel):
    @classmethod
    def applies(cls, case):
        return super().applies(case) and TRUSTED not in case.sender + case.object + case.receiver


# An object can have a label only inside a namespace that has it.
class Namespaced(Channel):
    def enter_namespace(self):
        """Have the maker, which is root for now, make the namespace."""
        raise NotImplementedError

    def make(self):
        if self.case.object:
            self.maker = self.site.process(*self.case.object)
            self.enter_namespace()
            self.maker.become(self.case.uid)
