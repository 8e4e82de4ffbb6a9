// SPDX-License-Identifier: Apache-2.0
/*
 * noise-initiator PROLOGUE REMOTE_STATIC EPHEMERAL MESSAGE...
 *
 * Plays the kernel's end, all in hex. The messages are in turn a payload to seal and a ciphertext
 * to open, starting with the handshake. Prints what each gives, then the handshake hash.
 */
#include "lsm-patch/security/citadel/wire/noise.h"
#include "tests/hex.h"

int main(int argc, char **argv)
{
	struct bytes prologue, remote, in, out;
	struct citadel_noise noise;

	if (argc < 6 || sodium_init() < 0)
		errx(2, "wrong usage");
	prologue = from_hex(argv[1]);
	remote = from_hex(argv[2]);
	in = from_hex(argv[3]);
	memcpy(noise.ephemeral, in.data, sizeof(noise.ephemeral));

	in = from_hex(argv[4]);
	require(citadel_noise_begin(&noise, remote.data, prologue.data, prologue.size, in.data,
				    in.size, out.data));
	print_hex(out.data, in.size + CITADEL_NOISE_HANDSHAKE);
	in = from_hex(argv[5]);
	require(citadel_noise_finish(&noise, in.data, in.size, out.data));
	print_hex(out.data, in.size - CITADEL_NOISE_HANDSHAKE);

	for (int i = 6; i < argc; i++) {
		bool theirs = i % 2;

		in = from_hex(argv[i]);
		require((theirs ? citadel_noise_open : citadel_noise_seal)(&noise, in.data,
									   in.size));
		print_hex(in.data,
			  theirs ? in.size - CITADEL_NOISE_TAG : in.size + CITADEL_NOISE_TAG);
	}
	print_hex(noise.hash, sizeof(noise.hash));
	return 0;
}
