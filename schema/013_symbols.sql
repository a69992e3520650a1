-- Portable PDBs that builds have uploaded. An id names one build of one assembly.
CREATE TABLE symbol_file (
    id text PRIMARY KEY,
    name text NOT NULL,
    sha256 text NOT NULL,
    content bytea NOT NULL,
    documents integer NOT NULL,
    embedded_sources integer NOT NULL,
    source_link boolean NOT NULL,
    uploaded_by text NOT NULL,
    uploaded_at timestamptz NOT NULL,
    ttl interval, -- from each upload or use; NULL, as is expires_at, for ever
    expires_at timestamptz
);
CREATE INDEX symbol_file_name ON symbol_file ((name || '/' || id));
CREATE INDEX symbol_file_expiry ON symbol_file (expires_at);

-- Files that are still arriving.
CREATE TABLE symbol_part (
    id text NOT NULL,
    token_id bigint NOT NULL REFERENCES token ON DELETE CASCADE,
    number integer NOT NULL,
    content bytea NOT NULL,
    sent_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (id, token_id, number)
);
