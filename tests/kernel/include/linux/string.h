/* SPDX-License-Identifier: Apache-2.0 */
#pragma once
#include <string.h>

#define memzero_explicit explicit_bzero
