// SPDX-License-Identifier: Apache-2.0
#include "common/rows/credential.h"

#include <string.h>
#include <strings.h>

#include "common/util/text.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define PEM_START "-----BEGIN CERTIFICATE-----\n"
#define PEM_END "-----END CERTIFICATE-----"

static bool is_plain_name(const char *name)
{
	size_t length = strspn(name, ALPHANUMERIC "-_./");

	return length && length <= POLICY_MAX_SECRET_NAME && !name[length];
}

bool policy_check_key_name(const char *name, struct problem *problem)
{
	return is_plain_name(name) ||
	       FAIL(problem, INVALID, "a key's name is 1 to %d letters, digits and -_./",
		    POLICY_MAX_SECRET_NAME);
}

bool policy_check_secret_name(const char *name, struct problem *problem)
{
	return is_plain_name(name) ||
	       FAIL(problem, INVALID,
		    "a secret's name is 1 to %d letters, digits and -_./; 'citadel secret set' reads its value from standard input",
		    POLICY_MAX_SECRET_NAME);
}

bool policy_check_secret(ProtobufCBinaryData value, struct problem *problem)
{
	if (!value.len)
		return FAIL(problem, INVALID, "the secret is empty");
	if (value.len > POLICY_MAX_SECRET)
		return FAIL(problem, LIMIT, "the secret is longer than %d bytes",
			    POLICY_MAX_SECRET);
	/* A header would lose it, and the rest would then not be recognised in an echo. */
	if (value.data[0] == ' ' || value.data[value.len - 1] == ' ')
		return FAIL(problem, INVALID, "the secret starts or ends with a space");
	for (size_t i = 0; i < value.len; i++)
		if (value.data[i] < ' ' || value.data[i] > '~')
			return FAIL(
				problem, INVALID,
				"the secret must be one line of ASCII to stand in a header, and byte %zu is %s",
				i + 1,
				value.data[i] == '\n' || value.data[i] == '\r' ? "a line end"
									       : "not printable");
	return true;
}

bool policy_check_header(const char *header, struct problem *problem)
{
	/* These say where a request goes or ends, or are not passed on. */
	static const char *const reserved[] = { "Accept-Encoding",
						"Connection",
						"Content-Length",
						"Host",
						"Keep-Alive",
						"Proxy-Connection",
						"TE",
						"Trailer",
						"Transfer-Encoding",
						"Upgrade" };
	size_t length = strspn(header, ALPHANUMERIC "-_.");
	const char *gap = strstr(header, "{}");

	if (!length || header[length] != ':' || !gap || strstr(gap + 1, "{}") ||
	    header[text_printable_length(header)])
		return FAIL(
			problem, INVALID,
			"header must be one line with one {} for the secret, such as 'Authorization: Bearer {}'");
	if (strlen(header) > POLICY_MAX_HEADER)
		return FAIL(problem, LIMIT, "header is longer than %d bytes", POLICY_MAX_HEADER);
	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (strlen(reserved[i]) == length && strncasecmp(header, reserved[i], length) == 0)
			return FAIL(problem, INVALID, "the header %s cannot carry a secret",
				    reserved[i]);
	return true;
}

static bool skip(const char **at, const char *words)
{
	if (strncmp(*at, words, strlen(words)) != 0)
		return false;
	*at += strlen(words);
	return true;
}

bool policy_check_authority(const char *text, struct problem *problem)
{
	if (strstr(text, "PRIVATE KEY"))
		return FAIL(problem, INVALID, "ca holds a private key; give only the certificate");
	if (strlen(text) > POLICY_MAX_AUTHORITY)
		return FAIL(problem, LIMIT, "ca is longer than %d bytes", POLICY_MAX_AUTHORITY);
	do {
		bool started = skip(&text, PEM_START);

		text += strspn(text, ALPHANUMERIC "+/=\n");
		if (!started || !skip(&text, PEM_END))
			return FAIL(
				problem, INVALID,
				"ca must be the text of a certificate, from its BEGIN CERTIFICATE line to its END CERTIFICATE line, and not a file's name");
	} while (skip(&text, "\n"));
	return !*text || FAIL(problem, INVALID, "ca goes on after its last certificate");
}
