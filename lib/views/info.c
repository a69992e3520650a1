/* What a source holds and how good it is. Counts add up over its parts. */
#include <string.h>

#include "lib/base/json_sum.h"
#include "lib/base/terminal.h"
#include "lib/dotnet/dump.h"
#include "lib/views/dump_info.h"
#include "lib/views/fired.h"
#include "lib/views/report.h"
#include "lib/views/trust.h"
#include "lib/views/view.h"

enum { DEFAULT_LIMIT = 25, MAX_LISTED = 100000 };

typedef struct {
    Trust trust;
    json_t *shared;    /* format and kind, where all parts agree */
    json_t *labels;    /* the same for labels, and */
    json_t *settings;  /* for settings */
    json_t *providers; /* name to count */
    json_t *metrics;   /* name to unit */
    json_t *processes; /* by a key that tells them apart */
    json_t *threads;   /* the same */
    json_t *dump;      /* what the latest part says of itself, if it is one */
    int64_t started_at_us;
    double duration_ns;
} Summary;

static void summary_clear(Summary *summary)
{
    trust_clear(&summary->trust);
    json_decref(summary->shared);
    json_decref(summary->labels);
    json_decref(summary->settings);
    json_decref(summary->providers);
    json_decref(summary->metrics);
    json_decref(summary->processes);
    json_decref(summary->threads);
    json_decref(summary->dump);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Summary, summary_clear)

/* Keeps in *common the members that every object so far has had, with equal values. */
static void intersect(json_t **common, const json_t *object)
{
    if (!*common) {
        *common = json_deep_copy(object);
        return;
    }
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(*common, next, key, value)
    {
        if (!json_equal(value, json_object_get(object, key)))
            json_object_del(*common, key);
    }
}

/* Takes `entry`. Returns the equal entry of the same host in `entries`; NULL when that is full. */
static json_t *intern_entry(json_t *entries, json_t *entry, const Origin *origin)
{
    g_autoptr(json_t) owned = entry;
    if (json_object_get(origin->labels, "host"))
        json_object_set_new(entry, "host", json_text(json_get_text(origin->labels, "host")));
    g_autofree char *key = json_to_text(entry);
    if (!json_object_get(entries, key) && json_object_size(entries) < MAX_LISTED)
        json_object_set(entries, key, entry);
    return json_object_get(entries, key);
}

static void add_threads(Summary *summary, const Profile *part)
{
    for (ThreadId id = 1; id < part->thread_count; id++) {
        const Thread *thread = &part->threads[id];
        json_t *entry = json_pack("{so so so so}", "pid", json_amount(thread->pid), "tid",
                                  json_amount(thread->tid), "process", json_text(thread->process),
                                  "name", json_text(thread->name));
        entry = intern_entry(summary->threads, entry, &part->origin);
        if (entry)
            json_add(entry, "samples", thread->samples);
    }
}

static Error *add_part(const Profile *part, void *context)
{
    Summary *summary = context;
    const Origin *origin = &part->origin;
    trust_add(&summary->trust, part);

    g_autoptr(json_t) shared =
        json_pack("{so so}", "format", json_text(origin->format), "kind", json_text(origin->kind));
    intersect(&summary->shared, shared);
    intersect(&summary->labels, origin->labels);
    intersect(&summary->settings, origin->settings);
    if (origin->started_at_us &&
        (!summary->started_at_us || origin->started_at_us < summary->started_at_us))
        summary->started_at_us = origin->started_at_us;
    summary->duration_ns += origin->duration_ns;

    const char *name;
    json_t *count;
    json_object_foreach (origin->providers, name, count) {
        json_add(summary->providers, name, json_number_value(count));
    }
    for (uint32_t i = 0; i < part->metric_count; i++)
        json_object_set_new(summary->metrics, part->metrics[i].name,
                            json_text(part->metrics[i].unit));
    for (size_t i = 0; i < json_array_size(origin->processes); i++) {
        const json_t *process = json_array_get(origin->processes, i);
        if (json_is_object(process))
            intern_entry(summary->processes, json_deep_copy(process), origin);
    }
    add_threads(summary, part);
    json_decref(summary->dump);
    summary->dump = json_incref(json_object_get(origin->answer, DUMP_KIND));
    return NULL;
}

static int compare_entries(const void *a, const void *b, void *entries)
{
    const char *left = *(const char *const *)a, *right = *(const char *const *)b;
    double more = json_get_number(json_object_get(entries, right), "samples") -
                  json_get_number(json_object_get(entries, left), "samples");
    return more != 0 ? (more > 0) - (more < 0) : strcmp(left, right);
}

