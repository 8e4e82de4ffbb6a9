/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Open files that are shared with less secret processes
 */

#ifndef _SECURITY_CITADEL_CHANGE_PRIVATE_COPY_H
#define _SECURITY_CITADEL_CHANGE_PRIVATE_COPY_H

#include <linux/types.h>

struct citadel_label;
struct file;

/* For the current task. They return as citadel_check() does, and do not sleep. */
int citadel_check_taking(struct file *file);
int citadel_check_seek(struct file *file);

/* The same, but this one may sleep. */
int citadel_check_flags(struct file *file);

void citadel_copy_descriptors_soon(void);
void citadel_note_received(const struct file *file);

/* pipe_buffer.c */
struct file *citadel_buffer_pipe(struct file *source);
bool citadel_is_buffer(const struct file *file);
void citadel_move_buffer(struct file *file, const struct citadel_label *to);
int citadel_prepare_splice(struct file *file, bool nowait);
struct file *citadel_buffered_pipe(struct file *file, bool for_splice);

#endif /* _SECURITY_CITADEL_CHANGE_PRIVATE_COPY_H */
