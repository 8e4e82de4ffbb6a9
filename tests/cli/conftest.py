# SPDX-License-Identifier: Apache-2.0
"""The CLI on the host, under the sanitizers, and a small site in the guest to use it on."""

import itertools
import json
import os
import subprocess
from pathlib import Path

import pytest

SANITIZER_STATUS = 99
SANITIZER_OPTIONS = dict.fromkeys(("ASAN_OPTIONS", "UBSAN_OPTIONS"), f"exitcode={SANITIZER_STATUS}")
SUBORDINATE = {2001: 100000, 2002: 200000}
SITE_NUMBERS = itertools.count()


@pytest.fixture
def citadel(sanitized_dir, tmp_path):
    """Runs the CLI in an empty folder that is also its home, and checks its exit status."""

    def run(*arguments, status=0, env=None, **options):
        options.setdefault("stdout", subprocess.PIPE)
        result = subprocess.run(
            [sanitized_dir / "bin/citadel", *arguments],
            cwd=tmp_path,
            env={"PATH": os.defpath, "HOME": str(tmp_path), **SANITIZER_OPTIONS, **(env or {})},
            stderr=subprocess.PIPE,
            encoding="utf-8",
            check=False,
            timeout=300,
            **options,
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def check(citadel, tmp_path):
    """Runs `citadel check` on text or bytes, saved as p.sql."""

    def run(source, *options, **settings):
        (tmp_path / "p.sql").write_bytes(source.encode() if isinstance(source, str) else source)
        return citadel("check", *options, "p.sql", **settings)

    return run


@pytest.fixture
def without_citadel():
    if Path("/dev/citadel").exists():
        pytest.skip("this kernel runs Citadel")


class Site:
    """A folder that anyone may write, with a labelled `records` in it, and a policy for it.

    alice may add every tag, and remove `draft`. Only `medical` is released to her output.
    Commands find the sanitized programs on their PATH.
    """

    def __init__(self, guest, programs):
        self.guest = guest
        self.path = f"/srv/cli-{next(SITE_NUMBERS)}"
        self.use_programs(programs)
        self.policy = f"""
            INSERT INTO tags (name, kind) VALUES ('medical', 'secrecy'), ('payroll', 'secrecy'),
                ('draft', 'secrecy'), ('vetted', 'integrity');
            INSERT INTO paths (path, tag) VALUES ('{self.path}/records', 'medical');
            INSERT INTO grants (who, tag, privilege) SELECT 'user:alice', name, 'add' FROM tags;
            INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'draft', 'remove');
            INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'medical', 'output');
            INSERT INTO endorsements (who, tag, source) VALUES ('user:alice', 'vetted', 'anywhere');
        """
        script = 'mkdir -m 1777 "$0" "$0/records" && echo SECRET >"$0/records/a"'
        guest.run(["sh", "-c", f"{script} && citadel apply -", self.path], input=self.policy)

    def use_programs(self, folder):
        path = f"{folder}/bin:{folder}/tests:/usr/sbin:/usr/bin:/sbin:/bin"
        self.env = {"PATH": path, **SANITIZER_OPTIONS}

    def apply(self, more="", **options):
        return self.run("citadel apply -", user="root", input=self.policy + more, **options)

    def run(self, command, *, user="alice", status=0, **options):
        result = self.guest.run(
            command, user=user, check=False, cwd=self.path, env=self.env, **options
        )
        assert result.status == status, result.stdout + result.stderr
        return result

    def spawn(self, command, *, user="alice", **options):
        return self.guest.spawn(command, user=user, cwd=self.path, env=self.env, **options)

    def as_subordinate(self, user, uid, *command):
        """Runs a command as one of a user's subordinate ids, in a user namespace of that user's."""
        script = 'echo $$ && read go && exec "$@"'
        switch = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
        unshare = ["unshare", "--user", "--keep-caps", "sh", "-c", script, "sh"]
        with self.spawn([*unshare, *switch, *command], user=user) as process:
            pid = int(process.readline())
            # As newuidmap and newgidmap do.
            for name in "uid_map", "gid_map":
                lines = f"0 {user} 1\\n1 {SUBORDINATE[user]} 10\\n"
                self.run(f"printf '{lines}' >/proc/{pid}/{name}", user="root")
            process.write("\n")
            return process.wait()

    def json(self, command, **options):
        return json.loads(self.run(command, **options).stdout)

    def tags(self, *paths):
        """The secrecy and then the integrity tags of each file."""
        found = self.json(["citadel", "ls", "--json", *paths])
        return [item["secrecy"] + item["integrity"] for item in found]


@pytest.fixture(scope="module")
def own_site(new_module_guest, sanitized_dir):
    """A site in a guest of its own, for a file of tests that disturb the monitor."""
    return Site(new_module_guest(), sanitized_dir)


@pytest.fixture
def site(guest, sanitized_dir):
    before = guest.run("citadel policy", check=False).stdout
    yield Site(guest, sanitized_dir)
    guest.run("citadel apply -", input=before or "-- No rows.", check=False)
