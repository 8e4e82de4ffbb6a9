// SPDX-License-Identifier: Apache-2.0
/* An entry of the log as one line of text or of JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/analysis/suggestion.h"
#include "cli/log/entry.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/util/macros.h"

static const Citadel__Explanation no_detail = CITADEL__EXPLANATION__INIT;

const char *kind_name(unsigned int kind)
{
	static const char *const names[] = {
		[CITADEL__LOG_KIND__LOG_KIND_REFUSAL] = "refusal",
		[CITADEL__LOG_KIND__LOG_KIND_RELEASE] = "release",
		[CITADEL__LOG_KIND__LOG_KIND_ENDORSEMENT] = "endorsement",
		[CITADEL__LOG_KIND__LOG_KIND_PERMITTED] = "permitted",
		[CITADEL__LOG_KIND__LOG_KIND_CHANGE] = "change",
		[CITADEL__LOG_KIND__LOG_KIND_RELABEL] = "relabel",
		[CITADEL__LOG_KIND__LOG_KIND_POLICY] = "policy",
		[CITADEL__LOG_KIND__LOG_KIND_OWNER] = "owner",
		[CITADEL__LOG_KIND__LOG_KIND_MONITOR] = "monitor",
		[CITADEL__LOG_KIND__LOG_KIND_DROPPED] = "dropped",
		[CITADEL__LOG_KIND__LOG_KIND_DELEGATION] = "delegation",
		[CITADEL__LOG_KIND__LOG_KIND_TAG] = "tag",
		[CITADEL__LOG_KIND__LOG_KIND_TOKEN] = "token",
		[CITADEL__LOG_KIND__LOG_KIND_PUBLISH] = "publish",
		[CITADEL__LOG_KIND__LOG_KIND_REMOVAL] = "removal",
		[CITADEL__LOG_KIND__LOG_KIND_REFRESH] = "refresh",
		[CITADEL__LOG_KIND__LOG_KIND_REVIEW] = "review",
		[CITADEL__LOG_KIND__LOG_KIND_BACKUP] = "backup",
		[CITADEL__LOG_KIND__LOG_KIND_SIGNATURE] = "signature",
		[CITADEL__LOG_KIND__LOG_KIND_LINK] = "link",
	};

	return kind < ARRAY_SIZE(names) && names[kind] ? names[kind] : "unknown";
}

/* A Label, in the form that the rest of the CLI prints. */
struct tags {
	struct list secrecy, integrity;
	struct citadel_label label;
};

static void tags_free(struct tags *tags)
{
	list_free(&tags->secrecy);
	list_free(&tags->integrity);
}

#define AUTO_TAGS __attribute__((cleanup(tags_free)))

static struct tags tags_of(const Citadel__Label *wire)
{
	struct tags tags = { 0 };

	for (size_t i = 0; wire && i < wire->n_secrecy; i++)
		list_add(&tags.secrecy, wire->secrecy[i]);
	for (size_t i = 0; wire && i < wire->n_integrity; i++)
		list_add(&tags.integrity, wire->integrity[i]);
	tags.label = (struct citadel_label){ tags.secrecy.items, tags.integrity.items };
	return tags;
}

static char *row_text(const Citadel__Obstacle *obstacle, bool local)
{
	AUTO_SUGGESTION struct suggestion suggestion = suggestion_read(obstacle->row);

	return suggestion_sql(&suggestion, local);
}

/* A value is quoted unless it is one plain word, so that a hostile one cannot pose as more fields.
 */
static void add_bytes(char **line, const char *name, ProtobufCBinaryData value)
{
	AUTO_FREE char *marked = must(calloc(value.len + 1, 2));
	AUTO_FREE char *text = NULL;
	const char *quote = "";
	size_t size = 0;

	if (!value.len)
		return;
	for (size_t i = 0; i < value.len; i++) {
		char byte = (char)value.data[i];

		if (byte == '"' || byte == '\\')
			marked[size++] = '\\';
		if (value.data[i] <= ' ' || value.data[i] > '~' || strchr("\"\\=", byte))
			quote = "\"";
		marked[size++] = byte;
	}
	text = escape(marked, size);
	replace(line, format("%s %s=%s%s%s", *line, name, quote, text, quote));
}

static void add_text(char **line, const char *name, const char *value)
{
	add_bytes(line, name, (ProtobufCBinaryData){ strlen(value), (uint8_t *)value });
}

