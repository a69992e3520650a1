/*
 * Keeps continuous profiling within its budget. It steers one setting, a rate or the length of a
 * burst, by what each period has cost. Overspending is made up for, by resting if need be.
 */
#pragma once

#include "lib/base/error.h"

typedef struct {
    int64_t setting; /* for the next period */
    int64_t least, most;
    double debt; /* in periods' budgets; below 0 when some is left over */
} Governor;

Governor governor_begin(int64_t setting, int64_t least, int64_t most);

/** Whether the next period must be left out. */
bool governor_rests(const Governor *governor);

/** Ends a period, of rest too, that has cost `share` times its budget. */
void governor_account(Governor *governor, double share);
