#include "lib/dotnet/best_rows.h"

#include <math.h>

typedef struct {
    double key;
    json_t *row;
} Entry;

static void entry_clear(void *entry)
{
    json_decref(((Entry *)entry)->row);
}

BestRows best_rows_new(int64_t limit)
{
    GArray *kept = g_array_new(false, false, sizeof(Entry));
    g_array_set_clear_func(kept, entry_clear);
    return (BestRows){.kept = kept,
                      .limit = limit > 0 ? MIN(limit, MAX_ANSWER_ROWS) : MAX_ANSWER_ROWS,
                      .cutoff = INFINITY};
}

void best_rows_clear(BestRows *rows)
{
    g_clear_pointer(&rows->kept, g_array_unref);
}

static int compare_keys(const void *a, const void *b)
{
    double left = ((const Entry *)a)->key, right = ((const Entry *)b)->key;
    return (left > right) - (left < right);
}

static void trim(BestRows *rows)
{
    g_array_sort(rows->kept, compare_keys);
    if (rows->kept->len < rows->limit)
        return;
    g_array_set_size(rows->kept, rows->limit);
    rows->cutoff = g_array_index(rows->kept, Entry, rows->limit - 1).key;
}

bool best_rows_offer(BestRows *rows, double key)
{
    rows->count++;
    return key < rows->cutoff;
}

void best_rows_add(BestRows *rows, double key, json_t *row)
{
    g_array_append_val(rows->kept, ((Entry){key, row}));
    if (rows->kept->len > rows->limit + rows->limit / 4 + 64)
        trim(rows);
}

json_t *best_rows_list(BestRows *rows)
{
    trim(rows);
    json_t *list = json_array();
    for (unsigned i = 0; i < rows->kept->len; i++)
        json_array_append(list, g_array_index(rows->kept, Entry, i).row);
    return list;
}

void best_rows_finish(BestRows *rows, json_t *answer)
{
    json_object_set_new(answer, "row_count", json_amount((double)rows->count));
    json_object_set_new(answer, "rows", best_rows_list(rows));
}
