// SPDX-License-Identifier: Apache-2.0
#include "cli/owner/sign.h"

#include <string.h>

#include "cli/keys/serial.h"

int sign_draft(struct draft *draft, const struct signer *signer)
{
	Citadel__Policy *rows = draft->policy.rows;
	struct problem problem;

	memcpy(draft->monitor_key, signer->monitor_key, CITADEL_KEY_SIZE);
	rows->monitor_key = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, draft->monitor_key };
	if (serial_choose(signer, signer->status ? signer->status->policy_serial : 0,
			  &rows->serial) < 0)
		return -1;
	if (!bundle_sign(rows, signer->owner.secret_key, &draft->bundle, &problem))
		return complain_at(draft->name, 0, problem.cause);
	return 0;
}
