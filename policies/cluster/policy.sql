-- SPDX-License-Identifier: Apache-2.0
-- alice computes over medical records on three hosts. Each host applies this same file, with the
-- monitor keys that `citadel status` shows in the places of HEAD_KEY, ONE_KEY and TWO_KEY.

INSERT INTO tags (name) VALUES ('medical');
INSERT INTO paths (path, tag) VALUES ('/srv/clinic', 'medical');
INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'medical', 'add');
INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'medical', 'output');

INSERT INTO peers (name, key, address) VALUES
    ('head', 'HEAD_KEY', '192.0.2.1:7420'),
    ('one',  'ONE_KEY',  '192.0.2.2:7420'),
    ('two',  'TWO_KEY',  '192.0.2.3:7420');

INSERT INTO releases (who, tag, destination, because)
SELECT 'user:alice', 'medical', 'peer:' || name, 'the cluster' FROM peers;
