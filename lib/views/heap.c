/* A heap by type, or its largest objects. */
#include "lib/base/terminal.h"
#include "lib/heap/query.h"
#include "lib/views/fired.h"
#include "lib/views/heap_output.h"
#include "lib/views/heap_reading.h"
#include "lib/views/report.h"

static const char *const sort_columns[] = {"bytes", "retained", "count", "type", NULL};

static void add_unreachable(const TypeSum *sum, const char *count_member, json_t *object)
{
    json_object_set_new(object, count_member, census_amount(sum->unreachable_count));
    json_object_set_new(object, "unreachable_bytes", census_amount(sum->unreachable_bytes));
}

/* Of the whole heap, whatever is filtered. */
static json_t *list_generations(const Census *census)
{
    json_t *rows = json_array();
    for (int i = 0; i < HEAP_SPACE_COUNT; i++) {
        HeapSpace mean = {0};
        FOR_EACH_SNAPSHOT (snapshot, census) {
            mean.bytes += snapshot->spaces[i].bytes / census->snapshots->len;
            mean.free_bytes += snapshot->spaces[i].free_bytes / census->snapshots->len;
            mean.largest_free_bytes +=
                snapshot->spaces[i].largest_free_bytes / census->snapshots->len;
        }
        json_array_append_new(
            rows, json_pack("{ss so so so so}", "generation", heap_space_names[i], "bytes",
                            census_amount(mean.bytes), "free_bytes", census_amount(mean.free_bytes),
                            "free_percent", report_percent(mean.free_bytes, mean.bytes),
                            "largest_free_bytes", census_amount(mean.largest_free_bytes)));
    }
    return rows;
}

static json_t *list_types(const HeapReading *reading, bool shows_garbage)
{
    json_t *rows = json_array();
    for (FrameId type = 0; type < census_type_count(&reading->census); type++) {
        const TypeSum *mean = &reading->means[type];
        if (mean->count == 0 || (reading->type && type != reading->type))
            continue;
        json_t *retained = reading->census.regrouped ? json_null() : census_amount(mean->retained);
        json_array_append_new(rows, json_pack("{so so so so so}", "type",
                                              json_text(census_name(&reading->census, type)),
                                              "count", census_amount(mean->count), "bytes",
                                              census_amount(mean->bytes), "bytes_percent",
                                              report_percent(mean->bytes, reading->total.bytes),
                                              "retained", retained));
        if (shows_garbage)
            add_unreachable(mean, "unreachable_count",
                            json_array_get(rows, json_array_size(rows) - 1));
    }
    return rows;
}

static json_t *list_instances(const HeapReading *reading, const char *type)
{
    json_t *rows = json_array(), *each, *instance;
    size_t part, index;
    json_array_foreach (reading->census.answers, part, each) {
        const json_t *answer = json_object_get(each, "answer");
        const json_t *labels = json_object_get(each, "labels");
        if (g_strcmp0(json_get_text(answer, "type"), type) != 0)
            continue;
        json_array_foreach (json_object_get(answer, "instances"), index, instance) {
            if (reading->census.snapshots->len > 1)
                json_object_set(instance, "snapshot",
                                json_object_get(labels, "capture")
                                    ?: json_object_get(labels, "file"));
            json_array_append(rows, instance);
        }
    }
    return rows;
}

