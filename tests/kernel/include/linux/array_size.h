/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
