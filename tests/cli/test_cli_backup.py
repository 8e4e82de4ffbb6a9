# SPDX-License-Identifier: Apache-2.0
"""`citadel backup` and `citadel restore`, in a guest that has one archive of a mixed tree."""

import functools
import json

import pytest
from backup_trees import BACKUP_ROWS, MAKE, OUTPUT_ROWS, ROWS, describe

ALL_ROWS = ROWS + BACKUP_ROWS + OUTPUT_ROWS


@pytest.fixture(scope="module")
def made(own_site, build_dir, sanitized_dir):
    own_site.apply(ALL_ROWS)
    own_site.use_programs(build_dir)
    own_site.run(MAKE, user="root", timeout=300)
    own_site.original = describe(functools.partial(own_site.run, user="root"), "tree")
    own_site.use_programs(sanitized_dir)
    own_site.backed_up = own_site.run("citadel backup tree -o all.age", user="root", timeout=300)
    own_site.run("citadel backup --identity >identity", user="root")
    return own_site


@pytest.fixture
def root(made, build_dir):
    made.use_programs(build_dir)
    yield functools.partial(made.run, user="root", timeout=300)
    made.apply(ALL_ROWS)


def test_a_restored_tree_is_the_same_in_every_way(made, root, build_dir, sanitized_dir):
    assert made.backed_up.stdout.startswith("Backed up ")
    made.use_programs(sanitized_dir)
    restored = json.loads(root("citadel restore --json all.age same").stdout)
    made.use_programs(build_dir)
    assert (restored["unread"], restored["folder"]) == (0, "same")
    assert describe(root, "same/tree") == made.original
    assert int(root("stat -c %s all.age").stdout) < 500_000
    assert made.run("cat same/tree/open/plain", user="bob").stdout == "plain\n"
    made.run("cat same/tree/open/lone", user="bob", status=1)
    assert "secrecy" not in root("citadel ls same").stdout
    log = root("citadel log --kind backup --kind owner --kind release").stdout
    assert "destination=backup" in log
    assert "signed the archive" in log
    assert "the owner ordered the archive" in log


def test_only_the_owners_identity_opens_it_with_plain_tools(root):
    root("grep -c SECRET all.age", status=1)
    assert "no identity matched" in root("age-keygen | age -d -i - all.age", status=1).stderr
    plain = "age -d -i identity all.age | tar"
    shown = root(["bash", "-o", "pipefail", "-c", f"{plain} -xO tree/pay/SECRET-wages"])
    assert shown.stdout == "SECRET-wage\n"
    headers = root("age -d -i identity all.age | grep -a -o 'citadel.tags=.*' | sort -u").stdout
    assert 'citadel.tags={"secrecy":["draft","medical"],"integrity":[]}' in headers
    assert 'citadel.tags={"secrecy":[],"integrity":["vetted"]}' in headers


def test_an_archive_can_be_encrypted_again_for_another_key(root):
    root("citadel token --public-key --key next.key")
    root("citadel backup --identity --key next.key >next")
    root("age -d -i identity all.age | age -e -i next >next.age")
    restore = "citadel restore --only tree/pay next.age rekeyed"
    assert "not made for this key" in root(restore, status=1).stderr
    root(f"{restore} --old-key next.key && citadel ls rekeyed | grep payroll")


