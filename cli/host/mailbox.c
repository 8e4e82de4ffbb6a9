// SPDX-License-Identifier: Apache-2.0
#include "cli/host/mailbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "cli/util/clock.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/formats/mailbox.h"

#define PATIENCE_MS 60000

static int open_box(const char *folder, const char *name, int mode)
{
	AUTO_FREE char *path = format("%s/%s", folder, name);

	return open(path, mode | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK);
}

/* Waits a little, unless it is too late. */
static bool may_retry(uint64_t deadline)
{
	if (now_ms() >= deadline) {
		errno = ETIMEDOUT;
		return false;
	}
	sleep_ms(MAILBOX_POLL_MS);
	return true;
}

static bool lock(int fd, uint64_t deadline)
{
	while (flock(fd, LOCK_EX | LOCK_NB) < 0)
		if (errno != EWOULDBLOCK || !may_retry(deadline))
			return false;
	return true;
}

static const Citadel__Result *await_result(int fd, uint64_t id, uint64_t deadline,
					   struct arena *arena)
{
	do {
		SCOPED_ARENA scratch = { .budget = MAILBOX_BUDGET };
		ProtobufCBinaryData body;
		struct stat file;
		/* Looked at first, since the monitor answers a handover and then removes the file.
		 */
		bool removed = fstat(fd, &file) == 0 && !file.st_nlink;

		if (mailbox_read(fd, &scratch, &body) == id) {
			const Citadel__Result *result =
				arena_unpack(arena, &citadel__result__descriptor, body);

			errno = EPROTO;
			return result;
		}
		if (removed) {
			errno = ENOENT;
			return NULL;
		}
	} while (may_retry(deadline));
	return NULL;
}

const Citadel__Result *mailbox_exchange(const char *folder, const Citadel__Call *call,
					unsigned int patience_ms, struct arena *arena)
{
	AUTO_CLOSE int in = open_box(folder, MAILBOX_IN, O_WRONLY);
	AUTO_CLOSE int out = in < 0 ? -1 : open_box(folder, MAILBOX_OUT, O_RDONLY);
	uint64_t deadline = now_ms() + patience_ms, id;

	randombytes_buf(&id, sizeof(id));
	id |= 1;
	if (out < 0 || !lock(in, deadline) || !mailbox_write(in, id, call))
		return NULL;
	return await_result(out, id, deadline, arena);
}

static void explain_silence(const struct arguments *arguments, int error)
{
	AUTO_RESULT struct citadel_kernel_status *kernel = NULL;
	const char *folder = state_folder(arguments);

	if (error == ENOENT && !arguments->state && citadel_kernel_status(&kernel) < 0) {
		complain_reason();
	} else if (error == ENOENT) {
		complain(
			"no monitor is connected, and none is waiting in %s; start citadel-monitor",
			folder);
	} else if (error == ETIMEDOUT) {
		complain("no monitor answered in %s; if it was killed, start citadel-monitor again",
			 folder);
	} else {
		errno = error;
		complain("no monitor is connected, and the mailbox in %s cannot be used: %m",
			 folder);
	}
}

const Citadel__Result *mailbox_call(const struct arguments *arguments, const Citadel__Call *call,
				    struct arena *arena)
{
	const Citadel__Result *result =
		mailbox_exchange(state_folder(arguments), call, PATIENCE_MS, arena);

	if (!result)
		explain_silence(arguments, errno);
	else if (result->code != CITADEL__CODE__CODE_OK)
		complain("the monitor refused: %s", result->message);
	else
		return result;
	return NULL;
}
