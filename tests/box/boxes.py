# SPDX-License-Identifier: Apache-2.0
"""A user with no privileges and a home folder of their own, who runs `citadel box`."""

import json
import os
import pwd
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from citadel_vm.agent import Result, decode, encode

# Making a box takes a quarter of a minute under emulation, and far longer on a busy host.
TIMEOUT = 300
# No fixed amount would do: the way to a stalled reader holds a few chunks, of whatever sizes the
# agent happened to read.
FILL_OUTPUT = "timeout --foreground 2 yes"


def scratch_folder():
    """Not in /tmp, which a box treats specially. Every user can enter it."""
    parent = "/home" if os.getuid() == 0 else Path.home()
    folder = Path(tempfile.mkdtemp(prefix="citadel-test-", dir=parent)).resolve()
    folder.chmod(0o755)
    return folder


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


class Person:
    """If the tests run as root, this is `nobody`. Commands start in the project, ~/shop."""

    def __init__(self, installed, home, account):
        self.account = account
        self.home = home
        self.project = home / "shop"
        self.boxes = home / ".local/state/citadel/boxes"
        self.citadel = installed / "bin/citadel"
        self.environment = {
            "HOME": str(home),
            "PATH": f"{installed}/bin:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }
        self.project.mkdir()

    def write(self, files):
        """Takes the content of each file, by its path from the project."""
        for name, content in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode(content))

    def read(self, name):
        return decode((self.project / name).read_bytes())

    def _take_over_files(self):
        """What the test has made in the home folder becomes the user's."""
        uid, gid = self.account.pw_uid, self.account.pw_gid
        if uid != os.getuid():
            change = ("-execdir", "chown", "-h", f"{uid}:{gid}", "{}", "+")
            find = ["/usr/bin/find", self.home, "!", "-uid", str(uid), *change]
            subprocess.run(find, env={"PATH": "/usr/bin:/bin"}, capture_output=True, check=False)

    def spawn(self, command, *, env=None, cwd=None, **options):
        """Starts any command on the host as this user. The options are those of Popen."""
        self._take_over_files()
        if self.account.pw_uid != os.getuid():
            options |= {"user": self.account.pw_uid, "group": self.account.pw_gid}
            options.setdefault("extra_groups", [])
        for stream in ("stdin", "stdout", "stderr"):
            options.setdefault(stream, subprocess.PIPE)
        environment = self.environment | (env or {})
        return subprocess.Popen(command, env=environment, cwd=cwd or self.project, **options)

    def start(self, *arguments, **options):
        """Starts `citadel box`. It heeds SIGINT, even if the tests run as a background job."""
        return self.spawn(["env", "--default-signal", self.citadel, "box", *arguments], **options)

    def box(self, *arguments, input="", check=True, **options):
        """Runs `citadel box`, and gives `status`, `stdout` and `stderr`."""
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(encode(input), TIMEOUT)
            finally:
                process.kill()
        command = " ".join(map(str, ("citadel box", *arguments)))
        result = Result(command, process.returncode, decode(stdout or b""), decode(stderr or b""))
        return result.check() if check else result

    def sh(self, script, *options, name="shop", **settings):
        """Runs a script in a box, with these options of `citadel box run`."""
        return self.box("run", name, *options, "--", "sh", "-c", script, **settings)

    def json(self, *arguments, **options):
        return json.loads(self.box(*arguments, "--json", **options).stdout)


@contextmanager
def new_person(installed, *, as_root=False):
    is_root = os.getuid() == 0
    account = pwd.getpwnam("nobody") if is_root and not as_root else pwd.getpwuid(os.getuid())
    home = scratch_folder()
    person = Person(installed, home, account)
    try:
        yield person
    finally:
        for box in person.boxes.glob("*/"):
            person.box("stop", box.name, check=False, cwd="/")
        subprocess.run(["chmod", "-R", "u+rwX", home], check=False)
        shutil.rmtree(home)
