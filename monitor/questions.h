/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Questions and answers are nearly all that the link carries, and protobuf-c takes longer over them
 * than the policy does. These two give what it would, for the fields that link.proto has.
 */
#ifndef CITADEL_MONITOR_QUESTIONS_H
#define CITADEL_MONITOR_QUESTIONS_H

#include "link.pb-c.h"
#include "monitor/policy/policy.h"

/* Two headers, three numbers and a label. */
#define ANSWER_MAX_SIZE (4 + 3 * 11 + 2 + POLICY_LABEL_ID_SIZE + 2 * 2)

/*
 * NULL unless @bytes are a ToMonitor of nothing but questions, with known fields in their order, as
 * the kernel writes them. All else is for protobuf-c to judge. The result points into @bytes.
 */
MUST_CHECK Citadel__ToMonitor *questions_unpack(struct arena *arena, ProtobufCBinaryData bytes);

/* Writes a ToKernel of one Answer, and returns its size. */
size_t answer_pack(uint64_t id, const struct policy_answer *answer, uint8_t out[ANSWER_MAX_SIZE]);

#endif
