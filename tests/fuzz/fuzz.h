/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the libFuzzer targets share. An input is one byte that picks a mode of the target, then that
 * mode's bytes. Keys and randomness are the same in every run, so a saved input can be run again.
 */
#ifndef CITADEL_TESTS_FUZZ_H
#define CITADEL_TESTS_FUZZ_H

#include "tests/fuzz/basics.h"

/* Each target defines these three. */
extern const unsigned int target_modes;
/* Prepares, and calls add_seed(). */
void target_start(void);
/* Returns whether the product accepted the input, and so ran more than its outer checks. */
bool target_run(unsigned int mode, bytes_t input);

/* Writes it to the folder that FUZZ_SEEDS names, if that is set. */
void add_seed(unsigned int mode, bytes_t input);

/* Goes back to the randomness that each input starts with. */
void restart_randomness(void);

#endif
