-- SPDX-License-Identifier: Apache-2.0
-- Lets alice's isolated jobs with the tag `project` install packages with pip and npm, and not
-- upload any. Append it to your policy, and put in your own user, tag and index.
--
-- To find the names and paths that a job really uses, run it once with `citadel run --isolate`.
-- `citadel log --rows` then prints a row for each request that was refused. A job stops at its first
-- refusal, so repeat this, or give it a row in `trials`. Keep only the rows that you agree with.
--
-- The index still learns which paths the job asks for, and a job can spell out data in those. Prefer
-- a mirror of your own to an index where strangers can count the downloads of their packages.

INSERT OR IGNORE INTO tags (name) VALUES ('project');

-- pip reads a page for each package, and then the files that the page links to. Public indexes often
-- keep those under a second name.
INSERT INTO releases (who, tag, destination, because) VALUES
    ('user:alice', 'project', 'GET https://packages.example.com/simple/', 'pip finds versions'),
    ('user:alice', 'project', 'GET https://packages.example.com/packages/', 'pip downloads');

-- `npm publish` is a PUT, and is refused. So is `npm audit`, which would POST the list of the
-- project's dependencies; `npm install` carries on without it.
INSERT INTO releases (who, tag, destination, because) VALUES
    ('user:alice', 'project', 'GET https://packages.example.com/npm/', 'npm installs');
