/* SPDX-License-Identifier: Apache-2.0 */
/* The commands, each in the file of its name. table.c has their options and help. */
#ifndef CITADEL_CLI_COMMANDS_COMMANDS_H
#define CITADEL_CLI_COMMANDS_COMMANDS_H

#include "cli/util/arguments.h"

/* Each returns the exit status. */
int command_init(const struct arguments *arguments);
int command_check(const struct arguments *arguments);
int command_sign(const struct arguments *arguments);
int command_apply(const struct arguments *arguments);
int command_policy(const struct arguments *arguments);
int command_run(const struct arguments *arguments);
int command_box(const struct arguments *arguments);
int command_home(const struct arguments *arguments);
int command_unit(const struct arguments *arguments);
int command_oci(const struct arguments *arguments);
int command_refresh(const struct arguments *arguments);
int command_label(const struct arguments *arguments);
int command_ls(const struct arguments *arguments);
int command_ps(const struct arguments *arguments);
int command_status(const struct arguments *arguments);
int command_why(const struct arguments *arguments);
int command_flows(const struct arguments *arguments);
int command_log(const struct arguments *arguments);
int command_attest(const struct arguments *arguments);
int command_recover(const struct arguments *arguments);
int command_rotate(const struct arguments *arguments);
int command_backup(const struct arguments *arguments);
int command_restore(const struct arguments *arguments);
int command_repair(const struct arguments *arguments);
int command_secret(const struct arguments *arguments);
int command_key(const struct arguments *arguments);
int command_tpm(const struct arguments *arguments);
int command_tag(const struct arguments *arguments);
int command_token(const struct arguments *arguments);
int command_publish(const struct arguments *arguments);
int command_submit(const struct arguments *arguments);
int command_review(const struct arguments *arguments);
int command_approve(const struct arguments *arguments);
int command_reject(const struct arguments *arguments);
int command_receipt(const struct arguments *arguments);

#endif
