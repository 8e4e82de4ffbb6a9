# SPDX-License-Identifier: Apache-2.0
"""Checks the SGX evidence of a Citadel monitor, and pins the monitor. See docs/attestation.md."""

VERSION = "0.2.0"
