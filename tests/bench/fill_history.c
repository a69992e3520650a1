/*
 * usage: fill-history DSN PPROF-DIRECTORY SERVICE COUNT NUMBER RECORDING
 *
 * Cuts COUNT windows of consecutive samples out of the recording, spread evenly, and stores each as
 * an ingest does. Only the upload and the worker are left out. The captures are a minute apart and
 * end now, on the host of that NUMBER. Every tenth gets version=files, and is written as pprof too.
 */
#include <stdlib.h>

#include "collector/store/ingest_queue.h"
#include "lib/base/units.h"
#include "lib/formats/pprof.h"
#include "lib/wire/secret.h"
#include "tests/bench/windows.h"

enum { WINDOW_SAMPLES = 6000, FILE_EVERY = 10 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

typedef struct {
    Store *store;
    const char *directory, *service;
    unsigned windows;
} Plan;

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
    /* The collector takes over a lease that is more than a minute ahead. */
    static const char sql[] =
        "INSERT INTO capture (id, owner, kind, labels, started_at, bytes, sha256, details,\n"
        "                     leased_until)\n"
        "VALUES ($1, 'host:1', 'cpu', '{}', now(), 0, $1 || $1, '{\"continuous\": true}',\n"
        "        now() + interval '50 s')";
    g_autofree char *id = id_new();
    TRY(db_execute(plan->store->db, sql, DB_ARGS(id)));
    TRY(store_finish_ingest(plan->store, id, window));
    if (!as_file)
        return NULL;
    g_autofree char *path = g_strdup_printf("%s/%s.pb.gz", plan->directory, id);
    g_autoptr(FILE) file = fopen(path, "we");
    return file ? pprof_write(window, file) : error_errno("creating %s", path);
}

static Error *fill_from(const Plan *plan, const char *path, unsigned start)
{
    g_autoptr(Profile) whole = NULL;
    TRY(windows_read(path, WINDOW_SAMPLES + plan->windows, &whole));
    double count = windows_running_samples(whole);
    double stacks = 0, nodes = 0;
    for (unsigned number = 0; number < plan->windows; number++) {
        g_autoptr(Profile) window =
            windows_cut(whole, WINDOW_SAMPLES, (double)number / plan->windows);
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