static Error *ask_for_instances(const Options *options, json_t *asked)
{
    static const char *const reshaping[] = {"include",  "exclude", "group", "just-my-code",
                                            "group-by", "fold",    "sort",  "live"};
    for (size_t i = 0; i < G_N_ELEMENTS(reshaping); i++)
        if (options_has(options, reshaping[i]))
            return error_new(ERROR_MISUSE, "--%s does not apply to --instances", reshaping[i]);
    uint32_t limit = DEFAULT_LIMIT;
    TRY(analysis_limit(options, &limit));
    if (limit > MAX_INSTANCES)
        return error_new(ERROR_MISUSE, "--instances takes a --limit from 1 to %d", MAX_INSTANCES);
    json_object_set_new(asked, "instances", json_integer(limit));
    return NULL;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    int sort = 0;
    bool instances = options_has(request->options, "instances");
    g_autoptr(json_t) asked = json_object();
    TRY(options_choice(request->options, "sort", sort_columns, &sort));
    if (instances)
        TRY(ask_for_instances(request->options, asked));
    g_auto(HeapReading) reading = {0};
    TRY(heap_read(&reading, request, asked, report));

    uint32_t dumps = census_count_dumps(&reading.census);
    bool shows_garbage = dumps > 0 && !options_has(request->options, "live");
    if (shows_garbage)
        add_unreachable(&reading.total, "unreachable_objects", report);
    if (dumps == reading.census.snapshots->len)
        json_object_set_new(report, "generations", list_generations(&reading.census));
    json_t *rows = list_types(&reading, shows_garbage);
    size_t count = heap_rank(rows, sort_columns[sort], "type", reading.limit);
    json_object_set_new(report, "row_count", json_integer((json_int_t)count));
    json_object_set_new(report, "rows", rows);
    if (instances) {
        json_t *largest = list_instances(&reading, json_get_text(report, "type"));
        heap_rank(largest, "retained", "address", reading.limit);
        json_object_set_new(report, "instances", largest);
    }
    return NULL;
}

static const Column type_columns[] = {
    {"Count", "count", CELL_NUMBER},
    {"Bytes", "bytes", CELL_BYTES},
    {"%", "bytes_percent", CELL_PERCENT},
    {"Retained", "retained", CELL_BYTES, true},
    {NULL, "unreachable_count", CELL_NUMBER, true},
    {"Unreachable", "unreachable_bytes", CELL_BYTES, true},
    {"Type", "type"},
    {0},
};

static const Column instance_columns[] = {
    {"Retained", "retained", CELL_BYTES},
    {"Bytes", "bytes", CELL_BYTES},
    {"Gen", "generation", CELL_NUMBER, true},
    {"Address", "address"},
    {"Snapshot", "snapshot", CELL_TEXT, true},
    {"Type", "type"},
    {0},
};

static const Column generation_columns[] = {
    {"Generation", "generation"},
    {"Size", "bytes", CELL_BYTES},
    {"Free", "free_bytes", CELL_BYTES},
    {"%", "free_percent", CELL_PERCENT},
    {"Largest hole", "largest_free_bytes", CELL_BYTES},
    {0},
};

static Table table_of(const json_t *report)
{
    return json_object_get(report, "instances")
               ? (Table){"instances", instance_columns, "no objects"}
               : (Table){"rows", type_columns, "no objects"};
}

static void print_text(FILE *out, const json_t *report)
{
    g_autofree char *summary = heap_summary(report);
    fired_print_heading(out, report);
    terminal_print_prose(out, "Total: %s", summary);
    if (json_object_get(report, "unreachable_objects")) {
        g_autoptr(json_t) about =
            json_pack("{sf sf}", "objects", json_get_number(report, "unreachable_objects"), "bytes",
                      json_get_number(report, "unreachable_bytes"));
        g_autofree char *garbage = heap_summary(about);
        terminal_print_prose(out, "Unreachable: %s of those, which --live leaves out", garbage);
    }
    fputc('\n', out);
    Table table = table_of(report);
    table_print_text(out, &table, report);
    if (table.columns == type_columns)
        report_print_cut(out, report, "rows", "row_count", "types");
    if (json_object_get(report, "generations")) {
        fputc('\n', out);
        table_print_text(out, &(Table){"generations", generation_columns}, report);
    }
}

static void print_csv(FILE *out, const json_t *report)
{
    Table table = table_of(report);
    table_print_csv(out, &table, report);
}

static const OptionSpec own_options[] = {
    {"instances", NULL, "list the single objects that retain most, with their addresses"},
    {"sort", "COLUMN", "bytes (default), retained, count or type"},
    {0},
};

const View heap_view = {
    .name = "heap",
    .summary = "Show a heap snapshot's objects by type, and what each type retains",
    .details = "An object retains itself and all that can only be reached through it. Several\n"
               "snapshots give means. `roots` shows what keeps a type alive. A dump's file is\n"
               "read too, and also shows its garbage and its free space.\n",
    .examples = "fleetprof heap orders.gcdump --sort retained\n"
                "fleetprof heap core.4182 --live\n"
                "fleetprof heap service=orders --since 1h\n"
                "fleetprof heap orders.gcdump --large --instances\n",
    .options = OPTION_GROUPS(own_options, heap_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
