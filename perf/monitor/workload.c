// SPDX-License-Identifier: Apache-2.0
/*
 * The policy is made of teams. Each has its own tags, user, group, program, directory and
 * destinations, in 20 rows. A question is about a team drawn at random: of 16, 3 are allowed by the
 * flow rule, 7 by releases, 1 by an endorsement and 1 by an automatic grant, and 4 are refused.
 */
#include "perf/monitor/workload.h"

#include "tests/fuzz/site.h"

#define ROWS_PER_TEAM 20
#define FIRST_UID 10000
#define FIRST_GID 200000

#define OPERATION(name) CITADEL__OPERATION__OPERATION_##name
#define DESTINATION(name) CITADEL__DESTINATION_KIND__DESTINATION_KIND_##name
#define VERDICT(name) CITADEL__VERDICT__VERDICT_##name
#define WHO(name) CITADEL__WHO_KIND__WHO_KIND_##name
#define FORMAT(...) arena_printf(scratch, __VA_ARGS__)

enum label {
	EMPTY,
	RECORDS,
	BILLING,
	BOTH,
	VETTED,
	LABELS
};

static struct team {
	char *records, *billing, *vetted, *program_path, *outbox_path;
	uint64_t program, outbox;
	struct policy_label_id labels[LABELS];
} * teams;
static uint32_t team_count;

static void *new_message(const ProtobufCMessageDescriptor *type)
{
	void *message = arena_message(scratch, type);

	CHECK(message);
	return message;
}

