# SPDX-License-Identifier: Apache-2.0
"""`citadel run --isolate`, and `citadel home`."""

import signal

import pytest
from lab import ISOLATE, MARKER, RUN
from sites import OTHER, SECRET, release, row
from tasks import wait_until

HOME = "/home/alice"
LAYERS = f"{HOME}/.local/state/citadel/homes"
PLAIN = ["citadel", "run", "--isolate"]
BOTH = [*ISOLATE, "--secrecy", OTHER]


def start(lab, script, under=ISOLATE):
    """A run that has got as far as printing a line."""
    job = lab.guest.spawn([*under, "--", "bash", "-ec", script], user="alice", cwd="/")
    job.readline()
    return job


def sleepers(lab, seconds):
    return lab.sh(f"pgrep -fx 'sleep {seconds}'", RUN, status=None).stdout.split()


@pytest.mark.parametrize("under", [ISOLATE, PLAIN], ids=["labelled", "unlabelled"])
def test_scratch_places_are_empty_and_gone_afterwards(lab, under):
    lab.sh("install -d -m 755 /run/user; install -d -o alice /run/user/2001", user="root")
    places = "/tmp /var/tmp /dev/shm /dev/mqueue /run/user/2001"
    lab.sh(f"for place in {places}; do : >$place/outside; done; ipcmk -Q")
    script = f"""
        find {places} -mindepth 1; ipcs -q | grep alice || true
        for place in {places}; do : >$place/inside; done; ipcmk -Q >/dev/null
        echo $TMPDIR $XDG_RUNTIME_DIR
    """
    for _ in range(2):
        printed = lab.out(script, under, env={"XDG_RUNTIME_DIR": "/run/user/2001"})
        assert printed == "/tmp /run/user/2001\n"
    assert lab.out(f"find {places} -maxdepth 1 -name inside") == ""
    lab.sh(f"for place in {places}; do rm $place/outside; done; ipcrm -a")


def test_an_unusual_runtime_folder_is_replaced_too(lab):
    script = "echo x >$XDG_RUNTIME_DIR/x; stat -c %a $XDG_RUNTIME_DIR"
    assert lab.out(script, ISOLATE, env={"XDG_RUNTIME_DIR": "/srv/none"}) == "700\n"


def test_writes_to_the_home_folder_land_in_the_label_s_layer(lab):
    name = lab.name(HOME)
    lab.sh(f"mkdir {name}; echo real >{name}/a; echo real >{name}/b")
    assert "Permission denied" in lab.sh(f"echo x >>{name}/a", RUN, status=1).stderr
    lab.out(f"echo {MARKER} >>{name}/a; rm {name}/b; mkdir {name}/new", ISOLATE)

    assert lab.out(f"cat {name}/a; ls {name}", ISOLATE) == f"real\n{MARKER}\na\nnew\n"
    for under in ((), PLAIN, BOTH):
        assert lab.out(f"cat {name}/a; ls {name}", under) == "real\na\nb\n"
    assert lab.leaks(MARKER, LAYERS, name) == ""


def test_a_copy_has_its_own_tags_and_the_run_s(lab):
    name = lab.name(HOME)
    lab.sh(f"echo {MARKER} >{name}; citadel label --add {OTHER} {name}")
    assert lab.tags(name, ISOLATE) == [OTHER, SECRET]
    assert "Permission denied" in lab.sh(f"cat {name}", ISOLATE, status=1).stderr
    nested = f"citadel run --secrecy {OTHER} --"
    lab.out(f"{nested} sh -c 'echo more >>{name}'", ISOLATE)
    assert lab.out(f"{nested} cat {name}", ISOLATE) == f"{MARKER}\nmore\n"
    assert "Permission denied" in lab.sh(f"cat {name}", ISOLATE, status=1).stderr


def test_files_keep_their_owners_without_user_namespaces(lab):
    limit = "/proc/sys/user/max_user_namespaces"
    before = lab.out(f"cat {limit}; echo 0 >{limit}", user="root")
    try:
        lab.sh("true", [*RUN, "--private-tmp"], status=125)
        script = f"stat -c %U /etc/passwd /tmp {HOME} /home/bob; grep CapPrm /proc/self/status"
        assert lab.out(script, ISOLATE).split() == [
            "root",
            "root",
            "alice",
            "bob",
            "CapPrm:",
            "0" * 16,
        ]
    finally:
        lab.sh(f"echo {before.strip()} >{limit}", user="root")


