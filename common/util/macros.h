/* SPDX-License-Identifier: Apache-2.0 */
#ifndef CITADEL_COMMON_UTIL_MACROS_H
#define CITADEL_COMMON_UTIL_MACROS_H

#define MUST_CHECK __attribute__((warn_unused_result))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#endif
