# SPDX-License-Identifier: Apache-2.0

TEST_PACKAGES += iproute2 wireguard-tools
