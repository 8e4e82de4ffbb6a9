// SPDX-License-Identifier: Apache-2.0
#include "monitor/store/key.h"

#include <string.h>

#include "monitor/store/paths.h"

#define PLAIN_NAME "key"
#define SGX_NAME "key.sgx"
/* The manifest mounts the state folder here a second time, encrypted under _sgx_mrsigner. */
#define SEALED_MOUNT "/sealed"

static const struct box_context context = { .kind = BOX_KEY };

static bool is_sgx(Citadel__Host host)
{
	return host == CITADEL__HOST__HOST_GRAMINE_SGX;
}

static const char *key_name(Citadel__Host host, enum key_file file)
{
	if (file == KEY_NEXT)
		return is_sgx(host) ? SGX_NAME ".next" : PLAIN_NAME ".next";
	return is_sgx(host) ? SGX_NAME : PLAIN_NAME;
}

static struct path key_path(const char *folder, Citadel__Host host, enum key_file file)
{
	return path_join(is_sgx(host) ? SEALED_MOUNT : folder, key_name(host, file));
}

static bool exists(const char *folder, const char *name)
{
	return access(path_join(folder, name).text, F_OK) == 0;
}

bool key_check_host(const char *folder, Citadel__Host host, struct problem *problem)
{
	if (!is_sgx(host) && exists(folder, SGX_NAME))
		return FAIL(
			problem, REFUSED,
			"%.300s/" SGX_NAME
			" shows that the store was made under SGX, and it opens nowhere else; start the monitor with gramine-sgx",
			folder);
	if (is_sgx(host) && exists(folder, PLAIN_NAME) && !exists(folder, SGX_NAME))
		return FAIL(
			problem, REFUSED,
			"%.300s/" PLAIN_NAME
			" shows that the store was made outside SGX, where root could read its key; start the monitor without gramine-sgx",
			folder);
	return true;
}

static enum box_result read_box(const char *folder, Citadel__Host host, enum key_file file,
				struct keys *keys)
{
	SCOPED_FD fd = open(key_path(folder, host, file).text, O_RDONLY | O_CLOEXEC);
	SCOPED_BOX box = { 0 };
	enum box_result result;

	/* EACCES is how Gramine says that an encrypted file does not decrypt. */
	if (fd < 0 && errno != ENOENT)
		return is_sgx(host) && errno == EACCES ? BOX_DAMAGED : BOX_ERROR;
	result = box_read(fd, 0, &context, &box);
	if (result != BOX_OK)
		return result;
	if (box.clear.len != sizeof(*keys))
		return BOX_DAMAGED;
	memcpy(keys, box.clear.data, sizeof(*keys));
	return keys_format_is_known(keys) && keys->for_sgx == is_sgx(host) ? BOX_OK : BOX_DAMAGED;
}

enum box_result key_read(const char *folder, Citadel__Host host, enum key_file file,
			 struct keys *keys, struct problem *problem)
{
	enum box_result result = read_box(folder, host, file, keys);
	const char *name = key_name(host, file);

	if (result == BOX_ERROR)
		problem_set(problem, CITADEL__CODE__CODE_FAILED, "cannot read %.300s/%s: %s",
			    folder, name, strerror(errno));
	else if (result == BOX_DAMAGED && is_sgx(host))
		problem_set(
			problem, CITADEL__CODE__CODE_FAILED,
			"%.300s/%s does not unseal: it is damaged, or the processor, its microcode, the enclave's signer or the EDMM= of 'make sign' has changed",
			folder, name);
	else if (result != BOX_OK)
		problem_set(problem, CITADEL__CODE__CODE_FAILED, "%.300s/%s is %s", folder, name,
			    result == BOX_ABSENT ? "missing or empty" : "damaged");
	return result;
}

static bool cannot_write(const struct path *path, struct problem *problem)
{
	return FAIL(problem, FAILED, "cannot write %.300s: %s", path->text, strerror(errno));
}

bool key_sync(const char *folder, Citadel__Host host, struct problem *problem)
{
	struct path path = key_path(folder, host, KEY_PRESENT);
	SCOPED_FD fd = open(path.text, O_RDWR | O_CLOEXEC);

	return (fd >= 0 && fsync(fd) == 0) || cannot_write(&path, problem);
}

bool key_remove(const char *folder, Citadel__Host host, enum key_file file, struct problem *problem)
{
	struct path path = key_path(folder, host, file);

	return unlink(path.text) == 0 || errno == ENOENT || cannot_write(&path, problem);
}

bool key_write(const char *folder, Citadel__Host host, enum key_file file, const struct keys *keys,
	       struct problem *problem)
{
	SCOPED_BOX box = { .clear = { sizeof(*keys), (uint8_t *)keys } };
	struct path path = key_path(folder, host, file);
	SCOPED_FD fd = -1;

	if (!key_remove(folder, host, file, problem))
		return false;
	fd = open(path.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return (fd >= 0 && box_write(fd, 0, &context, &box)) || cannot_write(&path, problem);
}
