# SPDX-License-Identifier: Apache-2.0
"""Submitting, reviewing and publishing, in a guest. `medical` needs two of alice, bob and CAROL."""

import base64
import itertools
import json
import os
import re
import subprocess

import pytest
from review_site import (
    ALICE,
    BOB,
    CAROL,
    DAVE,
    FOLDER,
    RECEIPT,
    SUBMIT_BY_HAND,
    digest,
    frozen,
    readers,
    reviewers,
    setting,
)

READERS = readers("medical", "output", BOB, CAROL)
ROWS = reviewers("medical", 2, ALICE, BOB, CAROL) + READERS
FILES = {"tables/a.csv": b"age,count\n40,7\n", "tables/deep/empty": b"", "tables/deep.txt": b"x"}
CHANGED = "has changed since it was submitted"
NUMBERS = itertools.count()


class Desk:
    """The site's commands, in a few words each."""

    def __init__(self, site, plain, sanitized):
        self.site, self.plain, self.sanitized = site, plain, sanitized
        self.run, self.json = site.run, site.json
        self.rows = None

    def apply(self, rows=ROWS):
        if rows != self.rows:
            self.run(
                f"{self.plain}/bin/citadel apply -", user="root", input=self.site.policy + rows
            )
        self.rows = rows

    def sanitize(self):
        self.site.use_programs(self.sanitized)

    def job(self, script, **options):
        command = ["run", "--secrecy", "medical", "--", "sh", "-ec", script]
        return self.run([f"{self.plain}/bin/citadel", *command], **options)

    def fails(self, command, user=ALICE):
        return self.run(command, user=user, status=1).stderr

    def submit(self, paths="records/tables"):
        return self.run(f"citadel submit {paths}").stdout.strip()

    def submit_files(self, files):
        """Takes the bytes of each, by the bytes of its name."""
        folder = f"in{next(NUMBERS)}"
        script = f"""
            import os
            os.mkdir("{folder}")
            for name, data in {files!r}.items(): open(b"{folder}/" + name, "wb").write(data)
        """
        self.run(["python3", "-IS", "-"], input=re.sub(r"\n +", "\n", script))
        self.run(f"{self.plain}/bin/citadel label -r --add medical {folder}")
        return self.submit(f"{folder}/.")

    def submit_by_hand(self, data):
        path = f"{FOLDER}/hand"
        label = f"{self.plain}/bin/citadel label --add medical {path}"
        self.run(f"base64 -d >{path} && {label}", input=base64.b64encode(data).decode())
        return self.run(["python3", "-ISc", SUBMIT_BY_HAND, path]).stdout.strip()

    def approve(self, submission, *users):
        for user in users:
            shown = self.json(f"citadel approve --json {submission}", user=user)
        return shown

    def approved(self, paths="records/tables"):
        submission = self.submit(paths)
        assert self.approve(submission, BOB, CAROL)["state"] == "approved"
        return submission

    def publish(self, submission, **options):
        command = f"citadel publish --submission {submission} out/{next(NUMBERS)}"
        return self.run(command, **options).stderr

    def listed(self, user):
        return {each["id"]: each for each in self.json("citadel review --json", user=user)}

    def copies(self):
        return set(self.run(f"ls {FOLDER}", user="root").stdout.split())

    def log(self, options):
        lines = self.run(f"citadel log --json {options}", user="root").stdout.splitlines()
        return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def made(own_site, build_dir, sanitized_dir):
    desk = Desk(own_site, build_dir, sanitized_dir)
    desk.run("mkdir -m 777 out")
    desk.job("""
        mkdir -p records/tables/deep records/tables/nothing && cd records/tables
        printf 'age,count\\n40,7\\n' >a.csv && : >deep/empty && printf x >deep.txt
    """)
    return desk


@pytest.fixture
def desk(made):
    made.site.use_programs(made.plain)
    made.apply(ROWS)
    yield made
    made.site.use_programs(made.plain)
    made.run("citadel review | awk '/open|approved/ {print $1}' | xargs -rn1 citadel reject")


