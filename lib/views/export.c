/* The filtered and merged stacks, in another tool's format. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/formats/formats.h"
#include "lib/views/analysis.h"
#include "lib/views/report.h"

/* By --format, else by the output's extension; NULL when neither names one. */
static const ExportFormat *find_format(const char *name, const char *out_name)
{
    for (const ExportFormat *format = export_formats; format->name; format++)
        if (name ? strcmp(name, format->name) == 0
                 : g_str_has_suffix(out_name ?: "", format->extension))
            return format;
    return NULL;
}

static Error *no_such_format(const char *name)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const ExportFormat *format = export_formats; format->name; format++)
        text_list_add(known, format->name);
    return error_hint(name ? error_new(ERROR_MISUSE, "there is no format '%s' to export", name)
                           : error_new(ERROR_MISUSE, "export needs --format FORMAT"),
                      "the formats are %s, gcdump", known->str);
}

/* A conversion must keep stacks as they are; only a request to reshape them merges repeats. */
static bool reshapes_stacks(const Options *options)
{
    return options_has(options, "group") || options_has(options, "group-by") ||
           options_has(options, "fold") || options_has(options, "just-my-code");
}

static Error *write_stacks(const ViewRequest *request, const ExportFormat *format, bool detailed,
                           json_t *report)
{
    g_auto(Analysis) analysis = {0};
    TRY(analysis_init(&analysis, request));
    analysis.keep_recursion |= !reshapes_stacks(request->options);
    analysis.read.threads |= detailed && format->threads;
    analysis.read.every_sample = detailed && format->timeline;
    bool any_kind = options_has(request->options, "intervals");
    g_autoptr(json_t) query = json_pack("{ss sb}", "about", "intervals", "any_kind", any_kind);
    if (detailed && strcmp(format->name, "chromium") == 0 && (any_kind || !analysis.read.raw))
        analysis.read.query = query;

    g_auto(Merge) merge = {.keeps_threads = format->threads, .slice_roots = analysis.slices};
    TRY(analysis_merge(&analysis, &merge, report));
    if (any_kind && !json_object_get(merge.profile->origin.answer, "intervals"))
        json_append_once(json_object_get(report, "warnings"),
                         "--intervals needs the format chromium, and one nettrace or capture");
    const char *unit = merge.profile->metrics[merge.profile->default_metric].unit;
    if (strcmp(format->name, "folded") == 0 && strcmp(unit, UNIT_SAMPLES) != 0)
        json_append_once(
            json_object_get(report, "warnings"),
            "folded stacks have no unit: these weights are %s, and readers will call them "
            "samples; --metric samples writes the counts",
            unit);
    return format->write(merge.profile, request->out);
}

/* History keeps neither threads nor times. One capture has them for as long as its artefact. */
static Error *write_best(const ViewRequest *request, const ExportFormat *format, json_t *report)
{
    bool is_one = g_str_has_prefix(request->source, "capture:");
    if (!is_one && !request->resolver->reads_files && g_str_equal(format->name, "chromium"))
        json_append_once(json_object_get(report, "warnings"),
                         "this export has no threads or times, so its order means nothing; "
                         "capture:ID has them, and 'fleetprof captures' lists the ids");
    if (!is_one)
        return write_stacks(request, format, request->resolver->reads_files, report);
    g_autoptr(Error) error = write_stacks(request, format, true, report);
    if (!error || error->code != ERROR_NOT_FOUND)
        return g_steal_pointer(&error);
    json_append_once(json_object_get(report, "warnings"),
                     "%s, so the export has no threads or times", error->message);
    return write_stacks(request, format, false, report);
}

/* Nothing is filtered, and a stored capture's objects are for those who may download it. */
static Error *write_gcdump(const ViewRequest *request, json_t *report)
{
    if (!request->resolver->reads_files)
        return error_hint(error_new(ERROR_MISUSE, "a stored heap's artefact is a .gcdump already"),
                          "download it with 'fleetprof get ID -o FILE'");
    FOR_EACH_SPEC (spec, OPTION_GROUPS(by_options, stack_options))
        if (options_has(request->options, spec->name))
            return error_new(ERROR_MISUSE, "a .gcdump keeps every object, so --%s does not apply",
                             spec->name);
    g_autoptr(Input) file = NULL;
    g_autoptr(Input) converted = NULL;
    TRY(input_open(request->source, &file));
    TRY(error_wrap(formats_convert_dump(file, &converted), "reading %s", request->source));
    const Input *input = converted ?: file;
    json_object_update_new(report, json_pack("{ss ss ss}", "format", "gcdump", "media_type",
                                             "application/octet-stream", "extension", ".gcdump"));
    g_autoptr(Profile) snapshot = NULL;
    TRY(error_wrap(formats_read(input, &(ReadOptions){.kind = "heap"}, &snapshot)
                       ?: formats_write_gcdump(input, request->out),
                   "reading %s", request->source));
    json_array_extend(json_object_get(report, "warnings"), snapshot->origin.warnings);
    return NULL;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    const char *name = options_text(request->options, "format");
    if (name ? strcmp(name, "gcdump") == 0 : g_str_has_suffix(request->out_name ?: "", ".gcdump"))
        return write_gcdump(request, report);
    const ExportFormat *format = find_format(name, request->out_name);
    if (!format)
        return no_such_format(name);
    uint32_t limit = 0;
    TRY(analysis_limit(request->options, &limit));
    if (limit != UINT32_MAX)
        return error_hint(error_new(ERROR_MISUSE, "an export keeps every stack, so --limit is 0"),
                          "--fold-percent makes it smaller and keeps the total");
    TRY(write_best(request, format, report));
    json_object_set_new(report, "format", json_string(format->name));
    json_object_set_new(report, "media_type", json_string(format->media_type));
    json_object_set_new(report, "extension", json_string(format->extension));
    return NULL;
}

static const OptionSpec export_options[] = {
    {"format", "FORMAT",
     "speedscope, pprof, folded, chromium, perfview-xml, perfview-json or gcdump"},
    {"intervals", NULL, "chromium: add states, pauses, locks and requests, as for a timeline"},
    {"limit", "0", "an export keeps every stack"},
    {0},
};

const View export_view = {
    .name = "export",
    .summary = "Write stacks in another tool's format",
    .details = "Filters apply, and waiting samples are left out unless --blocked or --raw is\n"
               "given. --by puts each value of the label above its stacks.\n",
    .examples = "fleetprof export trace.nettrace --format speedscope -o trace.speedscope.json\n"
                "fleetprof export service=orders --format pprof -o orders.pb.gz\n",
    .options = OPTION_GROUPS(export_options, by_options, stack_options),
    .writes_file = true,
    .run = run,
    .print_text = report_print_written,
};
