# SPDX-License-Identifier: Apache-2.0
"""`citadel tag` and `citadel token`."""

import base64
import hashlib
import json
import re
import time
from datetime import datetime

import pytest
from link_messages import pb
from nacl.signing import VerifyKey

MONITOR = "ab" * 32
FAMILIES = """
    INSERT INTO tags (name, kind) VALUES ('client/*', 'secrecy'), ('stamp/*', 'integrity');
    INSERT INTO grants (who, tag, privilege)
    VALUES ('user:2100', 'client/*', 'create'), ('user:2100', 'stamp/*', 'create');
    INSERT INTO settings (name, value) VALUES ('tags_per_user', 3);
"""


def test_making_and_listing_tags(site):
    site.apply(FAMILIES)
    assert "may not create" in site.run("citadel tag create client/acme", status=1).stderr
    names = "client/acme client/acme none/x 'client/*' stamp/ok client/fourth"
    result = site.run(f"citadel tag create {names}", user=2100, status=1)
    assert re.fullmatch(r"client/acme\nclient/[0-9a-f]{16}\nstamp/ok\n", result.stdout)
    reasons = ("already", "no family", "limit of 3 tags")
    for reason, line in zip(reasons, result.stderr.splitlines(), strict=True):
        assert reason in line

    made = site.json("citadel tag list --json", user=2100)
    assert [tag["name"] for tag in made] == sorted(result.stdout.split())
    assert [(tag["kind"], tag["uid"]) for tag in made[1:]] == [
        ("secrecy", 2100),
        ("integrity", 2100),
    ]
    assert site.run("citadel tag list", user=2101).stdout == ""
    listed = site.run("citadel tag list stamp", user="root").stdout
    assert listed.split() == ["integrity", "2100", "stamp/ok"]


def test_a_token_from_the_command_works_once(site):
    signer = site.run("citadel token --public-key --key key").stdout.strip()
    site.apply(f"""
        INSERT INTO grants (who, tag, privilege) VALUES ('key:{signer}', 'payroll', 'add');
        INSERT INTO releases (who, tag, destination) VALUES ('key:{signer}', 'payroll', 'output');
    """)
    token = site.run("citadel token --key key payroll").stdout.strip()
    for expected in ("OK", "EACCES"):
        lines = site.run(["library-client", "token", "payroll", token], user="bob").stdout
        assert [line.split()[1] for line in lines.splitlines()] == ["EACCES", expected, expected]


@pytest.mark.parametrize(("options", "seconds"), [([], 300), (["--expires", "31d"], 31 * 86400)])
def test_a_token_is_signed_with_no_kernel(citadel, options, seconds):
    sign = ("token", "client/acme", "--monitor", MONITOR, "--key", "key", "--json", *options)
    assert "--public-key" in citadel(*sign, status=1).stderr
    signer = citadel("token", "--public-key", "--key", "key").stdout.strip()
    start = int(time.time())
    shown = json.loads(citadel(*sign).stdout)
    file = base64.urlsafe_b64decode(shown["token"] + "==")
    envelope = pb.Envelope.FromString(file.removeprefix(b"CITADELT"))
    signed = b"citadel token 1" + hashlib.sha256(envelope.payload).digest()
    VerifyKey(bytes.fromhex(signer)).verify(signed, envelope.signature)
    token = pb.Token.FromString(envelope.payload)
    assert (token.tag, token.signer.hex(), token.monitor_key.hex()) == (
        "client/acme",
        signer,
        MONITOR,
    )
    assert start <= token.expires - seconds <= time.time()
    assert datetime.fromisoformat(shown["expires"]).timestamp() == token.expires


@pytest.mark.usefixtures("without_citadel")
def test_a_token_needs_a_monitor(citadel):
    citadel("token", "--public-key", "--key", "key")
    assert "no monitor to sign for" in citadel("token", "t", "--key", "key", status=1).stderr
    citadel("token", "t", "--key", "key", "--monitor", MONITOR)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tag", "create"),
        ("tag make x", "create or list, not 'make'"),
        ("tag create", "needs NAME"),
        ("tag list a b", "unexpected argument 'b'"),
        ("token", "needs TAG"),
        ("token a b", "unexpected argument 'b'"),
        ("token --public-key", "needs --key"),
        ("token --public-key --key key a", "unexpected argument 'a'"),
        ("token a --monitor xyz", "--monitor"),
        *((f"token a --expires {bad}", f"not '{bad}'") for bad in ("0", "32d", "5w", "1mm", "m")),
    ],
)
def test_wrong_usage(citadel, arguments, message):
    assert message in citadel(*arguments.split(), status=2).stderr
