-- Each `record` is the JSON of a type in the policy crate. The other columns repeat what is searched for.

CREATE TABLE runs (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE,
    vigne  TEXT NOT NULL,
    issue  INTEGER,
    reaped INTEGER NOT NULL,
    -- When it was reaped, in seconds since 1970.
    ended  INTEGER,
    -- Its files are gone. The row stays, so that its id and its issue are not taken up again.
    removed INTEGER NOT NULL DEFAULT 0,
    record TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX one_run_at_a_time_per_issue ON runs (vigne, issue) WHERE NOT reaped;
CREATE INDEX runs_by_issue ON runs (vigne, issue);

CREATE TABLE issues (
    vigne  TEXT NOT NULL,
    iid    INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (vigne, iid)
) STRICT;

CREATE TABLE merge_requests (
    run    TEXT NOT NULL REFERENCES runs (id),
    iid    INTEGER NOT NULL,
    record TEXT NOT NULL,
    -- An operator has untracked it. The record stays, so that tracking it again delivers nothing twice.
    aside  INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, iid)
) STRICT;

CREATE TABLE events (
    seq    INTEGER PRIMARY KEY AUTOINCREMENT,
    id     TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL
) STRICT;

-- How far each reader of the event log has come.
CREATE TABLE cursors (
    reader TEXT PRIMARY KEY,
    seq    INTEGER NOT NULL
) STRICT;

CREATE TABLE inbox (
    run   TEXT NOT NULL REFERENCES runs (id),
    event TEXT NOT NULL REFERENCES events (id),
    -- The commit that the event is about, if it means nothing once another is the head.
    head  TEXT,
    -- The run's journal holds it. The row stays, since a rewind can give the event back.
    taken INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, event)
) STRICT;

-- Rows stay after they are sent: they are the memory of what GitLab has been told.
CREATE TABLE outbox (
    seq     INTEGER PRIMARY KEY,
    key     TEXT NOT NULL UNIQUE,
    vigne   TEXT NOT NULL,
    record  TEXT NOT NULL,
    pending INTEGER NOT NULL DEFAULT 1,
    -- When the last request ended that GitLab may have acted on.
    tried   TEXT,
    receipt TEXT,
    error   TEXT
) STRICT;
CREATE INDEX outbox_pending ON outbox (seq) WHERE pending;

-- Tokens by day, in UTC.
CREATE TABLE spending (
    day    TEXT NOT NULL,
    vigne  TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    PRIMARY KEY (day, vigne)
) STRICT;

-- The switches that an operator has turned on.
CREATE TABLE switches (
    name TEXT PRIMARY KEY
) STRICT;
