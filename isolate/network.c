// SPDX-License-Identifier: Apache-2.0
/* The run's network. It gets no device here but the loopback, so nothing here can let data out. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <pwd.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "isolate/isolate.h"

#define LOOPBACK_INDEX 1
#define MAX_REPLY 1024
#define MAX_SHARED_NAME 127

/* A netlink request with one attribute, which is an address of either family. */
#define REQUEST(type)                      \
	struct {                           \
		struct nlmsghdr header;    \
		type body;                 \
		struct rtattr attribute;   \
		unsigned char address[16]; \
	}

struct family {
	unsigned char number, size;
	unsigned char loopback[16];
	/* Resolvers ignore a family in which the machine has only its loopback address. */
	unsigned char own[16];
};

/* The kernel has done its work when send() returns, and answers only if it failed. */
static bool request(int fd, struct nlmsghdr *header, uint16_t type, size_t size)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr body;
	} reply;

	*header = (struct nlmsghdr){ (uint32_t)size, type, NLM_F_REQUEST | NLM_F_CREATE, 0, 0 };
	if (send(fd, header, size, 0) < 0)
		return false;
	if (recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
		return errno == EAGAIN;
	errno = -reply.body.error;
	return false;
}

static bool route(int fd, const struct family *family)
{
	size_t unused = sizeof(family->own) - family->size;
	REQUEST(struct ifaddrmsg)
	own = {
		.body = { family->number, family->size * 8, IFA_F_NODAD, RT_SCOPE_UNIVERSE,
			  LOOPBACK_INDEX },
		.attribute = { RTA_LENGTH(family->size), IFA_LOCAL },
	};
	struct way {
		struct rtmsg route;
		struct rtattr device;
		uint32_t index;
	};
	REQUEST(struct way)
	all = {
		.body.route = { .rtm_family = family->number,
				.rtm_table = RT_TABLE_LOCAL,
				.rtm_protocol = RTPROT_BOOT,
				.rtm_scope = RT_SCOPE_HOST,
				.rtm_type = RTN_LOCAL },
		.body.device = { RTA_LENGTH(sizeof(uint32_t)), RTA_OIF },
		.body.index = LOOPBACK_INDEX,
		.attribute = { RTA_LENGTH(family->size), RTA_PREFSRC },
	};

	memcpy(own.address, family->own, family->size);
	memcpy(all.address, family->loopback, family->size);
	return request(fd, &own.header, RTM_NEWADDR, sizeof(own) - unused) &&
	       request(fd, &all.header, RTM_NEWROUTE, sizeof(all) - unused);
}

/* Returns the size of the Reply, which is 0 if it has no error and nothing else to say. */
static ssize_t ask_kernel(const void *request, size_t size, unsigned char reply[MAX_REPLY])
{
	int fd = open("/dev/citadel", O_RDWR | O_CLOEXEC);
	ssize_t got = fd >= 0 && write(fd, request, size) > 0 ? read(fd, reply, MAX_REPLY) : -1;

	if (fd >= 0)
		close(fd);
	return got;
}

/*
 * Only once the kernel steers them may all addresses be local. Else the caller could stand in for
 * any server that a setuid program trusts. The kernel refuses this for a network with no label.
 */
static bool connect_to_gateway(void)
{
	/* A Request of proto/client.proto: version 1, ACTION_CONNECT_NETWORK. */
	static const unsigned char request[] = { 1 << 3, 1, 2 << 3, 14 };
	unsigned char reply[MAX_REPLY];

	return ask_kernel(request, sizeof(request), reply) == 0;
}

bool network_start(void)
{
	static const struct family v4 = { AF_INET, 4, { 127, 0, 0, 1 }, { 240, 0, 0, 1 } };
	static const struct family v6 = { AF_INET6, 16, { [15] = 1 }, { 1, [15] = 1 } };
	struct {
		struct nlmsghdr header;
		struct ifinfomsg body;
	} up = { .body = {
			 .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP } };
	bool routed = connect_to_gateway();
	int fd;

	privileges_raise();
	fd = must(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "make a socket");
	if (!request(fd, &up.header, RTM_SETLINK, sizeof(up)) || (routed && !route(fd, &v4)))
		err(ISOLATE_FAILED, "cannot set up the loopback device");
	/* The machine may have no IPv6. */
	if (routed)
		route(fd, &v6);
	close(fd);
	privileges_lower();
	return routed;
}

