# SPDX-License-Identifier: Apache-2.0
"""What a box remembers from one run to the next, apart from its files."""

import json
import stat
from dataclasses import asdict, dataclass, field
from typing import Self

from citadel_vm.host import Error

from .places import is_within, outermost

VERSION = 1
MAX_TAGS = 48
# Each tag has two groups. A run is in one if it may add the tag, and in the other if it may print.
FIRST_GROUP = 2_000_000_000
PUBLISHERS = FIRST_GROUP + 2 * MAX_TAGS

Label = frozenset[str]


@dataclass
class Account:
    name: str
    uid: int
    gid: int
    home: str


@dataclass
class Mark:
    """What --in has ever said of a path. Neither a mark nor one of its tags is ever dropped."""

    is_folder: bool
    tags: list[str]

    def fits(self, mode: int) -> bool:
        return stat.S_IFMT(mode) == (stat.S_IFDIR if self.is_folder else stat.S_IFREG)


def label_under(marks: dict[str, Mark], path: str) -> Label:
    return frozenset(tag for top in marks if is_within(path, top) for tag in marks[top].tags)


@dataclass
class Settings:
    account: Account
    # As the options were last given.
    inputs: list[str] = field(default_factory=list)
    first_tag: str = "box"
    allowed: list[str] = field(default_factory=list)
    read_only: list[str] = field(default_factory=list)
    policy_name: str = ""
    policy_text: str = ""
    # That file by its name, and by where its links lead.
    policy_paths: list[str] = field(default_factory=list)
    memory: int = 2 << 30
    disk: int = 16 << 30
    cpus: int = 2
    idle: int = 300
    # A tag's place in the list gives its groups.
    tags: list[str] = field(default_factory=list)
    marks: dict[str, Mark] = field(default_factory=dict)
    # The ports of `connect:` rows.
    ports: list[int] = field(default_factory=list)
    # How far the box has followed the above: its monitor has an owner, the digest and the marks of
    # the policy in force, the size of the file system, and the labels that have a home layer.
    owned: bool = False
    applied: str = ""
    labelled: dict[str, Mark] = field(default_factory=dict)
    grown: int = 0
    homes: list[str] = field(default_factory=list)
    told_of_emulation: bool = False
    # Since the log was last exported.
    publications: int = 0

    def label_of(self, path: str) -> Label:
        return label_under(self.marks, path)

    def trees(self) -> list[str]:
        return outermost(self.marks)

    def adders(self, tag: str) -> int:
        return FIRST_GROUP + 2 * self.tags.index(tag)

    def printers(self, tag: str) -> int:
        return self.adders(tag) + 1

    def check_tags(self, option: str, tags: list[str]) -> None:
        for tag in tags:
            if tag not in self.tags:
                known = ", ".join(self.tags)
                raise Error(f"{option}: the box has no tag '{tag}'; its tags are: {known}")

    def dump(self) -> bytes:
        return json.dumps({"version": VERSION, **asdict(self)}, indent=2).encode()

    @classmethod
    def load(cls, content: bytes) -> Self:
        """Raises ValueError, with what follows the file's name."""
        try:
            fields = json.loads(content)
            version = fields.pop("version")
            if version == VERSION:
                for name in ("marks", "labelled"):
                    fields[name] = {path: Mark(**mark) for path, mark in fields[name].items()}
                loaded = cls(**fields | {"account": Account(**fields["account"])})
                usual = vars(cls(loaded.account))
                if any(
                    type(fields[name]) is not type(usual[name])
                    for name in usual.keys() - {"account"}
                ):
                    raise TypeError
                return loaded
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ValueError("is damaged") from None
        raise ValueError(
            f"is in format {version!r}, and this release of Citadel reads only format {VERSION};"
            " use the release that made the box"
        )
