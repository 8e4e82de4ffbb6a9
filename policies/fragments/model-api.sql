-- SPDX-License-Identifier: Apache-2.0
-- Lets alice's isolated jobs with the tag `project` call a model, with a key that they never see.
-- Append it to your policy, and put in your own user, tag and API. The owner stores the key with
--
--     citadel secret set model-api <key-file
--
-- To find the paths that a job really uses, run it once with `citadel run --isolate`.
-- `citadel log --rows` then prints a row for each request that was refused. Keep only the rows that
-- you agree with: clients also send telemetry, and a row for an API's file store allows uploads.
--
-- The provider gets whatever the job sends. If the API can fetch URLs or call tools for its caller,
-- the job can reach others through it, so turn that off for this key.

INSERT OR IGNORE INTO tags (name) VALUES ('project');

INSERT INTO releases (who, tag, destination, because) VALUES
    ('user:alice', 'project', 'POST https://api.example.com/v1/messages', 'the job asks the model');

-- The gateway puts this header in place of the job's own, so a client that insists on having a key
-- can be given any text. Use the header that your API reads, which may be 'X-Api-Key: {}'.
INSERT INTO credentials (who, tag, destination, secret, header) VALUES
    ('user:alice', 'project', 'https://api.example.com/v1/messages', 'model-api',
     'Authorization: Bearer {}');
