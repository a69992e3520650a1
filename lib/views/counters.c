/* EventCounters, Meters and /proc: the range of each, or every reading. */
#include <math.h>
#include <string.h>

#include "lib/base/json_sum.h"
#include "lib/base/terminal.h"
#include "lib/base/text.h"
#include "lib/views/fired.h"
#include "lib/views/inquiry.h"
#include "lib/views/report.h"

/* From 0, the counter's lowest, to 9, its highest. A bar comes before the part `fired`. */
static json_t *draw(const json_t *counter, int fired)
{
    const json_t *means = json_object_get(counter, "over_time");
    double min = json_get_number(counter, "min"), max = json_get_number(counter, "max");
    g_autoptr(GString) shape = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(means); i++) {
        double part =
            max > min ? (json_number_value(json_array_get(means, i)) - min) / (max - min) : 0;
        if ((int)i == fired)
            g_string_append_c(shape, '|');
        if (json_is_number(json_array_get(means, i)))
            g_string_append_c(shape, max > min ? (char)('0' + CLAMP(lround(9 * part), 0, 9)) : '-');
    }
    return json_string(shape->str);
}

static void merge(json_t *sums, const json_t *counter)
{
    static const char *const added[] = {"readings", "sum"};
    for (size_t i = 0; i < G_N_ELEMENTS(added); i++)
        json_add(sums, added[i], json_get_number(counter, added[i]));
    json_object_set_new(
        sums, "min",
        json_amount(fmin(json_get_number(sums, "min"), json_get_number(counter, "min"))));
    json_object_set_new(
        sums, "max",
        json_amount(fmax(json_get_number(sums, "max"), json_get_number(counter, "max"))));
    json_object_del(sums, "last");
    json_object_del(sums, "over_time");
}

typedef struct {
    json_t *counters;
    int fired; /* the bucket of the latest part in which its trigger fired, or -1 */
} Sums;

static Error *add_part(const Profile *part, void *context)
{
    Sums *sums = context;
    json_t *counters = sums->counters;
    const ReadOptions *read = &part->options;
    int64_t end_ns = MIN(read->windowed ? read->to_ns : MAX_TIME_NS, part->origin.duration_ns);
    sums->fired = fired_bucket(part->origin.trigger, (double)read->from_ns / NS_PER_MS,
                               (double)end_ns / NS_PER_MS);
    const char *key;
    json_t *counter;
    json_object_foreach (json_object_get(part->origin.answer, "counters"), key, counter) {
        if (json_object_get(counters, key))
            merge(json_object_get(counters, key), counter);
        else
            json_object_set_new(counters, key, json_copy(counter));
    }
    return NULL;
}

static void list_counters(const Sums *sums, uint32_t limit, json_t *report)
{
    json_t *counters = sums->counters;
    int fired = json_object_get(report, "trigger") ? sums->fired : -1;
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (void *at = json_object_iter(counters); at; at = json_object_iter_next(counters, at))
        g_ptr_array_add(keys, (char *)json_object_iter_key(at));
    g_ptr_array_sort(keys, text_compare_elements);
    for (unsigned i = 0; i < MIN(keys->len, limit); i++) {
        json_t *counter = json_object_get(counters, keys->pdata[i]);
        json_object_set_new(
            counter, "mean",
            json_amount(json_get_number(counter, "sum") / json_get_number(counter, "readings")));
        if (json_object_get(counter, "over_time"))
            json_object_set_new(counter, "shape", draw(counter, fired));
        json_object_del(counter, "sum");
        json_array_append(json_object_get(report, "rows"), counter);
    }
    json_object_set_new(report, "row_count", json_integer(keys->len));
}

static Error *run(const ViewRequest *request, json_t *report)
{
    g_auto(Inquiry) inquiry = {0};
    TRY(inquiry_init(&inquiry, request, "counters", "counters"));
    TRY(inquiry_pass_on(request->options, "name", inquiry.query, "names"));
    bool readings = options_has(request->options, "readings");
    json_object_set_new(inquiry.query, "readings", json_boolean(readings));
    json_object_set_new(report, "lists", json_string(readings ? "readings" : "counters"));
    g_autoptr(json_t) counters = json_object();
    Sums sums = {counters};
    TRY(inquiry_run(&inquiry, add_part, &sums, report));
    if (!readings)
        list_counters(&sums, options_has(request->options, "limit") ? inquiry.limit : UINT32_MAX,
                      report);
    return NULL;
}

static Table table_of(const json_t *report)
{
    static const Column counter_columns[] = {
        {"Provider", "provider"},
        {"Name", "name"},
        {"Min", "min", CELL_NUMBER},
        {"Mean", "mean", CELL_NUMBER},
        {"Max", "max", CELL_NUMBER},
        {"Last", "last", CELL_NUMBER, true},
        {"Unit", "unit"},
        {NULL, "readings"},
        {"Over time", "shape", CELL_TEXT, true},
        {"Tags", "tags", CELL_TEXT, true},
        {0},
    };
    static const Column reading_columns[] = {
        PLACE_COLUMNS,
        {"Offset", "time_ms", CELL_MILLISECONDS},
        {"Provider", "provider"},
        {"Name", "name"},
        {"Value", "value", CELL_NUMBER},
        {"Unit", "unit"},
        {"Tags", "tags", CELL_TEXT, true},
        {0},
    };
    bool readings = g_strcmp0(json_get_text(report, "lists"), "readings") == 0;
    return (Table){"rows", readings ? reading_columns : counter_columns, "no counters"};
}

static void print_text(FILE *out, const json_t *report)
{
    g_autofree char *source = report_source(report);
    fired_print_heading(out, report);
    if (source)
        terminal_print_prose(out, "Counters of %s", source);
    Table table = table_of(report);
    inquiry_print_rows(out, &table, report);
    report_print_cut(out, report, "rows", "row_count", "rows");
}

static void print_csv(FILE *out, const json_t *report)
{
    Table table = table_of(report);
    table_print_csv(out, &table, report);
}

static const OptionSpec counters_options[] = {
    {"name", "TEXT", "keep counters with this in their PROVIDER/NAME{TAGS}", .repeats = true},
    {"readings", NULL, "list every reading in place of each counter's range"},
    {0},
};

const View counters_view = {
    .name = "counters",
    .summary = "Show EventCounters, Meters and the process's figures from /proc",
    .details = "What only grows is shown as a rate. \"Over time\" runs from 0, the counter's\n"
               "lowest reading, to 9, its highest; a bar is where a trigger fired. Without\n"
               "--limit every counter is shown.\n",
    .examples = "fleetprof counters trace.nettrace\n"
                "fleetprof counters trace.nettrace --name gc-heap-size --readings --limit 0 --csv\n"
                "fleetprof trend service=orders --metric counter:proc/resident\n",
    .options = OPTION_GROUPS(counters_options, inquiry_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
