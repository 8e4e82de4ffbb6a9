-- SPDX-License-Identifier: Apache-2.0
-- Only what alice has vetted, and what her workers made of it, gets into /srv/pipeline.

INSERT INTO tags (name, kind) VALUES ('vetted', 'integrity');
INSERT INTO paths (path, tag) VALUES ('/srv/pipeline', 'vetted');
INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'vetted', 'add');

INSERT INTO endorsements (who, tag, source, because)
VALUES ('user:alice', 'vetted', 'directory:/usr', 'the workers are Debian''s programs');
