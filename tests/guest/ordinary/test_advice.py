# SPDX-License-Identifier: Apache-2.0
"""What `citadel why` says first is carried out. The operation must then work, and leak nothing."""

import pytest
from lab import MARKER, RUN
from sites import OTHER, SECRET, release, row

HOME = "/home/alice"
LISTEN = "import socket; s = socket.socket({}); s.bind({}); s.listen()"
# Each is run with $PLACE a new unlabelled folder there, and prints the marker if all goes well.
REFUSALS = {
    "tmp": ("/srv", "cp $RECORDS /tmp/$NAME; cat /tmp/$NAME", "--private-tmp"),
    "shared memory": ("/srv", "cp $RECORDS /dev/shm/$NAME; cat /dev/shm/$NAME", "--private-tmp"),
    "var tmp": ("/srv", "cp $RECORDS /var/tmp/$NAME; cat /var/tmp/$NAME", "--isolate"),
    "home": ("/srv", "cp $RECORDS ~/$NAME; cat ~/$NAME", "--isolate"),
    "folder in home": (HOME, "cp $RECORDS $PLACE/new; cat $PLACE/new", "--isolate"),
    "own folder": ("/srv", "cp $RECORDS $PLACE/new; cat $PLACE/new", "citadel label -r"),
    "own folder in tmp": ("/tmp", "cp $RECORDS $PLACE/new; cat $PLACE/new", "citadel label -r"),
    "own file": ("/srv", "cat $RECORDS >$PLACE/records; cat $PLACE/records", "citadel label --add"),
    "any port": (
        "/srv",
        f'python3 -c "{LISTEN.format("", ("127.0.0.1", 0))}"; cat $RECORDS',
        "--private-net",
    ),
    "one port": (
        "/srv",
        f'python3 -c "{LISTEN.format("", ("127.0.0.1", 8123))}"; cat $RECORDS',
        "--private-net",
    ),
    "abstract socket": (
        "/srv",
        f'python3 -c "{LISTEN.format(1, "chr(0) + chr(65)")}"; cat $RECORDS',
        "--private-net",
    ),
}


def carry_out(lab, fix, *rows):
    """Returns what to run the operation under now."""
    if fix["option"]:
        return [*RUN, fix["option"]]
    if fix["row"]:
        lab.apply(*rows, fix["row"])
    else:
        lab.sh(fix["command"], user="root" if fix["command"] == "citadel refresh" else "alice")
    return RUN


def secret_records(lab):
    """A file whose marker is in no other."""
    path, marker = f"{lab.folder(SECRET)}/records", f"{MARKER}{lab.name('')}"
    lab.sh(f"echo {marker} >{path}", RUN)
    return path, marker


@pytest.mark.parametrize("name", REFUSALS)
def test_the_first_fix_works_and_leaks_nothing(lab, name):
    inside, script, expected = REFUSALS[name]
    (records, marker), place = secret_records(lab), lab.folder(inside=inside)
    variables = {"RECORDS": records, "PLACE": place, "NAME": lab.name("")[1:]}
    lab.sh(script, RUN, env=variables, status=1)
    (obstacle,) = lab.why()["obstacles"]
    first = obstacle["fixes"][0]
    assert (first["option"] or first["command"]).startswith(expected)
    assert "anywhere" not in (obstacle["row"] or "")

    assert lab.out(script, carry_out(lab, first), env=variables) == f"{marker}\n"
    assert lab.leaks(marker, "/tmp", "/var/tmp", "/dev/shm", HOME, place) == ""


def test_another_user_s_folder_is_for_the_owner_to_label(lab):
    (records, marker), place = secret_records(lab), lab.folder(user="root")
    lab.sh(f"chmod 777 {place}", user="root")
    script = f"cp {records} {place}/new; cat {place}/new"
    lab.sh(script, RUN, status=1)
    first = lab.why()["obstacles"][0]["fixes"][0]
    assert first["row"].startswith("INSERT INTO paths")
    assert lab.out(script, carry_out(lab, first)) == f"{marker}\n"
    assert lab.leaks(marker, place) == ""


@pytest.mark.parametrize("inside", ["/srv", HOME])
def test_sed_in_place_on_a_labelled_file_in_an_unlabelled_folder(lab, inside):
    place, marker = lab.folder(inside=inside), lab.name("marker")
    lab.sh(f"echo {marker} >{place}/notes; citadel label --add {SECRET} {place}/notes")
    script = f"sed -i s/^/edited-/ {place}/notes"
    lab.sh(script, RUN, status=4)
    (obstacle,) = lab.why()["obstacles"]
    assert any(f"can make {place}/notes public" in text for text in obstacle["warnings"])
    lab.sh(script, carry_out(lab, obstacle["fixes"][0]))
    assert lab.out(f"cat {place}/notes", RUN) == f"edited-{marker}\n"
    assert lab.leaks(marker, place) == ""


