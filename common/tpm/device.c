// SPDX-License-Identifier: Apache-2.0
/* The transport is here because that of tpm2-tss polls the device, which fails under Gramine. */
#include "common/tpm/device.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A response starts with a tag, its own size and a code. */
#define SIZE_OFFSET 2
#define HEADER_SIZE 10

static size_t expected_size(const struct tpm *tpm)
{
	uint32_t size;

	if (tpm->response_size < HEADER_SIZE)
		return HEADER_SIZE;
	memcpy(&size, tpm->response + SIZE_OFFSET, sizeof(size));
	return be32toh(size);
}

/* Returns 0, or an errno. */
static int exchange(struct tpm *tpm, size_t size, const uint8_t *command)
{
	ssize_t moved = TEMP_FAILURE_RETRY(write(tpm->fd, command, size));

	if (moved != (ssize_t)size)
		return moved < 0 ? errno : EIO;
	for (tpm->response_size = 0; tpm->response_size < expected_size(tpm);) {
		if (expected_size(tpm) > sizeof(tpm->response))
			return EPROTO;
		moved = TEMP_FAILURE_RETRY(read(tpm->fd, tpm->response + tpm->response_size,
						sizeof(tpm->response) - tpm->response_size));
		if (moved <= 0)
			return moved < 0 ? errno : EIO;
		tpm->response_size += (size_t)moved;
	}
	return tpm->response_size == expected_size(tpm) ? 0 : EPROTO;
}

static TSS2_RC transmit(TSS2_TCTI_CONTEXT *transport, size_t size, const uint8_t *command)
{
	struct tpm *tpm = (struct tpm *)transport;

	if (!tpm->error)
		tpm->error = exchange(tpm, size, command);
	return tpm->error ? TSS2_TCTI_RC_IO_ERROR : TSS2_RC_SUCCESS;
}

/* With no @response, it is asked only for the size. */
static TSS2_RC receive(TSS2_TCTI_CONTEXT *transport, size_t *size, uint8_t *response,
		       int32_t timeout)
{
	const struct tpm *tpm = (struct tpm *)transport;

	(void)timeout;
	if (response && *size < tpm->response_size)
		return TSS2_TCTI_RC_INSUFFICIENT_BUFFER;
	*size = tpm->response_size;
	if (response)
		memcpy(response, tpm->response, *size);
	return TSS2_RC_SUCCESS;
}

bool tpm_open(struct tpm *tpm, const char *path, struct problem *problem)
{
	int fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
	struct stat file;

	if (fd < 0 && errno == ENOENT)
		return FAIL(problem, NOT_FOUND, "there is no TPM at %.200s", path);
	if (fd < 0)
		return FAIL(problem, FAILED, "cannot open %.200s: %s", path, strerror(errno));
	*tpm = (struct tpm){
		.transport = { .version = 1, .transmit = transmit, .receive = receive },
		.path = path,
		.fd = fd,
	};
	if (fstat(fd, &file) != 0 || !S_ISCHR(file.st_mode))
		return FAIL(problem, INVALID, "%.200s is not a device", path);
	return tss_load(problem) &&
	       tpm_check(tpm, tss.Esys_Initialize(&tpm->esys, (TSS2_TCTI_CONTEXT *)tpm, NULL),
			 "start tpm2-tss", problem);
}

void tpm_close(struct tpm *tpm)
{
	while (tpm->loaded_count)
		tss.Esys_FlushContext(tpm->esys, tpm->loaded[--tpm->loaded_count]);
	if (tpm->esys)
		tss.Esys_Finalize(&tpm->esys);
	if (tpm->path)
		close(tpm->fd);
	tpm->path = NULL;
}

TSS2_RC tpm_bare_code(TSS2_RC code)
{
	return !(code & TSS2_RC_LAYER_MASK) && code & TPM2_RC_FMT1
		       ? code & ~(TPM2_RC_N_MASK | TPM2_RC_P)
		       : code;
}

bool tpm_check(const struct tpm *tpm, TSS2_RC code, const char *doing, struct problem *problem)
{
	if (code == TSS2_RC_SUCCESS)
		return true;
	if (tpm->error)
		return FAIL(problem, FAILED, "cannot %s: %.200s: %s", doing, tpm->path,
			    strerror(tpm->error));
	if (code == TSS2_ESYS_RC_RSP_AUTH_FAILED)
		return FAIL(problem, FAILED, "cannot %s: the answer is forged or replayed", doing);
	if (tpm_bare_code(code) == TPM2_RC_BAD_AUTH || tpm_bare_code(code) == TPM2_RC_AUTH_FAIL)
		return FAIL(problem, FAILED, "cannot %s: the TPM wants another password", doing);
	return FAIL(problem, FAILED, "cannot %s: TPM error %#x", doing, code);
}

bool tpm_note_loaded(struct tpm *tpm, ESYS_TR handle)
{
	if (tpm->loaded_count < TPM_MAX_LOADED)
		tpm->loaded[tpm->loaded_count++] = handle;
	return true;
}

bool tpm_start_session(struct tpm *tpm, TPM2_SE kind, ESYS_TR salt, ESYS_TR *session,
		       struct problem *problem)
{
	const TPMT_SYM_DEF cipher = { TPM2_ALG_AES, { .aes = 128 }, { .aes = TPM2_ALG_CFB } };

	return tpm_check(tpm,
			 tss.Esys_StartAuthSession(tpm->esys, salt, ESYS_TR_NONE, TPM_NO_SESSIONS,
						   NULL, kind, &cipher, TPM2_ALG_SHA256, session),
			 "start a session with the TPM", problem) &&
	       tpm_note_loaded(tpm, *session);
}
