// SPDX-License-Identifier: Apache-2.0
/*
 * signing handshake|openssl|nettle COUNT
 * signing module COUNT MODULE
 *
 * Does one kind of work that often, after an eighth as much uncounted. Prints as JSON the mean
 * nanoseconds of the whole guest, and those of this process alone. The work is a whole TLS
 * handshake with nginx; or a P-256 signature by a library, or by a PKCS#11 module's first key.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>
#include <openssl/ssl.h>
#include <p11-kit/pkcs11.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "perf/guest/bench.h"

/* As in nginx/handshakes.conf. */
#define HTTP_PORT 8443
#define CHECK(condition) ((condition) ? (void)0 : errx(1, "failed: %s", #condition))

static uint8_t digest[32] = { 1 }, signature[80];

static SSL_CTX *tls;

static void prepare_tls(const char *unused)
{
	(void)unused;
	tls = SSL_CTX_new(TLS_client_method());
	CHECK(tls && SSL_CTX_set1_groups_list(tls, "X25519"));
}

/* The server closes last, so all its work is done by the end. */
static void shake_hands(void)
{
	struct sockaddr_in server = {
		AF_INET, htons(HTTP_PORT), { htonl(INADDR_LOOPBACK) }, { 0 }
	};
	int fd = (int)MUST(socket(AF_INET, SOCK_STREAM, 0));
	SSL *connection = SSL_new(tls);

	MUST(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	MUST(connect(fd, (struct sockaddr *)&server, sizeof(server)));
	CHECK(connection && SSL_set_fd(connection, fd) && SSL_connect(connection) == 1);
	CHECK(SSL_shutdown(connection) >= 0);
	while (MUST(read(fd, signature, sizeof(signature))))
		continue;
	SSL_free(connection);
	close(fd);
}

static EVP_PKEY_CTX *openssl;

static void prepare_openssl(const char *unused)
{
	(void)unused;
	openssl = EVP_PKEY_CTX_new(EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"), NULL);
	CHECK(openssl && EVP_PKEY_sign_init(openssl) == 1);
}

static void sign_by_openssl(void)
{
	size_t size = sizeof(signature);

	CHECK(EVP_PKEY_sign(openssl, signature, &size, digest, sizeof(digest)) == 1);
}

static struct ecc_scalar scalar;
static struct dsa_signature pair;

static void draw(void *unused, size_t size, uint8_t *bytes)
{
	(void)unused;
	MUST(getrandom(bytes, size, 0));
}

static void prepare_nettle(const char *unused)
{
	struct ecc_point point;

	(void)unused;
	ecc_scalar_init(&scalar, nettle_get_secp_256r1());
	ecc_point_init(&point, scalar.ecc);
	ecdsa_generate_keypair(&point, &scalar, NULL, draw);
	ecc_point_clear(&point);
	dsa_signature_init(&pair);
}

static void sign_by_nettle(void)
{
	ecdsa_sign(&scalar, NULL, draw, sizeof(digest), digest, &pair);
}

static CK_FUNCTION_LIST *p11;
static CK_SESSION_HANDLE session;
static CK_OBJECT_HANDLE key;

static void prepare_module(const char *path)
{
	CK_ATTRIBUTE wanted = { CKA_CLASS, &(CK_ULONG){ CKO_PRIVATE_KEY }, sizeof(CK_ULONG) };
	void *module = path ? dlopen(path, RTLD_NOW) : NULL;
	CK_C_GetFunctionList list = module ? dlsym(module, "C_GetFunctionList") : NULL;
	CK_ULONG count;

	CHECK(list && !list(&p11) && !p11->C_Initialize(NULL));
	CHECK(!p11->C_OpenSession(0, CKF_SERIAL_SESSION, NULL, NULL, &session));
	CHECK(!p11->C_FindObjectsInit(session, &wanted, 1));
	CHECK(!p11->C_FindObjects(session, &key, 1, &count) && count);
}

static void sign_by_module(void)
{
	CK_ULONG size = sizeof(signature);

	CHECK(!p11->C_SignInit(session, &(CK_MECHANISM){ .mechanism = CKM_ECDSA }, key));
	CHECK(!p11->C_Sign(session, digest, sizeof(digest), signature, &size));
}

static const struct work {
	const char *name;
	void (*prepare)(const char *argument);
	void (*once)(void);
} works[] = {
	{ "handshake", prepare_tls, shake_hands },
	{ "openssl", prepare_openssl, sign_by_openssl },
	{ "nettle", prepare_nettle, sign_by_nettle },
	{ "module", prepare_module, sign_by_module },
};

static uint64_t own_nanoseconds(void)
{
	struct timespec now;

	MUST(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now));
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void measure(const struct work *work, long count)
{
	uint64_t whole, own;

	for (long i = 0; i <= count / 8; i++)
		work->once();
	own = own_nanoseconds();
	whole = nanoseconds();
	for (long i = 0; i < count; i++)
		work->once();
	whole = nanoseconds() - whole;
	own = own_nanoseconds() - own;
	printf("{\"whole\": %" PRIu64 ", \"own\": %" PRIu64 "}\n", whole / count, own / count);
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? number(argv[2]) : 0;

	for (size_t i = 0; count && i < LENGTH(works); i++) {
		if (strcmp(argv[1], works[i].name) == 0) {
			works[i].prepare(argv[3]);
			measure(&works[i], count);
			return 0;
		}
	}
	errx(2, "usage: signing handshake|openssl|nettle COUNT, or signing module COUNT MODULE");
}
