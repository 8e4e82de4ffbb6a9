// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/scan.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/backup/source.h"
#include "cli/backup/steps.h"
#include "cli/util/text.h"
#include "common/formats/envelope.h"
#include "envelope.pb-c.h"

/* What an order has room for. */
#define MAX_SECRECY 32
#define MAX_INTEGRITY 64
/* Labels that are remembered as checked. The list then starts afresh. */
#define MAX_SEEN 256

void scan_free(struct scan *scan)
{
	cleanup_close(&scan->file);
	tags_clear(&scan->tags);
	free(scan->obstacle);
	sodium_memzero(scan->identity, sizeof(scan->identity));
}

static char *check_tags(struct scan *scan, const char *text)
{
	__attribute__((cleanup(tags_clear))) struct tags tags = { 0 };
	struct tags *all = &scan->tags;

	if (!tags_read(&tags, text))
		return format("an entry's tags are malformed");
	for (size_t i = 0; i < tags.secrecy.count && all->secrecy.count < MAX_SECRECY; i++)
		if (!contains(all->secrecy.items, tags.secrecy.items[i]))
			list_add(&all->secrecy, tags.secrecy.items[i]);
	for (size_t i = 0; i < tags.integrity.count; i++)
		if (!contains(all->integrity.items, tags.integrity.items[i]))
			list_add(&all->integrity, tags.integrity.items[i]);
	if (all->integrity.count > MAX_INTEGRITY)
		return format(
			"it has more than %d integrity tags; restore it in parts, with --only",
			MAX_INTEGRITY);
	if (!scan->floor)
		return NULL;
	list_add_all(&tags.secrecy, scan->floor->secrecy.items);
	return step_check(&tags) < 0 ? format("%s", citadel_reason()) : NULL;
}

static void read_items(struct scan *scan, struct archive *tar)
{
	__attribute__((cleanup(items_free))) struct items items = { .tar = tar,
								    .only = scan->only };
	AUTO_LIST struct list seen = { 0 };

	while (!scan->obstacle && items_next(&items)) {
		if (items.tags && !contains(seen.items, items.tags)) {
			if (seen.count == MAX_SEEN)
				list_free(&seen);
			list_add(&seen, items.tags);
			scan->obstacle = check_tags(scan, items.tags);
		}
		scan->files += items.tags != NULL;
		if (scan->show && !scan->obstacle)
			scan->show(&items, scan->context);
	}
	if (items.fault)
		scan->obstacle = format("entry %" PRIu64 " %s", items.count, items.fault);
	else if (!scan->files && *scan->only)
		scan->obstacle = format("it does not have %s", scan->only);
}

/* The seal names its own signer, so it is opened once to learn who that is. */
static int check_seal(struct scan *scan, const struct source *source)
{
	ProtobufCBinaryData file = { le32toh(source->trailer.seal_size),
				     (uint8_t *)source->trailer.seal };
	SCOPED_ARENA arena = { .budget = 1 << 20 };
	const Citadel__Seal *seal;
	struct problem problem;

	if (file.len > sizeof(source->trailer.seal) || !envelope_has_magic(&envelope_archive, file))
		return complain(
			"%s has no seal: it is cut off, or 'citadel backup' did not make it",
			scan->path);
	seal = envelope_open(&envelope_archive, file, NULL, NULL, &arena, &problem);
	if (seal && (seal->signer.len != CITADEL_KEY_SIZE ||
		     crypto_sign_ed25519_pk_to_curve25519(scan->monitor_key, seal->signer.data)))
		return complain("%s: the seal names no monitor", scan->path);
	if (!seal ||
	    !envelope_open(&envelope_archive, file, seal->signer.data, NULL, &arena, &problem))
		return complain("%s: %s", scan->path, problem.cause);
	if (seal->digest.len != sizeof(source->digest) ||
	    memcmp(seal->digest.data, source->digest, sizeof(source->digest)) != 0)
		return complain(
			"%s is not the archive that its seal is for: it was altered or forged",
			scan->path);
	memcpy(scan->digest, source->digest, sizeof(scan->digest));
	memcpy(scan->identity, source->trailer.identity, sizeof(scan->identity));
	scan->time = seal->time;
	scan->unread = seal->unread;
	return 0;
}

int scan_archive(struct scan *scan)
{
	AUTO_FREE char *trouble = NULL;
	struct source source;

	if (lseek(scan->file, 0, SEEK_SET) < 0)
		return complain("%s must be a file, since it is read twice", scan->path);
	if (source_open(&source, scan->file, scan->identities, scan->show ? NULL : "checked") < 0)
		return -1;
	read_items(scan, source.tar);
	trouble = source_close(&source);
	if (trouble && strstr(trouble, "no identity matched"))
		return complain(
			"%s was not made for this key or order; after a rotation, give --old-key",
			scan->path);
	if (trouble)
		return complain("%s is damaged, cut off or no archive (%s)", scan->path, trouble);
	return check_seal(scan, &source);
}
