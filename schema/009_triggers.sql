-- Standing triggers, and the times that they fired.

-- Set for a trigger's rule. Rules that share a tally share each process's count.
ALTER TABLE rule ADD tally text;

CREATE TABLE standing_trigger (
    name text PRIMARY KEY,
    rule_id text NOT NULL REFERENCES rule,
    conditions jsonb NOT NULL,
    count integer NOT NULL, -- for each process
    fleet_limit integer,
    fleet_window_ms bigint,
    expires_at timestamptz,
    webhook text,
    collector_url text NOT NULL, -- for the webhook's links
    set_by text NOT NULL,
    set_at timestamptz NOT NULL,

    -- Under the present tally. They outlive the rows of firing.
    fired bigint NOT NULL DEFAULT 0,
    suppressed bigint NOT NULL DEFAULT 0
);

-- The latest. What a target said, a message or a path, is kept only with the capture.
CREATE TABLE firing (
    id text PRIMARY KEY, -- its agent's, and for a trace also the capture's
    trigger text NOT NULL REFERENCES standing_trigger ON DELETE CASCADE,
    tally text NOT NULL,
    host_id bigint NOT NULL REFERENCES host,
    pid integer NOT NULL,
    start_ticks bigint NOT NULL,
    service text,
    cause jsonb NOT NULL,
    fired_at timestamptz NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now(),
    taken boolean NOT NULL,
    reason text, -- why it was suppressed, or yielded no capture
    run_id text, -- of a heap or dump

    delivery text, -- as for a finding
    attempts integer NOT NULL DEFAULT 0,
    attempt_at timestamptz NOT NULL DEFAULT '-infinity',
    delivery_error text
);
CREATE INDEX firing_of_trigger ON firing (trigger, taken, fired_at);
CREATE INDEX firing_to_deliver ON firing (attempt_at) WHERE delivery = 'pending';

-- The job of a trigger's heaps or dumps, and what fired each run until its agent has been told.
ALTER TABLE job ADD trigger text;
ALTER TABLE run ADD cause jsonb;
CREATE INDEX run_with_cause ON run (id) WHERE cause IS NOT NULL;
