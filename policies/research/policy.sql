-- SPDX-License-Identifier: Apache-2.0
-- A research environment. Analysts (group 3000) work on records in PostgreSQL, and a result leaves
-- once two reviewers (group 3001) have approved it. Nobody has 'remove', and nobody has 'output'.

INSERT INTO tags (name) VALUES ('medical');

INSERT INTO paths (path, tag, because) VALUES
    ('/var/lib/postgresql', 'medical', 'the records'),
    ('/var/log/postgresql', 'medical', 'the log quotes queries'),
    ('/run/postgresql', 'medical', 'only labelled clients may connect'),
    ('/srv/work', 'medical', 'the analysts'' files'),
    ('/srv/dumps', 'medical', 'the nightly dump');

-- The socket's folder is new at each boot.
INSERT INTO settings (name, value) VALUES ('refresh', 'on');

-- systemd starts the server as root, and postgres administers it.
INSERT INTO grants (who, tag, privilege) VALUES
    ('group:3000', 'medical', 'add'),
    ('group:3001', 'medical', 'add'),
    ('user:root', 'medical', 'add'),
    ('user:postgres', 'medical', 'add');

INSERT INTO releases (who, tag, destination) VALUES
    ('group:3000', 'medical', 'terminal'),
    ('group:3001', 'medical', 'terminal'),
    ('user:postgres', 'medical', 'terminal'),
    ('user:root', 'medical', 'backup');

INSERT INTO reviews (tag, who, approvals) VALUES ('medical', 'group:3001', 2);
