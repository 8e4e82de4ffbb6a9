# SPDX-License-Identifier: Apache-2.0
"""Quotas, in a guest, for a user who has subordinate ids."""

import re

import pytest

POLICY = """
    INSERT INTO tags (name) VALUES ('job/*'), ('t0'), ('t1'), ('t2'), ('t3'), ('t4'), ('t5');
    INSERT INTO grants (who, tag, privilege) VALUES ('anyone', 'job/*', 'create');
    INSERT INTO grants (who, tag, privilege, automatic)
    SELECT 'anyone', name, 'add', TRUE FROM tags WHERE name LIKE 't_';
    INSERT INTO settings (name, value) VALUES ('tags_per_user', 2), ('labels_per_user', 1);
"""
ALICE, BOB = 2001, 2002


@pytest.fixture(scope="module")
def site(own_site, build_dir):
    own_site.use_programs(build_dir)
    own_site.apply(POLICY)
    return own_site


@pytest.fixture
def inside(site):
    return site.as_subordinate


def suggested_row(result):
    return re.search(r"INSERT INTO quotas .*;", result.stderr)[0]


def test_ids_in_a_namespace_count_as_its_maker(site, inside):
    create = ("citadel", "tag", "create", "job/*")
    assert [inside(ALICE, uid, *create).status for uid in (1, 2, 3)] == [0, 0, 1]
    for_tags = suggested_row(site.run(create, status=1))
    made = site.json("citadel tag list --json", user="root")
    assert sorted(tag["uid"] for tag in made if tag["uid"] < 200000) == [100000, 100001]

    # One label, and one for each tag.
    results = [
        inside(ALICE, n + 1, "citadel", "run", "--secrecy", f"t{n}", "--", "true") for n in range(4)
    ]
    assert [result.status for result in results] == [0, 0, 0, 125]
    assert f"user {ALICE} has made 3" in results[3].stderr

    # An automatic grant makes a label by a question, which comes to the monitor another way.
    # Only a labelled process has needed this one, so it is new to the others.
    site.run("echo text >both && citadel label --add t4 both", user="root")
    site.run("citadel run --secrecy t4 -- citadel label --add t5 both", user="root")
    read = ("sh", "-c", "exec 3<both")
    assert inside(ALICE, 5, *read).status != 0

    site.apply(POLICY + for_tags + "\n" + suggested_row(results[3]))
    assert "INSERT INTO quotas" in site.run("citadel policy", user="root").stdout
    assert inside(ALICE, 5, "citadel", "run", "--secrecy", "t3", "--", "true").status == 0
    assert inside(ALICE, 5, *create).status == 0
    assert inside(ALICE, 5, *read).status == 0


def test_a_setuid_file_of_a_subordinate_id_counts_as_its_caller(site, inside, build_dir):
    for uid in 1, 2, 3:
        copy = f"cp {build_dir}/bin/citadel as-{uid} && chmod 4755 as-{uid}"
        assert inside(BOB, uid, "sh", "-c", copy).status == 0
    for uid, status in (1, 0), (2, 0), (3, 1):
        result = site.run([f"./as-{uid}", "tag", "create", "job/*"], user="bob", status=status)
    assert f"user {BOB} has reached the limit of 2" in result.stderr
    made = site.json("citadel tag list --json", user="root")
    assert sorted(tag["uid"] for tag in made if tag["uid"] >= 200000) == [200000, 200001]


def test_a_setuid_root_program_that_returns_to_its_caller_makes_no_new_user(site):
    """As newgrp does. Its caller has first made a subordinate id its real one."""

    def create(caller, then, status):
        command = [f"./become-{caller}", f"--reuid={caller}", "./become-0", f"--reuid={then}"]
        return site.run([*command, "citadel", "tag", "create", "job/*"], user=2010, status=status)

    for uid in 0, 300001, 300002, 300003:
        site.run(f"install -o {uid} -m 4755 /usr/bin/setpriv become-{uid}", user="root")
    create(300001, 300001, status=0)
    create(300002, 300002, status=0)
    assert "user 2010 has reached the limit" in create(300003, 300003, status=1).stderr
    # As su does.
    create(300003, 2011, status=0)
