// SPDX-License-Identifier: Apache-2.0
/*
 * pkcs11-client MODULE KEY crowd|rules
 *
 * Uses a P-256 key through the module, for guest/keys/. For each line of input, "crowd" signs from
 * threads, forks children meanwhile that sign too, and prints "done". Each signature is a line of
 * the digest and the signature in hex, or of "error" and the code. "rules" tries calls that the
 * standard refuses, and exits 1 at the first wrong outcome.
 */
#include <dlfcn.h>
#include <err.h>
#include <p11-kit/pkcs11.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 16
#define EACH 4
#define CHILDREN 8
#define MAX_SESSIONS 1024

#define EXPECT(code, call) expect(code, p11->call, __LINE__)
#define MUST(call) EXPECT(CKR_OK, call)
#define CHECK(condition) expect(1, !!(condition), __LINE__)

static CK_FUNCTION_LIST *p11;
static CK_MECHANISM ecdsa = { .mechanism = CKM_ECDSA };
static CK_SESSION_HANDLE first;
static CK_OBJECT_HANDLE key;
static char *name;

static void expect(CK_RV wanted, CK_RV got, int line)
{
	if (got != wanted)
		errx(1, "line %d: %#lx, not %#lx", line, got, wanted);
}

static CK_SESSION_HANDLE open_session(void)
{
	CK_SESSION_HANDLE session;

	MUST(C_OpenSession(0, CKF_SERIAL_SESSION, NULL, NULL, &session));
	return session;
}

static CK_OBJECT_HANDLE find(CK_SESSION_HANDLE session, CK_OBJECT_CLASS class)
{
	CK_ATTRIBUTE wanted[] = { { CKA_CLASS, &class, sizeof(class) },
				  { CKA_LABEL, name, strlen(name) } };
	CK_OBJECT_HANDLE found[2];
	CK_ULONG count;

	MUST(C_FindObjectsInit(session, wanted, 2));
	MUST(C_FindObjects(session, found, 2, &count));
	MUST(C_FindObjectsFinal(session));
	CHECK(count == 1);
	return found[0];
}

