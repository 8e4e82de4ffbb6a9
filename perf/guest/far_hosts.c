// SPDX-License-Identifier: Apache-2.0
/*
 * usage: far_hosts COUNT PORT
 *
 * Plays the monitors of COUNT hosts, at 127.0.1.1 and upwards, which agree to every link. It first
 * prints a line for each: its key in hex, and the private half in base64. WireGuard is to use the
 * same pair. Then it prints the key of each network that is linked to the first host, in base64.
 */
#include <sodium.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "monitor/crypto/noise.h"
#include "peer.pb-c.h"
#include "perf/guest/bench.h"

#define MAX_HOSTS 254
#define PADDING 512
#define BASE64 sodium_base64_VARIANT_ORIGINAL

struct host {
	uint8_t public[NOISE_KEY_SIZE], secret[NOISE_KEY_SIZE];
};

static const uint8_t prologue[] = "citadel peers 1";
static struct host hosts[MAX_HOSTS];
static uint8_t message[UINT16_MAX], payload[UINT16_MAX];

static void print_base64(const uint8_t key[NOISE_KEY_SIZE])
{
	char text[sodium_base64_ENCODED_LEN(NOISE_KEY_SIZE, BASE64)];

	puts(sodium_bin2base64(text, sizeof(text), key, NOISE_KEY_SIZE, BASE64));
	fflush(stdout);
}

/* Gives 0 if the gateway has hung up, as it does when a term ends. */
static size_t receive(int fd)
{
	uint16_t size;

	if (recv(fd, &size, sizeof(size), MSG_WAITALL) != sizeof(size))
		return 0;
	size = ntohs(size);
	return recv(fd, message, size, MSG_WAITALL) == size ? size : 0;
}

static bool reply(int fd, const uint8_t *bytes, uint16_t size)
{
	return send(fd, &(uint16_t){ htons(size) }, sizeof(size), MSG_MORE | MSG_NOSIGNAL) > 0 &&
	       send(fd, bytes, size, MSG_NOSIGNAL) == size;
}

static void fill_payload(const ProtobufCMessage *content)
{
	if (sodium_pad(NULL, payload, protobuf_c_message_pack(content, payload), PADDING, PADDING))
		errx(1, "a message does not fit");
}

static bool agree(int fd, struct noise *noise, const struct host *host)
{
	Citadel__PeerAnswer answer = CITADEL__PEER_ANSWER__INIT;
	uint8_t ephemeral[NOISE_KEY_SIZE];

	answer.verdict = CITADEL__PEER_VERDICT__PEER_VERDICT_AGREED;
	randombytes_buf(ephemeral, sizeof(ephemeral));
	noise_start_ik(noise, prologue, sizeof(prologue) - 1, host->public);
	if (!noise_read_handshake(noise, host->secret, message, receive(fd), payload))
		return false;
	fill_payload(&answer.base);
	return noise_write_handshake(noise, ephemeral, payload, PADDING, message) &&
	       reply(fd, message, PADDING + NOISE_HANDSHAKE_SIZE);
}

static void exchange_keys(int fd, struct noise *noise, struct host *host)
{
	Citadel__PeerKey ours = CITADEL__PEER_KEY__INIT, *theirs;
	size_t size = receive(fd);

	if (!size)
		return;
	if (!noise_open(noise, message, size) ||
	    sodium_unpad(&size, message, size - NOISE_TAG_SIZE, PADDING))
		errx(1, "the monitor's key does not open");
	theirs = citadel__peer_key__unpack(NULL, size, message);
	if (!theirs || theirs->public_key.len != NOISE_KEY_SIZE)
		errx(1, "the monitor sent no key");
	ours.public_key = (ProtobufCBinaryData){ NOISE_KEY_SIZE, host->public };
	ours.number = 1;
	fill_payload(&ours.base);
	if (noise_seal(noise, payload, PADDING) && reply(fd, payload, PADDING + NOISE_TAG_SIZE) &&
	    host == hosts)
		print_base64(theirs->public_key.data);
	citadel__peer_key__free_unpacked(theirs, NULL);
}

static void answer(int fd)
{
	struct sockaddr_in called = { 0 };
	struct host *host;
	struct noise noise;

	MUST(getsockname(fd, (struct sockaddr *)&called, &(socklen_t){ sizeof(called) }));
	host = &hosts[(ntohl(called.sin_addr.s_addr) - 1) % 256 % MAX_HOSTS];
	if (agree(fd, &noise, host))
		exchange_keys(fd, &noise, host);
	close(fd);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	int listener = MUST(socket(AF_INET, SOCK_STREAM, 0));
	char hex[2 * NOISE_KEY_SIZE + 1];

	if (argc != 3 || number(argv[1]) > MAX_HOSTS)
		errx(2, "usage: far_hosts COUNT PORT");
	MUST(sodium_init());
	address.sin_port = htons(number(argv[2]));
	MUST(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	MUST(listen(listener, SOMAXCONN));
	for (long i = 0; i < number(argv[1]); i++) {
		/* From fixed seeds, so that no two hosts happen to get one address. */
		MUST(crypto_box_seed_keypair(hosts[i].public, hosts[i].secret,
					     (uint8_t[crypto_box_SEEDBYTES]){ (uint8_t)i }));
		printf("%s ", sodium_bin2hex(hex, sizeof(hex), hosts[i].public, NOISE_KEY_SIZE));
		print_base64(hosts[i].secret);
	}
	for (;;)
		answer(MUST(accept(listener, NULL, NULL)));
}
