# SPDX-License-Identifier: Apache-2.0
"""What `citadel box publish` writes on the host, and what it refuses.

The tests share a box. Each has a folder of its own, and no diff covers another's.
"""

import hashlib
import json
import os
import re
import resource
import signal
import stat
import subprocess
from contextlib import suppress

import pytest
from boxes import TIMEOUT

pytestmark = pytest.mark.slow

BOTH = ("--secrecy", "project", "--secrecy", "production")
TAG = ("--tag", "production")
UNSEEN = "the last diff did not show it as it is now"
CHANGED_HERE = "it has changed here too"


@pytest.fixture(scope="module")
def user(module_person):
    module_person.write({"links/config/.env": "KEY=1\n"})
    inputs = ("--in", ".:project", "--in", "links/config/.env:production")
    module_person.sh("true", *inputs, "--disk", "256M")
    return module_person


def publish(user, folder, *options, **settings):
    """Gives the problem with each change, or None, by its path from the folder."""
    result = user.box("publish", "shop", folder, *options, "--json", check=False, **settings)
    items = json.loads(result.stdout)
    assert result.status == any(item["problem"] for item in items), result.stderr
    assert all(item["published"] != bool(item["problem"]) for item in items)
    return {os.path.relpath(item["path"], user.project / folder): item["problem"] for item in items}


def refused(outcome, reason=""):
    return {name for name, problem in outcome.items() if problem and reason in problem}


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def test_changes_of_every_kind_come_out_exactly_and_on_the_record(user):
    names = ("edited", "removed", "folder/deep/file", "to-folder", "to-file/in", "shared")
    user.write({f"all/{name}": "old\n" for name in names})
    root = user.project / "all"
    (root / "shared").chmod(0o660)
    digest = user.sh(
        "set -e; cd all; echo new >edited; rm -r removed folder to-folder to-file;"
        " mkdir empty to-folder; echo new >to-folder/in; echo new >to-file; ln -s edited link;"
        " chmod 777 shared; : >nothing; chmod 666 nothing;"
        " echo odd >\"$(printf -- '-\\n\\033\\377')\";"
        " head -c 1100000 /dev/urandom >random; sha256sum <random"
    ).stdout[:64]
    assert user.read("all/edited") == "old\n"
    result = user.box("publish", "shop", "all", umask=0o027)
    assert "added    all/-\\x0a\\x1b\\xff\n" in result.stdout
    assert "deleted  all/folder/\n" in result.stdout
    assert sorted(os.listdir(root)) == [
        *("-\n\x1b\udcff", "edited", "empty", "link", "nothing", "random", "shared"),
        *("to-file", "to-folder"),
    ]
    assert {user.read(f"all/{name}") for name in ("link", "to-file", "to-folder/in")} == {"new\n"}
    assert hashlib.sha256((root / "random").read_bytes()).hexdigest() == digest
    assert [mode_of(root / name) for name in ("shared", "nothing", "empty")] == [
        0o770,
        0o640,
        0o750,
    ]

    receipt = max((user.boxes / "shop/receipts").iterdir()).read_bytes()
    listed = {item["path"]: item for item in map(json.loads, receipt.splitlines())}
    assert listed[f"{root}/removed"]["change"] == "deleted"
    assert listed[f"{root}/link"]["target"] == "edited"
    log = user.box("log", "shop", "--json").stdout
    for expected in (f"{root}/random", digest, hashlib.sha256(receipt).hexdigest()):
        assert expected in log

    assert "all/" not in user.sh("true").stderr
    assert publish(user, "all") == {}


def test_only_what_the_last_diff_showed_is_published(user):
    user.write({"seen/removed": "old\n"})
    user.sh("cd seen; for f in same swapped program; do echo shown >$f; done; ln -s same link")
    user.box("diff", "shop", "seen")
    user.sh(
        "cd seen; cp -p swapped t; echo other >swapped; touch -r t swapped; rm t removed;"
        " chmod +x program; ln -sf swapped link; echo new >added; touch same"
    )
    outcome = publish(user, "seen", "--overwrite")
    assert refused(outcome, UNSEEN) == {"swapped", "program", "link", "added", "removed"}
    assert sorted(os.listdir(user.project / "seen")) == ["removed", "same"]
    user.box("diff", "shop", "seen/swapped")
    assert publish(user, "seen")["swapped"] is None
    assert user.read("seen/swapped") == "other\n"


