// SPDX-License-Identifier: Apache-2.0
/*
 * noise-responder PROLOGUE STATIC EPHEMERAL MESSAGE...
 *
 * Plays the responder, all in hex. The messages are in turn a ciphertext to open and a payload to
 * seal, starting with the handshake. Prints what each gives, then the handshake hash.
 */
#include "monitor/crypto/noise.h"
#include "tests/hex.h"

int main(int argc, char **argv)
{
	struct bytes prologue, secret, ephemeral, in, out;
	uint8_t public_key[NOISE_KEY_SIZE];
	struct noise noise;

	if (argc < 6 || sodium_init() < 0)
		errx(2, "wrong usage");
	prologue = from_hex(argv[1]);
	secret = from_hex(argv[2]);
	ephemeral = from_hex(argv[3]);
	require(crypto_scalarmult_base(public_key, secret.data) == 0);
	noise_start(&noise, prologue.data, prologue.size, public_key);

	in = from_hex(argv[4]);
	require(noise_read_handshake(&noise, secret.data, in.data, in.size, out.data));
	print_hex(out.data, in.size - NOISE_HANDSHAKE_SIZE);
	in = from_hex(argv[5]);
	require(noise_write_handshake(&noise, ephemeral.data, in.data, in.size, out.data));
	print_hex(out.data, in.size + NOISE_HANDSHAKE_SIZE);

	for (int i = 6; i < argc; i++) {
		bool ours = i % 2;

		in = from_hex(argv[i]);
		require((ours ? noise_seal : noise_open)(&noise, in.data, in.size));
		print_hex(in.data, ours ? in.size + NOISE_TAG_SIZE : in.size - NOISE_TAG_SIZE);
	}
	print_hex(noise.hash, sizeof(noise.hash));
	return 0;
}
