# SPDX-License-Identifier: Apache-2.0
"""Keeps the verifier's tests away from the real home folder, and from any proxy."""

import pytest
from verifying import Bench


@pytest.fixture
def bench(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("CITADEL_KEY", raising=False)
    return Bench(tmp_path, capfd)
