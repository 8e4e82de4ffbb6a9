# SPDX-License-Identifier: Apache-2.0
"""How the host's files, and its later changes to them, get into a box.

The tests share a box, and each has a folder of its own in the project.
"""

import os
import pty
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from boxes import TIMEOUT

pytestmark = pytest.mark.slow

INPUTS = (
    *("--in", ".:project", "--in", ".env:production"),
    *("--in", "deploy/live/keys:production", "--in", "vault:production"),
)
BOTH = ("--secrecy", "project", "--secrecy", "production")
ODD_NAMES = ["new\nline", "\x1b[31mred", "caf\udce9", "-rf", "n" * 255, " *?'\"\\ "]


@pytest.fixture(scope="module")
def user(module_person):
    module_person.write({".env": "KEY=1\n", "deploy/live/keys": "KEY=2\n", "vault/a": "KEY=3\n"})
    module_person.sh("true", *INPUTS)
    return module_person


def said_of(path, result):
    """The warning about that path, or nothing."""
    start = f"citadel: warning: {path} "
    lines = result.stderr.splitlines()
    return "".join(line.removeprefix(start) for line in lines if line.startswith(start))


def contents(folder):
    """A script that prints NAME:LINE for all that it can read there."""
    return f"cd {folder} && grep -rs '' | LC_ALL=C sort"


def test_each_side_keeps_its_own_changes_and_conflicts_are_named(user):
    on_host = {"changed", "box-removed", "box-emptied", "box-changed", "same", "gone/deep/file"}
    removed = {"removed", "removed-box-changed", "removed-folder/file"}
    user.write({f"table/{name}": "old\n" for name in (*on_host, *removed, "only-box", "touched")})
    user.sh(
        "cd table; rm -r box-removed gone; : >box-emptied; echo host >same; touch changed removed;"
        " for f in box-changed removed-box-changed only-box touched; do echo box >$f; done"
    )
    user.write({f"table/{name}": "host\n" for name in (*on_host, "added")})
    table = user.project / "table"
    (table / "touched").touch()
    for name in removed:
        (table / name).unlink()
    (table / "removed-folder").rmdir()

    run = user.sh(contents("table") + "; test ! -e removed-folder")
    assert dict(line.split(":") for line in run.stdout.split()) == {
        **dict.fromkeys(("added", "changed", "box-removed", "box-emptied", "same"), "host"),
        **dict.fromkeys(("box-changed", "removed-box-changed", "only-box", "touched"), "box"),
        "gone/deep/file": "host",
    }
    for name in ("box-removed", "box-emptied", "gone/deep/file"):
        assert "replaces what the box removed" in said_of(f"table/{name}", run)
    assert "keeps its own version" in said_of("table/box-changed", run)
    assert "changed in the box, which keeps it" in said_of("table/removed-box-changed", run)
    assert run.stderr.count("warning: table/") == 5

    assert "keeps its own version" in said_of("table/box-changed", user.sh("rm table/box-changed"))
    assert user.sh("cat table/box-changed").stdout == "host\n"


def test_a_copy_has_the_modes_times_links_and_names_of_the_original(user):
    user.write({f"kinds/{name}": name for name in ("program", "private", "shut/in", *ODD_NAMES)})
    kinds = user.project / "kinds"
    (kinds / "empty").mkdir(0o750)
    (kinds / "nothing").touch()
    (kinds / "link").symlink_to("program")
    (kinds / "dangling").symlink_to("/no/such/caf\udce9")
    (kinds / "hard").hardlink_to(kinds / "private")
    for name, mode in {"program": 0o751, "private": 0o400, "shut": 0o555}.items():
        (kinds / name).chmod(mode)
    os.utime(kinds / "program", ns=(0, 1_234_567_890_123_456_789))
    os.utime(kinds / "private", ns=(0, -1_500_000_000))
    listing = (
        "find kinds -printf '%p %y %m %U %l\\0' -type f -printf '%p %T@ %s\\0' | LC_ALL=C sort -z;"
        " cat kinds/caf* kinds/shut/in"
    )
    inside = user.sh(listing)
    with user.spawn(["sh", "-c", listing]) as outside:
        assert os.fsencode(inside.stdout) == outside.communicate()[0]
    assert "kinds/" not in inside.stderr


