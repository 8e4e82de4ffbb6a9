// SPDX-License-Identifier: Apache-2.0
#include "tests/fuzz/site.h"

#include <stdarg.h>
#include <sys/stat.h>

#include "monitor/host/diagnostics.h"
#include "monitor/store/paths.h"
#include "monitor/store/space.h"

#define NATIVE CITADEL__HOST__HOST_NATIVE

__typeof__(say) __wrap_say;
__typeof__(exit_failing) __wrap_exit_failing;
__typeof__(fsync) __wrap_fsync;
__typeof__(fallocate) __wrap_fallocate;
__typeof__(space_reserve) __wrap_space_reserve;

char site_path[256];
struct keys site_keys = { .format = KEYS_FORMAT };
__thread char site_said[1024];
void (*site_on_exit)(void);

__attribute__((format(printf, 1, 2))) void __wrap_say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(site_said, sizeof(site_said), format, arguments);
	va_end(arguments);
}

void __wrap_exit_failing(void)
{
	if (site_on_exit)
		site_on_exit();
	check_failed("the monitor exited", 0, site_said);
}

int __wrap_fsync(int fd)
{
	(void)fd;
	return 0;
}

/* Megabytes of padding would slow each input down, and most edits would fall into them. */
int __wrap_fallocate(int fd, int mode, off_t offset, off_t size)
{
	(void)fd, (void)mode, (void)offset, (void)size;
	return 0;
}

bool __wrap_space_reserve(int fd, off_t size)
{
	(void)fd, (void)size;
	return true;
}

static const char *name_of(int file)
{
	if (file < FILE_COUNT)
		return folder_file_name(file);
	return file == SITE_KEY ? "key" : LOG_FILE;
}

struct image site_save(void)
{
	struct image image = { 0 };

	for (int file = 0; file < SITE_FILES; file++) {
		SCOPED_FD fd = open_in(site_path, name_of(file), O_RDONLY);
		struct stat status;

		if (fd < 0)
			continue;
		CHECK(fstat(fd, &status) == 0);
		image.files[file] = copy_of(NULL, (size_t)status.st_size);
		CHECK(pread(fd, image.files[file].data, image.files[file].len, 0) ==
		      status.st_size);
	}
	return image;
}

void site_restore(const struct image *image)
{
	for (int file = 0; file < SITE_FILES; file++) {
		SCOPED_FD fd = -1;

		unlink(path_join(site_path, name_of(file)).text);
		if (!image->files[file].data)
			continue;
		fd = open_in(site_path, name_of(file), O_WRONLY | O_CREAT | O_EXCL);
		CHECK(fd >= 0 && write_at(fd, 0, image->files[file].data, image->files[file].len));
	}
}

static void remove_site(void)
{
	site_restore(&(struct image){ 0 });
	rmdir(site_path);
}

void site_make(void)
{
	const char *parent = getenv("TMPDIR");
	struct problem problem;
	struct folder folder;
	Citadel__Stage stage;

	snprintf(site_path, sizeof(site_path), "%s/citadel-fuzz-XXXXXX", parent ? parent : "/tmp");
	CHECK(mkdtemp(site_path) && atexit(remove_site) == 0);
	vault_open();
	randombytes_buf(site_keys.data_key, KEY_SIZE);
	memcpy(site_keys.owner_key, owner.public_key, KEY_SIZE);
	CHECK(folder_open(&folder, site_path, NATIVE, true, &stage, &problem));
	CHECK(folder_accept_keys(&folder, stage, &site_keys, &problem));
	folder_close(&folder);
}

void site_open(struct monitor *monitor)
{
	struct problem problem;
	Citadel__Stage stage;

	CHECK(folder_open(&monitor->folder, site_path, NATIVE, false, &stage, &problem));
	CHECK(store_open(&monitor->store, &monitor->folder, state_create_tables, NULL, &problem));
	monitor->sql = (struct sql){ .db = monitor->store.db };
	monitor->policy = policy_open(monitor->store.db, randombytes_buf, &problem);
	CHECK(monitor->policy && state_load_policy(&monitor->sql, monitor->policy, &problem));
}

static void commit(struct monitor *monitor)
{
	struct problem problem;

	CHECK(sql_succeeded(&monitor->sql, &problem) && store_commit(&monitor->store, &problem));
}

void site_apply_rows(struct monitor *monitor, const Citadel__Policy *rows)
{
	bytes_t file = enclose(&envelope_bundle, pack(rows), &owner);
	struct identity *identities;
	struct policy_files files;
	struct problem problem;
	struct bundle bundle;

	CHECK(bundle_open(&bundle, file, owner.public_key, &problem));
	number_files(bundle.rows, &files);
	identities = arena_alloc(scratch, files.count * sizeof(*identities));
	CHECK(identities);
	for (size_t i = 0; i < files.count; i++)
		identities[i] = (struct identity){ i + 1, TEXT("handle"), BYTES(bundle.hash) };
	state_set_owner(&monitor->sql, owner.public_key, 0);
	state_set_bundle(&monitor->sql, file, &bundle, &files, identities);
	CHECK(policy_load(monitor->policy, bundle.rows, &files, &problem));
	commit(monitor);
	policy_files_free(&files);
	bundle_close(&bundle);
}

void site_apply(struct monitor *monitor, uint64_t serial)
{
	struct public_keys keys = vault_public_keys();

	site_apply_rows(monitor, sample_policy(BYTES(keys.link), serial));
}

bytes_t site_label(struct monitor *monitor, char *secrecy, char *integrity)
{
	const Citadel__Label *names =
		MESSAGE(Label, label, .n_secrecy = !!secrecy, .secrecy = &secrecy,
			.n_integrity = !!integrity, .integrity = &integrity);
	struct policy_label_id id;
	struct problem problem;

	CHECK(policy_name_label(monitor->policy, names, &id, &problem));
	commit(monitor);
	return copy_of(id.bytes, id.size);
}

void site_close(struct monitor *monitor)
{
	policy_close(monitor->policy);
	sql_finalize(&monitor->sql);
	store_close(&monitor->store);
	folder_close(&monitor->folder);
}