/* The kernel chooses which network this joins, so the caller cannot pass off another for it. */
void network_share(const char *name)
{
	/* Version 1, ACTION_SHARE_NETWORK, and the key of the field `network`. */
	char request[7 + MAX_SHARED_NAME + 1] = "\x08\x01\x10\x12\xa2\x01";
	/* Peers match users by this name, so it is not the caller's to choose. */
	const struct passwd *user = getpwuid(getuid());
	unsigned char reply[MAX_REPLY];
	ssize_t size;
	int length;

	if (!user || strchr(user->pw_name, '/'))
		errx(ISOLATE_FAILED,
		     "cannot share the network: the user database has no name for you");
	length = snprintf(request + 7, MAX_SHARED_NAME + 1, "%s/%s", user->pw_name, name);
	if (length > MAX_SHARED_NAME)
		errx(ISOLATE_FAILED, "cannot share the network: its name or yours is too long");
	request[6] = (char)length;
	privileges_raise();
	size = ask_kernel(request, 7 + (size_t)length, reply);
	/* Either an `outcome` with only an `fd`, or an `error`. Both numbers fit in a byte. */
	if (size == 4 && reply[0] == (10 << 3 | 2) && reply[2] == 1 << 3) {
		must(setns(reply[3], CLONE_NEWNET), "join the network");
		close(reply[3]);
	} else if (size) {
		if (size > 0)
			errno = size >= 2 && reply[0] == 1 << 3 ? reply[1] : EMFILE;
		if (errno == EDQUOT || errno == ENOSPC)
			errx(ISOLATE_FAILED,
			     "cannot share the network: there are too many already");
		err(ISOLATE_FAILED, "cannot share the network");
	}
	privileges_lower();
}

/* Also for a comment, a multicast address, and an unspecified one, which blocks a name. */
static bool stays_inside(const char *line)
{
	static const char *const starts[] = { "#",    "127.", "0.0.0.0", "::1",
					      "::\t", ":: ",  "fe00:",	 "ff0" };

	line += strspn(line, " \t\r\n");
	for (size_t i = 0; i < sizeof(starts) / sizeof(*starts); i++)
		if (strncmp(line, starts[i], strlen(starts[i])) == 0)
			return true;
	return !*line;
}

static int copy_hosts(FILE *hosts, char **line, size_t *room)
{
	int folder = mount_new("tmpfs", (const char *[]){ "mode", "755", "uid", "0", NULL });
	int fd, mount;
	FILE *copy;

	/* A mount can be copied only from one that is attached. The caller covers this again. */
	mount_place(must(dup(folder), "get a descriptor"), "/tmp");
	privileges_raise();
	setfsuid(0);
	fd = must(openat(folder, "hosts", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0),
		  "copy /etc/hosts");
	copy = fdopen(fd, "w");
	must(copy ? fchmod(fd, 0644) : -1, "copy /etc/hosts");
	setfsuid(getuid());
	privileges_lower();
	close(folder);

	rewind(hosts);
	while (getline(line, room, hosts) > 0)
		if (stays_inside(*line))
			fputs(*line, copy);
	mount = mount_copy(fd, false);
	must(fclose(copy), "copy /etc/hosts");
	return mount;
}

/* A name in that file would not be looked up, and so the gateway would not know it. */
int network_hosts(void)
{
	int fd = open_resolving(AT_FDCWD, "/etc/hosts", O_RDONLY, RESOLVE_NO_SYMLINKS), mount = -1;
	FILE *hosts = fd < 0 ? NULL : fdopen(fd, "r");
	char *line = NULL;
	size_t room = 0;

	while (hosts && mount < 0 && getline(&line, &room, hosts) > 0)
		if (!stays_inside(line))
			mount = copy_hosts(hosts, &line, &room);
	free(line);
	if (hosts)
		fclose(hosts);
	return mount;
}
