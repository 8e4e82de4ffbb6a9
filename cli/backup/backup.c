// SPDX-License-Identifier: Apache-2.0
/* citadel backup. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/backup/age.h"
#include "cli/backup/gather.h"
#include "cli/backup/store.h"
#include "cli/commands/commands.h"
#include "cli/keys/keys.h"
#include "cli/util/output.h"
#include "cli/util/text.h"

static const struct output_kind output_archive = { "an archive", "age-encryption.org/" };

struct backup {
	struct plan plan;
	struct outcome outcome;
	/* The failure has been complained of. */
	bool said;
};

static void backup_free(struct backup *backup)
{
	plan_free(&backup->plan);
	outcome_free(&backup->outcome);
}

static int write_archive(int fd, const void *content)
{
	struct backup *backup = (struct backup *)content;

	backup->said = gather(&backup->plan, fd, &backup->outcome) < 0;
	return backup->said ? -1 : 0;
}

/* An archive that lacks files must not take the place of one that has them. */
static char *save(struct backup *backup, const char *path)
{
	AUTO_FREE char *target = realpath(path, NULL);
	AUTO_FREE char *incomplete = format("%s.incomplete", target ? target : path);

	if (output_check(&output_archive, path) < 0 ||
	    output_check(&output_archive, incomplete) < 0)
		return NULL;
	if (save_with(incomplete, write_archive, backup, SAVE_REPLACE) < 0 ||
	    (!backup->outcome.unread && rename_file(incomplete, target ? target : path) < 0)) {
		if (!backup->said)
			complain("cannot write %s: %m", path);
		return NULL;
	}
	return format("%s", backup->outcome.unread ? incomplete : path);
}

static void report(const struct arguments *arguments, const struct outcome *outcome,
		   const char *saved)
{
	AUTO_JSON json_t *causes = must(json_array());

	for (const struct cause *cause = outcome->causes;
	     cause < outcome->causes + MAX_CAUSES && cause->text; cause++) {
		complain("%s%" PRIu64 " file%s: %s",
			 cause->unread ? "cannot read " : "warning: ", cause->files,
			 plural(cause->files), cause->text);
		json_array_append_new(
			causes, json_pack("{so sI sb}", "cause", json_of_text(cause->text), "files",
					  (json_int_t)cause->files, "unread", cause->unread));
	}
	if (outcome->unread)
		complain(
			"the archive %s lacks them; 'citadel restore --list' names them to the owner",
			saved);
	if (is_standard_output(saved))
		return;
	if (arguments->json)
		print_json(json_pack("{so sI sb sO}", "archive", json_of_text(saved), "bytes",
				     (json_int_t)outcome->bytes, "complete", !outcome->unread,
				     "notes", causes));
	else if (!outcome->unread)
		say("Backed up %" PRIu64 " bytes to %s.", outcome->bytes, saved);
}

static int make_archive(const struct arguments *arguments)
{
	__attribute__((cleanup(backup_free))) struct backup backup = { 0 };
	AUTO_FREE char *saved = NULL;

	if (plan_make(&backup.plan, arguments->operands) < 0)
		return -1;
	if (!is_standard_output(arguments->output))
		saved = save(&backup, arguments->output);
	else if (isatty(STDOUT_FILENO))
		complain("an archive is not for a terminal; redirect it, or give -o a file");
	else if (write_archive(STDOUT_FILENO, &backup) == 0)
		saved = format("-");
	if (!saved)
		return -1;
	report(arguments, &backup.outcome, saved);
	return backup.outcome.unread ? -1 : 0;
}

static int print_identity(const struct arguments *arguments)
{
	AUTO_OWNER struct owner owner = { 0 };
	AUTO_FREE char *identity = NULL;

	if (owner_require(&owner, arguments->key) < 0)
		return -1;
	identity = age_identity_of(&owner);
	say("# Whoever has this can do all that Citadel's owner can.");
	say("%s", identity);
	return 0;
}

int command_backup(const struct arguments *arguments)
{
	bool has_paths = arguments->operands[0];

	if (has_paths == (arguments->identity || arguments->store))
		return wrong_usage(arguments->command,
				   "backup takes either PATH..., --store or --identity");
	if (arguments->identity)
		return exit_status(print_identity(arguments));
	if (!arguments->output)
		return wrong_usage(arguments->command, "backup needs -o ARCHIVE");
	return exit_status(arguments->store ? backup_store(arguments) : make_archive(arguments));
}
