# SPDX-License-Identifier: Apache-2.0
"""`citadel secret`: its orders, given to a real monitor on the host, and the rest in a guest."""

import json
import os
import pty
import signal
import subprocess
import termios
from contextlib import closing, contextmanager
from functools import partial

import pytest
from kernel_end import Kernel
from link_messages import ALICE, Rows, pb, subject

VALUE = "a-value for tests"
API = "https://api.example.com/"


@pytest.fixture
def kernel(sanitized_dir, tmp_path):
    """Its owner's key is in the file `key`."""
    with closing(Kernel(sanitized_dir / "bin/citadel-monitor", tmp_path / "state")) as made:
        made.start().apply(Rows().tags("a").release(ALICE, "a", API).credential(ALICE, "a", API))
        (tmp_path / "key").touch(0o600)
        (tmp_path / "key").write_text(f"citadel-owner-key 1 {bytes(made.owner).hex()}\n")
        (tmp_path / "key.monitor").write_text(f"citadel-monitor-key 1 {made.key.hex()}\n")
        yield made
    (made.state / "log").unlink()


@pytest.fixture
def sign(citadel, kernel, tmp_path):
    def run(*arguments, value=b"", **options):
        (tmp_path / "value").write_bytes(value)
        with (tmp_path / "value").open() as file:
            return citadel("secret", "--key=key", "-o", "order", *arguments, stdin=file, **options)

    return run


@pytest.fixture
def carry(kernel, tmp_path):
    """Gives the order to the monitor, and returns the secrets that a request then gets."""

    def run():
        order = (tmp_path / "order").read_bytes()
        assert VALUE.encode() not in order
        assert kernel.call(order={"order": order}).code == pb.CODE_OK
        reach = kernel.reach(subject(kernel.label("a")), "GET api.example.com/")[1]
        return [credential.secret.decode() for credential in reach.credentials]

    return run


def test_a_value_is_taken_as_editors_save_it(sign, carry):
    for text, encoding in [
        (VALUE, "ascii"),
        (f"{VALUE}\n", "ascii"),
        (f" \t{VALUE}\u00a0\r\n\r\n", "utf-8-sig"),
        (f"{VALUE}\r\n", "utf-16"),
    ]:
        result = sign("set", "api", value=text.encode(encoding))
        assert "citadel secret --order order" in result.stdout
        assert VALUE not in result.stdout + result.stderr
        assert carry() == [VALUE]
    for size in 1, 255, 256, 8192:
        sign("set", "api", value=b"x" * size + b"\n")
        assert carry() == ["x" * size]


def test_remove(sign, carry, citadel):
    sign("set", "api", value=VALUE.encode())
    assert carry() == [VALUE]
    said = json.loads(sign("remove", "api", "--json").stdout)
    assert said == {"name": "api", "action": "remove", "done": False, "order": "order"}
    assert carry() == []
    assert "an order for 'citadel secret'" in citadel("rotate", "--order=order", status=1).stderr


def test_no_error_quotes_the_value(sign, tmp_path):
    for arguments, value, status, words in [
        (["set", "api"], b" \n", 1, "is empty"),
        (["set", "api"], b"hunter2\nhunter2", 1, "byte 8 is a line end"),
        (["set", "api"], b"hunter2\0", 1, "is not text"),
        (["set", "api"], b"hunter2\xff", 1, "not printable"),
        (["set", "api"], b"hunter2" * 1171, 1, "longer than 8192"),
        (["set", "api"], b"hunter2" * 100000, 1, "longer than 8192"),
        (["set", "api", "hunter2"], b"", 2, "standard input"),
        (["set", "api=hunter2"], b"", 2, "standard input"),
        (["set", "api", "--value=hunter2"], b"", 2, "unknown option '--value'"),
        (["hunter2"], b"", 2, "secret takes set NAME"),
    ]:
        result = sign(*arguments, value=value, status=status)
        assert words in result.stderr
        assert "hunter2" not in result.stdout + result.stderr
    assert not (tmp_path / "order").exists()


@pytest.fixture
def prompted(kernel, sanitized_dir, tmp_path):
    """Starts `secret set` at a terminal, which must show nothing and get its echo back."""

    @contextmanager
    def start():
        ours, theirs = pty.openpty()
        command = [sanitized_dir / "bin/citadel", "secret", "set", "api", "--key=key", "-oorder"]
        with (
            open(ours, "r+b", buffering=0) as keyboard,
            open(theirs) as terminal,
            subprocess.Popen(command, cwd=tmp_path, stdin=terminal, stderr=subprocess.PIPE) as job,
        ):
            assert job.stderr.read(25) == b"Value of the secret api: "
            yield job, keyboard
            assert termios.tcgetattr(terminal)[3] & termios.ECHO
            os.set_blocking(ours, False)
            assert keyboard.read(100) is None

    return start


def test_a_terminal_does_not_echo(prompted, carry):
    for typed, status in ("one\ntwo\n", 1), ("x" * 4095 + "\n", 1), (f"{VALUE}\n", 0):
        with prompted() as (job, keyboard):
            keyboard.write(typed.encode())
            assert job.wait(60) == status
    assert carry() == [VALUE]
    with prompted() as (job, _):
        job.terminate()
        assert job.wait(60) == -signal.SIGTERM


def test_secrets_and_their_rows_on_a_host(site):
    root = partial(site.run, user="root")
    assert root("citadel secret set api", input=f"{VALUE}\n").stdout == "The secret api is set.\n"
    assert root("citadel secret list").stdout.split()[1:] == ["api"]
    site.run("citadel secret list", status=1)

    rows = f"""
        INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'medical', '{API}');
        INSERT INTO hosts (name, address) VALUES ('api.example.com', '10.0.0.7');
        INSERT INTO credentials (who, tag, destination, secret, header)
        VALUES ('user:alice', 'medical', '{API}', 'api', 'X-Key: {{}}');
    """
    preview = site.json("citadel apply --dry-run --json -", user="root", input=site.policy + rows)
    assert [row["table"] for row in preview["added"]] == ["releases", "hosts", "credentials"]
    site.apply(rows)
    for words in "the secret api, as 'X-Key: {}'", "api.example.com may be at 10.0.0.7":
        assert words in site.run("citadel flows").stdout
        assert words not in site.run("citadel flows", user="bob").stdout
    assert VALUE not in root("citadel policy; citadel flows; citadel log").stdout

    root("citadel secret remove api -o order")
    assert root("citadel secret --order order").stdout == "The secret api is removed.\n"
    assert "replay" in root("citadel secret --order order", status=1).stderr
    assert site.json("citadel secret list --json", user="root") == []
