-- Old continuous profiles are merged by the hour.

-- How many profiles were merged into this one; 0 for one that stays apart; NULL until that is known.
ALTER TABLE capture ADD merged integer;
ALTER TABLE baseline_part ADD merged integer;

CREATE INDEX capture_to_merge
    ON capture (date_trunc('hour', started_at AT TIME ZONE 'UTC'), coalesce(labels ->> 'host', ''))
    WHERE artefact_why = 'continuous' AND merged IS NULL;
CREATE INDEX capture_merged ON capture (started_at) WHERE merged > 0;
CREATE INDEX capture_taken_by_host ON capture ((labels ->> 'host'), started_at)
    WHERE artefact_why <> 'continuous';
