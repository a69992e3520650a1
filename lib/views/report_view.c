/* A document for a ticket or a review: what was captured, how far to trust it, and what it shows.
 */
#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/views/criteria.h"
#include "lib/views/diff_output.h"
#include "lib/views/findings.h"
#include "lib/views/fired.h"
#include "lib/views/report.h"
#include "lib/views/reproduce.h"
#include "lib/views/settings.h"

typedef struct {
    double duration_ns;
    uint64_t timed;
    int64_t first_us, last_us;
    json_t *hosts; /* a set */
} Coverage;

static Error *watch(CallTree *tree, void *context)
{
    Coverage *coverage = context;
    const Origin *origin = &tree->profile->origin;
    if (origin->duration_ns > 0) {
        coverage->duration_ns += (double)origin->duration_ns;
        coverage->timed += origin_captures(origin);
    }
    if (origin->started_at_us > 0) {
        coverage->first_us = MIN(coverage->first_us ?: INT64_MAX, origin->started_at_us);
        coverage->last_us = MAX(coverage->last_us, origin->started_at_us);
    }
    if (json_get_text(origin->labels, "host"))
        json_object_set_new(coverage->hosts, json_get_text(origin->labels, "host"), json_true());
    return NULL;
}

static void write_coverage(Document document, const Coverage *coverage, const json_t *report)
{
    g_autoptr(json_t) items = json_array();
    g_autofree char *summary = report_summary(report, report);
    json_append_once(items, "Total: %s", summary);
    g_autofree char *duration =
        duration_format(llround(fmin(coverage->duration_ns, MAX_TIME_NS) / NS_PER_MS) * NS_PER_MS);
    if (coverage->timed > 1 || (coverage->timed && json_get_number(report, "captures") > 1))
        json_append_once(items, "Duration: %s, summed over %.0f of the captures", duration,
                         (double)coverage->timed);
    else
        json_append_once(items, "Duration: %s", coverage->timed ? duration : "not recorded");
    if (coverage->first_us) {
        g_autofree char *first = time_format(coverage->first_us);
        g_autofree char *last = time_format(coverage->last_us);
        bool once = coverage->first_us == coverage->last_us;
        json_append_once(items, "Started: %s%s%s", first, once ? "" : " to ", once ? "" : last);
    }
    g_autofree char *fired = fired_describe(report);
    if (fired)
        json_append_once(items, "Fired by: %s", fired);
    if (json_object_size(coverage->hosts) > 0)
        json_append_once(items, "Hosts: %zu", json_object_size(coverage->hosts));
    document_list(document, items);
}

static void write_settings(Document document, json_t *settings)
{
    g_autoptr(json_t) items = json_array();
    const char *name;
    json_t *values;
    json_object_foreach (settings, name, values) {
        g_autofree char *text = settings_format(values);
        json_append_once(items, "%s: %s", name, text);
    }
    document_heading(document, 2, "Settings");
    document_list(document, items);
    if (json_array_size(items) == 0)
        document_paragraph(document, "The source does not record its settings.");
}

static void write_quality(Document document, const Trust *trust, const json_t *warnings)
{
    const Quality *quality = &trust->quality;
    g_autoptr(json_t) items = json_array();
    json_append_once(items, "Complete captures: %.0f of %.0f",
                     (double)(trust->parts - trust->incomplete_parts), (double)trust->parts);
    json_append_once(items, "Lost events: %.0f", (double)quality->lost_events);
    json_append_once(items, "Cut stacks: %.1f%% of samples",
                     100 * quality->cut_stacks / fmax(trust->running_samples, 1));
    json_append_once(items, "Unnamed frames: %.1f%%",
                     100 * quality->unnamed_frames / fmax(quality->frames, 1));
    if (quality->kernel_cpu_ns > 0)
        json_append_once(items, "Sampled CPU: %.1f s; the kernel counted %.1f s",
                         quality->sampled_cpu_ns / NS_PER_S, quality->kernel_cpu_ns / NS_PER_S);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        json_append_once(items, "Warning: %s", json_nth_text(warnings, i));
    document_heading(document, 2, "Quality");
    document_list(document, items);
}

static void write_findings(Document document, const json_t *findings)
{
    document_heading(document, 2, "Findings");
    if (json_array_size(findings) == 0)
        document_paragraph(document, "None.");
    size_t index;
    json_t *finding;
    json_array_foreach (findings, index, finding) {
        const json_t *stack = json_object_get(finding, "stack");
        document_heading(document, 3, json_get_text(finding, "title"));
        document_paragraph(document, "%s%s", json_get_text(finding, "detail"),
                           json_array_size(stack) ? " The stack with most of that, root first:"
                                                  : "");
        document_code(document, stack);
        document_paragraph(document, "To see it again:");
        document_code(document, json_object_get(finding, "commands"));
    }
}

