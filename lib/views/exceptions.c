/* Throws by type, each with the method that threw most of them. */
#include "lib/base/text.h"
#include "lib/views/inquiry.h"
#include "lib/views/report.h"

static Error *add_part(const Profile *part, void *sites)
{
    const char *key;
    json_t *site;
    json_object_foreach (json_object_get(part->origin.answer, "throws"), key, site) {
        inquiry_add_numbers(inquiry_member(sites, key), site);
    }
    return NULL;
}

/* Gives the number of throws. */
static double group_by_type(json_t *sites, json_t *types)
{
    double total = 0;
    const char *key;
    json_t *site;
    json_object_foreach (sites, key, site) {
        json_t *type = inquiry_member(types, json_get_text_or(site, "type", ""));
        double count = json_get_number(site, "count"), before = json_get_number(type, "count");
        if (count > json_get_number(type, "method_count")) {
            json_object_update(type, site);
            json_object_set_new(type, "method_count", json_amount(count));
        }
        json_object_set_new(type, "count", json_amount(before + count));
        total += count;
    }
    return total;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    g_auto(Inquiry) inquiry = {0};
    TRY(inquiry_init(&inquiry, request, "exceptions", "exceptions"));
    g_autoptr(json_t) sites = json_object();
    TRY(inquiry_run(&inquiry, add_part, sites, report));

    g_autoptr(json_t) types = json_object();
    double total = group_by_type(sites, types);
    g_auto(BestRows) rows = best_rows_new(inquiry.limit);
    const char *name;
    json_t *type;
    json_object_foreach (types, name, type) {
        double count = json_get_number(type, "count");
        json_object_set_new(type, "percent", report_percent(count, total));
        if (best_rows_offer(&rows, -count))
            best_rows_add(&rows, -count, json_incref(type));
    }
    best_rows_finish(&rows, report);
    json_object_set_new(report, "total", json_amount(total));
    if (total == 0 && !json_object_get(inquiry.trust.kinds, "exceptions") &&
        !json_object_get(inquiry.trust.kinds, "timeline"))
        json_append_once(json_object_get(report, "warnings"),
                         "only the kinds exceptions and timeline are sure to record exceptions");
    return NULL;
}

static const Column columns[] = {
    {"Count", "count", CELL_NUMBER},
    {"%", "percent", CELL_PERCENT},
    {"Type", "type"},
    {"Most often from", "method"},
    {NULL, "method_count"},
    {"First message there", "message"},
    {0},
};

static void print_text(FILE *out, const json_t *report)
{
    g_autofree char *total = report_count(json_get_number(report, "total"));
    inquiry_print_heading(out, report, "Thrown: %s exception%s", total,
                          text_plural(json_get_integer(report, "total")));
    if (json_get_number(report, "total") == 0)
        return;
    fputc('\n', out);
    table_print_text(out, &(Table){"rows", columns, ""}, report);
    report_print_cut(out, report, "rows", "row_count", "types");
}

static void print_csv(FILE *out, const json_t *report)
{
    table_print_csv(out, &(Table){"rows", columns}, report);
}

static const OptionSpec exceptions_options[] = {
    {"raw", NULL, "spell names as the file has them"},
    {0},
};

const View exceptions_view = {
    .name = "exceptions",
    .summary = "Count the exceptions thrown, by type",
    .details = "Caught ones count too, and one that passes through an await counts again there.\n"
               "For their stacks, give any stack view --metric exceptions.\n",
    .examples = "fleetprof exceptions service=orders --since 1h\n"
                "fleetprof tree trace.nettrace --metric exceptions --invert\n",
    .options = OPTION_GROUPS(exceptions_options, inquiry_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
