// SPDX-License-Identifier: Apache-2.0
/* Writing a key's public half. */
#include <arpa/inet.h>
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <string.h>

#include "cli/signing/forms.h"
#include "cli/util/memory.h"

static bool is_known(const Citadel__Key *key)
{
	return key->type == KEY_TYPE(P256) || key->type == KEY_TYPE(ED25519);
}

char *public_key_pem(const Citadel__Key *key)
{
	bool p256 = key->type == KEY_TYPE(P256);
	OSSL_PARAM parts[] = {
		OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, key->public_key.data,
					key->public_key.len),
		OSSL_PARAM_utf8_string(p256 ? OSSL_PKEY_PARAM_GROUP_NAME : NULL,
				       SN_X9_62_prime256v1, strlen(SN_X9_62_prime256v1)),
		OSSL_PARAM_END,
	};
	EVP_PKEY_CTX *maker = must(EVP_PKEY_CTX_new_from_name(NULL, p256 ? "EC" : "ED25519", NULL));
	BIO *output = must(BIO_new(BIO_s_mem()));
	char *written, *text = NULL;
	EVP_PKEY *made = NULL;

	if (is_known(key) && EVP_PKEY_fromdata_init(maker) == 1 &&
	    EVP_PKEY_fromdata(maker, &made, EVP_PKEY_PUBLIC_KEY, parts) == 1 &&
	    PEM_write_bio_PUBKEY(output, made)) {
		long size = BIO_get_mem_data(output, &written);

		text = format("%.*s", (int)size, written);
	}
	EVP_PKEY_free(made);
	BIO_free(output);
	EVP_PKEY_CTX_free(maker);
	return text;
}

/* A `string` of RFC 4251. */
static void put_string(BIO *output, const void *data, size_t size)
{
	uint32_t length = htonl((uint32_t)size);
	bool written = BIO_write(output, &length, sizeof(length)) == sizeof(length) &&
		       BIO_write(output, data, (int)size) == (int)size;

	must(written ? output : NULL);
}

/* RFC 5656 and RFC 8709. */
char *public_key_ssh(const Citadel__Key *key)
{
	static const char curve[] = "nistp256";
	const char *type = key->type == KEY_TYPE(P256) ? "ecdsa-sha2-nistp256" : "ssh-ed25519";
	AUTO_FREE char *base64 = NULL;
	unsigned char *blob;
	BIO *output;
	long size;

	if (!is_known(key))
		return NULL;
	output = must(BIO_new(BIO_s_mem()));
	put_string(output, type, strlen(type));
	if (key->type == KEY_TYPE(P256))
		put_string(output, curve, strlen(curve));
	put_string(output, key->public_key.data, key->public_key.len);
	size = BIO_get_mem_data(output, &blob);
	base64 = must(malloc(2 * (size_t)size));
	EVP_EncodeBlock((unsigned char *)base64, blob, (int)size);
	BIO_free(output);
	return format("%s %s %s\n", type, base64, key->name);
}
