-- SPDX-License-Identifier: Apache-2.0
-- An untrusted agent works in /srv/work. It can make one kind of request, and write to alice's terminal.

INSERT INTO tags (name) VALUES ('project'), ('production');
INSERT INTO paths (path, tag) VALUES ('/srv/work', 'project'), ('/srv/production', 'production');

-- `remove` lets alice publish. `citadel run` strips it from the agent.
INSERT INTO grants (who, tag, privilege) VALUES
    ('user:alice', 'project', 'add'),
    ('user:alice', 'project', 'remove'),
    ('user:alice', 'production', 'add');

-- The API may see the code. It may not see production data, which has no such row.
INSERT INTO releases (who, tag, destination, because) VALUES
    ('user:alice', 'project', 'POST https://api.example.com/v1/messages', 'the agent asks the model'),
    ('user:alice', 'project', 'output', 'alice reviews the work'),
    ('user:alice', 'production', 'output', 'alice looks into faults');

-- The owner stores the API's key with `citadel secret set api`, and only the gateway gets it.
INSERT INTO credentials (who, tag, destination, secret, header) VALUES
    ('user:alice', 'project', 'https://api.example.com/', 'api', 'Authorization: Bearer {}');
