# SPDX-License-Identifier: Apache-2.0
"""A guest with probes, and a policy under which tests can take on any label."""

import json
from itertools import count

from probes import HUB, Hub

from citadel_vm.users import EXAMPLE_USERS

ALICE, BOB = EXAMPLE_USERS["alice"], EXAMPLE_USERS["bob"]
SECRET, OTHER, TRUSTED = "secret", "other", "trusted"

BASE_POLICY = f"""
INSERT INTO tags (name, kind)
VALUES ('{SECRET}', 'secrecy'), ('{OTHER}', 'secrecy'), ('{TRUSTED}', 'integrity');
INSERT INTO grants (who, tag, privilege) SELECT 'anyone', name, 'add' FROM tags;
INSERT INTO grants (who, tag, privilege) SELECT 'anyone', name, 'remove' FROM tags;
"""
# It comes last, so that it covers the tags that a test declares too.
HUB_POLICY = f"""
INSERT INTO releases (who, tag, destination)
SELECT 'anyone', name, 'connect:{HUB}' FROM tags WHERE kind = 'secrecy';
INSERT INTO endorsements (who, tag, source)
SELECT 'anyone', name, 'connect:{HUB}' FROM tags WHERE kind = 'integrity';
"""


def row(table, **columns):
    """An INSERT statement."""
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({str([*columns.values()])[1:-1]});"


def release(destination, tag=SECRET, who="anyone", **columns):
    return row("releases", who=who, tag=tag, destination=destination, **columns)


def endorsement(source, tag=TRUSTED, who="anyone", **columns):
    return row("endorsements", who=who, tag=tag, source=source, **columns)


class Site:
    def __init__(self, guest):
        self.guest = guest
        self.hub = Hub(guest)
        self.root = self.hub.root
        self.process = self.hub.process
        self._numbers = count(1)
        self._policy = None
        self.reset()

    @staticmethod
    def policy(*rows, base=BASE_POLICY):
        return "\n".join((base, *rows, HUB_POLICY))

    def apply(self, *rows, base=BASE_POLICY, check=True):
        """Put these rows in force, on top of the base policy."""
        self._policy = self.policy(*rows, base=base)
        if self.guest.options.has_citadel:
            script = "cat >/run/probe/policy.sql && citadel apply /run/probe/policy.sql"
            return self.guest.run(script, input=self._policy, check=check)
        return None

    def reset(self):
        self.hub.clear()
        if self._policy != f"{BASE_POLICY}\n{HUB_POLICY}":
            self.apply()

    def load(self, *modules):
        """Load these, unless the kernel is one that has all its parts built in."""
        if modules and self.guest.modular:
            self.guest.run(["modprobe", "--all", *modules])

    def latest_refusal(self):
        """The name of what was refused."""
        return json.loads(self.guest.run("citadel why --json").stdout)[0]["object"]

    def unique(self):
        """A number that this site has not given before."""
        return next(self._numbers)

    def directory(self, *tags, inside="/srv"):
        """A new directory that anyone's file modes let in."""
        path = f"{inside}/d{self.unique()}"
        self.root.call("mkdir", path, 0o777)
        if tags:
            self.root.relabel(path, add=tags)
        return path

    def file(self, *tags, content=b"", inside="/srv"):
        """A new file that anyone's file modes let in."""
        path = f"{inside}/f{self.unique()}"
        self.root.write_file(path, content)
        if tags:
            self.root.relabel(path, add=tags)
        return path
