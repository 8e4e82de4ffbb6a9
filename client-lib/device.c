// SPDX-License-Identifier: Apache-2.0
/* Requests and replies on /dev/citadel, as proto/client.proto describes them. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client-lib/internal.h"

#define DEVICE_PATH "/dev/citadel"
#define PROTOCOL_VERSION 1
#define MAX_MESSAGE 33792
#define MAX_BODY 32768
/* The system call and the module's id, which the headers of older kernels lack. */
#define LSM_LIST_MODULES 461
#define LSM_ID_CITADEL 114
#define MAX_MODULES 32

/* A sandbox may have no /sys or /proc either, so this asks the kernel itself. */
static bool kernel_has_citadel(void)
{
	uint64_t modules[MAX_MODULES];
	uint32_t size = sizeof(modules);
	long count = syscall(LSM_LIST_MODULES, modules, &size, 0);

	while (count-- > 0)
		if (modules[count] == LSM_ID_CITADEL)
			return true;
	return false;
}

int device_open(struct device *device)
{
	int fd;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &device->cancel_state);
	fd = open(DEVICE_PATH, O_RDWR | O_CLOEXEC | O_NOCTTY);
	device->fd = fd;
	/* In the place of a closed standard stream, it would be taken for the caller's output. */
	if (fd >= 0 && fd <= STDERR_FILENO) {
		device->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(fd);
	}
	if (device->fd >= 0)
		return 0;
	if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
		return fail(
			ENOSYS, "%s",
			kernel_has_citadel()
				? "this kernel runs Citadel, but " DEVICE_PATH
				  " is hidden here; have the sandbox or container pass that device in"
				: "this kernel is not running Citadel (there is no " DEVICE_PATH
				  ")");
	return fail(errno, "cannot open " DEVICE_PATH ": %m");
}

void device_close(struct device *device)
{
	close_quietly(&device->fd);
	pthread_setcancelstate(device->cancel_state, NULL);
}

void close_quietly(const int *fd)
{
	int error = errno;

	if (*fd >= 0)
		close(*fd);
	errno = error;
}

struct exchange exchange_of(Citadel__Action action, const Citadel__Call *call)
{
	struct exchange exchange = { .request = CITADEL__REQUEST__INIT, .call = call };

	exchange.request.version = PROTOCOL_VERSION;
	exchange.request.action = action;
	return exchange;
}

/* `buffer` has room for a message and then a body. */
static int send_request(int fd, const struct exchange *exchange, uint8_t *buffer)
{
	Citadel__Request request = exchange->request;
	size_t size;

	if (exchange->call) {
		if (citadel__call__get_packed_size(exchange->call) > MAX_BODY)
			return fail(EMSGSIZE, "the request is larger than %d bytes", MAX_BODY);
		request.body.data = buffer + MAX_MESSAGE;
		request.body.len = citadel__call__pack(exchange->call, request.body.data);
	}
	if (citadel__request__get_packed_size(&request) > MAX_MESSAGE)
		return fail(EMSGSIZE, "the request is larger than %d bytes", MAX_MESSAGE);
	size = citadel__request__pack(&request, buffer);
	if (TEMP_FAILURE_RETRY(write(fd, buffer, size)) < 0)
		return fail(errno, "the kernel did not take the request: %m");
	return 0;
}

static int kernel_failure(const Citadel__Reply *reply)
{
	int error = (int)reply->error;

	if (reply->reason.len)
		return fail(error, "%.*s", (int)reply->reason.len, (char *)reply->reason.data);
	errno = error;
	return fail(error, "%m");
}

static int errno_of(Citadel__Code code)
{
	switch (code) {
	case CITADEL__CODE__CODE_REFUSED:
		return EACCES;
	case CITADEL__CODE__CODE_INVALID:
		return EINVAL;
	case CITADEL__CODE__CODE_NOT_FOUND:
		return ENOENT;
	case CITADEL__CODE__CODE_LIMIT:
		return EDQUOT;
	case CITADEL__CODE__CODE_FAILED:
		return EIO;
	case CITADEL__CODE__CODE_EXISTS:
		return EEXIST;
	default:
		return EPROTO;
	}
}

static int take_reply(struct exchange *exchange, ProtobufCBinaryData data, void *result)
{
	const Citadel__Result *answer;

	exchange->reply = result_unpack(result, &citadel__reply__descriptor, data);
	if (!exchange->reply)
		return -1;
	answer = result_unpack(result, &citadel__result__descriptor, exchange->reply->body);
	if (!answer)
		return -1;
	/* If both failed, the kernel's failure follows from the monitor's, which says more. */
	if (answer->code != CITADEL__CODE__CODE_OK)
		return fail_at_line(errno_of(answer->code), answer->line,
				    *answer->message ? answer->message : "the monitor refused");
	if (exchange->reply->error)
		return kernel_failure(exchange->reply);
	exchange->answer = answer;
	return 0;
}

static void free_buffer(uint8_t *const *buffer)
{
	free(*buffer);
}

int device_exchange(const struct device *device, struct exchange *exchange, void *result)
{
	/* Not a result, which would be cleared. Most requests touch only a page of it. */
	__attribute__((cleanup(free_buffer))) uint8_t *buffer = malloc(MAX_MESSAGE + MAX_BODY);
	ssize_t size;

	if (!buffer)
		return fail_memory();
	if (send_request(device->fd, exchange, buffer) < 0)
		return -1;
	size = TEMP_FAILURE_RETRY(read(device->fd, buffer, MAX_MESSAGE));
	if (size < 0)
		return fail(errno, "cannot read the kernel's reply: %m");
	return take_reply(exchange, (ProtobufCBinaryData){ (size_t)size, buffer }, result);
}

int exchange_once(struct exchange *exchange, void *result)
{
	AUTO_DEVICE struct device device;

	if (device_open(&device) < 0)
		return -1;
	return device_exchange(&device, exchange, result);
}

void copy_labelling(struct citadel_labelling *labelling, const Citadel__Reply *reply)
{
	if (!reply->labelling)
		return;
	labelling->changed = reply->labelling->changed;
	labelling->unchanged = reply->labelling->unchanged;
	labelling->busy = reply->labelling->busy;
	labelling->failed = reply->labelling->failed;
	labelling->links_out = reply->labelling->links_out;
	labelling->named_outside = reply->labelling->named_outside;
}
