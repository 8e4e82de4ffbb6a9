// SPDX-License-Identifier: Apache-2.0
/*
 * Each file is pinned with O_PATH before anything is asked of it, and is reached again through
 * /proc/self/fd, which is the working folder. So its label, its metadata and its content are
 * those of one inode, whatever is renamed meanwhile.
 */
#include "cli/backup/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/backup/pack.h"
#include "cli/host/request.h"
#include "cli/util/list.h"
#include "cli/util/text.h"

#define MAX_NAMES (1 << 22)

struct label_id {
	uint8_t bytes[LABEL_XATTR_SIZE];
};

struct known_label {
	struct label_id id;
	/* Where that id was met, or 0. A remote file system can show any id, and has no labels. */
	dev_t device;
	/* As TAGS_ATTRIBUTE has them, or NULL if nothing is known. */
	char *tags;
	/* This reader has each of its secrecy tags. */
	bool readable;
};

static struct {
	const char *const *secrecy;
	const struct plan *plan;
	const struct stat *archive;
	/* By the last byte of the id. */
	struct known_label labels[256];
} reader;

static void visit_file(int fd, const struct visit *visit, bool may_pass_on);

/* Zeros for a file that has none. */
static int read_id(const char *path, struct label_id *id)
{
	*id = (struct label_id){ 0 };
	return getxattr(path, LABEL_XATTR, id, sizeof(*id)) >= 0 || errno == ENODATA ||
			       errno == EOPNOTSUPP
		       ? 0
		       : -1;
}

/*
 * Valid until the next call. If it is NULL, *cause says why. With no `device` it is only good for
 * choosing a reader.
 */
static const struct known_label *label_of(int fd, const char *path, dev_t device,
					  const char **cause)
{
	AUTO_RESULT struct citadel_label *label = NULL;
	AUTO_LIST struct list lacking = { 0 };
	AUTO_JSON json_t *json = NULL;
	struct known_label *known;
	struct label_id id, after;

	*cause = "the label is damaged, or cannot be read";
	if (read_id(path, &id) < 0)
		return NULL;
	known = &reader.labels[id.bytes[sizeof(id) - 1]];
	if (known->tags && memcmp(&known->id, &id, sizeof(id)) == 0 &&
	    (!device || device == known->device))
		return known;
	if (citadel_label_fd(fd, &label) < 0) {
		*cause = citadel_reason();
		return NULL;
	}
	if (read_id(path, &after) < 0 || memcmp(&id, &after, sizeof(id)) != 0)
		return NULL;
	json = json_of_label(label);
	list_add_missing(&lacking, label->secrecy, reader.secrecy);
	free(known->tags);
	*known = (struct known_label){ id, device, must(json_dumps(json, JSON_COMPACT)),
				       !lacking.count };
	return known;
}

/* Does what the gatherer asks until that says DONE, and returns the text that came with it. */
static const char *serve(void)
{
	for (;;) {
		struct message message = channel_receive(STDOUT_FILENO);
		AUTO_FREE struct visit *visit = NULL;
		AUTO_CLOSE int fd = message.fd;

		if (message.word == WORD_DONE)
			return message.body;
		if (message.word != WORD_VISIT)
			_exit(EXIT_SUCCESS);
		visit = memcpy(must(malloc(sizeof(*visit))), message.body, sizeof(*visit));
		visit_file(fd, visit, false);
		pack_send(WORD_DONE, NULL, 0, -1);
	}
}

static void pass_on(int fd, const struct visit *visit)
{
	const char *cause;

	pack_send(WORD_VISIT, visit, sizeof(*visit), fd);
	cause = serve();
	if (*cause)
		pack_note(WORD_UNREAD, visit->name, cause);
}

static const char *earlier_name(const struct packed_file *file, const struct label_id *id)
{
	static struct link link;

	if (file->status.st_nlink < 2 || S_ISDIR(file->status.st_mode))
		return "";
	memset(&link, 0, sizeof(link));
	link.key.device = file->status.st_dev;
	link.key.inode = file->status.st_ino;
	link.key.changed = file->status.st_ctim;
	memcpy(link.key.label, id, sizeof(*id));
	link.names = file->status.st_nlink;
	snprintf(link.name, sizeof(link.name), "%s", file->name);
	pack_send(WORD_LINK, &link, sizeof(link), -1);
	return serve();
}

/* Sorted, and each once: a name that came twice could stand for files with two labels. */
static int list_names(int fd, struct list *names)
{
	DIR *folder = fdopendir(dup(fd));
	const struct dirent *next;
	int error;

	if (!folder)
		return -1;
	for (errno = 0; names->count < MAX_NAMES && (next = readdir(folder)); errno = 0)
		if (strcmp(next->d_name, ".") != 0 && strcmp(next->d_name, "..") != 0)
			list_add(names, next->d_name);
	error = names->count < MAX_NAMES ? errno : EOVERFLOW;
	closedir(folder);
	list_sort(names);
	errno = error;
	return error ? -1 : 0;
}

/* `child` has all but its name. Only a name that the user gave is followed, if it is a link. */
static void visit_child(int folder, const char *above, const char *name, int length, bool given,
			struct visit *child)
{
	int start = snprintf(child->name, sizeof(child->name), "%s%s", above, *above ? "/" : "");
	AUTO_CLOSE int fd = -1;

