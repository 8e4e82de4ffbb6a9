-- SPDX-License-Identifier: Apache-2.0
--
-- The tables that a policy fills. `citadel` has this file built in and runs it before the policy,
-- so a policy only inserts rows. docs/policy.md says what each value may be.
--
-- Policies may rely on the order of columns: new ones go at the end.

CREATE TABLE tags (
    name        TEXT NOT NULL PRIMARY KEY,
    kind        TEXT DEFAULT 'secrecy',  -- or 'integrity'
    because     TEXT
);

-- `citadel apply` puts the tag on this file or tree.
CREATE TABLE paths (
    path        TEXT NOT NULL,
    tag         TEXT NOT NULL,
    because     TEXT
);

-- Who may add a tag to a label, or remove it.
CREATE TABLE grants (
    who         TEXT NOT NULL,
    tag         TEXT NOT NULL,
    privilege   TEXT NOT NULL,           -- 'add', 'remove' or, on a family, 'create'
    program     TEXT,
    automatic   INTEGER DEFAULT 0,
    until       TEXT,
    because     TEXT
);

-- Where data with a secrecy tag may go.
CREATE TABLE releases (
    who         TEXT NOT NULL,
    tag         TEXT NOT NULL,
    destination TEXT NOT NULL,
    program     TEXT,
    until       TEXT,
    because     TEXT
);

-- What a process with an integrity tag may take in.
CREATE TABLE endorsements (
    who         TEXT NOT NULL,
    tag         TEXT NOT NULL,
    source      TEXT NOT NULL,
    program     TEXT,
    until       TEXT,
    because     TEXT
);

-- No label ever holds both tags.
CREATE TABLE conflicts (
    tag         TEXT NOT NULL,
    other       TEXT NOT NULL,
    because     TEXT
);

CREATE TABLE settings (
    name        TEXT NOT NULL PRIMARY KEY,
    value       TEXT NOT NULL,
    because     TEXT
);

-- One user's own limit, in place of what `settings` gives every user.
CREATE TABLE quotas (
    who         TEXT NOT NULL,
    name        TEXT NOT NULL,           -- 'labels_per_user', 'tags_per_user' or 'submissions_per_user'
    value       TEXT NOT NULL,
    because     TEXT
);

-- For a while, these users are refused nothing on account of this tag. The log says what they need.
CREATE TABLE trials (
    who         TEXT NOT NULL,
    tag         TEXT NOT NULL,
    until       TEXT NOT NULL,
    because     TEXT
);

-- A name that a release has may be at this private address. `ca` vouches for it.
CREATE TABLE hosts (
    name        TEXT NOT NULL,
    address     TEXT,                    -- ADDRESS[/PREFIX]; it may be NULL if there is a ca
    ca          TEXT,                    -- a certificate, in PEM
    because     TEXT
);

-- On requests to this https:// destination, the gateway sets a header that holds a secret.
CREATE TABLE credentials (
    who         TEXT NOT NULL,
    tag         TEXT NOT NULL,
    destination TEXT NOT NULL,
    secret      TEXT NOT NULL,           -- the name that `citadel secret set` gave it
    header      TEXT NOT NULL,           -- such as 'Authorization: Bearer {}'
    program     TEXT,
    until       TEXT,
    because     TEXT
);

-- Files with the tag may be published once so many of these users, other than whoever submitted
-- them, have approved them.
CREATE TABLE reviews (
    tag         TEXT NOT NULL,
    who         TEXT NOT NULL,
    approvals   TEXT NOT NULL,           -- a number
    because     TEXT
);

-- Who may sign with a key that the monitor keeps.
CREATE TABLE signers (
    who         TEXT NOT NULL,
    key         TEXT NOT NULL,           -- the name that `citadel key` gave it
    tag         TEXT,                    -- if given, only processes that have it
    program     TEXT,
    until       TEXT,
    because     TEXT
);

-- Other hosts, to which a label can be released as 'peer:NAME'.
CREATE TABLE peers (
    name        TEXT NOT NULL,
    key         TEXT NOT NULL,           -- its monitor's, as `citadel status` shows it there
    address     TEXT NOT NULL,           -- ADDRESS:PORT
    because     TEXT
);
