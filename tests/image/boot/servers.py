# SPDX-License-Identifier: Apache-2.0
"""Servers that are taken, step by step, through docs/install.md and docs/boot.md."""

import json
import re
import secrets
import subprocess

from portal import APT, RECORDS, Portal
from tutorial import SECRET

from citadel_vm import server, server_disks
from citadel_vm.host import BUILD, CHECKOUT
from citadel_vm.qemu import run_tool

PLAIN, ENCRYPTED = LAYOUTS = ("plain", "encrypted")
FOLDER = "EFI/citadel"
# The manual's two images, and one whose entry in the firmware has a command line of its own.
FIRST, SECOND, WITH_OPTIONS = "a.efi", "b.efi", "options.efi"
OPTIONS = "console=ttyS0 break=top"
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
# A module that the kernel has not classified.
ALLOWED_MODULE = "nlmon"
# For apt, which makes an initramfs. Machine.slowness stretches it.
SLOW = 180
# The owner's key and its pins, where "citadel status" does not look.
OWNERS_FILES = "/opt/owner"
POLICY = (CHECKOUT / "policies/records.sql").read_text()

PORTAL_UNIT = """
[Service]
User=www-data
ExecStart=/usr/sbin/nginx -p /srv/portal -e stderr -c /etc/portal.conf

[Install]
WantedBy=multi-user.target
"""


def manual_block(first_words):
    """The commands in docs/boot.md that begin so, as they stand there."""
    text = (CHECKOUT / "docs/boot.md").read_text()
    (block,) = re.findall(rf"^```sh\n({re.escape(first_words)}.*?)^```", text, re.M | re.S)
    return block


class Host(server.Server, Portal):
    def follow(self, first_words):
        """Run a block of the manual, saying yes to apt."""
        environment = {"DEBIAN_FRONTEND": "noninteractive"}
        command = ["sh", "-ec", manual_block(first_words)]
        return self.run(command, input="y\n", env=environment, timeout=SLOW)

    def reboot(self):
        self.shut_down("reboot")
        self.start()

    def kernel(self):
        return self.run("uname -r").stdout.strip()

    def failed_units(self):
        self.state()
        return self.run("systemctl --failed --plain --no-legend | cut -d' ' -f1").stdout.split()

    def has_secure_boot(self):
        return self.read(SECURE_BOOT)[4] == 1

    def apply(self, more=""):
        self.run(f"citadel apply --key {OWNERS_FILES}/owner.key -", input=POLICY + more)

    def binding(self):
        return self.status()["monitor"]["tpm"]

    def assert_not_online(self, reason):
        """The unit gives up by itself, not by its time-out, and says why."""
        assert self.run("systemctl start citadel-online", check=False, timeout=SLOW).status == 1
        assert self.show("citadel-online", "Result") == "exit-code"
        self.await_journal(f"unconfirmed: {reason}", "wait-for-monitor")

    def copy_in(self, folder, *files):
        self.run(["mkdir", "-p", folder])
        for file in files:
            self.write(f"{folder}/{file.name}", file.read_bytes())

    def _esp(self):
        return ("-i", f"{self.disk}@@{server.PARTITION_STARTS[0]}M")

    def debians_loaders(self, folder):
        """While it is off, copy out shim, GRUB and their settings."""
        run_tool("mcopy", *self._esp(), "::EFI/debian/*", folder)
        return {file.name: file for file in folder.iterdir()}

    def put_images(self, images):
        """While it is off, leave just these files in the images' folder."""
        esp = self._esp()
        run_tool("mdeltree", *esp, f"::{FOLDER}")
        run_tool("mmd", *esp, f"::{FOLDER}")
        for name, file in images.items():
            run_tool("mcopy", *esp, file, f"::{FOLDER}/{name}")


class Owner:
    """The owner's machine, with the command as its package has it."""

    def __init__(self, folder, packages):
        self.folder, self.kernel = folder, packages["linux-image-*"]
        self.enrolment = folder / "citadel/boot/enrol"
        run_tool("dpkg-deb", "--extract", packages["citadel-boot"], folder / "package")
        self.run("keys")

    def run(self, *arguments):
        program = self.folder / "package/usr/share/citadel-boot/citadel-boot"
        subprocess.run(["env", f"XDG_CONFIG_HOME={self.folder}", program, *arguments], check=True)

    def sign(self, host, name, *options):
        """Takes only text from the host, and takes the key file out of its crypttab."""
        fstab, crypttab, image = (self.folder / each for each in ("fstab", "crypttab", name))
        fstab.write_bytes(host.read("/etc/fstab"))
        crypttab.write_bytes(host.read("/etc/crypttab").replace(b"/etc/store.key", b"none"))
        monitor = host.status()["kernel"]["monitor_key"]
        self.run(
            *("sign", self.kernel, "--monitor", monitor, "-o", image),
            *("--fstab", fstab, "--crypttab", crypttab, f"--allow=module:{ALLOWED_MODULE}"),
            *("--append", " ".join(server.KERNEL_ARGUMENTS), *options),
        )
        return image