def test_a_run_with_nothing_changed_copies_nothing(user):
    user.write({"still/file": "1\n", "still/other": "1\n"})
    listing = "stat -c '%i %z' still/file still/other"
    first = user.sh(listing).stdout.splitlines()
    user.write({"still/file": "1\n", "still/other": "2\n"})
    second = user.sh(listing).stdout.splitlines()
    assert (second[0] == first[0], second[1] == first[1]) == (True, False)

    trace = user.home / "trace"
    strace = ["strace", "-f", "-o", trace, "-e", "trace=openat", "-e", "signal=none"]
    with user.spawn([*strace, user.citadel, "box", "run", "shop", "--", "true"]) as traced:
        assert traced.wait(TIMEOUT) == 0
    opened = trace.read_text()
    assert '/still"' in opened
    assert 'other"' not in opened


def test_a_secret_that_is_moved_linked_or_copied_stays_out(user):
    project = user.project
    (project / "moved").mkdir()
    (project / "moved/copy").write_text("KEY=1\n")
    (project / "moved/linked").hardlink_to(project / "vault/a")
    with (project / ".env").open("a") as file:
        file.write("EDITED=before the move\n")
    (project / ".env").rename(project / "moved/old")
    (project / "vault").rename(project / "moved/vault")
    user.write({".env": "KEY=4\n", "moved/vault/unseen": "KEY=5\n", "vault/b": "KEY=6\n"})
    user.write({"moved/plain": "public\n"})
    origins = {"copy": ".env", "old": ".env", "linked": "vault", "vault": "vault"}
    for _ in range(2):
        run = user.sh(contents("moved") + "; ls")
        assert run.stdout == "plain:public\nplain\n"
        for name, origin in origins.items():
            expected = f"it comes from {origin}, and would lose the tag production"
            assert expected in said_of(f"moved/{name}", run)
        # As an editor saves it, with another inode and other content.
        user.write({"moved/saved": "KEY=7\n"})
        (project / "moved/saved").rename(project / "moved/old")

    (project / "moved/vault/unseen").rename(project / "moved/further")
    run = user.sh(contents("moved"), *INPUTS, "--in", "moved/copy:project")
    assert run.stdout == "copy:KEY=1\nplain:public\n"
    shutil.rmtree(project / "moved")
    assert user.sh("cat .env vault/*", *INPUTS, *BOTH).stdout == "KEY=4\nKEY=6\n"


def test_a_new_file_is_not_taken_for_a_secret_that_is_gone(user):
    user.write({f"vault/reused{number}": "KEY\n" for number in range(20)})
    user.write({"vault/LICENSE": "common\n", ".env": ""})
    user.sh("true")
    secrets = list(user.project.glob("vault/reused*"))
    inodes = {path.stat().st_ino for path in secrets}
    (user.project / "vault/fresh").mkdir()
    for path in secrets:
        path.unlink()
    # They are made there so that they are likely to get those numbers, but no run sees them there.
    names = [f"{number}" for number in range(40)]
    user.write({f"vault/{name}": "" for name in names})
    user.write({"fresh/LICENSE": "common\n"})
    for name in names:
        (user.project / "vault" / name).rename(user.project / "fresh" / name)
    assert user.sh("ls fresh | wc -l").stdout == "41\n"
    if inodes.isdisjoint(path.stat().st_ino for path in user.project.glob("fresh/*")):
        pytest.skip("this file system did not use an inode's number again")


def test_a_path_keeps_its_tag_when_it_is_no_longer_named(user):
    user.write({".env": "KEY=8\n"})
    assert user.sh("cat .env", "--in", ".:project", check=False).stdout == ""
    assert user.sh("cat .env", "--in", ".:project", "--in", ".env:project", check=False).status == 1
    assert user.sh("cat .env", *INPUTS, *BOTH).stdout == "KEY=8\n"


def test_a_secret_that_a_job_writes_to_blindly_is_warned_of_and_can_be_restored(user):
    user.write({".env": "KEY=13\n"})
    # The path keeps its tag although it is no longer named.
    user.sh("echo JOB=1 >>.env", "--in", ".:project")
    run = user.sh("cat .env", *BOTH)
    assert run.stdout == "KEY=13\nJOB=1\n"
    assert "by a run that cannot read it" in said_of(".env", run)
    user.sh("truncate -s 0 .env")
    assert user.sh("cat .env", *BOTH).stdout == "KEY=13\n"
    assert not said_of(".env", user.sh("true", *INPUTS, *BOTH))


