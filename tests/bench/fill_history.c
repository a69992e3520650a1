/*
 * usage: fill-history DSN PPROF-DIRECTORY SERVICE COUNT NUMBER RECORDING
 *
 * Cuts COUNT windows of consecutive samples out of the recording, spread evenly, and stores each as
 * an ingest does. Only the upload and the worker are left out. The captures are a minute apart and
 * end now, on the host of that NUMBER. Every tenth gets version=files, and is written as pprof too.
 */
#include <stdlib.h>

#include "collector/store/captures.h"
#include "lib/formats/formats.h"
#include "lib/formats/pprof.h"
#include "lib/wire/secret.h"

enum { WINDOW_SAMPLES = 6000, FILE_EVERY = 10 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

typedef struct {
    Store *store;
    const char *directory, *service;
    unsigned windows;
} Plan;

/* A window is a range of rows with WINDOW_SAMPLES running samples, and any that wait between them.
 */
typedef struct {
    uint32_t first, end;
} Rows;

/* Gives the window's copy of each stack that its rows reach. */
static StackId *copy_stacks(Profile *window, const Profile *whole, Rows rows)
{
    StackId *copies = g_new0(StackId, whole->stack_count);
    for (uint32_t row = rows.first; row < rows.end; row++)
        for (StackId at = whole->rows[row].stack; at && !copies[at]; at = whole->stacks[at].caller)
            copies[at] = 1;
    for (StackId id = 1; id < whole->stack_count; id++)
        if (copies[id])
            copies[id] = profile_append_stack(window, copies[whole->stacks[id].caller],
                                              whole->stacks[id].frame);
    return copies;
}

static Profile *cut(const Profile *whole, Rows rows)
{
    Profile *window = profile_new(whole->frames, NULL);
    origin_copy(&window->origin, &whole->origin);
    window->origin.quality.samples = window->origin.quality.cut_stacks = 0;
    for (uint32_t i = 1; i < whole->metric_count; i++)
        profile_add_metric(window, whole->metrics[i].name, whole->metrics[i].unit);
    g_autofree StackId *copies = copy_stacks(window, whole, rows);
    for (uint32_t row = rows.first; row < rows.end; row++)
        profile_add(window, &(Sample){copies[whole->rows[row].stack], 0, whole->rows[row].waiting,
                                      NO_TIME, 0, profile_values(whole, row)});
    profile_measure_quality(window);
    return window;
}

static void describe(Origin *origin, const Plan *plan, unsigned start, unsigned number)
{
    g_autofree char *host = g_strdup_printf("web-%u", start);
    g_autofree char *pod = g_strdup_printf("%s-7d9f8c6b5-%u", plan->service, start);
    json_object_update_new(origin->labels,
                           json_pack("{ss ss ss ss ss ss ss ss ss ss}", "service", plan->service,
                                     "host", host, "pod", pod, "namespace", "production", "pid",
                                     LOG_NUMBER(1000 + start), "process", "dotnet", "runtime",
                                     "10.0.0", "kind", "cpu", "engine",
                                     json_get_text_or(origin->settings, "engine", "kernel"),
                                     "version", number % FILE_EVERY ? "1.0.0" : "files"));
    g_free(origin->kind);
    origin->kind = g_strdup("cpu");
    origin->duration_ns = 60 * NS_PER_S;
    origin->started_at_us = g_get_real_time() - (plan->windows - number) * G_TIME_SPAN_MINUTE;
}

static Error *keep(const Plan *plan, const Profile *window, bool as_file)
{
    static const char sql[] =
        "INSERT INTO capture (id, owner, kind, labels, started_at, bytes, sha256, details,\n"
        "                     leased_until)\n"
        "VALUES ($1, 'host:1', 'cpu', '{}', now(), 0, $1 || $1, '{\"continuous\": true}',\n"
        "        'infinity')";
    g_autofree char *id = id_new();
    TRY(db_execute(plan->store->db, sql, DB_ARGS(id)));
    TRY(store_finish_ingest(plan->store, id, window));
    if (!as_file)
        return NULL;
    g_autofree char *path = g_strdup_printf("%s/%s.pb.gz", plan->directory, id);
    g_autoptr(FILE) file = fopen(path, "we");
    return file ? pprof_write(window, file) : error_errno("creating %s", path);
}

/* The runtime engine can count a part of a sample as running. */
static double running_in(const Profile *whole, uint32_t row)
{
    return whole->rows[row].waiting ? 0 : profile_values(whole, row)[0];
}

/* The row that lies that many running samples after `row`. */
static uint32_t skip(const Profile *whole, uint32_t row, double samples)
{
    while (samples > 0 && row < whole->row_count)
        samples -= running_in(whole, row++);
    return row;
}

static Error *fill_from(const Plan *plan, const char *path, unsigned start)
{
    g_autoptr(Input) input = NULL;
    g_autoptr(Profile) whole = NULL;
    TRY(input_open(path, &input));
    TRY(formats_read(input, &(ReadOptions){.every_sample = true}, &whole));
    double count = 0;
    for (uint32_t row = 0; row < whole->row_count; row++)
        count += running_in(whole, row);
    if (count < WINDOW_SAMPLES + plan->windows)
        return error_new(ERROR_BAD_DATA, "%s has only %.0f samples", path, count);
    double stacks = 0, nodes = 0;
    for (unsigned number = 0; number < plan->windows; number++) {
        uint32_t first = skip(whole, 0, (count - WINDOW_SAMPLES) * number / plan->windows);
        g_autoptr(Profile) window = cut(whole, (Rows){first, skip(whole, first, WINDOW_SAMPLES)});
        describe(&window->origin, plan, start, number);
        TRY(keep(plan, window, number % FILE_EVERY == 0));
        stacks += window->row_count;
        nodes += window->stack_count;
    }
    printf("  start %u: %.0f samples; a window has %.0f stacks, in %.0f nodes\n", start, count,
           stacks / plan->windows, nodes / plan->windows);
    return NULL;
}

static Error *fill(char **argv)
{
    g_autoptr(Store) store = NULL;
    TRY(store_open(argv[1], NULL, &store));
    Plan plan = {store, argv[2], argv[3], strtoul(argv[4], NULL, 10)};
    return fill_from(&plan, argv[6], strtoul(argv[5], NULL, 10));
}

int main(int argc, char **argv)
{
    return error_report(argc == 7 ? fill(argv) : error_new(ERROR_MISUSE, "it takes six arguments"));
}
