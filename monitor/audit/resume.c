// SPDX-License-Identifier: Apache-2.0
#include "monitor/audit/resume.h"

#include <endian.h>
#include <string.h>

#include "monitor/audit/writer.h"
#include "monitor/crypto/vault.h"
#include "monitor/store/paths.h"

const char resume_cut_off[] =
	"the monitor did not stop in good order, so its last events may be missing";

/* There is one log in a process. */
static struct {
	uint64_t last;
	uint8_t hashes[LOG_BLOCKS][BLOCK_HASH_SIZE];
} former;

static bool has_hash(const struct block *block, const uint8_t wanted[BLOCK_HASH_SIZE])
{
	uint8_t hash[BLOCK_HASH_SIZE];

	block_hash(block, hash);
	return memcmp(hash, wanted, sizeof(hash)) == 0;
}

static bool read_block(int fd, uint64_t number, struct block *block)
{
	return pread(fd, block, sizeof(*block), block_offset(number)) == sizeof(*block);
}

void resume_trace_former(const char *folder, struct mark last)
{
	SCOPED_FD fd = open_in(folder, LOG_FILE, O_RDONLY);
	struct block block;

	former.last = last.version;
	for (; last.version && read_block(fd, last.version, &block) && has_hash(&block, last.hash);
	     last.version--) {
		memcpy(former.hashes[last.version % LOG_BLOCKS], last.hash, BLOCK_HASH_SIZE);
		memcpy(last.hash, block.previous, BLOCK_HASH_SIZE);
	}
}

static bool is_genuine(const struct block *block, const uint8_t *signer)
{
	uint64_t number = le64toh(block->number);

	return number <= former.last ? has_hash(block, former.hashes[number % LOG_BLOCKS])
				     : block_is_signed_by(block, signer);
}

/* Reads the slot of block @number. Returns the number of the monitor's block there, or 0. */
static uint64_t read_slot(int fd, uint64_t number, const uint8_t *signer, struct block *block)
{
	if (!read_block(fd, number, block) || !is_genuine(block, signer) ||
	    block_offset(le64toh(block->number)) != block_offset(number))
		return 0;
	return le64toh(block->number);
}

static bool is_in_file(int fd, const struct mark *mark, const uint8_t *signer, struct block *block)
{
	return read_slot(fd, mark->version, signer, block) == mark->version &&
	       has_hash(block, mark->hash);
}

/* Moves @head on to the last block that follows from it. Returns NULL, or what may be lost. */
static const char *find_end(int fd, struct mark *head)
{
	struct public_keys keys = vault_public_keys();
	bool lapped = false;
	struct block block;
	uint64_t next;

	while ((next = read_slot(fd, head->version + 1, keys.signer, &block)) > head->version) {
		if (next > head->version + 1)
			lapped = true;
		else if (memcmp(block.previous, head->hash, sizeof(head->hash)) != 0)
			return "the log had been forked when the monitor started";
		head->version = next;
		block_hash(&block, head->hash);
	}
	if (lapped)
		return "the log had overwritten its last known block, so nothing shows that it is the same log";
	if (!head->version)
		return NULL;
	if (!is_in_file(fd, head, keys.signer, &block))
		return "the log had lost its end, or was damaged, when the monitor started";
	if (!(le32toh(block.flags) & BLOCK_FINAL))
		return resume_cut_off;
	return NULL;
}

bool resume_read_block(int fd, uint64_t number, struct block *block)
{
	struct public_keys keys = vault_public_keys();

	return read_slot(fd, number, keys.signer, block) == number;
}

uint64_t resume_last_stray(const char *folder, uint64_t head)
{
	SCOPED_FD fd = open_in(folder, LOG_FILE, O_RDONLY);
	struct block block;

	for (uint64_t number = head + WRITER_BATCH; number > head && number > LOG_BLOCKS; number--)
		if (!resume_read_block(fd, number - LOG_BLOCKS, &block))
			return number;
	return 0;
}

/* Signatures are slow, and the claims' own seal vouches for all that is taken here. */
static bool recall(int fd, uint64_t number, struct keep *keep)
{
	struct block block;

	if (!read_block(fd, number, &block) || le64toh(block.number) != number)
		return false;
	if (le32toh(block.format) == BLOCK_FIRST_FORMAT)
		return true;
	if (number > former.last)
		return keep_recall(keep, &block, 0);
	for (uint8_t age = 1; age <= MAX_FORMER_KEYS; age++)
		if (keep_recall(keep, &block, age))
			return true;
	return false;
}

const char *resume_log(const char *folder, struct mark *head, struct keep *keep)
{
	SCOPED_FD fd = open_in(folder, LOG_FILE, O_RDONLY);
	const char *loss = find_end(fd, head);

	for (uint64_t number = ring_first(head->version); number <= head->version; number++)
		if (!recall(fd, number, keep) && !loss)
			loss = "the log lacked blocks, or was damaged, when the monitor started";
	return loss;
}
