/* SPDX-License-Identifier: Apache-2.0 */
/* The TPM's signed account of the boot. Nothing here is trusted: citadel-verify checks it all. */
#ifndef CITADEL_CLI_TPM_QUOTE_H
#define CITADEL_CLI_TPM_QUOTE_H

#include <jansson.h>

#include "common/formats/report.h"

/* The member `tpm` of the evidence that has this report data, or NULL. */
json_t *tpm_quote_boot(const char *device, const uint8_t data[REPORT_DATA_SIZE],
		       struct problem *problem);

#endif