	if (start + length > MAX_NAME) {
		pack_note(WORD_UNREAD, above, "the path is longer than 4,000 bytes");
		return;
	}
	snprintf(child->name + start, sizeof(child->name) - start, "%.*s", length, name);
	fd = openat(folder, child->name + start, O_PATH | O_CLOEXEC | (given ? 0 : O_NOFOLLOW));
	if (fd >= 0)
		visit_file(fd, child, true);
	else if (given || errno != ENOENT)
		pack_note(WORD_UNREAD, child->name, strerror(errno));
}

static void visit_children(int folder, const struct visit *visit, const struct list *names)
{
	AUTO_FREE struct visit *child = must(calloc(1, sizeof(*child)));
	size_t start = strlen(visit->name) + !!*visit->name;

	for (size_t i = 0; i < names->count; i++)
		visit_child(folder, visit->name, names->items[i], (int)strlen(names->items[i]),
			    false, child);
	for (size_t first = visit->first, count; first < visit->first + visit->count;
	     first += count) {
		const char *rest = reader.plan->roots[first].name + start;
		size_t length = strcspn(rest, "/");

		count = plan_alike(reader.plan, first, start + length);
		child->first = first;
		child->count = rest[length] ? count : 0;
		visit_child(folder, visit->name, rest, (int)length, true, child);
	}
}

static int open_to_read(const char *path)
{
	int flags = O_RDONLY | O_CLOEXEC, fd = open(path, flags | O_NOATIME);

	return fd < 0 && errno == EPERM ? open(path, flags) : fd;
}

/* Returns NULL, or why it has no entry. For a folder that is wanted whole, fills in `names`. */
static const char *read_file_at(struct packed_file file, bool whole, struct list *names)
{
	bool opens = S_ISREG(file.status.st_mode) || S_ISDIR(file.status.st_mode);
	AUTO_CLOSE int opened = opens ? open_to_read(file.path) : -1;
	const struct known_label *label;
	const char *cause;

	if (opens && (opened < 0 || fstat(opened, &file.status) < 0))
		return strerror(errno);
	if (S_ISDIR(file.status.st_mode) && whole && list_names(opened, names) < 0)
		return errno == EOVERFLOW ? "too many names in one folder" : strerror(errno);
	/* Only now can a file's label no longer change, and does a folder's cover these names. */
	label = label_of(file.fd, file.path, file.status.st_dev, &cause);
	if (!label)
		return cause;
	file.fd = opens ? opened : file.fd;
	file.tags = label->tags;
	file.earlier = earlier_name(&file, &label->id);
	return pack_file(&file) < 0 ? strerror(errno) : NULL;
}

static void visit_file(int fd, const struct visit *visit, bool may_pass_on)
{
	AUTO_FREE char *path = format("%d", fd);
	struct packed_file file = { .name = visit->name, .fd = fd, .path = path };
	AUTO_LIST struct list names = { 0 };
	const char *cause;
	const struct known_label *label = label_of(fd, path, 0, &cause);

	if (label && !label->readable && may_pass_on) {
		pass_on(fd, visit);
		return;
	}
	if (label)
		cause = fstat(fd, &file.status) < 0 ? strerror(errno) : NULL;
	if (!cause && file.status.st_dev == reader.archive->st_dev &&
	    file.status.st_ino == reader.archive->st_ino)
		return;
	if (!cause && (S_ISSOCK(file.status.st_mode) || S_ISCHR(file.status.st_mode) ||
		       S_ISBLK(file.status.st_mode))) {
		pack_note(WORD_REMARK, visit->name, "left out, as sockets and device nodes are");
		return;
	}
	/* The folder that the given paths start from has no entry. */
	if (!cause && *visit->name)
		cause = read_file_at(file, !visit->count, &names);
	if (cause)
		pack_note(WORD_UNREAD, visit->name, cause);
	else if (names.count || visit->count)
		visit_children(fd, visit, &names);
}

static int take_label(const char *const *secrecy)
{
	Citadel__ReaderCall wanted = CITADEL__READER_CALL__INIT;
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	Citadel__Request request = REQUEST(CHANGE);
	Citadel__Call call = CITADEL__CALL__INIT;

	wanted.secrecy = (char **)secrecy;
	while (secrecy[wanted.n_secrecy])
		wanted.n_secrecy++;
	call.call_case = CITADEL__CALL__CALL_READER;
	call.reader = &wanted;
	request.keep_archive = request.freeze = true;
	return send_request(-1, request, &call, 0, &arena).result ? 0 : -1;
}

void reader_run(int channel, const char *const *secrecy, const struct plan *plan,
		const struct stat *archive)
{
	reader.secrecy = secrecy;
	reader.plan = plan;
	reader.archive = archive;
	if (dup2(channel, STDOUT_FILENO) < 0 || close_range(STDERR_FILENO + 1, ~0U, 0) < 0 ||
	    chdir("/proc/self/fd") < 0) {
		channel_say(STDOUT_FILENO, WORD_DONE, "a reader cannot reach /proc/self/fd");
		_exit(EXIT_FAILURE);
	}
	if (take_label(secrecy) < 0) {
		channel_say(STDOUT_FILENO, WORD_DONE, citadel_reason());
		_exit(EXIT_FAILURE);
	}
	pack_start();
	pack_send(WORD_DONE, NULL, 0, -1);
	serve();
	_exit(EXIT_FAILURE);
}
