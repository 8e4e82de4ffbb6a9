// SPDX-License-Identifier: Apache-2.0
/* A key file is one line: its kind, the version of the format, and 64 hex digits. */
#include "cli/keys/keys.h"

#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

#define OWNER_KIND "citadel-owner-key"
#define MONITOR_KIND "citadel-monitor-key"
#define VERIFIED_KIND "citadel-verified-key"
#define FORMAT_VERSION " 1 "
#define MAX_KEY_FILE 4095

const struct pin pin_tpm = { "tpm", "citadel-tpm-fingerprint" };
const struct pin pin_former = { "former", "citadel-former-monitor" };
const struct pin pin_bound = { "bound", "citadel-bound-monitor" };

bool key_from_hex(unsigned char key[CITADEL_KEY_SIZE], const char *hex, size_t size)
{
	return size == (size_t)2 * CITADEL_KEY_SIZE &&
	       sodium_hex2bin(key, CITADEL_KEY_SIZE, hex, size, NULL, NULL, NULL) == 0;
}

bool key_from_option(const struct arguments *arguments, const char *name, const char *value,
		     unsigned char key[CITADEL_KEY_SIZE])
{
	if (!value || key_from_hex(key, value, strlen(value)))
		return true;
	wrong_usage(arguments->command, "--%s takes 64 hex digits, not '%s'", name, value);
	return false;
}

bool same_key(const unsigned char *a, const unsigned char *b)
{
	return a && b && memcmp(a, b, CITADEL_KEY_SIZE) == 0;
}

static void wipe_buffer(struct buffer *buffer)
{
	if (buffer->data)
		sodium_memzero(buffer->data, buffer->size);
	buffer_free(buffer);
}

static bool skip(const char **text, const char *prefix)
{
	if (strncmp(*text, prefix, strlen(prefix)) != 0)
		return false;
	*text += strlen(prefix);
	return true;
}

static enum found load_key(const char *path, const char *kind, unsigned char *key)
{
	__attribute__((cleanup(wipe_buffer))) struct buffer file = { 0 };
	const char *text, *end;

	if (read_file(path, MAX_KEY_FILE, &file) < 0 && errno != EFBIG && !file.size) {
		if (errno == ENOENT)
			return FOUND_NOTHING;
		return complain("cannot read %s: %m", path);
	}
	text = file.data;
	end = text + file.size;
	if (!skip(&text, kind))
		return complain("%s is not a %s file", path, kind);
	if (!skip(&text, FORMAT_VERSION))
		return complain("%s is in a format that this version cannot read", path);
	while (end > text && isspace((unsigned char)end[-1]))
		end--;
	if (!key_from_hex(key, text, (size_t)(end - text)))
		return complain("%s is damaged: it should end with 64 hex digits", path);
	return FOUND_KEY;
}

static int save_key(const char *path, const char *kind, const unsigned char *key, enum save how)
{
	char line[128];
	char *end = stpcpy(stpcpy(line, kind), FORMAT_VERSION);
	int saved;

	end += strlen(sodium_bin2hex(end, 2 * CITADEL_KEY_SIZE + 1, key, CITADEL_KEY_SIZE));
	*end++ = '\n';
	saved = save_file(path, line, (size_t)(end - line), how);
	sodium_memzero(line, sizeof(line));
	return saved < 0 ? complain("cannot write %s: %m", path) : 0;
}

char *config_path(const char *name)
{
	const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
	const struct passwd *user;

	if (config && *config == '/')
		return format("%s/citadel/%s", config, name);
	if (!home || !*home) {
		user = getpwuid(geteuid());
		home = user ? user->pw_dir : "/nonexistent";
	}
	return format("%s/.config/citadel/%s", home, name);
}

char *owner_default_path(void)
{
	const char *key = getenv("CITADEL_KEY");

	return key && *key ? format("%s", key) : config_path("owner.key");
}

