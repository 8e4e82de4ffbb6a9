/* SPDX-License-Identifier: Apache-2.0 */
/* The cells of `credentials`, `signers` and `hosts` that are neither sites nor addresses. */
#ifndef CITADEL_COMMON_ROWS_CREDENTIAL_H
#define CITADEL_COMMON_ROWS_CREDENTIAL_H

#include "common/rows/limits.h"
#include "common/util/problem.h"

MUST_CHECK bool policy_check_key_name(const char *name, struct problem *problem);
MUST_CHECK bool policy_check_secret_name(const char *name, struct problem *problem);

/* Can it stand in a header? The cause never quotes it. */
MUST_CHECK bool policy_check_secret(ProtobufCBinaryData value, struct problem *problem);

/* "NAME: VALUE", with one {} in the value. The cause never quotes that, which may be a secret. */
MUST_CHECK bool policy_check_header(const char *header, struct problem *problem);

/* One or more certificates in PEM. Only the gateway reads what is in them. */
MUST_CHECK bool policy_check_authority(const char *text, struct problem *problem);

#endif
