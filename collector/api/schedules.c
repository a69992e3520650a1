/* Routes for schedules, and for what their watches find. */

#include "collector/store/schedules.h"
#include "collector/api/jobs.h"
#include "collector/control/targets.h"
#include "collector/policy/watch.h"
#include "collector/policy/webhook.h"
#include "collector/store/findings.h"
#include "collector/store/jobs.h"
#include "collector/store/rules.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/spec/cadence.h"
#include "lib/spec/continuous.h"
#include "lib/spec/trigger.h"
#include "lib/views/criteria.h"
#include "lib/wire/envelope.h"

#define TEXT_MEMBERS "every", "cron", "timezone", "jitter", "watch", "webhook", "budget"

/* Even an admin gets a webhook whole only by asking for that one schedule. */
static Error *list_schedules(Request *request)
{
    Page page;
    TRY(request_page(request, &page));
    TRY(store_list_schedules(request->api->store, &page, &request->answer));
    size_t index;
    json_t *schedule;
    json_array_foreach (json_object_get(request->answer, "schedules"), index, schedule)
        webhook_redact(schedule);
    return NULL;
}

static Error *show_schedule(Request *request)
{
    TRY(store_get_schedule(request->api->store, request_name(request, 0), &request->answer));
    if (request->principal->role != ROLE_ADMIN)
        webhook_redact(request->answer);
    json_t *targets = NULL;
    if (json_get_flag(request->answer, "continuous"))
        TRY(store_list_rule_targets(request->api->store, request_name(request, 0), &targets));
    json_object_set_new(request->answer, "targets", targets);
    return NULL;
}

static Error *answer_change(Request *request, const char *action, json_t *details)
{
    TRY(request_audit(request, action, request_name(request, 0), details));
    TRY(show_schedule(request));
    webhook_redact(request->answer);
    return NULL;
}

static json_t *limit_of(int64_t count)
{
    return count ? json_integer(count) : json_null();
}

static Error *read_capture(const Request *request, const JobRequest *job, json_t *schedule,
                           json_t *warnings)
{
    if (json_object_get(job->settings, "manual"))
        return error_new(ERROR_MISUSE, "a schedule runs by itself, and takes no --manual");
    if (settings_have_conditions(job->settings))
        return error_hint(error_new(ERROR_MISUSE, "a schedule runs by the clock, and takes no "
                                                  "--stop-on or --start-on"),
                          "'fleetprof trigger set' makes a standing rule of a condition");
    TargetQuery query = {job->selector, .kind = job->kind, .settings = job->settings};
    TRY(targets_preview(request->api->store, &query, warnings));
    json_object_update_new(schedule, json_pack("{ss ss sO so so so}", "kind", job->kind, "selector",
                                               job->selector, "settings", job->settings, "labels",
                                               json_copy((json_t *)job->labels) ?: json_object(),
                                               "max_targets", limit_of(job->max_targets),
                                               "parallel", limit_of(job->parallel)));
    return NULL;
}

static Error *settle_timing(json_t *schedule, int64_t duration_ms, json_t *warnings)
{
    g_autoptr(Cadence) cadence = NULL;
    TRY(cadence_parse(schedule, &cadence));
    if (duration_ms * G_TIME_SPAN_MILLISECOND + cadence->jitter_us >= cadence->period_us)
        json_append_once(warnings, "a run can outlast the time to the next, which is then skipped; "
                                   "a shorter --duration avoids that");
    int64_t now_us = clock_now_us();
    g_autofree char *now = time_format(now_us);
    g_autofree char *due = time_format(cadence_first(cadence, now_us));
    g_autofree char *jitter = duration_format(cadence->jitter_us * NS_PER_US);
    json_object_update_new(schedule, json_pack("{ss ss ss ss}", "set_at", now, "due_at", due,
                                               "jitter", jitter, "timezone",
                                               json_get_text_or(schedule, "timezone", "UTC")));
    return NULL;
}

static Error *read_criteria(const Request *request, json_t *schedule)
{
    g_autoptr(Options) options = options_new();
    Criteria criteria;
    int64_t min_ns = 0;
    TRY(options_add_json(options, OPTION_GROUPS(criteria_options),
                         json_object_get(request->body, "criteria")));
    TRY(criteria_read(options, &criteria));
    TRY(options_duration(options, "min", &min_ns));
    json_object_set_new(schedule, "criteria",
                        options_to_json(options, OPTION_GROUPS(criteria_options)));
    return NULL;
}

static Error *check_watch(Store *store, const json_t *schedule, json_t *warnings)
{
    const char *watch = json_get_text(schedule, "watch"),
               *webhook = json_get_text(schedule, "webhook");
    if (webhook)
        TRY(webhook_check(webhook));
    if (!watch && (webhook || json_object_size(json_object_get(schedule, "criteria")) > 0))
        return error_hint(
            error_new(ERROR_MISUSE, "a webhook and thresholds have no use without --watch"),
            "add --watch " WATCH_PREVIOUS_VERSION " or --watch baseline:NAME");
    return watch ? watch_check(store, schedule, warnings) : NULL;
}

static Error *add_rule(Store *store, json_t *schedule, json_t *warnings)
{
    uint32_t budget_ppm = 0;
    TRY(budget_parse(json_get_text(schedule, "budget"), &budget_ppm));
    json_t *labels = json_copy(json_object_get(schedule, "labels"));
    json_object_set(labels, "schedule", json_object_get(schedule, "name"));
    json_object_set(labels, "kind", json_object_get(schedule, "kind"));
    g_autoptr(json_t) rule = json_pack(
        "{sO sO sO so si}", "kind", json_object_get(schedule, "kind"), "selector",
        json_object_get(schedule, "selector"), "settings", json_object_get(schedule, "settings"),
        "labels", labels, "budget_ppm", budget_ppm);
    g_autofree char *id = NULL;
    TRY(store_add_rule(store, rule, &id));
    json_object_set_new(schedule, "rule_id", json_string(id));
    return store_warn_of_old_agents(store, ABILITY_CONTINUOUS, "profile continuously", warnings);
}

