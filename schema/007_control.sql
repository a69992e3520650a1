-- Manual control, continuous schedules and presets.

-- How many of each command a manual job has had, and which came last.
ALTER TABLE job
    ADD starts integer NOT NULL DEFAULT 0,
    ADD snapshots integer NOT NULL DEFAULT 0,
    ADD start_was_last boolean NOT NULL DEFAULT false;

ALTER TABLE run DROP active;
ALTER TABLE run
    ADD active boolean NOT NULL GENERATED ALWAYS AS (
        state IN ('queued', 'pending', 'starting', 'waiting', 'recording', 'finishing', 'uploading')
    ) STORED,
    ADD obeyed integer NOT NULL DEFAULT 0, -- commands that have taken effect
    ADD files integer NOT NULL DEFAULT 0;  -- captures that the agent has made
CREATE INDEX run_active ON run (host_id) WHERE active;

-- What agents do by themselves, to whatever matches. A rule never changes, and stays when it is no
-- longer in force, because its captures may still be in spools.
CREATE TABLE rule (
    id text PRIMARY KEY, -- a hash of the rest
    kind text NOT NULL,
    selector text NOT NULL,
    settings jsonb NOT NULL,
    labels jsonb NOT NULL,
    budget_ppm integer NOT NULL
);

-- Both are set for a continuous schedule.
ALTER TABLE schedule ADD budget text, ADD rule_id text REFERENCES rule;

-- What each agent last said of the processes that its rules match.
CREATE TABLE rule_report (
    host_id bigint PRIMARY KEY REFERENCES host ON DELETE CASCADE,
    targets jsonb NOT NULL
);

CREATE TABLE preset (
    name text PRIMARY KEY,
    kind text NOT NULL,
    options jsonb NOT NULL,
    description text,
    set_by text NOT NULL,
    set_at timestamptz NOT NULL
);
