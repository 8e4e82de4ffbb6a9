# SPDX-License-Identifier: Apache-2.0
"""`citadel run`, in the guest."""

import json
import os
import re
import signal

import pytest

MEDICAL = "citadel run --secrecy medical"
PAYROLL = "citadel run --secrecy payroll"
PAYROLL_ROW = (
    "INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'payroll', 'output');"
)
TERMINAL = os.terminal_size((200, 24))


def test_the_command_runs_under_the_label(site):
    result = site.run(f"{MEDICAL} -- cat records/a")
    assert (result.stdout, result.stderr) == ("SECRET\n", "")
    site.run("citadel run -- cat records/a", status=1)


@pytest.mark.parametrize(
    ("options", "user", "cause"),
    [
        ("--secrecy medical", "bob", "medical"),
        ("--secrecy unheard-of", "alice", "unheard-of"),
        ("--secrecy vetted", "alice", "integrity"),
    ],
)
def test_a_label_that_cannot_be_had_starts_and_makes_nothing(site, options, user, cause):
    command = f"TMPDIR=$PWD citadel run {options} --output out -- touch ran"
    assert cause in site.run(command, user=user, status=125).stderr
    assert site.run("ls").stdout == "records\n"


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("sh -c 'exit 7'", 7, ""),
        ("sh -c 'exit 127'", 127, ""),
        ("setsid sh -c 'exit 168'", 168, ""),
        ("no-such", 127, "citadel: cannot run no-such: No such file or directory\n"),
        ("./records/a", 126, "citadel: cannot run ./records/a: Permission denied\n"),
    ],
)
def test_exit_status(site, command, status, message):
    # The child may not write to this standard error, so any message is the parent's.
    result = site.run(f"{MEDICAL} --secrecy payroll --output out -- {command}", status=status)
    assert result.stderr == message


def test_death_by_a_signal_is_passed_on(site):
    command = [*MEDICAL.split(), "--", "sh", "-c", "kill -USR1 $$"]
    script = f"import subprocess; print(subprocess.call({command}))"
    assert site.run(["python3", "-c", script]).stdout == f"{-signal.SIGUSR1}\n"


def test_the_command_is_stripped_even_with_no_tags(site):
    site.run("touch file && citadel label --add draft file")
    site.run("citadel run -- citadel label --remove draft file", status=1)
    site.run("citadel label --remove draft file")


def test_the_warning_gives_the_row_that_is_missing(site):
    command = f"{MEDICAL} --secrecy payroll -- echo hello"
    result = site.run(command, status=1)
    assert not result.stdout
    assert "echo will not be able to write to its standard output or error" in result.stderr
    assert re.findall("INSERT.*", result.stderr) == [PAYROLL_ROW]
    site.apply(PAYROLL_ROW)
    result = site.run(command)
    assert (result.stdout, result.stderr) == ("hello\n", "")


def test_the_warning_picks_the_missing_rows_from_many_tags(site):
    tags = [f"tag{number}" for number in range(9)]
    missing = {"tag1", "tag4", "tag8"}
    rows = [f"INSERT INTO tags (name) VALUES ('{tag}');" for tag in tags]
    rows += [
        f"INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', '{tag}', 'add');"
        for tag in tags
    ]
    rows += [PAYROLL_ROW.replace("payroll", tag) for tag in tags if tag not in missing]
    site.apply("\n".join(rows))
    options = " ".join(f"--secrecy {tag}" for tag in tags)
    warning = site.run(f"citadel run {options} -- true").stderr
    assert set(re.findall("INSERT.*", warning)) == {
        PAYROLL_ROW.replace("payroll", tag) for tag in missing
    }


def test_only_a_stream_that_would_fail_is_warned_of(site):
    assert "its standard error\n" in site.run(f"{PAYROLL} -- true >/dev/null").stderr
    assert not site.run(f"{PAYROLL} --output out -- true").stderr


def test_closed_streams_stay_closed(site):
    assert site.run(f"{MEDICAL} -- sh -c 'ls /proc/$$/fd' <&- 2>&-").stdout == "1\n"


