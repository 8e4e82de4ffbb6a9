// SPDX-License-Identifier: Apache-2.0
#include "cli/keys/signer.h"

#include <string.h>

#include "cli/host/monitor.h"
#include "cli/util/text.h"

void signer_free(struct signer *signer)
{
	owner_free(&signer->owner);
	citadel_free(signer->status);
}

/* The monitor that `init` saved, or else this machine's if the key is its owner's. */
static int choose_monitor(struct signer *signer)
{
	enum found found = monitor_key_load(&signer->owner, signer->monitor_key);

	if (found != FOUND_NOTHING)
		return found == FOUND_KEY ? 0 : -1;
	if (!signer->status || !same_key(signer->status->owner_key, signer->owner.public_key))
		return complain(
			"no monitor to sign for: copy %s from where 'citadel init' ran; "
			"for a policy, you can give --monitor with the key that 'citadel status' "
			"shows there",
			signer->owner.monitor_path);
	memcpy(signer->monitor_key, signer->status->monitor_key, CITADEL_KEY_SIZE);
	return 0;
}

int signer_for_any_machine(struct signer *signer, const char *key_path,
			   const unsigned char *monitor_key)
{
	if (owner_require(&signer->owner, key_path) < 0)
		return -1;
	signer->status = local_monitor();
	if (monitor_key)
		memcpy(signer->monitor_key, monitor_key, CITADEL_KEY_SIZE);
	else if (choose_monitor(signer) < 0)
		return -1;
	if (signer->status && !same_key(signer->status->monitor_key, signer->monitor_key)) {
		citadel_free(signer->status);
		signer->status = NULL;
	}
	return 0;
}

int signer_for_this_machine(struct signer *signer, const char *key_path)
{
	if (citadel_monitor_status(&signer->status) < 0)
		return complain_reason();
	if (owner_require(&signer->owner, key_path) < 0)
		return -1;
	if (!same_key(signer->owner.public_key, signer->status->owner_key))
		return complain("%s is not the key of this monitor's owner", signer->owner.path);
	if (choose_monitor(signer) < 0)
		return -1;
	if (!same_key(signer->monitor_key, signer->status->monitor_key))
		return complain("this is not the monitor that %s names; if it should be, run "
				"'citadel init' again",
				signer->owner.monitor_path);
	return 0;
}