def test_what_rows_name_stays_in_place(lab):
    tree, outbox = lab.folder(inside=HOME), lab.folder(inside=HOME)
    elsewhere, program = lab.folder(OTHER, inside=HOME), lab.name(HOME)
    lab.sh(f"cp /usr/bin/tee {program}")
    lab.apply(
        row("paths", path=tree, tag=SECRET),
        row("paths", path=elsewhere, tag=OTHER),
        release(f"directory:{outbox}", program=program, who="user:alice"),
    )
    lab.out(f"echo kept >{tree}/new; echo out | {program} {outbox}/new", ISOLATE)
    assert lab.out(f"cat {tree}/new", RUN) == "kept\n"
    assert lab.out(f"cat {outbox}/new") == "out\n"
    assert "Permission denied" in lab.sh(f"echo | tee {outbox}/other", ISOLATE, status=1).stderr


def test_keep_leaves_a_path_in_view_and_its_label_in_force(lab):
    at_home, in_tmp = lab.folder(SECRET, inside=HOME), lab.folder(SECRET, inside="/tmp")
    public = lab.folder(inside=HOME)
    keeping = [*ISOLATE, *(f"--keep={path}" for path in (at_home, in_tmp, public, "/tmp/none"))]
    lab.out(f"echo layer >{at_home}/a; echo layer >{public}/a; test ! -e {in_tmp}", ISOLATE)
    lab.out(f"echo kept | tee {at_home}/b >{in_tmp}/b", keeping)
    assert lab.out(f"ls {at_home}; cat {in_tmp}/b", RUN) == "b\nrecords\nkept\n"
    assert "Permission denied" in lab.sh(f"echo >{public}/b", keeping, status=1).stderr
    assert "--isolate" in lab.sh("true", [*RUN, f"--keep={public}"], status=125).stderr
    lab.out(f"rm -r {in_tmp}/*", RUN)


@pytest.mark.parametrize(("start", "place"), [("/", "/tmp"), ("/var", "/var/tmp")])
def test_keep_counts_below_the_working_folder_too(lab, start, place):
    """For a user with no home folder."""
    folder = lab.folder(inside=place)
    for keep, status in (("/tmp/none", 1), (folder, 0)):
        run = ["citadel", "run", "--isolate", f"--keep={keep}", "--", "test", "-e", folder]
        assert lab.guest.run(run, user=4000, cwd=start, check=False).status == status


def test_a_mount_in_the_home_folder_stays_in_view(lab):
    name = lab.name(HOME)
    lab.sh(f"mkdir {name}; mount -t tmpfs none {name}; echo mounted >{name}/a", user="root")
    assert lab.out(f"cat {name}/a", ISOLATE) == "mounted\n"
    lab.sh(f"umount {name}", user="root")


@pytest.mark.parametrize("inside", [HOME, "/tmp", "/srv"])
def test_a_labelled_working_folder_is_written_in_place(lab, inside):
    folder = lab.folder(SECRET, inside=inside)
    printed = lab.out("cp records copy; pwd -P; echo $PWD", [*ISOLATE, "--chdir", folder])
    assert printed == f"{folder}\n" * 2
    assert lab.out("cat copy", [*RUN, "--chdir", folder]) == f"{MARKER}\n"


def test_an_unlabelled_working_folder_stays_in_view(lab):
    folder = lab.folder(inside="/tmp")
    assert lab.out(f"cat records {folder}/records", ISOLATE, cwd=folder) == f"{MARKER}\n" * 2
    assert lab.out(f"cat {folder[5:]}/records; ls /tmp", ISOLATE, cwd="/tmp") == f"{MARKER}\n"


def test_it_warns_when_the_working_folder_is_in_the_layer(lab):
    folder = lab.folder(inside=HOME)
    result = lab.sh("echo x >new; cat new", ISOLATE, cwd=folder)
    assert f"writes in {folder} will land in this label's layer" in result.stderr
    assert lab.out("ls", cwd=folder) == "records\n"


def test_a_folder_that_cannot_be_entered(lab):
    result = lab.sh("true", [*ISOLATE, "--chdir", lab.folder(OTHER)], status=125)
    assert "cannot enter /srv/lab" in result.stderr


def test_runs_at_the_same_time_share_the_layer(lab):
    name = lab.name(HOME)
    with start(lab, f"test ! -e {name}; echo; read; cat {name}; echo first >>{name}") as first:
        lab.out(f"echo second >{name}", ISOLATE)
        removal = lab.sh(f"citadel home remove --secrecy {SECRET}", status=1)
        assert "a run is using that layer" in removal.stderr
        first.write("\n")
        assert first.wait().check().stdout == "second\n"
    assert lab.out(f"cat {name}", ISOLATE) == "second\nfirst\n"


