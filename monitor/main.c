// SPDX-License-Identifier: Apache-2.0
/* citadel-monitor: its arguments, and the order in which it starts and stops. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "common/util/text.h"
#include "monitor/core/monitor.h"
#include "monitor/host/detect.h"
#include "monitor/host/diagnostics.h"
#include "monitor/lifecycle.h"
#include "monitor/standby.h"

#define DEFAULT_STATE "/var/lib/citadel"
#define DEFAULT_LINK "/dev/citadel-monitor"
/* The manifest cannot name the device itself, or Gramine would not start without a TPM. */
#define GRAMINE_TPM "/host" TPM_DEVICE
#define EXIT_USAGE 2

static const char help[] =
	"Usage: citadel-monitor [OPTION]...\n"
	"Hold Citadel's policy and answer the kernel's questions, until SIGTERM.\n"
	"\n"
	"  --state DIR   keep the store in DIR (default " DEFAULT_STATE ")\n"
	"  --link PATH   reach the kernel at PATH (default " DEFAULT_LINK ")\n"
	"  --link-fd N   reach it on the open descriptor N, one frame to a read or write\n"
	"  --tpm PATH    reach the TPM at PATH (default " TPM_DEVICE ")\n"
	"  --help        show this and exit\n"
	"  --version     show the version and exit\n"
	"\n"
	"Under Gramine it takes no options. It says on standard error when it is ready, or\n"
	"that it is waiting for citadel init or citadel recover.\n"
	"Exit status: 0 when told to stop, 1 on failure, 2 on wrong usage.\n";

struct options {
	const char *state;
	const char *link;
	const char *tpm;
	int link_fd;
};

static _Noreturn void wrong_usage(void)
{
	say("see citadel-monitor --help");
	exit(EXIT_USAGE);
}

static _Noreturn void show(const char *text)
{
	exit(fputs(text, stdout) < 0 || fflush(stdout) != 0);
}

static int parse_descriptor(const char *text)
{
	uint32_t number;

	if (!text_to_number(text, INT_MAX, &number)) {
		say("--link-fd needs a number, not '%s'", text);
		wrong_usage();
	}
	return (int)number;
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "state", required_argument, NULL, 's' },
		{ "link", required_argument, NULL, 'l' },
		{ "link-fd", required_argument, NULL, 'f' },
		{ "tpm", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};
	struct options options = { .state = DEFAULT_STATE, .link_fd = -1 };
	int option;

	while ((option = getopt_long(argc, argv, "", known, NULL)) != -1) {
		if (option == 's')
			options.state = optarg;
		else if (option == 'l')
			options.link = optarg;
		else if (option == 'f')
			options.link_fd = parse_descriptor(optarg);
		else if (option == 't')
			options.tpm = optarg;
		else if (option == 'h')
			show(help);
		else if (option == 'v')
			show("citadel-monitor " CITADEL_VERSION "\n");
		else
			wrong_usage();
	}
	if (optind < argc)
		say("unexpected argument '%s'", argv[optind]);
	else if (options.link && options.link_fd >= 0)
		say("give either --link or --link-fd");
	else if (!options.state || !*options.state)
		say("--state needs a folder");
	else
		return options;
	wrong_usage();
}

static int open_link(const struct options *options)
{
	const char *path = options->link ? options->link : DEFAULT_LINK;
	int fd = options->link_fd >= 0 ? options->link_fd : open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		DIE("cannot open %s: %s%s", path, strerror(errno),
		    errno == ENOENT ? "; is Citadel among this kernel's security modules?" : "");
	return fd;
}

static void prepare_process(void)
{
	/* No core file may hold the keys. Gramine has no prctl(), and an enclave needs none. */
	(void)prctl(PR_SET_DUMPABLE, 0);
	/* Both are better met as errors from write(). */
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	/* A heap for each thread would take 64 MiB of the enclave, and trimming one opens a file.
	 */
	(void)mallopt(M_ARENA_MAX, 1);
	tss_silence();
	if (sodium_init() < 0 || sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0) != SQLITE_OK)
		DIE("cannot start libsodium or SQLite");
}

/* Until the kernel has said ACCEPTED the store may be another monitor's, and is only read. */
static void run(struct monitor *monitor, const char *path, bool pinned)
{
	struct problem problem;
	Citadel__Stage stage;

	if (!folder_open(&monitor->folder, path, monitor->host, !pinned, &stage, &problem))
		DIE("%s", problem.cause);
	if (stage != CITADEL__STAGE__STAGE_RUNNING &&
	    !standby(&monitor->folder, stage, problem.cause))
		return;
	monitor->keys = vault_public_keys();
	if (!link_connect(&monitor->link, monitor->keys.link))
		return;
	standby_remove_mailbox(&monitor->folder);
	monitor_run(monitor, stage == CITADEL__STAGE__STAGE_LOCKED);
}

int main(int argc, char **argv)
{
	static struct monitor monitor;
	struct options options = parse_options(argc, argv);
	bool pinned;

	prepare_process();
	vault_open();
	monitor.host = host_detect();
	monitor.binding.device =
		monitor.host == CITADEL__HOST__HOST_NATIVE ? TPM_DEVICE : GRAMINE_TPM;
	if (options.tpm)
		monitor.binding.device = options.tpm;
	link_open(&monitor.link, open_link(&options));
	if (link_greet(&monitor.link, &pinned)) {
		run(&monitor, options.state, pinned);
		folder_close(&monitor.folder);
	}
	vault_close();
	sodium_memzero(&monitor, sizeof(monitor));
	return EXIT_SUCCESS;
}
