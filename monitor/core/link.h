/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The monitor's end of the link (proto/link.proto). A link that breaks cannot be mended, so these
 * functions end the process, saying why. Those that wait return false if SIGTERM or SIGINT came.
 */
#ifndef CITADEL_MONITOR_CORE_LINK_H
#define CITADEL_MONITOR_CORE_LINK_H

#include "common/util/arena.h"
#include "link.pb-c.h"
#include "monitor/crypto/noise.h"

#define LINK_MAX_FRAME 65536

struct frame {
	size_t size;
	/* The type, then the payload. */
	uint8_t bytes[LINK_MAX_FRAME];
};

struct link {
	int fd;
	/* Unless 0, link_receive() gives an empty batch after waiting this long. Below 1000. */
	unsigned int wake_ms;
	/* How many rotations ago the key that the kernel has pinned was the monitor's. */
	uint8_t age;
	struct noise noise;
	struct frame in;
	struct frame out;
};

/* Takes @fd, those two signals and SIGALRM. There is one link in a process. Wipe it when done. */
void link_open(struct link *link, int fd);

/* From any thread: ends a wait that has a @wake_ms. It can come too early, so repeat it. */
void link_wake(void);

/* Has one of the signals come? */
bool link_is_stopping(void);

/* Reads the first frame, and tells whether the kernel has a key pinned. */
MUST_CHECK bool link_greet(struct link *link, bool *pinned);

/* Pins the key if there is none, and shakes hands, by it or a former one, until ACCEPTED. */
MUST_CHECK bool link_connect(struct link *link, const uint8_t public_key[NOISE_KEY_SIZE]);

/* Unpacks the next frame into @arena. */
MUST_CHECK bool link_receive(struct link *link, struct arena *arena, Citadel__ToMonitor **batch);

/* Queues @record, and writes only if the frame is full. */
void link_send(struct link *link, Citadel__MonitorRecord *record);
void link_flush(struct link *link);

/* Queues a reply to the relay @id that holds nothing but @problem. */
void link_send_problem(struct link *link, uint64_t id, const struct problem *problem);

/* For example LINK_SEND(link, LEASE, .lease = &lease). */
#define LINK_SEND(link, kind, ...)                                                             \
	link_send(link, &(Citadel__MonitorRecord){                                             \
				PROTOBUF_C_MESSAGE_INIT(&citadel__monitor_record__descriptor), \
				CITADEL__MONITOR_RECORD__RECORD_##kind,                        \
				{ __VA_ARGS__ } })

#endif
