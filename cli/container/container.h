/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of `citadel oci`. Unless it says otherwise, each returns 0, or complains and returns
 * -1. */
#ifndef CITADEL_CLI_CONTAINER_CONTAINER_H
#define CITADEL_CLI_CONTAINER_CONTAINER_H

#include <jansson.h>

#include "cli/run/run.h"

/* In place of the runtime's own command: a hook's way of removing the layer that follows it. */
#define REMOVE_LAYER "remove-layer"

/* spec.c. These change a runtime's configuration, as the OCI runtime specification defines it. */

/* Adds the tags that the container is to have. */
int spec_label(const json_t *spec, const char *bundle, struct run *run);
/* `share` and `layer` are the folders that enter/protocol.h names. */
int spec_wrap(json_t *spec, const char *bundle, const char *share, const char *layer);
/* For a process that is to join a running container. */
void spec_wrap_exec(json_t *process);

/* layers.c */

/* The folder that keeps what the container writes, made if it is new; or NULL. */
char *container_layer(const struct run *run, const char *id, const char *bundle);
int container_layer_remove(const char *layer);

#endif
