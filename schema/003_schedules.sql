-- Schedules, their runs, and the regressions that their watches find.

ALTER TABLE run ADD not_before timestamptz; -- it stays queued until then

CREATE TABLE schedule (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    kind text NOT NULL,
    selector text NOT NULL,
    settings jsonb NOT NULL,
    labels jsonb NOT NULL,
    max_targets integer,
    parallel integer,
    every text,
    cron text,
    timezone text NOT NULL,
    jitter text NOT NULL,
    watch text,
    criteria jsonb NOT NULL, -- options for the watch's gate
    webhook text,
    set_by text NOT NULL,
    set_at timestamptz NOT NULL,

    due_at timestamptz NOT NULL,
    paused_reason text,
    failures integer NOT NULL DEFAULT 0, -- runs in a row
    rotation bigint NOT NULL DEFAULT 0   -- where max_targets goes on
);

-- The latest runs. One outlives its job.
CREATE TABLE schedule_run (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    schedule_id bigint NOT NULL REFERENCES schedule ON DELETE CASCADE,
    due_at timestamptz NOT NULL,
    started_at timestamptz NOT NULL,
    job_id bigint,
    state text NOT NULL, -- running, done, partial, failed, stopped, aborted, empty or missed
    matched integer NOT NULL,
    targets integer NOT NULL,
    done integer NOT NULL DEFAULT 0,
    failed integer NOT NULL DEFAULT 0,
    skipped integer NOT NULL DEFAULT 0, -- times that came due while it ran
    offline jsonb NOT NULL,
    note text,
    error text,
    watched text, -- the watch that `verdicts` answers
    verdicts jsonb
);
CREATE INDEX schedule_run_of_schedule ON schedule_run (schedule_id, id);
CREATE UNIQUE INDEX schedule_run_alone ON schedule_run (schedule_id) WHERE state = 'running';

-- A finding outlives its schedule.
CREATE TABLE finding (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    schedule text NOT NULL,
    comparison text NOT NULL, -- in words, without the times that move from run to run
    found_at timestamptz NOT NULL,
    service text,
    base text NOT NULL,
    test text NOT NULL,
    command text NOT NULL,
    unit text,
    methods jsonb NOT NULL, -- the worst, with their figures
    names text[] NOT NULL,  -- all of them
    warnings jsonb NOT NULL,
    passes integer NOT NULL DEFAULT 0, -- of the same comparison, in a row
    cleared_at timestamptz,

    delivery text, -- pending, delivered or failed; NULL without a webhook
    attempts integer NOT NULL DEFAULT 0,
    attempt_at timestamptz,
    delivery_error text
);
CREATE INDEX finding_of_schedule ON finding (schedule, id);
CREATE INDEX finding_to_deliver ON finding (attempt_at) WHERE delivery = 'pending';
