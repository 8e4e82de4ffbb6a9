// SPDX-License-Identifier: Apache-2.0
/* Calls libcitadel-ifc in ways that the CLI does not. Prints "CALL ERRNO REASON" for each call. */
#include <citadel/citadel.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS 4
#define ROUNDS 25
/* More than two requests take. */
#define FLOWS 600
#define FIRST_PORT 3000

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
	const struct citadel_flow flow = { CITADEL_FLOW_ACCEPT, CITADEL_WRITE, .port = FIRST_PORT };
	enum citadel_verdict verdict;
	struct citadel_tags *tags;
	struct citadel_tag *tag;
	uint64_t number;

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
	show("label_path", citadel_label_path("/", 0, &label));
	show("publish", citadel_publish(STDIN_FILENO, AT_FDCWD, "copy", NULL, NULL));
	show("tag_create", citadel_tag_create("job/*", &tag));
	show("tag_list", citadel_tag_list(&tags));
	show("delegate", citadel_delegate(STDIN_FILENO, "tag", CITADEL_ADD, &number));
	show("take_back", citadel_take_back(1));
	show("give_up", citadel_give_up(CITADEL_FREEZE));
	show("token_present", citadel_token_present("x"));
	show("reserve", citadel_reserve(&flow, 1, &verdict));
	show("would_allow", citadel_would_allow(&flow, &verdict));
	if (label || labelling || kernel || monitor || bundle || why || evidence || end || tag ||
	    tags)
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
	struct citadel_flow flow = { CITADEL_FLOW_CONNECT, CITADEL_WRITE, .fd = 3 };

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
	show("no_privilege", citadel_delegate(STDIN_FILENO, "draft", CITADEL_CREATE + 1, NULL));
	show("no_pidfd", citadel_delegate(STDIN_FILENO, "draft", CITADEL_ADD, NULL));
	show("never_given", citadel_take_back(1));
	show("give_up_nothing", citadel_give_up(0));
	show("no_token", citadel_token_present("?"));
	show("no_flows", citadel_reserve(NULL, 0, NULL));
	show("no_address", citadel_reserve(&flow, 1, NULL));
	flow.kind = CITADEL_FLOW_FD;
	show("closed_flow", citadel_reserve(&flow, 1, NULL));
	show("closed_publish", citadel_publish(3, AT_FDCWD, "copy", NULL, NULL));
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

static void must(int outcome)
{
	if (outcome < 0)
		errx(1, "%s", citadel_reason());
}

/* Goes through the life of a tag of its own in the family "job". Returns its argument. */
static void *use_own_tag(void *monitor_key)
{
	const struct citadel_flow flow = { CITADEL_FLOW_ACCEPT, CITADEL_WRITE, .port = FIRST_PORT };
	const unsigned char seed[CITADEL_KEY_SIZE] = { 0 };
	int self = pidfd_open(getpid(), 0);
	struct citadel_token *token;
	enum citadel_verdict verdict;
	struct citadel_tags *tags;
	struct citadel_tag *tag;
	uint64_t number;
	int listed = 0;
	char name[32];

	snprintf(name, sizeof(name), "job/%d", gettid());
	must(citadel_tag_create(name, &tag));
	must(citadel_tag_list(&tags));
	for (const struct citadel_tag *const *next = tags->tags; *next; next++)
		listed += strcmp((*next)->name, name) == 0;
	must(citadel_token_sign(seed, monitor_key, name, (uint64_t)time(NULL) + 600, &token));
	must(citadel_token_present(token->text));
	must(citadel_delegate(self, name, CITADEL_REMOVE, &number));
	must(citadel_take_back(number));
	must(citadel_would_allow(&flow, &verdict));
	if (strcmp(tag->name, name) != 0 || listed != 1 || verdict != CITADEL_ALLOWED ||
	    citadel_token_present(token->text) == 0 || errno != EACCES)
		errx(1, "%s got a wrong answer", name);
	printf("delegation %d\n", (int)number);
	fflush(stdout);
	citadel_free(token);
	citadel_free(tags);
	citadel_free(tag);
	close(self);
	return monitor_key;
}

/* The children come first, since the sanitizers' allocator can deadlock in a fork among threads. */
static void tags_side_by_side(void)
{
	struct citadel_kernel_status *kernel;
	pthread_t threads[THREADS];
	int status, finished = 0;
	void *key;

	must(citadel_kernel_status(&kernel));
	key = (void *)kernel->monitor_key;
	use_own_tag(key);
	for (int i = 0; i < THREADS; i++)
		if (fork() == 0)
			_exit(use_own_tag(key) != key);
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, use_own_tag, key) != 0)
			errx(1, "cannot start a thread");
	for (int i = 0; i < THREADS; i++)
		finished += (pthread_join(threads[i], NULL) == 0) + (wait(&status) > 0 && !status);
	printf("%d finished\n", finished);
	citadel_free(kernel);
}

/* Under the tag, prints the ports that it may connect to. Odd ones are tried over IPv6. */
static void reserve_ports(const char *tag)
{
	const char *tags[] = { tag, NULL };
	const struct citadel_change add = { .size = sizeof(add), .secrecy = tags };
	static enum citadel_verdict verdicts[FLOWS];
	static struct citadel_flow flows[FLOWS];
	static struct sockaddr_in6 in6[FLOWS];
	static struct sockaddr_in in[FLOWS];

	for (int i = 0; i < FLOWS; i++) {
		in_port_t port = htons((uint16_t)(FIRST_PORT + i));

		in[i] = (struct sockaddr_in){ AF_INET, port,
					      .sin_addr = { htonl(INADDR_LOOPBACK) } };
		in6[i] = (struct sockaddr_in6){ AF_INET6, port, .sin6_addr = in6addr_loopback };
		flows[i] = (struct citadel_flow){ CITADEL_FLOW_CONNECT, CITADEL_WRITE,
						  .address = i % 2 ? (void *)&in6[i] : &in[i] };
	}
	must(citadel_change_self(&add, CITADEL_KEEP_OUTPUT, NULL));
	must(citadel_reserve(flows, FLOWS, verdicts));
	for (int i = 0; i < FLOWS; i++)
		if (verdicts[i] != CITADEL_REFUSED)
			printf("%d\n", FIRST_PORT + i);
}

static void add_with_token(const char *tag, const char *token)
{
	const char *tags[] = { tag, NULL };
	const struct citadel_change add = { .size = sizeof(add), .add = tags };

	show("without", citadel_change_self(&add, 0, NULL));
	show("present", citadel_token_present(token));
	show("with", citadel_change_self(&add, CITADEL_KEEP_OUTPUT, NULL));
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
	else if (argc == 2 && strcmp(argv[1], "tags") == 0)
		tags_side_by_side();
	else if (argc == 3 && strcmp(argv[1], "reserve") == 0)
		reserve_ports(argv[2]);
	else if (argc == 4 && strcmp(argv[1], "token") == 0)
		add_with_token(argv[2], argv[3]);
	else
		errx(2, "usage: library-client every-call | misuse | threads | mapping TAG FILE | "
			"tags | reserve TAG | token TAG TOKEN");
	return 0;
}