def test_files_leave_after_two_approvals_with_a_receipt(desk):
    desk.sanitize()
    submission = desk.submit()
    assert desk.site.tags(f"{FOLDER}/{submission}") == [["medical"]]
    listed = desk.run("citadel review", user=BOB).stdout
    assert re.search(rf"{submission} +open +alice +\S+ +medical 0/2\n", listed)
    assert "tables" not in listed
    shown = desk.run(f"citadel review {submission}", user=BOB).stdout
    assert (
        "File 1 of 3: tables/a.csv\nSize: 15 bytes\n"
        f"SHA-256: {digest(FILES['tables/a.csv'])}\n    1 | age,count\n    2 | 40,7\n"
    ) in shown
    desk.approve(submission, BOB)
    assert "1 of the 2 approvals" in desk.publish(submission, status=1)
    assert "State: approved" in desk.run(f"citadel approve {submission}", user=CAROL).stdout

    printed = desk.run(f"citadel publish --submission {submission} out/first").stdout
    assert printed == "".join(f"{digest(data)}  out/first/{name}\n" for name, data in FILES.items())
    desk.run("sha256sum -c", user=DAVE, input=printed)
    assert desk.run("ls -A out").stdout == "first\n"
    assert submission not in desk.copies()
    assert desk.listed(BOB)[submission]["state"] == "published"
    assert "was published" in desk.publish(submission, status=1)

    checked = desk.json(f"citadel receipt --json out/first/{RECEIPT}", user=DAVE)
    (receipt,) = checked["publications"]
    policy = json.dumps(desk.json("citadel status --json", user="root"))
    assert all(str(each) in policy for each in (checked["monitor"], receipt["policy_serial"]))
    assert (receipt["submission"], receipt["tags"]) == (submission, ["medical"])
    assert receipt["submitted"]["user"] == receipt["published"]["user"] == "alice"
    assert [each["uid"] for each in receipt["approved"]] == [BOB, CAROL]
    assert receipt["files"] == [
        {"name": name, "size": len(data), "sha256": digest(data), "found": "matches"}
        for name, data in FILES.items()
    ]

    *steps, published = desk.log("--kind review --kind publish -n 4")
    assert [(each["uid"], each["text"]) for each in steps] == [
        (user, f"{done} submission {submission}")
        for user, done in ((ALICE, "made"), (BOB, "approved"), (CAROL, "approved"))
    ]
    assert f"approved by {BOB},{CAROL}, of 3 files ({','.join(FILES)})" in published["text"]
    assert published["text"].endswith(" as out/first")
    assert published["object"] == f"{FOLDER}/{submission}"


def test_a_receipt_is_checked_on_another_machine(desk, citadel, tmp_path):
    desk.run(f"citadel publish --submission {desk.approved()} out/sent")
    archive = base64.b64decode(desk.run("tar -C out/sent -c . | base64", user=DAVE).stdout)
    subprocess.run(["tar", "-C", tmp_path, "-x"], input=archive, check=True)
    status = desk.json("citadel status --json", user="root")
    check = ("receipt", RECEIPT, "--monitor", status["kernel"]["monitor_key"])
    (receipt,) = json.loads(citadel(*check, "--json").stdout)["publications"]
    assert receipt["policy_hash"] == status["monitor"]["policy_hash"]
    assert [each["found"] for each in receipt["files"]] == ["matches"] * len(FILES)
    (tmp_path / "tables/a.csv").write_text("age,count\n40,8\n")
    assert "differs     tables/a.csv" in citadel(*check, status=1).stdout


def test_who_may_approve_see_and_publish(desk):
    desk.apply(ROWS + reviewers("medical", 2, 2005))
    submission = desk.submit()
    assert "cannot approve it" in desk.fails(f"citadel approve {submission}")
    assert "no row of reviews names user 0" in desk.fails(f"citadel approve {submission}", "root")
    for command in "review", "approve", "reject", "publish out/never --submission":
        assert "there is no submission" in desk.fails(f"citadel {command} {submission}", DAVE)
    assert not desk.listed(DAVE)
    assert submission in desk.listed("root")
    desk.run(f"ls {FOLDER}", user=BOB, status=2)

    assert desk.approve(submission, BOB, BOB)["tags"] == [
        {"tag": "medical", "approvals": 1, "needed": 2}
    ]
    desk.publish(submission, status=1)
    desk.approve(submission, CAROL)
    assert "only the submitter, or a user who" in desk.publish(submission, user=2005, status=1)
    desk.publish(submission, user=CAROL)
    assert f"user {CAROL} has published" in desk.publish(submission, status=1)


