// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/sink.h"

#include <endian.h>
#include <string.h>

#include "cli/host/request.h"
#include "cli/util/file.h"
#include "cli/util/text.h"

/* tar reads in records of this size, and wants at least two blocks of zeros at the end. */
#define RECORD 10240
#define END 1024

static const Citadel__Backup *ask_monitor(Citadel__BackupCall *wanted, struct arena *arena)
{
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *result;

	call.call_case = CITADEL__CALL__CALL_BACKUP;
	call.backup = wanted;
	result = send_request(-1, REQUEST(CALL), &call, CITADEL__RESULT__RESULT_BACKUP, arena)
			 .result;
	if (!result)
		complain_reason();
	return result ? result->backup : NULL;
}

int sink_open(struct sink *sink, int file)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	const Citadel__Backup *backup =
		ask_monitor(&(Citadel__BackupCall)CITADEL__BACKUP_CALL__INIT, &arena);
	unsigned char owner_key[CITADEL_KEY_SIZE], own_key[CITADEL_KEY_SIZE];
	AUTO_FREE char *owner = NULL, *own = NULL;

	if (!backup)
		return -1;
	if (backup->owner_key.len != CITADEL_KEY_SIZE ||
	    crypto_sign_ed25519_pk_to_curve25519(owner_key, backup->owner_key.data) != 0)
		return complain("the monitor names no owner to encrypt to");
	*sink = (struct sink){ .meter.what = "backed up" };
	crypto_box_keypair(own_key, sink->trailer.identity);
	crypto_generichash_init(&sink->hash, NULL, 0, crypto_generichash_BYTES);
	owner = age_recipient(owner_key);
	own = age_recipient(own_key);
	return age_encrypt(&sink->age, owner, own, file);
}

int sink_write(struct sink *sink, const void *bytes, size_t size)
{
	crypto_generichash_update(&sink->hash, bytes, size);
	meter_add(&sink->meter, size);
	return write_all(sink->age.plain, bytes, size);
}

int sink_seal(struct sink *sink, uint64_t unread)
{
	static const char zeros[RECORD + END];
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	Citadel__BackupCall wanted = CITADEL__BACKUP_CALL__INIT;
	size_t used = (sink->meter.bytes + END + sizeof(sink->trailer)) % RECORD;
	uint8_t digest[crypto_generichash_BYTES];
	const Citadel__Backup *backup;

	/* The trailer ends a record, so that tar in a pipe reads all that age has to write. */
	if (sink_write(sink, zeros, END + (RECORD - used) % RECORD) < 0)
		return -1;
	crypto_generichash_final(&sink->hash, digest, sizeof(digest));
	wanted.digest = (ProtobufCBinaryData){ sizeof(digest), digest };
	wanted.unread = unread;
	backup = ask_monitor(&wanted, &arena);
	if (!backup)
		return -1;
	if (!backup->seal.len || backup->seal.len > sizeof(sink->trailer.seal))
		return complain("the monitor's reply has no seal");
	sink->trailer.seal_size = htole32((uint32_t)backup->seal.len);
	memcpy(sink->trailer.seal, backup->seal.data, backup->seal.len);
	return write_all(sink->age.plain, &sink->trailer, sizeof(sink->trailer));
}

int sink_close(struct sink *sink)
{
	AUTO_FREE char *trouble = age_finish(&sink->age);

	meter_end(&sink->meter);
	sodium_memzero(sink->trailer.identity, sizeof(sink->trailer.identity));
	return trouble ? complain("%s", trouble) : 0;
}
