# SPDX-License-Identifier: Apache-2.0
"""What ordinary programs do that carries no labelled data anywhere, and so must work."""

import os

import pytest
from lab import ISOLATE, MARKER, RUN
from sites import OTHER, SECRET, release, row

TERMINAL = os.terminal_size((80, 24))
either_way = pytest.mark.parametrize("under", [RUN, ISOLATE], ids=["run", "isolate"])
either_user = pytest.mark.parametrize("user", ["alice", "root"])


def python(code):
    return f"python3 - <<'END'\n{code}\nEND"


def test_a_read_lock_on_a_public_database_keeps_writers_out(lab):
    db = f"{lab.folder()}/public.db"
    lab.out(f"sqlite3 {db} 'create table t(a); insert into t values (7)'")
    assert lab.out(f"sqlite3 -readonly {db} 'select a from t'", RUN) == "7\n"
    with lab.guest.spawn([*RUN, "--", "sqlite3", "-readonly", db], user="alice") as reader:
        reader.write("begin; select a from t;\n")
        assert reader.readline() == "7"
        assert "database is locked" in lab.sh(f"sqlite3 {db} 'delete from t'", status=5).stderr
        reader.write("commit; select 8;\n")
        assert reader.readline() == "8"
        lab.out(f"sqlite3 {db} 'delete from t'")


def test_a_reader_that_locks_too_often_waits_and_does_not_fail(lab):
    db = f"{lab.folder()}/public.db"
    lab.out(f"sqlite3 {db} 'create table t(a); insert into t values (7)'")
    queries = "select a from t;\n" * 20
    assert lab.out(f"sqlite3 -readonly {db}", RUN, input=queries) == "7\n" * 20


@either_way
def test_interfaces_can_be_listed(lab, under):
    assert "127.0.0.1/8" in lab.out("ip -brief address; ip route; ip neighbour", under)
    assert lab.out(python("import socket; print(socket.if_nameindex()[0][1])"), under) == "lo\n"


def test_only_a_labelled_network_can_be_configured(lab):
    script = """
        ip address add 10.9.8.7/24 dev lo; ip link set lo mtu 1400 up
        ip route add 10.5.0.0/16 dev lo
        echo 80 >/proc/sys/net/ipv4/ip_unprivileged_port_start
        ip -brief address | grep -o 10.9.8.7; ip route | grep -o 10.5.0.0
    """
    assert lab.out(script, ISOLATE, user="root") == "10.9.8.7\n10.5.0.0\n"
    assert lab.out(script, [*RUN, "--", "unshare", "-rn"]) == "10.9.8.7\n10.5.0.0\n"
    for line in script.replace(";", "\n").strip().splitlines()[:4]:
        assert lab.sh(line, RUN, user="root", status=None).status != 0
    # One end of the pair could be put in another network.
    pair = "ip link add name one type veth peer name two"
    lab.out(pair, ["unshare", "-n"], user="root")
    lab.sh(pair, ISOLATE, user="root", status=2)


def test_what_needs_places_of_its_own_works_when_isolated(lab):
    scripts = (
        python("import multiprocessing as m; print(sum(m.Pool(2).map(abs, [-3, 4])))"),
        python(
            "import socket; s = socket.create_server(('127.0.0.1', 0)); "
            "socket.create_connection(s.getsockname()); print(7)"
        ),
        "git config --global lab.seven 7; git config lab.seven",
        "echo 'echo 7' | bash -i 2>/dev/null; grep -qx 'echo 7' ~/.bash_history",
    )
    for script in scripts:
        assert lab.sh(script, RUN, status=None).status != 0
        assert lab.out(script, ISOLATE) == "7\n"


@either_way
@either_user
def test_bubblewrap(lab, under, user):
    folder = lab.folder(SECRET, user=user)
    assert lab.out("bwrap --ro-bind / / true", under, user=user) == ""
    script = f"""
        bwrap --unshare-all --hostname box --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp \\
            --mqueue /dev/mqueue --bind {folder} /mnt --chdir /mnt \\
            sh -c 'cp records /tmp/a; cp /tmp/a copy; : >/dev/mqueue/q; hostname
            script -qc "echo $$" /dev/null'
        cat {folder}/copy
    """
    assert lab.out(script, under, user=user).split() == ["box", "2", MARKER]


@either_user
def test_a_labelled_overlay_has_its_mounter_s_label(lab, user):
    lower, work = lab.folder(user=user), lab.folder(SECRET, user=user)
    script = f"""
        cd {work}; mkdir upper work top
        mount -t overlay -o userxattr,lowerdir={lower},upperdir=upper,workdir=work none top
        echo more >>top/records; citadel ls upper/records; cat top/records
    """
    printed = lab.out(script, [*RUN, "--", "unshare", "-rm"], user=user)
    assert printed.split() == [f"secrecy={SECRET}", "upper/records", MARKER, "more"]
    assert lab.out(f"cat {lower}/records") == f"{MARKER}\n"


