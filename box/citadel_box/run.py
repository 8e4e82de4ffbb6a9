# SPDX-License-Identifier: Apache-2.0
"""citadel box run."""

import argparse
import os
import shutil

from citadel_vm.host import Error

from . import choices, index, layers, owner, places, policy, shown
from .attach import Job
from .bring import Delivery
from .folder import Folder
from .link import Link
from .places import ancestors, is_within_any
from .porter import PORTER, Porter
from .settings import FIRST_GROUP, PUBLISHERS, Label, Settings
from .text import tell, warn

# What the terminal and the language need. Any other variable must be named.
PASSED = ("PATH", "TERM", "COLORTERM", "LANG", "LC_ALL")
# `citadel run` adds to these once it has isolated the run, so it must see what --env gives them.
EXTENDED = {
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE"),
    *("npm_config_cafile", "NODE_EXTRA_CA_CERTS", "JAVA_TOOL_OPTIONS", "RES_OPTIONS"),
    "XDG_RUNTIME_DIR",
}
MAX_OWN_GROUPS = 64


def _secrets(options: argparse.Namespace) -> dict[str, bytes]:
    secrets = {}
    for given in options.secret:
        name, _, variable = given.partition("=")
        if not name or not variable.isidentifier():
            # What was given may be the secret itself.
            raise Error("--secret takes NAME=VARIABLE, where VARIABLE is a variable's name")
        if variable not in os.environ:
            raise Error(f"--secret {name}: no variable of that name is set and exported")
        secrets[name] = os.fsencode(os.environ[variable])
    return secrets


def _variables(folder: Folder, settings: Settings, options: argparse.Namespace) -> dict[str, str]:
    user = settings.account
    shell = os.environ.get("SHELL", "")
    visible = (*shown.program_folders(folder, settings), *settings.read_only)
    variables = {name: os.environ[name] for name in PASSED if name in os.environ} | {
        "HOME": user.home,
        "USER": user.name,
        "LOGNAME": user.name,
        "SHELL": shell if is_within_any(shell, visible) and shutil.which(shell) else "/bin/sh",
    }
    if options.may_add:
        variables["PATH"] = f"{places.GIVEN}/bin:{variables.get('PATH', os.defpath)}"
    return variables


def _named_variables(options: argparse.Namespace) -> dict[str, str]:
    variables = {}
    for given in options.env:
        name, equals, value = given.partition("=")
        if not name:
            raise Error("--env takes NAME or NAME=VALUE")
        if not equals and name not in os.environ:
            raise Error(f"--env: the variable {name} is not set, or not exported")
        variables[name] = value if equals else os.environ[name]
    return variables


def _with_named(
    command: list[str], variables: dict[str, str], named: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Only the command itself may get LD_PRELOAD or the like. See start() in porter/main.c."""
    plain = {name: value for name, value in named.items() if name in EXTENDED}
    others = (f"{name}={value}" for name, value in named.items() if name not in plain)
    wrapped = {f"CITADEL_BOX_ENV{number}": each for number, each in enumerate(others)}
    return [PORTER, "start", *command] if wrapped else command, variables | plain | wrapped


def _settings(folder: Folder, options: argparse.Namespace) -> Settings:
    """Nothing is saved unless all the options are good."""
    is_new = not any(folder.path.iterdir())
    try:
        settings = choices.new_settings() if is_new else folder.load()
        choices.choose(settings, options)
        if policy.Draft(settings).digest != settings.applied:
            policy.check(settings)
            # Else, if this run is cut short, the options in force would get these ports.
            settings.applied = ""
        settings.check_tags("--secrecy", options.secrecy)
        settings.check_tags("--may-add", options.may_add)
        choices.check_working_folder(settings, options.secrecy)
        _variables(folder, settings, options)
    except BaseException:
        if is_new:
            folder.path.rmdir()
        raise
    if is_new:
        folder.save(settings)
        if not settings.inputs:
            tell(f"the new box '{folder.name}' has none of your files; --in brings them in")
    return settings


def _make_folder(folder: Folder, link: Link, settings: Settings, cwd: str) -> None:
    present = (*settings.marks, *settings.read_only, *shown.program_folders(folder, settings))
    if not is_within_any(cwd, (*present, *choices.SYSTEM)) and cwd not in (
        "/",
        settings.account.home,
    ):
        Porter(link, settings, Label()).ensure_folders([*ancestors(cwd), cwd])
        if settings.inputs and not any(places.is_within(path, cwd) for path in present):
            warn(f"{cwd} is not in the box, so the command finds it empty")


def _command_line(settings: Settings, label: Label, cwd: str) -> list[str]:
    kept = (*settings.trees(), *settings.read_only)
    return [
        *(places.CITADEL, "run", "--isolate", f"--chdir={cwd}"),
        *(f"--secrecy={tag}" for tag in label),
        *(f"--keep={path}" for path in kept),
        "--",
    ]


def _make_home_layer(link: Link, settings: Settings, porter: Porter) -> None:
    """A run that has the label from the start, as it must to see its layer, could not make one."""
    if porter.layered and porter.name not in settings.homes:
        enter = porter.direct().arguments("enter")
        link.as_root(
            [*enter, *_command_line(settings, porter.label, "/"), "true"], user=porter.user()
        )
        settings.homes.append(porter.name)


def run(options: argparse.Namespace) -> int:
    folder, cwd, secrets = Folder.named(options.name), os.getcwd(), _secrets(options)
    named = _named_variables(options)
    with folder.locked(create=True):
        settings = _settings(folder, options)
        with index.opened(folder) as files:
            link = owner.connect(folder, settings)
            for name, value in secrets.items():
                owner.set_secret(folder, link, name, value)
            porter = Porter(link, settings, Label(options.secrecy or [settings.first_tag]))
            Delivery(link, settings, files).run(porter.label)
            layers.prepare(porter, files, fresh=options.fresh)
        _make_folder(folder, link, settings, cwd)
        _make_home_layer(link, settings, porter)
        folder.save(settings)
        folder.last_run.touch()

    variables = _variables(folder, settings, options)
    shell = named.get("SHELL", variables["SHELL"])
    command, variables = _with_named(options.command or [shell], variables, named)
    # A directory service can give out a number that stands for a tag in a box.
    own = [gid for gid in os.getgroups() if not FIRST_GROUP <= gid <= PUBLISHERS]
    groups = (*{*map(settings.adders, options.may_add)}, *own[:MAX_OWN_GROUPS])
    arguments = [
        *porter.arguments("enter", fresh=options.fresh),
        *_command_line(settings, porter.label, cwd),
        *command,
    ]
    return Job(link.agent, arguments, porter.user(*groups), variables).follow()
