// SPDX-License-Identifier: Apache-2.0
/* Reserving flows ahead of their use. */
#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "client-lib/internal.h"

/* The most that the kernel takes in one request. */
#define BATCH 256

struct batch {
	Citadel__Flow flows[BATCH];
	Citadel__Flow *list[BATCH];
	struct in6_addr addresses[BATCH];
};

static int read_address(const struct sockaddr *address, struct in6_addr *room, Citadel__Flow *wire)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)address;
	const struct sockaddr_in *in = (const struct sockaddr_in *)address;

	if (address && address->sa_family == AF_INET6) {
		*room = in6->sin6_addr;
		wire->port = ntohs(in6->sin6_port);
	} else if (address && address->sa_family == AF_INET) {
		*room = (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff),
							  in->sin_addr.s_addr } };
		wire->port = ntohs(in->sin_port);
	} else {
		return fail(EINVAL, "a flow's address must be AF_INET or AF_INET6");
	}
	wire->address = (ProtobufCBinaryData){ sizeof(*room), room->s6_addr };
	return 0;
}

static int read_flow(const struct citadel_flow *flow, struct in6_addr *room, Citadel__Flow *wire)
{
	citadel__flow__init(wire);
	if (!flow->operations || flow->operations & ~(CITADEL_READ | CITADEL_WRITE))
		return fail(EINVAL, "a flow's operations are CITADEL_READ, CITADEL_WRITE or both");
	wire->kind = (Citadel__FlowKind)flow->kind;
	wire->read = !!(flow->operations & CITADEL_READ);
	wire->write = !!(flow->operations & CITADEL_WRITE);
	if (flow->kind == CITADEL_FLOW_FD) {
		wire->fd = (uint32_t)flow->fd;
		return check_fd(flow->fd);
	}
	if (flow->kind == CITADEL_FLOW_ACCEPT)
		wire->port = flow->port;
	else if (flow->kind != CITADEL_FLOW_CONNECT)
		return fail(EINVAL, "there is no kind of flow %d", flow->kind);
	else if (read_address(flow->address, room, wire) < 0)
		return -1;
	if (!wire->port || wire->port > UINT16_MAX)
		return fail(EINVAL, "a flow's port must be from 1 to 65535, not %u", wire->port);
	return 0;
}

static int reserve_batch(const struct citadel_flow *flows, size_t count,
			 enum citadel_verdict *verdicts)
{
	AUTO_RESULT struct batch *batch = result_new(sizeof(*batch));
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_RESERVE, NULL);
	Citadel__Flows wire = CITADEL__FLOWS__INIT;

	if (!batch)
		return -1;
	for (size_t i = 0; i < count; i++) {
		batch->list[i] = &batch->flows[i];
		if (read_flow(&flows[i], &batch->addresses[i], &batch->flows[i]) < 0)
			return -1;
	}
	wire.n_flows = count;
	wire.flows = batch->list;
	exchange.request.flows = &wire;
	if (exchange_once(&exchange, batch) < 0)
		return -1;
	if (exchange.reply->verdicts.len != count)
		return fail_reply();
	for (size_t i = 0; verdicts && i < count; i++)
		verdicts[i] = exchange.reply->verdicts.data[i];
	return 0;
}

int citadel_reserve(const struct citadel_flow *flows, size_t count, enum citadel_verdict *verdicts)
{
	for (size_t i = 0; verdicts && i < count; i++)
		verdicts[i] = CITADEL_REFUSED;
	if (!count)
		return reserve_batch(NULL, 0, NULL);
	for (size_t done = 0; done < count; done += BATCH)
		if (reserve_batch(flows + done, count - done < BATCH ? count - done : BATCH,
				  verdicts ? verdicts + done : NULL) < 0)
			return -1;
	return 0;
}

int citadel_would_allow(const struct citadel_flow *flow, enum citadel_verdict *verdict)
{
	return citadel_reserve(flow, 1, verdict);
}