def test_the_last_diff_counts_whatever_its_tags(user):
    user.sh("mkdir tags; echo first >tags/file")
    user.sh("echo result >tags/result", *BOTH)
    user.box("diff", "shop", "tags", *TAG)
    user.sh("echo second >tags/file; echo new >tags/added")
    assert refused(publish(user, "tags"), UNSEEN) == {"file", "added"}
    user.box("diff", "shop", "tags")
    user.sh("echo first >tags/file")
    assert refused(publish(user, "tags", *TAG), UNSEEN) == {"file", "result"}
    assert os.listdir(user.project / "tags") == ["added"]


def test_a_file_that_has_changed_on_the_host_is_replaced_only_on_request(user):
    user.write({f"both/{name}": "old\n" for name in ("edited", "removed", "gone", "free")})
    user.sh("cd both; for f in edited added gone free; do echo box >$f; done; rm removed")
    user.write({f"both/{name}": "host\n" for name in ("edited", "removed", "added")})
    (user.project / "both/gone").unlink()
    (user.project / "both/free").touch()
    assert refused(publish(user, "both"), CHANGED_HERE) == {"edited", "removed", "added", "gone"}
    assert {user.read(f"both/{name}") for name in ("edited", "removed", "added")} == {"host\n"}
    assert user.read("both/free") == "box\n"
    assert not refused(publish(user, "both", "--overwrite"))
    assert {user.read(f"both/{name}") for name in ("edited", "added", "gone")} == {"box\n"}
    assert not (user.project / "both/removed").exists()


def test_a_layer_does_not_undo_what_was_brought_in_below_it(user):
    names = ("edited", "removed", "copied-up", "later", "remade/old")
    user.write({f"layer/{name}": "old\n" for name in names})
    user.sh(
        "set -e; cd layer; echo test >edited; rm removed; touch copied-up;"
        " rm -r remade; mkdir remade; echo old >remade/old",
        *BOTH,
    )
    user.write({f"layer/{name}": "host\n" for name in (*names[:4], "remade/new")})
    user.sh("cd layer; echo again >>edited; echo test >>later", *BOTH)
    assert publish(user, "layer") == {}
    outcome = publish(user, "layer", *TAG)
    assert set(outcome) == {"edited", "removed", "later"}
    assert refused(outcome, CHANGED_HERE) == {"edited", "removed"}
    assert (user.read("layer/edited"), user.read("layer/later")) == ("host\n", "host\ntest\n")


def test_a_layer_is_up_to_date_once_it_is_published_or_emptied(user):
    user.write({"again/file": "old\n"})
    user.sh("echo 1 >again/file", *BOTH)
    user.sh("echo agent >again/file")
    assert publish(user, "again") == {"file": None}
    assert refused(publish(user, "again", *TAG), CHANGED_HERE) == {"file"}
    result = user.box("publish", "shop", "again", *TAG, "--overwrite")
    assert "has lost the tag production" in result.stderr
    user.sh("echo 2 >again/file", *BOTH)
    assert publish(user, "again", *TAG) == {"file": None}
    user.write({"again/file": "host\n"})
    user.sh("echo 3 >>again/file", *BOTH, "--fresh")
    assert publish(user, "again", *TAG) == {"file": None}
    assert user.read("again/file") == "host\n3\n"


def test_a_secret_is_published_only_with_its_tag(user):
    user.sh("echo KEY=2 >links/config/.env", *BOTH)
    assert publish(user, "links/config") == {}
    assert user.read("links/config/.env") == "KEY=1\n"
    assert publish(user, "links/config", *TAG) == {".env": None}
    assert user.read("links/config/.env") == "KEY=2\n"
    assert user.sh("cat links/config/.env", check=False).status == 1


