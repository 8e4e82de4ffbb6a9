// SPDX-License-Identifier: Apache-2.0
/* Reading and changing labels. */
#include <errno.h>
#include <fcntl.h>

#include "client-lib/internal.h"
#include "client-lib/tools.h"

/* A Call for a change, with the parts that it points to. */
struct change_call {
	Citadel__Call call;
	Citadel__ChangeCall change;
	Citadel__Label exactly;
};

static int take_label(struct citadel_label *label, const Citadel__Result *answer)
{
	if (answer->result_case != CITADEL__RESULT__RESULT_LABEL)
		return fail_reply();
	return result_label(label, label, answer->label);
}

static int describe(Citadel__Action action, int fd, struct citadel_label **out, bool *first)
{
	AUTO_RESULT struct citadel_label *label = result_new(sizeof(*label));
	Citadel__DescribeCall empty = CITADEL__DESCRIBE_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(action, &call);

	call.call_case = CITADEL__CALL__CALL_DESCRIBE;
	call.describe = &empty;
	exchange.request.fd = (uint32_t)fd;
	if (!label || exchange_once(&exchange, label) < 0 || take_label(label, exchange.answer) < 0)
		return -1;
	if (first)
		*first = exchange.reply->first_label;
	*out = TAKE(label);
	return 0;
}

int citadel_label_process(int pidfd, struct citadel_label **label, bool *first)
{
	*label = NULL;
	return describe(CITADEL__ACTION__ACTION_DESCRIBE_PROCESS, pidfd, label, first);
}

int citadel_label_self(struct citadel_label **label)
{
	*label = NULL;
	return describe(CITADEL__ACTION__ACTION_CALL, 0, label, NULL);
}

int citadel_label_fd(int fd, struct citadel_label **label)
{
	*label = NULL;
	if (check_fd(fd) < 0)
		return -1;
	return describe(CITADEL__ACTION__ACTION_DESCRIBE, fd, label, NULL);
}

int citadel_label_path(const char *path, unsigned int flags, struct citadel_label **label)
{
	AUTO_DEVICE struct device device;
	AUTO_CLOSE int fd = -1;

	*label = NULL;
	if (device_open(&device) < 0 || check_flags(flags, CITADEL_NOFOLLOW) < 0)
		return -1;
	fd = open(path, O_PATH | O_CLOEXEC | (flags ? O_NOFOLLOW : 0));
	if (fd < 0)
		return fail(errno, "cannot reach %s: %m", path);
	return describe(CITADEL__ACTION__ACTION_DESCRIBE, fd, label, NULL);
}

/* protobuf-c's lists are not const, but packing only reads them. */
static size_t lend(char ***wire, const char *const *tags)
{
	size_t count = 0;

	while (tags && tags[count])
		count++;
	*wire = (char **)tags;
	return count;
}

/* A caller built against a later header is served only if it uses nothing new. */
static int check_size(const struct citadel_change *change)
{
	if (change->size < sizeof(*change))
		return fail(EINVAL, "the size of the change is not set");
	for (size_t i = sizeof(*change); i < change->size; i++)
		if (((const char *)change)[i])
			return fail(EINVAL, "the change needs a later version of libcitadel-ifc");
	return 0;
}

static int build_change(struct change_call *wire, const struct citadel_change *change)
{
	if (!change)
		return fail(EINVAL, "no change was given");
	if (check_size(change) < 0)
		return -1;
	citadel__call__init(&wire->call);
	citadel__change_call__init(&wire->change);
	citadel__label__init(&wire->exactly);
	wire->call.call_case = CITADEL__CALL__CALL_CHANGE;
	wire->call.change = &wire->change;
	wire->change.n_add = lend(&wire->change.add, change->add);
	wire->change.n_remove = lend(&wire->change.remove, change->remove);
	wire->change.add_exactly = &wire->exactly;
	wire->exactly.n_secrecy = lend(&wire->exactly.secrecy, change->secrecy);
	wire->exactly.n_integrity = lend(&wire->exactly.integrity, change->integrity);
	return 0;
}

int citadel_change_self(const struct citadel_change *change, unsigned int flags,
			struct citadel_label **label)
{
	AUTO_RESULT struct citadel_label *result = result_new(sizeof(*result));
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CHANGE, NULL);
	struct change_call wire;

	if (label)
		*label = NULL;
	if (!result || check_flags(flags, CITADEL_STRIP | CITADEL_FREEZE | CITADEL_KEEP_OUTPUT) < 0)
		return -1;
	if (change || label) {
		if (build_change(&wire, change) < 0)
			return -1;
		exchange.call = &wire.call;
	}
	exchange.request.strip = !!(flags & CITADEL_STRIP);
	exchange.request.freeze = !!(flags & CITADEL_FREEZE);
	exchange.request.keep_output = !!(flags & CITADEL_KEEP_OUTPUT);
	if (exchange_once(&exchange, result) < 0)
		return -1;
	if (!label)
		return 0;
	if (take_label(result, exchange.answer) < 0)
		return -1;
	*label = TAKE(result);
	return 0;
}

int relabel(int fd, const Citadel__Call *call, unsigned int flags,
	    struct citadel_labelling **labelling)
{
	AUTO_RESULT struct citadel_labelling *result = result_new(sizeof(*result));
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_RELABEL, call);

	if (!result || check_flags(flags, CITADEL_RECURSIVE) < 0 || check_fd(fd) < 0)
		return -1;
	if ((flags & CITADEL_RECURSIVE) && !labelling)
		return fail(EINVAL, "a recursive change needs somewhere to count what failed");
	exchange.request.fd = (uint32_t)fd;
	exchange.request.recursive = !!(flags & CITADEL_RECURSIVE);
	if (exchange_once(&exchange, result) < 0)
		return -1;
	copy_labelling(result, exchange.reply);
	if (labelling)
		*labelling = TAKE(result);
	return 0;
}

int citadel_change_fd(int fd, const struct citadel_change *change, unsigned int flags,
		      struct citadel_labelling **labelling)
{
	struct change_call wire;

	if (labelling)
		*labelling = NULL;
	if (build_change(&wire, change) < 0)
		return -1;
	return relabel(fd, &wire.call, flags, labelling);
}
