/* Runs each scenario of the simulation 1,000 times. Fails if one misses its target. */
#include <glib.h>
#include <stdio.h>

#include "tests/unit/views/simulation.h"

enum { TRIALS = 1000, MIN_NAMED = 950, MAX_FAILED = 20 };

typedef struct {
    Scenario scenario;
    Outcomes outcomes;
} Work;

static void *run_scenario(void *context)
{
    Work *work = context;
    work->outcomes = simulate(work->scenario, TRIALS);
    return NULL;
}

int main(void)
{
    static const char *const titles[SCENARIO_COUNT] = {
        [SCENARIO_UNCHANGED] = "unchanged fleets",
        [SCENARIO_CANARY] = "one unchanged canary",
        [SCENARIO_TRAFFIC] = "twice the traffic",
        [SCENARIO_RENAME] = "a rename",
    };
    Work work[SCENARIO_COUNT];
    GThread *threads[SCENARIO_COUNT];
    for (Scenario scenario = 0; scenario < SCENARIO_COUNT; scenario++) {
        work[scenario].scenario = scenario;
        threads[scenario] = g_thread_new("scenario", run_scenario, &work[scenario]);
    }
    for (Scenario scenario = 0; scenario < SCENARIO_COUNT; scenario++)
        g_thread_join(threads[scenario]);

    printf("verdicts: %d trials each\n", TRIALS);
    Outcomes growth = work[SCENARIO_GROWTH].outcomes;
    printf("  2.0%% to 2.5%%: named in %u (target %d), and nothing else in %u\n", growth.named,
           MIN_NAMED, growth.alone);
    bool met = growth.named >= MIN_NAMED;
    for (Scenario scenario = 0; scenario < SCENARIO_COUNT; scenario++) {
        if (scenario == SCENARIO_GROWTH)
            continue;
        Outcomes outcomes = work[scenario].outcomes;
        printf("  %s: %u fail the gate (target %d)\n", titles[scenario], outcomes.failed,
               MAX_FAILED);
        if (scenario == SCENARIO_RENAME)
            printf("    both names are `moved` in %u\n", outcomes.moved);
        met &= outcomes.failed <= MAX_FAILED;
    }
    return !met;
}
