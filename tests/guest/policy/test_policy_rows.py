# SPDX-License-Identifier: Apache-2.0
"""`until`, `conflicts` and `permissive`, as running processes meet them."""

import os

import pytest
from channels import MARKER
from file_calls import map_page
from probes import Refused
from sites import ALICE, OTHER, SECRET, TRUSTED, release, row
from sockets import accept, address, connect, listen, new_port
from tasks import error_of, guest_time, wait_until

CONFLICT = row("conflicts", tag=SECRET, other=OTHER)
PERMISSIVE = row("settings", name="mode", value="permissive")


def test_until_ends_a_release_on_an_open_connection(site):
    port = new_port(site)
    where = address("127.0.0.1", port)
    server = site.process()
    listener, near = listen(server, where), connect(server, where)
    far, client = accept(server, listener), server.clone().change(add=[SECRET])
    # A slow guest may need longer to get a write in.
    for seconds in (3, 10, 40):
        until = int(guest_time(site)) + seconds
        site.apply(release(f"connect:127.0.0.1:{port}", until=str(until)))
        if not error_of(client.write, near, MARKER):
            break
        assert guest_time(site) >= until
    assert server.read(far) == MARKER

    def has_ended():
        # The kernel's timer may be a few ticks late.
        overdue = guest_time(site) > until + 1
        error = error_of(client.write, near, b".")
        assert error or not overdue
        return error == "EACCES"

    wait_until(has_ended)
    assert guest_time(site) >= until


@pytest.mark.parametrize(("first", "second"), [(SECRET, OTHER), (OTHER, SECRET)])
def test_no_process_or_file_gets_conflicting_tags(site, first, second):
    probe, path = site.process(first), site.file(first)
    site.apply(CONFLICT)
    for attempt in (
        lambda: probe.change(add=[second]),
        lambda: site.process(first, second),
        lambda: site.root.relabel(path, add=[second]),
    ):
        with pytest.raises(Refused, match="conflict"):
            attempt()
    assert probe.label() == site.root.label(path) == {first}
    site.apply()
    site.root.relabel(path, add=[second])
    assert probe.change(add=[second]).label() == site.root.label(path) == {first, second}


def test_an_automatic_grant_stops_at_a_conflict(site):
    secret, other = site.file(SECRET, content=b"secret"), site.file(OTHER, content=b"other")
    grants = [
        row("grants", who="user:alice", tag=tag, privilege="add", automatic=1)
        for tag in (SECRET, OTHER)
    ]
    site.apply(CONFLICT, *grants)
    reader = site.process(uid=ALICE)
    assert reader.read_file(secret) == b"secret"
    assert error_of(reader.read_file, other) == "EACCES"
    assert reader.label() == {SECRET}
    assert site.process(uid=ALICE).read_file(other) == b"other"


def test_permissive_mode_allows_flows_until_it_is_turned_off(site):
    secret, public = site.file(SECRET, content=MARKER), site.file()
    where = address("127.0.0.1", new_port(site))
    listen(site.process(), where)
    plain, labelled, trusted = site.process(), site.process(SECRET), site.process(TRUSTED)

    def errors():
        return [
            error_of(plain.read_file, secret),
            error_of(labelled.write_file, public, MARKER),
            error_of(connect, labelled, where),
            error_of(trusted.read_file, public),
        ]

    assert errors() == ["EACCES"] * 4
    site.apply(PERMISSIVE)
    assert errors() == [None] * 4
    assert (plain.label(), labelled.label(), site.root.label(public)) == (set(), {SECRET}, set())
    site.apply()
    assert errors() == ["EACCES"] * 4


def test_permissive_mode_logs_a_mapping_that_a_label_change_keeps(site):
    public = site.file(content=b"public")
    process = site.process()
    map_page(process, process.open(public, os.O_RDWR))
    with pytest.raises(Refused, match="mapping"):
        process.change(add=[SECRET])
    site.apply(PERMISSIVE)
    process.change(add=[SECRET])
    wait_until(lambda: public in site.guest.run("citadel log --kind permitted").stdout)


def test_permissive_mode_grants_no_privilege(site):
    site.apply(PERMISSIVE, row("tags", name="ungranted"))
    assert site.process(SECRET).label() == {SECRET}
    with pytest.raises(Refused):
        site.process("ungranted")
