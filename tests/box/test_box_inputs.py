# SPDX-License-Identifier: Apache-2.0
"""The options that say what goes into a box."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

GOOD = ("--in", ".:project")


@pytest.fixture(scope="module")
def user(module_person):
    module_person.write(
        {
            "src/file": "",
            "new\nline": "",
            "typo.sql": "-- rows\r\n\r\nINSERT INTO nowhere VALUES (1);\r\n",
            "paths.sql": "INSERT INTO paths (path, tag) VALUES ('/srv', 'project');",
            "wide.sql": "-- rows".encode("utf-16"),
        }
    )
    os.mkfifo(module_person.project / "pipe")
    (module_person.project / "home").symlink_to(module_person.home)
    return module_person


def refusal(user, *options, **settings):
    """What a run says, which must leave no box behind."""
    run = user.box("run", "refused", *options, "--", "true", check=False, **settings)
    assert (run.status, run.stdout) == (125, "")
    assert not (user.boxes / "refused").exists()
    return run.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--in", "."], "--in takes PATH:TAG"),
        (["--in", ".:"], "--in takes PATH:TAG"),
        (["--in", ".:a=b"], "--in takes PATH:TAG"),
        (["--in", "missing:project"], "--in missing: No such file"),
        (["--in", "pipe:project"], "neither a file nor a folder"),
        (["--in", "new\nline:project"], "name the folder above it"),
        (["--in=~:project"], "all your home folder"),
        (["--in", "home:project"], "all your home folder"),
        (["--in", "/:project"], "all your home folder"),
        (["--in", "../.local:project"], "boxes must not see"),
        (["--in", "/etc/hosts:project"], "a box has /etc already"),
        (["--in", "/tmp:project"], "a box has /tmp already"),
        (["--in", ".:a", "--in", ".:b"], "give --secrecy a --secrecy b"),
        ([*GOOD, "--ro", "src"], "would show it without its tags"),
        (["--in", "src:project", "--ro", "."], "would show it without its tags"),
        (["--ro", "missing"], "--ro missing: No such file"),
        (["--ro", "/usr/missing"], "--ro /usr/missing: No such file"),
        (["--ro", ".."], "all your home folder"),
        (["--policy", "missing"], "--policy missing: No such file"),
        (["--policy", "src"], "--policy src: Is a directory"),
        (["--policy", "wide.sql"], "save it as UTF-8"),
        (["--policy", "typo.sql"], "typo.sql:3: "),
        ([*GOOD, "--policy", "paths.sql"], "a box takes no paths row"),
        ([*GOOD, "--allow", "example.com"], "--allow takes TAG=DESTINATION"),
        ([*GOOD, "--allow", "project=nonsense"], "--allow 'project=nonsense': "),
        ([*GOOD, "--allow", "projet=host:example.com"], "--allow 'projet=host:example.com': "),
        ([*GOOD, "--secrecy", "projet"], "the box has no tag 'projet'"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_bad_option_is_named_and_makes_no_box(user, options, complaint):
    assert complaint in refusal(user, *options)


def test_a_home_folder_that_a_box_could_read_is_refused(user):
    state = str(user.home / ".local/state")
    complaint = refusal(user, *GOOD, env={"HOME": "/usr/share", "XDG_STATE_HOME": state})
    assert "your home folder, /usr/share, is in /usr" in complaint


def test_a_home_folder_that_a_box_cannot_have_is_guarded_all_the_same(user):
    home = user.project / "a:b"
    home.mkdir()
    variables = {"HOME": str(home), "XDG_STATE_HOME": str(user.home / ".local/state")}
    assert "all your home folder" in refusal(user, "--ro", str(home), env=variables)


@pytest.fixture(scope="module")
def elsewhere(user):
    """Inputs outside the home folder, in a box whose policy was saved on Windows."""
    folders = [
        Path(tempfile.mkdtemp(prefix="citadel-test-", dir=top)) for top in ("/tmp", "/var/tmp")
    ]
    folders.append(Path(tempfile.mkdtemp(prefix="citadel-test-", dir=user.home.parent)))
    for folder in folders:
        (folder / "file").write_text("old\n")
        for path in (folder, folder / "file"):
            os.chown(path, user.account.pw_uid, user.account.pw_gid)
    rows = (
        "\ufeff-- rows\r\nINSERT INTO releases (who, tag, destination)\r\n"
        "VALUES ('anyone', 'project', 'host:git.example.com:22')\r\n"
    )
    user.write({"windows.sql": rows, "it's a:name": "odd\n"})
    inputs = [f"--in={folder}:project" for folder in folders]
    inputs += ["--in=it's a:name:project", "--in=src:other"]
    user.sh("true", *inputs, "--policy", "windows.sql")
    yield folders
    for folder in folders:
        shutil.rmtree(folder)


@pytest.mark.slow
def test_inputs_outside_the_home_folder_last_and_are_published(user, elsewhere):
    files = " ".join(f"{folder}/file" for folder in elsewhere)
    user.sh(f'set -e; for f in {files} it*; do echo new >>"$f"; done')
    user.box("publish", "shop", *elsewhere, ".")
    assert {(folder / "file").read_text() for folder in elsewhere} == {"old\nnew\n"}
    assert user.read("it's a:name") == "odd\nnew\n"


@pytest.mark.slow
@pytest.mark.usefixtures("elsewhere")
def test_a_policy_with_a_byte_order_mark_and_crlf_is_in_force(user):
    assert "git.example.com" in user.box("flows", "shop").stdout


@pytest.mark.slow
@pytest.mark.usefixtures("elsewhere")
def test_a_tree_with_another_tag_is_apart_and_diff_names_it(user):
    assert user.sh("ls src", check=False).stdout == ""
    user.sh("echo new >src/file", "--secrecy", "other")
    assert "not covered: src, which takes --tag other\n" in user.box("diff", "shop").stderr
    assert "+new\n" in user.box("diff", "shop", "--tag", "other").stdout


@pytest.mark.slow
def test_a_bad_option_or_a_missing_input_leaves_a_box_as_it_was(user, elsewhere):
    user.sh(f"echo work >{elsewhere[0]}/work")
    settings = (user.boxes / "shop/box.json").read_bytes()
    assert user.sh("true", "--in", "src:typo", "--allow", "typo", check=False).status == 125
    away = elsewhere[0].rename(f"{elsewhere[0]}-away")
    run = user.sh("true", check=False)
    away.rename(elsewhere[0])
    assert f"--in {elsewhere[0]} is gone" in run.stderr
    assert (user.boxes / "shop/box.json").read_bytes() == settings
    assert user.sh(f"cat {elsewhere[0]}/work").stdout == "work\n"
