# SPDX-License-Identifier: Apache-2.0
"""citadel_ifc where it needs no Citadel."""

import base64
import ctypes
import errno
import hashlib
import os
import pickle
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import citadel_ifc as ifc
import pytest
from citadel_ifc import _abi, errors
from nacl.signing import SigningKey

SEED = bytes(range(32))
MONITOR = bytes(range(32, 64))


@pytest.fixture(autouse=True)
def library(library_env, monkeypatch):
    monkeypatch.setenv("CITADEL_IFC_LIBRARY", library_env["CITADEL_IFC_LIBRARY"])


def facts():
    """Pairs of an expression in C and the value that the package takes it to have."""
    for name, value in vars(_abi).items():
        if name.startswith("CITADEL_"):
            yield name, value
        elif name.startswith("citadel_"):
            yield f"sizeof(struct {name})", ctypes.sizeof(value)
            for member, _ in value._fields_:
                yield f"offsetof(struct {name}, {member})", getattr(value, member).offset
                yield f"sizeof(((struct {name} *)0)->{member})", getattr(value, member).size
    for member in (*ifc.Privilege, *ifc.Operation, *ifc.Verdict):
        yield f"CITADEL_{member.name}", member.value
    for host in set(ifc.Host) - {ifc.Host.UNKNOWN}:
        yield f"CITADEL_HOST_{host.name}", host.value
    yield "AF_INET6", ifc.flows._AF_INET6
    yield "AT_FDCWD", ifc.publishing._AT_FDCWD


def test_structures_and_constants_match_the_header(compile_c):
    source = [f"#include <{name}.h>" for name in ("citadel/citadel", "fcntl", "sys/socket")]
    source += [f'_Static_assert({fact} == {value:d}, "{fact}");' for fact, value in facts()]
    compile_c("\n".join([*source, "int main(void) { return 0; }"]))


def test_prototypes_match_the_header(checkout):
    header = (checkout / "client-lib/include/citadel/citadel.h").read_text()
    declared = dict(re.findall(r"^\w[\w *]*?(citadel_\w+)\((.*?)\)", header, re.M | re.S))
    for name, (_, *parameters) in _abi.PROTOTYPES.items():
        texts = [] if declared[name] == "void" else declared[name].split(",")
        sizes = [8 if re.search(r"[*[]|uint64_t|size_t", text) else 4 for text in texts]
        assert list(map(ctypes.sizeof, parameters)) == sizes, name


def test_the_version_is_the_projects(checkout):
    assert f"VERSION := {ifc.VERSION}\n" in (checkout / "mk/c.mk").read_text()


def test_a_token_is_signed_for_its_tag_and_monitor():
    expires = datetime.fromtimestamp(1 << 35, UTC)
    token = ifc.sign_token(SEED, "customer/é", expires=expires, monitor_key=MONITOR)
    key = SigningKey(SEED).verify_key
    assert token.signer == bytes(key)
    assert token.text not in repr(token)

    # The members of a Token of proto/envelope.proto, the last being 16 random bytes.
    known = b"\x0a\x20%b\x12\x20%b\x1a\x0b%b" % (token.signer, MONITOR, "customer/é".encode())
    known += b"\x20\x80\x80\x80\x80\x80\x01\x2a\x10"
    envelope = base64.urlsafe_b64decode(token.text + "==")
    payload = envelope[envelope.index(known) :][: len(known) + 16]
    key.verify(b"citadel token 1" + hashlib.sha256(payload).digest(), envelope[-64:])
    assert ifc.sign_token(SEED, "customer/é", expires=expires, monitor_key=MONITOR) != token


def test_the_seed_of_a_key_that_the_cli_made(build_dir, tmp_path):
    path = tmp_path / "key"
    public = subprocess.check_output(
        [build_dir / "bin/citadel", "token", "--public-key", "--key", path], text=True
    )
    token = ifc.sign_token(ifc.read_seed(path), "a", monitor_key=MONITOR)
    assert token.signer.hex() == public.strip()
    path.write_text(path.read_text()[:-3])
    with pytest.raises(ifc.InvalidError, match="not a Citadel key"):
        ifc.read_seed(path)


@pytest.mark.parametrize(
    ("attempt", "reason"),
    [
        (lambda: ifc.sign_token(SEED[1:], "a", monitor_key=MONITOR), "32 bytes, not 31"),
        (lambda: ifc.sign_token(SEED, "", monitor_key=MONITOR), "1 to 120 bytes"),
        (lambda: ifc.sign_token(SEED, "a", monitor_key=MONITOR, expires=timedelta.min), "expiry"),
        (lambda: ifc.add_tags("a\0b"), "NUL"),
        (lambda: ifc.label_of("a\0b"), "NUL"),
        (lambda: ifc.label_of(1 << 32), "descriptor"),
        (lambda: ifc.publish("a", "b", sha256=b"short"), "32 bytes"),
        (lambda: ifc.would_allow(ifc.Accept(1 << 32 | 80)), "port"),
        (lambda: ifc.would_allow(ifc.Connect("localhost", 80)), "localhost"),
        (lambda: ifc.would_allow(ifc.Use("/", ifc.Operation(0))), "operations"),
    ],
)
def test_bad_arguments(attempt, reason):
    with pytest.raises(ifc.InvalidError, match=reason):
        attempt()


@pytest.mark.skipif(Path("/dev/citadel").exists(), reason="this kernel runs Citadel")
def test_every_call_gives_one_error_without_citadel(tmp_path):
    for attempt in (
        ifc.own_label,
        lambda: ifc.label_of(tmp_path),
        lambda: ifc.label_of(2),
        lambda: ifc.add_tags("a"),
        lambda: ifc.drop_tags("a"),
        ifc.tagged("a").__enter__,
        lambda: ifc.relabel(tmp_path, add="a"),
        lambda: ifc.publish(__file__, tmp_path / "copy"),
        lambda: ifc.create_tag("a/b"),
        ifc.list_tags,
        lambda: ifc.delegate(2, "a", ifc.Privilege.ADD),
        ifc.Delegation(1).take_back,
        ifc.give_up,
        lambda: ifc.sign_token(SEED, "a"),
        lambda: ifc.present_token("a"),
        lambda: ifc.reserve([]),
        lambda: ifc.would_allow(ifc.Connect("::1", 80)),
        ifc.why,
        ifc.kernel_status,
        ifc.monitor_status,
    ):
        with pytest.raises(ifc.NoCitadelError, match="not running Citadel") as raised:
            attempt()
        assert raised.value.errno == errno.ENOSYS


def test_errors_are_the_usual_ones_too():
    for number in errno.errorcode:
        error = pickle.loads(pickle.dumps(errors.error_for(number, "because")))
        assert (error.errno, error.reason) == (number, "because")
        if type(error) is not ifc.CitadelError:
            assert isinstance(error, type(OSError(number, "")))


@pytest.mark.parametrize("library_path", ["/nonexistent", "libc.so.6", ""])
def test_finding_the_library(library_env, build_dir, library_path):
    env = os.environ | library_env
    env |= {"CITADEL_IFC_LIBRARY": library_path, "LD_LIBRARY_PATH": str(build_dir / "lib")}
    code = "import citadel_ifc as c; print('imported'); k = bytes(32)"
    code += "; c.sign_token(k, 'a', monitor_key=k)"
    result = subprocess.run(
        [sys.executable, "-c", code], env=env, capture_output=True, text=True, check=False
    )
    assert result.stdout == "imported\n"
    assert result.returncode == bool(library_path)
    assert ("NoLibraryError" in result.stderr) == bool(library_path)
