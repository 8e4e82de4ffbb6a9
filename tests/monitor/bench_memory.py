# SPDX-License-Identifier: Apache-2.0
"""The monitor's peak memory at its limits, on the host. Run it by "make bench-memory".

An enclave's size limits its address space, so that is what is measured, and what --limit limits.
"""

import argparse
import os
import resource
import tempfile
from pathlib import Path

from gramine_host import GramineHost
from kernel_end import Kernel
from link_messages import ALICE, MAKER, Rows, pb, subject

# As in common/rows/limits.h. Each is confirmed by the monitor's refusal of one more.
ROWS, FILES, BUNDLE = 500_000, 1 << 18, 64 << 20
TAGS, LABELS, SECRETS, KEYS, SUBMISSIONS = 1 << 20, 1 << 19, 256, 128, 1 << 14
# These are not.
SPENT_TOKENS, TOKEN_NUMBERS, APPROVALS = 1 << 18, 1 << 20, 64


def ok(result):
    assert result.code == pb.CODE_OK, result.message


def at_limit(result):
    assert result.code == pb.CODE_LIMIT, result


def base():
    return (
        Rows()
        .tags("a", "b")
        .family("c/*")
        .add("reviews", who={"kind": pb.WHO_KIND_ANYONE}, tag="a", approvals="1")
    )


def tags(rows, number, version):
    rows.add("tags", name=f"{version}{number:0113}", kind="secrecy")


def programs(rows, number, version):
    rows.grant(number, "a", "add", program=f"/{version}{number % FILES:0103}")


def sites(rows, number, version):
    rows.release(number, "a", f"https://{version}{number:054}.{number:040}.test/")


# The kinds of row that are kept in the most places.
SHAPES = {"tags": tags, "programs": programs, "sites": sites}
# The length of each tag's name, and the number of tags in each label.
FILLINGS = {"full": (40, 9), "longest": (120, 64)}


def largest(kernel, shape, version):
    """A bundle with the most rows, which is within a tenth of the largest size."""
    rows = base()
    for number in range(ROWS - rows.line):
        shape(rows, number, version)
    bundle = kernel.bundle(rows)
    assert BUNDLE * 0.9 < len(bundle) <= BUNDLE, len(bundle)
    return bundle


def apply(kernel, bundle):
    """As Kernel.apply_bundle(), but it reports many files in each frame, with long handles."""
    kernel.upload(bundle)
    reply, result = kernel.step()
    fields = {"action": pb.ACTION_APPLY, "step": pb.STEP_RESOLVED, "admin": True, "handle": 1}
    for start in range(0, FILES if reply.HasField("instruction") else 0, 256):
        relays = [
            pb.Relay(
                caller=subject(uid=0),
                index=index,
                resolved={
                    "file": {"inode": index + 1, "handle": os.urandom(96)},
                    "digest": bytes(32),
                },
                **fields,
            )
            for index in range(start, start + 256)
        ]
        for reply in kernel.exchange("relay", *relays):
            if (result := pb.Result.FromString(reply.body)).code:
                return result
    return result


def fill_vault(kernel):
    for number in range(SECRETS):
        ok(kernel.set_secret(f"s{number:063}", b"x" * 8192))
    for number in range(KEYS):
        ok(kernel.set_key(f"k{number:063}", "p256"))
    at_limit(kernel.set_secret("more", b"x"))
    at_limit(kernel.set_key("more", "p256"))


def insert(table, count, columns, start=1):
    numbers = f"SELECT {start} UNION ALL SELECT i + 1 FROM n WHERE i < {count}"
    return f"WITH RECURSIVE n(i) AS ({numbers}) INSERT INTO {table} SELECT {columns} FROM n;"


def fill_tables(kernel, filler, name_size, label_tags):
    """Brings all that users can add to its limit, and half of the tags are theirs."""
    kernel.apply(base())
    label = kernel.label("a")
    name, approver = f"printf('c/%0{name_size - 2}d', i)", subject(groups=range(8))
    script = [
        insert("tags", TAGS, f"2 * i, {name}", start=4),
        insert("members", TAGS // 2, f"2 * i, {ALICE}, {name}", start=4),
        insert("labels", LABELS, f"randomblob(16), randomblob({4 * label_tags}), 0", start=2),
        f"UPDATE makers SET labels = {LABELS};",
        insert("standings", TOKEN_NUMBERS, "i, randomblob(32), i"),
        insert("spent", SPENT_TOKENS, "1 << 40, randomblob(16)"),
        insert(
            "submissions",
            SUBMISSIONS,
            f"i, randomblob(16), i, x'{label.hex()}', randomblob(32), 0, 1 << 40, 0, 0",
        ),
        insert(
            "approvals", APPROVALS, f"id, i, x'{approver.SerializeToString().hex()}', 0"
        ).replace("FROM n;", "FROM submissions, n;"),
    ]
    kernel.plant(filler, "".join(script))
    at_limit(kernel.create("c/more"))
    at_limit(kernel.change(subject(uid=MAKER), add=["b"])[1])
    frozen = {"digest": bytes(32), "head": b"CITADELF\1".ljust(56, b"\0")}
    fields = {"caller": subject(uid=MAKER), "object": label, "resolved": frozen}
    at_limit(kernel.relay(pb.ACTION_EXAMINE, {"submit": {}}, **fields)[1])


def peak_mib(kernel):
    """The reply to a renewal comes after any snapshot that was due."""
    kernel.renew()
    assert "memory" not in kernel.monitor.log(), kernel.monitor.log()
    status = Path(f"/proc/{kernel.monitor.popen.pid}/status").read_text()
    return int(status.split("VmPeak:")[1].split()[0]) >> 10


def replace_largest(kernel, shape):
    """The peak while one such policy replaces another, or while a monitor starts with it."""
    for version in "xy":
        ok(apply(kernel, largest(kernel, shape, version)))
    return max(peak_mib(kernel), peak_mib(kernel.restart()))


def limit_memory(kernel, mib):
    launch = kernel.launch

    def launch_limited():
        process = launch()
        resource.prlimit(process.popen.pid, resource.RLIMIT_AS, (mib << 20, mib << 20))
        return process

    kernel.launch = launch_limited
    return kernel


def measure(kernel, build, case):
    fill_vault(kernel.start())
    if case in SHAPES:
        return replace_largest(kernel, SHAPES[case])
    if case == "small":
        kernel.apply(base().tags(*(f"t{number}" for number in range(5000))))
        return peak_mib(kernel)
    fill_tables(kernel, build / "tests/filling-monitor", *FILLINGS[case])
    return replace_largest(kernel, programs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--case", action="append", choices=(cases := ["small", *SHAPES, *FILLINGS]))
    parser.add_argument("--limit", type=int, metavar="MIB")
    parser.add_argument("--gramine", action="store_true", help="for the cases with no named files")
    arguments = parser.parse_args()
    build = arguments.build.absolute()
    for case in arguments.case or cases:
        with tempfile.TemporaryDirectory(dir=build) as folder:
            kernel = Kernel(build / "bin/citadel-monitor", Path(folder, "state"))
            if arguments.gramine:
                GramineHost(build, Path(folder, "gramine")).host(kernel)
            if arguments.limit:
                limit_memory(kernel, arguments.limit)
            try:
                print(f"{case}: {measure(kernel, build, case)} MiB", flush=True)
                said = (line for one in kernel.processes for line in one.log().splitlines())
                for line in {line for line in said if "cannot" in line}:
                    print("   ", line)
            finally:
                kernel.close()


if __name__ == "__main__":
    main()
