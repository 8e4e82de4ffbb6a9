# SPDX-License-Identifier: Apache-2.0
"""Unmodified programs on labelled files."""

import pytest

POLICY = """
INSERT INTO tags (name) VALUES ('medical');
INSERT INTO paths (path, tag) VALUES ('/srv/records', 'medical');
INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'medical', 'add');
INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'medical', 'output');
"""
RUN = "citadel run --secrecy medical -- "


@pytest.fixture(scope="module")
def host(new_module_guest):
    guest = new_module_guest()
    guest.run("mkdir -m 777 /srv/records /srv/public && echo secret >/srv/records/a")
    guest.write("/tmp/policy.sql", POLICY)
    guest.run("citadel apply /tmp/policy.sql")
    return guest


@pytest.mark.parametrize("user", ["alice", "bob", "root"])
def test_records_are_read_only_under_their_label(host, user):
    refused = host.run("cat /srv/records/a", user=user, check=False)
    assert "Permission denied" in refused.stderr
    assert refused.stdout == ""
    assert host.run(RUN + "cat /srv/records/a", user="alice").stdout == "secret\n"


def test_a_copy_stays_inside_and_is_labelled(host):
    assert host.run(RUN + "cp /srv/records/a /srv/public", user="alice", check=False).status == 1
    assert host.run("ls /srv/public").stdout == ""
    host.run(RUN + "cp /srv/records/a /srv/records/b", user="alice")
    assert "medical" in host.run("citadel ls /srv/records/b", user="alice").stdout
