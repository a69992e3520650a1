-- Access, the fleet, jobs, and the captures that they yield.

-- One row: what all collectors of a deployment share.
CREATE TABLE deployment (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    authority_certificate text NOT NULL,
    authority_key text NOT NULL,
    link_key text NOT NULL
);

CREATE TABLE token (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    hash text NOT NULL UNIQUE,
    role text NOT NULL,
    allow_capture text,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    revoked_at timestamptz
);
CREATE UNIQUE INDEX token_name ON token (name) WHERE revoked_at IS NULL;

CREATE TABLE audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    address text,
    action text NOT NULL,
    subject text NOT NULL,
    details jsonb NOT NULL
);

CREATE TABLE host (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    credential_hash text NOT NULL UNIQUE,
    labels jsonb NOT NULL DEFAULT '{}',
    agent_version text,
    abilities jsonb NOT NULL DEFAULT '[]',
    enrolled_at timestamptz NOT NULL DEFAULT now(),
    last_seen_at timestamptz,
    online_until timestamptz NOT NULL DEFAULT '-infinity',
    revoked_at timestamptz
);

CREATE TABLE process (
    host_id bigint NOT NULL REFERENCES host ON DELETE CASCADE,
    pid integer NOT NULL,
    start_ticks bigint NOT NULL,
    dotnet boolean NOT NULL,
    labels jsonb NOT NULL, -- the host's included
    problem text,
    PRIMARY KEY (host_id, pid)
);

CREATE TABLE job (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    selector text NOT NULL,
    settings jsonb NOT NULL,
    parallel integer,
    wanted text NOT NULL DEFAULT 'run',
    token_id bigint REFERENCES token,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- A job's work on one target. Ids are random because agents keep them on disk.
CREATE TABLE run (
    id text PRIMARY KEY DEFAULT replace(gen_random_uuid()::text, '-', ''),
    job_id bigint NOT NULL REFERENCES job ON DELETE CASCADE,
    host_id bigint NOT NULL REFERENCES host,
    pid integer NOT NULL,
    start_ticks bigint NOT NULL,
    labels jsonb NOT NULL,
    state text NOT NULL,
    active boolean NOT NULL GENERATED ALWAYS AS (
        state IN ('queued', 'pending', 'starting', 'recording', 'finishing', 'uploading')
    ) STORED,
    error text,
    elapsed_ms bigint NOT NULL DEFAULT 0,
    bytes bigint NOT NULL DEFAULT 0,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX run_of_job ON run (job_id);
CREATE INDEX run_active ON run (host_id) WHERE active;

CREATE TABLE upload (
    id text PRIMARY KEY, -- becomes the capture's
    owner text NOT NULL,
    run_id text,
    bytes bigint NOT NULL,
    sha256 text NOT NULL,
    parts integer NOT NULL DEFAULT 0,
    details jsonb NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE capture (
    id text PRIMARY KEY,
    owner text NOT NULL,
    run_id text,
    job_id bigint,
    state text NOT NULL DEFAULT 'ingesting', -- then done, incomplete or failed
    error text,
    kind text NOT NULL,
    labels jsonb NOT NULL,
    started_at timestamptz(3) NOT NULL,
    duration_ms bigint NOT NULL DEFAULT 0,
    received_at timestamptz NOT NULL DEFAULT now(),
    file_name text,
    bytes bigint NOT NULL,
    sha256 text NOT NULL,
    format text,
    settings jsonb,
    quality jsonb,
    -- The ingest queue: what the uploader stated, which beats what the file says, and the lease.
    details jsonb,
    attempts integer NOT NULL DEFAULT 0,
    leased_until timestamptz
);
CREATE INDEX capture_by_time ON capture (started_at, id);
CREATE INDEX capture_by_label ON capture USING gin (labels jsonb_path_ops);
CREATE INDEX capture_of_job ON capture (job_id) WHERE job_id IS NOT NULL;
CREATE INDEX capture_to_ingest ON capture (received_at) WHERE state = 'ingesting';

-- The dictionary that compact profiles refer to. An id is never used twice.
CREATE TABLE frame (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    hash uuid NOT NULL UNIQUE, -- of the name, which can be too long for an index
    module text NOT NULL,
    function text NOT NULL,
    kind smallint NOT NULL
);

CREATE TABLE profile (
    capture_id text PRIMARY KEY REFERENCES capture ON DELETE CASCADE,
    data bytea NOT NULL
);
ALTER TABLE profile ALTER data SET STORAGE EXTERNAL; -- it is compressed already
