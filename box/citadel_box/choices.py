# SPDX-License-Identifier: Apache-2.0
"""Checks the options of `citadel box run`, and puts those that last into the settings."""

import argparse
import os
import pwd
import stat
import unicodedata
from pathlib import Path

from citadel_vm.host import Error, cpu_count

from . import places
from .places import ancestors, is_within, overlap
from .settings import Account, Label, Mark, Settings

MAX_MARKS = 128
MAX_READ_ONLY = 16
MAX_POLICY = 16 << 20
MAX_READ_ONLY_FILE = 256 << 20

# A box has its own, or the host's already.
SYSTEM = (
    *("/bin", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/proc", "/run", "/sbin"),
    *("/sys", "/usr", "/var/run", places.PRIVATE),
)
# Of those, what a box is shown or given a copy of.
SHOWN = ("/bin", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/sbin", "/usr")


def _real_home() -> str:
    """The account in a box has another, if it cannot have this one."""
    return os.path.realpath(os.path.expanduser("~"))


def _check_home(settings: Settings) -> None:
    """/opt is withheld if it has the account's home folder, but not for any other."""
    home = _real_home()
    for place in (*SHOWN, *["/opt"] * (not is_within(settings.account.home, "/opt"))):
        if os.path.isdir(home) and is_within(home, os.path.realpath(place)):
            raise Error(
                f"your home folder, {home}, is in {place}, which a box can read;"
                " use an account whose home folder is elsewhere"
            )


def new_settings() -> Settings:
    try:
        name = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        name = f"user{os.getuid()}"
    home = _real_home()
    if not os.path.isdir(home) or ":" in home or any(overlap(home, place) for place in SYSTEM):
        home = f"/home/{name}"
    return Settings(Account(name, os.getuid(), os.getgid(), home), cpus=min(cpu_count(), 4))


def _is_plain(text: str) -> bool:
    """A policy has no way to spell the others."""
    odd = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text)
    return bool(text) and not odd and text == text.strip()


def _real_path(settings: Settings, option: str, given: str) -> tuple[str, os.stat_result]:
    """The shell leaves a ~ alone in --in=~/data."""
    try:
        path = os.path.realpath(os.path.expanduser(given), strict=True)
        found = os.stat(path)
    except OSError as error:
        raise Error(f"{option} {given}: {error.strerror}") from None
    if not stat.S_ISDIR(found.st_mode) and not stat.S_ISREG(found.st_mode):
        raise Error(f"{option} {given}: that is neither a file nor a folder")
    homes = (settings.account.home, _real_home())
    if any(is_within(home, path) for home in homes):
        raise Error(f"{option} {given}: that has all your home folder, with its keys; name a part")
    for private in (str(places.boxes()), *(f"{home}/.local/state/citadel" for home in homes)):
        if overlap(path, private):
            raise Error(f"{option} {given}: that overlaps {private}, which boxes must not see")
    own = [place for place in SYSTEM if overlap(path, place)]
    own += [place for place in ("/tmp", "/var/tmp") if is_within(place, path)]
    if own:
        raise Error(f"{option} {given}: a box has {own[0]} already; use a copy in another folder")
    return path, found


def _add_input(settings: Settings, given: str) -> tuple[str, str]:
    name, colon, tag = given.rpartition(":")
    if not colon or not name or not _is_plain(tag) or {"=", "*"} & set(tag):
        raise Error(f"--in takes PATH:TAG, such as .:project, and not '{given}'")
    path, found = _real_path(settings, "--in", name)
    if not _is_plain(path):
        raise Error(
            f"--in {path!a}: a policy cannot name a path that has control characters, is not UTF-8"
            " or ends in a space; name the folder above it"
        )
    is_folder = stat.S_ISDIR(found.st_mode)
    mark = settings.marks.setdefault(path, Mark(is_folder, []))
    files = [top for top in ancestors(path) if top in settings.marks]
    if mark.is_folder != is_folder or not all(settings.marks[top].is_folder for top in files):
        raise Error(f"--in {name}: a file has become a folder or the reverse; use a new box")
    mark.tags = sorted({*mark.tags, tag})
    if tag not in settings.tags:
        settings.tags.append(tag)
    return path, tag


def _mark_ways(settings: Settings) -> None:
    """A job cannot move what is marked, but could move a folder between that and its tree."""
    for tree in settings.trees():
        for path in list(settings.marks):
            for folder in ancestors(path):
                if is_within(folder, tree):
                    settings.marks.setdefault(folder, Mark(True, [*settings.marks[tree].tags]))


def _read_only(settings: Settings, given: list[str]) -> list[str]:
    paths = []
    for name in filter(None, given):
        if is_within(os.path.realpath(name), "/usr") and os.path.exists(name):
            continue
        path, found = _real_path(settings, "--ro", name)
        if stat.S_ISREG(found.st_mode) and found.st_size > MAX_READ_ONLY_FILE:
            raise Error(f"--ro {name}: that file is too large to copy; name its folder")
        paths.append(path)
    if len(paths) > MAX_READ_ONLY:
        raise Error(f"a box can have at most {MAX_READ_ONLY} paths from --ro")
    return places.outermost(paths)


def _read_policy(name: str) -> str:
    try:
        with open(name, "rb") as file:
            content = file.read(MAX_POLICY + 1)
        if len(content) > MAX_POLICY:
            raise Error(f"--policy {name}: that is longer than {MAX_POLICY >> 20} MiB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise Error(f"--policy {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Error(f"--policy {name}: that is not UTF-8; save it as UTF-8") from None


def _check_whole(settings: Settings) -> None:
    if len(settings.marks) > MAX_MARKS:
        raise Error(
            f"a box can have at most {MAX_MARKS} paths from --in, with the folders between them"
        )
    for shown in settings.read_only:
        if not Path(shown).exists():
            raise Error(f"--ro {shown} is gone; give --ro again without it, or --ro '' for none")
        for path in settings.marks:
            if overlap(shown, path):
                raise Error(
                    f"--ro {shown} overlaps --in {path}, and would show it without its tags"
                )
    for path in settings.inputs:
        if not os.path.lexists(path):
            raise Error(f"--in {path} is gone; give --in again without it")
        if (real := os.path.realpath(path)) != path:
            raise Error(f"--in {path} now leads by a link to {real}; give --in again to tag that")
        if not settings.marks[path].fits(os.lstat(path).st_mode):
            raise Error(f"--in {path} is now another kind of file; give --in again without it")


def check_working_folder(settings: Settings, secrecy: list[str]) -> None:
    needed, label = settings.label_of(os.getcwd()), Label(secrecy or [settings.first_tag])
    if not needed <= label:
        options = " ".join(f"--secrecy {tag}" for tag in sorted(needed | label))
        raise Error(f"the working folder has tags that this run would lack; give {options}")


def choose(settings: Settings, options: argparse.Namespace) -> None:
    _check_home(settings)
    if options.inputs:
        inputs = [_add_input(settings, given) for given in options.inputs]
        settings.inputs = list(dict.fromkeys(path for path, _ in inputs))
        settings.first_tag = inputs[0][1]
        _mark_ways(settings)
    settings.tags = settings.tags or [settings.first_tag]
    if options.allow:
        settings.allowed = list(dict.fromkeys(filter(None, options.allow)))
    if options.ro:
        settings.read_only = _read_only(settings, options.ro)
    if options.policy is not None:
        settings.policy_name = options.policy
        settings.policy_text = options.policy and _read_policy(options.policy)
        folder, name = os.path.split(options.policy)
        named = os.path.join(os.path.realpath(folder), name)
        settings.policy_paths = [named, os.path.realpath(named)] if name else []
    if options.disk and options.disk < settings.grown:
        raise Error(f"--disk: a disk cannot shrink, and this one has {settings.grown >> 20}M")
    for name in ("memory", "disk", "cpus", "idle"):
        if getattr(options, name) is not None:
            setattr(settings, name, getattr(options, name))
    _check_whole(settings)
