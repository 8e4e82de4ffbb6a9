-- SPDX-License-Identifier: Apache-2.0
-- Patient records that alice may analyse and nginx may serve. `make demo` runs this policy.

INSERT INTO tags (name) VALUES ('medical');

INSERT INTO paths (path, tag) VALUES
    ('/srv/records', 'medical'),
    ('/srv/reports', 'medical'),  -- alice's results
    ('/srv/portal', 'medical');   -- nginx's log and pid file

INSERT INTO grants (who, tag, privilege) VALUES
    ('user:alice', 'medical', 'add'),
    ('user:www-data', 'medical', 'add');

INSERT INTO releases (who, tag, destination, because)
VALUES ('user:alice', 'medical', 'output', 'alice may see the records on her terminal');

INSERT INTO releases (who, program, tag, destination, because)
VALUES ('user:www-data', '/usr/sbin/nginx', 'medical', 'accept:8443', 'the patient portal');
