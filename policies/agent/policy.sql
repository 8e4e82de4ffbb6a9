-- SPDX-License-Identifier: Apache-2.0
-- An untrusted agent works in /srv/work. It can reach the proxy, and alice's terminal.

INSERT INTO tags (name) VALUES ('project');
INSERT INTO paths (path, tag) VALUES ('/srv/work', 'project');

-- `remove` lets alice publish. `citadel run` strips it from the agent.
INSERT INTO grants (who, tag, privilege) VALUES
    ('user:alice', 'project', 'add'),
    ('user:alice', 'project', 'remove');

-- The port is below 1024, so that no other user can listen there in the proxy's place.
INSERT INTO releases (who, tag, destination, because) VALUES
    ('user:alice', 'project', 'connect:127.0.0.1:888', 'the proxy forwards only to the API'),
    ('user:alice', 'project', 'output', 'alice reviews the work');