def test_runs_that_start_together_make_one_layer(lab):
    under = f"citadel run --secrecy {OTHER} --isolate --"
    lab.sh(f"citadel home remove --secrecy {OTHER}", status=None)
    lab.out(f'for n in 1 2 3 4; do {under} sh -c "echo $n >~/together$n" & done; wait')
    assert lab.out(f"{under} sh -c 'cat ~/together?'") == "1\n2\n3\n4\n"


def test_layers_are_listed_and_removed(lab):
    name = lab.name(HOME)
    lab.out(f"mkdir -p {name}/a; chmod 0 {name}/a {name}", BOTH)
    assert f"secrecy={OTHER},{SECRET} " in lab.out("citadel home list")
    (layer,) = (each for each in lab.json("citadel home list --json") if len(each["secrecy"]) == 2)
    assert set(layer) == {"secrecy", "integrity", "path"}
    remove = f"citadel home remove --secrecy {SECRET} --secrecy {OTHER}"
    lab.out(f"{remove}; test ! -e {layer['path']}")
    assert "you have no layer that is secrecy=other,secret" in lab.sh(remove, status=1).stderr
    lab.out(f"test ! -e {name}", BOTH)


def test_the_list_shows_nothing_that_a_run_chose(lab):
    lab.out("true", ISOLATE)
    layers = lab.json("citadel home list --json")
    (path,) = (layer["path"] for layer in layers if layer["secrecy"] == [SECRET])
    lab.out(f"touch -d 2001-01-01 {path}; citadel label --add {OTHER} {path}", RUN)
    assert lab.json("citadel home list --json") == layers
    assert "out of use" in lab.sh(f"citadel home remove --secrecy {SECRET}", status=1).stderr
    lab.out("true", ISOLATE)


def test_a_labelled_caller_makes_no_layer(lab):
    lab.sh(f"citadel home remove --secrecy {SECRET} --secrecy {OTHER}", status=None)
    before = lab.out(f"ls {LAYERS}")
    nested = f"citadel run --secrecy {OTHER} --isolate -- sh -c 'echo x >~/nested; cat ~/nested'"
    for under in (RUN, ISOLATE):
        result = lab.sh(nested, under)
        assert result.stdout == "x\n"
        assert "will not be kept" in result.stderr
    assert lab.out(f"ls {LAYERS}") == before


def test_a_nested_run_under_the_same_label_keeps_the_layer(lab):
    name = lab.name(HOME)
    lab.out(f"citadel run --isolate -- sh -c 'echo x >{name}'", ISOLATE)
    assert lab.out(f"cat {name}", ISOLATE) == "x\n"


def test_a_user_with_no_home_folder(lab):
    assert lab.out("echo x >/tmp/x; cat /tmp/x", PLAIN, user="nobody") == "x\n"
    assert (
        "no home folder of your own" in lab.sh("citadel home list", user="nobody", status=1).stderr
    )


def test_the_helper_gives_no_hold_over_a_setuid_program(lab):
    name = lab.name(HOME)
    lab.sh(f"install -m 4777 /usr/bin/id {name}", user="root")
    assert lab.out(f"{name} -u") == "0\n"
    assert lab.out(f"{name} -u; mv {name} {name}.moved; {name}.moved -u", PLAIN) == "2001\n" * 2
    found = lab.sh(f"find {LAYERS} -name '*.moved'", status=None)
    assert (found.stdout, "Permission denied" in found.stderr) == ("", True)
    mounts = lab.out(
        f"for at in /tmp /dev/shm {HOME}; do findmnt -no OPTIONS $at | tail -1; done", PLAIN
    )
    assert ["nosuid,nodev" in line for line in mounts.splitlines()] == [True] * 3
    lab.sh(f"rm {name}; citadel home remove --unlabelled")


def test_the_helper_covers_only_its_own_places(lab, build_dir):
    helper = build_dir / "libexec/citadel-ifc/citadel-isolate"
    for layer in ("../../../../etc", "0" * 32):
        lab.sh(f"{helper} run {layer} 3 -- true 3</usr/bin/true", status=125)
    listing = "sh -c 'findmnt -no TARGET /etc /tmp/../etc; echo $HOME' 3</usr/bin/dash"
    printed = lab.sh(
        f"HOME=/etc {helper} run temporary 3 /etc /tmp/../etc -- {listing}", status=None
    )
    assert "/etc" not in printed.stdout.splitlines()[:-1]


