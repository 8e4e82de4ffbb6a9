-- SPDX-License-Identifier: Apache-2.0
-- Each customer's archive leaves only with a token for that customer. `run` puts the public key of
-- the authentication service in the place of AUTH_KEY.

INSERT INTO tags (name) VALUES ('customer/*');

-- The service runs as alice, who gets `add` and `remove` on each tag that she makes.
INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'customer/*', 'create');

-- The sender's user has no row. These count for a process with a token, and for its one tag.
INSERT INTO grants (who, tag, privilege) VALUES ('key:AUTH_KEY', 'customer/*', 'add');
INSERT INTO releases (who, tag, destination, because)
VALUES ('key:AUTH_KEY', 'customer/*', 'accept:8080', 'the customer has logged in');
