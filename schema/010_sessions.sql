-- Sign-ins of the web console. A row stands for its token, and holds only while that does.
CREATE TABLE session (
    hash text PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('cookie', 'link')),
    token_id bigint NOT NULL REFERENCES token ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);
CREATE INDEX session_expiry ON session (expires_at);