class Remote:
    """The owner's view of one host, from another machine. It starts from the pins of the set-up."""

    def __init__(self, host, folder):
        self.host, self.key, self.evidence = host, folder / "owner.key", folder / "evidence.json"
        for name in host.run(["ls", OWNERS_FILES]).stdout.split():
            (folder / name).touch(0o600)
            (folder / name).write_bytes(host.read(f"{OWNERS_FILES}/{name}"))

    def attest(self):
        self.nonce = secrets.token_hex(32)
        self.evidence.write_text(self.host.run(["citadel", "attest", "--nonce", self.nonce]).stdout)

    def verdict(self, image, *options):
        """On the latest evidence."""
        command = [BUILD / "bin/citadel-verify", self.evidence, "--nonce", self.nonce, "--json"]
        command += ["--key", self.key, "--image", image, *options]
        result = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        verdict = json.loads(result.stdout)
        assert result.returncode == (0 if verdict["verified"] else 1)
        return verdict

    def bind(self):
        self.attest()
        order = self.key.with_name("bind.order")
        options = ("--key", self.key, "--evidence", self.evidence, "-o", order)
        run_tool(BUILD / "bin/citadel", "tpm", "bind", *options)
        self.host.run("citadel tpm --order -", input=order.read_bytes())


class Servers:
    """One machine runs at a time. Each step's disks are saved, for the tests that start there."""

    STEPS = ("installed", "hardened", "locked")

    def __init__(self, folder, packages):
        self.folder, self.packages = folder, packages
        (folder / "owner").mkdir()
        (folder / "machine").mkdir()
        self.owner = Owner(folder / "owner", packages)
        self.host = Host(folder / "machine")
        self._running = None
        self._tried = set()

    def image(self, layout):
        self.saved(layout, "hardened")
        return self.owner.folder / f"{layout}.efi"

    def saved(self, layout, step):
        folder = self.folder / f"{layout}-{step}"
        if not folder.exists():
            assert folder not in self._tried, f"an earlier test failed to make {folder.name}"
            self._tried.add(folder)
            if step == self.STEPS[0]:
                self._restore(server_disks.installed(encrypted=layout == ENCRYPTED))
                self.host.start()
            else:
                self.running(layout, self.STEPS[self.STEPS.index(step) - 1])
            self._running = None
            getattr(self, f"_make_{step}")(layout)
            self.host.state()
            # As after a power cut, which spares a boot.
            self.host.run("sync")
            server.copy_state(self.host.disk.parent, folder)
            self._running = folder
        return folder

    def running(self, layout, step):
        """A test leaves the machine as it found it, or leaves it off."""
        folder = self.saved(layout, step)
        if self._running != folder or not self.host.running:
            self._restore(folder)
            self.host.start()
            self.host.state()
            self._running = folder
        return self.host

    def off(self, layout, step):
        self._restore(self.saved(layout, step))
        return self.host

    def _restore(self, folder):
        self.host.power_off()
        self._running = None
        server.copy_state(folder, self.host.disk.parent)

    def _make_installed(self, _):
        """Citadel is installed beside Debian's kernel, and nginx serves labelled records.

        The store is bound to the TPM.
        """
        host = self.host
        assert not host.kernel().endswith("-citadel")
        assert host.failed_units() == []
        host.copy_in("/opt/packages", self.packages["citadel-ifc"], self.packages["linux-image-*"])
        host.run(f"{APT} install /opt/packages/*.deb", timeout=SLOW)
        host.reboot()
        assert host.kernel().endswith("-citadel")
        host.until("citadel status | grep -q '^monitor *waiting'")
        host.run("citadel init --needs-tpm")
        host.assert_not_online("the store was made by citadel init --needs-tpm")
        host.run("citadel tpm bind && systemctl start citadel-online")
        host.run(["mv", ".config/citadel", OWNERS_FILES])
        host.run("useradd --create-home --shell /bin/bash alice")
        host.run("mkdir /srv/records /srv/reports")
        host.run("install -d -o www-data /srv/portal")
        host.write(RECORDS, f"{SECRET},asthma\n")
        host.apply()
        host.write("/etc/portal.conf", (CHECKOUT / "demo/nginx.conf").read_text())
        host.write("/etc/systemd/system/portal.service", PORTAL_UNIT)
        host.run("citadel unit --secrecy medical portal && systemctl enable --now portal")

    def _make_hardened(self, layout):
        """It has booted the signed image, and the firmware checks nothing yet."""
        host = self.host
        host.write("citadel.efi", self.owner.sign(host, f"{layout}.efi").read_bytes())
        entry = ["--disk", "/dev/vda", "--label", "Options", "--unicode", OPTIONS]
        host.run(["efibootmgr", "--create", "--loader", f"/{FOLDER}/{WITH_OPTIONS}", *entry])
        host.follow("disk=/dev/vda")
        host.reboot()

    def _make_locked(self, _):
        """The owner's keys are enrolled, and GRUB is gone."""
        self.host.copy_in("enrol", *self.owner.enrolment.iterdir())
        self.host.follow("apt purge")
        self.host.follow("for name in db KEK PK")
        self.host.reboot()
