// SPDX-License-Identifier: Apache-2.0
/* Messages on the virtio-serial port. The guest turns itself off when the host hangs up. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "agent.h"

#define OPEN_ATTEMPTS 10000
#define OPEN_PAUSE_MICROSECONDS 2000

static int port = -1;

/* The driver learns of its ports in the background, some time after init has started. */
int port_open(void)
{
	for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
		glob_t found;

		if (!glob("/dev/vport*", 0, NULL, &found))
			port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
		globfree(&found);
		if (port >= 0) {
			/* This waits for the host. Later, a write would wait for one that is gone.
			 */
			port_send_number(MESSAGE_HELLO, 0, 0);
			fcntl(port, F_SETFL, O_NONBLOCK);
			return port;
		}
		usleep(OPEN_PAUSE_MICROSECONDS);
	}
	die("cannot open the virtio-serial port");
}

/* After a read or write has failed. Returns whether to try it again. */
static bool await_port(short event)
{
	struct pollfd watch = { port, event, 0 };

	if (errno != EAGAIN || poll(&watch, 1, -1) < 0)
		return errno == EINTR;
	errno = ECONNRESET;
	return watch.revents & event;
}

static void receive_all(void *buffer, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t count = read(port, (char *)buffer + done, length - done);

		if (!count)
			errno = ECONNRESET;
		if (count > 0)
			done += count;
		else if (!await_port(POLLIN))
			die("cannot read from the host");
	}
}

void port_receive(struct header *header, void *payload)
{
	receive_all(header, sizeof(*header));
	if (header->length > MAX_PAYLOAD) {
		errno = EMSGSIZE;
		die("cannot read from the host");
	}
	receive_all(payload, header->length);
}

void port_send(enum message_type type, uint32_t command, const void *payload, size_t length)
{
	static struct {
		struct header header;
		char payload[MAX_CHUNK];
	} message;
	size_t total = sizeof(message.header) + length;

	message.header = (struct header){ type, command, length };
	memcpy(message.payload, payload, length);
	for (size_t done = 0; done < total;) {
		ssize_t count = write(port, (char *)&message + done, total - done);

		if (count >= 0)
			done += count;
		else if (!await_port(POLLOUT))
			die("cannot write to the host");
	}
}

void port_send_number(enum message_type type, uint32_t command, int32_t number)
{
	port_send(type, command, &number, sizeof(number));
}
