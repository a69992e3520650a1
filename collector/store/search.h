/* Questions about many captures at once. */
#pragma once

#include "collector/store/captures.h"

/** As store_list_captures, but only those with a frame whose name has `part` in it. */
Error *store_search_captures(Store *store, const CaptureQuery *query, const char *part,
                             const Page *page, json_t **ret);

/** *ret has {name, values, captures} for each label; with `name`, {value, captures} for that. */
Error *store_list_labels(Store *store, const CaptureQuery *query, const char *name, json_t **ret);
