// SPDX-License-Identifier: Apache-2.0
/*
 * usage: judge BUNDLE PORT NAME [ADDRESS]...
 *
 * Says where the host may dial for a box, by the policy's rows and the monitor's own parsers. It
 * believes nothing that the box says of users or labels, so a row for any of them counts.
 *
 * It exits 1 if no row lets any data go to NAME and PORT. Otherwise it prints those of the
 * addresses that the name may be at or, if none is given, those that rows of `hosts` fix for it.
 * An empty NAME asks what `connect:` rows allow.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "common/formats/bundle.h"
#include "common/rows/site.h"
#include "common/rows/syntax.h"

#define EXIT_REFUSED 1
#define EXIT_NO_ANSWER 2

struct question {
	const Citadel__Policy *rows;
	/* Its name is "" for an address. */
	struct policy_site site;
};

static bool counts(uint64_t until)
{
	return !until || until > (uint64_t)time(NULL);
}

static bool refuses_nothing(const Citadel__Policy *rows)
{
	for (size_t i = 0; i < rows->n_trials; i++)
		if (counts(rows->trials[i]->until))
			return true;
	for (size_t i = 0; i < rows->n_settings; i++)
		if (strcmp(rows->settings[i]->value, "permissive") == 0)
			return true;
	return false;
}

/* `address` is NULL for a name. Requests are the gateway's to judge, since it has ended their TLS.
 */
static bool covers(const struct question *question, const Citadel__ExceptionRow *row,
		   const uint8_t *address)
{
	struct policy_destination destination;
	struct policy_site site;
	struct problem unused;

	if (!counts(row->until) ||
	    !policy_parse_destination(row->destination, &destination, &unused))
		return false;
	if (address)
		return destination.kind == POLICY_DESTINATION_CONNECT &&
		       destination.port == question->site.port &&
		       policy_address_is_in(address, destination.address, destination.prefix);
	if (destination.kind != POLICY_DESTINATION_SITE)
		return destination.kind == POLICY_DESTINATION_ANYWHERE;
	if (!policy_parse_site(row->destination, &site, &unused))
		return false;
	site.path[0] = '\0';
	return policy_site_covers(&site, &question->site);
}

static bool is_released(const struct question *question, const uint8_t *address)
{
	for (size_t i = 0; i < question->rows->n_releases; i++)
		if (covers(question, question->rows->releases[i], address))
			return true;
	return !address && refuses_nothing(question->rows);
}

/* Gives where the row puts the name, if it is about that name and has an address. */
static bool places(const struct question *question, const Citadel__HostRow *row,
		   uint8_t network[16], uint8_t *prefix)
{
	struct policy_site named = { .port = question->site.port };
	char canonical[POLICY_NETWORK_SIZE];
	struct problem unused;

	return policy_parse_host_name(row->name, named.name, &unused) &&
	       policy_site_covers(&named, &question->site) &&
	       policy_parse_host_address(row->address, network, prefix, canonical, &unused);
}

static bool may_be_at(const struct question *question, const uint8_t address[16])
{
	uint8_t network[16], prefix;

	if (!*question->site.name)
		return is_released(question, address);
	for (size_t i = 0; i < question->rows->n_hosts; i++)
		if (places(question, question->rows->hosts[i], network, &prefix) &&
		    policy_address_is_in(address, network, prefix))
			return true;
	return policy_address_is_public(address);
}

static void print_address(const uint8_t address[16])
{
	bool is_ipv4 = policy_address_is_ipv4(address);
	char text[INET6_ADDRSTRLEN];

	puts(inet_ntop(is_ipv4 ? AF_INET : AF_INET6, address + (is_ipv4 ? 12 : 0), text,
		       sizeof(text)));
}

static int answer(struct question *question, const char *port, const char *name, char **addresses)
{
	char canonical[POLICY_NETWORK_SIZE];
	uint8_t address[16], prefix;
	struct problem unused;

	if (!policy_parse_port(port, &question->site.port, &unused) ||
	    (*name && (!policy_parse_host_name(name, question->site.name, &unused) ||
		       policy_is_wildcard(question->site.name) || !is_released(question, NULL))))
		return EXIT_REFUSED;
	for (size_t i = 0; *name && !*addresses && i < question->rows->n_hosts; i++)
		if (places(question, question->rows->hosts[i], address, &prefix) && prefix == 128)
			print_address(address);
	for (; *addresses; addresses++)
		if (policy_parse_host_address(*addresses, address, &prefix, canonical, &unused) &&
		    prefix == 128 && may_be_at(question, address))
			print_address(address);
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_NO_ANSWER;
}

int main(int argc, char **argv)
{
	struct bundle bundle;
	struct problem problem;
	struct stat file;
	void *bytes;
	int fd, status;

	if (argc < 4 || sodium_init() < 0)
		errx(EXIT_NO_ANSWER, "this program is for 'citadel box' to call");
	fd = open(argv[1], O_RDONLY);
	if (fd < 0 || fstat(fd, &file) < 0)
		err(EXIT_NO_ANSWER, "cannot read %s", argv[1]);
	bytes = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		err(EXIT_NO_ANSWER, "cannot read %s", argv[1]);
	if (!bundle_open(&bundle, (ProtobufCBinaryData){ file.st_size, bytes }, NULL, &problem))
		errx(EXIT_NO_ANSWER, "%s: %s", argv[1], problem.cause);
	status = answer(&(struct question){ .rows = bundle.rows }, argv[2], argv[3], argv + 4);
	bundle_close(&bundle);
	return status;
}
