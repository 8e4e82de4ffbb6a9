# SPDX-License-Identifier: Apache-2.0

PACKAGES_FOR_verifier = python3-venv
PACKAGES_FOR_verify-deb = $(DEB_PACKAGES) python3-pip
# The tests make signed images, boot them, and have a TPM certified.
TEST_PACKAGES += cpio ovmf sbsigntool swtpm-tools systemd-boot-efi

.PHONY: verifier verify-deb

# Debian has no dcap-qvl, and Debian 12's cryptography is too old.
verify-deb: deps $(BUILD)/bin/citadel-gateway ## build the packages of "make deb", and citadel-verify with its libraries
	@$(RM) -r $(BUILD)/wheels
	@/usr/bin/python3 -m pip download --quiet --disable-pip-version-check --only-binary=:all: \
		--constraint=requirements.txt --dest=$(BUILD)/wheels cryptography dcap-qvl
	@VERIFY_WHEELS='$(abspath $(BUILD))/wheels' $(BUILD_DEBS)

verifier: venv $(BUILD)/bin/citadel-verify ## make build/bin/citadel-verify, which checks a monitor's evidence

test-programs: $(BUILD)/bin/citadel-verify

# -P keeps the current folder, which may hold files from the host under test, off the import path.
$(BUILD)/bin/citadel-verify: verify/rules.mk
	@mkdir -p $(@D)
	printf '#!/bin/sh\nPYTHONPATH="%s" exec "%s" -P -m citadel_verify "$$@"\n' \
		'$(CURDIR)/verify' '$(abspath $(VENV))/bin/python' >$@
	chmod +x $@
