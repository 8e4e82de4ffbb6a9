# SPDX-License-Identifier: Apache-2.0
"""`citadel key`: its orders, given to a real monitor on the host. tests/guest/keys has the rest."""

import json
import subprocess
from contextlib import closing

import pytest
from kernel_end import Kernel
from link_messages import pb

P256 = "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256"
ED25519 = "openssl genpkey -algorithm ED25519"
CERTIFY = "openssl req -x509 -subj /CN=a -key own.pem"


@pytest.fixture
def kernel(sanitized_dir, tmp_path):
    """Its owner's key is in the file `key`."""
    with closing(Kernel(sanitized_dir / "bin/citadel-monitor", tmp_path / "state")) as made:
        made.start()
        (tmp_path / "key").touch(0o600)
        (tmp_path / "key").write_text(f"citadel-owner-key 1 {bytes(made.owner).hex()}\n")
        (tmp_path / "key.monitor").write_text(f"citadel-monitor-key 1 {made.key.hex()}\n")
        yield made
    (made.state / "log").unlink()


@pytest.fixture
def sh(tmp_path):
    def run(script):
        return subprocess.check_output(["sh", "-ec", script], cwd=tmp_path)

    return run


@pytest.fixture
def sign(citadel, kernel, tmp_path):
    def run(*arguments, given=b"", **options):
        (tmp_path / "given").write_bytes(given)
        with (tmp_path / "given").open() as file:
            return citadel("key", "--key=key", "-o", "order", *arguments, stdin=file, **options)

    return run


@pytest.fixture
def carry(kernel, tmp_path):
    """Gives the order to the monitor, and returns the keys that it then has."""

    def run():
        assert kernel.call(order={"order": (tmp_path / "order").read_bytes()}).code == pb.CODE_OK
        return {key.name: key for key in kernel.call(keys={}).keys.keys}

    return run


def test_create_and_remove(sign, carry, citadel):
    assert "citadel key --order order" in sign("create", "a").stdout
    assert carry()["a"].type == pb.KEY_TYPE_P256
    said = json.loads(sign("create", "b", "--type=Ed25519", "--json").stdout)
    assert said == {
        "name": "b",
        "action": "create",
        "type": "ed25519",
        "done": False,
        "order": "order",
    }
    assert carry()["b"].type == pb.KEY_TYPE_ED25519
    sign("remove", "a")
    assert [*carry()] == ["b"]
    assert "an order for 'citadel key'" in citadel("secret", "--order=order", status=1).stderr


def test_a_key_is_taken_as_openssl_and_editors_save_it(sign, carry, sh):
    # One P-256 key in 256 begins with a zero byte, which a number drops.
    short = "30310201010420" + "00" * 2 + "5a" * 30 + "a00a06082a8648ce3d030107"
    for number, (make, save, size) in enumerate(
        [
            (P256, "cat own.pem", 65),
            (ED25519, "cat own.pem", 32),
            ("openssl ecparam -name prime256v1 -genkey", "cat own.pem", 65),
            (P256, "openssl ec -in own.pem -conv_form compressed", 65),
            (P256, "openssl ec -in own.pem -param_enc explicit", 65),
            (P256, f"{CERTIFY}; openssl pkey -text -in own.pem; {CERTIFY}", 65),
            (P256, r"printf '\357\273\277'; sed 's/$/\r/' own.pem | head -c -2", 65),
            (ED25519, "iconv -t UTF-16 own.pem", 32),
            (
                f"echo {short.upper()} | basenc -d --base16 | openssl pkey -inform DER",
                "cat own.pem",
                65,
            ),
        ]
    ):
        public = sh(f"{make} >own.pem; openssl pkey -in own.pem -pubout -outform DER")[-size:]
        sign("import", f"k{number}", given=sh(save))
        key = carry()[f"k{number}"]
        assert (key.public_key, key.imported) == (public, True), save


def test_other_forms_get_a_way_forward_and_are_never_quoted(sign, sh, tmp_path):
    sh(f"{P256} >own.pem; {P256} >other.pem")
    der = "openssl ec -outform DER -in"
    mixed = f"({der} own.pem | head -c -65; {der} other.pem | tail -c 65) | openssl ec -inform DER"
    for script, words in [
        ("true", "is not PEM"),
        ("openssl pkey -in own.pem -outform DER", "openssl pkey -inform DER"),
        ("openssl pkey -in own.pem -aes128 -passout pass:word", "has a passphrase"),
        ("openssl ec -in own.pem -aes128 -passout pass:word", "has a passphrase"),
        ("openssl pkey -in own.pem -pubout", "has no private key"),
        (CERTIFY, "has no private key"),
        ("cat own.pem other.pem", "more than one private key"),
        ("head -n 2 own.pem", "damaged or cut short"),
        (mixed, "damaged or cut short"),
        ("openssl genrsa 1024", "the key is RSA"),
        ("openssl genpkey -algorithm X25519", "the key is X25519"),
        (P256.replace("P-256", "secp256k1"), "the key is secp256k1"),
        ("ssh-keygen -q -t ecdsa -N '' -f ssh; cat ssh", "ssh-keygen -p -N '' -m PKCS8"),
        ("head -c 2M /dev/zero", "over 1 MiB"),
    ]:
        given = sh(script)
        result = sign("import", "a", given=given, status=1)
        assert words in result.stderr, script
        said = (result.stdout + result.stderr).encode()
        assert not any(line in said for line in given.splitlines() if len(line) == 64)
    assert not (tmp_path / "order").exists()
    sign("import", "a", given=sh("ssh-keygen -q -p -N '' -m PKCS8 -f ssh >&2; cat ssh"))
