/* Routes that start, show and end jobs. */
#include "collector/api/jobs.h"

#include <inttypes.h>
#include <string.h>

#include "collector/control/estimates.h"
#include "collector/control/targets.h"
#include "collector/store/jobs.h"
#include "collector/store/presets.h"
#include "lib/spec/continuous.h"
#include "lib/spec/cost.h"
#include "lib/spec/preset.h"
#include "lib/spec/spec.h"

static bool is_admin(const Request *request)
{
    return request->principal->role == ROLE_ADMIN;
}

static Error *check_may_capture(const Request *request)
{
    if (is_admin(request) || request->principal->allow_capture)
        return NULL;
    return error_hint(
        error_new(ERROR_FORBIDDEN, "the token '%s' may not capture", request->principal->name),
        "that takes the role admin, or a token made with --allow-capture");
}

void job_request_clear(JobRequest *asked)
{
    json_decref(asked->settings);
    json_decref(asked->cost);
}

Error *request_kind(const Request *request, Options *options, const char **ret_kind)
{
    const char *name = NULL;
    TRY(request_text(request, "kind", true, &name));
    TRY(options_add_json(options, OPTION_GROUPS(spec_options),
                         json_object_get(request->body, "options")));
    const CaptureKind *kind = kind_find(name);
    if (!kind) {
        g_autoptr(json_t) preset = NULL;
        g_autoptr(Error) error = store_get_preset(request->api->store, name, &preset);
        if (error && error->code != ERROR_NOT_FOUND)
            return g_steal_pointer(&error);
        kind = kind_find(json_get_text(preset, "kind"));
        if (!kind)
            return preset_unknown(name);
        TRY(preset_apply(preset, options));
    }
    *ret_kind = kind->name;
    return NULL;
}

Error *request_job(const Request *request, JobRequest *asked)
{
    g_autoptr(Options) options = options_new();
    TRY(request_kind(request, options, &asked->kind));
    if (!is_admin(request) && !g_strv_contains((const char *[]){"cpu", "wall", NULL}, asked->kind))
        return error_new(ERROR_FORBIDDEN, "only an admin may take a %s capture", asked->kind);
    if (asked->continuous)
        TRY(continuous_complete(asked->kind, options));
    g_autoptr(CaptureSpec) spec = NULL;
    TRY(spec_parse(asked->kind, options, &spec));
    if (!is_admin(request) && spec->given->count > 0)
        return error_new(ERROR_FORBIDDEN, "only an admin may add providers to a capture");
    if (!is_admin(request) && trigger_is_set(&spec->trigger)) /* a pattern can probe payloads */
        return error_new(ERROR_FORBIDDEN, "only an admin may give a capture conditions");
    if (!is_admin(request) && spec->ring_bytes)
        return error_new(ERROR_FORBIDDEN, "only an admin may give a capture a ring");
    if (!is_admin(request) && spec->kernel.events)
        return error_new(ERROR_FORBIDDEN, "only an admin may add kernel events to a capture");
    if (!is_admin(request) && spec->rate_hz > DEFAULT_RATE_HZ)
        return error_new(ERROR_FORBIDDEN,
                         "only an admin may sample above %d Hz, which interrupts every process of "
                         "the host",
                         DEFAULT_RATE_HZ);
    asked->duration_ms = spec->duration_ms;
    asked->settings = spec_settings(spec);
    asked->cost = cost_describe(spec);
    asked->labels = json_object_get(request->body, "labels");
    TRY(targets_check_labels(asked->labels));
    TRY(request_text(request, "selector", true, &asked->selector));
    TRY(request_count(request, "parallel", MAX_TARGETS, &asked->parallel));
    if (spec->manual && asked->parallel)
        return error_new(ERROR_MISUSE,
                         "--manual attaches to all targets at once, and takes no --parallel");
    if (trigger_is_set(&spec->trigger) && !spec_pauses(spec) && asked->parallel)
        return error_new(ERROR_MISUSE,
                         "a condition is watched on all targets at once, and takes no --parallel");
    return request_count(request, "max_targets", MAX_TARGETS, &asked->max_targets);
}

static json_t *describe_dry_run(const NewJob *job, json_t *cost)
{
    json_t *captures = json_array();
    size_t index;
    json_t *target;
    json_array_foreach (job->targets, index, target)
        json_array_append_new(
            captures,
            json_pack("{sn sO sO ss sO sO sO*}", "id", "host", json_object_get(target, "host"),
                      "pid", json_object_get(target, "pid"), "state", "planned", "error",
                      json_object_get(target, "error"), "labels", json_object_get(target, "labels"),
                      "estimate", json_object_get(target, "estimate")));
    return json_pack("{sn ss ss sO sb sO so}", "job", "kind", job->kind, "selector", job->selector,
                     "settings", job->settings, "pauses",
                     settings_pause_target(job->kind, job->settings), "cost", cost, "captures",
                     captures);
}

static Error *start(Request *request, const NewJob *job)
{
    int64_t id = 0;
    TRY(store_create_job(request->api->store->db, job, &id));
    dispatch_wake(request->api->dispatch);
    request->status = 201;
    g_autofree char *subject = g_strdup_printf("job:%" PRId64, id);
    TRY(request_audit(request, "capture", subject,
                      json_pack("{ss ss sI}", "kind", job->kind, "selector", job->selector,
                                "targets", (json_int_t)json_array_size(job->targets))));
    return store_get_job(request->api->store, id, &request->answer);
}

