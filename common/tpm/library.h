/* SPDX-License-Identifier: Apache-2.0 */
/*
 * tpm2-tss, which does all the marshalling and all the cryptography of sessions. It brings OpenSSL
 * with it, so it is loaded only when a TPM is used.
 */
#ifndef CITADEL_COMMON_TPM_LIBRARY_H
#define CITADEL_COMMON_TPM_LIBRARY_H

#include <tss2/tss2_esys.h>
#include <tss2/tss2_mu.h>

#include "common/util/problem.h"

#define TSS_FUNCTIONS(F)             \
	F(Esys_ActivateCredential)   \
	F(Esys_CreatePrimary)        \
	F(Esys_Finalize)             \
	F(Esys_FlushContext)         \
	F(Esys_Initialize)           \
	F(Esys_NV_DefineSpace)       \
	F(Esys_NV_Extend)            \
	F(Esys_NV_Read)              \
	F(Esys_NV_ReadPublic)        \
	F(Esys_NV_UndefineSpace)     \
	F(Esys_PCR_Read)             \
	F(Esys_PolicySecret)         \
	F(Esys_Quote)                \
	F(Esys_StartAuthSession)     \
	F(Esys_TRSess_SetAttributes) \
	F(Esys_TR_FromTPMPublic)     \
	F(Esys_TR_SetAuth)           \
	F(Tss2_MU_TPMT_PUBLIC_Marshal)

#define TSS_MEMBER(name) __typeof__(name) *(name);

/* Valid once tss_load() has succeeded. What these allocate is for free(). */
extern struct tss {
	TSS_FUNCTIONS(TSS_MEMBER)
} tss;

/* Keeps the library off standard error. Call it before there are threads. */
void tss_silence(void);

/* For one thread at a time. */
MUST_CHECK bool tss_load(struct problem *problem);

#endif
