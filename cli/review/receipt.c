// SPDX-License-Identifier: Apache-2.0
#include "cli/review/receipt.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "common/formats/envelope.h"
#include "common/util/text.h"

#define KIND "citadel-receipt "
#define VERSION "1"
#define BASE64 sodium_base64_VARIANT_ORIGINAL
/* A multiple of 3, so that the pieces' base64 can be joined. */
#define PIECE 48
#define DIGEST_DIGITS ((size_t)2 * crypto_hash_sha256_BYTES)

void receipt_write_start(FILE *stream)
{
	fputs(KIND VERSION "\n", stream);
}

void receipt_write_envelope(FILE *stream, ProtobufCBinaryData envelope)
{
	char text[sodium_base64_ENCODED_LEN(PIECE, BASE64)];

	fputs("signed ", stream);
	for (size_t at = 0; at < envelope.len; at += PIECE)
		fputs(sodium_bin2base64(text, sizeof(text), envelope.data + at,
					envelope.len - at < PIECE ? envelope.len - at : PIECE,
					BASE64),
		      stream);
	fputc('\n', stream);
}

/* No space is, since editors and mailers drop those at the end of a line. */
static bool stands_for_itself(unsigned char byte)
{
	return byte > ' ' && byte < 0x7f && byte != '\\';
}

void receipt_write_list(FILE *stream, const struct contents *contents)
{
	char hex[DIGEST_DIGITS + 1];

	for (size_t i = 0; i < contents->count; i++) {
		const struct item *item = &contents->items[i];

		fprintf(stream, "file %s %" PRIu64 " ",
			sodium_bin2hex(hex, sizeof(hex), item->sha256, sizeof(item->sha256)),
			item->size);
		for (const unsigned char *next = (const unsigned char *)item->name; *next; next++)
			if (stands_for_itself(*next))
				fputc(*next, stream);
			else
				fprintf(stream, "\\x%02x", *next);
		fputc('\n', stream);
	}
}

static bool skip(char **text, const char *prefix)
{
	if (strncmp(*text, prefix, strlen(prefix)) != 0)
		return false;
	*text += strlen(prefix);
	return true;
}

static bool from_hex(uint8_t *bytes, size_t size, const char *text)
{
	return strnlen(text, 2 * size) == 2 * size &&
	       sodium_hex2bin(bytes, size, text, 2 * size, NULL, NULL, NULL) == 0;
}

static bool unescape(char *name)
{
	char *end = name;

	while (*name) {
		uint8_t byte = (uint8_t)*name;

		if (stands_for_itself(byte))
			name++;
		else if (skip(&name, "\\x") && from_hex(&byte, 1, name) && byte)
			name += 2;
		else
			return false;
		*end++ = (char)byte;
	}
	*end = '\0';
	return true;
}

static bool read_item(char *line, struct item *item)
{
	const char *digest = strsep(&line, " "), *size = strsep(&line, " ");
	uint32_t number;

	if (!line || strlen(digest) != DIGEST_DIGITS ||
	    !from_hex(item->sha256, sizeof(item->sha256), digest) ||
	    !text_to_number(size, UINT32_MAX, &number))
		return false;
	item->size = number;
	item->name = line;
	return unescape(line);
}

static bool is_complete(const Citadel__Receipt *receipt)
{
	return receipt->sha256.len == crypto_hash_sha256_BYTES &&
	       (!receipt->submission.len || receipt->list_sha256.len == crypto_hash_sha256_BYTES);
}

static bool read_envelope(const char *text, struct arena *arena, struct receipts *receipts,
			  struct problem *problem)
{
	ProtobufCBinaryData envelope = { 0, arena_alloc(arena, strlen(text) + 1) };
	uint8_t monitor[sizeof(receipts->monitor)];
	const Citadel__Receipt *receipt;

