// SPDX-License-Identifier: Apache-2.0
/*
 * The policy module alone, on a database that the test can reach into.
 *
 *   policy-offline tag|path|destination TEXT
 *                                        prints the canonical spelling
 *   policy-offline ask BUNDLE SQL        runs SQL, loads the bundle, and has user 1000 take on the
 *                                        tag "a" and write to 10.0.0.1:443. Prints the verdict and
 *                                        its steps: seeks in the index, and SQLite's instructions.
 *
 * A problem is printed instead, with exit status 1.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/formats/bundle.h"
#include "common/policy/index.h"
#include "common/policy/policy.h"
#include "common/rows/syntax.h"

__typeof__(index_seek) __real_index_seek, __wrap_index_seek;

static int seeks;

const struct indexed_rule *__wrap_index_seek(const struct index *index,
					     const struct rule_scope *scope, struct holder from)
{
	seeks++;
	return __real_index_seek(index, scope, from);
}

static bool parse(const char *what, const char *text, struct problem *problem)
{
	struct policy_destination destination;
	bool ok;

	if (strcmp(what, "tag") == 0)
		ok = policy_parse_tag(text, destination.text, problem);
	else if (strcmp(what, "path") == 0)
		ok = policy_parse_path(text, destination.text, problem);
	else
		ok = policy_parse_destination(text, &destination, problem);
	return ok && puts(destination.text) >= 0;
}

static ProtobufCBinaryData map_file(const char *path)
{
	int fd = open(path, O_RDONLY);
	struct stat status;
	void *data;

	if (fd < 0 || fstat(fd, &status) != 0)
		err(2, "%s", path);
	data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		err(2, "%s", path);
	return (ProtobufCBinaryData){ (size_t)status.st_size, data };
}

static bool load(struct policy *policy, const char *path, struct problem *problem)
{
	__attribute__((cleanup(bundle_close))) struct bundle bundle = { 0 };
	__attribute__((cleanup(policy_files_free))) struct policy_files files = { 0 };

	if (!bundle_open(&bundle, map_file(path), NULL, problem) ||
	    !policy_check(bundle.rows, problem) || !policy_files_list(bundle.rows, &files, problem))
		return false;
	for (size_t i = 0; i < files.count; i++)
		files.files[i].id = i + 1;
	return policy_load(policy, bundle.rows, &files, problem);
}

/* Since the last call. */
static int count_steps(sqlite3 *db)
{
	int steps = seeks;

	seeks = 0;
	for (sqlite3_stmt *next = NULL; (next = sqlite3_next_stmt(db, next));)
		steps += sqlite3_stmt_status(next, SQLITE_STMTSTATUS_VM_STEP, true);
	return steps;
}

static bool ask(struct policy *policy, sqlite3 *db, struct problem *problem)
{
	uint8_t address[16] = { [10] = 0xff, 0xff, 10, 0, 0, 1 };
	Citadel__ChangeCall change = CITADEL__CHANGE_CALL__INIT;
	Citadel__Question question = CITADEL__QUESTION__INIT;
	Citadel__Subject subject = CITADEL__SUBJECT__INIT;
	Citadel__Destination destination = CITADEL__DESTINATION__INIT;
	Citadel__Label names = CITADEL__LABEL__INIT;
	struct policy_label_id label, named;
	Citadel__Verdict verdict;
	char *tag = "a";

	subject.uid = subject.gid = 1000;
	change.n_add = names.n_secrecy = 1;
	change.add = names.secrecy = &tag;
	if (!policy_change(policy, &subject, &change, 1, &label, problem) ||
	    !policy_name_label(policy, &names, &named, problem))
		return false;
	if (named.size != label.size || memcmp(named.bytes, label.bytes, label.size) != 0)
		errx(2, "one set of tags has two ids");
	subject.label = (ProtobufCBinaryData){ label.size, label.bytes };
	destination.kind = CITADEL__DESTINATION_KIND__DESTINATION_KIND_CONNECT;
	destination.address = (ProtobufCBinaryData){ sizeof(address), address };
	destination.port = 443;
	question.subject = &subject;
	question.operation = CITADEL__OPERATION__OPERATION_WRITE;
	question.destination = &destination;
	count_steps(db);
	verdict = policy_decide(policy, &question, 1).verdict;
	printf("%d %d\n", verdict, count_steps(db));
	return true;
}

static bool load_and_ask(const char *path, const char *sql, struct problem *problem)
{
	struct policy *policy;
	sqlite3 *db;
	bool ok;

	if (sodium_init() < 0 || sqlite3_open(":memory:", &db) != SQLITE_OK ||
	    sqlite3_exec(db, "PRAGMA temp_store = MEMORY; BEGIN", NULL, NULL, NULL) != SQLITE_OK)
		errx(2, "cannot start");
	policy = policy_open(db, randombytes_buf, problem);
	if (policy && sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
		errx(2, "%s", sqlite3_errmsg(db));
	ok = policy && load(policy, path, problem) && ask(policy, db, problem);
	policy_close(policy);
	sqlite3_close(db);
	return ok;
}

int main(int argc, char **argv)
{
	struct problem problem = { 0 };

	if (argc != 3 && argc != 4)
		errx(2, "wrong usage");
	if (argc == 3 ? parse(argv[1], argv[2], &problem)
		      : load_and_ask(argv[2], argv[3], &problem))
		return 0;
	puts(problem.cause);
	return 1;
}
