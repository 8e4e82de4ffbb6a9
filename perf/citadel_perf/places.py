# SPDX-License-Identifier: Apache-2.0
"""Who runs the workloads in the guest, and where. guest/bench.h repeats some of it."""

from citadel_vm.host import BUILD, CHECKOUT

USER = "www-data"  # who runs the confined programs
DATA = "/srv/data"  # the folder that they work in
RELEASED = f"{DATA}/released"  # an unlabelled folder that a release lets them write in
LINES = f"{DATA}/lines"  # another, so that controlling a workload reserves nothing for it
CANARY = "/srv/canary"  # a file that only an enforcing LSM keeps from them
HTTP_PORT = 8443  # as in nginx/
TCP_PORT = 9000
NGINX = "/usr/sbin/nginx"
PROGRAMS = BUILD / "perf"
SOURCES = CHECKOUT / "perf"


def as_user(*capabilities: str) -> list[str]:
    """What root starts a command with, for USER to run it."""
    kept = "".join(f",+{name}" for name in capabilities)
    identity = [f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    return ["setpriv", *identity, f"--inh-caps=-all{kept}", f"--ambient-caps=-all{kept}"]
