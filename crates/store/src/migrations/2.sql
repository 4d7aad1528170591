-- An id is never used twice, since prompts and people refer to it.
CREATE TABLE memory (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    scope    TEXT NOT NULL,    -- as JSON
    name     TEXT NOT NULL,    -- of the vigne or the parcelle; empty for the vignoble
    title    TEXT NOT NULL COLLATE NOCASE,
    content  TEXT NOT NULL,
    run      TEXT,             -- NULL if a person wrote it
    saved_at INTEGER NOT NULL, -- microseconds since 1970
    UNIQUE (scope, name, title)
) STRICT;

CREATE VIRTUAL TABLE memory_words USING fts5(
    title, body, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
);

CREATE TRIGGER memory_forgotten AFTER DELETE ON memory BEGIN
    DELETE FROM memory_words WHERE rowid = old.id;
END;
