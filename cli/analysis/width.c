// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/width.h"

#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/analysis/look.h"
#include "cli/analysis/resolvers.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "common/rows/syntax.h"

#define DNS_PORT 53
#define DNS_OVER_TLS_PORT 853
/* The bits of the IPv6 address that an IPv4 one is mapped behind. */
#define IPV4_MAPPING 96

static bool is_world_writable(const char *path, enum scrutiny scrutiny)
{
	static const char *const usual[] = { "/tmp",	  "/var/tmp",  "/dev/shm",
					     "/run/lock", "/var/lock", NULL };
	struct sight sight;

	if (contains(usual, path))
		return true;
	if (scrutiny < SCRUTINY_LOCAL)
		return false;
	look_at(path, &sight, NULL);
	return sight.outcome == SIGHT_FOUND && sight.mode & S_IWOTH;
}

static bool is_home(const char *path, enum scrutiny scrutiny)
{
	const struct passwd *user;
	struct sight sight;
	struct stat folder;

	if (strcmp(path, "/root") == 0 ||
	    (strncmp(path, "/home/", 6) == 0 && !strchr(path + 6, '/')))
		return true;
	if (scrutiny < SCRUTINY_LOCAL)
		return false;
	look_at(path, &sight, NULL);
	user = sight.outcome == SIGHT_FOUND && stat(path, &folder) == 0 ? getpwuid(folder.st_uid)
									: NULL;
	return user && strcmp(user->pw_dir, path) == 0;
}

static void judge_directory(const struct row *row, const char *path, enum scrutiny scrutiny,
			    struct list *warnings)
{
	bool release = row->effect == EFFECT_RELEASE;

	if (!path[1])
		list_addf(warnings, "'%s' covers every file of the root file system", row->target);
	else if (scrutiny == SCRUTINY_GRAVE)
		return;
	else if (is_world_writable(path, scrutiny))
		list_addf(warnings,
			  release ? "%s is open to every user, and what is written there lacks %s"
				  : "every user can write in %s, and so feed what has %s",
			  path, row->tag);
	else if (is_home(path, scrutiny))
		list_addf(
			warnings,
			release ? "%s is a home folder: what is written anywhere in it lacks %s, and "
				  "can change what its user's unlabelled shell runs"
				: "%s is a home folder, so all that its user runs can feed what has %s",
			path, row->tag);
	else if (!strchr(path + 1, '/'))
		list_addf(warnings, "%s is a top-level directory, and the row covers all below it",
			  path);
}

static void judge_dns(const struct row *row, uint16_t port, bool resolver, struct list *warnings)
{
	AUTO_FREE char *what = NULL;

	if (port == DNS_PORT || port == DNS_OVER_TLS_PORT)
		what = format("port %u is DNS", port);
	else if (resolver)
		what = format("'%s' reaches a public DNS resolver", row->target);
	else
		return;
	list_addf(warnings,
		  row->effect == EFFECT_RELEASE
			  ? "%s, which can carry %s to any host on the Internet"
			  : "%s, by which any host can feed what has %s",
		  what, row->tag);
}

static void judge_endpoint(const struct row *row, const struct policy_destination *destination,
			   struct list *warnings)
{
	bool connects = destination->kind == POLICY_DESTINATION_CONNECT;
	bool all = connects &&
		   destination->prefix ==
			   (policy_address_is_ipv4(destination->address) ? IPV4_MAPPING : 0);

	judge_dns(row, destination->port,
		  connects && !all && destination->port == POLICY_HTTPS_PORT &&
			  network_has_resolver(destination->address, destination->prefix),
		  warnings);
	if (all)
		list_addf(warnings, "'%s' covers every address", row->target);
}

static void judge_site(const struct row *row, struct list *warnings)
{
	struct policy_site site;
	struct problem problem;

	if (!policy_parse_site(row->target, &site, &problem))
		return;
	judge_dns(row, site.port, site_is_resolver(&site), warnings);
	if (policy_is_wildcard(site.name))
		list_addf(
			warnings,
			row->effect == EFFECT_RELEASE
				? "'%s' lets the process choose the name, which can itself carry %s"
				: "'%s' lets any host with such a name feed what has %s",
			site.name, row->tag);
}

static void judge_destination(const struct row *row, enum scrutiny scrutiny, struct list *warnings)
{
	bool release = row->effect == EFFECT_RELEASE;
	struct policy_destination destination;
	struct problem problem;

	if (!policy_parse_destination(row->target, &destination, &problem))
		return;
	switch (destination.kind) {
	case POLICY_DESTINATION_ANYWHERE:
		list_addf(
			warnings,
			release ? "'anywhere' lets %s out to every file, process and address"
				: "'anywhere' lets every file, process and address feed what has %s",
			row->tag);
		break;
	case POLICY_DESTINATION_OUTPUT:
		if (scrutiny > SCRUTINY_GRAVE)
			list_addf(warnings,
				  "'output' trusts the user, who can point it at any file, pipe or "
				  "socket");
		break;
	case POLICY_DESTINATION_CONNECT:
	case POLICY_DESTINATION_ACCEPT:
		judge_endpoint(row, &destination, warnings);
		break;
	case POLICY_DESTINATION_DIRECTORY:
		judge_directory(row, destination.text + destination.path_offset, scrutiny,
				warnings);
		break;
	case POLICY_DESTINATION_SITE:
		judge_site(row, warnings);
		break;
	case POLICY_DESTINATION_TERMINAL:
		if (release && scrutiny > SCRUTINY_GRAVE)
			list_addf(
				warnings,
				"whoever holds the other side of a terminal can record what it shows");
		break;
	case POLICY_DESTINATION_PEER:
		if (scrutiny > SCRUTINY_GRAVE)
			list_addf(
				warnings,
				release ? "the owner of that peer is trusted with %s: its policy decides where the data goes from there"
					: "the owner of that peer is trusted with %s: its policy decides what gets the tag there",
				row->tag);
		break;
	case POLICY_DESTINATION_BACKUP:
	case POLICY_DESTINATION_SOCKET:
		break;
	}
}

void judge_width(const struct row *row, bool integrity, enum scrutiny scrutiny,
		 struct list *warnings)
{
	bool anyone = row->who && row->who->kind == CITADEL__WHO_KIND__WHO_KIND_ANYONE;
	bool dangerous = row->effect == (integrity ? EFFECT_ADD : EFFECT_REMOVE);

	if (is_exception(row))
		judge_destination(row, scrutiny, warnings);
	if (row->effect == EFFECT_TRIAL)
		list_addf(warnings, "until the trial ends, nothing protects %s from those it names",
			  row->tag);
	if (dangerous && (anyone || scrutiny > SCRUTINY_GRAVE))
		list_addf(
			warnings,
			integrity
				? "'add' defeats %s: its holder can pass any data off as having it"
				: "'remove' defeats %s: its holder can take the data anywhere",
			row->tag);
	if (anyone && row->effect == EFFECT_REVIEW)
		list_addf(
			warnings,
			"'anyone' makes a reviewer of every user of the machine, service accounts too");
	else if (anyone && row->effect == EFFECT_SIGN)
		list_addf(warnings,
			  "'anyone' lets every user of the machine sign with the key %s%s",
			  row->target, *row->tag ? ", under that tag" : "");
	else if (anyone && !is_backup(row) &&
		 (row->effect == EFFECT_RELEASE || dangerous || scrutiny > SCRUTINY_GRAVE))
		list_addf(warnings, "'anyone' is every user of the machine%s",
			  *row->program ? ", and each picks the program's arguments" : "");
}