def test_a_job_cannot_move_a_secret_aside_by_its_folder(user):
    user.write({"deploy/other/file": ""})
    moves = "for f in .env deploy/live/keys deploy/live deploy deploy/other"
    run = user.sh(f"{moves}; do mv $f $f-2 && echo $f; done")
    assert run.stdout == "deploy/other\n"
    user.write({"deploy/live/keys": "KEY=9\n"})
    assert user.sh("cat deploy/live/keys", *BOTH).stdout == "KEY=9\n"


def test_nothing_that_a_job_leaves_behind_stops_later_runs(user):
    names = ("sparse", "pipe", "folder", "shut/file", "link/file", "file/file")
    user.write({f"litter/{name}": "old\n" for name in names})
    user.sh(
        "cd litter; truncate -s 1T sparse; rm -r pipe folder link file; mkfifo pipe; mkdir folder;"
        " chmod 0 shut/file shut; ln -s shut link; : >file; ln -s .. later;"
        " perl -e 'for (1 .. 2100) { mkdir q(deep); chdir q(deep) or die }'"
    )
    user.write({f"litter/{name}": "new\n" for name in names})
    user.write({"litter/later/key": "KEY=10\n"})
    options = (*INPUTS, "--in", "litter/later/key:production")
    run = user.sh("cd litter; chmod 700 shut; cat shut/file; ! cat later/key", *options)
    assert run.stdout == "new\n"
    for name in ("sparse", "pipe", "folder"):
        assert "keeps its own version" in said_of(f"litter/{name}", run)
    for name in ("link/file", "file/file"):
        assert "a file in place of its folder" in said_of(f"litter/{name}", run)
    assert "nested folders too deeply" in run.stderr
    user.sh("cd litter; rm -r sparse pipe folder link file deep")
    run = user.sh("cat litter/later/key", *INPUTS, *BOTH)
    assert run.stdout == "KEY=10\n"
    assert "too deeply" not in run.stderr


def test_a_file_that_is_open_gets_its_new_tag_after_that_run(user):
    user.write({"busy/inner/file": "KEY=14\n"})
    options = (*INPUTS, "--in", "busy:production", "--in", "busy/inner/file:third")
    script = "exec 3<busy/inner/file; echo open; cat"
    with user.start("run", "shop", "--", "sh", "-c", script) as holder:
        assert holder.stdout.readline() == b"open\n"
        refused = user.sh("true", *options, check=False)
    assert refused.status == 125
    assert "try again after that run" in refused.stderr
    assert user.sh("cat busy/inner/file", *INPUTS, *BOTH, check=False).status == 1
    assert user.sh("cat busy/inner/file", *BOTH, "--secrecy", "third").stdout == "KEY=14\n"


def test_a_secret_that_becomes_a_link_is_tagged_again_where_it_now_is(user):
    user.write({"linked/.env": "KEY=11\n"})
    options = (*INPUTS, "--in", "linked/.env:production")
    user.sh("true", *options)
    user.write({"linked/real": "KEY=12\n"})
    (user.project / "linked/.env").unlink()
    (user.project / "linked/.env").symlink_to("real")
    refused = user.sh("cat linked/real", check=False)
    assert (refused.status, refused.stdout) == (125, "")
    assert "give --in again" in refused.stderr
    run = user.sh("! cat linked/real", *options)
    assert "another kind of file" in said_of("linked/.env", run)
    assert user.sh("cat linked/real", *INPUTS, *BOTH).stdout == "KEY=12\n"


def test_a_file_a_folder_and_a_link_can_take_one_anothers_place(user):
    swap = user.project / "swap"
    user.write({"swap/file": "1\n", "swap/folder/in": "1\n", "swap/plain": "1\n"})
    (swap / "link").symlink_to("file")
    user.sh("true")
    shutil.rmtree(swap)
    user.write({"swap/file/in": "2\n", "swap/folder": "2\n", "swap/link": "2\n"})
    (swap / "plain").symlink_to("folder")
    run = user.sh(contents("swap") + "; readlink plain")
    assert run.stdout == "file/in:2\nfolder:2\nlink:2\nfolder\n"
    assert "swap/" not in run.stderr