#define NEW_ROW(rows, table, type) \
	((rows)->table[(rows)->n_##table++] = new_message(&citadel__##type##_row__descriptor))

static Citadel__Who *who(Citadel__WhoKind kind, uint32_t id)
{
	Citadel__Who *holder = new_message(&citadel__who__descriptor);

	holder->kind = kind;
	holder->id = id;
	return holder;
}

static char *declare(Citadel__Policy *rows, char *name, char *kind)
{
	Citadel__TagRow *row = NEW_ROW(rows, tags, tag);

	row->kind = kind;
	return row->name = name;
}

static Citadel__GrantRow *grant(Citadel__Policy *rows, Citadel__Who *holder, char *tag)
{
	Citadel__GrantRow *row = NEW_ROW(rows, grants, grant);

	row->who = holder;
	row->tag = tag;
	row->privilege = "add";
	return row;
}

static Citadel__ExceptionRow *except(Citadel__ExceptionRow *row, Citadel__Who *holder, char *tag,
				     char *destination)
{
	row->who = holder;
	row->tag = tag;
	row->destination = destination;
	return row;
}

#define RELEASE(...) except(NEW_ROW(rows, releases, exception), __VA_ARGS__)
#define ENDORSE(...) except(NEW_ROW(rows, endorsements, exception), __VA_ARGS__)

static void add_exceptions(Citadel__Policy *rows, uint32_t n)
{
	Citadel__Who *user = who(WHO(USER), FIRST_UID + n), *group = who(WHO(GROUP), FIRST_GID + n);
	char *network = FORMAT("connect:10.%u.%u.0/24:443", n >> 8, n & 0xff);
	char *server = FORMAT("connect:10.%u.%u.1:5432", n >> 8, n & 0xff);
	char *outbox = FORMAT("directory:%s", teams[n].outbox_path);
	char *port = FORMAT("accept:%u", 1024 + n);
	const struct team *team = &teams[n];

	RELEASE(group, team->records, network);
	RELEASE(group, team->billing, network);
	RELEASE(user, team->records, server)->program = team->program_path;
	RELEASE(user, team->billing, server)->until = 1;
	RELEASE(user, team->records, port)->program = team->program_path;
	RELEASE(user, team->billing, port);
	RELEASE(user, team->records, outbox);
	RELEASE(group, team->billing, outbox)->until = POLICY_MAX_UNTIL;
	RELEASE(user, team->billing, FORMAT("connect:[2001:db8:%x::]/48:443", n + 1));
	RELEASE(user, team->records, "output");
	ENDORSE(user, team->vetted, outbox);
	ENDORSE(group, team->vetted, network);
}

static void add_team(Citadel__Policy *rows, uint32_t n)
{
	Citadel__ConflictRow *conflict = NEW_ROW(rows, conflicts, conflict);
	Citadel__PathRow *path = NEW_ROW(rows, paths, path);
	struct team *team = &teams[n];

	team->records = declare(rows, FORMAT("records-%u", n), "secrecy");
	team->billing = declare(rows, FORMAT("billing-%u", n), "secrecy");
	team->vetted = declare(rows, FORMAT("vetted-%u", n), "integrity");
	team->program_path = FORMAT("/opt/team-%u/server", n);
	team->outbox_path = FORMAT("/srv/team-%u/out", n);
	path->path = FORMAT("/srv/team-%u/records", n);
	path->tag = conflict->tag = team->records;
	conflict->other = FORMAT("billing-%u", (n + 1) % team_count);
	grant(rows, who(WHO(USER), FIRST_UID + n), team->records)->automatic = true;
	grant(rows, who(WHO(GROUP), FIRST_GID + n), team->billing)->automatic = true;
	grant(rows, who(WHO(USER), FIRST_UID + n), team->vetted);
	add_exceptions(rows, n);
}

static void *new_table(uint32_t count)
{
	return copy_of(NULL, count * sizeof(void *)).data;
}

static Citadel__Policy *make_rows(uint32_t count)
{
	Citadel__Policy *rows = new_message(&citadel__policy__descriptor);
	struct public_keys keys = vault_public_keys();

	rows->monitor_key = copy_of(keys.link, sizeof(keys.link));
	rows->serial = 1;
	rows->tags = new_table(count);
	rows->paths = new_table(count);
	rows->grants = new_table(count);
	rows->releases = new_table(count);
	rows->endorsements = new_table(count);
	rows->conflicts = new_table(count);
	for (uint32_t n = 0; n < team_count; n++)
		add_team(rows, n);
	for (uint32_t n = 0; n < count % ROWS_PER_TEAM; n++)
		declare(rows, FORMAT("spare-%u", n), "secrecy");
	CHECK(rows->n_tags + rows->n_paths + rows->n_grants + rows->n_releases +
		      rows->n_endorsements + rows->n_conflicts ==
	      count);
	return rows;
}

static uint64_t named_file_of(const struct policy_files *files, Citadel__NamedFileKind kind,
			      const char *path)
{
	const struct policy_file *file = policy_files_find(files, kind, path);

	CHECK(file);
	return file->id;
}

static void make_labels(struct policy *policy, struct team *team)
{
	char *secrecy[] = { team->records, team->billing };
	const Citadel__Label names[LABELS] = {
		[RECORDS] = { .n_secrecy = 1, .secrecy = secrecy },
		[BILLING] = { .n_secrecy = 1, .secrecy = secrecy + 1 },
		[BOTH] = { .n_secrecy = 2, .secrecy = secrecy },
		[VETTED] = { .n_integrity = 1, .integrity = &team->vetted },
	};
	struct problem problem;

	for (int label = RECORDS; label < LABELS; label++)
		CHECK(policy_name_label(policy, &names[label], &team->labels[label], &problem));
}

void workload_install(struct monitor *monitor, uint32_t rows)
{
	const Citadel__Policy *policy;
	struct policy_files files;
	struct problem problem;

	team_count = rows / ROWS_PER_TEAM;
	teams = (struct team *)copy_of(NULL, team_count * sizeof(*teams)).data;
	policy = make_rows(rows);
	CHECK(policy_check(policy, &problem));
	site_apply_rows(monitor, policy);
	number_files(policy, &files);
	for (struct team *team = teams; team < teams + team_count; team++) {
		team->program =
			named_file_of(&files, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM,
				      team->program_path);
		team->outbox =
			named_file_of(&files, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_DIRECTORY,
				      team->outbox_path);
		make_labels(monitor->policy, team);
	}
	policy_files_free(&files);
	CHECK(store_commit(&monitor->store, &problem));
}

enum where {
	NOWHERE,
	NETWORK,
	NETWORK_6,
	SERVER,
	PORT,
	OUTBOX,
	OUTPUT
};

enum asker {
	MEMBER,
	/* The team's user, running the team's program. */
	SERVICE,
	/* The user of the next team. */
	OUTSIDER
};

static const struct form {
	enum asker asker;
	enum label subject;
	Citadel__Operation operation;
	enum label object;
	enum where where;
	Citadel__Verdict verdict;
	bool logged;
	enum label next;
} forms[] = {
	{ MEMBER, RECORDS, OPERATION(READ), EMPTY, OUTBOX, VERDICT(ALLOW), false, EMPTY },
	{ SERVICE, BOTH, OPERATION(READ), BILLING, NOWHERE, VERDICT(ALLOW), false, EMPTY },
	{ MEMBER, RECORDS, OPERATION(WRITE), BOTH, NOWHERE, VERDICT(ALLOW), false, EMPTY },

	{ MEMBER, RECORDS, OPERATION(WRITE), EMPTY, NETWORK, VERDICT(ALLOW), true, EMPTY },
	{ MEMBER, BOTH, OPERATION(WRITE), EMPTY, NETWORK, VERDICT(ALLOW), true, EMPTY },
	{ MEMBER, BILLING, OPERATION(WRITE), EMPTY, NETWORK_6, VERDICT(ALLOW), true, EMPTY },
	{ SERVICE, RECORDS, OPERATION(WRITE), EMPTY, SERVER, VERDICT(ALLOW), true, EMPTY },
	{ SERVICE, RECORDS, OPERATION(WRITE), EMPTY, PORT, VERDICT(ALLOW), true, EMPTY },
	{ MEMBER, BILLING, OPERATION(CREATE), EMPTY, OUTBOX, VERDICT(ALLOW), true, EMPTY },
	{ MEMBER, RECORDS, OPERATION(WRITE), EMPTY, OUTPUT, VERDICT(ALLOW), true, EMPTY },
	{ MEMBER, VETTED, OPERATION(READ), EMPTY, OUTBOX, VERDICT(ALLOW), true, EMPTY },
	{ MEMBER, RECORDS, OPERATION(READ), BILLING, NOWHERE, VERDICT(TAINT), false, BOTH },

	{ OUTSIDER, RECORDS, OPERATION(WRITE), EMPTY, NETWORK, VERDICT(REFUSE), false, EMPTY },
	{ OUTSIDER, EMPTY, OPERATION(READ), RECORDS, NOWHERE, VERDICT(REFUSE), false, EMPTY },
	{ MEMBER, RECORDS, OPERATION(WRITE), EMPTY, PORT, VERDICT(REFUSE), false, EMPTY },
	{ SERVICE, BOTH, OPERATION(WRITE), EMPTY, SERVER, VERDICT(REFUSE), false, EMPTY },
};

static void connect_to(struct trial *trial, const uint8_t address[16], uint32_t port)
{
	memcpy(trial->address, address, sizeof(trial->address));
	trial->destination.kind = DESTINATION(CONNECT);
	trial->destination.address = BYTES(trial->address);
	trial->destination.port = port;
}

static void set_destination(struct trial *trial, enum where where, uint32_t n, uint8_t host)
{
	uint8_t ipv4[16] = { [10] = 0xff, 0xff, 10, n >> 8, n & 0xff, where == SERVER ? 1 : host };
	uint8_t ipv6[16] = { 0x20, 0x01, 0x0d, 0xb8, (n + 1) >> 8, (n + 1) & 0xff, [15] = host };

	trial->question.destination = where == NOWHERE ? NULL : &trial->destination;
	trial->destination.output = where == OUTPUT;
	if (where == NETWORK || where == NETWORK_6) {
		connect_to(trial, where == NETWORK ? ipv4 : ipv6, 443);
	} else if (where == SERVER) {
		connect_to(trial, ipv4, 5432);
	} else if (where == PORT) {
		trial->destination.kind = DESTINATION(ACCEPT);
		trial->destination.port = 1024 + n;
	} else if (where == OUTBOX) {
		trial->named_file = teams[n].outbox;
		trial->destination.kind = DESTINATION(DIRECTORY);
		trial->destination.n_named_files = 1;
		trial->destination.named_files = &trial->named_file;
	}
}

static bytes_t label_of(uint32_t n, enum label label)
{
	return (bytes_t){ teams[n].labels[label].size, teams[n].labels[label].bytes };
}

void workload_draw(uint32_t number, struct trial *trial)
{
	static const uint8_t key[crypto_shorthash_KEYBYTES];
	const struct form *form;
	uint32_t dice[2], n, own;

	crypto_shorthash((uint8_t *)dice, (const uint8_t *)&number, sizeof(number), key);
	form = &forms[dice[0] % ARRAY_SIZE(forms)];
	n = dice[1] % team_count;
	own = form->asker == OUTSIDER ? (n + 1) % team_count : n;
	*trial = (struct trial){
		.question = CITADEL__QUESTION__INIT,
		.subject = CITADEL__SUBJECT__INIT,
		.destination = CITADEL__DESTINATION__INIT,
		.groups = { 27, 100, FIRST_GID + own },
		.verdict = form->verdict,
		.label = label_of(n, form->next),
		.logged = form->logged,
	};
	trial->subject.label = label_of(n, form->subject);
	trial->subject.uid = trial->subject.gid = FIRST_UID + own;
	trial->subject.n_groups = ARRAY_SIZE(trial->groups);
	trial->subject.groups = trial->groups;
	trial->subject.program = form->asker == SERVICE ? teams[n].program : 0;
	trial->question.id = number + 1;
	trial->question.subject = &trial->subject;
	trial->question.operation = form->operation;
	trial->question.object = label_of(n, form->object);
	set_destination(trial, form->where, n, dice[0] >> 24);
}

void workload_check(const struct trial *trial, Citadel__Verdict verdict, bytes_t label)
{
	CHECK(verdict == trial->verdict && same_bytes(label, trial->label));
}
