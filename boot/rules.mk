# SPDX-License-Identifier: Apache-2.0

TEST_PACKAGES += binutils efitools mmdebstrap openssl sbsigntool systemd-boot-efi
