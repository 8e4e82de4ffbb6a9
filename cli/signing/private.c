// SPDX-License-Identifier: Apache-2.0
/* Reading the private key that is to be imported. */
#include <errno.h>
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "cli/compiler/source.h"
#include "cli/signing/forms.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

/* Room for a chain of certificates beside the key. */
#define MAX_PEM ((size_t)1 << 20)
#define PRIVATE_SIZE 32
#define DER_SEQUENCE 0x30
#define PIPE " | citadel key import NAME"

static void wipe(struct buffer *buffer)
{
	if (buffer->data)
		sodium_memzero(buffer->data, buffer->size);
	buffer_free(buffer);
}

static int read_text(struct buffer *text)
{
	struct problem unused;
	bool der;

	if (isatty(STDIN_FILENO))
		return complain("the key comes on standard input: citadel key import NAME <FILE");
	if (read_all(STDIN_FILENO, MAX_PEM, text) < 0)
		return errno == EFBIG ? complain("the input is over 1 MiB, which no key is")
				      : complain("cannot read the key from standard input: %m");
	der = text->data[0] == DER_SEQUENCE;
	if (source_decode(text, &unused) && strstr(text->data, "-----BEGIN "))
		return 0;
	if (der)
		return complain(
			"the input is not PEM. For DER: openssl pkey -inform DER -in FILE" PIPE
			". For PKCS#12: openssl pkcs12 -nocerts -noenc -in FILE" PIPE);
	return complain("the input is not PEM: it has no line -----BEGIN PRIVATE KEY-----");
}

static int check_form(const char *text)
{
	static const char ending[] = "PRIVATE KEY-----";
	size_t marks = 0;

	if (strstr(text, "BEGIN OPENSSH PRIVATE KEY"))
		return complain(
			"the key is in OpenSSH's own form. To turn a copy of an ECDSA key into PEM: "
			"ssh-keygen -p -N '' -m PKCS8 -f COPY");
	if (strstr(text, "BEGIN ENCRYPTED PRIVATE KEY") || strstr(text, "Proc-Type: 4,ENCRYPTED"))
		return complain("the key has a passphrase. Run: openssl pkey -in FILE" PIPE);
	for (const char *at = text; (at = strstr(at, ending)); at++)
		marks++;
	if (!marks)
		return complain(
			"the input has no private key; a certificate or a public key is not enough");
	/* Each key has one at its beginning and one at its end. */
	return marks > 2 ? complain("the input has more than one private key") : 0;
}

static void free_key(EVP_PKEY **key)
{
	EVP_PKEY_free(*key);
}

/* NULL also if its public half, which a file may have too, is that of another key. */
static EVP_PKEY *parse(const char *text)
{
	BIO *input = must(BIO_new_mem_buf(text, -1));
	/* With an empty passphrase, OpenSSL never asks for one. */
	EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");
	EVP_PKEY_CTX *context = key ? must(EVP_PKEY_CTX_new(key, NULL)) : NULL;

	if (key && EVP_PKEY_is_a(key, "EC") && EVP_PKEY_check(context) != 1) {
		EVP_PKEY_free(key);
		key = NULL;
	}
	EVP_PKEY_CTX_free(context);
	BIO_free(input);
	return key;
}

static Citadel__KeyType extract(const EVP_PKEY *key, uint8_t private_key[PRIVATE_SIZE])
{
	size_t size = PRIVATE_SIZE;
	BIGNUM *scalar = NULL;
	char curve[64] = "";
	bool taken;

	if (EVP_PKEY_is_a(key, "ED25519") && EVP_PKEY_get_raw_private_key(key, private_key, &size))
		return KEY_TYPE(ED25519);
	taken = EVP_PKEY_get_group_name(key, curve, sizeof(curve), NULL) &&
		strcmp(curve, SN_X9_62_prime256v1) == 0 &&
		EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_PRIV_KEY, &scalar) &&
		BN_bn2binpad(scalar, private_key, PRIVATE_SIZE) == PRIVATE_SIZE;
	BN_clear_free(scalar);
	if (taken)
		return KEY_TYPE(P256);
	complain(
		"the key is %s, and the monitor keeps only P-256 and Ed25519; 'citadel key create' makes one",
		*curve ? curve : EVP_PKEY_get0_type_name(key));
	return KEY_TYPE(UNSET);
}

Citadel__KeyType private_key_seal(const unsigned char monitor_key[CITADEL_KEY_SIZE],
				  struct buffer *sealed)
{
	__attribute__((cleanup(wipe))) struct buffer text = { 0 };
	__attribute__((cleanup(free_key))) EVP_PKEY *key = NULL;
	uint8_t private_key[PRIVATE_SIZE];
	Citadel__KeyType type;

	if (read_text(&text) < 0 || check_form(must(text.data)) < 0)
		return KEY_TYPE(UNSET);
	key = parse(text.data);
	if (!key) {
		complain(
			"the key is damaged or cut short; 'openssl pkey -check -noout -in FILE' says more");
		return KEY_TYPE(UNSET);
	}
	type = extract(key, private_key);
	sealed->size = PRIVATE_SIZE + crypto_box_SEALBYTES;
	sealed->data = must(calloc(sealed->size + 1, 1));
	if (type &&
	    crypto_box_seal((uint8_t *)sealed->data, private_key, PRIVATE_SIZE, monitor_key) != 0) {
		complain("cannot seal the key to the monitor's key");
		type = KEY_TYPE(UNSET);
	}
	sodium_memzero(private_key, sizeof(private_key));
	return type;
}
