# SPDX-License-Identifier: Apache-2.0
"""Wrong usage, malformed files, and the ways to start the command."""

import json
import os
import random
import re
import subprocess
import sys

import pytest
from verifying import NONCE, OTHER

ENCLAVE = f"--mrenclave {OTHER}"
EVIDENCE = f"e --nonce {NONCE}"
COMPLETE = f"{EVIDENCE} {ENCLAVE} --collateral c"
RAW = f"--quote q --report-data {OTHER * 2} {ENCLAVE} --collateral c"


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("", "EVIDENCE"),
        (f"e {ENCLAVE} --collateral c", "--nonce"),
        (f"{EVIDENCE} --collateral c", "--mrenclave"),
        (f"{EVIDENCE} {ENCLAVE}", "--pccs"),
        (f"{EVIDENCE} {ENCLAVE} --pccs file:///c", "URL"),
        (f"{EVIDENCE} {ENCLAVE} --pccs=", "URL"),
        (f"{COMPLETE} --pccs http://127.0.0.1", "either"),
        (f"{COMPLETE} --nonce {'0' * 64}", "zeros"),
        (f"{COMPLETE} --nonce abcd", "64 hex digits"),
        (f"{COMPLETE} --mrsigner {OTHER} --product 0", "--min-svn"),
        (f"{COMPLETE} --mrsigner {OTHER} --min-svn 0", "--product"),
        (f"{COMPLETE} --product 65536", "65535"),
        (f"{COMPLETE} --min-store-version=-1", "number"),
        (f"{COMPLETE} --min-tcb-evaluation {2**32}", "4294967295"),
        (f"{COMPLETE} --early-collateral", "needs --pccs"),
        (f"{EVIDENCE} --image i --early-collateral", "--mrenclave"),
        (f"{EVIDENCE} --image i --min-tcb-evaluation 0", "--mrenclave"),
        (f"{COMPLETE} --allow-status Revoked", "never"),
        (f"{COMPLETE} --allow-status Fine", "OutOfDate"),
        (f"{COMPLETE} --allow-debug", "--allow-debug"),
        (f"{COMPLETE} --at yesterday", "Unix seconds"),
        (f"{COMPLETE} --at 1969-01-01", "Unix seconds"),
        (f"{COMPLETE} --at {'9' * 30}", "Unix seconds"),
        (f"{COMPLETE} --key=", "name a file"),
        (f"{COMPLETE} --new-nonce", "by itself"),
        (f"{COMPLETE} --report-data {OTHER * 2}", "together"),
        (f"{RAW} e", "either"),
        (f"{RAW} --report-data {OTHER}", "128 hex digits"),
        (f"{RAW} --policy-hash {OTHER}", "--policy-hash"),
        (f"{RAW} --min-store-version 0", "--min-store-version"),
    ],
    ids=lambda text: text[-24:],
)
def test_wrong_usage(bench, line, word):
    run = bench.command(*line.split())
    assert (run.status, run.stdout) == (2, "")
    assert word in run.stderr


def test_new_nonce(bench):
    first, second = (bench.command("--new-nonce").passes().stdout for _ in range(2))
    assert re.fullmatch("[0-9a-f]{64}\n", first)
    assert first != second


def test_help_and_version(bench, checkout):
    assert "example:" in bench.command("--help").passes().stdout
    version = re.search(r"^VERSION := (.*)$", (checkout / "mk/c.mk").read_text(), re.M)[1]
    assert bench.command("--version").passes().stdout == f"citadel-verify {version}\n"


def test_as_a_module(bench, checkout):
    flags = [bench.write(), "--nonce", NONCE, *bench.platform.arguments(bench.folder)]
    command = [sys.executable, "-m", "citadel_verify", *flags, "--owner"]
    environment = os.environ | {"PYTHONPATH": str(checkout / "verify")}

    def run(owner, stdout=subprocess.PIPE):
        return subprocess.run(
            [*command, owner], env=environment, stdout=stdout, stderr=subprocess.PIPE, check=False
        )

    owner = bench.evidence()["owner_key"]
    assert (run(owner).returncode, run(OTHER).returncode) == (0, 1)
    with open("/dev/full", "w") as full:
        unheard = run(owner, full)
    assert (unheard.returncode, len(unheard.stderr.splitlines())) == (1, 1)


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b"{", b"\xff", b"[" * 100_000, b'{"format": 1, "format": 1}', b"9" * 5000],
    ids=lambda content: repr(content[:8]),
)
def test_evidence_that_is_no_object(bench, content):
    bench.verify(evidence=content).refuses("evidence", "evidence.json")


def test_the_size_of_evidence(bench):
    content = json.dumps(bench.evidence()).encode().ljust(1 << 20)
    bench.verify(evidence=content).passes()
    bench.verify(evidence=content + b" ").refuses("evidence", "1 MiB")


@pytest.mark.parametrize(
    "name",
    [
        "format",
        "host",
        "state",
        "nonce",
        "key",
        "owner_key",
        "policy_hash",
        "store_version",
        "quote",
    ],
)
def test_a_malformed_member(bench, name):
    evidence = bench.evidence()
    for value in (True, 1.0, -1, 2**64, "", "abc", "zz" * 32, "a1 " * 32, [], {}):
        bench.verify(evidence=evidence | {name: value}).refuses("evidence", name)
    del evidence[name]
    bench.verify(evidence=evidence).refuses("evidence", name)


def test_a_later_format(bench):
    bench.verify(evidence=bench.evidence(format=3)).refuses("evidence", "cannot read")


def test_a_waiting_monitor_with_a_store(bench):
    bench.verify(evidence=bench.evidence(state="new")).refuses("evidence", "waiting")


def test_other_members_are_ignored(bench):
    bench.verify(evidence=bench.evidence(wrapped_keys=7, later={"a": []})).passes()


@pytest.mark.parametrize(("flag", "check"), [("--collateral", "collateral"), ("--root-ca", "root")])
def test_unreadable_files(bench, flag, check):
    for path in (bench.folder / "a\nb\x1b", bench.folder, bench.evidence_file):
        run = bench.verify(flag, path)
        run.refuses(check)
        assert "\x1b" not in run.stderr


def test_malformed_collateral(bench):
    members = bench.platform.collateral()
    path = bench.folder / "changed.json"
    for name in members.keys() - {"pck_crl_issuer_chain"}:  # that chain is taken from the quote
        for value in (None, 1, "", "00", "{}", "\ud800", members[name][:40]):
            path.write_text(json.dumps(members | {name: value}))
            run = bench.verify("--collateral", path)
            assert (run.status, len(run.stderr.splitlines())) == (1, 1)
            assert "internal error" not in run.stderr


def test_cut_and_damaged_quotes(bench):
    quote, path = bench.platform.quote(bytes(64)), bench.folder / "quote"
    flags = ["--quote", path, "--report-data", "00" * 64, *bench.platform.arguments(bench.folder)]
    for size in range(0, len(quote), 97):
        path.write_bytes(quote[:size])
        bench.command(*flags).refuses("quote", "cut short")
    chance = random.Random(1)
    for offset in range(0, len(quote), 11):
        damaged = bytearray(quote)
        damaged[offset] ^= 1 << chance.randrange(8)
        path.write_bytes(damaged)
        run = bench.command(*flags)
        assert (run.status, len(run.stderr.splitlines())) == (1, 1), offset
        assert "internal error" not in run.stderr