def test_the_option_comes_before_the_row_and_a_home_folder_is_warned_of(lab):
    lab.sh("touch ~/new", RUN, status=1)
    lines = [line.split(maxsplit=1) for line in lab.out("citadel why").splitlines()]
    assert [words[0] for words in lines[5:]] == [
        "obstacle",
        "safe",
        "missing",
        "narrower",
        "warning",
    ]
    assert f"{HOME} is a home folder" in lines[-1][1]


def test_no_row_is_offered_that_would_not_help(lab):
    lab.sh("echo 1 >/proc/sys/vm/stat_interval", RUN, user="root", status=1)
    assert lab.why("root")["obstacles"][0]["row"] is None
    with lab.guest.spawn("exec sleep 9000", user="alice") as outside:
        lab.sh(f"kill {outside.pid}", RUN, status=1)
        (obstacle,) = lab.why()["obstacles"]
        assert (obstacle["row"], len(obstacle["fixes"])) == (None, 1)


def test_rows_from_the_log_put_the_option_first_and_leave_the_row_out(lab):
    lab.apply()
    place = lab.folder()
    listen = LISTEN.format("", ("127.0.0.1", 0))
    lab.sh(f'touch /tmp/new ~/new {place}/new || python3 -c "{listen}"', RUN, status=1)
    for user in ("root", "alice"):
        text = lab.out("citadel log --rows", user=user)
        rows = [line for line in text.splitlines() if line.startswith("INSERT")]
        assert [f"directory:{place}" in line for line in rows] == [True]
        assert text.index("--private-tmp") < text.index("'directory:/tmp'")
        assert "--private-net" in text
        assert "'anywhere')" not in text


def test_a_program_that_was_replaced(lab):
    (records, marker), place, program = secret_records(lab), lab.folder(), lab.name()
    replace = f"cp /usr/bin/cp {program}.new; mv {program}.new {program}"
    lab.sh(replace, user="root")
    lab.apply(
        release(f"directory:{place}", program=program), row("settings", name="refresh", value="on")
    )
    script = f"{program} {records} {place}/out"
    question = f"citadel why --user alice --secrecy {SECRET} --program {program} create {place}/out"
    lab.sh(question, user="root")
    lab.sh(replace, user="root")

    lab.sh(script, RUN, status=1)
    (obstacle,) = lab.why()["obstacles"]
    assert "has been replaced" in obstacle["problem"]
    assert (obstacle["row"], obstacle["narrower_row"]) == (None, None)
    answer = lab.sh(question, user="root", status=1).stdout
    assert "has been replaced" in answer
    assert "INSERT" not in answer
    assert "INSERT" not in lab.out("citadel log --rows", user="root")

    lab.sh(script, carry_out(lab, obstacle["fixes"][0]))
    assert lab.out(f"cat {place}/out") == f"{marker}\n"
    lab.sh(f"cp {records} {place}/other", RUN, status=1)
    assert "no release lets" in lab.why()["obstacles"][0]["problem"]


@pytest.mark.parametrize("command", ["publish {} {}/out", f"label --remove {SECRET} {{}}"])
def test_a_refused_removal_names_the_privilege(lab, command):
    place = lab.folder()
    lab.sh(f"citadel label --add {SECRET} {place}/records")
    command = f"citadel {command.format(f'{place}/records', place)}"
    lab.sh(command, status=1)
    refusal = lab.why()
    assert f"may not remove '{SECRET}'" in refusal["reason"]
    assert refusal["object"] == f"{place}/records"
    (obstacle,) = refusal["obstacles"]
    assert any("defeats" in text for text in obstacle["warnings"])
    lab.apply(obstacle["row"])
    lab.sh(command)


def test_publishing_from_a_labelled_folder_does_not_blame_the_destination(lab):
    lab.sh(f"citadel publish {lab.folder(SECRET)}/records {lab.folder()}/out", status=1)
    assert f"may not remove '{SECRET}'" in lab.why()["reason"]


def test_a_refused_change_of_a_process_s_label(lab):
    lab.sh(f"citadel run --secrecy {OTHER} -- true", user="bob", status=125)
    (obstacle,) = lab.why("bob")["obstacles"]
    lab.apply(obstacle["row"])
    lab.sh(f"citadel run --secrecy {OTHER} -- true", user="bob")


def test_a_capability_is_named(lab):
    lab.sh("date -s @$(date +%s)", RUN, user="root", status=1)
    assert lab.why("root")["object"] == "the capability CAP_SYS_TIME"


def test_the_pid_is_the_host_s(lab):
    script = "read -r pid _ </proc/self/stat; echo $pid $$; : >/tmp/new"
    outside, inside = lab.sh(script, [*RUN, "--", "unshare", "-rpf"], status=1).stdout.split()
    assert (lab.why()["pid"], inside) == (int(outside), "1")
