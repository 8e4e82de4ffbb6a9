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


@pytest.mark.slow
def test_a_tree_leaves_whole_or_not_at_all(site):
    site.run("""
        mkdir -p tree/deep tree/void && (cd tree && seq -f %03g 130 | xargs touch)
        echo one >tree/deep/one && echo public >tree/public
        citadel label -r --add draft tree/deep && citadel label --add draft tree/001 tree/130
        cp -r out linked && touch linked/a && ln -s ../note linked/z
        cp -r out mixed && touch mixed/a mixed/z && citadel label --add medical mixed/z
    """)
    for user, arguments, reason in (
        ("bob", "tree out", "'draft'"),
        ("alice", "linked out", "linked/z is a symbolic link"),
        ("alice", "mixed out --receipt out/receipt", "may not remove 'medical'"),
        ("alice", "records out", "may not remove 'medical'"),
        ("alice", "tree/void out", "has no file in it"),
        ("alice", f"tree out --sha256 {digest('')}", "is for one file"),
    ):
        assert reason in site.run(f"citadel publish {arguments}", user=user, status=1).stderr
    site.run("citadel run -- citadel publish tree out", status=1)
    assert site.run("ls -A out").stdout == ""

    printed = site.run("citadel publish tree out --receipt out/receipt").stdout
    assert printed.endswith(
        digest("one\n") + "  out/tree/deep/one\n" + digest("public\n") + "  out/tree/public\n"
    )
    assert site.run("sha256sum -c", user="bob", input=printed).stdout.count(": OK\n") == 132
    assert site.run("citadel receipt out/receipt", user="bob").stdout.count(" matches ") == 132
    logged = site.run("citadel log --json --kind publish -n 2", user="root").stdout.splitlines()
    assert json.loads(logged[0])["object"] == f"{site.path}/tree/deep/one"
    assert "File exists" in site.run("citadel publish tree out", status=1).stderr


@pytest.mark.slow
def test_files_in_an_overlay(site, build_dir):
    """The overlay has yet to find any but `late`, which gets its label in the layer afterwards."""
    site.use_programs(build_dir)
    site.run("""
        mkdir -p upper/tree work top lower && mv note both lower
        echo above | tee upper/new upper/late upper/tree/leaf >upper/sent
        citadel label --add draft upper/new upper/tree/leaf upper/sent
    """)
    site.apply("INSERT INTO reviews (tag, who, approvals) VALUES ('draft', 'user:bob', 1);")
    layers = "lowerdir=lower,upperdir=upper,workdir=work"
    site.run(f"mount -t overlay -o {layers} none top", user="root")
    try:
        for name, text in ("note", TEXT), ("new", "above\n"):
            site.run(f"cat top/{name}", user="bob", status=1)
            refusal = site.run(f"citadel publish top/{name} out", user="bob", status=1).stderr
            assert "'draft'" in refusal
            site.run(f"citadel publish top/{name} out --sha256 {digest(text)}")
            assert site.run(f"cat out/{name}", user="bob").stdout == text
        site.run("citadel publish top/tree out")
        assert site.run("cat out/tree/leaf", user="bob").stdout == "above\n"
        assert site.json("citadel submit --json top/sent")["tags"][0]["tag"] == "draft"
        site.run("stat top/late && citadel label --add medical upper/late")
        for name in "both", "late":
            refusal = site.run(f"citadel publish top/{name} out", status=1).stderr
            assert "may not remove 'medical'" in refusal
    finally:
        site.run("umount top", user="root")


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
