# SPDX-License-Identifier: Apache-2.0

# What the tests of real programs and containers run, beyond the build's own tools.
TEST_PACKAGES += crun git rsync
