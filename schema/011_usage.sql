-- The latest CPU and memory reading of each host. Its processes are in one value, so that a reading
-- writes one row.
CREATE TABLE host_usage (
    host_id bigint PRIMARY KEY REFERENCES host ON DELETE CASCADE,
    measured_at timestamptz NOT NULL,
    totals jsonb NOT NULL,
    processes jsonb NOT NULL
);
