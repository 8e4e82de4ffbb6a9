/* SPDX-License-Identifier: Apache-2.0 */
/* A state folder below TMPDIR, and stand-ins for say(), exit_failing() and fsync(). */
#ifndef CITADEL_TESTS_FUZZ_SITE_H
#define CITADEL_TESTS_FUZZ_SITE_H

#include "monitor/core/monitor.h"
#include "tests/fuzz/sample.h"

/* After the files that store/folder.h numbers. */
enum {
	SITE_KEY = FILE_COUNT,
	SITE_LOG,
	SITE_FILES
};

/* All the files of the folder. One that is missing has no @data. */
struct image {
	bytes_t files[SITE_FILES];
};

extern char site_path[];
extern struct keys site_keys;
/* The last line that the monitor said. */
extern __thread char site_said[];
/* Called if the monitor would exit, which is a finding unless this jumps away. */
extern void (*site_on_exit)(void);

/* Opens the vault, and makes a new store that belongs to the owner. */
void site_make(void);

/* Into the scratch arena. */
struct image site_save(void);
void site_restore(const struct image *image);

/* For changing the store directly. These use the monitor's folder, store, sql and policy. */
void site_open(struct monitor *monitor);
/* Its files' ids are those of number_files(). */
void site_apply_rows(struct monitor *monitor, const Citadel__Policy *rows);
/* The sample policy. */
void site_apply(struct monitor *monitor, uint64_t serial);
/* Either tag may be NULL. */
bytes_t site_label(struct monitor *monitor, char *secrecy, char *integrity);
void site_close(struct monitor *monitor);

#endif