static void write_document(Document document, const ViewRequest *request, const Reading *reading,
                           const Coverage *coverage, const json_t *findings, const json_t *diff,
                           const json_t *report)
{
    g_autofree char *title = g_strconcat("Profile of ", request->source, diff ? " against " : NULL,
                                         request->base_source, NULL);
    document_begin(document, title);
    write_coverage(document, coverage, report);
    write_settings(document, reading->settings);
    write_quality(document, &reading->trust, json_object_get(report, "warnings"));
    write_findings(document, findings);
    if (diff) {
        document_heading(document, 2, "Against the baseline");
        diff_write_section(document, diff);
    }
    document_end(document);
}

/* The report goes on with the other view's warnings, but for those that it has already. */
static Error *consult(const char *name, const ViewRequest *request, json_t *report, json_t **ret)
{
    TRY(view_run(view_find(name), request, ret));
    const json_t *warnings = json_object_get(*ret, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *warning = json_nth_text(warnings, i);
        json_append_once(json_object_get(report, "warnings"), "%s",
                         warning + (g_str_has_prefix(warning, "test: ") ? strlen("test: ") : 0));
    }
    return NULL;
}

static Error *add_comparison(const Findings *findings, const ViewRequest *request, json_t *report,
                             json_t **ret_diff)
{
    TRY(consult("diff", request, report, ret_diff));
    g_autofree char *base =
        reproduce_source(request->base_source, json_object_get(*ret_diff, "base"));
    g_autofree char *sources = g_strjoin(" ", base, findings->source, NULL);
    findings_add_changes(findings, *ret_diff, sources);
    json_object_set(report, "outcome", json_object_get(*ret_diff, "outcome"));
    return NULL;
}

static Error *add_outliers(const Findings *findings, const ViewRequest *request, json_t *report)
{
    g_autoptr(json_t) outliers = NULL;
    TRY(consult("outliers", request, report, &outliers));
    findings_add_outliers(findings, outliers);
    return NULL;
}

static Error *read_options(const ViewRequest *request, bool *ret_html)
{
    static const char *const formats[] = {"markdown", "html", NULL};
    const char *extension = strrchr(request->out_name ?: "", '.') ?: "";
    int html = !g_ascii_strcasecmp(extension, ".html") || !g_ascii_strcasecmp(extension, ".htm");
    Criteria criteria;
    TRY(options_choice(request->options, "format", formats, &html));
    TRY(criteria_read(request->options, &criteria));
    if (strcmp(request->source, "-") == 0)
        return error_hint(error_new(ERROR_MISUSE, "a report's commands need a source with a name"),
                          "save the input to a file first");
    *ret_html = html;
    return NULL;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    Document document = {request->out};
    TRY(read_options(request, &document.html));
    g_autoptr(Options) shared = options_new();
    g_autoptr(json_t) given = json_copy(request->options->values);
    json_object_del(given, "format");
    json_object_update(shared->values, given);
    ViewRequest both = {request->source, request->base_source, shared, request->resolver};
    ViewRequest alone = {request->source, NULL, shared, request->resolver};

    g_auto(Analysis) analysis = {0};
    g_auto(Merge) merge = {0};
    g_autoptr(json_t) hosts = json_object();
    Coverage coverage = {.hosts = hosts};
    TRY(analysis_init(&analysis, &alone));
    analysis.watch = watch;
    analysis.watch_context = &coverage;
    TRY(analysis_merge(&analysis, &merge, report));

    g_autofree char *source = reproduce_source(request->source, report);
    g_autoptr(json_t) list = json_array();
    g_autoptr(json_t) diff = NULL;
    Findings findings = {list, shared, source};
    if (request->base_source)
        TRY(add_comparison(&findings, &both, report, &diff));
    if (json_object_size(hosts) >= MIN_PEERS && !options_has(shared, "fold-percent"))
        TRY(add_outliers(&findings, &alone, report));
    CallTree tree = merge_tree(&merge);
    findings_add_hot(&findings, &analysis, &tree, report);

    write_document(document, request, &analysis.test, &coverage, list, diff, report);
    json_object_set_new(report, "findings", json_integer((json_int_t)json_array_size(list)));
    json_object_set_new(report, "format", json_string(document.html ? "html" : "markdown"));
    json_object_set_new(report, "extension", json_string(document.html ? ".html" : ".md"));
    json_object_set_new(report, "media_type",
                        json_sprintf("text/%s; charset=utf-8", json_get_text(report, "format")));
    return NULL;
}

static const OptionSpec report_options[] = {
    {"format", "FORMAT", "markdown or html; by default the output's extension, else markdown"},
    {"thresholds-only", NULL, "judge the baseline without statistics, for one run against one"},
    {0},
};

const View report_view = {
    .name = "report",
    .summary = "Write up settings, quality and findings as Markdown or HTML",
    .details = "Findings are changes against the baseline, hosts unlike their peers, and the\n"
               "hottest methods. Each has its frames and a command that shows it again.\n",
    .examples = "fleetprof report trace.nettrace -o report.md\n"
                "fleetprof report service=orders --baseline service=orders@8d..7d -o orders.html\n",
    .options = OPTION_GROUPS(baseline_options, report_options, criteria_options, stack_options),
    .writes_file = true,
    .run = run,
    .print_text = report_print_written,
};
