// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/target.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/backup/unpack.h"
#include "cli/files/progress.h"
#include "cli/util/child.h"
#include "cli/util/text.h"
#include "common/rows/syntax.h"

#define OPEN_FOLDER (O_PATH | O_DIRECTORY | O_CLOEXEC)

void target_free(struct target *target)
{
	cleanup_close(&target->fd);
	tags_clear(&target->floor);
	free(target->unfinished);
}

/* For any exit status but 0. */
static int explain(const struct target *target, int status)
{
	switch (status) {
	case UNPACK_NO_LABEL:
		return complain("%s has a tag that the order does not cover", target->path);
	case UNPACK_NOT_EMPTY:
		return complain(
			"%s is not empty, and a restore replaces nothing; name a new folder, or put one tree back in place with --only",
			target->path);
	case UNPACK_OTHER_ARCHIVE:
		return complain("the archive changed while it was read, so nothing was restored");
	case UNPACK_INEXACT:
		return complain(
			"the files in %s have their content and labels, but some ACLs, xattrs, owners or times could not be set",
			target->path);
	default:
		if (status > 0 && status < UNPACK_NO_LABEL)
			return complain("cannot restore into %s: %s; nothing was restored",
					target->path, strerror(status));
		return complain(
			"the restore was cut off, and nobody can look into %s until you run it again",
			target->path);
	}
}

int target_look(struct target *target, const char *path)
{
	AUTO_RESULT struct citadel_label *label = NULL;
	int status;

	*target = (struct target){ .path = path, .fd = open(path, OPEN_FOLDER) };
	if (target->fd < 0 && errno == EACCES)
		return complain(
			"%s: %m; it may have a label, but may not be inside a labelled folder",
			path);
	if (target->fd < 0)
		return errno == ENOENT ? 0 : complain("%s: %m", path);
	if (citadel_label_fd(target->fd, &label) < 0)
		return complain("%s: %s", path, citadel_reason());
	if (label->integrity[0])
		return complain("%s has an integrity tag; name a new folder", path);
	for (const char *const *tag = label->secrecy; *tag; tag++)
		if (policy_is_staging(*tag))
			replace(&target->unfinished, format("%s", *tag));
		else
			list_add(&target->floor.secrecy, *tag);
	status = label->secrecy[0] ? 0 : folder_check_empty(target->fd);
	return status ? explain(target, status) : 0;
}

/* The child could not tell how far it has come, so the archive goes through here. */
static void feed(int file, int pipe)
{
	static char chunk[128 << 10];
	struct meter meter = { .what = "restored" };
	ssize_t got;

	while ((got = pread(file, chunk, sizeof(chunk), (off_t)meter.bytes)) > 0 &&
	       write_all(pipe, chunk, (size_t)got) == 0)
		meter_add(&meter, (size_t)got);
	meter_end(&meter);
}

/* Returns the child's exit status, or -1. */
static int run_unpacker(struct unpacking *job, int file)
{
	int ends[2], status = -1;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	job->archive = ends[0];
	signal(SIGPIPE, SIG_IGN);
	child = fork();
	if (child == 0) {
		close(ends[1]);
		_exit(unpack(job));
	}
	close(ends[0]);
	if (child > 0)
		feed(file, ends[1]);
	close(ends[1]);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || !WIFEXITED(status))
		return -1;
	return WEXITSTATUS(status);
}

static int stage_and_unpack(const struct target *target, const struct session *session,
			    const struct scan *scan)
{
	struct unpacking job = { .session = session,
				 .floor = &target->floor,
				 .folder = target->fd,
				 .again = target->unfinished,
				 .only = scan->only,
				 .digest = scan->digest };
	/* The restore's tag would shut everyone out of a folder that is in use. */
	int status = job.again ? 0 : in_child(unpack_check_empty, &job);

	if (status)
		return explain(target, status < 0 || status > KILLED_BY ? EIO : status);
	if (step_stage(session, target->fd) < 0)
		return complain("%s: %s", target->path, citadel_reason());
	status = run_unpacker(&job, scan->file);
	return status ? explain(target, status) : 0;
}

int target_fill(struct target *target, const struct session *session, const struct scan *scan)
{
	bool is_new = target->fd < 0;

	if (target->unfinished && strcmp(target->unfinished, session->tag) != 0)
		return complain(
			"a restore into %s was cut off; it can be finished only with the same archive and --only",
			target->path);
	if (is_new && (mkdir(target->path, 0777) < 0 ||
		       (target->fd = open(target->path, OPEN_FOLDER | O_NOFOLLOW)) < 0))
		return complain("cannot make %s: %m", target->path);
	if (stage_and_unpack(target, session, scan) == 0)
		return 0;
	/* This fails if anything was restored. */
	if (is_new)
		rmdir(target->path);
	return -1;
}
