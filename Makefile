# SPDX-License-Identifier: Apache-2.0
#
# "make help" lists the targets. Each folder's rules.mk says what is built from it.

KERNEL ?= default

# Targets that people wait for use every core, unless -j was given.
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
# Tests in one file share guests, so each file stays with one worker.
WORKERS ?= --numprocesses=auto --maxprocesses=4 --dist=loadfile
MAKEFLAGS += --no-print-directory

.DELETE_ON_ERROR:
.PHONY: all test-programs guest kernel shell demo bench test clean help

all: deps ## build the monitor, the gateway, the library and the CLI into build/

include mk/c.mk
include mk/deps.mk
include mk/go.mk
include $(wildcard */rules.mk tests/*/rules.mk perf/monitor/rules.mk)
include mk/install.mk
include mk/deep.mk
include mk/lint.mk

test-programs: deps

# What vm/run builds before it boots, beside the kernel.
guest: all

kernel: deps ## build the guest's kernel; KERNEL=debug for KASAN and lockdep
	@vm/build-kernel $(KERNEL)

shell: deps ## open a root shell in a guest
	@vm/run --kernel=$(KERNEL) $(VM_FLAGS)

demo: deps ## watch Citadel confine real programs in a guest
	@demo/run $(DEMO_FLAGS)

bench: deps apparmor-parser ## count what Citadel costs beside other modules, and fail if it is too much
	@perf/run --kernel=$(KERNEL) $(BENCH_FLAGS)

test: deps venv apparmor-parser ## run the linters, then all but the slow tests; PYTEST_FLAGS go to pytest
	@$(MAKE) --silent $(JOBS) guest test-programs
	@$(MAKE) --silent $(JOBS) SANITIZE=1 all test-programs
	@vm/build-kernel $(KERNEL) >/dev/null
	@$(MAKE) $(JOBS) lint
	$(VENV)/bin/pytest $(WORKERS) --kernel=$(KERNEL) -m 'not slow' $(PYTEST_FLAGS)

clean: ## remove build/, but not the cache of kernels and Python tools
	$(RM) -r build .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec $(RM) -r {} +

help: ## show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' \
		$(filter-out %.d,$(MAKEFILE_LIST))