/* Sets `member` to the entries with the most samples, and `count_member` to how many there are. */
static void report_entries(json_t *report, const char *member, const char *count_member,
                           json_t *entries, int64_t limit)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at))
        g_ptr_array_add(keys, (char *)json_object_iter_key(at));
    g_ptr_array_sort_with_data(keys, compare_entries, entries);

    json_t *list = json_array();
    for (unsigned i = 0; i < keys->len && (limit == 0 || i < limit); i++)
        json_array_append(list, json_object_get(entries, keys->pdata[i]));
    json_object_set_new(report, member, list);
    json_object_set_new(report, count_member, json_integer(keys->len));
    if (keys->len == MAX_LISTED)
        json_append_once(json_object_get(report, "warnings"),
                         "only the first 100,000 %s are counted; view fewer captures", member);
}

static void fill_report(const Summary *summary, int64_t limit, json_t *report)
{
    Quality quality = summary->trust.quality;
    quality.complete = summary->trust.incomplete_parts == 0;
    g_autofree char *started_at =
        summary->started_at_us ? time_format(summary->started_at_us) : NULL;

    json_object_set_new(report, "format",
                        json_text(json_object_get(summary->shared, "format")
                                      ? json_get_text(summary->shared, "format")
                                      : "mixed"));
    json_object_set_new(report, "kind", json_text(json_get_text(summary->shared, "kind")));
    json_object_set_new(report, "captures", json_amount(summary->trust.parts));
    json_object_set_new(report, "complete", json_boolean(quality.complete));
    json_object_set_new(report, "started_at", json_text(started_at));
    json_object_set_new(report, "duration_ms",
                        summary->duration_ns > 0 ? json_amount(summary->duration_ns / NS_PER_MS)
                                                 : json_null());
    json_object_set_new(report, "events", json_amount(quality.events));
    json_object_set_new(report, "lost_events", json_amount(quality.lost_events));
    json_object_set_new(report, "samples", json_amount(quality.samples));
    json_object_set_new(report, "running_samples", json_amount(summary->trust.running_samples));
    json_object_set(report, "metrics", summary->metrics);
    json_object_set(report, "providers", summary->providers);
    json_object_set(report, "settings", summary->settings);
    json_object_set(report, "labels", summary->labels);
    report_entries(report, "processes", "process_count", summary->processes, limit);
    report_entries(report, "threads", "thread_count", summary->threads, limit);
    json_object_set_new(report, "quality", quality_to_json(&quality));
    if (summary->dump && summary->trust.parts == 1)
        dump_info_report(summary->dump, limit, report);
}

static Error *run(const ViewRequest *request, json_t *report)
{
    int64_t limit = DEFAULT_LIMIT;
    TRY(options_integer(request->options, "limit", 0, INT32_MAX, &limit));
    ReadOptions read = {.raw = options_has(request->options, "raw"), .details = true};
    g_auto(Summary) summary = {.providers = json_object(),
                               .metrics = json_object(),
                               .processes = json_object(),
                               .threads = json_object()};
    TRY(request->resolver->read(request->resolver, request->source, &read, add_part, &summary,
                                report));
    fill_report(&summary, limit, report);
    trust_warn(&summary.trust, summary.trust.running_samples, json_object_get(report, "warnings"));
    return NULL;
}

/* Takes `value`. */
static void print_fact(FILE *out, const char *name, char *value)
{
    g_autofree char *owned = value;
    g_autofree char *lead = g_strdup_printf("%-16s", name);
    if (value && *value)
        terminal_print_wrapped(out, lead, value);
}

static void print_member(FILE *out, const char *name, const json_t *report, const char *key,
                         CellType type)
{
    print_fact(out, name, table_format_cell(type, json_object_get(report, key), NULL));
}

static void print_quality(FILE *out, const json_t *report)
{
    const json_t *quality = json_object_get(report, "quality");
    double running = json_get_number(report, "running_samples");
    double cut = json_get_number(quality, "cut_stacks");
    double frames = json_get_number(quality, "frames");
    double sampled_ns = json_get_number(quality, "sampled_cpu_ns");
    double kernel_ns = json_get_number(quality, "kernel_cpu_ns");

    if (running != json_get_number(report, "samples"))
        print_member(out, "  running", report, "running_samples", CELL_NUMBER);
    if (running > 0)
        print_fact(out, "Cut stacks", g_strdup_printf("%.1f%%", 100 * cut / MAX(running, cut)));
    if (frames > 0)
        print_fact(
            out, "Unnamed frames",
            g_strdup_printf("%.1f%%", 100 * json_get_number(quality, "unnamed_frames") / frames));
    if (sampled_ns > 0)
        print_fact(out, "CPU, sampled", g_strdup_printf("%.2f s", sampled_ns / NS_PER_S));
    print_member(out, "Longest pause", quality, "pause_ms", CELL_MILLISECONDS);
    if (kernel_ns > 0)
        print_fact(out, "CPU, by kernel", g_strdup_printf("%.2f s", kernel_ns / NS_PER_S));
}

