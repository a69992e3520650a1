/*
 * PerfView's pipeline from groups to includes, applied to one profile after another. Patterns run
 * once for each distinct frame, also across profiles that share a frame table; the rest is one step
 * for each node and each row. Not thread-safe.
 */
#pragma once

#include "lib/profile/rules.h"
#include "lib/profile/tree.h"

/** With just_my_code, where the cost of framework code that no user code called goes. */
#define FRAMEWORK_MARKER "[framework]"

typedef struct Filter Filter;

/** Unless `keep_recursion` is set, adjacent frames of one name merge. */
Error *filter_new(const RuleTexts *texts, bool keep_recursion, Filter **ret);
void filter_free(Filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)

/** The table that names the nodes of every tree from this filter. */
FrameTable *filter_names(const Filter *filter);

/** The tree lasts until the next call. It has the profile's default metric and no slices. */
Error *filter_apply(Filter *filter, const Profile *profile, bool keep_waiting, CallTree *ret);
