// SPDX-License-Identifier: Apache-2.0
/*
 * Linked into the monitor to stand in for SGX. What an enclave has below /dev/attestation and
 * /sealed is looked for in the folders that STANDIN_ATTESTATION and STANDIN_SEALED name.
 *
 * As under Gramine, all paths share one lock, which is held while the quote is being opened.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__typeof__(open) __real_open, __wrap_open;
__typeof__(access) __real_access, __wrap_access;
__typeof__(unlink) __real_unlink, __wrap_unlink;

static pthread_mutex_t paths = PTHREAD_MUTEX_INITIALIZER;

static int unlocking(int result)
{
	pthread_mutex_unlock(&paths);
	return result;
}

static const char *redirect(const char *path)
{
	static const char *const destinations[][2] = {
		{ "/dev/attestation/", "STANDIN_ATTESTATION" },
		{ "/sealed/", "STANDIN_SEALED" },
	};
	static __thread char moved[PATH_MAX];

	for (size_t i = 0; i < 2; i++) {
		const char *folder = getenv(destinations[i][1]);
		size_t length = strlen(destinations[i][0]);

		if (folder && strncmp(path, destinations[i][0], length) == 0) {
			snprintf(moved, sizeof(moved), "%s/%s", folder, path + length);
			return moved;
		}
	}
	return path;
}

int __wrap_open(const char *path, int flags, ...)
{
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	pthread_mutex_lock(&paths);
	return unlocking(__real_open(redirect(path), flags, mode));
}

int __wrap_access(const char *path, int mode)
{
	pthread_mutex_lock(&paths);
	return unlocking(__real_access(redirect(path), mode));
}

int __wrap_unlink(const char *path)
{
	pthread_mutex_lock(&paths);
	return unlocking(__real_unlink(redirect(path)));
}