def test_no_link_leads_out_of_the_tree_or_to_a_secret(user):
    outside = user.home / "outside"
    outside.mkdir()
    user.write({"links/sub/file": "", "links/turned/file": "old\n"})
    links = user.project / "links"
    (links / "own").symlink_to(outside)
    (links / "own-config").symlink_to("config")
    out = {"absolute": "/etc", "up": "../..", "back": "sub/../sub", "through": "own/x"}
    secret = {"env": "config/.env", "here": ".", "folder": "config", "own-env": "own-config/.env"}
    good = {"good": "sub/file", "sub/good": "../turned"}
    made = (f"ln -s {target} {name}" for name, target in (out | secret | good).items())
    user.sh(f"set -e; cd links; {'; '.join(made)}; echo box >turned/file; echo box >turned/new")
    (links / "turned/file").unlink()
    (links / "turned").rmdir()
    (links / "turned").symlink_to(outside)
    outcome = publish(user, "links", "--overwrite")
    assert refused(outcome, "out of the tree") == {*out, "sub/good"}
    assert refused(outcome, "further tags") == set(secret)
    assert refused(outcome, "in place of one of its folders") == {"turned/file", "turned/new"}
    assert outcome["good"] is None
    assert not any(outside.iterdir())
    assert not any((links / name).is_symlink() for name in out | secret)


def test_nothing_special_comes_out_and_what_tools_run_is_warned_of(user):
    user.write({"risky/kept": "old\n"})
    (user.project / "risky/kept").chmod(0o755)
    user.sh(
        "set -e; cd risky; mkfifo pipe; echo x >setuid; echo x >kept; chmod 6755 setuid kept;"
        " mkdir -p .git/hooks; echo x >.git/hooks/pre-commit; echo x >.git/config;"
        " chmod 3777 .git; ln -s .git .cargo"
    )
    result = user.box("publish", "shop", "risky", check=False, umask=0o022)
    assert result.status == 1
    assert "risky/pipe is not published: it is a socket, a pipe or a device" in result.stderr
    warned = set(re.findall(r"warning: risky/(\S+): ", result.stderr))
    assert warned == {".git/hooks/pre-commit", ".git/config", ".cargo", "setuid", "kept"}
    risky = user.project / "risky"
    assert not (risky / "pipe").exists()
    assert {mode_of(risky / name) for name in ("setuid", "kept", ".git")} == {0o755}


def test_files_with_holes_count_against_the_disk_in_all(user):
    user.write({"holes/file": "old\n"})
    user.sh("cd holes; truncate -s 1T file; truncate -s 255M a; truncate -s 2M b; echo x >c")
    problems = {item["path"][-1]: item["problem"] for item in user.json("diff", "shop", "holes")}
    assert refused(problems, "larger than the box's whole disk") == {"a", "e"}
    user.sh("cd holes; rm file")
    outcome = publish(user, "holes")
    assert (refused(outcome), refused(outcome, UNSEEN)) == ({"a", "file"}, {"file"})
    assert sorted(os.listdir(user.project / "holes")) == ["b", "c", "file"]
    user.sh("rm holes/a")


def test_a_file_that_the_host_has_no_room_for_is_left_as_it_was(user):
    user.write({"room/a": "old\n"})
    user.sh("truncate -s 5M room/a; echo new >room/b")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))

    assert publish(user, "room", preexec_fn=limit) == {"a": "File too large", "b": None}
    assert (user.read("room/a"), user.read("room/b")) == ("old\n", "new\n")
    assert sorted(os.listdir(user.project / "room")) == ["a", "b"]
    assert publish(user, "room") == {"a": None}


