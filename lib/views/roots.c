/* What keeps a type or one object alive: its paths from the roots, and its neighbours. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/base/terminal.h"
#include "lib/views/heap_output.h"
#include "lib/views/heap_reading.h"
#include "lib/views/report.h"
#include "lib/views/stored.h"

enum { MAX_ADDRESS_DIGITS = 16 };

static Error *ask_for_address(const char *text, json_t *asked)
{
    const char *digits = g_ascii_strncasecmp(text, "0x", 2) == 0 ? text + 2 : text;
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if (length == 0 || length > MAX_ADDRESS_DIGITS || digits[length])
        return error_hint(
            error_new(ERROR_MISUSE, "--address takes a hexadecimal number, not '%s'", text),
            "`heap --instances` lists addresses");
    json_object_set_new(asked, "address", json_string(digits));
    return NULL;
}

/* References come from artefacts, of which a selector or a baseline may have many, or none left. */
static bool wants_references(const ViewRequest *request)
{
    return options_has(request->options, "references") || request->resolver->reads_files ||
           g_str_has_prefix(request->source, "capture:") ||
           options_has(request->options, "address");
}

static int most_bytes_first(const void *a, const void *b, void *sums)
{
    double left = ((const PathSum *)sums)[*(const StackId *)a].bytes[SIDE_TEST];
    double right = ((const PathSum *)sums)[*(const StackId *)b].bytes[SIDE_TEST];
    return (left < right) - (left > right);
}

static void list_paths(const HeapReading *reading, json_t *report)
{
    const Census *census = &reading->census;
    PathSum *sums = (PathSum *)census->path_sums->data;
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(StackId));
    for (StackId path = 0; path < census->paths->stack_count; path++)
        if (sums[path].count[SIDE_TEST] > 0 &&
            (!reading->type || census->paths->stacks[path].frame == reading->type))
            g_array_append_val(found, path);
    g_array_sort_with_data(found, most_bytes_first, sums);

    json_t *paths = json_array();
    double snapshots = census->sizes[SIDE_TEST];
    for (uint32_t i = 0; i < MIN(found->len, reading->limit); i++) {
        StackId path = g_array_index(found, StackId, i);
        json_array_append_new(
            paths, json_pack("{so so so}", "path", census_path(census, path), "count",
                             census_amount(sums[path].count[SIDE_TEST] / snapshots), "bytes",
                             census_amount(sums[path].bytes[SIDE_TEST] / snapshots)));
    }
    json_object_set_new(report, "path_count", json_integer(found->len));
    json_object_set_new(report, "paths", paths);
}

static void add_to_row(json_t *by_type, const json_t *row, double weight)
{
    const char *type = json_get_text_or(row, "type", "");
    const json_t *before = json_object_get(by_type, type);
    double count = json_get_number(before, "count") + weight * json_get_number(row, "count");
    double bytes = json_get_number(before, "bytes") + weight * json_get_number(row, "bytes");
    json_object_set_new(by_type, type, json_pack("{sf sf}", "count", count, "bytes", bytes));
}

static void list_neighbours(const HeapReading *reading, const char *member, json_t *report)
{
    g_autoptr(json_t) by_type = json_object();
    size_t part, index;
    json_t *each, *row;
    json_array_foreach (reading->census.answers, part, each) {
        const json_t *answer = json_object_get(each, "answer");
        if (g_strcmp0(json_get_text(answer, "type"), json_get_text(report, "type")) != 0)
            continue;
        json_array_foreach (json_object_get(answer, member), index, row)
            add_to_row(by_type, row, 1.0 / (double)json_array_size(reading->census.answers));
    }
    json_t *rows = json_array();
    const char *type;
    json_object_foreach (by_type, type, row)
        json_array_append_new(rows, json_pack("{ss so so}", "type", type, "count",
                                              census_amount(json_get_number(row, "count")), "bytes",
                                              census_amount(json_get_number(row, "bytes"))));
    g_autofree char *count_member = g_strconcat(member, "_count", NULL);
    size_t count = heap_rank(rows, "bytes", "type", reading->limit);
    json_object_set_new(report, count_member, json_integer((json_int_t)count));
    json_object_set_new(report, member, rows);
}

