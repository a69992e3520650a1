/* JITStats: what was compiled, at which tier, and how long that took. */
#include "lib/base/text.h"
#include "lib/views/inquiry.h"
#include "lib/views/report.h"

static Error *add_part(const Profile *part, void *tiers)
{
    const char *name;
    json_t *tier;
    json_object_foreach (json_object_get(part->origin.answer, "tiers"), name, tier) {
        json_object_set_new(inquiry_member(tiers, name), "tier", json_text(name));
        inquiry_add_numbers(inquiry_member(tiers, name), tier);
    }
    return NULL;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    g_auto(Inquiry) inquiry = {0};
    TRY(inquiry_init(&inquiry, request, "jit", NULL));
    TRY(inquiry_sort(&inquiry, "duration", LONGEST_FIRST));
    g_autoptr(json_t) tiers = json_object();
    TRY(inquiry_run(&inquiry, add_part, tiers, report));

    json_object_update_new(report, json_pack("{si si si s[]}", "methods", 0, "duration_ms", 0,
                                             "background_ms", 0, "tiers"));
    const char *name;
    json_t *tier;
    json_object_foreach (tiers, name, tier) {
        inquiry_add_numbers(report, tier);
        json_array_append(json_object_get(report, "tiers"), tier);
    }
    json_object_del(report, "tier");
    const json_t *kinds = inquiry.trust.kinds;
    if (json_get_number(report, "methods") == 0 &&
        (json_object_get(kinds, "gc") || json_object_get(kinds, "counters") ||
         json_object_get(kinds, "events")))
        json_append_once(
            json_object_get(report, "warnings"),
            "only the kinds with stacks, such as cpu, are sure to record compilations");
    double untimed = json_get_number(report, "untimed");
    if (untimed > 0)
        json_append_once(
            json_object_get(report, "warnings"),
            "the capture lacks the start of %.0f compilation%s, whose time is left out", untimed,
            text_plural((uint64_t)untimed));
    return NULL;
}

static const Column columns[] = {
    PLACE_COLUMNS,
    {"Offset", "time_ms", CELL_MILLISECONDS},
    {"Took", "duration_ms", CELL_MILLISECONDS},
    {"IL", "il_bytes", CELL_BYTES},
    {"Native", "native_bytes", CELL_BYTES},
    {"Thread", "tid"},
    {"Tier", "tier"},
    {"Method", "name"},
    {0},
};

static void print_text(FILE *out, const json_t *report)
{
    static const Column tier_columns[] = {
        {"Methods", "methods", CELL_NUMBER},
        {"Took", "duration_ms", CELL_MILLISECONDS},
        {"IL", "il_bytes", CELL_BYTES},
        {"Native", "native_bytes", CELL_BYTES},
        {"Tier", "tier"},
        {0},
    };
    g_autofree char *methods = report_count(json_get_number(report, "methods"));
    g_autofree char *took = inquiry_format(report, "duration_ms", CELL_MILLISECONDS);
    g_autofree char *background = inquiry_format(report, "background_ms", CELL_MILLISECONDS);
    inquiry_print_heading(out, report, "Compiled: %s method%s in %s, %s of it in the background",
                          methods, text_plural(json_get_integer(report, "methods")), took,
                          background);
    if (json_get_number(report, "methods") == 0)
        return;
    fputc('\n', out);
    table_print_text(out, &(Table){"tiers", tier_columns, ""}, report);
    fputc('\n', out);
    inquiry_print_rows(out, &(Table){"rows", columns, ""}, report);
    report_print_cut(out, report, "rows", "row_count", "methods");
}

static void print_csv(FILE *out, const json_t *report)
{
    table_print_csv(out, &(Table){"rows", columns}, report);
}

static const OptionSpec jit_options[] = {
    {"sort", "COLUMN", "order methods by duration (default) or time"},
    {"raw", NULL, "spell names as the file has them"},
    {0},
};

const View jit_view = {
    .name = "jit",
    .summary = "Show which methods were compiled, at which tier, and how long that took",
    .details = "Every kind of capture that has stacks records this. A method counts once for\n"
               "each time that it was compiled.\n",
    .examples = "fleetprof record cpu -o start.nettrace -- dotnet Orders.dll\n"
                "fleetprof jit start.nettrace\n",
    .options = OPTION_GROUPS(jit_options, inquiry_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
