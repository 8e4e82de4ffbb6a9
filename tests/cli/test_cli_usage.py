# SPDX-License-Identifier: Apache-2.0
"""Help, wrong usage, and what the commands do on a kernel without Citadel."""

import re
from pathlib import Path

import pytest

COMMANDS = [
    *("init", "check", "sign", "apply", "policy", "refresh", "run", "box", "home", "unit"),
    *("oci", "label", "publish", "submit", "review", "approve", "reject", "receipt"),
    *("tag", "token", "secret", "key"),
    *("ls", "ps", "status", "why", "flows", "log", "attest", "tpm"),
    *("backup", "restore", "recover", "rotate", "repair"),
]


def test_help_lists_every_command(citadel):
    assert re.findall(r"^  (\w+) ", citadel("--help").stdout, re.M) == COMMANDS
    assert citadel("help").stdout == citadel("--help").stdout
    assert re.fullmatch(r"citadel \d+\.\d+\.\d+\n", citadel("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_is_in_the_manual(citadel, checkout, command):
    text = citadel(command, "--help").stdout
    assert f"citadel {command}" in text.split("Example:\n")[1]
    assert citadel("help", command).stdout == text
    manual = (checkout / "docs/commands.md").read_text()
    section = manual.split(f"\n## {command}\n")[1].split("\n## ")[0]
    for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.M):
        assert option in section


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no command given"),
        (["aply"], "unknown command 'aply'; did you mean 'apply'?"),
        (["--json", "status"], "the command comes before its options"),
        (["status", "--jsno"], "unknown option '--jsno'; did you mean '--json'?"),
        (["status", "-x"], "unknown option '-x'"),
        (["status", "--json=1"], "takes no value"),
        (["status", "now"], "unexpected argument 'now'"),
        (["check"], "check needs FILE"),
        (["check", "a", "b"], "unexpected argument 'b'"),
        (["sign", "a", "--key"], "'--key' needs a value"),
        (["sign", "a", "--key", ""], "the value of '--key' is empty"),
        (["sign", "a", "--monitor", "12"], "--monitor takes 64 hex digits, not '12'"),
        (["sign", "-"], "needs -o OUT"),
        (["ls"], "ls needs PATH"),
        (["label", "a"], "label needs --add TAG or --remove TAG"),
        (["label", "--add", "t", "--remove", "t", "a"], "cannot both add and remove 't'"),
        (["why", "-n", "0"], "from 1 to 8, not '0'"),
        (["why", "-n", "9"], "from 1 to 8, not '9'"),
        (["why", "--policy", "p.sql"], "need a question"),
        (["why", "-n", "2", "output"], "do not go with a question"),
        (["why", "raed", "/a"], "did you mean 'read'?"),
        (["why", "read"], "read needs PATH"),
        (["why", "read", "/a/../b"], "must not hold '..'"),
        (["why", "output", "now"], "unexpected argument 'now'"),
        (["why", "connect", "example.org:443"], "host names are not looked up"),
        (["why", "connect", "10.0.0.0/8:443"], "ask about one address"),
        (["why", "host:*.example.com"], "ask about one host, such as 'www.example.com'"),
        (["why", "GET,POST", "https://example.com/"], "ask about one method"),
        (["why", "http://example.com/"], "did you mean 'host:example.com:80'?"),
        (["why", "example.com"], "did you mean 'host:example.com', or"),
        (["why", "https://example.com/" + "a" * 3072], "longer than 3072 bytes"),
        (["secret"], "secret takes set NAME, remove NAME, list"),
        (["secret", "set"], "give one NAME"),
        (["secret", "list", "-o", "o"], "list takes no NAME, -o"),
        (["secret", "set", "a", "--order", "o"], "the order names the secret"),
        (["key"], "key takes create, import, public or remove"),
        (["key", "create"], "give one NAME"),
        (["key", "create", "a b"], "a key's name is"),
        (["key", "create", "a", "--type", "rsa"], "--type takes p256 or ed25519"),
        (["key", "import", "a", "a.pem"], "the key comes on standard input"),
        (["key", "import", "a", "--type", "p256"], "--type goes only with create"),
        (["key", "list", "--ssh"], "--ssh goes only with public"),
        (["key", "public", "a", "-o", "o"], "take no -o"),
        (["key", "remove", "a", "--order", "o"], "the order names the key"),
        (["why", "sign", "a'b"], "a key's name is"),
        (["why", "add", "customer/*"], "is a family"),
        (["why", "--user", "rooot", "output"], "did you mean 'root'?"),
        (["why", "--file-tag", "t", "output"], "is for a question about a path"),
        (["why", "--token", "ab:t", "output"], "--token takes a key"),
        (["why", "--at", "01/02/2030", "output"], "--at takes a time"),
        (["flows", "a", "b"], "unexpected argument 'b'"),
        (["flows", "--dot", "--json"], "--dot does not go with --json"),
        (["log", "--rows", "-f"], "--rows does not go with --follow"),
        (["init", "--evidence", "e"], "--evidence needs --output"),
        (["recover", "-o", "o"], "--output needs --evidence"),
        (["init", "--order", "o", "--key", "k"], "--order does not go with --key"),
        (["recover", "--unverified"], "unknown option '--unverified'"),
        (["attest", "--nonce", "12"], "--nonce takes 64 hex digits, not '12'"),
        (["rotate"], "rotate needs --new-key FILE"),
        (["rotate", "--data-key", "-o", "order"], "--data-key with -o needs --evidence"),
        (["rotate", "--new-key=k", "--evidence=e", "-o", "order"], "--evidence needs --data-key"),
        (["repair", "a"], "repair needs --secrecy TAG, --integrity TAG or --unlabelled"),
        (["repair", "--unlabelled"], "repair needs PATH"),
        (["repair", "--unlabelled", "--secrecy", "t", "a"], "does not go with --secrecy"),
        (["repair", "--unlabelled", "-o", "o", "a"], "with -o there is no PATH"),
        (["repair", "--order", "o", "a", "b"], "an order serves only one PATH"),
        (["log", "--kind", "refusals"], "unknown kind 'refusals'; there are refusal, release"),
        (["log", "--user", "quite-unheard-of"], "it can be given by number"),
        (["log", "--since", "yesterday"], "not 'yesterday'"),
        (["log", "-n", "-1"], "-n takes a number"),
        (["log", "--verify", "--tag", "t"], "--verify does not go with --tag"),
        (["log", "--from", "f", "--follow"], "--from does not go with --follow"),
        (["log", "--nonce", "00" * 32], "--nonce needs --export or --from"),
        (["\x1b[2J"], r"unknown command '\x1b[2J'"),
    ],
)
def test_wrong_usage(citadel, arguments, message):
    result = citadel(*arguments, status=2)
    assert message in result.stderr
    assert "--help" in result.stderr
    assert not result.stdout


