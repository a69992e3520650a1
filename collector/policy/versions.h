/* Which two versions of a service `--watch previous-version` compares. */
#pragma once

#include "lib/base/json.h"

typedef struct {
    const json_t *newest, *previous; /* either may be NULL */
} VersionPair;

/**
 * `versions` has one service's {version, first_seen, until, recent}. The newest is the highest of
 * the recent ones, and the previous is the lower one that ran last. Where all are numbered, as 1.10
 * or v2.0-rc1 are, the numbers rank them; otherwise, and between equal numbers, first sight does.
 */
VersionPair versions_pick(const json_t *versions);
