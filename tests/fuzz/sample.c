// SPDX-License-Identifier: Apache-2.0
#include "tests/fuzz/sample.h"

#include <sodium.h>
#include <string.h>

#include "envelope.pb-c.h"

#define WHO(what, number) \
	MESSAGE(Who, who, .kind = CITADEL__WHO_KIND__WHO_KIND_##what, .id = (number))
#define TRUSTED WHO(USER, TRUSTED_UID)
#define TAG(text, what) MESSAGE(TagRow, tag_row, .line = 1, .name = (text), .kind = (what))
#define PATH(text, name) MESSAGE(PathRow, path_row, .line = 2, .path = (text), .tag = (name))
#define GRANT(holder, what, name, ...)                                                         \
	MESSAGE(GrantRow, grant_row, .line = 3, .who = holder, .privilege = what, .tag = name, \
		__VA_ARGS__)
#define EXCEPTION(holder, name, text, ...)                                          \
	MESSAGE(ExceptionRow, exception_row, .line = 4, .who = holder, .tag = name, \
		.destination = text, __VA_ARGS__)
#define REVIEW(holder, name, count)                                                \
	MESSAGE(ReviewRow, review_row, .line = 10, .who = (holder), .tag = (name), \
		.approvals = (count))
#define CONFLICT(one, two) \
	MESSAGE(ConflictRow, conflict_row, .line = 5, .tag = (one), .other = (two))
#define SETTING(what, text) \
	MESSAGE(SettingRow, setting_row, .line = 6, .name = (what), .value = (text))

Citadel__Policy *sample_policy(bytes_t monitor_key, uint64_t serial)
{
	Citadel__Who *bearer = MESSAGE(Who, who, .kind = CITADEL__WHO_KIND__WHO_KIND_KEY,
				       .key = BYTES(stranger.public_key));
	const Citadel__Policy *rows = MESSAGE(
		Policy, policy, .monitor_key = monitor_key, .serial = serial,
		.source = "sample.sql",
		LIST(tags, Citadel__TagRow *, TAG("secret", "secrecy"), TAG("rival", "secrecy"),
		     TAG("vetted", "integrity"), TAG("customer/*", "secrecy")),
		LIST(paths, Citadel__PathRow *, PATH("/srv/a", "secret"), PATH("/srv/b", "vetted")),
		LIST(grants, Citadel__GrantRow *,
		     GRANT(WHO(ANYONE, 0), "add", "secret", .automatic = true),
		     GRANT(WHO(GROUP, 100), "add", "rival", .automatic = true),
		     GRANT(TRUSTED, "remove", "secret", .program = "/bin/app"),
		     GRANT(TRUSTED, "create", "customer/*"),
		     GRANT(TRUSTED, "add", "vetted", .until = POLICY_MAX_UNTIL),
		     GRANT(TRUSTED, "remove", "rival", .until = 1, .because = "long ago")),
		LIST(releases, Citadel__ExceptionRow *,
		     EXCEPTION(TRUSTED, "secret", "connect:192.0.2.0/24:443", .because = "backups"),
		     EXCEPTION(TRUSTED, "secret", "connect:[2001:db8::1]:53"),
		     EXCEPTION(TRUSTED, "secret", "connect:/run/socket"),
		     EXCEPTION(TRUSTED, "secret", "directory:/srv/out"),
		     EXCEPTION(TRUSTED, "secret", "accept:80", .program = "/bin/app"),
		     EXCEPTION(TRUSTED, "secret", "host:*.example.com:22"),
		     EXCEPTION(TRUSTED, "secret", "GET,POST https://example.com/a/"),
		     EXCEPTION(WHO(ANYONE, 0), "rival", "output"),
		     EXCEPTION(TRUSTED, "secret", "terminal"),
		     EXCEPTION(WHO(USER, 0), "secret", "backup"),
		     EXCEPTION(TRUSTED, "secret", "peer:far"),
		     EXCEPTION(bearer, "rival", "anywhere")),
		LIST(endorsements, Citadel__ExceptionRow *,
		     EXCEPTION(TRUSTED, "vetted", "anywhere")),
		LIST(trials, Citadel__TrialRow *,
		     MESSAGE(TrialRow, trial_row, .line = 7, .who = TRUSTED, .tag = "customer/*",
			     .until = POLICY_MAX_UNTIL)),
		LIST(hosts, Citadel__HostRow *,
		     MESSAGE(HostRow, host_row, .line = 8, .name = "*.example.com",
			     .address = "10.0.0.0/8")),
		LIST(credentials, Citadel__CredentialRow *,
		     MESSAGE(CredentialRow, credential_row, .line = 9, .who = TRUSTED,
			     .tag = "secret", .destination = "https://example.com/a/b",
			     .secret = "api", .header = "X-Key: {}")),
		LIST(reviews, Citadel__ReviewRow *, REVIEW(TRUSTED, "secret", "1"),
		     REVIEW(WHO(GROUP, 100), "customer/*", "2")),
		LIST(signers, Citadel__SignerRow *,
		     MESSAGE(SignerRow, signer_row, .line = 11, .who = TRUSTED, .key = "web",
			     .tag = "secret", .program = "/bin/app"),
		     MESSAGE(SignerRow, signer_row, .line = 11, .who = WHO(GROUP, 100),
			     .key = "git", .until = POLICY_MAX_UNTIL)),
		LIST(peers, Citadel__PeerRow *,
		     MESSAGE(PeerRow, peer_row, .line = 12, .name = "far",
			     .address = "192.0.2.9:7420",
			     .key = "1111111111111111111111111111111111111111111111111111111111111111")),
		LIST(conflicts, Citadel__ConflictRow *, CONFLICT("secret", "rival"),
		     CONFLICT("customer/*", "customer/*")),
		LIST(settings, Citadel__SettingRow *, SETTING("mode", "enforcing"),
		     SETTING("lease_seconds", "30"), SETTING("wait_seconds", "2"),
		     SETTING("refresh", "on"), SETTING("submission_days", "7")));
	Citadel__Policy *copy = arena_unpack(scratch, &citadel__policy__descriptor, pack(rows));

	CHECK(copy);
	return copy;
}

void number_files(const Citadel__Policy *rows, struct policy_files *files)
{
	struct problem problem;

	CHECK(policy_files_list(rows, files, &problem));
	for (size_t i = 0; i < files->count; i++)
		files->files[i].id = i + 1;
}

bytes_t enclose(const struct envelope_kind *kind, bytes_t payload, const struct signer *signer)
{
	size_t length = strlen(kind->context);
	bytes_t digest = copy_of(NULL, length + ENVELOPE_HASH_SIZE);
	uint8_t signature[crypto_sign_BYTES] = { 0 };
	bytes_t envelope, file;

	crypto_hash_sha256(mempcpy(digest.data, kind->context, length), payload.data, payload.len);
	if (signer)
		crypto_sign_detached(signature, NULL, digest.data, digest.len, signer->secret_key);
	envelope = pack(MESSAGE(Envelope, envelope, .format = 1, .payload = payload,
				.signature = BYTES(signature)));
	file = copy_of(NULL, sizeof(kind->magic) + envelope.len);
	memcpy(mempcpy(file.data, kind->magic, sizeof(kind->magic)), envelope.data, envelope.len);
	return file;
}

char *to_base64(bytes_t file)
{
	const int variant = sodium_base64_VARIANT_URLSAFE_NO_PADDING;
	bytes_t text = copy_of(NULL, sodium_base64_encoded_len(file.len, variant));

	return sodium_bin2base64((char *)text.data, text.len, file.data, file.len, variant);
}
