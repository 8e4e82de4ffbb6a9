// SPDX-License-Identifier: Apache-2.0
/*
 * What makes the programs of an isolated run trust the gateway's authority: variables that name
 * copies of their usual certificates with the authority's added. The copies are kept from run to
 * run, so that a run which stays off the network starts no worker.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run/run.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/util/macros.h"

/* gateway/authority.go answers there. */
#define GATEWAY_ADDRESS 0xf0000002
#define AUTHORITY_PORT 1
#define JAVA_STORE_PORT 2

#define MAX_BUNDLE ((size_t)4 << 20)
#define NAME_LENGTH 16

static int fetch(uint16_t port, const struct buffer *question, struct buffer *answer)
{
	const struct sockaddr_in gateway = { AF_INET, htons(port), { htonl(GATEWAY_ADDRESS) }, {} };
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || connect(fd, (const struct sockaddr *)&gateway, sizeof(gateway)) < 0 ||
	    (question &&
	     (write_all(fd, question->data, question->size) < 0 || shutdown(fd, SHUT_WR) < 0)))
		return -1;
	return read_all(fd, MAX_BUNDLE, answer);
}

/* `base` may be NULL. */
static int make_bundle(const char *path, const char *base, bool for_java)
{
	AUTO_BUFFER struct buffer usual = { 0 }, own = { 0 }, bundle = { 0 }, store = { 0 };
	const struct buffer *content = for_java ? &store : &bundle;

	if ((base && read_file(base, MAX_BUNDLE, &usual) < 0) ||
	    fetch(AUTHORITY_PORT, NULL, &own) < 0)
		return -1;
	bundle.data = format("%s\n%s", base ? usual.data : "", own.data);
	bundle.size = strlen(bundle.data);
	if (for_java && fetch(JAVA_STORE_PORT, &bundle, &store) < 0)
		return -1;
	make_parents(path);
	return save_file(path, content->data, content->size, SAVE_REPLACE);
}

/* Returns the path of a copy of `base`, or NULL. A copy is current while it has the same time. */
static char *bundle_for(const char *folder, const char *base, bool for_java)
{
	struct stat original = { 0 }, copy;
	bool has_base = base && stat(base, &original) == 0;
	AUTO_FREE char *name = name_for(has_base ? base : "", NAME_LENGTH);
	char *path = format("%s/%s.%s", folder, name, for_java ? "p12" : "pem");

	if (stat(path, &copy) == 0 && copy.st_mtim.tv_sec == original.st_mtim.tv_sec &&
	    copy.st_mtim.tv_nsec == original.st_mtim.tv_nsec)
		return path;
	if (make_bundle(path, has_base ? base : NULL, for_java) < 0)
		replace(&path, NULL);
	else
		utimensat(AT_FDCWD, path, (struct timespec[]){ original.st_mtim, original.st_mtim },
			  0);
	return path;
}

static const char *usual_bundle(void)
{
	/* Of Debian and Arch, of Fedora, and of SUSE. */
	static const char *const places[] = { "/etc/ssl/certs/ca-certificates.crt",
					      "/etc/pki/tls/certs/ca-bundle.crt",
					      "/etc/ssl/ca-bundle.pem" };
	const char *given = getenv("SSL_CERT_FILE");

	if (given && access(given, R_OK) == 0)
		return given;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (access(places[i], F_OK) == 0)
			return places[i];
	return NULL;
}

/* A file that the variable names already is kept as the base. `otherwise` is a finished copy. */
static void extend(const char *variable, const char *folder, const char *otherwise)
{
	const char *given = getenv(variable);
	AUTO_FREE char *own = given || !otherwise ? bundle_for(folder, given, false) : NULL;

	if (own || (otherwise && !given))
		setenv(variable, own ? own : otherwise, 1);
}

void add_to_variable(const char *variable, const char *word)
{
	const char *given = getenv(variable);
	AUTO_FREE char *words = format("%s%s%s", given ? given : "", given ? " " : "", word);

	setenv(variable, words, 1);
}

static void trust_in_java(const char *folder, const char *base)
{
	AUTO_FREE char *store = bundle_for(folder, base, true), *option = NULL;

	if (!store || strchr(store, '"'))
		return;
	option = format("-Djavax.net.ssl.trustStore=\"%s\"", store);
	add_to_variable("JAVA_TOOL_OPTIONS", option);
}

/* Returns false, with errno set, if it has set nothing. */
static bool trust_from(const char *place, const char *name, bool has_requests)
{
	static const char *const variables[] = { "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
						 "REQUESTS_CA_BUNDLE", "npm_config_cafile" };
	AUTO_FREE char *folder = format("%s/citadel/trust/%s", place, name);
	const char *base = usual_bundle();
	AUTO_FREE char *usual = bundle_for(folder, base, false);

	if (!usual)
		return false;
	/* Java announces that variable each time that it starts, so it is set only if it helps. */
	if (has_requests)
		trust_in_java(folder, base);
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		extend(variables[i], folder, usual);
	/* This one adds to what Node has built in. */
	extend("NODE_EXTRA_CA_CERTS", folder, NULL);
	setenv("SSL_CERT_FILE", usual, 1);
	return true;
}

void trust_gateway(const struct citadel_network *network, const char *cache, const char *label)
{
	AUTO_FREE char *key = hex_text(network->monitor_key, sizeof(network->monitor_key));
	AUTO_FREE char *owner = format("%s%s", key, label), *name = name_for(owner, NAME_LENGTH);

	/* That folder may be on a file system of its own, which no layer covers. */
	if (!*cache || (!trust_from(cache, name, network->has_requests) && errno != ENETDOWN))
		trust_from("/dev/shm", name, network->has_requests);
}
