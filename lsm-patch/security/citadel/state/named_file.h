/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Recognising the files that the policy names
 */

#ifndef _SECURITY_CITADEL_STATE_NAMED_FILE_H
#define _SECURITY_CITADEL_STATE_NAMED_FILE_H

#include <crypto/sha2.h>
#include <linux/uuid.h>

#include "state/question.h"

struct dentry;
struct file;
struct inode;
struct path;

/* With an inode number, this names a file. The monitor stores it as it is. */
struct citadel_handle {
	u8 version;
	u8 unused[3];
	__le32 generation;
	uuid_t file_system;
	/* Btrfs numbers inodes afresh in each subvolume. */
	u32 subvolume[5];
};

bool citadel_identify(struct inode *inode, struct citadel_handle *handle);
int citadel_host_lookup(const char *name, unsigned int flags, struct path *path);

void citadel_find_trees(const struct dentry *dentry, struct citadel_destination *dest);
bool citadel_is_pinned(struct inode *inode);
int citadel_find_program(struct file *file, u64 *id);
bool citadel_is_program(struct inode *inode, const u8 digest[SHA256_DIGEST_SIZE]);
void citadel_forget_program(struct inode *inode);
unsigned long citadel_named_files_version(void);
bool citadel_refresh_sockets(const char *name);
void citadel_find_sockets(struct inode *inode, struct citadel_destination *dest);

/* For the link, which serialises them. */
int citadel_named_files_stage(const struct citadel_pb_named_file *pb);
int citadel_named_files_commit(void);
void citadel_named_files_abandon(void);

#endif /* _SECURITY_CITADEL_STATE_NAMED_FILE_H */
