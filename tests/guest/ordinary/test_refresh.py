# SPDX-License-Identifier: Apache-2.0
"""`citadel refresh`."""

import pytest
from lab import MARKER, RUN, Lab
from link_messages import pb
from probes import Hub, Refused
from sites import SECRET, release, row

ON = row("settings", name="refresh", value="on")


def as_root(lab, script, **options):
    return lab.sh(script, user="root", **options)


def install(lab, path):
    as_root(lab, f"cp /usr/bin/tee {path}.new; mv {path}.new {path}")


def writes(lab, program, place):
    return lab.sh(f"echo | {program} {place}/out", RUN, status=None).status == 0


def test_it_needs_the_setting_and_root_but_no_key(lab):
    place, program = lab.folder(), lab.name()
    install(lab, program)
    rows = [release(f"directory:{place}", program=program)]
    lab.apply(*rows)
    install(lab, program)
    assert "('refresh', 'on')" in as_root(lab, "citadel refresh", status=1).stderr
    assert lab.out("citadel refresh --quiet", user="root") == ""
    assert not writes(lab, program, place)
    assert "refresh off" not in as_root(lab, "citadel status").stdout

    lab.apply(*rows, ON)
    assert "refresh off" in as_root(lab, "citadel status").stdout
    assert lab.out("citadel refresh", user="root") == "Nothing that the policy names has changed.\n"
    install(lab, program)
    assert "CAP_MAC_ADMIN" in lab.sh("citadel refresh", status=1).stderr
    lab.sh("citadel refresh", RUN, user="root", status=1)
    assert not writes(lab, program, place)
    assert (
        lab.out("CITADEL_KEY=/none citadel refresh", user="root")
        == f"Refreshed the program {program}.\n"
    )
    assert writes(lab, program, place)
    assert program in as_root(lab, "citadel log --kind refresh -n 1; citadel log --verify").stdout


def test_old_and_new_processes_count_through_a_refresh_a_restart_and_an_apply(lab):
    place, program = lab.folder(), lab.name()
    install(lab, program)
    rows = [release(f"directory:{place}", program=program), ON]
    lab.apply(*rows)

    def start():
        return lab.guest.spawn([*RUN, "--", program, "-a", f"{place}/out"], user="alice")

    def check(*jobs):
        as_root(lab, f": >{place}/out")
        for job in jobs:
            job.write("a\nb\n")
            assert [job.readline(), job.readline()] == ["a", "b"]
        as_root(
            lab,
            f"timeout 60 sh -c 'until [ $(wc -l <{place}/out) = {2 * len(jobs)} ]; "
            "do sleep 0.1; done'",
        )

    lab.sh(f": >{place}/out")
    with start() as old:
        check(old)
        install(lab, program)
        as_root(lab, "citadel refresh")
        with start() as new:
            check(old, new)
            lab.guest.monitor.stop()
            lab.guest.monitor.start()
            lab.apply(*rows)
            check(old, new)


def test_two_paths_to_one_program_that_part(lab):
    place, named, other = lab.folder(), lab.name(), lab.name()
    install(lab, named)
    as_root(lab, f"ln {named} {other}")
    lab.apply(release(f"directory:{place}", program=named), release("accept:1", program=other), ON)
    assert writes(lab, other, place)
    install(lab, named)
    as_root(lab, "citadel refresh")
    assert [writes(lab, program, place) for program in (named, other)] == [True, False]


