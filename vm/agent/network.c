// SPDX-License-Identifier: Apache-2.0
/* The guest has no network device, so the host can be reached only by what the agent accepts. */
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent.h"

#define LOOPBACK_INDEX 1
#define MAX_LISTENERS 64
#define BACKLOG 4096

void raise_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request))
		die("cannot bring lo up");
	close(fd);
}

static void claim_every_address(unsigned char family)
{
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
		struct rtattr device;
		uint32_t index;
	} request = {
		{ sizeof(request), RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_CREATE, 0, 0 },
		{ .rtm_family = family,
		  .rtm_table = RT_TABLE_LOCAL,
		  .rtm_scope = RT_SCOPE_HOST,
		  .rtm_type = RTN_LOCAL },
		{ RTA_LENGTH(sizeof(uint32_t)), RTA_OIF },
		LOOPBACK_INDEX,
	};
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);

	if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0)
		die("cannot add a route");
	close(fd);
}

int listener_for(uint16_t number)
{
	static struct {
		uint16_t number;
		int fd;
	} listeners[MAX_LISTENERS];
	static size_t count;
	const struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_port = htons(number) };
	int fd;

	for (size_t i = 0; i < count; i++)
		if (listeners[i].number == number)
			return listeners[i].fd;
	if (count == MAX_LISTENERS)
		return -1;
	if (!count) {
		claim_every_address(AF_INET);
		claim_every_address(AF_INET6);
	}
	fd = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -1;
	/* One of the gateway's connections may have that port just now. The host asks again. */
	if (bind(fd, (const struct sockaddr *)&address, sizeof(address)) || listen(fd, BACKLOG)) {
		close(fd);
		return -1;
	}
	listeners[count].number = number;
	return listeners[count++].fd = fd;
}

int accept_streams(int listener, int streams[STREAM_COUNT], struct in6_addr *address)
{
	struct sockaddr_in6 own = { 0 };
	socklen_t size = sizeof(own);
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return -1;
	getsockname(fd, (struct sockaddr *)&own, &size);
	*address = own.sin6_addr;
	streams[STDIN_FILENO] = fd;
	streams[STDOUT_FILENO] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return 0;
}
