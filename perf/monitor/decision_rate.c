// SPDX-License-Identifier: Apache-2.0
/*
 * decision-rate: how many questions the monitor answers in a second, on the host.
 *
 * The main thread is the monitor's deciding thread. It reads each frame from a socket, opens,
 * decodes, decides, logs, encodes, seals and writes, while a second thread stands in for the
 * kernel. The same questions are also put to the policy module alone. Every answer is checked, and
 * the log is read back to see that it has every release.
 *
 * The cores may be shared, so both rates are per second of the deciding thread's CPU time, in user
 * space and in the kernel, not of the wall clock. The log's thread is not counted and skips its
 * fsync(), and the stand-in waits for it rather than let it drop anything.
 */
#include <signal.h>
#include <sys/socket.h>
#include <time.h>

#include "common/util/text.h"
#include "monitor/host/clock.h"
#include "monitor/lifecycle.h"
#include "monitor/store/paths.h"
#include "perf/monitor/kernel.h"
#include "tests/fuzz/site.h"

/* The releases among these fit in the log's ring. */
#define MAX_QUESTIONS 500000
/* Blocks. With much more, one user's share of the log's queue could be full. */
#define MAX_BACKLOG 24

static const char usage[] =
	"Usage: decision-rate ROWS [PER_FRAME [QUESTIONS]]\n"
	"Ask a monitor that has ROWS rows (40 to 500000) QUESTIONS questions (320000, at most\n"
	"500000), PER_FRAME at a time (32, at most 256), and print its rate as JSON.\n";

static uint32_t rows, per_frame = 32, questions = 320000;
static struct monitor monitor;
static struct kernel kernel;
static struct trial trials[KERNEL_MAX_QUESTIONS];
static pthread_t deciding_thread;

/* What the stand-in found. */
static double served_seconds;
static uint64_t entries_due;

static double deciding_seconds(void)
{
	struct timespec time;
	clockid_t clock;

	CHECK(pthread_getcpuclockid(deciding_thread, &clock) == 0);
	CHECK(clock_gettime(clock, &time) == 0);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Fills @trials with at most @most, from number @first on, and returns how many. */
static uint32_t draw_trials(uint32_t first, uint32_t most)
{
	uint32_t count = questions - first < most ? questions - first : most;

	for (uint32_t i = 0; i < count; i++)
		workload_draw(first + i, &trials[i]);
	return count;
}

static double time_policy(void)
{
	uint64_t now = clock_ms() / 1000;
	double seconds = 0;

	for (uint32_t first = 0; first < questions; first += KERNEL_MAX_QUESTIONS) {
		uint32_t count = draw_trials(first, KERNEL_MAX_QUESTIONS);
		double start = deciding_seconds();

		for (uint32_t i = 0; i < count; i++) {
			struct policy_answer answer =
				policy_decide(monitor.policy, &trials[i].question, now);

			workload_check(&trials[i], answer.verdict,
				       (bytes_t){ answer.label.size, answer.label.bytes });
		}
		seconds += deciding_seconds() - start;
	}
	return seconds;
}

static void *stand_in(void *unused)
{
	double start;

	kernel_connect(&kernel, monitor.keys.link);
	kernel_renew(&kernel);
	start = deciding_seconds();
	for (uint32_t first = 0; first < questions; first += per_frame) {
		uint32_t count = draw_trials(first, per_frame);

		while (writer_backlog(&monitor.audit.writer) > MAX_BACKLOG)
			usleep(1000);
		kernel_ask(&kernel, trials, count);
		for (uint32_t i = 0; i < count; i++)
			entries_due += trials[i].logged;
	}
	kernel_renew(&kernel);
	served_seconds = deciding_seconds() - start;
	CHECK(pthread_kill(deciding_thread, SIGINT) == 0);
	return unused;
}

/* As monitor/main.c. */
static void serve(void)
{
	struct problem problem;
	Citadel__Stage stage;
	pthread_t thread;
	int ends[2];
	bool pinned;

	CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	memset(&monitor, 0, sizeof(monitor));
	monitor.host = CITADEL__HOST__HOST_NATIVE;
	monitor.keys = vault_public_keys();
	kernel.fd = ends[1];
	link_open(&monitor.link, ends[0]);
	CHECK(folder_open(&monitor.folder, site_path, monitor.host, false, &stage, &problem));
	CHECK(pthread_create(&thread, NULL, stand_in, NULL) == 0);
	CHECK(link_greet(&monitor.link, &pinned) && link_connect(&monitor.link, monitor.keys.link));
	monitor_run(&monitor, false);
	/* Else the signal came from outside. */
	CHECK(served_seconds > 0 && pthread_join(thread, NULL) == 0);
	folder_close(&monitor.folder);
}

static uint64_t exceptions_in(const struct block *block)
{
	SCOPED_ARENA arena = { .budget = BATCH_BUDGET };
	const Citadel__LogEntries *list = block_open(block, owner.secret_key, &arena);
	uint64_t count = 0;

	CHECK(list);
	for (size_t i = 0; i < list->n_entries; i++) {
		const Citadel__LogEvent *event = arena_unpack(
			&arena, &citadel__log_event__descriptor, list->entries[i]->event);

		CHECK(event);
		if (event->kind == CITADEL__LOG_KIND__LOG_KIND_RELEASE ||
		    event->kind == CITADEL__LOG_KIND__LOG_KIND_ENDORSEMENT)
			count += list->entries[i]->count;
	}
	return count;
}

static void check_log(void)
{
	SCOPED_FD fd = open_in(site_path, LOG_FILE, O_RDONLY);
	uint64_t entries_logged = 0;
	struct block block;

	CHECK(fd >= 0);
	while (read(fd, &block, sizeof(block)) == sizeof(block))
		entries_logged += exceptions_in(&block);
	CHECK(entries_logged == entries_due);
}

static bool parse_arguments(int argc, char **argv)
{
	return argc >= 2 && argc <= 4 && text_to_number(argv[1], POLICY_MAX_ROWS, &rows) &&
	       (argc < 3 || text_to_number(argv[2], KERNEL_MAX_QUESTIONS, &per_frame)) &&
	       (argc < 4 || text_to_number(argv[3], MAX_QUESTIONS, &questions)) &&
	       rows >= WORKLOAD_MIN_ROWS && per_frame && questions;
}

int main(int argc, char **argv)
{
	double policy_seconds;

	if (!parse_arguments(argc, argv)) {
		(void)fputs(usage, stderr);
		return 2;
	}
	CHECK(sodium_init() >= 0 && sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0) == SQLITE_OK);
	crypto_sign_keypair(owner.public_key, owner.secret_key);
	deciding_thread = pthread_self();
	site_make();
	site_open(&monitor);
	workload_install(&monitor, rows);
	policy_seconds = time_policy();
	site_close(&monitor);
	serve();
	check_log();
	printf("{\"rows\": %u, \"decisions_per_second\": %.0f, \"policy_only_per_second\": %.0f}\n",
	       rows, questions / served_seconds, questions / policy_seconds);
	return fflush(stdout) != 0;
}
