-- Baselines, and what retention needs.

CREATE TABLE baseline (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    source text NOT NULL,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL
);
