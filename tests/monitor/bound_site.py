# SPDX-License-Identifier: Apache-2.0
"""A monitor on a machine that has a TPM, with an owner who signs orders about it."""

import hashlib
import os
import time

from link_messages import ALICE, ALLOW, WRITE, Rows, pb, subject
from test_monitor_tokens import AUTH, present, token

SESSION_KEY = (
    *("--hierarchy=e", "--key-algorithm=ecc256:null:aes128cfb"),
    "--attributes=fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|restricted|decrypt",
)


def session_key_hash(tpm):
    """By tpm2-tools, and not by Citadel's code."""
    context, name = tpm.folder / "key.context", tpm.folder / "key.name"
    tpm.tool("createprimary", *SESSION_KEY, f"--key-context={context}")
    tpm.tool("readpublic", f"--object-context={context}", f"--name={name}")
    tpm.tool("flushcontext", "--transient-object")
    return name.read_bytes()[2:]


class BoundSite:
    def __init__(self, kernel, tpm):
        self.kernel = kernel
        self.now = None
        self.install(tpm)

    def install(self, tpm):
        self.tpm, self.kernel.tpm_device = tpm, tpm.device
        self.session_key = session_key_hash(tpm)
        # The monitor only repeats it.
        self.fingerprint = hashlib.sha256(self.session_key).digest()

    def evidence(self):
        return self.kernel.call(attest={"nonce": bytes(32)}).evidence

    def order(self, bind=True, key=None, **changes):
        evidence = self.evidence()
        names = ("challenge", "policy_hash", "store_version")
        fields = {name: getattr(evidence, name) for name in names}
        if bind:
            fields |= {"tpm": self.fingerprint, "session_key": self.session_key}
        return self.kernel.order(key, binding=fields | changes)

    def load(self, order):
        """What went wrong, or ""."""
        return self.kernel.call(order={"order": order}).message or self.settled().tpm_problem

    def bind(self):
        assert not (problem := self.load(self.order())), problem
        status = self.kernel.status()
        assert (status.tpm, status.unconfirmed) == (self.fingerprint, False)

    def await_status(self, condition):
        def look():
            status = self.kernel.status()
            return status if condition(status) else None

        return self.kernel.monitor.poll(look)

    def settled(self):
        return self.await_status(lambda status: not status.tpm_busy)

    def apply(self, release, wait_seconds=60):
        """The Result of a policy that lets the tag out, or does not."""
        rows = Rows().tags("a").grant(bytes(AUTH.verify_key), "a", "add")
        rows.setting("wait_seconds", str(wait_seconds))
        rows = rows.release(ALICE, "a", "anywhere") if release else rows
        return self.kernel.apply_bundle(self.kernel.bundle(rows))

    def lets_out(self, label):
        return self.kernel.verdict(subject(label), WRITE) == ALLOW

    def token(self, seconds=300):
        expires = (self.now or int(time.time())) + seconds
        return token(self.kernel, "a", expires=expires, id=os.urandom(16))

    def refusal(self, text):
        """Why the token is refused, or "" if it counts."""
        outcome = present(self.kernel, text)
        return outcome if isinstance(outcome, str) else ""

    def put(self, copy):
        for name, content in copy.items():
            (self.kernel.state / name).write_bytes(content)

    def power_cut(self, copy=None):
        """The machine comes back, on the copy of the store if there is one. Returns the status."""
        self.kernel.monitor.popen.kill()
        self.kernel.monitor.wait()
        self.tpm.between = None
        self.tpm.cut_power()
        self.put(copy or {})
        self.kernel.reboot().start()
        return self.settled()

    def is_refused(self, copy, words="older than the one that the TPM knows"):
        status = self.power_cut(copy)
        assert not status.unconfirmed or words in status.tpm_problem
        assert status.unconfirmed == (self.evidence().stage == pb.STAGE_UNCONFIRMED)
        return status.unconfirmed

    @property
    def handle(self):
        return hex(0x01800000 | int.from_bytes(self.kernel.key[:3]) & 0x3FFFFF)
