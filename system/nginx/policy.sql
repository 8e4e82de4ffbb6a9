-- SPDX-License-Identifier: Apache-2.0
-- Debian's nginx serves /srv/records on port 8443. Apply this alone, or after your own rows.

INSERT INTO tags (name) SELECT 'medical' EXCEPT SELECT name FROM tags;
INSERT INTO paths (path, tag) SELECT '/srv/records', 'medical' EXCEPT SELECT path, tag FROM paths;

-- The workers' temporary files. Their parent stays unlabelled, or dpkg could not upgrade nginx.
INSERT INTO paths (path, tag) VALUES
    ('/var/lib/nginx/body', 'medical'),
    ('/var/lib/nginx/fastcgi', 'medical'),
    ('/var/lib/nginx/proxy', 'medical'),
    ('/var/lib/nginx/scgi', 'medical'),
    ('/var/lib/nginx/uwsgi', 'medical');

-- /run is new at each boot, and nginx is another file after each upgrade.
INSERT INTO settings (name, value) SELECT 'refresh', 'on' EXCEPT SELECT name, value FROM settings;

-- The master runs as root, and its workers as www-data.
INSERT INTO grants (who, tag, privilege, because)
VALUES ('user:root', 'medical', 'add', 'systemd starts nginx');

-- The logs are unlabelled, so that logrotate and their usual readers work: log nothing secret.
INSERT INTO releases (who, program, tag, destination, because) VALUES
    ('user:root', '/usr/sbin/nginx', 'medical', 'accept:8443', 'the master listens'),
    ('user:root', '/usr/sbin/nginx', 'medical', 'directory:/run', 'the pid file'),
    ('user:root', '/usr/sbin/nginx', 'medical', 'directory:/var/log/nginx', 'the logs'),
    ('user:www-data', '/usr/sbin/nginx', 'medical', 'accept:8443', 'the workers answer'),
    ('user:www-data', '/usr/sbin/nginx', 'medical', 'directory:/var/log/nginx', 'the logs');

-- With this row, root can also read the records through "citadel run". Without it, nginx works but
-- cannot say why it failed to start.
INSERT INTO releases (who, tag, destination, because)
VALUES ('user:root', 'medical', 'output', 'errors at the start of nginx go to the journal');
