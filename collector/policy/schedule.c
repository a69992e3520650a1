#include "collector/policy/schedule.h"

#include <string.h>

#include "collector/control/targets.h"
#include "collector/policy/rotation.h"
#include "collector/store/jobs.h"
#include "collector/store/schedules.h"
#include "lib/base/clock.h"
#include "lib/base/loop.h"
#include "lib/base/units.h"
#include "lib/spec/cadence.h"

enum { TICK_MS = 250, FAILURES_TO_PAUSE = 5, RETURN_GRACE_MS = 30000 };

struct Scheduler {
    Store *store;
    Loop *loop;
    unsigned failures;

    /* The start, or the end of the last outage of the database. */
    int64_t back_at_us, back_at_monotonic_ms;
};

/* One look at one locked schedule. */
typedef struct {
    const Scheduler *scheduler;
    Db *transaction;
    const json_t *schedule;
    int64_t id, now_us, running_job;
    char *actor;
    ScheduleProgress progress;
    char *pause_reason;
} Visit;

static void visit_clear(Visit *visit)
{
    g_free(visit->actor);
    g_free(visit->pause_reason);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Visit, visit_clear)

/* A run that had nothing to capture, or that somebody ended, is no evidence either way. */
static void count_outcome(Visit *visit, const ScheduleRun *run)
{
    if (run->done > 0)
        visit->progress.failures = 0;
    else if (strcmp(run->state, "failed") == 0 && ++visit->progress.failures >= FAILURES_TO_PAUSE &&
             !visit->pause_reason)
        visit->pause_reason = g_strdup_printf("%d runs in a row failed; the last: %s",
                                              (int)visit->progress.failures, run->error);
}

static char *first_error(const json_t *job)
{
    size_t index;
    json_t *target;
    json_array_foreach (json_object_get(job, "captures"), index, target)
        if (json_get_text(target, "error"))
            return g_strdup_printf("on %s: %s", json_get_text(target, "host"),
                                   json_get_text(target, "error"));
    return NULL;
}

static Error *settle_run(Visit *visit)
{
    g_autoptr(json_t) job = NULL;
    g_autoptr(Error) error = store_get_job(visit->scheduler->store, visit->running_job, &job);
    if (error && error->code != ERROR_NOT_FOUND)
        return g_steal_pointer(&error);
    g_autofree char *reason = job ? first_error(job) : g_strdup("its job has been deleted");
    ScheduleRun run = {.state = json_get_text_or(job, "state", "aborted"),
                       .done = json_get_integer(job, "done"),
                       .failed = json_get_integer(job, "failed"),
                       .error = reason};
    if (strcmp(run.state, "running") == 0)
        return NULL;
    if (strcmp(run.state, "failed") == 0 && run.done > 0)
        run.state = "partial";
    visit->running_job = 0;
    count_outcome(visit, &run);
    return store_end_schedule_run(visit->transaction, visit->id, &run);
}

static Error *choose_targets(Visit *visit, const Cadence *cadence, const json_t *online,
                             json_t **ret)
{
    const json_t *schedule = visit->schedule;
    g_autoptr(json_t) targets =
        rotation_take(online, json_get_integer(schedule, "max_targets") ?: MAX_TARGETS,
                      &visit->progress.rotation);
    rotation_spread(targets, cadence->jitter_us / G_TIME_SPAN_MILLISECOND);
    g_autoptr(json_t) labels = json_copy(json_object_get(schedule, "labels"));
    json_object_set(labels, "schedule", json_object_get(schedule, "name"));
    TRY(targets_label(targets, json_get_text(schedule, "kind"),
                      json_object_get(schedule, "settings"), labels, true));
    *ret = g_steal_pointer(&targets);
    return NULL;
}

static Error *start_job(const Visit *visit, const json_t *targets, int64_t *ret_id)
{
    const json_t *schedule = visit->schedule;
    NewJob job = {.kind = json_get_text(schedule, "kind"),
                  .selector = json_get_text(schedule, "selector"),
                  .settings = json_object_get(schedule, "settings"),
                  .parallel = json_get_integer(schedule, "parallel"),
                  .targets = targets,
                  .creator = &(Principal){.name = visit->actor}};
    return store_create_job(visit->transaction, &job, ret_id);
}

