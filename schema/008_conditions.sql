-- Captures that wait for a condition.

ALTER TABLE capture ADD trigger jsonb; -- what fired it, and when

-- A heap or dump that waits for a condition asks for its turn to pause only when that has fired.
ALTER TABLE run
    ADD turn_asked integer NOT NULL DEFAULT 0, -- numbers the request; 0 while it needs no turn
    ADD turn_given integer NOT NULL DEFAULT 0;
