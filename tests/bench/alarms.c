/* How often `outliers` and a watch cry wolf on simulated fleets. Fails if one misses its target. */
#include <stdio.h>

#include "tests/unit/views/simulation.h"

enum { TRIALS = 300, MIN_NAMED = 285, MAX_FAILED = 6 };
enum { WATCHES = 60, RUNS = 48, MAX_REGRESSED_PERCENT = 2 };

int main(void)
{
    Outcomes alike = simulate_outliers(1, TRIALS), odd = simulate_outliers(2, TRIALS);
    printf("alarms: %d trials of outliers\n", TRIALS);
    printf("  hosts that are alike: %u have a row (target %d)\n", alike.failed, MAX_FAILED);
    printf("  twice the cost on one: named first in %u (target %d), and nothing else in %u\n",
           odd.named, MIN_NAMED, odd.alone);
    WatchOutcomes watches = simulate_watches(WATCHES, RUNS);
    printf("  %d watches of %d runs: %u have a finding; %u runs regress (target %d%%)\n", WATCHES,
           RUNS, watches.alarmed, watches.regressed_runs, MAX_REGRESSED_PERCENT);
    return alike.failed > MAX_FAILED || odd.named < MIN_NAMED ||
           100 * watches.regressed_runs > MAX_REGRESSED_PERCENT * WATCHES * RUNS;
}
