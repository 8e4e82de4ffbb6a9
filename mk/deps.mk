# SPDX-License-Identifier: Apache-2.0
#
# Set-up. The goals on the command line decide which Debian packages are needed, so that apt runs
# once at most. Recipes must therefore call pkg-config themselves, never through ":=".

CACHE := $(or $(CITADEL_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/citadel)
VENV := $(CACHE)/venv

BUILD_PACKAGES := gcc libc6-dev pkgconf protobuf-c-compiler libprotobuf-c-dev libsodium-dev \
	libsqlite3-dev
KERNEL_PACKAGES := linux-source-6.12 bc bison flex libelf-dev patch python3 xz-utils
GUEST_PACKAGES := $(KERNEL_PACKAGES) qemu-system-x86 e2fsprogs
DEMO_PACKAGES := $(GUEST_PACKAGES) curl nginx
BENCH_PACKAGES := $(DEMO_PACKAGES) age attr bubblewrap checkpolicy fio git openssl postgresql procps \
	libengine-pkcs11-openssl python3-matplotlib softhsm2 tinyproxy-bin wrk iproute2 \
	wireguard-tools
LINT_PACKAGES := $(KERNEL_PACKAGES) clang-format clang-tidy perl python3-venv shellcheck sparse
# A rules.mk adds what its tests run with "TEST_PACKAGES += NAME".
TEST_PACKAGES := $(BENCH_PACKAGES) $(LINT_PACKAGES) protobuf-compiler

PACKAGES_FOR_kernel = $(KERNEL_PACKAGES)
PACKAGES_FOR_guest = $(GUEST_PACKAGES)
PACKAGES_FOR_shell = $(GUEST_PACKAGES)
PACKAGES_FOR_demo = $(DEMO_PACKAGES)
PACKAGES_FOR_bench = $(BENCH_PACKAGES)
PACKAGES_FOR_bench-docs = python3-matplotlib
PACKAGES_FOR_venv = python3-venv
PACKAGES_FOR_format = clang-format python3-venv
PACKAGES_FOR_lint = $(LINT_PACKAGES)
PACKAGES_FOR_test = $(TEST_PACKAGES)
PACKAGES_FOR_deps = $(TEST_PACKAGES)

# "make lint-c" counts as "make lint", and "make test-deep" as "make test".
GOALS := $(patsubst test-deep%,test,$(patsubst lint-%,lint,$(MAKECMDGOALS)))

.PHONY: deps venv apparmor-parser

deps: ## install all the Debian packages that any target needs
	@mk/install-packages $(sort $(BUILD_PACKAGES) $(foreach goal,$(GOALS),$(PACKAGES_FOR_$(goal))))

venv: deps ## install the Python tools of requirements.txt in the cache
	@mk/install-venv '$(VENV)' requirements.txt

# Installing the package would load its profiles into this host's kernel, so it is only unpacked.
apparmor-parser: $(if $(wildcard /sbin/apparmor_parser /usr/sbin/apparmor_parser),,$(CACHE)/apparmor)

$(CACHE)/apparmor: | deps
	rm -rf '$@.partial' && mkdir -p '$@.partial'
	cd '$@.partial' && apt-get --quiet download apparmor && dpkg-deb --extract apparmor_*.deb .
	mv '$@.partial' '$@'
