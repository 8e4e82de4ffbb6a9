# SPDX-License-Identifier: Apache-2.0
"""`terminal` covers the terminal of the outermost run and no other output. The log names each."""

import json
import os
import socket

import pytest
from channels.terminals import open_terminal, take_control
from probes import Buffer
from sites import ALICE, SECRET, TRUSTED, endorsement, release

RUN = f"citadel run --secrecy {SECRET}"
ROW = "INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'secret', '{}');"


def on_terminal(site, script):
    """What alice's terminal shows."""
    command = ["sh", "-c", f"{script}\necho '<end>'"]
    size = os.terminal_size((80, 24))
    with site.guest.spawn(command, user="alice", cwd="/", terminal=size) as shell:
        return shell.read_until("<end>").replace("\r", "").removesuffix("<end>")


def log(site, options):
    lines = site.guest.run(f"citadel log --json --user alice {options}").stdout.splitlines()
    return [json.loads(line) for line in lines]


def open_output(site, reader, kind):
    """The end that is read, and the end that is written."""
    if kind == "terminal":
        return open_terminal(reader)
    if kind == "pipe":
        return reader.pipe()
    if kind == "file":
        path = site.file()
        return reader.open(path), reader.open(path, os.O_WRONLY)
    ends = Buffer(8)
    reader.call("socketpair", socket.AF_UNIX, socket.SOCK_STREAM, 0, ends)
    return ends.unpack("2i")


def start_run(parent, output, *tags):
    command = parent.clone()
    command.call("dup2", output, 1)
    command.change(add=tags, keep_output=True)
    return command


@pytest.mark.parametrize("kind", ["file", "pipe", "socket"])
def test_only_a_terminal_is_covered(site, kind):
    site.apply(release("terminal"))
    reader = site.process(uid=ALICE)
    (screen, terminal), (other, other_end) = open_terminal(reader), open_output(site, reader, kind)
    start_run(reader, terminal, SECRET).write(1, b"total")
    assert reader.read(screen) == b"total"
    command = start_run(reader, other_end, SECRET)
    assert command.error("write", 1, b"rows", 4) == "EACCES"
    refusal = json.loads(site.guest.run("citadel why --json").stdout)[0]
    assert (refusal["destination"], refusal["output"]) == ("output", kind)
    assert refusal["obstacles"][0]["problem"].endswith(f"terminal, but this output is a {kind}")

    site.apply(release("output"))
    command.write(1, b"total")
    assert reader.read(other) == b"total"
    latest = [entry for entry in log(site, "--kind release") if entry["pid"]][-1]
    assert (latest["destination"], latest["output"]) == ("output", kind)


@pytest.mark.parametrize(("call", "arguments"), [("utimensat", [0, 0, 0]), ("fchmod", [0o622])])
def test_its_node_is_not_covered_since_anyone_can_stat_that(site, call, arguments):
    site.apply(release("terminal"))
    reader = site.process()
    command = start_run(reader, open_terminal(reader)[1], SECRET)
    assert command.error(call, 1, *arguments) == "EACCES"
    command.write(1, b"total")
    site.apply(release("output"))
    command.call(call, 1, *arguments)


def test_another_terminal_is_not_covered(site):
    site.apply(release("terminal"))
    reader = site.process()
    (screen, first), (_, second) = open_terminal(reader), open_terminal(reader)
    command = reader.clone()
    command.call("dup2", first, 1)
    command.change(keep_output=True)
    command.call("dup2", second, 1)
    take_control(command, second)
    command.change(add=[SECRET], keep_output=True)
    assert command.error("write", 1, b"rows", 4) == "EACCES"
    command.write(first, b"total")
    assert reader.read(screen) == b"total"


def test_a_process_outside_a_run_has_no_terminal(site):
    site.apply(release("terminal"))
    reader = site.process()
    screen, terminal = open_terminal(reader)
    command = reader.clone()
    command.call("dup2", terminal, 1)
    command.change(add=[SECRET])
    assert command.error("write", 1, b"rows", 4) == "EACCES"
    start_run(reader, terminal, SECRET).write(1, b"total")
    assert reader.read(screen) == b"total"


def test_an_endorsement_from_the_terminal(site):
    typist = site.process()
    (keyboard, terminal), (_, other) = open_terminal(typist), open_terminal(typist)
    command = start_run(typist, terminal, TRUSTED)
    typist.write(keyboard, b"yes\n")
    assert command.error("read", terminal, Buffer(8), 8) == "EACCES"
    site.apply(endorsement("terminal"))
    assert command.read(terminal) == b"yes\n"
    assert command.error("read", other, Buffer(8), 8) == "EACCES"


@pytest.mark.parametrize("run", [RUN, f"{RUN} --isolate", f"{RUN} -- {RUN}"])
def test_a_run_prints_by_any_name_of_its_terminal(site, run):
    site.apply(release("terminal"))
    script = "echo one; echo two >&2; echo three >/dev/tty; echo four | cat"
    assert on_terminal(site, f"{run} -- sh -c '{script}'") == "one\ntwo\nthree\nfour\n"
    latest = log(site, "--kind release")[-1]
    assert (latest["destination"], latest["output"]) == ("terminal", "terminal")


def test_the_terminal_can_be_opened_again(site):
    site.apply(release("terminal"))
    script = 'echo one >/dev/stdout; echo two >"$(tty)"'
    assert on_terminal(site, f"{RUN} -- sh -c '{script}'") == "one\ntwo\n"


def test_a_user_who_redirects_is_told_so(site):
    site.apply(release("terminal"))
    path = site.file()
    shown = on_terminal(site, f"{RUN} -- sh -c 'echo rows; echo total >&2' >{path}; citadel why")
    assert "lets it print to a terminal, but not to a file" in shown
    assert "\ntotal\n" in shown
    assert "a row covers the terminal, but this output is a file\n" in shown
    assert "'terminal');" not in shown
    assert site.root.read_file(path) == b""
    rows = site.guest.run("citadel log --rows").stdout
    assert f"\n-- {ROW.format('output')}\n" in rows


def test_the_terminal_is_offered_as_the_narrower_row(site):
    site.apply()
    shown = on_terminal(site, f"{RUN} -- echo total")
    assert "total" not in shown
    assert shown.index(ROW.format("output")) < shown.index(ROW.format("terminal"))
    assert f"narrower row {ROW.format('terminal')}" in site.guest.run("citadel why").stdout
    narrower = f"-- Narrower row: {ROW.format('terminal')}\n"
    assert narrower in site.guest.run("citadel log --rows").stdout

    piped = site.guest.run(f"{RUN} -- echo total", user="alice", check=False)
    assert "terminal" not in piped.stderr
    assert narrower not in site.guest.run("citadel log --rows").stdout
    site.apply(ROW.format("terminal"))
    assert on_terminal(site, f"{RUN} -- echo total") == "total\n"


def test_the_log_names_each_file_that_output_went_to(site):
    site.apply(release("output"))
    first, second, unused = (site.file() for _ in range(3))
    script = f"{RUN} -- echo 1 >{first}; {RUN} -- echo 2 >{second}; {RUN} -- true >{unused}"
    site.guest.run(script, user="alice")
    entries = [e for e in log(site, "--kind release") if e["object"] in (first, second, unused)]
    assert [(e["object"], e["command"], e["output"], e["count"]) for e in entries] == [
        (first, "echo", "file", 1),
        (second, "echo", "file", 1),
    ]
    text = site.guest.run("citadel log --kind release").stdout
    assert f" object={second} destination=output output=file " in text