static void add_label(char **line, const char *name, const Citadel__Label *wire)
{
	AUTO_TAGS struct tags tags = tags_of(wire);
	AUTO_FREE char *text = label_text(&tags.label);

	if (wire)
		add_text(line, name, text);
}

static void add_detail(char **line, const Citadel__Explanation *detail, bool local)
{
	if (local)
		add_text(line, "user", user_name(detail->uid));
	else
		replace(line, format("%s user=%u", *line, detail->uid));
	if (detail->pid)
		replace(line, format("%s pid=%u", *line, detail->pid));
	add_bytes(line, "command", detail->command);
	add_text(line, "program", detail->program);
	add_text(line, "operation", detail->operation);
	add_bytes(line, "object", detail->object);
	add_text(line, "destination", detail->destination);
	add_text(line, "output", detail->output);
	add_label(line, "subject_label", detail->subject_label);
	add_label(line, "object_label", detail->object_label);
	add_text(line, "reason", detail->reason);
	for (size_t i = 0; i < detail->n_obstacles; i++) {
		AUTO_FREE char *row = row_text(detail->obstacles[i], local);

		add_text(line, "obstacle", detail->obstacles[i]->problem);
		add_text(line, "missing_row", row);
	}
}

static void print_line(const struct entry *entry, bool local)
{
	const Citadel__LogEvent *event = entry->event;
	AUTO_FREE char *time = time_text(entry->time);
	AUTO_FREE char *line = format("%s %s", time, kind_name(event->kind));

	if (entry->count != 1)
		replace(&line, format("%s count=%" PRIu64, line, entry->count));
	if (event->detail)
		add_detail(&line, event->detail, local);
	if (event->sent)
		replace(&line, format("%s sent=%" PRIu64, line, event->sent));
	add_label(&line, "label", event->label);
	add_text(&line, "text", event->text);
	say("%s%s", line, event->abridged ? " abridged" : "");
}

static json_t *json_of_wire_label(const Citadel__Label *wire)
{
	AUTO_TAGS struct tags tags = tags_of(wire);

	return wire ? json_of_label(&tags.label) : json_null();
}

static json_t *json_of_data(ProtobufCBinaryData data)
{
	return data.len ? json_of_bytes((char *)data.data, data.len) : json_null();
}

static json_t *json_of_obstacles(const Citadel__Explanation *detail, bool local)
{
	json_t *array = must(json_array());

	for (size_t i = 0; i < detail->n_obstacles; i++) {
		const Citadel__Obstacle *obstacle = detail->obstacles[i];
		AUTO_FREE char *row = row_text(obstacle, local);

		json_array_append_new(array,
				      json_pack("{so so so}", "tag", json_of_text(obstacle->tag),
						"problem", json_of_text(obstacle->problem), "row",
						json_of_text(row)));
	}
	return array;
}

static json_t *json_of_entry(const struct entry *entry, bool local)
{
	const Citadel__LogEvent *event = entry->event;
	const Citadel__Explanation *detail = event->detail ? event->detail : &no_detail;

	/* clang-format off */
	return json_pack("{so ss sI sI so so so so so so so so so so so so so so so so sb}",
		"time", json_of_time(entry->time),
		"kind", kind_name(event->kind),
		"count", (json_int_t)entry->count,
		"block", (json_int_t)entry->block,
		"uid", event->detail ? json_integer(detail->uid) : json_null(),
		"user", json_of_text(event->detail && local ? user_name(detail->uid) : NULL),
		"pid", detail->pid ? json_integer(detail->pid) : json_null(),
		"command", json_of_data(detail->command),
		"program", json_of_text(detail->program),
		"operation", json_of_text(detail->operation),
		"object", json_of_data(detail->object),
		"destination", json_of_text(detail->destination),
		"output", json_of_text(detail->output),
		"sent", event->sent ? json_integer((json_int_t)event->sent) : json_null(),
		"subject_label", json_of_wire_label(detail->subject_label),
		"object_label", json_of_wire_label(detail->object_label),
		"reason", json_of_text(detail->reason),
		"obstacles", json_of_obstacles(detail, local),
		"label", json_of_wire_label(event->label),
		"text", json_of_text(event->text),
		"abridged", !!event->abridged);
	/* clang-format on */
}

void entry_print(const struct entry *entry, bool local, bool json)
{
	if (!json) {
		print_line(entry, local);
		return;
	}
	print_json_item(json_of_entry(entry, local));
	putchar('\n');
}
