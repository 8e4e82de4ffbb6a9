# SPDX-License-Identifier: Apache-2.0
"""Has a release write a file of each kind, for test_cli_release.py to open in today's code.

release-0.1.0.tar.xz was made from a built checkout of commit c514bcb, named RELEASE here:

    PYTHONPATH=tests/monitor:tests/verify:RELEASE/verify \\
        python tests/cli/release_files.py RELEASE tests/cli/release-0.1.0.tar.xz

Keep it as it is: a later release gets an archive of its own. Its keys protect nothing.
"""

import json
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from kernel_end import Kernel
from link_messages import ALICE, WRITE, accept, pb, refusal, subject
from nacl.signing import SigningKey
from test_monitor_tokens import present
from verifying import OTHER, WAITING, Bench

KEY = ("--key", "keys/owner.key")
# A row in each table that the release had, and a named file of each kind.
POLICY = """
INSERT INTO tags (name, kind) VALUES ('a', 'secrecy'), ('b', 'secrecy'), ('c/*', 'secrecy'),
    ('vetted', 'integrity');
INSERT INTO paths (path, tag) VALUES ('/srv/records', 'a');
INSERT INTO grants (who, tag, privilege)
    VALUES ('user:1000', 'a', 'add'), ('user:1000', 'b', 'add'),
    ('user:1000', 'vetted', 'add'), ('user:1000', 'c/*', 'create'), ('key:{signer}', 'c/*', 'add');
INSERT INTO releases (who, program, tag, destination)
    VALUES ('user:1000', '/usr/bin/send', 'a', 'connect:10.0.0.0/8:443');
INSERT INTO releases (who, tag, destination) VALUES ('user:1000', 'a', 'directory:/srv/out'),
    ('user:1000', 'a', 'connect:/run/report.socket'), ('key:{signer}', 'c/*', 'accept:1');
INSERT INTO endorsements (who, tag, source) VALUES ('user:1000', 'vetted', 'accept:1');
INSERT INTO conflicts (tag, other) VALUES ('a', 'b');
INSERT INTO settings (name, value) VALUES ('lease_seconds', 77);
"""
NEXT_ROW = "INSERT INTO releases (who, tag, destination) VALUES ('user:1000', 'a', 'accept:2');"
FILLER = "".join(
    f"INSERT INTO tags (name, because) VALUES ('f{n}', '{'x' * 1000}');" for n in range(28)
)


def key_in(path):
    return bytes.fromhex(path.read_text().split()[2])


def export_log(kernel, path):
    kernel.flush_log()
    end = kernel.call(log={}).log
    header = b"CITADELX\1\0\0\0" + end.signer + struct.pack("<I", len(end.head)) + end.head
    path.write_bytes(header + (kernel.state / "log").read_bytes())


def write_store(kernel, citadel, folder):
    """Returns what the test should find."""

    def sign(name, text):
        (folder / f"{name}.sql").write_text(text)
        citadel("sign", *KEY, f"{name}.sql")
        return (folder / f"{name}.bundle").read_bytes()

    kernel.start_waiting()
    citadel("init", "--state", "state", *KEY)
    kernel.owner = SigningKey(key_in(folder / "keys/owner.key"))
    kernel.resume()
    policy = POLICY.format(signer=citadel("token", "--public-key", "--key", "keys/token.key"))
    # Until the journal has been compacted, so that there is a snapshot.
    while not any(path.stat().st_size for path in kernel.state.glob("snapshot.*")):
        assert not kernel.apply_bundle(sign("policy", policy + FILLER)).code
    assert not kernel.apply_bundle(sign("policy", policy)).code
    sign("next", policy + NEXT_ROW)
    assert not kernel.create("c/x").code
    labels = {tag: kernel.change(subject(), add=[tag])[0].label for tag in ("a", "c/x", "vetted")}

    for name in ("spent", "fresh"):
        token = citadel("token", "--key", "keys/token.key", "--monitor", kernel.key.hex(), "c/x")
        (folder / f"{name}.token").write_text(token)
    token_number = present(kernel, (folder / "spent.token").read_text())
    details = refusal(subject(labels["a"], ALICE), WRITE, b"", accept(2))
    kernel.report(pb.Event(kind=pb.EVENT_KIND_REFUSAL, details=details, count=1))
    export_log(kernel, folder / "export")
    citadel("log", *KEY, "--from=export", "--verify")
    return {
        "time": int(time.time()),
        "labels": {tag: label.hex() for tag, label in labels.items()},
        "named_files": sorted(kernel.named_files),
        "token_number": token_number,
        "store_version": kernel.status().store_version,
        "log": citadel("log", *KEY, "--from=export", "--json").splitlines(),
    }


def write_pins(kernel, folder, store_version):
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), SimpleNamespace(readouterr=lambda: ("", "")))
        running = {"key": kernel.key.hex(), "owner_key": bytes(kernel.owner.verify_key).hex()}
        for evidence in (
            bench.evidence(state="new", key=OTHER, **WAITING),
            bench.evidence(store_version=store_version, **running),
        ):
            bench.verify("--key", folder / "keys/owner.key", evidence=evidence).passes()


def main(release, archive):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def citadel(*arguments):
            command = [release / "build/bin/citadel", *arguments]
            return subprocess.check_output(command, cwd=folder, text=True).strip()

        with closing(Kernel(release / "build/bin/citadel-monitor", folder / "state")) as kernel:
            expected = write_store(kernel, citadel, folder)
        write_pins(kernel, folder, expected["store_version"])
        (folder / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(archive, "w:xz") as files:
            for path in sorted(folder.iterdir()):
                files.add(path, path.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
