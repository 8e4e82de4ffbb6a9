# SPDX-License-Identifier: Apache-2.0
"""Benchmarks: each workload under each configuration of one kernel image."""
