// SPDX-License-Identifier: Apache-2.0
#include "monitor/host/detect.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "monitor/host/diagnostics.h"

/* Only a plain "no" counts: a doubt must not make an enclave keep its key in the clear. */
static bool exists(const char *path)
{
	if (access(path, F_OK) == 0)
		return true;
	if (errno != ENOENT)
		DIE("cannot tell which host this is: %s: %s", path, strerror(errno));
	return false;
}

/* Gramine makes these up by itself, so under SGX the host has no say in the answer. */
Citadel__Host host_detect(void)
{
	if (exists("/dev/attestation/attestation_type"))
		return CITADEL__HOST__HOST_GRAMINE_SGX;
	if (exists("/dev/attestation/keys"))
		return CITADEL__HOST__HOST_GRAMINE_DIRECT;
	return CITADEL__HOST__HOST_NATIVE;
}

const char *host_name(Citadel__Host host)
{
	if (host == CITADEL__HOST__HOST_GRAMINE_SGX)
		return "gramine-sgx";
	return host == CITADEL__HOST__HOST_GRAMINE_DIRECT ? "gramine-direct" : "native";
}
