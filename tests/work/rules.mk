# SPDX-License-Identifier: Apache-2.0

# What guest/test_work.py and guest/test_containers.py run, beyond the build's own tools.
TEST_PACKAGES += crun git rsync