/* After an outage every host looks offline until its agent has called again. */
static bool should_wait_for_hosts(const Visit *visit)
{
    return visit->progress.due_us < visit->scheduler->back_at_us &&
           monotonic_ms() - visit->scheduler->back_at_monotonic_ms < RETURN_GRACE_MS;
}

static json_t *host_names(const json_t *processes)
{
    json_t *names = json_array();
    const json_t *last = NULL;
    for (size_t i = 0; i < json_array_size(processes); i++) {
        json_t *name = json_object_get(json_array_get(processes, i), "host");
        if (!json_equal(name, last))
            json_array_append(names, name);
        last = name;
    }
    return names;
}

static const char *note_on(const Visit *visit, const Cadence *cadence, const ScheduleRun *run)
{
    if (run->matched == 0 && !run->error)
        return json_array_size(run->offline) > 0 ? "every host with a match was offline"
                                                 : "no .NET process matched";
    if (cadence_next(cadence, run->due_us, run->due_us) <= visit->now_us)
        return "stands in for all the times that passed while no collector ran";
    return NULL;
}

static Error *begin_run(Visit *visit, const Cadence *cadence, bool *ret_postponed)
{
    g_autoptr(json_t) online = json_array();
    g_autoptr(json_t) offline = json_array();
    g_autoptr(json_t) targets = NULL;
    TargetQuery query = {json_get_text(visit->schedule, "selector"),
                         .kind = json_get_text(visit->schedule, "kind"),
                         .settings = json_object_get(visit->schedule, "settings")};
    g_autoptr(Error) error = targets_match(visit->scheduler->store, &query, online, offline);
    if (error && error->code == ERROR_UNAVAILABLE)
        return g_steal_pointer(&error);
    *ret_postponed = json_array_size(offline) > 0 && should_wait_for_hosts(visit);
    if (*ret_postponed)
        return NULL;
    error = error ?: choose_targets(visit, cadence, online, &targets);

    g_autoptr(json_t) absent = host_names(offline);
    ScheduleRun run = {visit->progress.due_us,
                       visit->now_us,
                       error ? "failed" : "empty",
                       .matched = json_array_size(online),
                       .targets = json_array_size(targets),
                       .offline = absent,
                       .error = error ? error->message : NULL};
    run.note = note_on(visit, cadence, &run);
    if (run.targets > 0) {
        run.state = "running";
        TRY(start_job(visit, targets, &run.job_id));
    }
    count_outcome(visit, &run);
    return store_add_schedule_run(visit->transaction, visit->id, &run);
}

static Error *miss_run(const Visit *visit)
{
    g_autoptr(json_t) nobody = json_array();
    ScheduleRun run = {visit->progress.due_us, visit->now_us, "missed", .offline = nobody,
                       .note = "no collector ran within an hour of its time"};
    return store_add_schedule_run(visit->transaction, visit->id, &run);
}

/* Agents do the work of a continuous schedule. Its runs tell a watch what is recent. */
static Error *take_stock(const Visit *visit, const Cadence *cadence)
{
    g_autoptr(json_t) nobody = json_array();
    ScheduleRun run = {visit->now_us - cadence->every_us - cadence->profile_us, visit->now_us,
                       "running", .offline = nobody};
    TRY(store_count_schedule_captures(visit->transaction, json_get_text(visit->schedule, "name"),
                                      run.due_us, &run.done));
    TRY(store_add_schedule_run(visit->transaction, visit->id, &run));
    run.state = run.done ? "done" : "empty";
    return store_end_schedule_run(visit->transaction, visit->id, &run);
}

