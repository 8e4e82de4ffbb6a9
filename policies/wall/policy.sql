-- SPDX-License-Identifier: Apache-2.0
-- alice advises two rival banks and a shop. No process of hers sees the files of both banks.

INSERT INTO tags (name) VALUES ('bank/*'), ('shop/*');

-- A family that conflicts with itself: no label holds two of its members.
INSERT INTO conflicts (tag, other, because) VALUES
    ('bank/*', 'bank/*', 'the banks are rivals'),
    ('shop/*', 'shop/*', 'the shops are rivals');

INSERT INTO paths (path, tag) VALUES
    ('/srv/clients/north', 'bank/north'),
    ('/srv/clients/south', 'bank/south'),
    ('/srv/clients/corner', 'shop/corner');

-- The first read picks the side.
INSERT INTO grants (who, tag, privilege, automatic) SELECT 'user:alice', name, 'add', TRUE FROM tags;
INSERT INTO releases (who, tag, destination) SELECT 'user:alice', name, 'output' FROM tags;