def test_each_tag_needs_a_release_and_nothing_secret_is_shown(made, root):
    but_draft = "DELETE FROM releases WHERE tag = 'draft' AND destination = 'backup';"
    no_grants = "DELETE FROM grants WHERE who = 'user:root';"
    made.apply(ALL_ROWS + but_draft)
    root("cp all.age kept.age")
    failed = root("citadel backup tree -o kept.age", status=1)
    assert "cannot read 2 files: no release lets draft out to backup" in failed.stderr
    assert "VALUES ('user:0', 'draft', 'backup');" in failed.stderr
    assert "SECRET" not in failed.stdout + failed.stderr + made.backed_up.stderr
    root("cmp all.age kept.age")
    listed = root("citadel restore --list kept.age.incomplete").stdout
    assert "note: tree/ward/SECRET-room/draft: no release lets draft" in listed
    assert "secrecy=medical  tree/ward/SECRET-chart" in listed
    assert "could not read 2 files" in root("citadel restore kept.age.incomplete part").stderr

    made.apply(ROWS + BACKUP_ROWS + no_grants)
    root("citadel backup tree/ward/SECRET-room tree/pay/ ./tree/pay/SECRET-wages -o - >few.age")
    items = map(json.loads, root("citadel restore --list --json few.age").stdout.splitlines())
    assert [item["path"].removeprefix("tree") for item in items] == [
        *("", "/pay", "/pay/SECRET-wages", "/ward", "/ward/SECRET-room"),
        *("/ward/SECRET-room/again", "/ward/SECRET-room/draft"),
    ]


def test_a_backup_row_lets_nothing_else_out(made, root):
    alices = "INSERT INTO releases (who, tag, destination) VALUES ('anyone', 'payroll', 'backup');"
    made.apply(ROWS + BACKUP_ROWS + alices)
    assert "CAP_MAC_ADMIN" in made.run("citadel backup tree/pay -o a.age", status=1).stderr
    for user in ("root", "alice"):
        made.run("citadel run --secrecy payroll -- cat tree/pay/*", user=user, status=1)
    under_run = root("citadel run -- citadel backup tree/pay -o a.age", status=1)
    assert "under citadel run cannot" in under_run.stderr
    root("test -z \"$(ls | grep '^a.age')\" && citadel backup tree/pay -o a.age")


def test_what_cannot_be_kept_is_said(root):
    root("""
        mkdir odd && mknod odd/null c 1 3 && echo text >text
        mkdir -p odd/$(for n in $(seq 15); do printf %0250d/ 0; done)
        cd odd/0*/*/*/*/*/*/*/*/*/*/*/*/*/*/* && touch $(printf %0250d 0)
    """)
    said = root("citadel backup odd -o odd.age", status=1).stderr
    assert "warning: 1 file: left out, as sockets and device nodes are" in said
    assert "cannot read 1 file: the path is longer than 4,000 bytes" in said
    root("citadel restore odd.age.incomplete deep")
    assert "No such file" in root("citadel backup absent -o odd.age", status=1).stderr
    assert "No such file" in root("citadel backup tree/ward/absent -o odd.age", status=1).stderr
    assert "is not an archive" in root("citadel backup odd -o text", status=1).stderr
    assert "no space" in root("citadel backup tree -o - >/dev/full", status=1).stderr
    missing = root("PATH=/nowhere $(command -v citadel) backup tree -o odd.age", status=1)
    assert "age is not on PATH" in missing.stderr


def test_one_tree_goes_back_into_an_empty_folder_with_a_label(made, root):
    root("mkdir -m 700 back inner")
    rows = f"INSERT INTO paths (path, tag) VALUES ('{made.path}/back', 'medical');"
    made.apply(ALL_ROWS + rows)
    clash = root("citadel restore all.age back", status=1)
    assert "conflicts with" in clash.stderr
    root("citadel restore --only tree/checked all.age inner")
    assert made.tags("inner", "inner/tool") == [["vetted"], ["vetted"]]
    root("citadel restore --only /tree/open/ all.age back")
    assert made.tags("back", "back/plain", "back/lone") == [["medical"]] * 3
    for folder in ("back", "tree"):
        assert (
            "is not empty"
            in root(f"citadel restore --only tree/open all.age {folder}", status=1).stderr
        )
    assert made.tags("back", "tree") == [["medical"], []]
    root("citadel restore --only tree/pay/SECRET-wages all.age one")
    assert made.tags("one", "one/SECRET-wages") == [[], ["payroll"]]
    assert "outside --only" in root("citadel restore --only tree/ward all.age no", status=1).stderr
    assert "does not have" in root("citadel restore --only tree/no all.age no", status=1).stderr
    root("test ! -e no")


