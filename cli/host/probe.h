/* SPDX-License-Identifier: Apache-2.0 */
/* Finds out, without writing anything, whether a labelled process may write to a descriptor. */
#ifndef CITADEL_CLI_HOST_PROBE_H
#define CITADEL_CLI_HOST_PROBE_H

#include <stdbool.h>

/* The command name of a process that probes, by which `citadel why` knows its refusals. */
#define PROBE_NAME "citadel-probe"

/* Is an empty write harmless here? Ask before taking on the label, which may forbid the question.
 */
bool can_probe(int fd);
/* May rename the calling process, which should be a short-lived child. */
bool write_is_refused(int fd);

#endif
