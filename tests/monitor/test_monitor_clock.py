# SPDX-License-Identifier: Apache-2.0
"""Tokens, when the clock has been wrong. This monitor remembers only eight used ones."""

import random
import shutil
from pathlib import Path

import pytest
from link_messages import ALICE, Rows, subject
from nacl.signing import SigningKey
from test_monitor_tokens import present, token

ROOM = 8
DAY, YEAR = 86400, 366 * 86400
START = 1_800_000_000
KEYS = [SigningKey(bytes([n]) * 32) for n in range(40)]
WAY_BACK = "replace the key in its rows with a new one"


class Site:
    def __init__(self, kernel, clock):
        self.kernel, self.clock = kernel, clock
        kernel.owner, kernel.data_key = SigningKey(b"o" * 32), b"d" * 32
        self.set_clock(START)

    def set_clock(self, now):
        self.now = now
        draft = self.clock.with_suffix(".new")
        draft.write_text(str(now))
        draft.replace(self.clock)

    def allow(self, *keys):
        rows = Rows().tags("a").family("c/*")
        for key in keys:
            rows.grant(bytes(key.verify_key), "a", "add")
        serial = self.kernel.status().policy_serial + 1
        assert not self.kernel.apply_bundle(self.kernel.bundle(rows, serial=serial)).code

    def token(self, key=KEYS[0], seconds=300, **fields):
        return token(self.kernel, "a", key, expires=self.now + seconds, **fields)

    def refusal(self, text):
        """Why the token is refused, or "" if it is taken."""
        outcome = present(self.kernel, text)
        return outcome if isinstance(outcome, str) else ""

    def spend(self, *arguments, **fields):
        text = self.token(*arguments, **fields)
        assert self.refusal(text) == ""
        return text


@pytest.fixture
def new_site(new_kernel, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOCK_FILE", str(tmp_path / "clock"))
    return Site(new_kernel(program="tests/clock-monitor"), tmp_path / "clock")


@pytest.fixture
def site(new_site):
    new_site.kernel.start()
    new_site.allow(KEYS[0])
    return new_site


def spend_a_year_ahead(site, count, apart):
    """Returns each token with a time at which it has not expired."""
    spent = [(START, site.spend(seconds=30 * DAY, id=bytes(16)))]
    for n in range(count):
        site.set_clock(START + YEAR + n * apart)
        spent.append((site.now, site.spend(id=bytes([n + 1]) * 16)))
    site.set_clock(START + 60)
    return spent


def check_dead(site, spent):
    for now, text in spent:
        site.set_clock(now)
        assert site.refusal(text).startswith(("the token has been used", "the token has expired"))


def test_a_few_tokens_under_a_wrong_clock_do_no_harm(site):
    spent = spend_a_year_ahead(site, 2, apart=600)
    site.spend()
    check_dead(site, spent)


@pytest.mark.parametrize("apart", [600, 0], ids=["forgotten", "remembered"])
def test_a_new_key_is_the_way_back_after_many(site, apart):
    spent = spend_a_year_ahead(site, 3 * ROOM if apart else ROOM, apart)
    assert WAY_BACK in site.refusal(site.token())
    site.allow(KEYS[0], KEYS[1])
    for _ in range(2 * ROOM):
        spent.append((site.now, site.spend(KEYS[1])))
        site.set_clock(site.now + 600)
    site.kernel.restart()
    site.spend(KEYS[1])
    check_dead(site, spent)


def test_room_is_made_only_by_forgetting_what_has_expired(site):
    spent = [(site.now, site.spend()) for _ in range(ROOM)]
    assert "have yet to expire" in site.refusal(site.token())
    site.set_clock(START + 300)
    site.spend()
    check_dead(site, spent)


def test_no_token_works_twice_whatever_the_clock_does(site):
    chance, keys, spent = random.Random(1), iter(KEYS), []
    site.allow(*KEYS)
    key, replaced = next(keys), 0
    for _ in range(200):
        if chance.random() < 0.08:
            site.set_clock(START + chance.randrange(5) * YEAR)
        site.set_clock(site.now + 100)
        text = site.token(key, chance.randrange(1, 300))
        if WAY_BACK in (refusal := site.refusal(text)):
            key, replaced = next(keys), replaced + 1
            text = site.spend(key)
        else:
            assert refusal == ""
        spent.append((now := site.now, text))
        check_dead(site, chance.sample(spent, min(3, len(spent))))
        site.set_clock(now)
    assert replaced > 2
    check_dead(site, spent)


def test_a_store_of_version_0_1_0_that_a_wrong_clock_has_marked(new_site):
    """That monitor made 'c/x' and a label for alice, then spend_a_year_ahead(site, 2, 600)."""
    site, kernel = new_site, new_site.kernel
    shutil.copytree(Path(__file__).with_name("store-0.1.0-clock"), kernel.state)
    kernel.state.chmod(0o700)
    kernel.start()
    assert kernel.tags(bytes.fromhex("ce8fac3c5cb608cc0f060105f61e78f7")) == {"c/x"}
    assert kernel.change(subject(uid=ALICE), add=["c/x"])[0].granted
    spent = [(START, site.token(seconds=30 * DAY, id=bytes(16)))]
    for n in range(2):
        site.set_clock(START + YEAR + n * 600)
        spent.append((site.now, site.token(id=bytes([n + 1]) * 16)))
    site.set_clock(START + 60)
    assert WAY_BACK in site.refusal(site.token())
    site.allow(KEYS[0], KEYS[1])
    site.spend(KEYS[1])
    kernel.restart()
    site.spend(KEYS[1])
    check_dead(site, spent)