def test_folders_that_are_made_afresh(lab):
    released, labelled = lab.folder(inside="/run"), lab.folder(inside="/run")
    trusted = (
        row("tags", name="trusted", kind="integrity"),
        row("paths", path=labelled, tag="trusted"),
    )
    scratch = lab.name("/run")
    as_root(
        lab,
        f"mkdir {scratch}; mv {labelled} {scratch}/a; mkdir {labelled}; "
        f"mount --bind {scratch}/a {labelled}",
    )
    lab.apply(
        release(f"directory:{released}"), row("paths", path=labelled, tag=SECRET), *trusted, ON
    )
    as_root(
        lab,
        f"umount {labelled}; echo {MARKER} >{labelled}/new; mv {released} {released}.old; "
        f"install -d -o alice {released}",
    )
    assert [writes(lab, "tee", place) for place in (released, f"{released}.old")] == [False, True]

    found = lab.json("citadel refresh --json", user="root")
    assert [(each["kind"], each["labelled"]) for each in found] == [("directory", 0), ("path", 2)]
    assert [writes(lab, "tee", place) for place in (released, f"{released}.old")] == [True, False]
    assert lab.out(f"citadel ls {labelled}/new", RUN).split()[:-1] == [f"secrecy={SECRET}"]


def test_a_file_that_was_busy_is_labelled_by_the_next_refresh(lab):
    folder = lab.name("/run")
    as_root(lab, f"mkdir {folder}.0 {folder}; mount --bind {folder}.0 {folder}")
    lab.apply(row("paths", path=folder, tag=SECRET), ON)
    busy = as_root(lab, f"umount {folder}; exec 3>{folder}/open; citadel refresh", status=1)
    assert "1 file in" in busy.stderr
    assert [each["labelled"] for each in lab.json("citadel refresh --json", user="root")] == [1]
    assert lab.json("citadel refresh --json", user="root") == []


@pytest.mark.parametrize(
    "weakness",
    [
        "chown bob real",
        "chmod g+w real",
        "chmod o+wt real",
        "setfacl -m u:bob:rwx real",
        "chown bob links",
        "chown bob real/tee",
        "chmod o+w real/tee",
    ],
)
def test_it_follows_only_what_root_alone_can_change(lab, weakness):
    place, top = lab.folder(), lab.name()
    as_root(
        lab,
        f"mkdir -p {top}/real {top}/links; ln -s ../real {top}/links/a; "
        f"ln -s {top}/links/a/tee {top}/tee",
    )
    install(lab, f"{top}/real/tee")
    lab.apply(release(f"directory:{place}", program=f"{top}/tee"), ON)
    install(lab, f"{top}/real/tee")
    as_root(lab, weakness, cwd=top)
    assert (
        "can be changed by a user other than root"
        in as_root(lab, "citadel refresh", status=1).stderr
    )
    assert not writes(lab, f"{top}/tee", place)
    as_root(lab, f"setfacl -Rb {top}; chown -R root {top}; chmod -R go-w {top}; citadel refresh")
    assert writes(lab, f"{top}/tee", place)


def test_a_path_of_a_user_s_that_has_not_changed_is_no_fault(lab):
    lab.apply(row("paths", path=lab.folder(inside="/home/alice"), tag=SECRET), ON)
    assert lab.json("citadel refresh --json", user="root") == []


def test_it_is_refused_on_a_hardened_host(new_guest):
    lab = Lab(new_guest(kernel_arguments=["citadel.hardened=1"]))
    place, program = lab.folder(), lab.name()
    install(lab, program)
    lab.apply(release(f"directory:{place}", program=program), ON)
    install(lab, program)
    assert "hardened" in as_root(lab, "citadel refresh", status=1).stderr
    # The kernel refuses it too, for a client that does not look first.
    root = Hub(lab.guest).root
    call = pb.Call(
        refresh=pb.RefreshCall(serial=lab.json("citadel status --json")["monitor"]["policy_serial"])
    )
    with pytest.raises(Refused, match="hardened"):
        root.request(pb.ACTION_APPLY, call)
    assert not writes(lab, program, place)


def test_it_follows_no_link_in_proc(lab):
    place, program = lab.folder(), lab.name()
    install(lab, program)
    lab.apply(release(f"directory:{place}", program=program), ON)
    as_root(lab, f"ln -sf /proc/1/root/usr/bin/tee {program}")
    assert "left as it was" in as_root(lab, "citadel refresh", status=1).stderr
    as_root(lab, f"ln -sf /usr/bin/tee {program}; citadel refresh")
    assert writes(lab, program, place)
