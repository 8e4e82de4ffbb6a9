// SPDX-License-Identifier: Apache-2.0
#include "cli/owner/order.h"

#include <errno.h>
#include <string.h>

#include "cli/util/memory.h"
#include "cli/util/output.h"
#include "cli/util/text.h"
#include "common/formats/envelope.h"

#define BUDGET ((size_t)1 << 20)

int order_sign(const Citadel__Order *order, const struct owner *owner,
	       const unsigned char monitor_key[CITADEL_KEY_SIZE], struct buffer *file)
{
	Citadel__Order addressed = *order;
	ProtobufCBinaryData sealed;
	struct problem problem;

	addressed.monitor_key = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, (uint8_t *)monitor_key };
	if (!envelope_seal(&envelope_order, &addressed, envelope_sign_with_key, owner->secret_key,
			   &sealed, &problem))
		return complain("%s", problem.cause);
	*file = (struct buffer){ must(realloc(sealed.data, sealed.len + 1)), sealed.len };
	file->data[file->size] = '\0';
	return 0;
}

int order_sign_next(Citadel__Order *order, const struct signer *signer, struct buffer *file)
{
	AUTO_RESULT struct citadel_monitor_status *status = NULL;

	/* Asked afresh, since one command can give several orders. */
	if (signer->status && citadel_monitor_status(&status) < 0)
		return complain_reason();
	if (serial_choose(signer, status ? status->order_serial : 0, &order->serial) < 0)
		return -1;
	return order_sign(order, &signer->owner, signer->monitor_key, file);
}

static const char *commands_for(Citadel__Order__OrderCase kind)
{
	switch (kind) {
	case CITADEL__ORDER__ORDER_HANDOVER:
		return "'citadel init' or 'citadel recover'";
	case CITADEL__ORDER__ORDER_ROTATION:
		return "'citadel rotate'";
	case CITADEL__ORDER__ORDER_REPAIR:
		return "'citadel repair'";
	case CITADEL__ORDER__ORDER_SECRET:
		return "'citadel secret'";
	case CITADEL__ORDER__ORDER_BINDING:
		return "'citadel tpm'";
	case CITADEL__ORDER__ORDER_RESTORE:
		return "'citadel restore'";
	case CITADEL__ORDER__ORDER_SIGNING_KEY:
		return "'citadel key'";
	default:
		return "no command";
	}
}

int order_read(const char *path, Citadel__Order__OrderCase kind, struct buffer *file)
{
	SCOPED_ARENA arena = { .budget = BUDGET };
	const Citadel__Order *order;
	struct problem problem;

	/* Opening it says better what is wrong with a file that is too large. */
	if (read_file(path, envelope_order.max_size, file) < 0 && errno != EFBIG)
		return complain("cannot read %s: %m", path);
	order = envelope_open(&envelope_order, bytes_of(file), NULL, NULL, &arena, &problem);
	if (!order)
		return complain("%s: %s", path, problem.cause);
	if (order->order_case != kind)
		return complain("%s is an order for %s", path, commands_for(order->order_case));
	return 0;
}

int order_save(const char *path, const struct buffer *file)
{
	ProtobufCBinaryData bytes = bytes_of(file);

	return output_save(&output_order, path, write_bytes, &bytes);
}

int order_signer(const struct arguments *arguments, struct signer *signer)
{
	if (!arguments->output)
		return signer_for_this_machine(signer, arguments->key);
	if (output_check(&output_order, arguments->output) < 0)
		return -1;
	return signer_for_any_machine(signer, arguments->key, NULL);
}

bool order_is_signed_by(const struct buffer *file, const unsigned char owner_key[CITADEL_KEY_SIZE])
{
	SCOPED_ARENA arena = { .budget = BUDGET };
	struct problem ignored;

	return envelope_open(&envelope_order, bytes_of(file), owner_key, NULL, &arena, &ignored);
}
