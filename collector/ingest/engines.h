/* The engines measure different things, so a sum over both would be neither. */
#pragma once

#include "lib/base/json.h"

/**
 * Of `rows`, which are captures, those of the engine that has the most, and those that name none.
 * Among equals it is the engine of the last row.
 */
json_t *engines_keep_one(const json_t *rows, json_t *warnings);

/** The engine of all rows that name one; "mixed" if they differ, and NULL if none does. */
const char *engines_describe(const json_t *rows);
