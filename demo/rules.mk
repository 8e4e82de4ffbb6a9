# SPDX-License-Identifier: Apache-2.0

FLAGS_demo/raw-post.c := -ffreestanding -fno-stack-protector

ifndef SANITIZE
guest: $(BUILD)/demo/raw-post

$(BUILD)/demo/raw-post: $(call objects,demo/raw-post.c)
	@mkdir -p $(@D)
	$(CC) -static -nostdlib -o $@ $^
endif
