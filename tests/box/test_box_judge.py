# SPDX-License-Identifier: Apache-2.0
"""The host's own check of where a box may connect. It dials nothing, and no name is looked up."""

import socket

import pytest
from bundles import release, signer

from citadel_box import places
from citadel_box.judge import Judge, Place, Refused
from citadel_vm.host import Error

PUBLIC, PUBLIC_V6 = "192.0.2.7", "2001:db8::7"
NOT_PUBLIC = (
    *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.0.9", "100.64.0.1"),
    *("224.0.0.1", "240.0.0.1", "::1", "::", "fe80::1", "fe80::1%lo", "fd00::1", "::ffff:10.1.2.3"),
    *("64:ff9b::10.1.2.3", "2002:7f00:1::"),
)
TRIAL = "INSERT INTO trials (who, tag, until) VALUES ('user:1', 'a', '{}');"


def hosts(name, address):
    return f"INSERT INTO hosts (name, address) VALUES ('{name}', '{address}');"


@pytest.fixture
def judge_of(build_dir, tmp_path, monkeypatch):
    def make(*rows):
        signer(build_dir, tmp_path, monkeypatch)(*rows)
        return Judge(tmp_path / "policy.bundle")

    return make


@pytest.fixture(autouse=True)
def name_server(monkeypatch):
    """Every name is at `addresses`, and `asked` lists those that were looked up."""

    def look_up(name, *_arguments, **_options):
        look_up.asked.append(name.decode())
        return [(0, 0, 0, "", (address, 0)) for address in look_up.addresses]

    look_up.asked, look_up.addresses = [], [PUBLIC]
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return look_up


def allows(judge, target):
    name, _, port = target.rpartition(":")
    is_address = name.startswith("@")
    try:
        return bool(judge.addresses(Place(int(port), *(("", name[1:]) if is_address else (name,)))))
    except Refused:
        return False


@pytest.mark.parametrize(
    ("rows", "allowed", "refused"),
    [
        (
            release("host:a.test:22"),
            "a.test:22 A.Test.:22",
            f"a.test:23 a.test:0 a.test:65558 b.test:22 x.a.test:22 a.test.x:22 @{PUBLIC}:22",
        ),
        (release("GET https://a.test/simple/"), "a.test:443", "a.test:80 b.test:443"),
        (release("host:*.a.test"), "x.a.test:443 x.y.a.test:443", "a.test:443 *.a.test:443"),
        (
            release("connect:10.1.0.0/16:5432"),
            "@10.1.2.3:5432",
            "@10.2.0.1:5432 @10.1.2.3:5433 @10.1.0.0/16:5432 10.1.2.3:5432 a.test:5432 @:5432",
        ),
        (release(f"connect:[{PUBLIC_V6}]:22"), f"@{PUBLIC_V6}:22", "@2001:db8::8:22 @::1:22"),
        (release("connect:127.0.0.1:80"), "@127.0.0.1:80", "@127.0.0.2:80 @0.0.0.0:80 @::1:80"),
        (
            release("anywhere"),
            "a.test:1",
            f"@{PUBLIC}:1 @127.0.0.1:1 127.0.0.1:1 127.1:1 2130706433:1 0x7f000001:1",
        ),
        (TRIAL.format("2999-01-01"), "a.test:1", f"@{PUBLIC}:1 @127.0.0.1:1"),
        (
            "INSERT INTO settings (name, value) VALUES ('mode', 'permissive');",
            "a.test:1",
            "@127.0.0.1:1",
        ),
        (
            release("host:a.test", "'2999-01-01'")
            + release("host:b.test", "'2001-01-01'")
            + TRIAL.format("2001-01-01"),
            "a.test:443",
            "b.test:443",
        ),
        (
            release("output")
            + release("accept:443")
            + release("host:a.test")
            + hosts("b.test", PUBLIC),
            "a.test:443",
            f"b.test:443 @{PUBLIC}:443",
        ),
    ],
    ids=lambda text: "" if "INSERT" in text else text.split()[0],
)
def test_a_row_allows_what_it_names(judge_of, name_server, rows, allowed, refused):
    judge = judge_of(rows)
    assert [target for target in refused.split() if allows(judge, target)] == []
    assert name_server.asked == []
    assert [target for target in allowed.split() if not allows(judge, target)] == []


def test_a_name_counts_only_at_a_public_address(judge_of, name_server):
    judge = judge_of(release("host:a.test"))
    name_server.addresses = [*NOT_PUBLIC, PUBLIC, PUBLIC_V6]
    assert judge.addresses(Place(443, "a.test")) == [PUBLIC, PUBLIC_V6]
    name_server.addresses = NOT_PUBLIC
    with pytest.raises(Refused, match=r"127\.0\.0\.1, which is not public"):
        judge.addresses(Place(443, "a.test"))


def test_a_row_of_hosts_counts_only_for_its_name(judge_of, name_server):
    judge = judge_of(
        release("anywhere"), hosts("a.test", "10.0.0.7"), hosts("b.test", "10.1.0.0/16")
    )
    assert judge.addresses(Place(22, "a.test")) == ["10.0.0.7"]
    assert name_server.asked == []
    name_server.addresses = ["10.0.0.7", "10.1.2.3"]
    assert judge.addresses(Place(22, "b.test")) == ["10.1.2.3"]
    assert not allows(judge, "c.test:22")


@pytest.mark.parametrize("fault", ["no bundle", "empty", "cut short", "no program", "killed"])
def test_a_judge_that_fails_allows_nothing_and_blames_no_row(
    judge_of, tmp_path, monkeypatch, fault
):
    place, bundle = Place(443, "a.test"), tmp_path / "policy.bundle"
    assert judge_of(release("host:a.test")).addresses(place) == [PUBLIC]
    if fault == "no bundle":
        bundle.unlink()
    elif fault in ("empty", "cut short"):
        bundle.write_bytes(bundle.read_bytes()[: 40 * (fault != "empty")])
    else:
        monkeypatch.setattr(places, "PROGRAMS", tmp_path)
    if fault == "killed":
        (tmp_path / "judge").write_text(f"#!/bin/sh\necho {PUBLIC}; kill -9 $$\n")
        (tmp_path / "judge").chmod(0o755)
    with pytest.raises(Error, match=r"check of the policy failed: .") as raised:
        Judge(bundle).addresses(place)
    assert not isinstance(raised.value, Refused)
