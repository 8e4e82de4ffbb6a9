/* SPDX-License-Identifier: Apache-2.0 */
/* Only the kernel's own ARRAY_SIZE() needs anything from here. */