@pytest.mark.parametrize(
    ("options", "secrecy", "integrity"),
    [("", [], []), ("--secrecy medical", ["medical"], []), ("--integrity vetted", [], ["vetted"])],
)
def test_tmpdir_has_the_label_and_is_removed(site, options, secrecy, integrity):
    script = """
        set -e; cd "$TMPDIR"; test "$(stat -c %a .)" = 700
        mkdir -p locked/in; echo >locked/in/file; ln -s "$OLDPWD/keep" link; chmod 0 locked
        citadel ls --json "$TMPDIR"
    """
    site.run("mkdir tmp keep && touch keep/file")
    result = site.run(
        ["env", f"TMPDIR={site.path}/tmp", "citadel", "run", *options.split(), "sh", "-c", script]
    )
    (found,) = json.loads(result.stdout)
    assert found["path"].startswith(f"{site.path}/tmp/")
    assert (found["secrecy"], found["integrity"], result.stderr) == (secrecy, integrity, "")
    assert site.run("find tmp keep").stdout == "tmp\nkeep\nkeep/file\n"


def test_nested_runs(site):
    site.apply(PAYROLL_ROW)
    inner = """sh -c 'touch "$TMPDIR/file" && citadel ls "$TMPDIR/file"'"""
    result = site.run(f"TMPDIR=$PWD {MEDICAL} -- {PAYROLL} -- {inner}")
    assert result.stdout.split()[0] == "secrecy=medical,payroll"
    assert not result.stderr
    assert site.run("ls").stdout == "records\n"


@pytest.mark.parametrize(
    ("before", "path"),
    [
        ("true", "out"),
        ("true", "records/out"),
        ("touch out", "out"),
        (f"{MEDICAL} --output out -- seq 100", "out"),
    ],
    ids=["new", "in a labelled directory", "empty", "from an earlier run"],
)
def test_output_goes_to_a_labelled_file(site, before, path):
    site.run(before)
    result = site.run(f"{MEDICAL} --output {path} -- sh -c 'cat records/a; echo error >&2'")
    assert (result.stdout, result.stderr) == ("", "")
    assert site.tags(path) == [["medical"]]
    assert site.run(f"{MEDICAL} -- cat {path}").stdout == "SECRET\nerror\n"


@pytest.mark.parametrize("labelling", ["true", "citadel label --add medical --add draft out"])
def test_output_leaves_a_file_with_another_label_alone(site, labelling):
    # The policy would let the command write to either file.
    site.apply("""INSERT INTO releases (who, tag, destination)
        VALUES ('anyone', 'medical', 'anywhere'), ('anyone', 'draft', 'output');""")
    site.run(f"echo precious >out && {labelling}")
    result = site.run(f"{MEDICAL} --output out -- cat records/a", status=125)
    assert "does not have the command's label" in result.stderr
    assert site.run(f"{MEDICAL} --secrecy draft -- cat out").stdout == "precious\n"


def test_output_must_be_a_regular_file(site):
    result = site.run(f"mkfifo out && {MEDICAL} --output out -- true", status=125)
    assert "not a regular file" in result.stderr


@pytest.fixture(params=["alice", "root"])
def either_user(request, site):
    """One who needs a user namespace, and one who does not."""
    site.apply("""
        INSERT INTO grants (who, tag, privilege) VALUES ('user:root', 'medical', 'add');
        INSERT INTO releases (who, tag, destination) VALUES ('user:root', 'medical', 'output');
    """)
    return request.param


def test_private_tmp(site, either_user):
    script = "cp records/a /tmp/copy && cp records/a /dev/shm/copy && echo $TMPDIR && ls -A /tmp"
    site.run(f"{MEDICAL} -- sh -c '{script}'", user=either_user, status=1)
    out = site.run("mktemp", user=either_user).stdout.strip()
    site.run(f"{MEDICAL} --private-tmp --output {out} -- sh -c '{script}'", user=either_user)
    assert site.run(f"{MEDICAL} -- cat {out}", user=either_user).stdout == "/tmp\ncopy\n"
    site.run(f"rm {out} && test ! -e /tmp/copy && test ! -e /dev/shm/copy", user=either_user)


