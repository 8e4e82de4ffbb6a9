# SPDX-License-Identifier: Apache-2.0
"""`citadel publish`. alice may remove `draft`, but not `medical`."""

import hashlib
import json

import pytest

TEXT = "reviewed\n"
LARGE = "".join(f"{number}\n" for number in range(1, 100_001))


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.fixture
def site(site, build_dir):
    site.run(f"""
        PATH={build_dir}/bin:$PATH && set -e
        mkdir -m 777 out inner
        printf '{TEXT}' | tee note both closed >inner/note
        : >empty && seq 100000 >large && chmod 200 closed
        citadel label --add draft note both closed empty large inner/note inner
        citadel label --add medical both
    """)
    return site


def test_the_copy_is_unlabelled_exact_and_logged(site):
    printed = site.run(f"citadel publish note out/copy --sha256 {digest(TEXT)}").stdout
    assert printed == f"{digest(TEXT)}  out/copy\n"
    assert site.run("cat out/copy note", user="bob", status=1).stdout == TEXT
    entry = json.loads(site.run("citadel log --json --kind publish -n 1", user="root").stdout)
    assert (entry["user"], entry["object"]) == ("alice", f"{site.path}/note")
    assert entry["object_label"]["secrecy"] == ["draft"]
    assert entry["text"] == f"published SHA-256 {digest(TEXT)} as out/copy"

    for source, text in (("empty", ""), ("large", LARGE), ("inner/note", TEXT)):
        copy = f"out/{source.removeprefix('inner/')}"
        assert site.json(f"citadel publish --json {source} out") == [
            {"path": source, "destination": copy, "sha256": digest(text)}
        ]
        assert site.run(["sha256sum", copy], user="bob").stdout.split()[0] == digest(text)


def test_the_log_names_a_file_in_a_secret_folder(site):
    site.run("citadel publish inner/note out")
    entry = json.loads(site.run("citadel log --json --kind publish -n 1", user="root").stdout)
    assert entry["object"] == f"{site.path}/inner/note"


def test_a_refusal_leaves_and_replaces_nothing(site):
    site.run("echo old >out/taken && ln -s absent out/link")
    for user, arguments, reason in (
        ("bob", "note out", "may not remove 'draft'"),
        ("alice", "both out", "may not remove 'medical'"),
        ("alice", "closed out", "cannot be opened"),
        ("alice", f"note out --sha256 {digest('other')}", "not the one that was meant"),
        ("alice", "note out 3>>note", "open or mapped for writing"),
        ("alice", "note out/taken", "File exists"),
        ("alice", "note out/link", "File exists"),
        ("alice", "/dev/null out", "only a regular file"),
    ):
        assert reason in site.run(f"citadel publish {arguments}", user=user, status=1).stderr
    assert site.run("ls -A out && cat out/taken").stdout == "link\ntaken\nold\n"
    site.run("citadel publish note out")


def test_a_full_disk_leaves_nothing(site):
    site.run("mount -t tmpfs -o size=64k,mode=777 none out", user="root")
    try:
        assert "cannot be written" in site.run("citadel publish large out", status=1).stderr
        site.run("citadel publish note out")
        assert site.run("ls -A out").stdout == "note\n"
    finally:
        site.run("umount out", user="root")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "FILE"),
        (["a"], "one FILE and one DEST"),
        (["a", "b", "c"], "one FILE and one DEST"),
        (["a", "b", "--sha256", "abc"], "--sha256"),
    ],
)
def test_wrong_usage(citadel, arguments, message):
    assert message in citadel("publish", *arguments, status=2).stderr
