/* Keeps the rows that have the lowest keys, in memory that follows the limit. Ties keep their
 * order. */
#pragma once

#include "lib/base/json.h"

/** The most rows in an answer, whatever the limit. */
enum { MAX_ANSWER_ROWS = 500000 };

typedef struct {
    uint64_t count; /* of all that were offered */

    /* Private. */
    GArray *kept;
    uint32_t limit;
    double cutoff;
} BestRows;

/** A limit of 0 or less means the most. */
BestRows best_rows_new(int64_t limit);
void best_rows_clear(BestRows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BestRows, best_rows_clear)

/** Counts a row, and says whether it is worth making. */
bool best_rows_offer(BestRows *rows, double key);

/** Takes `row`. */
void best_rows_add(BestRows *rows, double key, json_t *row);

/** A new array, lowest key first. */
json_t *best_rows_list(BestRows *rows);

/** Sets "rows" and "row_count". */
void best_rows_finish(BestRows *rows, json_t *answer);
