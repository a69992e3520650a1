-- Findings expire, and a baseline knows the files that it was made from.

-- `label_sets` has the distinct labels of the captures that were compared.
ALTER TABLE finding
    ADD label_sets jsonb NOT NULL DEFAULT '[{}]',
    ADD judged boolean NOT NULL DEFAULT false, -- the next sweep sets its expiry
    ADD expires_at timestamptz NOT NULL DEFAULT 'infinity';
UPDATE finding SET label_sets = jsonb_build_array(
    jsonb_strip_nulls(jsonb_build_object('schedule', schedule, 'service', service, 'kind', 'cpu')));
CREATE INDEX finding_by_expiry ON finding (expires_at);
CREATE INDEX finding_to_judge ON finding (id) WHERE NOT judged;

ALTER TABLE baseline_part ADD sha256 text;
UPDATE baseline_part SET sha256 = (SELECT sha256 FROM capture WHERE capture.id = capture_id);
