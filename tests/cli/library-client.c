// SPDX-License-Identifier: Apache-2.0
/* Calls libcitadel-ifc in ways that the CLI does not. Prints "CALL ERRNO REASON" for each call. */
#include <citadel/citadel.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4
#define ROUNDS 25

static void show(const char *call, int outcome)
{
	printf("%s %s %s\n", call, outcome ? strerrorname_np(errno) : "OK",
	       outcome ? citadel_reason() : "");
}

static void every_call(void)
{
	const struct citadel_change change = { .size = sizeof(change) };
	const unsigned char key[CITADEL_KEY_SIZE] = { 0 };
	struct citadel_monitor_status *monitor;
	struct citadel_kernel_status *kernel;
	struct citadel_labelling *labelling;
	struct citadel_label *label;
	struct citadel_bytes *bundle;
	struct citadel_evidence *evidence;
	struct citadel_log_end *end;
	struct citadel_why *why;

	show("label_self", citadel_label_self(&label));
	show("label_fd", citadel_label_fd(STDIN_FILENO, &label));
	show("change_self", citadel_change_self(&change, 0, &label));
	show("change_fd", citadel_change_fd(STDIN_FILENO, &change, 0, &labelling));
	show("kernel_status", citadel_kernel_status(&kernel));
	show("monitor_status", citadel_monitor_status(&monitor));
	show("attest", citadel_attest(key, &evidence));
	show("order", citadel_order("x", 1));
	show("repair_fd", citadel_repair_fd(STDIN_FILENO, "x", 1, 0, &labelling));
	show("log_end", citadel_log_end(key, sizeof(key), &end));
	show("policy_apply", citadel_policy_apply("x", 1, &labelling));
	show("policy_get", citadel_policy_get(&bundle));
	show("why", citadel_why(0, &why));
	if (label || labelling || kernel || monitor || bundle || why || evidence || end)
		errx(1, "a failed call left a result");
}

static void misuse(void)
{
	static char long_name[40000];
	const char *tags[] = { memset(long_name, 'x', sizeof(long_name) - 1), NULL };
	struct citadel_change unsized = { 0 }, large = { .size = sizeof(large), .add = tags };
	struct {
		struct citadel_change change;
		const void *new_member;
	} later = { .change.size = sizeof(later) };
	struct citadel_log_end *end;
	struct citadel_label *label;

	show("unsized", citadel_change_self(&unsized, 0, NULL));
	show("later_unused", citadel_change_self(&later.change, 0, NULL));
	later.new_member = tags;
	show("later_used", citadel_change_self(&later.change, 0, NULL));
	show("wrong_flag", citadel_change_self(NULL, CITADEL_RECURSIVE, NULL));
	show("uncounted", citadel_change_fd(STDIN_FILENO, &large, CITADEL_RECURSIVE, NULL));
	show("closed_fd", citadel_label_fd(3, &label));
	show("too_large", citadel_change_self(&large, 0, NULL));
	show("long_nonce", citadel_log_end(long_name, CITADEL_KEY_SIZE + 1, &end));
	show("closed_repair", citadel_repair_fd(3, "x", 1, 0, NULL));
}

/* Each caller must get its own reply: here, the refusal that names a tag only it asked for. */
static void *ask_for_own_tag(void *unused)
{
	char name[32];
	const char *tags[] = { name, NULL };
	const struct citadel_change change = { .size = sizeof(change), .add = tags };

	for (int round = 0; round < ROUNDS; round++) {
		snprintf(name, sizeof(name), "tag-%d-%d-", gettid(), round);
		if (citadel_change_self(&change, 0, NULL) == 0 || !strstr(citadel_reason(), name))
			errx(1, "asked for %s and was told: %s", name, citadel_reason());
	}
	return unused;
}

static void threads_and_forks(void)
{
	pthread_t threads[THREADS];
	int status, finished = 0;

	for (int i = 0; i < THREADS; i++) {
		if (pthread_create(&threads[i], NULL, ask_for_own_tag, NULL) != 0)
			errx(1, "cannot start a thread");
		if (fork() == 0)
			_exit(ask_for_own_tag(NULL) != NULL);
	}
	for (int i = 0; i < THREADS; i++)
		finished += (pthread_join(threads[i], NULL) == 0) + (wait(&status) > 0 && !status);
	printf("%d finished\n", finished);
}

/* Takes on the tag and drops it again, first with a shared mapping of the file and then without. */
static void change_around_mapping(const char *tag, const char *path)
{
	const char *tags[] = { tag, NULL };
	const struct citadel_change add = { .size = sizeof(add), .secrecy = tags };
	const struct citadel_change drop = { .size = sizeof(drop), .remove = tags };
	void *page = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
	struct citadel_label *with, *without;

	if (page == MAP_FAILED)
		err(1, "%s", path);
	show("mapped", citadel_change_self(&add, 0, NULL));
	munmap(page, 1);
	if (citadel_change_self(&add, 0, &with) < 0 || citadel_change_self(&drop, 0, &without) < 0)
		errx(1, "%s", citadel_reason());
	printf("with %s\nwithout %s\n", with->secrecy[0], without->secrecy[0] ? "tags" : "none");
	citadel_free(with);
	citadel_free(without);
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "every-call") == 0)
		every_call();
	else if (argc == 2 && strcmp(argv[1], "misuse") == 0)
		misuse();
	else if (argc == 2 && strcmp(argv[1], "threads") == 0)
		threads_and_forks();
	else if (argc == 4 && strcmp(argv[1], "mapping") == 0)
		change_around_mapping(argv[2], argv[3]);
	else
		errx(2, "usage: library-client every-call | misuse | threads | mapping TAG FILE");
	return 0;
}
