CREATE TABLE capsules (
    vigne  TEXT NOT NULL,
    iid    INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (vigne, iid)
) STRICT;

-- The project that a vigne's runs and capsules are in, from the first of them on.
CREATE TABLE bindings (
    vigne   TEXT PRIMARY KEY,
    project INTEGER NOT NULL,
    repo    TEXT NOT NULL -- as vignes.yaml last named it
) STRICT;
