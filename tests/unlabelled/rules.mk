# SPDX-License-Identifier: Apache-2.0

# The kernel's mqueue selftests need popt.
TEST_PACKAGES += libpopt-dev procps stress-ng
