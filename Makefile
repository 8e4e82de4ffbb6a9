# SPDX-License-Identifier: Apache-2.0

.PHONY: all deps
all:
deps:

include mk/c.mk
include $(wildcard */rules.mk tests/*/rules.mk)
