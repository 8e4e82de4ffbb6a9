# SPDX-License-Identifier: Apache-2.0
"""The way back after the clock was a year ahead, in a guest."""

import re
from functools import partial

import pytest

KEY = "/root/.config/citadel/owner.key"
YEAR = 366 * 86400


@pytest.fixture
def root(own_site, build_dir):
    own_site.use_programs(build_dir)
    return partial(own_site.run, user="root")


def move_clock(root, seconds):
    root(f"date -s @$(($(date +%s) + {seconds}))")


def elsewhere(root, command):
    """Runs a command where there is no monitor to ask, as on the owner's machine."""
    return root(["unshare", "-m", "sh", "-c", f"mount -t tmpfs none /dev && {command}"])


def named_option(result):
    return re.search(r"--after \d+", result.stderr)[0]


def test_bundles_and_orders_signed_off_the_host(own_site, root):
    own_site.guest.write(f"{own_site.path}/p.sql", own_site.policy)
    root(f"cp {KEY} off && cp {KEY}.monitor off.monitor && touch file")
    sign, repair = "citadel sign --key off p.sql -o", "citadel repair --key off --unlabelled -o"
    elsewhere(root, f"{sign} early")
    move_clock(root, YEAR)
    elsewhere(root, f"{sign} used && {repair} used.order && {sign} unused && {repair} unused.order")
    root("citadel apply used && citadel repair --order used.order file && citadel log --verify")
    move_clock(root, -YEAR)

    elsewhere(root, f"{sign} refused && {repair} refused.order")
    after = named_option(root("citadel apply refused", status=1))
    assert named_option(root("citadel apply --dry-run refused", status=1)) == after
    assert named_option(root("citadel repair --order refused.order file", status=1))
    # It is needed only once.
    elsewhere(root, f"{sign} first {after} && {sign} second && {repair} order")
    root("citadel apply first && citadel apply second && citadel repair --order order file")
    for old in "early", "used", "unused", "refused", "first", "second":
        assert "no newer" in root(f"citadel apply {old}", status=1).stderr
    for old in "used.order", "unused.order", "order":
        assert "no newer" in root(f"citadel repair --order {old} file", status=1).stderr

    # Time puts them in order again, wherever they are signed.
    elsewhere(root, f"{sign} overtaken")
    own_site.apply()
    root("citadel apply overtaken", status=1)
    elsewhere(root, f"{sign} last")
    root("citadel apply last && citadel log --verify")
    assert "is in force" in root("citadel log --kind policy -n 1").stdout


def test_tokens(own_site, root):
    signer = root("citadel token --public-key --key auth").stdout.strip()
    own_site.apply(f"""
        INSERT INTO grants (who, tag, privilege) VALUES ('key:{signer}', 'payroll', 'add');
        INSERT INTO releases (who, tag, destination) VALUES ('key:{signer}', 'payroll', 'output');
    """)

    def works(token):
        lines = own_site.run(["library-client", "token", "payroll", token], user="bob").stdout
        return lines.splitlines()[1].split()[1] == "OK"

    spent = []
    for seconds in 0, YEAR, 600, -YEAR - 600:
        move_clock(root, seconds)
        spent.append(root("citadel token --key auth payroll").stdout.strip())
        assert works(spent[-1])
    assert not any(map(works, spent))
    move_clock(root, YEAR)
    assert not any(map(works, spent))
    move_clock(root, -YEAR)