void owner_locate(struct owner *owner, const char *path)
{
	owner->path = path ? format("%s", path) : owner_default_path();
	owner->monitor_path = format("%s.monitor", owner->path);
}

enum found owner_load(struct owner *owner, const char *path)
{
	struct stat file;
	enum found found;

	owner_locate(owner, path);
	found = load_key(owner->path, OWNER_KIND, owner->seed);
	if (found != FOUND_KEY)
		return found;
	if (stat(owner->path, &file) == 0 && S_ISREG(file.st_mode) && (file.st_mode & 077))
		complain("warning: other users have access to %s; chmod it to 600", owner->path);
	crypto_sign_seed_keypair(owner->public_key, owner->secret_key, owner->seed);
	return FOUND_KEY;
}

int owner_require(struct owner *owner, const char *path)
{
	enum found found = owner_load(owner, path);

	if (found == FOUND_NOTHING)
		return complain("there is no owner's key at %s; give --key, or run 'citadel init'",
				owner->path);
	return found == FOUND_KEY ? 0 : -1;
}

int owner_create(struct owner *owner)
{
	randombytes_buf(owner->seed, sizeof(owner->seed));
	crypto_sign_seed_keypair(owner->public_key, owner->secret_key, owner->seed);
	make_parents(owner->path);
	return save_key(owner->path, OWNER_KIND, owner->seed, SAVE_NEW_SECRET);
}

void owner_free(struct owner *owner)
{
	free(owner->path);
	free(owner->monitor_path);
	sodium_memzero(owner, sizeof(*owner));
}

enum found monitor_key_load(const struct owner *owner, unsigned char key[CITADEL_KEY_SIZE])
{
	return load_key(owner->monitor_path, MONITOR_KIND, key);
}

int monitor_key_save(const struct owner *owner, const unsigned char key[CITADEL_KEY_SIZE])
{
	unsigned char saved[CITADEL_KEY_SIZE];

	if (monitor_key_load(owner, saved) == FOUND_KEY) {
		AUTO_FREE char *hex = key_text(saved);

		if (same_key(saved, key))
			return 0;
		complain("note: this key was last used with another monitor; to sign for that one, "
			 "give --monitor %s",
			 hex);
		if (pin_save(owner, &pin_former, saved) < 0)
			return -1;
	}
	return save_key(owner->monitor_path, MONITOR_KIND, key, SAVE_REPLACE);
}

int pin_bound_move(const struct owner *owner, const unsigned char key[CITADEL_KEY_SIZE])
{
	unsigned char saved[CITADEL_KEY_SIZE], bound[CITADEL_KEY_SIZE];
	bool is_bound = monitor_key_load(owner, saved) == FOUND_KEY &&
			pin_load(owner, &pin_bound, bound) == FOUND_KEY && same_key(saved, bound);

	return is_bound ? pin_save(owner, &pin_bound, key) : 0;
}

int monitor_key_replace(const struct owner *owner, const unsigned char key[CITADEL_KEY_SIZE])
{
	if (pin_bound_move(owner, key) < 0)
		return -1;
	return save_key(owner->monitor_path, MONITOR_KIND, key, SAVE_REPLACE);
}

char *pin_path(const struct owner *owner, const struct pin *pin)
{
	return format("%s.%s", owner->path, pin->suffix);
}

enum found pin_load(const struct owner *owner, const struct pin *pin,
		    unsigned char key[CITADEL_KEY_SIZE])
{
	AUTO_FREE char *path = pin_path(owner, pin);

	return load_key(path, pin->kind, key);
}

int pin_save(const struct owner *owner, const struct pin *pin,
	     const unsigned char key[CITADEL_KEY_SIZE])
{
	AUTO_FREE char *path = pin_path(owner, pin);

	return save_key(path, pin->kind, key, SAVE_REPLACE);
}

enum found verified_key_load(const struct owner *owner, unsigned char key[CITADEL_KEY_SIZE])
{
	return pin_load(owner, &(struct pin){ "verified", VERIFIED_KIND }, key);
}
