# SPDX-License-Identifier: Apache-2.0

TEST_PACKAGES += dropbear-bin gnutls-bin libengine-pkcs11-openssl openssh-client opensc p11-kit
FLAGS_tests/pkcs11 = $(FLAGS_client-lib/pkcs11)

test-programs: $(BUILD)/tests/pkcs11-client

$(BUILD)/tests/pkcs11-client: $(call objects,tests/pkcs11/client.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -pthread -o $@ $^
