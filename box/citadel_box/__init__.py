# SPDX-License-Identifier: Apache-2.0
"""The host's side of `citadel box`. docs/internals/box.md says how the parts work together."""
