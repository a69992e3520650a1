-- Captures that stop their target: heaps and dumps.

ALTER TABLE job ADD dry_run boolean NOT NULL DEFAULT false; -- it only asks agents for estimates

ALTER TABLE run
    ADD pauses boolean NOT NULL DEFAULT false,   -- so it waits for its turn
    ADD released boolean NOT NULL DEFAULT false, -- its turn has come
    ADD estimate jsonb;
