-- Retention, and baselines.

-- A limit of 0 is one that the rule omits; the largest bigint is forever.
CREATE TABLE retention_rule (
    name text PRIMARY KEY,
    selector text, -- NULL for the default
    artefacts_ms bigint NOT NULL DEFAULT 0,
    profiles_ms bigint NOT NULL DEFAULT 0,
    max_bytes bigint NOT NULL DEFAULT 0,
    keep_last bigint NOT NULL DEFAULT 0,
    ceiling boolean NOT NULL DEFAULT false,
    grown boolean NOT NULL DEFAULT false -- artefacts came since max_bytes was last enforced
);
INSERT INTO retention_rule (name, selector, artefacts_ms, profiles_ms, ceiling)
VALUES ('default', NULL, 7 * 86400000::bigint, 90 * 86400000::bigint, false),
       ('heaps', 'kind=heap', 30 * 86400000::bigint, 0, false),
       ('dumps', 'kind=dump', 86400000, 86400000, true);

CREATE TABLE retention_state (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    all_judged boolean NOT NULL DEFAULT false, -- false while captures from before the rules remain
    frame_horizon integer NOT NULL DEFAULT 0   -- frames last used before this day may be gone
);
INSERT INTO retention_state DEFAULT VALUES;

ALTER TABLE job ADD ttl_ms bigint NOT NULL DEFAULT 0;

-- A capture's fate is written down whenever it changes, so reading and sweeping compare only times.
ALTER TABLE capture
    ADD note text,
    ADD pinned boolean NOT NULL DEFAULT false,
    ADD ttl_ms bigint NOT NULL DEFAULT 0,
    ADD has_artefact boolean NOT NULL DEFAULT true,
    ADD artefact_expires_at timestamptz NOT NULL DEFAULT 'infinity',
    ADD artefact_why text,
    ADD expires_at timestamptz NOT NULL DEFAULT 'infinity',
    ADD why text,
    ADD among_newest boolean NOT NULL DEFAULT false, -- for some rule's keep_last
    ADD budgets jsonb NOT NULL DEFAULT '[]';         -- the rules whose max_bytes it counts towards
CREATE INDEX capture_by_expiry ON capture (expires_at);
CREATE INDEX capture_by_artefact_expiry ON capture (artefact_expires_at) WHERE has_artefact;
CREATE INDEX capture_among_newest ON capture (kind, coalesce(labels ->> 'service', ''))
    WHERE among_newest;
CREATE INDEX capture_by_budget ON capture USING gin (budgets) WHERE budgets <> '[]';

-- Files that no row refers to any more, and that are still to be removed.
CREATE TABLE doomed_artefact (id text PRIMARY KEY);

-- Kept for a while, to say why a capture is gone and to refuse a second upload of it.
CREATE TABLE erased_capture (
    id text PRIMARY KEY,
    expires_at timestamptz NOT NULL,
    why text NOT NULL,
    erased_at timestamptz NOT NULL
);
CREATE INDEX erased_capture_by_time ON erased_capture (erased_at);

-- No foreign key can see into a compact profile. Instead, each of its frames has a `day` that is no
-- earlier than the profile's own. Days count from 1970.
ALTER TABLE frame ADD day integer NOT NULL DEFAULT 0;
ALTER TABLE profile ADD day integer NOT NULL DEFAULT 0;
CREATE INDEX frame_by_day ON frame (day);
CREATE INDEX profile_by_day ON profile (day);

CREATE TABLE baseline (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    source text NOT NULL,
    captures integer NOT NULL, -- when it was set
    created_by text NOT NULL,
    created_at timestamptz NOT NULL
);

-- A copy of a capture and its profile, which outlives them.
CREATE TABLE baseline_part (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    baseline_id bigint NOT NULL REFERENCES baseline ON DELETE CASCADE,
    capture_id text NOT NULL,
    kind text NOT NULL,
    labels jsonb NOT NULL,
    started_at timestamptz(3) NOT NULL,
    duration_ms bigint NOT NULL,
    format text NOT NULL,
    expires_at timestamptz NOT NULL DEFAULT 'infinity',
    day integer NOT NULL,
    data bytea NOT NULL,
    UNIQUE (baseline_id, capture_id)
);
ALTER TABLE baseline_part ALTER data SET STORAGE EXTERNAL;
CREATE INDEX baseline_part_of_capture ON baseline_part (capture_id);
CREATE INDEX baseline_part_by_expiry ON baseline_part (expires_at);
CREATE INDEX baseline_part_by_day ON baseline_part (day);
