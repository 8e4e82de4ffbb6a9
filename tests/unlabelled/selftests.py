# SPDX-License-Identifier: Apache-2.0
"""Builds the kernel's own selftests in the cache, and reads what they print."""

import fcntl
import os
import re
import shutil
import subprocess

from citadel_vm.host import cache_folder, cpu_count
from citadel_vm.kernel import digest
from citadel_vm.kernel_tree import Tree

LOAD_ADDRESS = [
    f"load_address.{kind}{alignment}"
    for kind in ("", "static.")
    for alignment in ("0x1000", "0x200000", "0x1000000")
]
PIDFD = ["test", "fdinfo_test", "open_test", "poll_test", "wait", "getfd_test", "setns_test"]

# Left out: mq_perf_tests, a benchmark of ten million rounds, and memfd's tests on FUSE and
# hugetlbfs, for which the guest lacks fusermount and huge pages.
PROGRAMS = {
    "splice": ["default_file_splice_read.sh", "short_splice_read.sh"],
    "memfd": ["memfd_test"],
    "mqueue": ["mq_open_tests"],
    "ipc": ["msgque"],
    "pidfd": [f"pidfd_{name}" for name in PIDFD],
    "exec": [
        *("binfmt_script.py", "execveat", "non-regular", "null-argv", "recursion-depth"),
        *LOAD_ADDRESS,
    ],
    "net/af_unix": ["diag_uid", "msg_oob", "scm_pidfd", "scm_rights", "unix_connect"],
}
# What those programs use. The ones that the source has ready are copied, and the rest made.
SUPPORT = {
    "splice": ["default_file_splice_read", "splice_read"],
    "exec": ["Makefile", "execveat.symlink", "execveat.denatured", "script", "subdir"],
}
ARGUMENTS = {"pidfd_poll_test": ["100"]}  # rounds


def _make(folder, *arguments):
    command = ["make", "--silent", f"-j{cpu_count()}", "-C", folder, *arguments]
    environment = {"PATH": os.environ["PATH"]}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def _build_suite(source, output, names, headers):
    output.mkdir(parents=True, exist_ok=True)
    ready = [name for name in names if (source / name).exists()]
    for name in ready:
        shutil.copy(source / name, output)
    targets = [output / name for name in names if name not in ready]
    _make(source, f"OUTPUT={output}", f"KHDR_INCLUDES=-isystem {headers}", *targets)


def build():
    """The folder of the built suites. It goes when the tree is unpacked from another tarball."""
    tree = Tree(cache_folder() / "kernel")
    folder = tree.folder / "selftests"
    suites, stamp = folder / "suites", folder / f"built-{digest(PROGRAMS, SUPPORT)}"
    with (cache_folder() / "selftests.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists():
            # The host's headers are older than the tests.
            _make(tree.source, f"O={folder}/headers", "headers")
            for suite, names in PROGRAMS.items():
                _build_suite(
                    tree.source / "tools/testing/selftests" / suite,
                    suites / suite,
                    names + SUPPORT.get(suite, []),
                    folder / "headers/usr/include",
                )
            stamp.touch()
    return suites


def verdicts(output):
    """Each case's result, in order: TAP's, or that of the older tests that have their own."""
    lines = re.findall(r"^(?:(not ok|ok|FAIL)\b(.*)|.*\s(PASS|FAIL)$)", output, re.MULTILINE)
    return [
        "skip" if "# SKIP" in rest else "pass" if (first or last) in ("ok", "PASS") else "fail"
        for first, rest, last in lines
    ]
