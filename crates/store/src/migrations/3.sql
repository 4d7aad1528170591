CREATE TABLE schedules (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;

-- What operators told an agent. A later attempt at the step is told again.
CREATE TABLE messages (
    run  TEXT NOT NULL REFERENCES runs (id),
    step INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;
