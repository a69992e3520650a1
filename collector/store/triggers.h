/*
 * Standing triggers. Each has a rule (rules.h), which agents carry out, and a tally, under which
 * they count its firings on each process.
 */
#pragma once

#include "collector/store/access.h"

/**
 * `trigger` has the columns of standing_trigger, and its rule's kind, selector, settings and
 * labels. The tally goes on unless the kind or the conditions change, or the trigger had expired.
 * *ret_counts_anew says that an earlier tally has ended.
 */
Error *store_set_trigger(Store *store, json_t *trigger, bool *ret_counts_anew);

/** Each comes with its "targets", as their agents last reported them. */
Error *store_list_triggers(Store *store, const Page *page, json_t **ret);
Error *store_get_trigger(Store *store, const char *name, json_t **ret);

/** Its heaps and dumps that still wait for their turn are cancelled by store_tend_firings. */
Error *store_remove_trigger(Store *store, const char *name);