def test_subordinate_ids_count_as_their_user(desk):
    desk.apply(reviewers("medical", 2, BOB).replace(f"user:{BOB}", "anyone") + READERS)
    submission = desk.submit()
    approve = ("citadel", "approve", "--json", submission)
    assert "cannot approve it" in desk.site.as_subordinate(ALICE, 1, *approve).stderr
    for uid in 1, 2:
        assert json.loads(desk.site.as_subordinate(BOB, uid, *approve).stdout)["approvers"] == [
            "bob"
        ]
    assert desk.approve(submission, BOB)["state"] == "open"
    assert desk.approve(submission, DAVE)["state"] == "approved"


@pytest.mark.parametrize("run", ["citadel run --", "citadel run --secrecy medical --"])
def test_a_job_has_no_say(desk, run):
    submission = desk.approved()
    before = desk.listed("root")
    for user, command in (
        (ALICE, "submit records/tables"),
        (BOB, f"approve {submission}"),
        (BOB, f"reject {submission}"),
        (ALICE, f"reject {submission}"),
    ):
        assert "outside citadel run" in desk.fails(f"{run} citadel {command}", user)
    # In a place where it may write.
    place = "records" if "medical" in run else "out"
    publish = f"citadel publish --submission {submission} {place}/by-job"
    assert "outside citadel run" in desk.fails(f"{run} {publish}")
    assert desk.listed("root") == before
    desk.publish(submission)


def test_the_copy_is_frozen_and_any_change_voids_the_approvals(desk):
    desk.job("echo first >records/note")
    submission = desk.approved("records/note")
    copy = f"{FOLDER}/{submission}"
    desk.job(f"echo later >records/note && cp {copy} records/kept && chmod 644 {copy}")

    def is_void():
        assert CHANGED in desk.publish(submission, status=1)
        assert CHANGED in desk.fails(f"citadel approve {submission}", BOB)
        shown = desk.run(f"citadel review {submission}", user=BOB, status=1)
        return CHANGED in shown.stderr and not shown.stdout

    for name, data in (b"note", b"First\n"), (b"nose", b"first\n"):
        other = base64.b64encode(frozen((name, data))).decode()
        desk.job(f"echo {other} | base64 -d >{copy}")
        assert is_void()
    desk.job(f"cat records/kept >{copy}")
    desk.run(f"citadel label --add draft {copy}")
    assert is_void()
    desk.run(f"citadel label --remove draft {copy}")
    desk.run(f"citadel publish --submission {submission} out/frozen")
    assert desk.run("cat out/frozen/note", user=DAVE).stdout == "first\n"


@pytest.mark.slow
def test_each_tag_needs_its_own_approvals(desk):
    desk.run("mkdir mixed && echo pay >mixed/wages && citadel label --add payroll mixed/wages")
    assert "who may approve 'payroll'" in desk.fails("citadel submit mixed records/tables")
    rows = ROWS + reviewers("payroll", 1, DAVE)
    desk.apply(rows)
    submission = desk.submit("mixed records/tables")
    assert desk.site.tags(f"{FOLDER}/{submission}") == [["medical", "payroll"]]
    desk.approve(submission, BOB, CAROL)
    assert "0 of the 1 approvals that 'payroll' needs" in desk.publish(submission, status=1)

    review = f"citadel review {submission}"
    assert "VALUES ('user:bob', 'payroll', 'add');" in desk.fails(review, BOB)
    desk.apply(rows + readers("payroll", "terminal", BOB))
    assert re.findall("VALUES (.*);", desk.fails(review, BOB)) == [
        "('user:bob', 'payroll', 'output')"
    ]
    with desk.site.spawn(review, user=BOB, terminal=os.terminal_size((80, 24))) as process:
        assert "    1 | pay\r\n" in process.wait().stdout
    desk.approve(submission, DAVE)
    desk.publish(submission)


