# SPDX-License-Identifier: Apache-2.0

PACKAGES_FOR_verifier = python3-venv

.PHONY: verifier

verifier: venv $(BUILD)/bin/citadel-verify ## make build/bin/citadel-verify, which checks a monitor's evidence

test-programs: $(BUILD)/bin/citadel-verify

# -P keeps the current folder, which may hold files from the host under test, off the import path.
$(BUILD)/bin/citadel-verify: verify/rules.mk
	@mkdir -p $(@D)
	printf '#!/bin/sh\nPYTHONPATH="%s" exec "%s" -P -m citadel_verify "$$@"\n' \
		'$(CURDIR)/verify' '$(abspath $(VENV))/bin/python' >$@
	chmod +x $@
