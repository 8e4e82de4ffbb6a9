# SPDX-License-Identifier: Apache-2.0
#
# Both hosts start from $(BUILD)/gramine, which may be read-only or copied elsewhere:
#
#   make manifest;  cd build/gramine && gramine-direct citadel-monitor
#   make sign;      cd build/gramine && gramine-sgx citadel-monitor
#
# /dev/citadel-monitor and the folder /var/lib/citadel must exist, since Gramine mounts them.

ENCLAVE := $(BUILD)/gramine
ENCLAVE_KEY ?= $(or $(XDG_CONFIG_HOME),$(HOME)/.config)/citadel/enclave-key.pem
# 0 for a processor without SGX2, on which an enclave that asks for EDMM does not start. A change
# changes the sealing key.
EDMM ?= 1
# With EDMM only what is used takes memory; without, all of it does. See "Memory" in docs/enclave.md.
ENCLAVE_SIZE ?= $(if $(filter 0,$(EDMM)),2G,16G)

# The manifest fixes each library's hash. These are copies so that upgrading the system's does not
# stop the monitor from starting.
ENCLAVE_LIBRARIES := libgmp libhogweed libnettle libprotobuf-c libsodium libsqlite3 libtss2-esys
enclave_library = $(realpath $(shell $(CC) -print-file-name=$(1).so))
# OpenSSL among them, which itself needs more on some releases. Gramine has its own libc.
needed_by = $(shell ldd $(call enclave_library,$(1)) | awk '$$2 == "=>" && $$1 !~ /^lib[cm]\.so/ { print $$3 }')

.PHONY: manifest sign
manifest: $(ENCLAVE)/citadel-monitor.manifest ## prepare the monitor for gramine-direct
sign: $(ENCLAVE)/citadel-monitor.manifest.sgx ## sign the monitor for gramine-sgx, with ENCLAVE_KEY

# A sanitizer's shadow memory does not fit in Gramine.
ifndef SANITIZE
all: $(if $(shell command -v gramine-manifest),manifest)
endif

# Stripped, so that the measurement does not depend on the debugging information.
$(ENCLAVE)/bin/citadel-monitor: $(BUILD)/bin/citadel-monitor
	@mkdir -p $(@D)
	objcopy --strip-all --remove-section=.note.gnu.build-id $< $@

# A new value of either is a new file, and so makes the manifest out of date.
ENCLAVE_SETTINGS := $(BUILD)/edmm.$(EDMM).$(ENCLAVE_SIZE)
$(ENCLAVE_SETTINGS):
	@case '$(EDMM)' in 0 | 1) ;; *) echo "EDMM must be 0 or 1" >&2; exit 1 ;; esac
	@case '$(ENCLAVE_SIZE)' in 256M | 512M | [1248]G | 16G | 32G | 64G) ;; \
		*) echo "ENCLAVE_SIZE must be a power of two: 256M, 512M, or 1G to 64G" >&2; exit 1 ;; esac
	@mkdir -p $(@D) && $(RM) $(@D)/edmm.* && touch $@

$(ENCLAVE)/citadel-monitor.manifest: gramine-manifests/citadel-monitor.manifest.template \
		$(ENCLAVE)/bin/citadel-monitor $(ENCLAVE_SETTINGS)
	@command -v gramine-manifest >/dev/null || \
		{ echo "Gramine is not on PATH: see docs/enclave.md" >&2; exit 1; }
	$(RM) -r $(@D)/lib && mkdir $(@D)/lib
	for library in $(foreach name,$(ENCLAVE_LIBRARIES),$(call enclave_library,$(name))) \
			$(call needed_by,libtss2-esys); do \
		cp $$library $(@D)/lib/$$(objdump -p $$library | sed -n 's/^ *SONAME *//p') || exit; \
	done
	cd $(@D) && gramine-manifest -Dlibraries="$$(LC_ALL=C ls lib)" -Dedmm=$(EDMM) \
		-Dsize=$(ENCLAVE_SIZE) $(abspath $<) $(@F).new
	mv $@.new $@

$(ENCLAVE_KEY):
	umask 077 && mkdir -p $(@D) && gramine-sgx-gen-private-key $@

# Always signed afresh: no timestamp shows that ENCLAVE_KEY now names another key.
.PHONY: $(ENCLAVE)/citadel-monitor.manifest.sgx
$(ENCLAVE)/citadel-monitor.manifest.sgx: $(ENCLAVE)/citadel-monitor.manifest $(ENCLAVE_KEY)
	cd $(@D) && gramine-sgx-sign --key $(abspath $(ENCLAVE_KEY)) --manifest $(<F) --output $(@F)