@pytest.mark.slow
def test_a_reviewer_who_is_dropped_stops_counting(desk):
    submission = desk.approved()
    desk.apply(reviewers("medical", 2, BOB, DAVE))
    assert desk.listed(ALICE)[submission]["approvers"] == ["bob"]
    assert "1 of the 2" in desk.publish(submission, status=1)
    desk.apply("")
    assert "no row of reviews" in desk.publish(submission, status=1)
    desk.apply(reviewers("medical", 2, BOB, DAVE))
    desk.approve(submission, DAVE)
    desk.run(f"citadel publish --submission {submission} out/dropped")
    (receipt,) = desk.json(f"citadel receipt --json out/dropped/{RECEIPT}")["publications"]
    assert [each["uid"] for each in receipt["approved"]] == [BOB, DAVE]


def test_a_rejection_is_final_and_frees_the_quota(desk):
    desk.apply(ROWS + setting("submissions_per_user", 1))
    first = desk.approved()
    assert "INSERT INTO quotas" in desk.fails("citadel submit records/tables")
    assert desk.copies() == {first}
    assert "rejected by bob" in desk.run(f"citadel reject {first}", user=BOB).stdout
    assert "has rejected" in desk.publish(first, status=1)
    assert "has rejected" in desk.fails(f"citadel approve {first}", CAROL)
    assert desk.json("citadel review --sweep --json", user=BOB) == {"removed": 0}
    second = desk.submit()
    assert desk.copies() == set(desk.listed("root")) == {second}


@pytest.mark.slow
def test_submissions_expire_and_root_sweeps(desk):
    desk.apply(ROWS + setting("submission_days", 1))
    old = desk.approved()
    desk.apply()
    fresh = desk.approved()
    desk.run(f"touch {FOLDER}/stray {FOLDER}/{'0' * 32}", user=DAVE)
    move_clock = "date -s @$(($(date +%s) + {}))".format
    desk.run(move_clock(86400), user="root")
    try:
        assert desk.listed(BOB)[old]["state"] == "expired"
        assert "has expired" in desk.publish(old, status=1)
        assert "has expired" in desk.fails(f"citadel approve {old}", BOB)
        assert desk.run("citadel review --sweep", user="root").stdout == "Removed 3 submissions.\n"
        assert desk.copies() == set(desk.listed("root")) == {fresh}
        desk.publish(fresh)
    finally:
        desk.run(move_clock(-86400), user="root")


@pytest.mark.slow
def test_what_cannot_be_submitted(desk):
    desk.job(f"""
        cd records && mkdir link fifo void many && ln -s ../a link/SECRET && mkfifo fifo/SECRET
        echo text >{RECEIPT} && truncate -s 257M large && cd many && seq 4097 | xargs touch
    """)
    desk.run("echo text >public", user="root")
    desk.sanitize()
    for paths, message in (
        ("records/link", "records/link/SECRET is a symbolic link"),
        ("records/link/SECRET", "is a symbolic link"),
        ("records/fifo", "records/fifo/SECRET is a device, a FIFO or a socket"),
        ("records/void", "at least one file"),
        ("records/absent", "No such file"),
        ("records/a records/./a", "'a' is used twice"),
        (f"records/{RECEIPT}", "kept for the receipt"),
        ("records/large", "at most 256 MiB"),
        ("records/many", "more than 4096 files"),
        ("public", "need no review"),
    ):
        assert message in desk.fails(f"citadel submit {paths}")
    assert "'medical', 'add');" in desk.fails("citadel submit records/a", DAVE)
    assert not desk.copies()
    desk.submit("public records/a")


@pytest.mark.slow
def test_without_a_release_errors_name_nothing(desk):
    desk.apply(ROWS + reviewers("payroll", 1, BOB))
    desk.run("mkdir pay && touch pay/a && cp -r pay good && ln -s a pay/SECRET")
    desk.run("citadel label -r --add payroll pay good")
    said = desk.fails("citadel submit pay")
    assert "a symbolic link" in said
    assert "SECRET" not in said
    desk.submit("good")


