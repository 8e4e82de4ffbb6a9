// SPDX-License-Identifier: Apache-2.0
#include <grp.h>
#include <pwd.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "cli/compiler/source.h"
#include "cli/compiler/values.h"
#include "cli/keys/keys.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/util/text.h"

/* How far into a large directory service to look for a name to suggest. */
#define MAX_CANDIDATES 100000

struct known {
	char *text;
	Citadel__Who *who;
};

static bool is_group(const Citadel__Who *who)
{
	return who->kind == CITADEL__WHO_KIND__WHO_KIND_GROUP;
}

static const char *kind_word(const Citadel__Who *who)
{
	return is_group(who) ? "group" : "user";
}

static bool look_up(bool group, const char *name, uint32_t *id)
{
	const struct group *found_group = group ? getgrnam(name) : NULL;
	const struct passwd *found_user = group ? NULL : getpwnam(name);

	if (found_group)
		*id = found_group->gr_gid;
	if (found_user)
		*id = found_user->pw_uid;
	return found_group || found_user;
}

static void list_names(bool group, struct list *names)
{
	const struct passwd *user;
	const struct group *entry;

	while (group && names->count < MAX_CANDIDATES && (entry = getgrent()))
		list_add(names, entry->gr_name);
	while (!group && names->count < MAX_CANDIDATES && (user = getpwent()))
		list_add(names, user->pw_name);
	endgrent();
	endpwent();
}

static bool unknown_name(const Citadel__Who *who, const char *name, struct problem *problem)
{
	struct text_nearest nearest = { .word = name };
	AUTO_LIST struct list names = { 0 };
	AUTO_FREE char *hint = NULL;

	list_names(is_group(who), &names);
	for (size_t i = 0; i < names.count; i++)
		text_nearest_offer(&nearest, names.items[i]);
	hint = hint_text(nearest.best);
	return FAIL(problem, INVALID, "unknown %s '%.200s'%s", kind_word(who), name,
		    *hint ? hint : "; one that this machine lacks can be given by number");
}

static bool wrong_form(const char *text, const char *word, const char *name,
		       struct problem *problem)
{
	struct text_nearest nearest = { .word = word };
	AUTO_FREE char *right = NULL;
	AUTO_FREE char *hint = NULL;
	uint32_t id;

	text_nearest_offer(&nearest, name ? "user" : "anyone");
	if (name)
		text_nearest_offer(&nearest, "group");
	if (!name && look_up(false, word, &id))
		right = format("user:%s", word);
	else if (nearest.best && (!name || *name))
		right = format("%s%s%s", nearest.best, name ? ":" : "", name ? name : "");
	hint = hint_text(right);
	return FAIL(problem, INVALID,
		    "who must be anyone, user:NAME, group:NAME or key:HEX, not '%.200s'%s", text,
		    hint);
}

static bool read_key(const char *hex, Citadel__Who *who, struct arena *arena,
		     struct problem *problem)
{
	who->kind = CITADEL__WHO_KIND__WHO_KIND_KEY;
	who->key = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, arena_alloc(arena, CITADEL_KEY_SIZE) };
	if (!arena_succeeded(arena, problem))
		return false;
	if (!key_from_hex(who->key.data, hex, strlen(hex)) ||
	    !crypto_core_ed25519_is_valid_point(who->key.data))
		return FAIL(
			problem, INVALID,
			"key: takes the 64 hex digits that 'citadel token --public-key' prints, not '%.200s'",
			hex);
	return true;
}

static bool resolve(const char *text, Citadel__Who *who, struct arena *arena,
		    struct problem *problem)
{
	AUTO_FREE char *word = format("%.*s", (int)strcspn(text, ": \t"), text);
	const char *rest = text + strlen(word), *name;

	rest += strspn(rest, " \t");
	name = *rest == ':' ? rest + 1 : NULL;
	while (name && space_length(name))
		name += space_length(name);
	if (!*rest && strcasecmp(word, "anyone") == 0) {
		who->kind = CITADEL__WHO_KIND__WHO_KIND_ANYONE;
		return true;
	}
	if (name && strcasecmp(word, "key") == 0)
		return read_key(name, who, arena, problem);
	if (name && *name && strcasecmp(word, "user") == 0)
		who->kind = CITADEL__WHO_KIND__WHO_KIND_USER;
	else if (name && *name && strcasecmp(word, "group") == 0)
		who->kind = CITADEL__WHO_KIND__WHO_KIND_GROUP;
	else
		return wrong_form(text, word, name, problem);
	if (text_to_number(name, UINT32_MAX, &who->id))
		return true;
	who->name = arena_text(arena, name);
	return look_up(is_group(who), name, &who->id) || unknown_name(who, name, problem);
}

static int compare_entries(const void *a, const void *b)
{
	return strcmp(((const struct known *)a)->text, ((const struct known *)b)->text);
}

Citadel__Who *who_parse(struct who_cache *cache, const char *text, struct problem *problem)
{
	struct known key = { .text = (char *)text }, *entry;
	struct known **found = tfind(&key, &cache->tree, compare_entries);

	if (found)
		return (*found)->who;
	key.text = arena_text(cache->arena, text);
	key.who = arena_message(cache->arena, &citadel__who__descriptor);
	if (!arena_succeeded(cache->arena, problem) ||
	    !resolve(text, key.who, cache->arena, problem))
		return NULL;
	entry = must(malloc(sizeof(*entry)));
	*entry = key;
	must(tsearch(entry, &cache->tree, compare_entries));
	return key.who;
}

void who_cache_free(struct who_cache *cache)
{
	tdestroy(cache->tree, free);
}

char *who_text(const Citadel__Who *who)
{
	AUTO_FREE char *key = who->key.len == CITADEL_KEY_SIZE ? key_text(who->key.data) : NULL;
	uint32_t id;

	if (key)
		return format("key:%s", key);
	if (who->kind == CITADEL__WHO_KIND__WHO_KIND_ANYONE)
		return format("anyone");
	if (*who->name && look_up(is_group(who), who->name, &id) && id == who->id)
		return format("%s:%s", kind_word(who), who->name);
	return format("%s:%u", kind_word(who), who->id);
}