static Error *read_schedule(const Request *request, json_t *schedule, json_t *warnings)
{
    static const char *const texts[] = {TEXT_MEMBERS};
    TRY(check_name("schedule", request_name(request, 0)));
    TRY(request_check_members(
        request, (const char *[]){JOB_MEMBERS, TEXT_MEMBERS, "continuous", "criteria", NULL}));
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const char *text = NULL;
        TRY(request_text(request, texts[i], false, &text));
        if (text)
            json_object_set_new(schedule, texts[i], json_text(text));
    }
    g_auto(JobRequest) job = {0};
    TRY(continuous_check_schedule(request->body, &job.continuous));
    if (job.continuous && !json_get_text(schedule, "budget"))
        json_object_set_new(schedule, "budget", json_string(DEFAULT_BUDGET));
    TRY(request_job(request, &job));
    TRY(read_capture(request, &job, schedule, warnings));
    TRY(settle_timing(schedule, job.duration_ms, warnings));
    TRY(read_criteria(request, schedule));
    TRY(check_watch(request->api->store, schedule, warnings));
    return job.continuous ? add_rule(request->api->store, schedule, warnings) : NULL;
}

static Error *set_schedule(Request *request)
{
    g_autoptr(json_t) warnings = json_array();
    g_autoptr(json_t) schedule = json_pack("{so ss}", "name", json_text(request_name(request, 0)),
                                           "set_by", request->principal->name);
    TRY(read_schedule(request, schedule, warnings));
    TRY(store_set_schedule(request->api->store, schedule));

    json_t *details = json_copy(request->body);
    if (json_get_text(details, "webhook"))
        webhook_redact(details);
    TRY(answer_change(request, "schedule.set", details));
    if (json_get_text(request->answer, "paused_reason"))
        json_append_once(warnings, "it stays paused until 'fleetprof schedule resume %s'",
                         request_name(request, 0));
    json_object_set(request->answer, "warnings", warnings);
    return NULL;
}

/* Whoever pauses or removes a schedule wants its load gone now. What was recorded is kept. */
static Error *stop_running_job(const Request *request, int64_t job_id)
{
    g_autoptr(json_t) ended = NULL;
    return job_id ? store_end_jobs(request->api->store, &(JobEnding){job_id}, &ended) : NULL;
}

static Error *pause_schedule(Request *request)
{
    g_autofree char *reason = g_strconcat("at the request of ", request->principal->name, NULL);
    int64_t job_id = 0;
    TRY(store_pause_schedule(request->api->store->db, request_name(request, 0), reason, &job_id));
    TRY(stop_running_job(request, job_id));
    return answer_change(request, "schedule.pause", NULL);
}

static Error *resume_schedule(Request *request)
{
    const char *name = request_name(request, 0);
    g_autoptr(json_t) schedule = NULL;
    g_autoptr(Cadence) cadence = NULL;
    TRY(store_get_schedule(request->api->store, name, &schedule));
    TRY(cadence_parse(schedule, &cadence));
    TRY(store_resume_schedule(request->api->store, name, cadence_first(cadence, clock_now_us())));
    return answer_change(request, "schedule.resume", NULL);
}

static Error *remove_schedule(Request *request)
{
    const char *name = request_name(request, 0);
    int64_t job_id = 0;
    TRY(store_remove_schedule(request->api->store, name, &job_id));
    TRY(stop_running_job(request, job_id));
    request->answer = json_pack("{ss}", "removed", name);
    return request_audit(request, "schedule.rm", name, NULL);
}

static const OptionSpec finding_options[] = {
    {"schedule", "NAME", "only this schedule's"},
    {"since", "TIME", "leave out earlier ones"},
    {0},
};

static Error *list_findings(Request *request)
{
    Page page;
    g_autofree char *since = NULL;
    TRY(request_page(request, &page));
    TRY(request_time(request, "since", &since));
    return store_list_findings(request->api->store, options_text(request->options, "schedule"),
                               since, &page, &request->answer);
}

const Route schedule_routes[] = {
    {"GET", API_ROOT "/schedules", READERS, list_schedules, "List schedules",
     OPTION_GROUPS(page_options)},
    {"GET", API_ROOT "/schedules/{name}", READERS, show_schedule,
     "A schedule, with its latest runs and the verdicts of its watch"},
    {"PUT", API_ROOT "/schedules/{name}", ROLE_ADMIN, set_schedule, "Create or replace a schedule",
     .body = "{kind, selector, every | cron | continuous, timezone?, jitter?, budget?, options?, "
             "labels?, max_targets?, "
             "parallel?, watch?, criteria?, webhook?}"},
    {"POST", API_ROOT "/schedules/{name}/pause", ROLE_ADMIN, pause_schedule,
     "Pause a schedule, and stop its running job"},
    {"POST", API_ROOT "/schedules/{name}/resume", ROLE_ADMIN, resume_schedule,
     "Resume a paused schedule"},
    {"DELETE", API_ROOT "/schedules/{name}", ROLE_ADMIN, remove_schedule,
     "Remove a schedule, and stop its running job; its captures and findings stay"},
    {"GET", API_ROOT "/findings", READERS, list_findings,
     "List the regressions that watching schedules found, newest first",
     OPTION_GROUPS(finding_options, page_options)},
    {0},
};
