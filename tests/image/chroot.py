# SPDX-License-Identifier: Apache-2.0
"""A Debian system in a folder. It shares the host's kernel and network, and none of its files."""

import os
import subprocess

from citadel_vm.agent import Result, decode

# apt's work, or a box's first boot under emulation, on a busy host.
TIMEOUT = 1200

# The first process of the namespaces. When its input ends, all that runs in them is killed.
INIT = """
read -r pid _ </proc/self/stat
tar --extract --numeric-owner --exclude='./dev/*' --file "$1" --directory "$2"
cd "$2"
mount -t proc proc proc
mount -t tmpfs -o mode=755 dev dev
for device in null zero full random urandom tty; do
	touch dev/$device
	mount --bind /dev/$device dev/$device
done
ln -s /proc/self/fd dev/fd
echo "$pid"
cat >/dev/null
"""


class Chroot:
    """Unless the tests run as root, its users are those of a range in /etc/subuid."""

    def __init__(self, tarball, root):
        root.mkdir()
        root.chmod(0o755)
        self.root = root
        self._as_root = ["unshare", "--map-auto", "--map-root-user"] if os.getuid() else []
        namespaces = ("unshare", "--mount", "--pid", "--kill-child")
        self._init = subprocess.Popen(
            [*self._as_root, *namespaces, "sh", "-ec", INIT, "init", tarball, root],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._pid = int(self._init.stdout.readline())

    def run(self, script, *, user="root", check=True):
        """Runs a script in the user's home folder, with the variables of a login."""
        enter = ["nsenter", f"--target={self._pid}", "--mount", "--pid"]
        enter += ["--user", "--preserve-credentials"] if self._as_root else []
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--reset-env"]
        become += [] if user == "root" else ["--no-new-privs", "--bounding-set=-all"]
        shell = ["env", "LANG=C.UTF-8", "sh", "-ec", f"cd\n{script}"]
        done = subprocess.run(
            [*enter, "chroot", self.root, *become, *shell],
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT,
            umask=0o022,
            check=False,
        )
        result = Result(script, done.returncode, decode(done.stdout), decode(done.stderr))
        return result.check() if check else result

    def close(self):
        self._init.communicate()
        subprocess.run([*self._as_root, "rm", "-rf", "--one-file-system", self.root], check=True)
