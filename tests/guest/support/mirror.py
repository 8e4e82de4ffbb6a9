# SPDX-License-Identifier: Apache-2.0
"""Package indexes and a git repository for a World to serve. Everything in them holds the marker.

/simple/, /packages/   the Python package `lab`
/npm/                  the npm package `@team/lab`
/go/                   the Go module `example.com/lab`
/team/project.git      a repository with the file `records`, as is /team/other.git
/records               that file
"""

import io
import json
import tarfile
import zipfile

from lab import MARKER
from world import FILES, GIT, OTHER_SITE, PACKAGES, World

MIRROR = f"{FILES}/{PACKAGES}"
REPOSITORY = "team/project.git"


def _zip(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def _python_index():
    wheel = "packages/lab-1.0-py3-none-any.whl"
    contents = {
        "lab.py": f"print('{MARKER}')\n",
        "lab-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: lab\nVersion: 1.0\n",
        "lab-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "lab-1.0.dist-info/RECORD": "",
    }
    page = f'<!DOCTYPE html><a href="/{wheel}">lab</a>'
    return {"simple/lab/index.html": page, wheel: _zip(contents)}


def _npm_registry():
    # npm asks for a scoped name with its slash escaped.
    package, tarball = {"name": "@team/lab", "version": "1.0.0"}, "npm/lab-1.0.0.tgz"
    version = {**package, "dist": {"tarball": f"https://{PACKAGES}/{tarball}"}}
    listing = {**package, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    contents = {
        "package/package.json": json.dumps(package),
        "package/index.js": f"console.log('{MARKER}')\n",
    }
    return {"npm/@team/lab": json.dumps(listing), tarball: _tar(contents)}


def _go_proxy():
    version = "go/example.com/lab/@v/v1.0.0"
    return {
        f"{version}.info": json.dumps({"Version": "v1.0.0"}),
        f"{version}.mod": "module example.com/lab\n",
        f"{version}.zip": _zip({"example.com/lab@v1.0.0/records": f"{MARKER}\n"}),
    }


def stocked_world(guest):
    """It serves them as PACKAGES, GIT and OTHER_SITE. Clients do not see the host's settings."""
    world = World(guest)
    files = {"records": f"{MARKER}\n", **_python_index(), **_npm_registry(), **_go_proxy()}
    guest.run(
        f"""set -e
        for file in /etc/gitconfig /etc/npmrc /etc/pip.conf; do
            [ ! -e $file ] || mount --bind /dev/null $file
        done
        mkdir {MIRROR}; cd {MIRROR}; tar -xzm
        ln -s {PACKAGES} ../{GIT}; ln -s {PACKAGES} ../{OTHER_SITE}
        git init -q --bare --template= -b main {REPOSITORY}
        git --git-dir {REPOSITORY} --work-tree . add records
        git --git-dir {REPOSITORY} --work-tree . -c user.name=Lab -c user.email=lab@example.com \
            commit -qm first
        cp -r {REPOSITORY} team/other.git""",
        input=_tar(files),
    )
    return world
