/*
 * Seeded fleets, run through the diff view. Each capture has 3,000 samples of 10 ms over 300
 * Zipf-distributed methods, with 5% of lasting noise for each host and 10% for each capture.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    SCENARIO_UNCHANGED,
    SCENARIO_GROWTH,  /* one method goes from 2.0% to 2.5% */
    SCENARIO_CANARY,  /* one unchanged host against 16 */
    SCENARIO_TRAFFIC, /* twice the samples */
    SCENARIO_RENAME,  /* of that method */
    SCENARIO_COUNT,
} Scenario;

typedef struct {
    unsigned failed; /* the gate did not pass */
    unsigned named;  /* the method regressed */
    unsigned alone;  /* and nothing else did */
    unsigned moved;  /* both of its names have moved */
} Outcomes;

/** Runs trials with the seeds from 1 on. Each has 16 hosts a side, with 10 captures each. */
Outcomes simulate(Scenario scenario, unsigned trials);

/** `outliers` on 16 hosts, of which one has `factor` times the cost in that method. */
Outcomes simulate_outliers(double factor, unsigned trials);

enum { RUNS_BETWEEN_RESTARTS = 24 }; /* at which every host gets new lasting noise */

typedef struct {
    unsigned alarmed; /* watches with any finding */
    unsigned regressed_runs;
} WatchOutcomes;

/** Watches of an unchanged fleet: after each run, its last 10 against a baseline of 10. */
WatchOutcomes simulate_watches(unsigned watches, unsigned runs);