@pytest.mark.slow
def test_an_automatic_grant_changes_nothing(desk):
    desk.apply(ROWS + "UPDATE grants SET automatic = TRUE WHERE tag = 'medical';")
    submission = desk.approved()
    desk.run(f"citadel review {submission}", user=BOB)
    desk.publish(submission)


@pytest.mark.slow
def test_a_hand_made_copy_can_hide_nothing(desk):
    good = frozen((b"a", b"one"), (b"b", b"two"))
    desk.sanitize()
    shown = desk.json(f"citadel review --json {desk.submit_by_hand(good)}", user=BOB)
    assert [(each["name"], each["text"]) for each in shown["files"]] == [("a", "one"), ("b", "two")]
    for data, message in (
        (good + b"SECRET", "belong to no file"),
        (good[:-1], "cut short"),
        (good[:-1] + b"O", "does not have the listed SHA-256"),
        (good[:24] + b"SECRET" + good[30:], "header does not match"),
        (good[:20] + b"HIDE" + good[24:], "header does not match"),
        (good[:12] + b"\xff" * 4 + good[16:], "at most 4096 files"),
        (frozen((b"b", b""), (b"a", b"")), "out of order"),
        (frozen((b"a", b""), (b"a/b", b""), (b"a.b", b"")), "used twice"),
        (frozen((b"/tmp/escaped", b"")), "not a relative path"),
        (frozen((b"../escaped", b"")), "not a relative path"),
    ):
        submission = desk.submit_by_hand(data)
        result = desk.run(f"citadel review {submission}", user=BOB, status=1)
        assert "do not approve it" in result.stderr
        assert message in result.stderr
        assert not result.stdout
    before = desk.run("ls -A out").stdout
    desk.approve(submission, BOB, CAROL)
    assert "malformed" in desk.publish(submission, status=1)
    assert desk.run("ls -A out").stdout == before


def test_what_is_shown_stays_text(desk):
    text = "naïve 日本 😀\n"
    cases = {
        b"ansi\x1b[2J\nFile": (
            b"\x1b]0;x\x07\xc2\x9b\x08",
            r"\x1b]0;x\x07\u{009b}\x08",
            "4 control",
        ),
        b"binary": (b"PK\3\4\0SECRET", None, "NOT SHOWN"),
        b"bom": (text.encode("utf-8-sig"), text, "byte order mark"),
        b"crlf": (b"a\tb\r\nc\r\n", "a\tb\nc\n", "CRLF"),
        b"latin": (b"na\xefve", r"na\xefve", "not UTF-8"),
        b"mixed": (b"a\r\nb\nc\rd", "a\\x0d\nb\nc\\x0dd", "2 control"),
        b"padded": (b"a \nFile 9 of 9: forged\n", "a \nFile 9 of 9: forged\n", "1 line ends with"),
        b"unseen\xe2\x80\x8b": (
            "a\u200b\u202e\ufe0f\U000e0041".encode(),
            r"a\u{200b}\u{202e}\u{fe0f}\u{e0041}",
            "4 control",
        ),
        b"utf16be": (("\ufeff" + text).encode("utf-16-be"), text, "UTF-16"),
        b"utf16le": (b"\xff\xfea\0\0\xd8", r"a\xed\xa0\x80", "UTF-16"),
        b"utf16raw": (text.encode("utf-16-le"), None, "UTF-16 with no byte order mark"),
        b"wide": (b"w" * 72 + b"File 9 of 9: folded", "w" * 72 + "File 9 of 9: folded", ""),
    }
    submission = desk.submit_files({name: case[0] for name, case in cases.items()})
    desk.sanitize()
    files = desk.json(f"citadel review --json {submission}", user=BOB)["files"]
    for file, (data, shown, note) in zip(files, cases.values(), strict=True):
        assert (file["sha256"], file["text"]) == (digest(data), shown)
        assert note in " ".join(file["notes"])
    assert (files[0]["name"], files[7]["name"]) == (r"ansi\x1b[2J\x0aFile", r"unseen\u{200b}")

    review = f"citadel review {submission}"
    with desk.site.spawn(review, user=BOB, terminal=os.terminal_size((80, 24))) as process:
        screen = process.wait().stdout.replace("\r\n", "\n")
    assert re.sub("[\t\n]", "", screen).isprintable()
    assert len(re.findall("^File", screen, re.M)) == len(cases)
    assert "w\n      + File 9 of 9: folded\n" in screen
    assert "Warning: 2 of them could not be shown" in screen
    assert "SECRET" not in screen

    desk.approve(submission, BOB, CAROL)
    desk.run(f"citadel publish --submission {submission} out/odd")
    checked = desk.run(f"citadel receipt out/odd/{RECEIPT}", user=DAVE).stdout
    assert checked.replace("\n", "").isprintable()
    assert checked.count(" matches ") == len(cases)


