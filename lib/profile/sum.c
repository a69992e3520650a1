#include "lib/profile/sum.h"
#include "lib/base/json_sum.h"

enum { MAX_WARNINGS = 20 };

static void add_counts(json_t *sums, const json_t *counts)
{
    const char *name;
    json_t *count;
    json_object_foreach ((json_t *)counts, name, count)
        json_add(sums, name, json_number_value(count));
}

static void sum_warnings(const GPtrArray *parts, json_t *warnings)
{
    g_autoptr(json_t) counts = json_object();
    for (size_t i = 0; i < parts->len; i++) {
        const json_t *own = ((const Profile *)parts->pdata[i])->origin.warnings;
        for (size_t j = 0; json_nth_text(own, j); j++)
            json_add(counts, json_nth_text(own, j), 1);
    }
    json_array_clear(warnings);
    const char *text;
    json_t *count;
    json_object_foreach (counts, text, count) {
        if (json_array_size(warnings) >= MAX_WARNINGS)
            json_append_once(warnings, "the merged profiles had more warnings");
        else
            json_append_once(warnings, "%s%s", text,
                             json_integer_value(count) < parts->len ? "; in part of an hour" : "");
    }
}

static void sum_origins(const GPtrArray *parts, Origin *sum)
{
    origin_copy(sum, &((const Profile *)parts->pdata[0])->origin);
    sum->merged = origin_captures(sum);
    json_object_clear(sum->figures); /* rates and peaks do not add up */
    for (size_t i = 1; i < parts->len; i++) {
        const Origin *origin = &((const Profile *)parts->pdata[i])->origin;
        sum->merged += origin_captures(origin);
        sum->duration_ns += origin->duration_ns;
        sum->quality.complete &= origin->quality.complete;
        quality_add(&sum->quality, &origin->quality);
        add_counts(sum->providers, origin->providers);
        json_object_update_missing(sum->settings, origin->settings);
        json_object_update_missing(sum->directories, origin->directories);
    }
    sum_warnings(parts, sum->warnings);
}

/* A profile without samples may lack a metric that the others have. */
static Error *gather_metrics(const GPtrArray *parts, Profile *sum)
{
    for (size_t i = 0; i < parts->len; i++) {
        const Profile *part = parts->pdata[i];
        for (uint32_t metric = 1; metric < part->metric_count; metric++) {
            const Metric *own = &part->metrics[metric];
            int known = profile_find_metric(sum, own->name);
            if (known < 0 ? sum->metric_count == MAX_METRICS
                          : !g_str_equal(sum->metrics[known].unit, own->unit))
                return error_new(ERROR_BAD_DATA, "the profiles differ in their metrics");
            if (known < 0)
                profile_add_metric(sum, own->name, own->unit);
        }
    }
    for (size_t i = 0; i < parts->len; i++) {
        const Profile *part = parts->pdata[i];
        if (part->row_count > 0)
            sum->default_metric =
                profile_find_metric(sum, part->metrics[part->default_metric].name);
    }
    return NULL;
}

static Error *add_rows(Profile *sum, const Profile *part)
{
    int columns[MAX_METRICS] = {0};
    for (uint32_t metric = 1; metric < part->metric_count; metric++)
        columns[metric] = profile_find_metric(sum, part->metrics[metric].name);
    g_autofree StackId *stacks = g_new0(StackId, part->stack_count);
    for (StackId id = 1; id < part->stack_count; id++)
        stacks[id] = profile_stack(sum, stacks[part->stacks[id].caller], part->stacks[id].frame);
    for (uint32_t i = 0; i < part->row_count; i++) {
        double values[MAX_METRICS] = {0};
        for (uint32_t metric = 0; metric < part->metric_count; metric++)
            values[columns[metric]] = profile_values(part, i)[metric];
        Row row = {stacks[part->rows[i].stack], 0, part->rows[i].waiting, NO_TIME, NO_TIME};
        profile_add_row(sum, &row, values);
    }
    return profile_check(sum);
}

Error *profile_sum(const GPtrArray *parts, Profile **ret)
{
    g_autoptr(Profile) sum = profile_new(((const Profile *)parts->pdata[0])->frames, NULL);
    TRY(gather_metrics(parts, sum));
    for (size_t i = 0; i < parts->len; i++)
        TRY(add_rows(sum, parts->pdata[i]));
    sum_origins(parts, &sum->origin);
    *ret = g_steal_pointer(&sum);
    return NULL;
}
