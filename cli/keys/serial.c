// SPDX-License-Identifier: Apache-2.0
/*
 * A serial is the start of a range plus the time in microseconds. A monitor's serials never fall,
 * so the way back from a clock that was ahead is the next range. That is above all that the wrong
 * clock signed, used or not, and within it the time puts things in order again.
 */
#include "cli/keys/serial.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

/* It lasts until the year 2286, and Linux's clock cannot be set beyond 2262. */
#define RANGE UINT64_C(10000000000000000)
/* So that the range after it still fits a signed number, as in JSON. */
#define MAX_SERIAL (900 * RANGE - 1)

#define PIN_START "citadel-serial 1 "
#define MAX_PIN_FILE 4095

/* Digits, and after them nothing but `allowed`. */
static bool parse(const char *text, const char *allowed, uint64_t *serial)
{
	size_t digits = strspn(text, "0123456789");

	*serial = strtoull(text, NULL, 10);
	return digits && !text[digits + strspn(text + digits, allowed)] &&
	       *serial <= MAX_SERIAL + RANGE;
}

bool serial_from_option(const struct arguments *arguments, uint64_t *after)
{
	if (!arguments->after || (parse(arguments->after, "", after) && *after <= MAX_SERIAL))
		return true;
	wrong_usage(arguments->command, "--after takes a serial of at most %" PRIu64 ", not '%s'",
		    MAX_SERIAL, arguments->after);
	return false;
}

static int load_pin(const char *path, uint64_t *start)
{
	AUTO_BUFFER struct buffer file = { 0 };

	if (read_file(path, MAX_PIN_FILE, &file) < 0)
		return errno == ENOENT ? 0 : complain("cannot read %s: %m", path);
	if (strncmp(file.data, PIN_START, strlen(PIN_START)) != 0 ||
	    !parse(file.data + strlen(PIN_START), " \r\n", start))
		return complain("%s is damaged, or is not a citadel-serial file of format 1", path);
	return 0;
}

/* The key may be on a read-only medium, and the serial is good all the same. */
static void save_pin(const char *path, uint64_t start)
{
	AUTO_FREE char *line = format(PIN_START "%" PRIu64 "\n", start);

	if (save_file(path, line, strlen(line), SAVE_REPLACE) < 0)
		complain("warning: cannot write %s, so --after will be needed again: %m", path);
}

static uint64_t higher(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

int serial_choose(const struct signer *signer, uint64_t last, uint64_t *serial)
{
	AUTO_FREE char *path = format("%s.serial", signer->owner.path);
	uint64_t pinned = 0;
	struct timespec now;

	if (load_pin(path, &pinned) < 0)
		return -1;
	last = higher(last, higher(pinned, signer->after));
	clock_gettime(CLOCK_REALTIME, &now);
	*serial =
		last - last % RANGE + (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
	if (*serial <= last)
		*serial = signer->after ? *serial + RANGE : last + 1;
	if (signer->after && *serial / RANGE > pinned / RANGE)
		save_pin(path, *serial - *serial % RANGE);
	return 0;
}