def test_an_overlay_cannot_put_its_changes_in_an_unlabelled_folder(lab):
    public, work = lab.folder(), lab.folder(SECRET)
    lab.sh(f"mkdir {public}/upper; mkdir -p {public}/work/work")
    options = f"userxattr,lowerdir={work},upperdir={public}/upper,workdir={public}/work"
    script = f"mount -t overlay -o {options} none /mnt; touch /mnt/records /mnt/name"
    assert lab.sh(script, [*RUN, "--", "unshare", "-rm"], status=None).status != 0
    assert lab.out(f"find {public}/upper {public}/work/work -mindepth 1") == ""


def test_a_change_of_label_copies_nothing_up_in_a_labelled_overlay(lab):
    public, work = lab.folder(), lab.folder(SECRET)
    lab.sh(f"mkdir {public}/upper")
    options = f"userxattr,lowerdir=/mnt,upperdir={public}/upper,workdir={work}"
    script = f"""
        mount -t tmpfs none /mnt; touch /mnt/name /mnt/other; citadel label --add {OTHER} /mnt/other
        mount -t overlay -o {options} none /opt; citadel label --add {OTHER} /opt/name
    """
    ran = lab.sh(script, [*RUN, "--", "unshare", "-rm"], status=1)
    assert "/mnt/other" not in ran.stderr
    assert "in an overlay that a labelled process mounted" in ran.stderr
    assert lab.out(f"ls {public}/upper") == ""


def test_labelled_mounts_change_nothing_outside(lab):
    shared = lab.name()
    lab.sh(
        f"mkdir {shared}; mount -t tmpfs none {shared}; mount --make-shared {shared}; "
        f"mkdir {shared}/a",
        user="root",
    )
    inside = ["unshare", "-m", "--propagation", "unchanged"]
    for script in (f"mount -t tmpfs name {shared}/a", f"mount -o remount,size=1m {shared}"):
        before = lab.out(f"grep {shared} /proc/mounts")
        lab.sh(script, RUN, user="root", status=32)
        lab.sh(script, [*RUN, "--", *inside], user="root", status=32 if "remount" in script else 0)
        assert lab.out(f"grep {shared} /proc/mounts") == before
        lab.sh(script, inside, user="root")
        assert lab.out(f"grep {shared} /proc/mounts") != before
    for kind in ("sysfs", "cgroup2", "securityfs", "binfmt_misc"):
        lab.sh(f"mount -t {kind} none /mnt", ["unshare", "-m"], user="root")
        lab.sh(f"mount -t {kind} none /mnt", [*RUN, "--", "unshare", "-m"], user="root", status=32)
    lab.sh(f"umount -R {shared}", user="root")


@pytest.mark.parametrize("kind", ["mount", "uts", "ipc", "net", "pid"])
def test_only_the_same_label_enters_a_labelled_namespace(lab, kind):
    script = "read -r pid _ </proc/self/stat; echo $pid; read"
    command = [*RUN, "--", "unshare", f"--{kind}", "--fork", "bash", "-c", script]
    with lab.guest.spawn(command) as inside:
        enter = f"nsenter --{kind} --target {inside.readline()} true"
        lab.out(enter, RUN, user="root")
        for under in ((), [*RUN, "--secrecy", OTHER]):
            lab.sh(enter, under, user="root", status=1)


def test_the_message_when_the_device_is_hidden(lab):
    run = " ".join([*RUN, "--", "true"])
    result = lab.sh(f"bwrap --ro-bind / / --dev /dev {run}", status=125)
    assert "this kernel runs Citadel, but /dev/citadel is hidden here" in result.stderr
    lab.sh(f"bwrap --ro-bind / / --dev /dev --dev-bind /dev/citadel /dev/citadel {run}")


@either_way
def test_an_editor_that_a_script_started_can_be_stopped(lab, under):
    folder, script = lab.folder(SECRET), lab.name("/tmp")
    lab.guest.write(script, f"{' '.join(under)} -- nano {folder}/records\necho left $?\n")
    environment = {"TERM": "vt100", "PS1": "ready> "}
    shell = lab.guest.spawn(
        "exec bash --norc", user="alice", cwd="/", terminal=TERMINAL, env=environment
    )
    with shell:
        shell.write(f"sh {script}\n")
        for _ in range(2):
            shell.read_until(MARKER)
            shell.write("\x14\x1a")  # nano's keys for suspending
            shell.read_until("Stopped")
            shell.read_until("ready> ")
            shell.write("fg\n")
        shell.read_until(MARKER)
        shell.write("\x18")
        shell.read_until("left 0")


