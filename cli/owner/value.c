// SPDX-License-Identifier: Apache-2.0
#include "cli/owner/value.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "cli/compiler/source.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/credential.h"

/* The longest value in UTF-32, and some spaces. */
#define MAX_READ ((size_t)5 * POLICY_MAX_SECRET)
/* A terminal silently drops the rest of a line of this length. */
#define TERMINAL_LINE 4096
/* How long to wait for the next line of something that was pasted. */
#define PASTE_MS 100

static struct termios saved_modes;

/* What is still unread is dropped, or the shell would get it. */
static void restore_terminal(void)
{
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_modes);
}

static void restore_and_die(int number)
{
	restore_terminal();
	raise(number);
}

static int stop_echo(void)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	const struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };
	struct termios modes;

	if (tcgetattr(STDIN_FILENO, &saved_modes) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		sigaction(endings[i], &action, NULL);
	/* The shell would turn the echo back on. */
	signal(SIGTSTP, SIG_IGN);
	modes = saved_modes;
	modes.c_lflag = (modes.c_lflag & ~(tcflag_t)ECHO) | ICANON;
	return tcsetattr(STDIN_FILENO, TCSAFLUSH, &modes);
}

/* Takes all the lines that were pasted, so that the first does not pass for the whole. */
static int prompt(const char *name, struct buffer *input)
{
	struct pollfd terminal = { .fd = STDIN_FILENO, .events = POLLIN };
	ssize_t got;

	if (stop_echo() < 0)
		return complain("cannot turn off the terminal's echo: %m");
	fprintf(stderr, "Value of the secret %s: ", name);
	input->data = must(calloc(MAX_READ + 1, 1));
	do {
		got = read(STDIN_FILENO, input->data + input->size, MAX_READ - input->size);
		input->size += got > 0 ? (size_t)got : 0;
	} while (got > 0 && poll(&terminal, 1, PASTE_MS) > 0);
	restore_terminal();
	fputc('\n', stderr);
	if (got < 0)
		return complain("cannot read the secret: %m");
	if (input->size >= TERMINAL_LINE)
		return complain(
			"a terminal cuts so long a line short; give it from a file or a pipe");
	return 0;
}

static int read_input(const char *name, struct buffer *input)
{
	if (isatty(STDIN_FILENO))
		return prompt(name, input);
	if (read_all(STDIN_FILENO, MAX_READ, input) == 0)
		return 0;
	if (errno == EFBIG)
		return complain("the secret is longer than %d bytes", POLICY_MAX_SECRET);
	return complain("cannot read the secret from standard input: %m");
}

static void wipe(struct buffer *buffer)
{
	if (buffer->data)
		sodium_memzero(buffer->data, buffer->size);
	buffer_free(buffer);
}

int value_seal(const char *name, const unsigned char monitor_key[CITADEL_KEY_SIZE],
	       struct buffer *sealed)
{
	__attribute__((cleanup(wipe))) struct buffer input = { 0 }, value = { 0 }, padded = { 0 };
	struct problem problem;

	if (read_input(name, &input) < 0)
		return -1;
	if (!source_decode(&input, &problem))
		return complain("the secret is not text");
	value.data = trimmed(input.data);
	value.size = strlen(value.data);
	if (!policy_check_secret(bytes_of(&value), &problem))
		return complain("%s", problem.cause);
	padded.data = must(calloc(value.size + POLICY_SECRET_PADDING, 1));
	memcpy(padded.data, value.data, value.size);
	sealed->data =
		must(calloc(value.size + POLICY_SECRET_PADDING + crypto_box_SEALBYTES + 1, 1));
	if (sodium_pad(&padded.size, (uint8_t *)padded.data, value.size, POLICY_SECRET_PADDING,
		       value.size + POLICY_SECRET_PADDING) != 0 ||
	    crypto_box_seal((uint8_t *)sealed->data, (uint8_t *)padded.data, padded.size,
			    monitor_key) != 0)
		return complain("cannot seal the secret to the monitor's key");
	sealed->size = padded.size + crypto_box_SEALBYTES;
	return 0;
}
