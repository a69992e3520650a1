/* Merges continuous profiles by the hour once they are old, in the background. */
#pragma once

#include "collector/store/store.h"

extern const OptionSpec merging_options[];

/** Reads --merge-after. */
Error *merging_age(const Options *options, int64_t *ret_ms);

typedef struct Merging Merging;

Merging *merging_start(Store *store, int64_t age_ms);
void merging_stop(Merging *merging);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merging, merging_stop)