@pytest.mark.slow
def test_extracted_files_keep_the_label(desk):
    submission = desk.submit()
    desk.apply(ROWS + "DELETE FROM releases WHERE who = 'user:2003';")
    desk.sanitize()
    for folder in "seen", "records/seen":
        extract = f"citadel review {submission} --extract {folder}"
        desk.run(extract, user=CAROL)
        desk.fails(extract, CAROL)
        desk.run(f"cat {folder}/tables/a.csv", user=CAROL, status=1)
        compare = f"cmp {folder}/tables/a.csv records/tables/a.csv"
        desk.run(f"citadel run --secrecy medical -- {compare}", user=CAROL)
    desk.run(f"citadel review {submission} --extract unseen", user="root", status=1)
    desk.run("test ! -e unseen")


@pytest.mark.slow
def test_the_destination_is_whole_or_absent_and_replaces_nothing(desk):
    desk.job("seq 100000 >records/long")
    submission = desk.approved("records/a records/long")
    publish = f"citadel publish --submission {submission}"
    desk.run("mkdir small && mount -t tmpfs -o size=64k,mode=777 none small", user="root")
    desk.run("echo old >small/taken && ln -s absent small/link")
    desk.sanitize()
    for place, message in (
        ("small/taken", "File exists"),
        ("small/link", "File exists"),
        ("small/no/such", "No such file"),
        ("records/inside", "Permission denied"),
        ("small/new", "No space left"),
    ):
        assert message in desk.fails(f"{publish} {place}")
    assert desk.run("ls -A small").stdout == "link\ntaken\n"
    desk.run("umount small", user="root")
    (published,) = desk.json(f"{publish} --json out/")
    assert published["receipt"] == f"out/{submission}/{RECEIPT}"
    assert [each["name"] for each in published["files"]] == ["a", "long"]


@pytest.mark.slow
def test_the_log_and_the_receipt_cope_with_many_files(desk):
    submission = desk.submit_files({b"table-%04d" % n: b"%d" % n for n in range(300)})
    desk.approve(submission, BOB, CAROL)
    desk.run(f"citadel publish --submission {submission} out/many")
    assert desk.run(f"citadel receipt out/many/{RECEIPT}").stdout.count(" matches ") == 300
    (entry,) = desk.log("--kind publish -n 1")
    assert re.search(
        r"of 300 files \(table-0000,.*\.\.\.\), SHA-256 \w+ as out/many$", entry["text"]
    )


@pytest.mark.slow
def test_submissions_and_approvals_survive_a_power_cut(desk):
    desk.run("sync", user="root")
    submission = desk.submit()
    desk.approve(submission, BOB)
    desk.site.guest.power_off()
    desk.site.guest.boot()
    assert "40,7" in desk.run(f"citadel review {submission}", user=CAROL).stdout
    assert desk.approve(submission, CAROL)["state"] == "approved"
    desk.publish(submission)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("submit", "submit needs PATH"),
        ("approve 12ab", "32 hex digits"),
        ("review a b", "unexpected argument 'b'"),
        ("review --sweep a", "unexpected argument 'a'"),
        ("review --extract d", "--extract needs an ID"),
        ("publish --submission 12 a b", "takes only DEST"),
        ("publish --submission 12 --receipt r a", "does not go with --receipt"),
    ],
)
def test_wrong_usage(citadel, arguments, message):
    assert message in citadel(*arguments.split(), status=2).stderr
