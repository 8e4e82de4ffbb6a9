/* SPDX-License-Identifier: Apache-2.0 */
#ifndef VM_AGENT_AGENT_H
#define VM_AGENT_AGENT_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "protocol.h"

/* As env(1) has them */
#define EXIT_CANNOT_START 125
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

/* main.c: says why, with errno, and exits. As init it turns the guest off. */
__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

/* layout.c: builds the file tree that the host planned, and makes it the root. */
void enter_layout(void);

/* port.c: these block, since the host always reads and sends whole messages. */
/* Returns once the host has been greeted. */
int port_open(void);
void port_receive(struct header *header, void *payload);
void port_send(enum message_type type, uint32_t command, const void *payload, size_t length);
void port_send_number(enum message_type type, uint32_t command, int32_t number);

/*
 * spawn.c: starts a command in a session of its own, and gives our non-blocking ends of its
 * streams. Those that it lacks are -1, as is standard error if it is the same as standard output.
 * Returns the pid, or -1 with errno set.
 */
pid_t spawn(struct spawn_request *request, size_t length, int streams[STREAM_COUNT]);
bool is_on_terminal(const struct spawn_request *request, int stream);

/* job.c: returns in a child, which is a job of this session. `terminal` may be -1. */
void become_job(int terminal);
/* Has the leader send its job SIGHUP. It ignores that itself, which a hang-up would merge with. */
#define JOB_SIGHUP SIGRTMIN

/* network.c */
void raise_loopback(void);
/* A socket that listens on this TCP port of every address that there is, or -1. */
int listener_for(uint16_t number);
/* Gives the next connection as standard input and output. Returns -1 if there is none. */
int accept_streams(int listener, int streams[STREAM_COUNT], struct in6_addr *address);

/* commands.c */
__attribute__((noreturn)) void serve_commands(int port);

#endif
