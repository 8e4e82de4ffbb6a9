// SPDX-License-Identifier: Apache-2.0
/* Publishing: the kernel makes the copy, and the library gives it its name. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client-lib/internal.h"
#include "client-lib/tools.h"

struct copy {
	int directory;
	const char *path;
	/* Its file system has no O_TMPFILE, so it has had its name from the start. */
	bool named;
};

static int cannot_make(const struct copy *copy)
{
	return fail(errno, "cannot make %s: %m", copy->path);
}

static int open_copy(struct copy *copy)
{
	const char *slash = strrchr(copy->path, '/');
	char parent[PATH_MAX] = ".";
	struct stat existing;
	int fd;

	/* Now, so that the log does not tell of a copy that could never be made. */
	if (fstatat(copy->directory, copy->path, &existing, AT_SYMLINK_NOFOLLOW) == 0)
		errno = EEXIST;
	if (errno != ENOENT || !*copy->path || (slash && !slash[1]))
		return cannot_make(copy);
	if (slash)
		snprintf(parent, sizeof(parent), "%.*s/", (int)(slash - copy->path), copy->path);
	fd = openat(copy->directory, parent, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	if (fd < 0 && errno == EOPNOTSUPP) {
		fd = openat(copy->directory, copy->path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
			    0666);
		copy->named = fd >= 0;
	}
	return fd < 0 ? cannot_make(copy) : fd;
}

static int name_copy(const struct copy *copy, int fd)
{
	char proc[32];

	snprintf(proc, sizeof(proc), "/proc/self/fd/%d", fd);
	if (fsync(fd) == 0 &&
	    (copy->named || linkat(fd, "", copy->directory, copy->path, AT_EMPTY_PATH) == 0 ||
	     linkat(AT_FDCWD, proc, copy->directory, copy->path, AT_SYMLINK_FOLLOW) == 0))
		return 0;
	return cannot_make(copy);
}

static int fill_copy(const struct device *device, int source, int target, const char *path,
		     const unsigned char *expected, unsigned char *sha256,
		     struct citadel_bytes **receipt)
{
	AUTO_RESULT struct citadel_bytes *scratch = result_new(sizeof(*scratch));
	Citadel__PublishCall publish = CITADEL__PUBLISH_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_PUBLISH, &call);

	publish.sha256 =
		(ProtobufCBinaryData){ expected ? CITADEL_KEY_SIZE : 0, (uint8_t *)expected };
	publish.destination = (ProtobufCBinaryData){ strlen(path), (uint8_t *)path };
	publish.receipt = receipt != NULL;
	call.call_case = CITADEL__CALL__CALL_PUBLISH;
	call.publish = &publish;
	exchange.request.fd = (uint32_t)source;
	exchange.request.target_fd = (uint32_t)target;
	if (!scratch || device_exchange(device, &exchange, scratch) < 0)
		return -1;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_PUBLISHED ||
	    !key_or_null(exchange.answer->published->sha256))
		return fail_reply();
	if (sha256)
		memcpy(sha256, exchange.answer->published->sha256.data, CITADEL_KEY_SIZE);
	if (!receipt)
		return 0;
	*scratch = (struct citadel_bytes){ exchange.answer->published->receipt.data,
					   exchange.answer->published->receipt.len };
	*receipt = TAKE(scratch);
	return 0;
}

int citadel_publish_as(int fd, const struct citadel_copy *where, const unsigned char *expected,
		       unsigned char *sha256, struct citadel_bytes **receipt)
{
	struct copy copy = { .directory = where->directory, .path = where->path };
	AUTO_RESULT struct citadel_bytes *signed_receipt = NULL;
	int valid = check_fd(fd), error;
	AUTO_DEVICE struct device device;
	AUTO_CLOSE int target = -1;

	if (device_open(&device) < 0)
		return -1;
	/* A missing device is reported first. The reason is still that of check_fd(). */
	if (valid < 0) {
		errno = EBADF;
		return -1;
	}
	target = open_copy(&copy);
	if (target < 0)
		return -1;
	if (fill_copy(&device, fd, target, where->logged, expected, sha256,
		      receipt ? &signed_receipt : NULL) == 0 &&
	    name_copy(&copy, target) == 0) {
		if (receipt)
			*receipt = TAKE(signed_receipt);
		return 0;
	}
	error = errno;
	if (copy.named)
		unlinkat(copy.directory, copy.path, 0);
	errno = error;
	return -1;
}

int citadel_publish(int fd, int directory, const char *destination,
		    const unsigned char expected[CITADEL_KEY_SIZE],
		    unsigned char sha256[CITADEL_KEY_SIZE])
{
	return citadel_publish_as(fd, &(struct citadel_copy){ directory, destination, destination },
				  expected, sha256, NULL);
}
