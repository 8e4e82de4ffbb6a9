/* SPDX-License-Identifier: Apache-2.0 */
#ifndef VM_AGENT_AGENT_H
#define VM_AGENT_AGENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "protocol.h"

/* main.c: says why, with errno, and exits. As init it turns the guest off. */
__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

/* layout.c: builds the file tree that the host planned, and makes it the root. */
void enter_layout(void);

/* port.c: these block, since the host always reads and sends whole messages. */
int port_open(void);
void port_receive(struct header *header, void *payload);
void port_send(enum message_type type, uint32_t command, const void *payload, size_t length);
void port_send_number(enum message_type type, uint32_t command, int32_t number);

/*
 * spawn.c: starts a command in a session of its own, and gives our non-blocking ends of its three
 * streams. On a terminal, standard error is -1. Returns the pid, or -1 with errno set.
 */
pid_t spawn(struct spawn_request *request, size_t length, int streams[3]);

/* commands.c */
__attribute__((noreturn)) void serve_commands(int port);

#endif
