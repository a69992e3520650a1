#include "cli/armed.h"

#include <inttypes.h>

#include "cli/job.h"
#include "lib/base/text.h"
#include "lib/spec/trigger.h"
#include "lib/views/fired.h"

static const json_t *settings_of(const json_t *job)
{
    return json_object_get(job, "settings");
}

bool job_is_armed(const json_t *job)
{
    return settings_have_conditions(settings_of(job));
}

void armed_announce(const json_t *job)
{
    const char *id = json_get_text_or(job, "job", "");
    int64_t targets = json_get_integer(job, "targets");
    g_autofree char *conditions = settings_word_conditions(settings_of(job));
    print_note("Job %s: %s of %" PRId64 " process%s waits up to %s for %s.", id,
               json_get_text_or(job, "kind", ""), targets, text_plural_es(targets),
               json_get_text_or(settings_of(job), "duration", ""), conditions);
    if (json_object_get(settings_of(job), "ring"))
        print_note("'fleetprof job snapshot %s' cuts it by hand.", id);
}

char *armed_source(const json_t *job)
{
    const char *id = NULL;
    size_t fired = 0, index;
    json_t *row;
    json_array_foreach (json_object_get(job, "captures"), index, row) {
        if (json_is_object(json_object_get(row, "trigger"))) {
            id = json_get_text(row, "id");
            fired++;
        }
    }
    return fired == 1 ? g_strconcat("capture:", id, NULL)
                      : g_strconcat("job:", json_get_text(job, "job"), NULL);
}

void armed_print_firings(const json_t *job)
{
    if (json_object_get(json_object_get(job, "report"), "trigger"))
        return;
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(job, "captures"), index, row) {
        g_autofree char *fired = fired_describe(row);
        if (fired)
            text_print_line(stdout, "capture:%s of pid %" PRId64 " on %s: fired by %s",
                            json_get_text_or(row, "id", ""), json_get_integer(row, "pid"),
                            json_get_text_or(row, "host", ""), fired);
    }
}

Error *armed_conclude(const json_t *job)
{
    size_t done = job_count_in_state(job, "done");
    size_t quiet = job_count_in_state(job, "unfired") + job_count_in_state(job, "cancelled");
    size_t bad = json_array_size(json_object_get(job, "captures")) - done - quiet;
    if (bad > 0)
        return error_new(ERROR_FAILED, "%zu capture%s failed or ended abnormally", bad,
                         text_plural(bad));
    g_autofree char *conditions = settings_word_conditions(settings_of(job));
    if (done == 0)
        return error_hint(error_new(ERROR_FAILED, "nothing fired, so nothing was captured"),
                          "the job waited for %s", conditions);
    if (quiet > 0)
        print_note("Nothing fired in %zu process%s.", quiet, text_plural_es(quiet));
    return NULL;
}
