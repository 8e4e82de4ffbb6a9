// SPDX-License-Identifier: Apache-2.0
/*
 * The guest's init: sets the machine up, then runs what the host asks for. In a Debian image it is
 * a service, and does only the latter.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <unistd.h>

#include "agent.h"

void die(const char *format, ...)
{
	const char *cause = strerror(errno);
	char what[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(what, sizeof(what), format, arguments);
	va_end(arguments);
	fprintf(stderr, "agent: %s: %s\n", what, cause);
	if (getpid() == 1) {
		sync();
		reboot(RB_POWER_OFF);
	}
	_exit(1);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--service"))
		serve_commands(port_open());
	/* Anywhere but in a guest, this program would rearrange a real machine. */
	if (getpid() != 1) {
		fputs("This program is the init of the guest that vm/run boots.\n", stderr);
		return 2;
	}
	enter_layout();
	raise_loopback();
	serve_commands(port_open());
}