/* {"rows": [{name, value}]} from the members of `object`, whose names get `prefix`. */
static void append_pairs(json_t *rows, const char *prefix, const json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        g_autofree char *name = g_strconcat(prefix, key, NULL);
        if (!json_is_object(value) && !json_is_array(value))
            json_array_append_new(rows,
                                  json_pack("{so sO}", "name", json_text(name), "value", value));
    }
}

static void print_providers(FILE *out, const json_t *report)
{
    static const Column columns[] = {
        {"Events", "value", CELL_NUMBER},
        {"Provider", "name"},
        {0},
    };
    if (json_object_size(json_object_get(report, "providers")) == 0)
        return;
    g_autoptr(json_t) pairs = json_pack("{s[]}", "rows");
    append_pairs(json_object_get(pairs, "rows"), "", json_object_get(report, "providers"));
    fputc('\n', out);
    table_print_text(out, &(Table){"rows", columns}, pairs);
}

static void print_list(FILE *out, const Table *table, const json_t *report,
                       const char *count_member)
{
    if (json_array_size(json_object_get(report, table->rows)) == 0)
        return;
    fputc('\n', out);
    table_print_text(out, table, report);
    report_print_cut(out, report, table->rows, count_member, table->rows);
}

static void print_text(FILE *out, const json_t *report)
{
    static const Column process_columns[] = {
        {"Host", "host", CELL_TEXT, true},
        {"PID", "pid"},
        {"Process", "name"},
        {"Command line", "command_line", CELL_TEXT, true},
        {0},
    };
    static const Column thread_columns[] = {
        {"Samples", "samples", CELL_NUMBER},
        {"Host", "host", CELL_TEXT, true},
        {"PID", "pid"},
        {"TID", "tid"},
        {"Thread", "name"},
        {0},
    };
    print_fact(out, "Source", report_source(report));
    print_member(out, "Format", report, "format", CELL_TEXT);
    print_member(out, "Kind", report, "kind", CELL_TEXT);
    print_member(out, "Labels", report, "labels", CELL_LABELS);
    print_member(out, "Settings", report, "settings", CELL_LABELS);
    if (!dump_info_is_in(report))
        print_member(out, "Metrics", report, "metrics", CELL_LABELS);
    print_member(out, "Started", report, "started_at", CELL_TIME);
    print_member(out, "Duration", report, "duration_ms", CELL_MILLISECONDS);
    print_fact(out, "Fired by", fired_describe(report));
    print_member(out, "Complete", report, "complete", CELL_TEXT);
    if (dump_info_is_in(report)) {
        print_member(out, "Runtime", report, "runtime", CELL_TEXT);
        print_member(out, "Signal", report, "signal", CELL_TEXT);
        print_list(out, &(Table){"processes", process_columns}, report, "process_count");
        dump_info_print(out, report);
        return;
    }
    print_member(out, "Events", report, "events", CELL_NUMBER);
    print_member(out, "Lost events", report, "lost_events", CELL_NUMBER);
    print_member(out, "Samples", report, "samples", CELL_NUMBER);
    print_quality(out, report);
    print_list(out, &(Table){"processes", process_columns}, report, "process_count");
    print_list(out, &(Table){"threads", thread_columns}, report, "thread_count");
    print_providers(out, report);
}

static void print_csv(FILE *out, const json_t *report)
{
    static const Column columns[] = {{NULL, "name"}, {NULL, "value"}, {0}};
    static const char *const groups[] = {"source",   "quality", "labels",
                                         "settings", "trigger", "providers"};
    g_autoptr(json_t) pairs = json_pack("{s[]}", "rows");
    json_t *rows = json_object_get(pairs, "rows");
    append_pairs(rows, "", report);
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        g_autofree char *prefix = g_strconcat(groups[i], ".", NULL);
        append_pairs(rows, prefix, json_object_get(report, groups[i]));
    }
    table_print_csv(out, &(Table){"rows", columns}, pairs);
}

static const OptionSpec info_options[] = {
    {"limit", "N", "list at most N processes and N threads; 0 for all (default 25)"},
    {"raw", NULL, "read the file without interpretation"},
    {0},
};

const View info_view = {
    .name = "info",
    .summary = "Show a source's settings, processes, providers and quality",
    .details = "Over several captures counts add up, and labels and settings are those they\n"
               "share. Of a dump's file it shows the modules, and each thread's stack and\n"
               "exception.\n",
    .examples = "fleetprof info trace.nettrace\n"
                "fleetprof info service=orders\n",
    .options = OPTION_GROUPS(info_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