SPOIL = {
    "cut off": ("head -c -70000 all.age", "damaged, cut off"),
    "damaged": ("{ head -c 100000 all.age; echo; tail -c +100002 all.age; }", "damaged, cut off"),
    "altered": ('open | sed \'s/"payroll"/"medical"/\' | close', "altered or forged"),
    "unsigned": ("tar -C tree/checked -c . | close", "has no seal"),
}


@pytest.mark.parametrize("kind", SPOIL)
def test_a_bad_archive_exposes_nothing(root, kind):
    command, message = SPOIL[kind]
    root(f"""
        open() {{ age -d -i identity all.age; }}; close() {{ age -e -i identity; }}
        export LC_ALL=C; {command} >bad.age
    """)
    refused = root("citadel restore bad.age bad", status=1)
    assert message in refused.stderr
    assert "SECRET" not in refused.stderr
    root("test ! -e bad")


def test_an_undeclared_tag_or_a_full_disk_leaves_nothing(made, root):
    dropped = "".join(
        f"DELETE FROM {table} WHERE {column} = 'vetted';"
        for table, column in (("tags", "name"), ("grants", "tag"), ("endorsements", "tag"))
    )
    made.apply(ALL_ROWS + dropped)
    refused = root("citadel restore all.age none", status=1)
    assert "does not declare the tag 'vetted'" in refused.stderr
    made.apply(ALL_ROWS)
    root("mkdir small && mount -t tmpfs -o size=100k none small")
    refused = root("citadel restore all.age small/none", status=1)
    assert "No space left on device; nothing was restored" in refused.stderr
    root("test ! -e none -a ! -e small/none && mount -o remount,size=9m small")
    root("citadel restore all.age small/none && umount small")


def test_a_failed_restore_leaves_nothing_of_the_archive_on_the_folder(made, root):
    root("""
        mkdir noted && setfattr -n user.note -v SECRET noted && head -c 200000 /dev/zero >noted/big
        citadel label -r --add payroll noted && citadel backup noted -o noted.age
        mkdir tight && mount -t tmpfs -o size=100k none tight && mkdir tight/back
    """)
    restore, note = "citadel restore --only noted noted.age tight/back", "getfattr -d tight/back"
    assert "nothing was restored" in root(restore, status=1).stderr
    assert root(note).stdout == ""
    root(f"mount -o remount,size=9m tight && {restore}")
    assert "SECRET" in root(f"citadel run --secrecy payroll -- {note}").stdout
    root("umount tight")


def test_an_order_restores_one_archive_once_without_the_key(made, root):
    root("citadel restore all.age -o order && citadel backup tree/pay -o other.age")
    keyless = "CITADEL_KEY=/absent citadel restore --order"
    made.run(f"{keyless} order all.age ordered", status=1)
    root(f"{keyless} - all.age ordered <order")
    assert made.tags("ordered/tree/ward", "ordered/tree/checked") == [["medical"], ["vetted"]]
    assert "may be a replay" in root(f"{keyless} order all.age again", status=1).stderr
    root("citadel restore all.age -o order")
    assert (
        "not made for this key or order"
        in root(f"{keyless} order other.age again", status=1).stderr
    )
    assert "for 'citadel restore'" in root("citadel repair --order order tree", status=1).stderr


def test_another_monitor_restores_it(made, root, new_guest):
    key = "/root/.config/citadel/owner.key"
    other = new_guest()
    for path in (f"{made.path}/all.age", key):
        other.run(f"base64 -d >/srv/{path.split('/')[-1]}", input=root(["base64", path]).stdout)
    other.run(f"chmod 600 /srv/owner.key; mkdir -p {made.path}/records")
    other.run("citadel apply -", input=made.policy + ALL_ROWS)
    restore = "citadel restore /srv/all.age /srv/new --key /srv/owner.key"
    refused = other.run(restore, check=False)
    assert (refused.status, "signed by an unknown monitor" in refused.stderr) == (1, True)
    other.write("/srv/owner.key.monitor", root(f"cat {key}.monitor").stdout)
    other.run(restore, timeout=300)
    assert describe(other.run, "/srv/new/tree") == made.original