def test_the_helper_believes_no_layer_on_an_overlay(lab, build_dir):
    """There a user could put a link of their own in a folder that seems to be root's."""
    helper, name = build_dir / "libexec/citadel-ifc/citadel-isolate", "1" * 32
    script = f"mkdir -p {LAYERS}/{name}; {helper} remove {name}; rmdir {LAYERS}/{name}"
    lab.out(script)
    assert "cannot be on that type of file system" in lab.sh(script, PLAIN, status=125).stderr


def test_removing_a_layer_follows_no_link(lab):
    roots = lab.folder(user="root")
    lab.out(f"mkdir -p ~/deep/er; ln -s {roots} ~/deep/link", PLAIN)
    lab.out("citadel home remove --unlabelled")
    assert lab.out(f"ls {roots}") == "records\n"


def test_the_layer_opens_no_folder_of_another_user_s(lab):
    own, closed = lab.folder(inside=HOME), lab.folder(user="root", inside=HOME)
    lab.sh(f"chmod 700 {closed}", user="root")
    assert lab.out(f"touch {own}/new; cat {own}/records", PLAIN) == f"{MARKER}\n"
    lab.sh(f"mv {own} {own}.old; mv {closed} {own}")
    result = lab.sh(f"ls {own} || cat {own}/records", PLAIN, status=1)
    assert (result.stdout, result.stderr.count("Permission denied")) == ("", 2)


def test_descendants_end_with_the_command(lab):
    script = "setsid sleep 7001 </dev/null &>/dev/null & sleep 0.3; exit 7"
    lab.sh(script, ISOLATE, status=7)
    assert sleepers(lab, 7001) == []
    lab.sh(script, RUN, status=7)
    (pid,) = sleepers(lab, 7001)
    lab.sh(f"kill {pid}")


def test_killing_the_run_ends_all_of_it(lab):
    script = (
        f"{' '.join(ISOLATE)} -- bash -c 'setsid sleep 7002 & sleep 7002' & echo $!; sleep 7003"
    )
    with lab.guest.spawn(script, user="alice", cwd="/") as shell:
        pid = shell.readline()
        wait_until(lambda: len(sleepers(lab, 7002)) == 2)
        lab.sh(f"kill -KILL {pid}")
        wait_until(lambda: not sleepers(lab, 7002))


def test_signals_and_statuses(lab):
    with start(lab, "trap 'exit 9' TERM; echo; sleep 7004 & wait") as job:
        lab.sh(f"kill -TERM {job.pid}")
        assert job.wait().status == 9
    assert (
        lab.sh(f"{' '.join(ISOLATE)} -- sh -c 'kill -USR1 $$' || echo $?").stdout
        == f"{128 + signal.SIGUSR1}\n"
    )
    for command, status in (("no-such-program", 127), ("/etc/passwd", 126)):
        assert "cannot run" in lab.sh(f"{' '.join(ISOLATE)} -- {command}", status=status).stderr


def test_the_environment_and_descriptors_pass_whole(lab):
    variables = {"LD_LIBRARY_PATH": "/none", "LOCALDOMAIN": "a b\nc", "CITADEL_INIT": "1"}
    own = "^TMPDIR=|^RES_OPTIONS=|/citadel/trust/"
    script = (
        f"env -0 | grep -zEv '{own}' | sort -z; ls /proc/self/fd; "
        "grep ^Sig /proc/self/status | grep -v SigQ"
    )
    assert lab.out(script, ISOLATE, env=variables) == lab.out(script, RUN, env=variables)


def test_the_network_is_a_loopback_of_its_own(lab):
    lab.apply(release("anywhere"))
    serve = (
        "import socket; s = socket.create_server(('127.0.0.1', 7005)); print(flush=True); input()"
    )
    with lab.guest.spawn(["python3", "-c", serve], user="bob") as server:
        server.readline()
        connect = "exec 3<>/dev/tcp/127.0.0.1/7005"
        lab.out(connect, RUN)
        assert "Connection refused" in lab.sh(connect, ISOLATE, status=1).stderr
    assert lab.out("ip -brief link | cut -d' ' -f1", ISOLATE) == "lo\n"


def test_a_process_more_secret_than_its_network_is_refused(lab):
    listen = "python3 -c \"import socket; socket.create_server(('127.0.0.1', 0))\""
    lab.out(listen, ISOLATE)
    more = f"citadel run --secrecy {OTHER}"
    assert "Permission denied" in lab.sh(f"{more} -- {listen}", ISOLATE, status=1).stderr
    lab.sh(f"{more} --isolate -- {listen}", ISOLATE)


def test_output_to_a_file(lab):
    folder = lab.folder(inside="/tmp")
    assert lab.out("echo hello", [*ISOLATE, "--output", f"{folder}/out"]) == ""
    assert lab.out(f"cat {folder}/out", RUN) == "hello\n"
