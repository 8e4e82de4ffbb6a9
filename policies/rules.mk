# SPDX-License-Identifier: Apache-2.0

TEST_PACKAGES += dropbear-bin openssh-client openssl
