# SPDX-License-Identifier: Apache-2.0
#
# The tests that are too slow for "make test". With -j the stages run side by side.

MODEL_OPERATIONS ?= 100000
STRESS_SECONDS ?= 600
KILLS ?= 1000
LOG_LAPS ?= 5
CROWD ?= 10000
CUTS ?= 250
FUZZ_SECONDS ?= 600
DEEP_KERNEL ?= debug

DEEP_STAGES := test-deep-slow test-deep-guest test-deep-model test-deep-crowd test-deep-stress \
	test-deep-kills test-deep-cuts test-deep-fuzz test-deep-programs test-deep-box test-deep-box-deb \
	test-deep-image test-deep-boot test-deep-distribution test-deep-protocol test-deep-peers
DEEP_PYTEST = $(VENV)/bin/pytest -o cache_dir=$(BUILD)/$@ -p debug_guests $(PYTEST_FLAGS)

ifneq ($(filter deps test-deep test-deep-box-deb test-deep-image test-deep-boot,$(MAKECMDGOALS)),)
TEST_PACKAGES += $(KERNEL_DEB_PACKAGES) debian-archive-keyring fakeroot mmdebstrap uidmap
endif

ifneq ($(filter deps test-deep test-deep-boot,$(MAKECMDGOALS)),)
TEST_PACKAGES += fdisk linux-config-6.12 mtools ovmf qemu-utils
endif

ifneq ($(filter deps test-deep test-deep-protocol,$(MAKECMDGOALS)),)
TEST_PACKAGES += spin
endif

# Go, Java and Node often come from elsewhere than Debian, and would clash with its packages.
ifneq ($(filter deps test-deep test-deep-programs,$(MAKECMDGOALS)),)
TEST_PACKAGES += busybox-static dropbear-bin gpg gpg-agent openssh-client podman python3-requests \
	redis-tools slirp4netns tmux uidmap vim-tiny $(if $(shell command -v go),,golang-go) \
	$(if $(shell command -v javac),,default-jdk-headless) $(if $(shell command -v npm),,npm)
endif

.PHONY: test-deep $(DEEP_STAGES)

# pytest builds the programs and the kernel, under locks.
test-deep: $(DEEP_STAGES) ## run the slow tests, each also a target: test-deep-slow, -guest, -model, -crowd, -stress, -kills, -cuts, -fuzz, -programs, -box, -box-deb, -image, -boot, -distribution, -protocol, -peers

test-deep-slow: deps venv apparmor-parser
	$(DEEP_PYTEST) $(WORKERS) -m slow --ignore=tests/protocol --ignore=tests/peers

test-deep-guest: deps venv
	$(DEEP_PYTEST) $(WORKERS) --kernel=$(DEEP_KERNEL) tests/guest

test-deep-model: deps venv
	CITADEL_MODEL_OPERATIONS=$(MODEL_OPERATIONS) $(DEEP_PYTEST) tests/guest/policy/test_model.py

test-deep-crowd: deps venv
	CITADEL_CROWD=$(CROWD) $(DEEP_PYTEST) tests/guest/resilience/test_floods.py -k crowd

test-deep-stress: deps venv
	CITADEL_STRESS_SECONDS=$(STRESS_SECONDS) $(DEEP_PYTEST) --kernel=$(DEEP_KERNEL) tests/deep

test-deep-kills: deps venv
	CITADEL_KILLS=$(KILLS) $(DEEP_PYTEST) tests/monitor/test_monitor_faults.py -k random
	CITADEL_LOG_LAPS=$(LOG_LAPS) $(DEEP_PYTEST) tests/cli/test_cli_log_kept.py -k flood

test-deep-cuts: deps venv
	CITADEL_CUTS=$(CUTS) $(DEEP_PYTEST) tests/guest/files/test_power_cuts.py \
		tests/guest/files/test_restore_cuts.py

test-deep-fuzz: deps venv
	CITADEL_FUZZ_SECONDS=$(FUZZ_SECONDS) $(DEEP_PYTEST) -rP tests/fuzz

# One search at a time, since each takes over a gigabyte.
test-deep-protocol: deps venv
	nice -n 15 $(DEEP_PYTEST) tests/protocol

# One file at a time, since each boots up to three guests.
test-deep-peers: deps venv
	$(DEEP_PYTEST) tests/peers

test-deep-programs: deps venv
	$(DEEP_PYTEST) $(WORKERS) tests/programs

test-deep-box: deps venv
	$(DEEP_PYTEST) $(WORKERS) --kernel=box tests/box

test-deep-box-deb: deps venv
	$(DEEP_PYTEST) tests/image/test_box_deb.py

test-deep-image: deps venv
	$(DEEP_PYTEST) tests/image --ignore=tests/image/test_box_deb.py --ignore=tests/image/boot

test-deep-boot: deps venv
	$(DEEP_PYTEST) tests/image/boot

ON_DISTRIBUTION = $(DEEP_PYTEST) $(WORKERS) --kernel=distribution
FILE_TESTS := $(foreach name,file_labels disk_labels programs_on_files,tests/guest/files/test_$(name).py) \
	tests/guest/leaks/test_channels.py -k 'files or content- or names- or metadata-'

test-deep-distribution: deps venv apparmor-parser
	$(ON_DISTRIBUTION) tests/distribution tests/guest
	$(ON_DISTRIBUTION) --srv=xfs $(FILE_TESTS)
	$(ON_DISTRIBUTION) --srv=btrfs $(FILE_TESTS)
	$(DEEP_PYTEST) --kernel=distribution tests/peers/test_two_hosts.py \
		tests/peers/test_peer_confinement.py
