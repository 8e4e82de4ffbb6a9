# SPDX-License-Identifier: Apache-2.0
"""Derives the man pages and the bash completion, so that they cannot fall behind the programs."""
