/*
 * What this process can capture on this host, found by trying, and how to fix what it cannot. It
 * touches no other process and no network.
 */
#pragma once

#include "lib/base/json.h"

/** An array of {check, state, detail, fix}. `state` is ok, limited or missing; `fix` may be null.
 */
json_t *checkup_run(void);

/** Text that changes whenever checkup_run might answer otherwise, and is far cheaper to get. */
char *checkup_conditions(void);