def test_names_are_on_the_disk_before_they_are_recorded(user):
    user.write({"synced/old/file": ""})
    user.sh("cd synced; rm old/file; mkdir -p new/deep; : >new/deep/file")
    trace = user.home / "trace"
    strace = ["strace", "-y", "-o", trace, "-e", "trace=/^(f(data)?sync|renameat2?)$"]
    command = [user.citadel, "box", "publish", "shop", "synced/old", "synced/new/deep/file"]
    with user.spawn([*strace, *command]) as traced:
        assert traced.wait(TIMEOUT) == 0
    between, recorded, _ = trace.read_text().rpartition('"file"')[2].partition("files.db")
    assert recorded
    for folder in ("synced", "synced/old", "synced/new", "synced/new/deep"):
        assert f"{user.project / folder}>) = 0" in between


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "crash"])
def test_a_publish_that_is_cut_short_says_what_it_has_done(user, how):
    folder = user.project / how
    user.sh(f"mkdir {how}; cd {how}; echo x >.envrc; truncate -s 24M large; echo x >small")
    with user.start("publish", "shop", how) as process:
        while not (folder / ".envrc").exists():
            assert process.poll() is None
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.005)
        if how == "crash":
            process.send_signal(signal.SIGSTOP)
            os.kill(machine_of(user), signal.SIGKILL)
            process.send_signal(signal.SIGCONT)
        else:
            process.send_signal(getattr(signal, how))
        output, errors = map(bytes.decode, process.communicate(timeout=TIMEOUT))
    assert process.returncode
    assert output == f"added    {how}/\nadded    {how}/.envrc\n"
    assert f"warning: {how}/.envrc: a shell may run it" in errors
    assert "cut short, with 2 of 4 changes still to make" in errors
    assert os.listdir(folder) == [".envrc"]
    user.sh(f"rm {how}/large")
    assert publish(user, how) == {"small": None}


def machine_of(user):
    """The QEMU that has this user's disk."""
    disk = os.fsencode(user.boxes / "shop/disk.img")
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
            if disk in file.read():
                return int(pid)
    raise AssertionError("the box is not running")


def test_more_files_than_one_call_carries_are_all_published(user):
    user.sh("mkdir many; cd many; for i in $(seq 510); do echo $i >$i; done")
    assert not refused(publish(user, "many"))
    assert all(user.read(f"many/{number}") == f"{number}\n" for number in range(1, 511))


def test_a_full_box_gives_up_its_work_and_takes_more_once_it_has_grown(user):
    user.write({"full/input": "old\n"})
    run = user.sh(
        "echo work >full/work; fallocate -l 1G filler; cat /dev/zero >>filler", check=False
    )
    assert "No space left" in run.stderr
    assert user.sh("cat full/work").stdout == "work\n"
    assert "+work\n" in user.box("diff", "shop", "full").stdout
    assert publish(user, "full") == {"work": None}

    user.write({"full/input": b"n" * (24 << 20)})
    run = user.sh("true", check=False)
    assert run.status == 125
    assert "the box's disk is full, at full/input; give a larger --disk than 256M" in run.stderr
    assert publish(user, "full") == {}
    run = user.sh("wc -c <full/input; cat full/work", "--disk", "512M")
    assert run.stdout == f"{24 << 20}\nwork\n"
    assert "full/" not in run.stderr


def test_gits_old_objects_stay_until_their_pack_is_published_and_their_loss_is_shown(user):
    old, pack = "gc/.git/objects/ab/" + "c" * 38, "gc/.git/objects/pack/pack-1.pack"
    user.write({old: "object", "gc/.git/objects/pack/keep": ""})
    user.sh(f"mv {old} {pack}")
    shown = user.box("diff", "shop", "gc").stdout
    assert f"deleted {old}\n  warning: it removes or replaces part of git's history" in shown
    user.sh(f"echo more >>{pack}; echo new >gc/other")
    assert refused(publish(user, "gc"), "may be needed") == {old.removeprefix("gc/")}
    assert user.read(old) == "object"
    user.box("diff", "shop", "gc")
    assert not refused(publish(user, "gc"))
    assert not (user.project / old).exists()
    assert user.read(pack) == "objectmore\n"


def test_a_guessed_name_does_not_make_diff_print_a_copy_of_a_secret(user):
    user.sh("mkdir guess; echo guess | tee guess/.env.bak >guess/plain")
    user.write({"guess/.env.bak": user.read("links/config/.env"), "guess/plain": "here\n"})
    shown = user.box("diff", "shop", "guess").stdout
    assert "KEY=" not in shown
    assert "-here\n+guess\n" in shown
    assert refused(publish(user, "guess", "--overwrite"), "comes from") == {".env.bak"}
