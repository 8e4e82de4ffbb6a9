# SPDX-License-Identifier: Apache-2.0
"""Unmodified clients, which fetch the marker from $HOST with no proxy or trust settings."""

from textwrap import dedent

from lab import ISOLATE, MARKER
from mirror import REPOSITORY
from sites import SECRET, release
from world import OTHER_SITE, PACKAGES

CURL = "curl -fsS https://$HOST/records"
GIT = f"git clone -q https://$HOST/{REPOSITORY}; cat project/records"
PIP = """
    python3 -m pip install -q --no-cache-dir --disable-pip-version-check --retries 0 \
        --timeout 300 --index-url https://$HOST/simple/ --target . lab
    python3 -m lab
"""
NPM = """
    echo {} >package.json
    npm install --cache /tmp/npm --fetch-retries 0 --registry https://$HOST/npm/ @team/lab >&2
    node node_modules/@team/lab
"""
ROWS = {"host": f"host:{PACKAGES}", "https": f"https://{PACKAGES}/"}


def check_reach(lab, world, script, destination, **environment):
    """With this destination released, the script works for PACKAGES and not for OTHER_SITE."""
    lab.apply(release(destination))

    def run(host, status):
        world.clear()
        under = [*ISOLATE, "--chdir", lab.folder(SECRET)]
        settings = {"HOST": host, **environment}
        return lab.sh(
            f"rm records\n{dedent(script)}", under, status=status, env=settings, timeout=3000
        )

    assert run(PACKAGES, 0).stdout == f"{MARKER}\n"
    assert world.received("query", name=PACKAGES)

    refused = run(OTHER_SITE, None)
    assert (refused.status != 0, refused.stdout) == (True, "")
    assert world.received() == []
    assert OTHER_SITE in lab.out("citadel why")
