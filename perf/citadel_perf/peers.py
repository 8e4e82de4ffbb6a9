# SPDX-License-Identifier: Apache-2.0
"""The other security modules, each with a minimal policy that is loaded only in the guest."""

from citadel_vm import apparmor
from citadel_vm.guest import Guest
from citadel_vm.host import CHECKOUT

from .configurations import Configuration
from .places import CANARY, DATA, HTTP_PORT, PROGRAMS, SOURCES, TCP_PORT, as_user


def _with_attribute(name: str, value: str) -> list[str]:
    return ["sh", "-c", f'printf %s "$0" >/proc/self/attr/{name} && exec "$@"', value]


class Landlock(Configuration):
    name = "Landlock"
    lsm = "landlock"

    def starter(self) -> list[str]:
        readable = ("/usr", "/etc", "/proc", "/sys", str(CHECKOUT))
        return [
            *as_user(),
            str(PROGRAMS / "landlock"),
            *(f"-r{folder}" for folder in readable),
            *(f"-w{folder}" for folder in (DATA, "/dev", "/tmp")),
            *(f"-p{port}" for port in (HTTP_PORT, TCP_PORT)),
        ]


class AppArmor(Configuration):
    name = "AppArmor"
    lsm = "apparmor"

    def load_policy(self, guest: Guest) -> None:
        profile = (SOURCES / "peers/apparmor.profile").read_text()
        apparmor.load_profile(guest, f'@{{CHECKOUT}}="{CHECKOUT}"\n{profile}')

    def starter(self) -> list[str]:
        return [*as_user(), *_with_attribute("apparmor/exec", "exec workload")]


class SELinux(Configuration):
    name = "SELinux"
    lsm = "selinux"

    def load_policy(self, guest: Guest) -> None:
        source = SOURCES / "peers/selinux.conf"
        guest.run(["checkpolicy", "--handle-unknown=allow", "--output=/root/policy", source])
        guest.run(
            "mount -t selinuxfs selinuxfs /sys/fs/selinux"
            " && dd if=/root/policy of=/sys/fs/selinux/load bs=1M"
            f" && setfattr -n security.selinux -v someone:object_r:canary_t {CANARY}"
            " && echo 1 >/sys/fs/selinux/enforce"
        )

    def starter(self) -> list[str]:
        return [*as_user(), *_with_attribute("exec", "someone:running:workload_t")]


class Smack(Configuration):
    """All else has the floor label, "_"."""

    name = "Smack"
    lsm = "smack"

    def load_policy(self, guest: Guest) -> None:
        guest.run(["mount", "-t", "smackfs", "smackfs", "/sys/fs/smackfs"])
        guest.run(["setfattr", "-n", "security.SMACK64", "-v", "canary", CANARY])
        rules = ("workload _ rwxal", "_ workload rwx", "_ canary r")
        guest.write("/sys/fs/smackfs/load2", "".join(f"{rule}\n" for rule in rules))

    def starter(self) -> list[str]:
        return [*_with_attribute("smack/current", "workload"), *as_user()]


PEERS = (Landlock(), AppArmor(), SELinux(), Smack())
