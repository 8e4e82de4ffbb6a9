# SPDX-License-Identifier: Apache-2.0
"""Which tags a run has and can gain, the layers over the trees, and what --env reaches."""

import os
from contextlib import contextmanager

import pytest
from boxes import TIMEOUT, new_person

pytestmark = pytest.mark.slow

INPUTS = ("--in", ".:project", "--in", ".env:production")
BOTH = ("--secrecy", "project", "--secrecy", "production")
GAIN = "/run/citadel/bin/citadel run --secrecy production --isolate --"
KNOWS = "grep -q hunter2 .env"
# The groups that stand for the second tag.
PRODUCTION_GROUPS = "2000000002,2000000003"


def with_a_box(person):
    person.write({".env": "KEY=hunter2\n"})
    person.sh("true", *INPUTS)
    return person


@pytest.fixture(scope="module")
def user(module_person):
    return with_a_box(module_person)


@contextmanager
def waiting_run(user, before, after, *options):
    """Runs `before`, and at the end of the block `after`. Gives a list for what that prints."""
    printed = []
    script = f"{before}; echo ready; read -r line; {after}"
    with user.start("run", "shop", *options, "--", "sh", "-ec", script) as run:
        try:
            assert run.stdout.readline() == b"ready\n", run.stderr.read()
            yield printed
            printed += run.communicate(b"\n", TIMEOUT)[0].decode().splitlines()
        finally:
            run.kill()


def check_that_only_may_add_gives_a_tag(user):
    script = f"""
        {GAIN} {KNOWS}; echo $?
        setpriv --groups {PRODUCTION_GROUPS} true || echo no groups
        /run/citadel/libexec/porter -s production -- enter /bin/true || echo no porter
        grep CapPrm /proc/self/status
    """
    rest = ["no groups", "no porter", f"CapPrm:\t{0:016}"]
    assert user.sh(script).stdout.splitlines() == ["125", *rest]
    assert user.sh(script, "--may-add", "production").stdout.splitlines() == ["0", *rest]


def test_a_run_gains_a_tag_only_with_may_add(user):
    check_that_only_may_add_gives_a_tag(user)


@pytest.mark.skipif(os.getuid() != 0, reason="it needs a user who is root on the host")
def test_so_does_a_run_of_root_s(installed):
    with new_person(installed, as_root=True) as root:
        assert with_a_box(root).sh("id -u").stdout == "0\n"
        check_that_only_may_add_gives_a_tag(root)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give the user groups")
def test_a_group_of_the_host_s_gives_no_tag(user):
    groups = [4242, *map(int, PRODUCTION_GROUPS.split(","))]
    run = user.sh(f"id -G | grep -ow 4242; {GAIN} true; echo $?", extra_groups=groups)
    assert run.stdout == "4242\n125\n"


def test_a_process_that_adds_a_tag_can_neither_print_nor_write_to_the_tree(user):
    script = f"""
        citadel run --secrecy production --isolate -- sh -c '
            {KNOWS} || exit 1; cat .env && exit 2; cp .env copy && exit 3; exit 4' 2>/dev/null
        echo $?; test -e copy || cp /etc/hostname copy && cat copy; rm copy
    """
    assert user.sh(script, "--may-add", "production").stdout == "4\nshop\n"


def test_a_run_does_not_get_the_rights_of_another_that_is_under_way(user):
    with waiting_run(user, KNOWS, "echo done", *BOTH) as printed:
        assert user.sh(f"{KNOWS}; echo $?; {GAIN} true; echo $?").stdout == "2\n125\n"
    assert printed == ["done"]


def test_runs_at_the_same_time_share_a_layer(user):
    first = "test ! -e second; echo one >first"
    with waiting_run(user, first, "cat second", *BOTH) as printed:
        assert user.sh("cat first; echo two >second", *BOTH).stdout == "one\n"
        refused = user.sh("true", *BOTH, "--fresh", check=False)
        assert refused.status == 125
        assert "another run is using the layer" in refused.stderr
    assert printed == ["two"]
    assert user.sh("cat first second", *BOTH).stdout == "one\ntwo\n"
    assert user.sh("ls first second", *BOTH, "--fresh", check=False).stdout == ""


def test_fresh_empties_all_of_the_layer(user):
    deep = 'chdir "made/a"; mkdir "d" x 200 and chdir "d" x 200 or die for 1..30'
    script = f"""
        mkdir -p made/a made/b made/shut/in; touch made/b/c last; ln -s "$PWD" made/link
        chmod 0 made/shut; perl -e '{deep}'; echo changed >.env
    """
    user.sh(f"set -e; {script}", *BOTH, "--fresh")
    look = "cat .env; ls -d made last"
    assert user.sh(look, *BOTH).stdout == "changed\nlast\nmade\n"
    assert user.sh(look, *BOTH, "--fresh", check=False).stdout == "KEY=hunter2\n"


def test_a_run_is_warned_of_what_its_layer_hides(user):
    odd = "odd\x1b[2J\n"
    names = ("edited", "removed", "remade", odd)
    user.write(dict.fromkeys(("edited", "removed", "remade/a", odd, "same", "kept/a"), "1\n"))
    change = "echo 2 | tee edited odd* same kept/b; rm -r removed remade; mkdir remade"
    assert user.sh(change, *BOTH, "--fresh").stderr == ""
    assert user.sh("true", *BOTH).stderr == ""
    user.sh("echo 3 | tee edited odd* removed remade/b kept/a")

    stale = user.sh("cat edited kept/a", *BOTH)
    assert stale.stdout == "2\n3\n"
    warned = [line.split(" has changed, ")[0] for line in stale.stderr.splitlines()]
    spelt = (name.replace("\x1b", r"\x1b").replace("\n", r"\x0a") for name in names)
    assert sorted(warned) == sorted(f"citadel: warning: {user.project}/{name}" for name in spelt)
    fresh = user.sh("cat edited removed remade/b same", *BOTH, "--fresh")
    assert (fresh.stdout, fresh.stderr) == ("3\n3\n3\n1\n", "")


@pytest.mark.parametrize("tags", [(), BOTH])
def test_a_variable_reaches_the_command_and_nothing_before_it(user, tags):
    """Each program that gets LD_PRELOAD complains of it once."""
    options = ("--env", "LD_PRELOAD=/missing.so", "--env", "ODD=a=b\nc", "--env", "EMPTY=")
    run = user.box("run", "shop", *tags, *options, "--", "env", "-0")
    assert run.stderr.count("/missing.so") == 1
    assert {"LD_PRELOAD=/missing.so", "ODD=a=b\nc", "EMPTY="} <= set(run.stdout.split("\0"))
    assert "CITADEL_BOX" not in run.stdout


def test_a_named_path_finds_the_command(user):
    user.write({"tools/mine": "#!/bin/sh\necho found\n", "tools/plain": ""})
    (user.project / "tools/mine").chmod(0o755)
    path = ("--env", f"PATH={user.project}/tools")
    runs = [
        user.box("run", "shop", *path, "--", name, check=False) for name in ("mine", "plain", "ls")
    ]
    assert [(run.status, run.stdout) for run in runs] == [(0, "found\n"), (126, ""), (127, "")]
    assert "cannot run ls: No such file" in runs[2].stderr
