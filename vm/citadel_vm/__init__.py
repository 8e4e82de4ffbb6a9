# SPDX-License-Identifier: Apache-2.0
"""Builds the Citadel kernel and runs commands in a QEMU guest booted on it."""
