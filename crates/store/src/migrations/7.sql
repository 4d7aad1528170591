-- The issue or merge request, as `#3` or `!3`, where a comment has started the run. Such a run has no `issue`.
ALTER TABLE runs ADD COLUMN request TEXT;
CREATE INDEX runs_by_request ON runs (vigne, request) WHERE request IS NOT NULL;

-- The items where the bot has been mentioned.
CREATE TABLE conversations (
    vigne    TEXT NOT NULL,
    item     TEXT NOT NULL,
    -- It is read without waiting for a further mention.
    followed INTEGER NOT NULL,
    record   TEXT NOT NULL,
    PRIMARY KEY (vigne, item)
) STRICT;
CREATE INDEX conversations_followed ON conversations (vigne) WHERE followed;

-- Since when mentions in a vigne are answered, and up to when they have been listed. In seconds, by the forge's clock.
CREATE TABLE listening (
    vigne  TEXT PRIMARY KEY,
    since  INTEGER NOT NULL,
    listed INTEGER NOT NULL
) STRICT;
