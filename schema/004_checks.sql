-- What each agent found that its host can capture.

ALTER TABLE host ADD checks jsonb NOT NULL DEFAULT '[]';
