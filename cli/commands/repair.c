// SPDX-License-Identifier: Apache-2.0
/* citadel repair. An order serves one path, so each path gets its own. */
#include <inttypes.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/files/progress.h"
#include "cli/files/reach.h"
#include "cli/owner/order.h"
#include "cli/util/arguments.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/output.h"
#include "cli/util/text.h"

struct repair {
	const struct arguments *arguments;
	/* One of these is filled in: what --order named, or who signs. */
	struct buffer order;
	struct signer signer;
};

static void repair_free(struct repair *repair)
{
	buffer_free(&repair->order);
	signer_free(&repair->signer);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* A Label has its tags sorted, and each once. */
static size_t lend_sorted(char ***wire, struct list *sorted, const struct list *tags)
{
	for (size_t i = 0; i < tags->count; i++)
		if (!contains(sorted->items, tags->items[i]))
			list_add(sorted, tags->items[i]);
	if (sorted->count)
		qsort(sorted->items, sorted->count, sizeof(char *), compare_names);
	*wire = (char **)sorted->items;
	return sorted->count;
}

static int sign(const struct repair *repair, struct buffer *file)
{
	AUTO_LIST struct list secrecy = { 0 };
	AUTO_LIST struct list integrity = { 0 };
	Citadel__Label label = CITADEL__LABEL__INIT;
	Citadel__Repair content = CITADEL__REPAIR__INIT;
	Citadel__Order order = CITADEL__ORDER__INIT;

	label.n_secrecy = lend_sorted(&label.secrecy, &secrecy, &repair->arguments->secrecy);
	label.n_integrity =
		lend_sorted(&label.integrity, &integrity, &repair->arguments->integrity);
	content.label = &label;
	order.order_case = CITADEL__ORDER__ORDER_REPAIR;
	order.repair = &content;
	return order_sign_next(&order, &repair->signer, file);
}

static int repair_path(const void *context, const char *path, int fd, json_t **json)
{
	const struct repair *repair = context;
	const struct arguments *arguments = repair->arguments;
	unsigned int flags = arguments->recursive ? CITADEL_RECURSIVE : 0;
	AUTO_RESULT struct citadel_labelling *counts = NULL;
	AUTO_BUFFER struct buffer fresh = { 0 };
	const struct buffer *order = arguments->order ? &repair->order : &fresh;
	struct progress progress = { 0 };
	int outcome;

	if (flags)
		warn_of_link(path, fd);
	if (!arguments->order && sign(repair, &fresh) < 0)
		return -1;
	if (flags)
		progress_start(&progress);
	outcome = citadel_repair_fd(fd, order->data, order->size, flags, &counts);
	progress_stop(&progress);
	if (outcome < 0)
		return complain("%s: %s", path, citadel_reason());
	if (arguments->json)
		*json = json_of_labelling(counts);
	else
		say("%s: %" PRIu64 " repaired, %" PRIu64 " unchanged", path, counts->changed,
		    counts->unchanged);
	return check_labelling(path, counts);
}

static int write_order(const struct repair *repair)
{
	const char *path = repair->arguments->output;
	AUTO_BUFFER struct buffer file = { 0 };

	if (sign(repair, &file) < 0 || order_save(path, &file) < 0)
		return -1;
	if (is_standard_output(path))
		return 0;
	if (repair->arguments->json)
		print_json(json_pack("{so}", "order", json_of_text(path)));
	else
		say("The order is signed. On the host, run: citadel repair --order %s PATH", path);
	return 0;
}

static const char *misuse(const struct arguments *arguments)
{
	char *const *paths = arguments->operands;

	if (!arguments->order && !arguments->secrecy.count && !arguments->integrity.count &&
	    !arguments->unlabelled)
		return "repair needs --secrecy TAG, --integrity TAG or --unlabelled";
	if (arguments->output)
		return paths[0] ? "with -o there is no PATH: it is given on the host" : NULL;
	if (!paths[0])
		return "repair needs PATH...";
	return arguments->order && paths[1] ? "an order serves only one PATH" : NULL;
}

int command_repair(const struct arguments *arguments)
{
	__attribute__((cleanup(repair_free))) struct repair repair = { .arguments = arguments };
	const char *problem = misuse(arguments);

	if (problem)
		return wrong_usage(arguments->command, "%s", problem);
	if (!serial_from_option(arguments, &repair.signer.after))
		return EXIT_USAGE;
	if (arguments->order
		    ? order_read(arguments->order, CITADEL__ORDER__ORDER_REPAIR, &repair.order) < 0
		    : order_signer(arguments, &repair.signer) < 0)
		return EXIT_FAILURE;
	if (arguments->output)
		return exit_status(write_order(&repair));
	return reach_each(arguments, !arguments->recursive, repair_path, &repair);
}
