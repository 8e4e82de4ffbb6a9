# SPDX-License-Identifier: Apache-2.0
#
# The linters. They find their files by looking, so a new one cannot be left out.

SOURCE_FOLDERS := $(filter-out build/ lsm-patch/,$(wildcard */)) .ci/
C_FILES := $(sort $(shell find $(SOURCE_FOLDERS) -name '*.[ch]'))
GO_FILES = $(sort $(shell find $(SOURCE_FOLDERS) -name '*.go'))
GO_PACKAGES = $(addprefix ./,$(sort $(dir $(GO_FILES))))
GOFMT = $(dir $(GO))gofmt
scripts_for = $(shell find $(SOURCE_FOLDERS) -type f -exec \
	awk 'FNR == 1 && /^#!.*[\/ ]$(1)$$/ { print FILENAME } { nextfile }' {} +)
SHELL_FILES = $(sort lsm-patch/apply $(call scripts_for,(ba)?sh) $(shell find $(SOURCE_FOLDERS) -name '*.sh' -o -name '*.bash'))
PYTHON_SCRIPTS = lsm-patch/apply-series $(call scripts_for,python3( -.*)?)
PYTHON_FILES = $(sort $(PYTHON_SCRIPTS) $(shell find $(SOURCE_FOLDERS) -name '*.py'))

TIDY_STAMPS := $(patsubst %.c,$(BUILD)/lint/%.tidy,$(filter %.c,$(C_FILES)))

.PHONY: lint lint-python lint-shell lint-c lint-go lint-kernel messages format

lint: lint-python lint-shell lint-c lint-go lint-kernel ## run the linters, each also a target: lint-python, -shell, -c, -go, -kernel

# Scripts are checked one by one, since to mypy they are all the module "__main__".
lint-python: venv
	@echo "lint: ruff, mypy"
	@$(VENV)/bin/ruff check --quiet $(PYTHON_FILES)
	@$(VENV)/bin/ruff format --quiet --diff $(PYTHON_FILES)
	@$(VENV)/bin/mypy --no-error-summary $(filter-out tests/% $(PYTHON_SCRIPTS),$(PYTHON_FILES))
	@for script in $(filter-out tests/%,$(PYTHON_SCRIPTS)); do \
		$(VENV)/bin/mypy --no-error-summary $$script || exit; \
	done

lint-shell: deps
	@echo "lint: shellcheck"
	@shellcheck $(SHELL_FILES)

lint-c: $(TIDY_STAMPS) deps
	@echo "lint: clang-format"
	@clang-format --dry-run --Werror $(C_FILES)

# The compiler runs too, to make its warnings fatal and to list the headers.
$(BUILD)/lint/%.tidy: %.c .clang-tidy | $(PROTO_HEADERS) deps
	@echo "lint: clang-tidy $<"
	@mkdir -p $(@D)
	@$(COMPILE) -Werror -MMD -MP -MT $@ -MF $(@:.tidy=.d) -S -o /dev/null $<
	@clang-tidy --quiet $< -- $(ALL_CPPFLAGS) -std=gnu11 $(FILE_FLAGS) \
		-Wno-unknown-warning-option -fno-caret-diagnostics
	@touch $@

-include $(TIDY_STAMPS:.tidy=.d)

lint-go: $(GO_WIRE) $(GO_TOOLCHAIN) deps
	@echo "lint: gofmt, go vet, staticcheck"
	@$(GOFMT) -d $(GO_FILES)
	@$(RUN_GO) vet $(GO_PACKAGES)
	@$(RUN_GO) tool staticcheck $(GO_PACKAGES)

lint-kernel: deps venv
	@$(VENV)/bin/python proto/generate-kernel-messages --check
	@vm/lint-kernel

messages: deps venv ## write the kernel's messages.h and messages.c from proto/
	$(VENV)/bin/python proto/generate-kernel-messages

format: venv $(GO_TOOLCHAIN) ## lay out all Python and Go, and C outside lsm-patch/, as the linters want it
	clang-format -i $(C_FILES)
	$(GOFMT) -w $(GO_FILES)
	$(VENV)/bin/ruff check --quiet --select I --fix $(PYTHON_FILES)
	$(VENV)/bin/ruff format --quiet $(PYTHON_FILES)
