CREATE TABLE capsules (
    vigne  TEXT NOT NULL,
    iid    INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (vigne, iid)
) STRICT;
