# SPDX-License-Identifier: Apache-2.0
"""Makes, signs and revokes the image from which a hardened host boots. See docs/boot.md."""
