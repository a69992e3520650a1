#include "collector/ingest/ingest.h"

#include <stdatomic.h>

#include "collector/ingest/conversion.h"
#include "collector/ingest/dump_graphs.h"
#include "collector/ingest/worker.h"
#include "collector/store/captures.h"
#include "collector/store/ingest_queue.h"
#include "collector/store/ledger.h"
#include "lib/base/clock.h"
#include "lib/base/files.h"
#include "lib/base/labels.h"
#include "lib/base/loop.h"

enum { MAX_LOOPS = 4, MAX_FAILURES = 3, MAX_CLAIMS = 10, IDLE_MS = 1000 };

/* A clock outside these years is wrong, and PostgreSQL would refuse some of them. */
#define EARLIEST_US (INT64_C(946684800) * G_USEC_PER_SEC) /* 2000 */
#define LATEST_US (INT64_C(4102444800) * G_USEC_PER_SEC)  /* 2100 */

#define MAX_CLOCK_LEAD_US (10 * G_TIME_SPAN_MINUTE)

struct Ingest {
    Store *store;
    Arrivals *arrivals;
    Loop *loops[MAX_LOOPS];
    unsigned loop_count;
    atomic_bool stopping;
};

typedef struct {
    Ingest *ingest;
    const char *id;
    const json_t *row;
} Claim;

static Error *keep_claim(void *context)
{
    const Claim *claim = context;
    if (atomic_load(&claim->ingest->stopping))
        return error_new(ERROR_UNAVAILABLE, "the collector is stopping");
    return store_renew_ingest(claim->ingest->store, claim->id);
}

static void add_labels(json_t *labels, const json_t *more)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)more, name, value)
        if (label_name_is_valid(name) && !json_object_get(labels, name) &&
            json_object_size(labels) < MAX_LABELS)
            labels_set(labels, name, json_string_value(value));
}

/* A capture that ends in the future would outlive every ceiling, and stay the newest for long. */
static void end_by(Origin *origin, int64_t received_us)
{
    int64_t length_us = origin->duration_ns / NS_PER_US;
    if (origin->started_at_us + length_us <= received_us + MAX_CLOCK_LEAD_US)
        return;
    origin->started_at_us = MAX(received_us - length_us, EARLIEST_US);
    origin->duration_ns =
        MIN(origin->duration_ns, (received_us - origin->started_at_us) * NS_PER_US);
    json_append_once(origin->warnings, ENDED_IN_THE_FUTURE);
}

/* What the uploader stated beats what the file says, which beats the defaults. */
static void settle_origin(Origin *origin, const json_t *row)
{
    const json_t *stated = json_object_get(row, "details");
    bool is_dump = g_strcmp0(origin->kind, "dump") == 0; /* no other name may lift its ceiling */
    char *kind =
        g_strdup(is_dump ? "dump" : json_get_text_or(stated, "kind", origin->kind ?: "cpu"));
    g_free(origin->kind);
    origin->kind = kind;

    json_t *labels = json_object();
    add_labels(labels, json_object_get(stated, "labels"));
    if (!json_get_text(row, "run_id")) /* a host has only the labels of its run */
        add_labels(labels, origin->labels);
    if (!json_get_text(row, "run_id") && json_object_get(labels, "schedule"))
        labels_set(labels, LABEL_IMPORTED, "true");
    labels_set(labels, "kind", kind);
    if (!json_object_get(labels, "engine"))
        labels_set(labels, "engine", json_get_text(origin->settings, "engine"));
    json_decref(origin->labels);
    origin->labels = labels;

    const char *time = json_get_text(stated, "time");
    int64_t received_us =
        time ? clock_now_us() : time_from_rfc3339(json_get_text(row, "started_at"));
    if (time)
        origin->started_at_us = time_from_rfc3339(time);
    else if (origin->started_at_us < EARLIEST_US || origin->started_at_us > LATEST_US)
        origin->started_at_us = received_us;
    end_by(origin, received_us);
}

/* Whoever imports an old file wants to look at it, not to have it erased at once. */
static Error *keep_old_import(const Claim *claim, Origin *origin)
{
    const json_t *stated = json_object_get(claim->row, "details");
    if (json_get_text(claim->row, "run_id") || json_get_text(stated, "time") ||
        json_get_integer(stated, "ttl_ms"))
        return NULL;
    g_autoptr(Ledger) ledger = NULL;
    TRY(ledger_peek(claim->ingest->store, &ledger));
    Candidate capture = {origin->labels, origin->started_at_us + origin->duration_ns / NS_PER_US};
    bool expired =
        retention_fate(&ledger->retention, &capture, NULL).artefact.at_us <= ledger->now_us;
    capture.pinned = true; /* which leaves only the ceilings */
    if (!expired ||
        retention_fate(&ledger->retention, &capture, NULL).artefact.at_us <= ledger->now_us)
        return NULL;

    g_autofree char *recorded = time_format(origin->started_at_us);
    g_autofree char *note = g_strdup_printf(
        "recorded at %s, which is past retention, so dated at its import", recorded);
    origin->started_at_us = ledger->now_us;
    return store_set_note(claim->ingest->store, claim->id, note);
}

static Error *note_early_time(const Claim *claim, const Origin *origin)
{
    const char *time = json_get_text(json_object_get(claim->row, "details"), "time");
    if (!time || time_from_rfc3339(time) == origin->started_at_us)
        return NULL;
    g_autofree char *note = g_strdup_printf(
        "given the time %s, and would end in the future, so dated to end at its import", time);
    return store_set_note(claim->ingest->store, claim->id, note);
}

