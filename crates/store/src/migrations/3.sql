CREATE TABLE schedules (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;
