# SPDX-License-Identifier: Apache-2.0
"""The `trials` table, and what users may ask about their own work."""

from lab import MARKER, RUN
from sites import OTHER, SECRET, release, row

FUTURE = "2100-01-01"
TRIAL = row("trials", who="user:alice", tag=SECRET, until=FUTURE)
FAMILY = (
    row("tags", name="own/*"),
    row("grants", who="anyone", tag="own/*", privilege="create"),
)


def ways(flows):
    return {
        (tag["name"], way["kind"], way["who"], way["target"])
        for tag in flows["tags"]
        for way in tag["ways"]
    }


def test_a_trial_is_for_one_user_and_one_tag(lab):
    secret, other, public = lab.folder(SECRET), lab.folder(OTHER), lab.folder()
    read, write = f"cat {secret}/records", f"cat {secret}/records >>{public}/records"
    lab.sh(read, status=1)
    assert "nothing protects secret" in lab.apply(TRIAL).stderr
    assert lab.out(read) == f"{MARKER}\n"
    lab.out(write, RUN)
    lab.sh(f"cat {other}/records", status=1)
    lab.sh(write, [*RUN, "--secrecy", OTHER], status=1)
    for user in ("bob", "root"):
        lab.sh(read, user=user, status=1)
    lab.sh(write, RUN, user="root", status=1)
    lab.sh(f"citadel label --remove {SECRET} {secret}", status=1)


def test_a_trial_ends_by_itself(lab):
    secret = lab.folder(SECRET)
    now = int(lab.out("date +%s"))
    lab.apply(row("trials", who="user:alice", tag=SECRET, until=now + 20))
    script = (
        f"exec 3<{secret}/records; cat <&3; while cat {secret}/records &>/dev/null; "
        "do sleep 1; done"
    )
    assert lab.out(script) == f"{MARKER}\n"


def test_the_rows_of_a_trial_make_the_job_work_afterwards(lab):
    secret, public = lab.folder(SECRET), lab.folder()
    job = f"rm -f {public}/out; cp {secret}/records {public}/out"
    lab.apply(TRIAL)
    lab.out(job, RUN)
    assert "permitted" in lab.out("citadel log --kind permitted -n 1", user="root")
    rows = lab.out("citadel log --rows")
    lab.apply()
    lab.sh(job, RUN, status=1)
    lab.apply(rows)
    lab.out(job, RUN)
    assert lab.out(f"cat {public}/out") == f"{MARKER}\n"


def test_files_that_a_trial_labelled_are_reported(lab):
    named = lab.folder(inside="/home/alice")
    lab.apply(TRIAL, row("paths", path=named, tag=SECRET))
    lab.out(f"git config --global lab.trial yes; touch {named}/new", RUN)
    stray = {"path": "/home/alice/.gitconfig", "tag": SECRET}
    for user in ("alice", "root"):
        found = lab.json("citadel log --rows --json", user=user)["labelled"]
        assert stray in found
        assert named not in {each["path"] for each in found}
    lab.apply()
    assert f"--   /home/alice/.gitconfig has {SECRET}" in lab.out("citadel log --rows", user="root")
    lab.sh("rm ~/.gitconfig")
    assert stray not in lab.json("citadel log --rows --json", user="root")["labelled"]


def test_a_user_s_rows_are_their_own_and_as_secret_as_the_run(lab):
    lab.apply()
    mine, deeper, roots = lab.folder(), lab.folder(), lab.folder()
    lab.sh(f"citadel run --secrecy {OTHER} -- touch {deeper}/x || touch {mine}/x", RUN, status=1)
    lab.sh(f"touch {roots}/x", RUN, user="root", status=1)

    def shown(under=(), option="", user="alice"):
        text = lab.sh(f"citadel log --rows {option}", under, user=user).stdout
        return [place for place in (mine, deeper, roots) if f"{place}'" in text]

    assert shown() == shown(RUN) == [mine]
    assert shown(option=f"--tag {OTHER}") == shown(user="nobody") == []
    assert shown([*RUN, "--secrecy", OTHER]) == [mine, deeper]
    assert shown(user="root") == [mine, deeper, roots]


def test_without_a_release_a_user_is_shown_nothing(lab):
    lab.apply(row("grants", who="user:bob", tag=SECRET, privilege="add"))
    lab.sh("touch /srv/x", RUN, user="bob", status=1)
    result = lab.sh("citadel log --rows", user="bob", status=1)
    assert result.stdout == ""
    assert "--output FILE -- citadel log --rows" in result.stderr


def test_the_maker_of_a_tag_needs_no_release(lab):
    place = lab.folder()
    lab.apply(*FAMILY)
    tag = lab.out("citadel tag create 'own/*'").strip()
    lab.sh(f"touch {place}/x", ["citadel", "run", "--secrecy", tag], status=1)
    assert f"'{tag}', 'directory:{place}'" in lab.out(f"citadel log --rows --tag {tag}")
    assert f"{place}/" in lab.out("citadel why -n 8")
    lab.sh(f"citadel log --rows --tag {tag}", user="bob", status=1)


def test_flows_shows_a_user_their_own_rows_and_all_on_their_tags(lab):
    place = lab.folder()
    lab.apply(
        *FAMILY,
        TRIAL,
        release(
            "connect:10.1.0.0/16:443", "own/*", "user:root", program="/usr/bin/curl", until=FUTURE
        ),
        release(f"directory:{place}", who="group:alice", because="results"),
        release("accept:8443", who="user:root"),
        row("grants", who="user:bob", tag=OTHER, privilege="add", automatic=1),
    )
    tag = lab.out("citadel tag create 'own/*'").strip()
    everything, mine = (lab.json("citadel flows --json", user=user) for user in ("root", "alice"))
    assert (everything["partial"], mine["partial"]) == (False, True)
    others = {way for way in ways(everything) if way[2] == "user:root" and way[0] != "own/*"}
    assert len(others) == 3
    assert ways(mine) == ways(everything) - others
    assert (SECRET, "trial", "user:alice", "anywhere") in ways(mine)
    text = lab.out(f"citadel flows --tag {tag}")
    assert (
        "user:root, running /usr/bin/curl, until 2100-01-01T00:00:00Z, to connect:10.1.0.0/16:443"
        in text
    )

    bobs = lab.json("citadel flows --json", user="bob")
    assert ways(bobs) == {("own/*", "create", "anyone", "anywhere")}
    (holder,) = next(each for each in bobs["tags"] if each["name"] == OTHER)["holders"]
    assert holder["automatic"]


def test_flows_for_a_user_takes_many_pages(lab):
    ports = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"
    who = "iif(i % 5, 'user:root', 'user:bob')"
    lab.apply(
        f"{ports} INSERT INTO releases (who, tag, destination) SELECT {who}, '{SECRET}', "
        "'accept:' || i FROM n;"
    )
    shown = ways(lab.json("citadel flows --json", user="bob"))
    assert {way[3] for way in shown} == {f"accept:{port}" for port in range(5, 5001, 5)}