static bool is_heap(const Claim *claim)
{
    return g_strcmp0(json_get_text(json_object_get(claim->row, "details"), "kind"), "heap") == 0;
}

static Error *read_and_store(Claim *claim)
{
    Store *store = claim->ingest->store;
    Tick tick = {keep_claim, claim};
    AUTO_FD fd = -1;
    TRY(is_heap(claim) ? conversion_open_gcdump(store, claim->row, tick, &fd)
                       : artefacts_read(store->artefacts, claim->id, tick, &fd));
    g_autoptr(Profile) profile = NULL;
    TRY(worker_read(fd, &(ReadOptions){.figures = true, .homes = true}, tick, &profile));
    settle_origin(&profile->origin, claim->row);
    TRY(note_early_time(claim, &profile->origin));
    TRY(keep_old_import(claim, &profile->origin));
    if (json_get_text(claim->row, "run_id") && g_strcmp0(profile->origin.format, "dump") == 0)
        TRY(dump_graph_store(store, claim->id, fd, tick));
    return store_finish_ingest(store, claim->id, profile);
}

static Error *mark_if_core(Claim *claim)
{
    Store *store = claim->ingest->store;
    AUTO_FD fd = -1;
    bool is_core = false;
    TRY(artefacts_read(store->artefacts, claim->id, (Tick){keep_claim, claim}, &fd));
    TRY(worker_find_core(fd, (Tick){keep_claim, claim}, &is_core));
    return is_core ? store_mark_dump(store, claim->id) : NULL;
}

/* It waits for the database, or else an outage would count against the file. */
static Error *release(const Claim *claim)
{
    for (unsigned failures = 1;; failures++) {
        g_autoptr(Error) error = store_release_ingest(claim->ingest->store, claim->id);
        if (!error || error->code != ERROR_UNAVAILABLE || atomic_load(&claim->ingest->stopping))
            return g_steal_pointer(&error);
        g_usleep(backoff_ms(failures, IDLE_MS) * 1000);
    }
}

/* An unreadable file is kept, so one with a process's memory needs the ceiling for dumps. */
static Error *give_up(Claim *claim, const char *reason)
{
    Store *store = claim->ingest->store;
    Error *error = json_get_text(claim->row, "run_id") ? NULL : mark_if_core(claim);
    if (!error && is_heap(claim))
        error = conversion_describe(store, claim->id, (Tick){keep_claim, claim});
    bool may_work_later = error && error->code == ERROR_UNAVAILABLE;
    log_failure("could not look at a file that is given up", error);
    return may_work_later ? release(claim) : store_fail_ingest(store, claim->id, reason);
}

static Error *work_on(Claim *claim)
{
    int64_t attempts = json_get_integer(claim->row, "attempts");
    if (attempts > MAX_CLAIMS)
        return give_up(claim, "collectors kept ending while they read it");

    g_autoptr(Error) error = read_and_store(claim);
    if (!error)
        return NULL;
    log_warn("ingest failed", "capture", claim->id, "attempt", LOG_NUMBER(attempts), "error",
             error->message);
    if (error->code == ERROR_UNAVAILABLE || error->code == ERROR_NO_SPACE)
        return release(claim);
    int64_t failures = 1 + json_get_integer(json_object_get(claim->row, "details"), "failures");
    if (error->code == ERROR_FAILED && failures < MAX_FAILURES) /* until the lease ends */
        return store_count_ingest_failure(claim->ingest->store, claim->id);
    g_autofree char *reason = g_strjoin("; ", error->message, error->hint, NULL);
    return give_up(claim, reason);
}

static int64_t step(void *context)
{
    Ingest *ingest = context;
    g_autoptr(json_t) row = NULL;
    g_autoptr(Error) away = store_claim_ingest(ingest->store, &row); /* dispatch logs an outage */
    if (!row)
        return IDLE_MS;
    Claim claim = {ingest, json_get_text(row, "id"), row};
    log_failure("could not record the end of an ingest", work_on(&claim));
    return 0;
}

Ingest *ingest_start(Store *store)
{
    Ingest *ingest = g_new0(Ingest, 1);
    ingest->store = store;
    ingest->arrivals = arrivals_new(store);
    ingest->loop_count = CLAMP(g_get_num_processors(), 2, MAX_LOOPS);
    for (unsigned i = 0; i < ingest->loop_count; i++)
        ingest->loops[i] = loop_start("ingest", step, ingest);
    return ingest;
}

Error *ingest_continuous(Ingest *ingest, const Arrival *arrival, json_t *details)
{
    Origin *origin = &arrival->profile->origin;
    if (g_strcmp0(origin->format, "nettrace") != 0 || g_strcmp0(origin->kind, "dump") == 0)
        return error_new(ERROR_BAD_DATA, "the profile was not made of a trace");
    if (origin->duration_ns < 0 || origin->duration_ns > MAX_TIME_NS)
        return error_new(ERROR_BAD_DATA, "the profile's duration is impossible");
    g_autofree char *now = clock_now_text();
    g_autoptr(json_t) row =
        json_pack("{sO ss ss}", "details", details, "run_id", arrival->rule, "started_at", now);
    settle_origin(origin, row);
    return arrivals_store(ingest->arrivals, arrival);
}

void ingest_wake(Ingest *ingest)
{
    for (unsigned i = 0; i < ingest->loop_count; i++)
        loop_wake(ingest->loops[i]);
}

void ingest_stop(Ingest *ingest)
{
    if (!ingest)
        return;
    atomic_store(&ingest->stopping, true);
    for (unsigned i = 0; i < ingest->loop_count; i++)
        loop_stop(ingest->loops[i]);
    arrivals_free(ingest->arrivals);
    g_free(ingest);
}
