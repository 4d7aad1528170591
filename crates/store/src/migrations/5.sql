-- One row for each call of a model. Retention leaves them, as it does `spending`, in which the conductor's vigne is ''.
CREATE TABLE model_calls (
    id        TEXT NOT NULL UNIQUE,
    at        INTEGER NOT NULL, -- seconds since 1970
    -- These four are NULL for the conductor.
    vigne     TEXT,
    run       TEXT,
    step      INTEGER,
    attempt   INTEGER,
    funder    TEXT, -- NULL if the owner's key paid
    model     TEXT, -- NULL if an agent did not say
    estimated INTEGER NOT NULL,
    -- These four do not overlap.
    uncached_input_tokens INTEGER NOT NULL,
    cache_read_tokens     INTEGER NOT NULL,
    cache_write_tokens    INTEGER NOT NULL,
    output_tokens         INTEGER NOT NULL
) STRICT;
CREATE INDEX model_calls_by_step ON model_calls (run, step);
CREATE INDEX model_calls_by_time ON model_calls (at);
