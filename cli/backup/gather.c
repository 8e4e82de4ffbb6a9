// SPDX-License-Identifier: Apache-2.0
/*
 * Tags may conflict, so no one label could hold the whole stream, and this process has none. It
 * looks into no piece, prints nothing that a reader has read, and dumps no core.
 */
#include "cli/backup/gather.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/backup/links.h"
#include "cli/backup/reader.h"
#include "cli/backup/sink.h"
#include "cli/util/text.h"

/* Beyond this many, those that are not at work make way. */
#define KEPT_READERS 64

struct reader {
	struct reader *next;
	struct list secrecy;
	pid_t pid;
	int channel;
	/* Why it could not start, or "". */
	char *refusal;
	unsigned int visits;
};

struct gatherer {
	struct sink sink;
	const struct plan *plan;
	struct stat archive;
	/* The last used comes first. */
	struct reader *readers;
	struct links links;
	struct outcome *outcome;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
	interrupted = number;
}

void outcome_free(struct outcome *outcome)
{
	for (size_t i = 0; i < MAX_CAUSES; i++)
		free(outcome->causes[i].text);
}

static void count_cause(struct outcome *outcome, const char *text, bool unread)
{
	struct cause *cause = outcome->causes, *last = cause + MAX_CAUSES - 1;

	while (cause < last && cause->text && strcmp(cause->text, text) != 0)
		cause++;
	if (!cause->text)
		cause->text = format("%s", cause == last ? "other causes" : text);
	cause->files++;
	cause->unread |= unread;
	outcome->unread += unread;
}

static void end_reader(struct reader **place)
{
	struct reader *reader = *place;

	*place = reader->next;
	close(reader->channel);
	kill(reader->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(reader->pid, NULL, 0));
	list_free(&reader->secrecy);
	free(reader->refusal);
	free(reader);
}

static struct reader *start_reader(const struct gatherer *gatherer, const char *const *secrecy)
{
	struct reader *reader;
	struct message first;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return NULL;
	pid = fork();
	if (pid == 0)
		reader_run(ends[1], secrecy, gatherer->plan, &gatherer->archive);
	cleanup_close(&ends[1]);
	if (pid < 0) {
		cleanup_close(&ends[0]);
		return NULL;
	}
	first = channel_receive(ends[0]);
	reader = must(calloc(1, sizeof(*reader)));
	list_add_all(&reader->secrecy, secrecy);
	reader->pid = pid;
	reader->channel = ends[0];
	reader->refusal = format("%s", first.word == WORD_DONE ? (char *)first.body
							       : "a reader did not start");
	return reader;
}

static struct reader *reader_for(struct gatherer *gatherer, const char *const *secrecy)
{
	struct reader **place = &gatherer->readers, **idle = NULL, *reader;
	size_t count = 0;

	for (; *place && !same_items((*place)->secrecy.items, secrecy); place = &(*place)->next) {
		count++;
		idle = (*place)->visits ? idle : place;
	}
	reader = *place;
	if (reader)
		*place = reader->next;
	else if (count >= KEPT_READERS && idle)
		end_reader(idle);
	if (!reader)
		reader = start_reader(gatherer, secrecy);
	if (reader) {
		reader->next = gatherer->readers;
		gatherer->readers = reader;
	}
	return reader;
}

static int hand_over(struct gatherer *gatherer, int fd, const struct visit *visit, char **cause);

/* Returns 0 if the reader is to go on, 1 if it is done, or -1. */
static int take_message(struct gatherer *gatherer, int channel)
{
	struct message message = channel_receive(channel);
	AUTO_CLOSE int fd = message.fd;
	AUTO_FREE char *answer = NULL;

	if (interrupted)
		return complain("%s", strsignal(interrupted));
	switch (message.word) {
	case WORD_PIECE:
		return sink_write(&gatherer->sink, message.body, message.size);
	case WORD_DONE:
		return 1;
	case WORD_UNREAD:
	case WORD_REMARK:
		count_cause(gatherer->outcome, message.body, message.word == WORD_UNREAD);
		return 0;
	case WORD_LINK:
		answer = links_meet(&gatherer->links, message.body);
		break;
	case WORD_VISIT: {
		AUTO_FREE struct visit *visit =
			memcpy(must(malloc(sizeof(*visit))), message.body, sizeof(*visit));

		if (hand_over(gatherer, fd, visit, &answer) < 0)
			return -1;
		break;
	}
	case WORD_NONE:
		return complain("a reader has ended; if it was refused, 'citadel why' says so");
	}
	return channel_say(channel, WORD_DONE, answer) < 0 ? complain("cannot reach a reader: %m")
							   : 0;
}

/* Has the reader for the file's label visit it. *cause says why none could, or is "". */
static int hand_over(struct gatherer *gatherer, int fd, const struct visit *visit, char **cause)
{
	AUTO_RESULT struct citadel_label *label = NULL;
	struct reader *reader;
	int state = 0;

	if (citadel_label_fd(fd, &label) < 0) {
		*cause = format("%s", citadel_reason());
		return 0;
	}
	reader = reader_for(gatherer, label->secrecy);
	if (!reader)
		return complain("cannot start a reader: %m");
	*cause = format("%s", reader->refusal);
	if (**cause)
		return 0;
	if (channel_send(reader->channel, WORD_VISIT, visit, sizeof(*visit), fd) < 0)
		return complain("cannot reach a reader: %m");
	reader->visits++;
	while (!state)
		state = take_message(gatherer, reader->channel);
	reader->visits--;
	return state < 0 ? -1 : 0;
}

static int gather_roots(struct gatherer *gatherer)
{
	const struct plan *plan = gatherer->plan;
	struct visit visit = { 0 };

	for (; visit.first < plan->count; visit.first += visit.count) {
		const struct root *root = &plan->roots[visit.first];
		/* Even "." would be a look-up in the folder, which may be labelled. */
		AUTO_CLOSE int fd =
			open(*root->base ? root->base : "/proc/self/cwd", O_PATH | O_CLOEXEC);
		AUTO_FREE char *cause = NULL;

		if (fd < 0)
			return complain("%s: %m", root->base);
		visit.count = plan_alike(plan, visit.first, strcspn(root->name, "/"));
		if (hand_over(gatherer, fd, &visit, &cause) < 0)
			return -1;
		if (cause && *cause)
			return complain("%s: %s", root->name, cause);
	}
	return 0;
}

static void prepare_process(void)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGTERM };
	struct rlimit files;

	prctl(PR_SET_DUMPABLE, 0);
	signal(SIGPIPE, SIG_IGN);
	/* So that no half of an archive is left behind. */
	for (size_t i = 0; i < sizeof(endings) / sizeof(*endings); i++)
		sigaction(endings[i], &(struct sigaction){ .sa_handler = interrupt }, NULL);
	/* Each folder on the way down is held open. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

int gather(const struct plan *plan, int file, struct outcome *outcome)
{
	struct gatherer gatherer = { .plan = plan, .outcome = outcome };
	bool made;

	prepare_process();
	if (fstat(file, &gatherer.archive) < 0)
		return complain("cannot write the archive: %m");
	if (sink_open(&gatherer.sink, file) < 0)
		return -1;
	made = gather_roots(&gatherer) == 0 && sink_seal(&gatherer.sink, outcome->unread) == 0;
	while (gatherer.readers)
		end_reader(&gatherer.readers);
	links_free(&gatherer.links);
	outcome->bytes = gatherer.sink.meter.bytes;
	return sink_close(&gatherer.sink) == 0 && made ? 0 : -1;
}