def test_a_script_gets_the_terminal_back_from_an_isolated_shell(lab):
    script = (
        f"{' '.join(ISOLATE)} -- env 'PS1=inner> ' bash --norc; echo again; read word; "
        "echo got-$word"
    )
    with lab.guest.spawn(["sh", "-c", script], user="alice", cwd="/", terminal=TERMINAL) as shell:
        shell.read_until("inner> ")
        shell.write("sh -c 'echo sleep$((1+1)); exec sleep 7010'\n")
        shell.read_until("sleep2")
        shell.write("\x1a")
        shell.read_until("Stopped")
        shell.write("kill -9 %1; exit\nexit\n")
        shell.read_until("again")
        shell.write("word\n")
        shell.read_until("got-")


@pytest.fixture
def sudo(lab):
    folder = lab.name()
    rule = "alice ALL=(bob) NOPASSWD: ALL"
    lab.sh(
        f"mkdir {folder}; echo '{rule}' >{folder}/lab; mount --bind {folder} /etc/sudoers.d",
        user="root",
    )
    yield
    lab.sh("umount /etc/sudoers.d", user="root")


@either_way
@either_user
def test_sudo(lab, sudo, under, user):
    lab.apply(release("output", who="user:bob"))
    assert lab.sh("sudo -n -u bob id -un", under, user=user).stdout == "bob\n"


def test_why_explains_what_a_setuid_program_was_refused(lab, sudo):
    assert lab.sh("sudo -n -u bob id -un", RUN, status=1).stdout == ""
    refusals = lab.json("citadel why -n 8 --json")
    assert ("id", "bob", "output") in {
        (each["command"], each["user"], each["destination"]) for each in refusals
    }
    assert "id" not in {
        each["command"] for each in lab.json("citadel why -n 8 --json", user="nobody")
    }


def test_stat_beside_a_labelled_folder_gives_only_the_type(lab):
    parent = lab.folder()
    folder = lab.folder(SECRET, inside=parent)
    lab.sh(
        f"cd {parent}; ln records link; ln -s records symlink; "
        f"citadel label --no-dereference --add {SECRET} records symlink"
    )
    blank = lab.out(
        f"stat -c '%F %a %s %b %h %u %g %X %Y %Z %W' {folder} {parent}/{{records,symlink}}"
    )
    assert blank.splitlines() == [
        f"{kind} 0 0 0 1 65534 65534 0 0 0 0"
        for kind in ("directory", "regular empty file", "symbolic link")
    ]
    assert lab.out(f"stat -c '%a %s %h %U' {parent}/records", RUN) == "644 14 2 alice\n"
    lab.sh(f"rm {parent}/symlink")
    assert "?" not in lab.out(f"ls -l {parent}; find {parent} -maxdepth 1 -size -1")
    lab.sh(f"stat {folder}/records", status=1)


@either_user
def test_archivers_still_fail_loudly(lab, user):
    parent = lab.folder()
    lab.folder(SECRET, inside=parent)
    lab.sh(f"citadel label --add {SECRET} {parent}/records")
    for command in (
        f"tar -c {parent} | wc",
        f"rsync -a {parent} {lab.name('/tmp')}",
        f"cp -r {parent} {lab.name('/tmp')}",
    ):
        result = lab.sh(command, user=user, status=None)
        assert result.status != 0
        assert result.stderr.count("Permission denied") >= 2, result.stderr


def test_an_automatic_grant_still_gives_the_true_values(lab):
    folder = lab.folder()
    lab.sh(f"citadel label --add {SECRET} {folder}/records")
    size = f"citadel run -- stat -c %s {folder}/records"
    assert lab.out(size, user="bob") == "0\n"
    lab.apply(
        row("grants", who="user:bob", tag=SECRET, privilege="add", automatic=1),
        release("output", who="user:bob"),
    )
    assert lab.out(size, user="bob") == "14\n"


def test_a_labelled_root_makes_no_device_node(lab):
    folder = lab.folder(SECRET, user="root")
    for kind in "bc":
        result = lab.sh(f"mknod {folder}/node {kind} 1 3", RUN, user="root", status=1)
        assert "Operation not permitted" in result.stderr
        assert lab.why("root")["reason"] == "device nodes cannot be labelled"
    lab.out(
        f"mknod {folder}/fifo p; ln {folder}/fifo {folder}/link; chmod 600 {folder}/link",
        RUN,
        user="root",
    )
    lab.out(f"mknod {lab.name()} c 1 3", user="root")