static Error *create_job(Request *request)
{
    TRY(check_may_capture(request));
    TRY(request_check_members(request, (const char *[]){JOB_MEMBERS, "ttl", "dry_run", NULL}));
    const json_t *dry_run = json_object_get(request->body, "dry_run");
    if (dry_run && !json_is_boolean(dry_run))
        return error_new(ERROR_MISUSE, "'dry_run' must be true or false");
    g_auto(JobRequest) asked = {0};
    TRY(request_job(request, &asked));
    TargetQuery query = {asked.selector, request->principal->allow_capture, asked.max_targets,
                         asked.kind, asked.settings};

    g_autoptr(json_t) warnings = json_array();
    g_autoptr(json_t) targets = NULL;
    TRY(targets_find(request->api->store, &query, warnings, &targets));
    settings_warn_of_cost(asked.settings, warnings);
    TRY(targets_label(targets, asked.kind, asked.settings, asked.labels, is_admin(request)));
    NewJob job = {asked.kind,     asked.selector, asked.settings,
                  asked.parallel, targets,        request->principal};
    TRY(request_lifetime(request, "ttl", &job.ttl_ms));
    if (json_is_true(dry_run) && settings_pause_target(job.kind, job.settings))
        TRY(estimates_gather(request->api->store, request->api->dispatch, &job, warnings));
    if (json_is_true(dry_run))
        request->answer = describe_dry_run(&job, asked.cost);
    else
        TRY(start(request, &job));
    json_object_set(request->answer, "warnings", warnings);
    return NULL;
}

static Error *list_jobs(Request *request)
{
    Page page;
    return request_page(request, &page)
               ?: store_list_jobs(request->api->store, &page, &request->answer);
}

static Error *show_job(Request *request)
{
    int64_t id = 0;
    return job_id_parse(request_name(request, 0), &id)
               ?: store_get_job(request->api->store, id, &request->answer);
}

/* Ending a job that is over changes nothing, so repeating it is harmless. */
static Error *end_job(Request *request, bool abort)
{
    Store *store = request->api->store;
    JobEnding ending = {.token_id = is_admin(request) ? 0 : request->principal->id, .abort = abort};
    TRY(check_may_capture(request));
    TRY(job_id_parse(request_name(request, 0), &ending.job_id));
    g_autoptr(json_t) ended = NULL;
    TRY(store_end_jobs(store, &ending, &ended));
    TRY(store_get_job(store, ending.job_id, &request->answer));
    if (json_array_size(ended) > 0) {
        g_autofree char *subject = g_strdup_printf("job:%" PRId64, ending.job_id);
        return request_audit(request, abort ? "job.abort" : "job.stop", subject, NULL);
    }
    const char *creator = json_get_text(request->answer, "created_by");
    if (!is_admin(request) && strcmp(creator, request->principal->name) != 0)
        return error_new(ERROR_FORBIDDEN,
                         "the job belongs to '%s', and only an admin may end another's", creator);
    json_object_set_new(request->answer, "warnings",
                        json_pack("[s]", "the job had ended already; nothing changed"));
    return NULL;
}

static Error *stop_job(Request *request)
{
    return end_job(request, false);
}

static Error *abort_job(Request *request)
{
    return end_job(request, true);
}

static Error *command_job(Request *request, bool start)
{
    int64_t id = 0;
    TRY(check_may_capture(request));
    TRY(job_id_parse(request_name(request, 0), &id));
    TRY(store_command_job(request->api->store, id, is_admin(request) ? 0 : request->principal->id,
                          start));
    g_autofree char *subject = g_strdup_printf("job:%" PRId64, id);
    return store_get_job(request->api->store, id, &request->answer)
               ?: request_audit(request, start ? "job.start" : "job.snapshot", subject, NULL);
}

static Error *start_recording(Request *request)
{
    return command_job(request, true);
}

static Error *take_snapshot(Request *request)
{
    return command_job(request, false);
}

static Error *abort_all(Request *request)
{
    json_t *ended = NULL;
    TRY(store_end_jobs(request->api->store, &(JobEnding){.abort = true}, &ended));
    request->answer = json_pack("{so}", "aborted", ended);
    return request_audit(request, "job.abort", "all", json_copy(request->answer));
}

const Route job_routes[] = {
    {"POST", API_ROOT "/jobs", READERS, create_job,
     "Capture from every matching process; for admins and tokens with allow_capture",
     .body = "{kind, selector, options?, labels?, max_targets?, parallel?, ttl?, dry_run?}"},
    {"GET", API_ROOT "/jobs", READERS, list_jobs, "List jobs, newest first",
     OPTION_GROUPS(page_options)},
    {"POST", API_ROOT "/jobs/abort", ROLE_ADMIN, abort_all, "Abort every running job"},
    {"GET", API_ROOT "/jobs/{id}", READERS, show_job, "A job, with the progress of each target"},
    {"POST", API_ROOT "/jobs/{id}/start", READERS, start_recording,
     "Have a manual job begin to record; for admins and its creator"},
    {"POST", API_ROOT "/jobs/{id}/snapshot", READERS, take_snapshot,
     "Have a manual or armed job store what it has recorded, and wait; for admins and its creator"},
    {"POST", API_ROOT "/jobs/{id}/stop", READERS, stop_job,
     "End a job early and keep its data; for admins and its creator"},
    {"POST", API_ROOT "/jobs/{id}/abort", READERS, abort_job,
     "End a job and drop what is not stored yet; for admins and its creator"},
    {0},
};
