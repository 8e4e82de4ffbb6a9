# SPDX-License-Identifier: Apache-2.0
"""The kernel's end of the link, against the published Noise vectors."""

import subprocess

import pytest


def sides(vector):
    """What the initiator is given, and what it must make of that."""
    turns = [(m["payload"], m["ciphertext"]) for m in vector["messages"]]
    given, made = zip(*(turn[::-1] if i % 2 else turn for i, turn in enumerate(turns)), strict=True)
    keys = [vector[f"init_{name}"] for name in ("prologue", "remote_static", "ephemeral")]
    return [*keys, *given], list(made)


@pytest.fixture
def initiate(sanitized_dir):
    command = sanitized_dir / "tests/noise-initiator"
    return lambda given: subprocess.run(
        [command, *given], capture_output=True, text=True, check=False
    )


def test_vectors(initiate, noise_vector):
    given, expected = sides(noise_vector)
    result = initiate(given)
    *made, digest = result.stdout.splitlines()
    assert (result.returncode, made) == (0, expected)
    assert digest == noise_vector.get("handshake_hash", digest)


@pytest.mark.parametrize("argument", [0, 1, 4, 6], ids=["prologue", "key", "reply", "transport"])
@pytest.mark.parametrize("spoil", [lambda text: text[:-2], lambda text: "00" * 32 + text[64:]])
def test_altered_input_is_refused(initiate, noise_vector, argument, spoil):
    given, _ = sides(noise_vector)
    given[argument] = spoil(given[argument])
    assert initiate(given).stderr.endswith(": refused\n")