def test_what_cannot_be_read_is_left_out_and_its_copy_is_kept(user):
    user.write({"shut/folder/file": "old\n", "shut/edited": "old\n"})
    user.sh("true")
    shut = user.project / "shut"
    user.write({"shut/edited": "new\n", "shut/added": "new\n"})
    os.mkfifo(shut / "pi\npe")
    for name in ("folder", "edited", "added"):
        (shut / name).chmod(0)
    run = user.sh("chmod 755 shut/folder; " + contents("shut") + "; ls")
    assert run.stdout == "edited:old\nfolder/file:old\nedited\nfolder\n"
    for name in ("folder", "edited", "added"):
        assert said_of(f"shut/{name}", run) == "is left out: Permission denied"
    assert "a pipe" in said_of("shut/pi\\x0ape", run)

    for name in ("folder", "edited", "added"):
        (shut / name).chmod(0o755)
    run = user.sh(contents("shut"))
    assert run.stdout == "added:new\nedited:new\nfolder/file:old\n"
    assert "shut/" not in run.stderr


def test_a_path_that_is_too_long_is_left_out(user):
    step = "d" * 200
    script = f"mkdir long; cd long; for i in $(seq 22); do : >f; mkdir {step}; cd -P {step}; done"
    with user.spawn(["bash", "-c", script]) as maker:
        assert maker.wait() == 0
    try:
        run = user.sh("ls long")
    finally:
        subprocess.run(["rm", "-r", user.project / "long"], check=True)
    assert run.stdout == f"{step}\nf\n"
    assert "too long" in run.stderr
    user.sh("test ! -e long")


@contextmanager
def stopped_while_it_reads(process, path):
    """The file must be too long for the pipes on its way to hold it."""
    while True:
        assert process.poll() is None
        with suppress(FileNotFoundError):
            if any(fd.readlink() == path for fd in Path(f"/proc/{process.pid}/fd").iterdir()):
                break
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.005)
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_a_file_that_changes_while_it_is_copied_arrives_whole_with_progress_shown(user):
    size = 32 << 20
    user.write(
        {"moving/large": b"a" * size, "moving/later/gone": "1\n", "moving/later/edit": "1\n"}
    )
    terminal, errors = pty.openpty()
    script = "cd moving; head -c1 large; tail -c1 large; grep -r '' later"
    with user.start("run", "shop", "--", "sh", "-c", script, stderr=errors) as run:
        with stopped_while_it_reads(run, user.project / "moving/large"):
            user.write({"moving/large": b"b" * size, "moving/later/edit": "22\n"})
            (user.project / "moving/later/gone").unlink()
            # Progress is shown once a second has passed.
            with suppress(subprocess.TimeoutExpired):
                run.wait(1.1)
        assert run.communicate(timeout=TIMEOUT)[0] == b"bblater/edit:22\n"
    os.close(errors)
    with open(terminal, "rb", 0) as screen:
        assert b" of 32 MiB" in screen.read(1 << 16)
    shutil.rmtree(user.project / "moving")


GIT = "git -c user.name=A -c user.email=a@example.com"


def on_host(user, script):
    with user.spawn(["sh", "-ec", script]) as process:
        assert process.wait(TIMEOUT) == 0, process.stderr.read()


@pytest.mark.parametrize(
    ("name", "in_box", "here", "committed"),
    [
        ("looked", "git status", f"echo 2 >a; {GIT} commit -am user", "b"),
        ("packed", "git status", f"echo 2 >a; {GIT} commit -am user; git pack-refs --all", "b"),
        ("switched", "git status", f"git switch -c new; echo 2 >a; {GIT} commit -am user", "b"),
        ("committed", f"echo 2 >a; {GIT} commit -am job", "touch -d 2001-01-01 a; git status", "b"),
        ("staged", "echo 2 >a; git add a", "touch -d 2001-01-01 a; git status", "a\nb"),
        ("branched", f"git switch -c job; git rm a; {GIT} commit -m job",
         f"echo 2 >c; git add c; {GIT} commit -m user", "b"),
    ],
    ids=lambda value: value if value.isalpha() else "",
)  # fmt: skip
def test_a_jobs_next_commit_undoes_no_other(user, name, in_box, here, committed):
    user.write({f"{name}/a": "1\n", f"{name}/b": "1\n"})
    on_host(user, f"cd {name}; git init --template=; git add .; {GIT} commit -m first")
    user.sh(f"set -e; cd {name}; {in_box}")
    on_host(user, f"cd {name}; {here}")
    commit = f"echo 3 >b; git add b; {GIT} commit -qm next; git show --format= --name-only"
    assert user.sh(f"set -e; cd {name}; {commit}").stdout == f"{committed}\n"