	if (!arena_succeeded(arena, problem))
		return false;
	if (sodium_base642bin(envelope.data, strlen(text), text, strlen(text), NULL, &envelope.len,
			      NULL, BASE64) != 0)
		return FAIL(problem, INVALID, "the receipt's signed part is damaged");
	receipt = envelope_open(&envelope_receipt, envelope, NULL, NULL, arena, problem);
	if (!receipt)
		return false;
	if (receipt->signer.len != crypto_sign_PUBLICKEYBYTES || !is_complete(receipt) ||
	    crypto_sign_ed25519_pk_to_curve25519(monitor, receipt->signer.data) != 0)
		return FAIL(problem, INVALID, "the receipt's signed part is damaged");
	if (!envelope_open(&envelope_receipt, envelope, receipt->signer.data, NULL, arena, problem))
		return false;
	if (receipts->count &&
	    (receipt->submission.len || receipts->signed_parts[0]->submission.len ||
	     memcmp(monitor, receipts->monitor, sizeof(monitor)) != 0))
		return FAIL(problem, INVALID,
			    "the file mixes receipts that do not belong together");
	memcpy(receipts->monitor, monitor, sizeof(monitor));
	receipts->signed_parts[receipts->count++] = receipt;
	return true;
}

static bool check_list(const struct receipts *receipts, struct arena *arena,
		       struct problem *problem)
{
	struct frozen_header header;
	ProtobufCBinaryData head;

	if (!contents_check(&receipts->files, problem))
		return FAIL(problem, INVALID, "the receipt's list of files was altered: %.600s",
			    problem->cause);
	head = contents_head(&receipts->files, arena);
	if (!arena_succeeded(arena, problem))
		return false;
	memcpy(&header, head.data, sizeof(header));
	return memcmp(header.list_sha256, receipts->signed_parts[0]->list_sha256.data,
		      sizeof(header.list_sha256)) == 0 ||
	       FAIL(problem, REFUSED,
		    "the receipt's list of files was altered: it is not the one that was signed");
}

static bool list_destinations(struct receipts *receipts, struct arena *arena,
			      struct problem *problem)
{
	for (size_t i = 0; i < receipts->count; i++) {
		const Citadel__Receipt *receipt = receipts->signed_parts[i];
		struct item *item = &receipts->files.items[receipts->files.count++];

		item->name = receipt->destination.len
				     ? (const char *)arena_copy(arena, receipt->destination).data
				     : "";
		memcpy(item->sha256, receipt->sha256.data, sizeof(item->sha256));
	}
	return arena_succeeded(arena, problem);
}

static bool read_lines(char *text, struct arena *arena, struct receipts *receipts,
		       struct problem *problem)
{
	for (char *line; (line = strtok_r(NULL, "\r\n", &text));) {
		if (skip(&line, "signed ")) {
			if (!read_envelope(line, arena, receipts, problem))
				return false;
		} else if (!receipts->count || !receipts->signed_parts[0]->submission.len ||
			   !skip(&line, "file ") ||
			   !read_item(line, &receipts->files.items[receipts->files.count++])) {
			return FAIL(
				problem, INVALID,
				"the receipt has a line that is damaged, or that nobody signed");
		}
	}
	if (!receipts->count)
		return FAIL(problem, INVALID, "the receipt has no signed part");
	return receipts->signed_parts[0]->submission.len
		       ? check_list(receipts, arena, problem)
		       : list_destinations(receipts, arena, problem);
}

bool receipts_parse(ProtobufCBinaryData file, struct arena *arena, struct receipts *receipts,
		    struct problem *problem)
{
	/* Each line that is accepted has a digest, in some form. */
	size_t most = file.len / crypto_hash_sha256_BYTES + 1;
	char *text = (char *)arena_copy(arena, file).data, *first, *rest;

	*receipts = (struct receipts){
		.signed_parts = arena_alloc(arena, most * sizeof(void *)),
		.files.items = arena_alloc(arena, most * sizeof(struct item)),
	};
	if (!arena_succeeded(arena, problem))
		return false;
	if (!file.len)
		return FAIL(problem, INVALID, "the file is empty");
	if (skip(&text, "\xff\xfe") || skip(&text, "\xfe\xff"))
		return FAIL(problem, INVALID, "the file is in UTF-16; save it as UTF-8 or ASCII");
	skip(&text, "\xef\xbb\xbf");
	first = strtok_r(text, "\r\n", &rest);
	if (!first || memchr(file.data, 0, file.len) || !skip(&first, KIND))
		return FAIL(problem, INVALID, "this is not a Citadel receipt");
	if (strcmp(first, VERSION) != 0)
		return FAIL(problem, INVALID, "the receipt has format %.20s, and only %s is known",
			    first, VERSION);
	return read_lines(rest, arena, receipts, problem);
}
