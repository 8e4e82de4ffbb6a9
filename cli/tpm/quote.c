// SPDX-License-Identifier: Apache-2.0
#include "cli/tpm/quote.h"

#include "cli/tpm/identity.h"
#include "cli/util/file.h"
#include "cli/util/text.h"

#define EVENT_LOG "/sys/kernel/security/tpm0/binary_bios_measurements"
/* In hex, it must fit a file of evidence. */
#define MAX_EVENT_LOG ((size_t)448 << 10)

/* docs/tpm.md says what each holds. */
static const unsigned int registers[] = { 0, 2, 4, 7, 12, 13 };

static TPML_PCR_SELECTION selection(void)
{
	TPML_PCR_SELECTION chosen = { 1, { { .hash = TPM2_ALG_SHA256, .sizeofSelect = 3 } } };

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		chosen.pcrSelections[0].pcrSelect[registers[i] / 8] |= 1U << registers[i] % 8;
	return chosen;
}

static bool add_registers(struct tpm *tpm, json_t *object, struct problem *problem)
{
	const TPML_PCR_SELECTION chosen = selection();
	AUTO_FREE TPML_DIGEST *values = NULL;
	json_t *found;

	if (!tpm_check(tpm,
		       tss.Esys_PCR_Read(tpm->esys, TPM_NO_SESSIONS, &chosen, NULL, NULL, &values),
		       "read the TPM's PCRs", problem))
		return false;
	if (values->count != ARRAY_SIZE(registers))
		return FAIL(problem, FAILED,
			    "the TPM keeps no SHA-256 PCRs; turn that bank on in the firmware");
	found = must(json_object());
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		AUTO_FREE char *number = format("%u", registers[i]);

		json_object_set_new(
			found, number,
			json_of_hex(values->digests[i].buffer, values->digests[i].size));
	}
	json_object_set_new(object, "pcrs", found);
	return true;
}

static bool add_quote(struct tpm *tpm, ESYS_TR key, const uint8_t data[REPORT_DATA_SIZE],
		      json_t *object, struct problem *problem)
{
	const TPMT_SIG_SCHEME own_scheme = { .scheme = TPM2_ALG_NULL };
	const TPML_PCR_SELECTION chosen = selection();
	/* Some TPMs have no room for all of the report data. */
	TPM2B_DATA hash = { .size = TPM_HASH_SIZE };
	AUTO_FREE TPMT_SIGNATURE *signature = NULL;
	AUTO_FREE TPM2B_ATTEST *quote = NULL;
	const TPMS_SIGNATURE_ECDSA *numbers;

	crypto_hash_sha256(hash.buffer, data, REPORT_DATA_SIZE);
	if (!tpm_check(tpm,
		       tss.Esys_Quote(tpm->esys, key, TPM_SESSION(ESYS_TR_PASSWORD), &hash,
				      &own_scheme, &chosen, &quote, &signature),
		       "get a quote from the TPM", problem))
		return false;
	if (signature->sigAlg != TPM2_ALG_ECDSA)
		return FAIL(problem, FAILED, "the TPM's signature is not of the key's kind");
	numbers = &signature->signature.ecdsa;
	json_object_set_new(object, "quote", json_of_hex(quote->attestationData, quote->size));
	json_object_set_new(object, "r",
			    json_of_hex(numbers->signatureR.buffer, numbers->signatureR.size));
	json_object_set_new(object, "s",
			    json_of_hex(numbers->signatureS.buffer, numbers->signatureS.size));
	return true;
}

static json_t *json_of_event_log(void)
{
	AUTO_BUFFER struct buffer log = { 0 };

	if (read_file(EVENT_LOG, MAX_EVENT_LOG, &log) == 0)
		return json_of_hex((const uint8_t *)log.data, log.size);
	complain("warning: the boot cannot be verified without the firmware's event log: " EVENT_LOG
		 ": %m");
	return json_null();
}

json_t *tpm_quote_boot(const char *device, const uint8_t data[REPORT_DATA_SIZE],
		       struct problem *problem)
{
	AUTO_JSON json_t *object = NULL;
	struct tpm_identity identity;
	SCOPED_TPM tpm = { 0 };

	if (!tpm_identify(&tpm, device, &identity, problem))
		return NULL;
	object = json_of_tpm_identity(&identity);
	if (!add_registers(&tpm, object, problem) ||
	    !add_quote(&tpm, identity.quote_key.handle, data, object, problem))
		return NULL;
	json_object_set_new(object, "event_log", json_of_event_log());
	return json_incref(object);
}