def test_private_net(site, either_user):
    script = """if True:
        import socket
        server = socket.create_server(("127.0.0.1", 8000))
        socket.create_connection(("127.0.0.1", 8000)).send(open("records/a", "rb").read())
        print(server.accept()[0].recv(6).decode())
    """
    command = ["--", "python3", "-c", script]
    site.run([*MEDICAL.split(), *command], user=either_user, status=1)
    result = site.run([*MEDICAL.split(), "--private-net", *command], user=either_user)
    assert result.stdout == "SECRET\n"


@pytest.mark.parametrize(
    ("user", "wrapper"),
    [("alice", ""), ("root", ""), ("root", "setpriv --bounding-set -sys_admin,-net_raw")],
)
def test_namespaces_change_no_id_and_add_no_capability(site, user, wrapper):
    show = "grep -E '^(Uid|Gid|Cap)' /proc/self/status"
    inside = site.run(f"{wrapper} citadel run --private-tmp --private-net -- {show}", user=user)
    assert inside.stdout == site.run(f"{wrapper} {show}", user=user).stdout


def test_a_signal_to_the_parent_reaches_the_command(site):
    script = "trap 'echo caught; exit 3' TERM; echo ready; while :; do sleep 0.1; done"
    with site.spawn([*MEDICAL.split(), "--", "sh", "-c", script]) as process:
        process.readline()
        site.run(f"kill -TERM {process.pid}")
        result = process.wait()
    assert (result.status, result.stdout) == (3, "caught\n")


def test_killing_the_parent_kills_the_command(site):
    with site.spawn([*MEDICAL.split(), "--", "sh", "-c", "echo $$; exec sleep 600"]) as process:
        child = process.readline()
        site.run(f"kill -KILL {process.pid}; while kill -0 {child}; do sleep 0.1; done")


def test_a_signal_from_the_terminal_comes_once(site):
    # With the parent stopped, a forwarded copy could not merge with the terminal's own.
    script = """if True:
        import signal
        wanted = {signal.SIGINT, signal.SIGUSR1}
        signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
        print("ready")
        while True:
            print(f"<{signal.sigwait(wanted).name}>")
    """
    with site.spawn([*MEDICAL.split(), "python3", "-c", script], terminal=TERMINAL) as process:
        process.read_until("ready")
        site.run(f"kill -STOP {process.pid}")
        process.write("\x03")
        process.read_until("<SIGINT>")
        site.run(f"kill -USR1 {process.pid}; kill -CONT {process.pid}")
        assert "SIGINT" not in process.read_until("<SIGUSR1>")


@pytest.fixture
def shell(site):
    """Types at an interactive bash, and returns what it shows up to some text."""
    with site.spawn("PS1='outer> ' exec bash --norc --noediting -i", terminal=TERMINAL) as bash:

        def type_in(keys, until):
            bash.write(keys)
            return bash.read_until(until)

        type_in("stty -echo; unset HISTFILE; echo $((6 * 7))\n", "42")
        bash.read_until("outer> ")
        yield type_in


def test_a_run_can_be_stopped_and_resumed(shell):
    shell(f"{MEDICAL} -- sh -c 'echo ready; read line; echo got $line'\n", "ready")
    assert "Stopped" in shell("\x1a", "outer> ")
    assert "got it" in shell("fg\nit\n", "outer> ")


def test_job_control_in_a_labelled_shell(shell):
    start = f"PS1=in'ner> ' {MEDICAL} -- bash --norc --noediting -i\n"
    assert "job control" not in shell(start, "inner> ")
    shell("sh -c 'echo ready; read line; cat records/a'\n", "ready")
    assert "Stopped" in shell("\x1a", "inner> ")
    assert "SECRET" in shell("fg\n\n", "inner> ")
    assert "Stopped" in shell("suspend\n", "outer> ")
    shell("fg\n", "inner> ")
    assert "SECRET" in shell("cat records/a\n", "inner> ")
    shell("exit 5\n", "outer> ")
    assert "status 5" in shell("echo status $?\n", "outer> ")
