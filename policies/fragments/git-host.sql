-- SPDX-License-Identifier: Apache-2.0
-- Lets alice's isolated jobs with the tag `project` clone and fetch one repository over HTTPS. They
-- cannot push to it, or reach another on that host. Append it to your policy, and put in your own
-- user, tag and repository.
--
-- To find the paths that a job really uses, such as those of submodules, run it once with
-- `citadel run --isolate`. `citadel log --rows` then prints a row for each request that was refused.
-- Keep only the rows that you agree with.
--
-- The host still sees all that the job puts in these requests. For SSH the row would be
-- 'host:git.example.com:22', which cannot tell a fetch from a push, or one repository from another.

INSERT OR IGNORE INTO tags (name) VALUES ('project');

-- The remote's URL must be spelt as it is here, with ".git". A fetch is a POST to git-upload-pack,
-- which is named for what the server does. To allow pushes, add the same row for git-receive-pack.
INSERT INTO releases (who, tag, destination, because) VALUES
    ('user:alice', 'project', 'GET https://git.example.com/team/project.git/info/refs',
     'git finds the branches'),
    ('user:alice', 'project', 'POST https://git.example.com/team/project.git/git-upload-pack',
     'git fetches');
