/* capture: starts a job, follows it, and prints its report. */
#include "cli/armed.h"
#include "cli/job.h"
#include "cli/manual.h"
#include "cli/pausing.h"
#include "cli/remote.h"
#include "lib/base/selector.h"
#include "lib/base/text.h"
#include "lib/spec/spec.h"

static const OptionSpec capture_options[] = {
    {"max-targets", "N", "capture at most N of the matches, picked at random"},
    {"parallel", "N", "capture at most N at a time (default: all; heap, dump: one of a service)"},
    {"label", "KEY=VALUE", "add a label to the captures", .repeats = true},
    {"ttl", "D", "keep the captures this long, or forever, in place of the retention rules"},
    {"detach", NULL, "print the job's id, and do not wait"},
    {"dry-run", NULL, "only list the targets; for heap and dump, estimate pause and size"},
    {0},
};

/* Checked here too, so that misuse shows without a collector. */
Error *job_describe(const Options *options, size_t kind_argument, json_t **ret)
{
    g_autoptr(CaptureSpec) spec = NULL;
    g_autoptr(Selector) selector = NULL;
    g_autoptr(json_t) labels = json_object();
    int64_t max_targets = 0, parallel = 0;
    const char *selector_text = options_argument(options, kind_argument + 1);
    TRY(spec_parse(options_argument(options, kind_argument), options, &spec));
    TRY(selector_parse(selector_text, &selector));
    TRY(options_labels(options, "label", labels));
    TRY(options_integer(options, "max-targets", 1, INT32_MAX, &max_targets));
    TRY(options_integer(options, "parallel", 1, INT32_MAX, &parallel));
    *ret =
        json_pack("{ss ss so sO sI sI}", "kind", spec->kind->name, "selector", selector_text,
                  "options", options_to_json(options, OPTION_GROUPS(spec_options)), "labels",
                  labels, "max_targets", (json_int_t)max_targets, "parallel", (json_int_t)parallel);
    return NULL;
}

static Error *print_result(const Invocation *invocation, HttpClient *client, json_t *job)
{
    const char *id = json_get_text_or(job, "job", "");
    const View *view = view_of_kind(json_get_text(job, "kind"));
    size_t targets = json_array_size(json_object_get(job, "captures")),
           done = job_count_in_state(job, "done");
    g_autofree char *source = job_is_armed(job) ? armed_source(job) : g_strconcat("job:", id, NULL);
    g_autoptr(Options) defaults = options_new();
    g_autoptr(json_t) report = NULL;
    bool is_dump = g_strcmp0(json_get_text(job, "kind"), "dump") == 0;
    g_autoptr(Error) error =
        !is_dump && done + job_count_in_state(job, "incomplete") > 0
            ? remote_view(client, view, &(ViewRequest){.source = source, .options = defaults},
                          &report)
            : NULL;

    json_object_set(job, "report", report);
    json_array_extend(json_object_get(job, "warnings"), json_object_get(report, "warnings"));
    if (wants_json(invocation)) {
        print_json(job);
        print_warnings(report);
    } else if (is_dump) {
        command_print(invocation, job);
        armed_print_firings(job);
        pausing_explain_dumps(job);
    } else if (report) {
        armed_print_firings(job);
        print_view(invocation, view, report);
        print_note("Stored as %s; 'fleetprof job show %s' lists its captures.", source, id);
    }
    if (!error && job_is_armed(job))
        return armed_conclude(job);
    if (error || done == targets)
        return g_steal_pointer(&error);
    return error_new(ERROR_FAILED, "%zu of %zu target%s did not yield a complete capture",
                     targets - done, targets, text_plural(targets));
}

static Error *capture(Invocation *invocation)
{
    g_autoptr(json_t) request = NULL;
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) job = NULL;
    TRY(job_describe(invocation->options, 0, &request));
    json_object_set_new(request, "dry_run",
                        json_boolean(options_has(invocation->options, "dry-run")));
    TRY(body_add_lifetime(request, invocation->options, "ttl"));
    TRY(connection_open(invocation, &client));
    if (kind_find(json_get_text(request, "kind"))->loads_code)
        text_print_line(stderr, "note: " COUNTING_NOTICE);
    if (!options_has(invocation->options, "dry-run"))
        TRY(pausing_confirm(invocation, request, ""));
    TRY(http_call(client, "POST", "/jobs", request, &job));
    if (options_has(invocation->options, "dry-run")) {
        bool pauses =
            settings_pause_target(json_get_text(job, "kind"), json_object_get(job, "settings"));
        (pauses ? pausing_print_plan : command_print)(invocation, job);
        return NULL;
    }
    if (options_has(invocation->options, "detach") && (job_is_armed(job) || job_has_ring(job)))
        TRY(manual_await_attached(client, &job));
    const char *id = json_get_text_or(job, "job", "");
    if (options_has(invocation->options, "detach")) {
        command_confirm(invocation, job, "%s", id);
        print_note("Started job %s; see 'fleetprof job show %s'.", id, id);
        invocation->status = job_count_in_state(job, "failed") > 0;
        return NULL;
    }
    if (job_is_manual(job))
        return manual_attach(invocation, client, &job);

    size_t targets = json_array_size(json_object_get(job, "captures"));
    print_warnings(job);
    const char *duration = json_get_text(json_object_get(job, "settings"), "duration");
    if (job_is_armed(job))
        armed_announce(job);
    else
        print_note("Job %s: %s%s%s from %zu process%s; Ctrl-C stops early.", id,
                   json_get_text_or(job, "kind", ""), duration ? " for " : "", duration ?: "",
                   targets, text_plural_es(targets));
    if (job_has_ring(job) && !job_is_armed(job))
        print_note("It keeps only the last part; 'fleetprof job snapshot %s' cuts that sooner.",
                   id);
    g_autoptr(json_t) warnings = json_incref(json_object_get(job, "warnings"));
    TRY(job_follow(client, &job));
    json_object_set(job, "warnings", warnings);
    return print_result(invocation, client, job);
}

const Command capture_commands[] = {
    {"capture", "KIND SELECTOR", 2, 2, "Capture from every matching process, and print the report",
     .details = "A selector matches the labels that 'fleetprof ps --json' shows.\n"
                "The exit status is 1 unless every target yields a complete capture.\n",
     .examples =
         "fleetprof capture cpu service=orders\n"
         "fleetprof capture cpu 'service=orders,host=~web-.*' --duration 30s --max-targets 5\n"
         "fleetprof capture cpu service=orders --stop-on 'request>2s' --duration 8h",
     .options = OPTION_GROUPS(spec_options, capture_options, pausing_options),
     .table = &job_targets_table, .run = capture},
    {0},
};