static Error *serve_due_time(Visit *visit)
{
    g_autoptr(Cadence) cadence = NULL;
    g_autoptr(Error) unusable = cadence_parse(visit->schedule, &cadence);
    if (unusable) { /* this collector lacks a time zone that another knew */
        visit->pause_reason = g_strdup(unusable->message);
        return NULL;
    }
    bool postponed = false;
    if (visit->running_job)
        TRY(store_skip_schedule_run(visit->transaction, visit->id));
    else if (cadence->profile_us)
        TRY(take_stock(visit, cadence));
    else if (cadence_is_too_late(cadence, visit->now_us))
        TRY(miss_run(visit));
    else
        TRY(begin_run(visit, cadence, &postponed));
    if (!postponed)
        visit->progress.due_us = cadence_next(cadence, visit->progress.due_us, visit->now_us);
    return NULL;
}

static Error *announce_pause(const Visit *visit, const char *name)
{
    log_warn("schedule paused", "schedule", name, "reason", visit->pause_reason);
    g_autoptr(json_t) details = json_pack("{ss}", "reason", visit->pause_reason);
    return store_audit(visit->scheduler->store,
                       &(AuditEntry){visit->actor, NULL, "schedule.pause", name, details});
}

static Error *advance(const Scheduler *scheduler, const char *name)
{
    g_autoptr(Db) transaction = NULL;
    g_autoptr(json_t) schedule = NULL;
    TRY(db_begin(scheduler->store->db, &transaction));
    TRY(store_lock_schedule(transaction, name, &schedule));
    if (!schedule)
        return NULL;
    g_auto(Visit) visit = {
        .scheduler = scheduler,
        .transaction = transaction,
        .schedule = schedule,
        .id = json_get_integer(schedule, "id"),
        .now_us = clock_now_us(),
        .running_job = json_get_integer(schedule, "running_job"),
        .actor = g_strconcat("schedule:", name, NULL),
        .progress = {time_from_rfc3339(json_get_text(schedule, "due_at")),
                     json_get_integer(schedule, "failures"),
                     json_get_integer(schedule, "rotation")},
    };
    bool active = !json_get_text(schedule, "paused_reason");
    if (visit.running_job)
        TRY(settle_run(&visit));
    if (active && !visit.pause_reason && visit.progress.due_us <= visit.now_us)
        TRY(serve_due_time(&visit));
    TRY(store_advance_schedule(transaction, visit.id, &visit.progress));

    bool pausing = active && visit.pause_reason;
    if (pausing)
        TRY(store_pause_schedule(transaction, name, visit.pause_reason, &visit.running_job));
    TRY(db_commit(transaction));
    return pausing ? announce_pause(&visit, name) : NULL;
}

/* One schedule's trouble does not hold up the others. */
static Error *advance_all(const Scheduler *scheduler)
{
    g_autoptr(json_t) ripe = NULL;
    TRY(store_list_ripe_schedules(scheduler->store, clock_now_us(), &ripe));
    Error *last = NULL;
    for (size_t i = 0; i < json_array_size(ripe); i++) {
        const char *name = json_get_text(json_array_get(ripe, i), "name");
        Error *error = error_wrap(advance(scheduler, name), "schedule %s", name);
        if (!error)
            continue;
        error_free(last);
        last = error;
        if (error->code == ERROR_UNAVAILABLE)
            break;
    }
    return last;
}

static void note_return(Scheduler *scheduler)
{
    scheduler->back_at_us = clock_now_us();
    scheduler->back_at_monotonic_ms = monotonic_ms();
}

static int64_t step(void *context)
{
    Scheduler *scheduler = context;
    g_autoptr(Error) error = advance_all(scheduler);
    scheduler->failures = error ? scheduler->failures + 1 : 0;
    if (error && backoff_is_worth_logging(scheduler->failures))
        log_warn("schedules are failing, will retry", "error", error->message);
    if (error && error->code == ERROR_UNAVAILABLE)
        note_return(scheduler);
    return TICK_MS;
}

Scheduler *scheduler_start(Store *store)
{
    Scheduler *scheduler = g_new0(Scheduler, 1);
    scheduler->store = store;
    note_return(scheduler);
    scheduler->loop = loop_start("schedules", step, scheduler);
    return scheduler;
}

void scheduler_stop(Scheduler *scheduler)
{
    if (scheduler)
        loop_stop(scheduler->loop);
    g_free(scheduler);
}
