#include "collector/ingest/overlaps.h"

#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/base/units.h"

typedef struct Span {
    int64_t start_us, length_us;
    struct Span *earlier, *later; /* of the same process */
    const char *merged_by;        /* the schedule, for a merged hour */
    bool kept, dropped;
} Span;

static int longest_first(const void *left, const void *right)
{
    const Span *a = *(Span *const *)left, *b = *(Span *const *)right;
    if (a->length_us != b->length_us)
        return a->length_us > b->length_us ? -1 : 1;
    return (a > b) - (a < b);
}

/* Captures taken back to back may touch, so a tenth of the shorter one is allowed. */
static void drop_if_covered(Span *shorter, const Span *kept)
{
    if (kept->merged_by && g_strcmp0(kept->merged_by, shorter->merged_by) == 0)
        return; /* their profiles took turns */
    int64_t shared_us =
        MIN(shorter->start_us + shorter->length_us, kept->start_us + kept->length_us) -
        MAX(shorter->start_us, kept->start_us);
    shorter->dropped |= !shorter->kept && shared_us > shorter->length_us / 10;
}

static void link_by_process(const json_t *rows, Span *spans)
{
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const json_t *labels = json_object_get(row, "labels");
        const char *host = json_get_text(labels, "host"), *pid = json_get_text(labels, "pid");
        Span *span = &spans[index];
        span->length_us = json_get_integer(row, "duration_ms") * 1000;
        if (!host || !pid || span->length_us <= 0)
            continue;
        span->start_us = time_from_rfc3339(json_get_text(row, "started_at"));
        /* What overlapped an ordinary capture was left out of the merged hour. */
        span->merged_by =
            json_get_integer(row, "merged") ? json_get_text_or(labels, "schedule", "") : NULL;
        char *process = g_strjoin(" ", span->merged_by ? "merged" : "", json_get_text(row, "kind"),
                                  host, pid, json_get_text(labels, "service"), NULL);
        span->earlier = g_hash_table_lookup(latest, process);
        if (span->earlier)
            span->earlier->later = span;
        g_hash_table_replace(latest, process, span);
    }
}

json_t *overlaps_remove(const json_t *rows, json_t *warnings)
{
    size_t count = json_array_size(rows);
    g_autofree Span *spans = g_new0(Span, count + 1);
    g_autofree Span **by_length = g_new(Span *, count + 1);
    link_by_process(rows, spans);
    for (size_t i = 0; i < count; i++)
        by_length[i] = &spans[i];
    qsort(by_length, count, sizeof(Span *), longest_first);

    for (size_t i = 0; i < count; i++) {
        Span *span = by_length[i];
        span->kept = !span->dropped;
        if (span->dropped)
            continue;
        for (Span *at = span->later; at && at->start_us < span->start_us + span->length_us;
             at = at->later)
            drop_if_covered(at, span);
        for (Span *at = span->earlier; at && at->start_us > span->start_us - span->length_us;
             at = at->earlier)
            drop_if_covered(at, span);
    }

    json_t *kept = json_array();
    for (size_t i = 0; i < count; i++)
        if (spans[i].kept)
            json_array_append(kept, json_array_get(rows, i));
    size_t dropped = count - json_array_size(kept);
    if (dropped > 0)
        json_append_once(warnings,
                         "left out %zu capture%s that overlapped another of the same process",
                         dropped, text_plural(dropped));
    return kept;
}