/* In one write, which no other thread or process can split. */
static void sign(CK_SESSION_HANDLE session)
{
	CK_BYTE both[32 + 64];
	char line[2 * sizeof(both) + 2];
	CK_ULONG size = 64;
	CK_RV outcome;

	CHECK(getrandom(both, 32, 0) == 32);
	outcome = p11->C_SignInit(session, &ecdsa, key)
			  ?: p11->C_Sign(session, both, 32, both + 32, &size);
	for (size_t i = 0; i < sizeof(both); i++)
		(void)snprintf(line + 2 * i, 4, "%02x\n", both[i]);
	if (outcome)
		(void)snprintf(line, sizeof(line), "error %#lx\n", outcome);
	CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static void *sign_several(void *unused)
{
	CK_SESSION_HANDLE session = open_session();

	for (int i = 0; i < EACH; i++)
		sign(session);
	MUST(C_CloseSession(session));
	return unused;
}

/* Half of the children start again, as the standard asks. The others just carry on. */
static void fork_signer(int number)
{
	pid_t child = fork();
	int status;

	if (!child && number % 2) {
		MUST(C_Initialize(NULL));
		EXPECT(CKR_CRYPTOKI_ALREADY_INITIALIZED, C_Initialize(NULL));
		first = open_session();
	}
	if (!child) {
		sign(first);
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && !status);
}

static void crowd(void)
{
	pthread_t threads[THREADS];

	while (getchar() == '\n') {
		for (int i = 0; i < THREADS; i++)
			CHECK(pthread_create(&threads[i], NULL, sign_several, NULL) == 0);
		for (int i = 0; i < CHILDREN; i++)
			fork_signer(i);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
		sign(first);
		CHECK(write(STDOUT_FILENO, "done\n", 5) == 5);
	}
}

static void try_attributes(void)
{
	CK_BYTE room[80];
	CK_ATTRIBUTE value[] = { { CKA_VALUE, room, sizeof(room) }, { CKA_EC_POINT, NULL, 0 } };
	CK_ATTRIBUTE small = { CKA_EC_POINT, room, 66 }, unknown = { CKA_MODULUS, NULL, 0 };

	EXPECT(CKR_ATTRIBUTE_SENSITIVE, C_GetAttributeValue(first, key, value, 2));
	CHECK(value[0].ulValueLen == CK_UNAVAILABLE_INFORMATION && value[1].ulValueLen == 67);
	EXPECT(CKR_BUFFER_TOO_SMALL, C_GetAttributeValue(first, key, &small, 1));
	EXPECT(CKR_ATTRIBUTE_TYPE_INVALID, C_GetAttributeValue(first, key, &unknown, 1));
	EXPECT(CKR_OBJECT_HANDLE_INVALID, C_GetAttributeValue(first, 0, &small, 1));
	EXPECT(CKR_TOKEN_WRITE_PROTECTED, C_SetAttributeValue(first, key, value, 1));
	EXPECT(CKR_TOKEN_WRITE_PROTECTED, C_DestroyObject(first, key));
	EXPECT(CKR_FUNCTION_NOT_SUPPORTED, C_WrapKey(first, &ecdsa, key, key, NULL, NULL));
	EXPECT(CKR_OPERATION_NOT_INITIALIZED, C_FindObjectsFinal(first));
	CHECK(find(first, CKO_PRIVATE_KEY) == key);
}

static void try_signing(void)
{
	CK_MECHANISM eddsa = { .mechanism = CKM_EDDSA };
	CK_BYTE data[65] = { 1 }, signature[64];
	CK_ULONG size = 0;

	EXPECT(CKR_OPERATION_NOT_INITIALIZED, C_Sign(first, data, 32, signature, &size));
	EXPECT(CKR_MECHANISM_INVALID, C_SignInit(first, &eddsa, key));
	EXPECT(CKR_KEY_TYPE_INCONSISTENT, C_SignInit(first, &ecdsa, find(first, CKO_PUBLIC_KEY)));
	MUST(C_SignInit(first, &ecdsa, key));
	EXPECT(CKR_OPERATION_ACTIVE, C_SignInit(first, &ecdsa, key));
	MUST(C_Sign(first, data, 32, NULL, &size));
	CHECK(size-- == sizeof(signature));
	EXPECT(CKR_BUFFER_TOO_SMALL, C_Sign(first, data, 32, signature, &size));
	MUST(C_Sign(first, data, 64, signature, &size));
	for (CK_ULONG wrong = 0; wrong <= 65; wrong += 65) {
		MUST(C_SignInit(first, &ecdsa, key));
		EXPECT(CKR_DATA_LEN_RANGE, C_Sign(first, data, wrong, signature, &size));
	}
	MUST(C_SignInit(first, &ecdsa, key));
	MUST(C_SignUpdate(first, data, 64));
	EXPECT(CKR_DATA_LEN_RANGE, C_SignUpdate(first, data, 1));
	EXPECT(CKR_OPERATION_NOT_INITIALIZED, C_SignFinal(first, signature, &size));
}

static void try_sessions(void)
{
	CK_SESSION_HANDLE more;
	CK_SESSION_INFO info;

	MUST(C_Login(first, CKU_USER, (CK_UTF8CHAR *)"any", 3));
	MUST(C_GetSessionInfo(first, &info));
	CHECK(info.state == CKS_RO_USER_FUNCTIONS);
	for (int i = 1; i < MAX_SESSIONS; i++)
		open_session();
	EXPECT(CKR_SESSION_COUNT, C_OpenSession(0, CKF_SERIAL_SESSION, NULL, NULL, &more));
	MUST(C_CloseSession(first));
	open_session();
	EXPECT(CKR_SESSION_HANDLE_INVALID, C_SignInit(first, &ecdsa, key));
	EXPECT(CKR_SLOT_ID_INVALID, C_CloseAllSessions(2));
}

int main(int argc, char **argv)
{
	void *module = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL;
	CK_C_GetFunctionList list = module ? dlsym(module, "C_GetFunctionList") : NULL;

	if (!list || list(&p11))
		errx(2, "usage: pkcs11-client MODULE KEY crowd|rules");
	name = argv[2];
	EXPECT(CKR_CRYPTOKI_NOT_INITIALIZED, C_FindObjectsInit(1, NULL, 0));
	MUST(C_Initialize(&(CK_C_INITIALIZE_ARGS){ .flags = CKF_OS_LOCKING_OK }));
	first = open_session();
	key = find(first, CKO_PRIVATE_KEY);
	if (strcmp(argv[3], "crowd") == 0) {
		crowd();
	} else {
		try_attributes();
		try_signing();
		try_sessions();
	}
	MUST(C_Finalize(NULL));
	EXPECT(CKR_CRYPTOKI_NOT_INITIALIZED, C_Finalize(NULL));
	return 0;
}
