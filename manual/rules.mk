# SPDX-License-Identifier: Apache-2.0

MANUAL_PACKAGES := lowdown python3
PACKAGES_FOR_manual = $(MANUAL_PACKAGES)
TEST_PACKAGES += $(MANUAL_PACKAGES) bash-completion

.PHONY: manual

manual: $(BUILD)/completion/citadel ## write the man pages and the bash completion into build/

test-programs: manual

# It is written last, so it stands for the pages too.
$(BUILD)/completion/citadel: $(BUILD)/bin/citadel $(BUILD)/bin/citadel-monitor \
		$(wildcard manual/*.* manual/citadel_manual/*.py) box/citadel_box/main.py \
		boot/citadel_boot/main.py docs/attestation.md docs/boot.md \
		docs/commands.md docs/gateway.md docs/install.md docs/policy.md
	$(RM) -r $(BUILD)/man
	PYTHONDONTWRITEBYTECODE=1 manual/generate $(BUILD)
