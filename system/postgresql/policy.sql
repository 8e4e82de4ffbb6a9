-- SPDX-License-Identifier: Apache-2.0
-- Debian's PostgreSQL keeps the cluster "main" under the tag medical, and serves only clients that
-- have the tag. The first path has the cluster's version, so on Debian 13 change 15 to 17.
-- Apply this alone, or after your own rows.

INSERT INTO tags (name) SELECT 'medical' EXCEPT SELECT name FROM tags;

-- The data, the log, which quotes queries, and the socket.
INSERT INTO paths (path, tag) VALUES
    ('/var/lib/postgresql/15/main', 'medical'),
    ('/var/log/postgresql', 'medical'),
    ('/run/postgresql', 'medical');

-- The socket's folder is new at each boot.
INSERT INTO settings (name, value) SELECT 'refresh', 'on' EXCEPT SELECT name, value FROM settings;

-- systemd starts the server as root, and postgres administers it.
INSERT INTO grants (who, tag, privilege)
VALUES ('user:root', 'medical', 'add'), ('user:postgres', 'medical', 'add')
EXCEPT SELECT who, tag, privilege FROM grants;

-- The server needs no release. These let errors at its start reach the journal, and psql print.
INSERT INTO releases (who, tag, destination)
VALUES ('user:root', 'medical', 'output'), ('user:postgres', 'medical', 'output')
EXCEPT SELECT who, tag, destination FROM releases;
