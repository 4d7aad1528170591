-- Money is in billionths of a US dollar. A call's is NULL for as long as its model has no price.
ALTER TABLE model_calls ADD COLUMN cost INTEGER;
CREATE INDEX model_calls_unpriced ON model_calls (model) WHERE cost IS NULL;
ALTER TABLE spending ADD COLUMN priced_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spending ADD COLUMN cost INTEGER NOT NULL DEFAULT 0;

-- Parts of a run's record. `ending` is the name of an `Ending`, and the sums are reals, which cannot overflow.
ALTER TABLE runs ADD COLUMN ending TEXT AS (iif(json_type(record, '$.phase.reaped') = 'object', 'stopped', record ->> '$.phase.reaped'));
ALTER TABLE runs ADD COLUMN tokens REAL AS (coalesce(record ->> 'tokens', 0));
ALTER TABLE runs ADD COLUMN priced_tokens REAL AS (coalesce(record ->> 'priced_tokens', 0));
ALTER TABLE runs ADD COLUMN cost REAL AS (round(coalesce(record ->> 'cost', 0) * 1e9));
ALTER TABLE runs ADD COLUMN left_red INTEGER AS (ending IS 'merged_but_red' OR record ->> 'left_red' IS NOT NULL);
ALTER TABLE runs ADD COLUMN is_left_to_people INTEGER AS (left_red OR ending IS 'breaker');

-- With these, what is shown all the time costs the same however many runs have ended.
CREATE INDEX runs_unreaped ON runs (seq) WHERE NOT reaped;
CREATE INDEX runs_ended ON runs (seq) WHERE reaped AND NOT removed;
CREATE INDEX runs_left_to_people ON runs (ended) WHERE is_left_to_people;
CREATE INDEX runs_merged ON runs (vigne, record ->> 'target', ended) WHERE ending = 'merged';
CREATE INDEX runs_continuing ON runs (vigne, record ->> 'branch') WHERE record ->> 'continued_from' IS NOT NULL;
CREATE INDEX issues_waiting ON issues (vigne, iid) WHERE record ->> 'waiting_for' IS NOT NULL;
CREATE INDEX events_by_run ON events (record ->> 'run');

-- The sums of the runs that have ended and that retention has not removed.
CREATE TABLE ended_totals (
    vigne         TEXT NOT NULL,
    parcelle      TEXT NOT NULL,
    ending        TEXT NOT NULL,
    runs          INTEGER NOT NULL,
    tokens        REAL NOT NULL,
    priced_tokens REAL NOT NULL,
    cost          REAL NOT NULL,
    PRIMARY KEY (vigne, parcelle, ending)
) STRICT;
INSERT INTO ended_totals
SELECT vigne, record ->> 'parcelle', ending, count(*), total(tokens), 0, 0 FROM runs WHERE reaped AND NOT removed GROUP BY 1, 2, 3;

CREATE TRIGGER run_changed AFTER UPDATE OF reaped, removed, record ON runs WHEN old.reaped OR new.reaped BEGIN
    INSERT INTO ended_totals
    SELECT old.vigne, old.record ->> 'parcelle', old.ending, -1, -old.tokens, -old.priced_tokens, -old.cost
    WHERE old.reaped AND NOT old.removed
    ON CONFLICT DO UPDATE SET runs = runs + excluded.runs, tokens = tokens + excluded.tokens,
        priced_tokens = priced_tokens + excluded.priced_tokens, cost = cost + excluded.cost;
    INSERT INTO ended_totals
    SELECT new.vigne, new.record ->> 'parcelle', new.ending, 1, new.tokens, new.priced_tokens, new.cost
    WHERE new.reaped AND NOT new.removed
    ON CONFLICT DO UPDATE SET runs = runs + excluded.runs, tokens = tokens + excluded.tokens,
        priced_tokens = priced_tokens + excluded.priced_tokens, cost = cost + excluded.cost;
END;