@pytest.mark.parametrize("arguments", [[], ["--secrecy"], ["--secret", "t", "--", "true"]])
def test_wrong_usage_of_run_cannot_be_mistaken_for_the_commands_status(citadel, arguments):
    assert "citadel run --help" in citadel("run", *arguments, status=125).stderr


@pytest.mark.parametrize(("words", "status"), [("run shop -- true", 125), ("diff shop", 1)])
def test_box_says_what_to_install(citadel, words, status):
    """The sanitized build has no boxes."""
    assert "the package citadel-box" in citadel("box", *words.split(), status=status).stderr


@pytest.mark.usefixtures("without_citadel")
@pytest.mark.parametrize(
    "command",
    [
        "init",
        "apply p.sql",
        "apply p.bundle",
        "apply --dry-run p.sql",
        "policy",
        "flows",
        "run -- touch ran",
        "label --add t p.sql p.bundle",
        "ls --json p.sql p.bundle",
        "ps",
        "secret list",
        "key list",
        "key create web",
        "why",
        "log --export out",
        "attest -o out",
        "recover",
        "rotate --new-key next",
        "repair --unlabelled p.sql",
    ],
)
def test_one_error_without_citadel(citadel, tmp_path, command):
    (tmp_path / "p.sql").write_text("-- No rows.")
    (tmp_path / "p.bundle").write_text("CITADELB")
    result = citadel(*command.split(), status=125 if command.startswith("run") else 1)
    assert result.stderr == (
        "citadel: this kernel is not running Citadel (there is no /dev/citadel)\n"
    )
    assert not result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["p.bundle", "p.sql"]


@pytest.mark.usefixtures("without_citadel")
def test_status_says_what_to_do_without_citadel(citadel):
    first, *_, last = citadel("status", status=1).stderr.splitlines()
    assert first == "citadel: this kernel is not running Citadel (there is no /dev/citadel)"
    assert "reboot" in last


def test_output_that_cannot_be_written_is_a_failure(check):
    with Path("/dev/full").open("w") as full:
        assert "cannot write the output" in check("-- No rows.", stdout=full, status=1).stderr
