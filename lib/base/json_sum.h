/* Sums that are kept in the members of a JSON object. */
#pragma once

#include "lib/base/json.h"

/** A missing member counts as 0. A whole sum is stored as an integer, and is exact up to 2^53. */
static inline void json_add(json_t *sums, const char *key, double amount)
{
    json_object_set_new(sums, key, json_amount(json_get_number(sums, key) + amount));
}