static Error *run(const ViewRequest *request, json_t *report)
{
    const char *address = options_text(request->options, "address");
    if (options_has(request->options, "type") == (address != NULL))
        return error_hint(error_new(ERROR_MISUSE, "roots needs either --type or --address"),
                          "`heap` lists types, and `heap --instances` addresses");
    g_autoptr(json_t) asked = json_object();
    if (address)
        TRY(ask_for_address(address, asked));
    if (wants_references(request))
        json_object_set_new(asked, "references", json_true());
    g_auto(HeapReading) reading = {0};
    TRY(heap_read(&reading, request, asked, report));
    if (address && reading.census.snapshots->len > 1)
        return error_new(ERROR_MISUSE, "objects move, so --address applies to one snapshot, not %u",
                         reading.census.snapshots->len);
    if (address && reading.total.count == 0)
        return error_hint(error_new(ERROR_NOT_FOUND, "no object starts at %s", address),
                          "`heap --instances` lists addresses");

    const TypeSum *subject = address ? &reading.total : &reading.means[reading.type];
    if (address)
        json_object_set_new(report, "address", json_text(address));
    json_object_set_new(report, "objects", census_amount(subject->count));
    json_object_set_new(report, "bytes", census_amount(subject->bytes));
    json_object_set_new(report, "retained",
                        reading.census.regrouped ? json_null() : census_amount(subject->retained));
    list_paths(&reading, report);
    bool is_narrowed = options_has(request->options, "include") ||
                       options_has(request->options, "exclude") ||
                       options_has(request->options, "live");
    if (options_has(request->options, "references") &&
        (is_narrowed || reading.census.regrouped ||
         json_array_size(reading.census.answers) < reading.census.snapshots->len))
        return error_new(ERROR_CONFLICT, "--references needs every snapshot's artefact, and no "
                                         "option that filters paths or merges types");
    if (wants_references(request) && !is_narrowed && json_array_size(reading.census.answers) > 0 &&
        !reading.census.regrouped) {
        list_neighbours(&reading, "referrers", report);
        list_neighbours(&reading, "referents", report);
    }
    return NULL;
}

static void print_neighbours(FILE *out, const json_t *report, const char *member, const char *title)
{
    static const Column columns[] = {
        {"Count", "count", CELL_NUMBER}, {"Bytes", "bytes", CELL_BYTES}, {"Type", "type"}, {0}};
    if (!json_object_get(report, member))
        return;
    fprintf(out, "\n%s\n", title);
    table_print_text(out, &(Table){member, columns, "nothing"}, report);
    g_autofree char *count_member = g_strconcat(member, "_count", NULL);
    report_print_cut(out, report, member, count_member, "types");
}

static void print_text(FILE *out, const json_t *report)
{
    g_autofree char *summary = heap_summary(report);
    g_autofree char *retained =
        table_format_cell(CELL_BYTES, json_object_get(report, "retained"), NULL);
    terminal_print_prose(out, "%s: %s%s%s",
                         json_get_text(report, "type") ?: json_get_text_or(report, "address", ""),
                         summary, *retained ? ", retaining " : "", retained);
    size_t index;
    json_t *path;
    json_array_foreach (json_object_get(report, "paths"), index, path) {
        g_autoptr(json_t) about = json_pack("{sf sf}", "objects", json_get_number(path, "count"),
                                            "bytes", json_get_number(path, "bytes"));
        g_autofree char *size = heap_summary(about);
        fprintf(out, "\n%s, held by:\n", size);
        heap_print_path(out, json_object_get(path, "path"));
    }
    report_print_cut(out, report, "paths", "path_count", "paths");
    print_neighbours(out, report, "referrers", "Referred to by:");
    print_neighbours(out, report, "referents", "Refers to:");
}

static void print_csv(FILE *out, const json_t *report)
{
    static const Column columns[] = {{NULL, "count"}, {NULL, "bytes"}, {NULL, "path"}, {0}};
    heap_print_csv(out, "paths", columns, report);
}

static const OptionSpec roots_options[] = {
    {"address", "HEX", "one object, as `heap --instances` lists it"},
    {"references", NULL, "list referrers and referents for a job, selector or baseline too"},
    {0},
};

const View roots_view = {
    .name = "roots",
    .summary = "Show what keeps a type or an object of a heap snapshot alive",
    .details = "Each object counts on one path: the shortest from a static field, else from a\n"
               "local, else from a handle. Its other holders show among the referrers.\n",
    .examples = "fleetprof roots orders.gcdump --type Session\n"
                "fleetprof roots service=orders --type 'System.Byte[]' --large\n"
                "fleetprof roots orders.gcdump --address 0x7f3a4c012340\n",
    .options = OPTION_GROUPS(roots_options, heap_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
