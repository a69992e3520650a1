#include "lib/views/diff_output.h"

#include <string.h>

#include "lib/base/terminal.h"
#include "lib/base/text.h"
#include "lib/views/figure_log.h"
#include "lib/views/gate.h"
#include "lib/views/heap_changes.h"
#include "lib/views/heap_output.h"
#include "lib/views/report.h"

static const Column columns[] = {
    {"Verdict", "verdict", CELL_TEXT, true},
    {"Change", "change_percent", CELL_CHANGE, true},
    {"Base %", "base_percent", CELL_PERCENT, true},
    {"Test %", "test_percent", CELL_PERCENT, true},
    {"Base", "base", CELL_AMOUNT},
    {"Test", "test", CELL_AMOUNT},
    {"Inc delta", "delta", CELL_AMOUNT},
    {"Exc delta", "exclusive_delta", CELL_AMOUNT},
    {"Responsibility", "responsibility", CELL_PERCENT},
    {"Overweight", "overweight", CELL_PERCENT},
    {NULL, "interest"},
    {NULL, "p", CELL_NUMBER, true},
    {"Name", "name"},
    {NULL, "explained_by", CELL_TEXT, true},
    {0},
};

/* Beside verdicts, there is no room on a screen for all of them. Overweight divides by the total's
 * change, which is nearly 0 where only shares differ. */
static const Column verdict_columns[] = {
    {"Verdict", "verdict"},
    {"Change", "change_percent", CELL_CHANGE, true},
    {"Base %", "base_percent", CELL_PERCENT, true},
    {"Test %", "test_percent", CELL_PERCENT, true},
    {"Base", "base", CELL_AMOUNT},
    {"Test", "test", CELL_AMOUNT},
    {"Exc delta", "exclusive_delta", CELL_AMOUNT},
    {"Name", "name"},
    {0},
};

static bool has_verdicts(const json_t *report)
{
    return json_get_text(report, "outcome") != NULL;
}

static Table table_of(const json_t *report)
{
    if (report_is_of_heaps(report))
        return heap_diff_table;
    if (json_get_text(report, "figure"))
        return figure_verdict_table;
    return (Table){"rows", has_verdicts(report) ? verdict_columns : columns, "nothing to compare"};
}

static char *describe_side(const json_t *report, const char *name)
{
    const json_t *side = json_object_get(report, name);
    g_autofree char *summary =
        report_is_of_heaps(report) ? heap_summary(side) : report_summary(report, side);
    uint64_t units = json_get_integer(side, "units");
    if (!json_get_text(side, "unit_of_evidence") || json_get_number(side, "captures") <= 1)
        return g_steal_pointer(&summary);
    g_autofree char *count = report_count((double)units);
    return g_strdup_printf("%s, %s %s%s", summary, count, json_get_text(side, "unit_of_evidence"),
                           text_plural(units));
}

static char *describe_outcome(const json_t *report)
{
    const char *outcome = json_get_text_or(report, "outcome", "");
    uint64_t count = json_get_integer(report, "regressions");
    if (strcmp(outcome, GATE_REGRESSED) == 0 && json_get_text(report, "figure"))
        return g_strdup_printf("%s regressed", json_get_text(report, "figure"));
    if (strcmp(outcome, GATE_REGRESSED) == 0)
        return g_strdup_printf("%.0f %s%s regressed", (double)count,
                               report_is_of_heaps(report) ? "type" : "method", text_plural(count));
    if (strcmp(outcome, GATE_PASSED) == 0)
        return g_strdup("no regression");
    return g_strdup_printf("inconclusive: %s", json_get_text_or(report, "reason", ""));
}

static json_t *summary_lines(const json_t *report, bool aligned)
{
    json_t *lines = json_array();
    const char *padding = aligned ? "  " : "";
    if (json_object_get(report, "base")) {
        g_autofree char *base = describe_side(report, "base");
        g_autofree char *test = describe_side(report, "test");
        g_autofree char *delta = report_amount(report, report, "total");
        bool means = has_verdicts(report) &&
                     (json_get_number(json_object_get(report, "base"), "captures") > 1 ||
                      json_get_number(json_object_get(report, "test"), "captures") > 1);
        json_append_once(lines, "Base: %s%s", padding, base);
        json_append_once(lines, "Test: %s%s", padding, test);
        json_append_once(lines, "Change: %s%s%s", json_get_number(report, "total") > 0 ? "+" : "",
                         delta, means ? " a capture; costs below are means per capture" : "");
    }
    if (has_verdicts(report)) {
        g_autofree char *outcome = describe_outcome(report);
        json_append_once(lines, "Result: %s", outcome);
    }
    return lines;
}

static bool has_only_figures(const json_t *report)
{
    return json_object_get(report, "figures") && json_get_number(report, "row_count") == 0;
}

static void print_figures(FILE *out, const json_t *report)
{
    fputs("Means per capture; --metric FIGURE gives one a verdict\n", out);
    table_print_text(out, &figures_table, report);
}

void diff_print_text(FILE *out, const json_t *report)
{
    if (has_only_figures(report)) {
        print_figures(out, report);
        return;
    }
    g_autoptr(json_t) lines = summary_lines(report, true);
    for (size_t i = 0; i < json_array_size(lines); i++)
        terminal_print_prose(out, "%s", json_nth_text(lines, i));
    fputc('\n', out);
    Table table = table_of(report);
    table_print_text(out, &table, report);
    report_print_cut(out, report, "rows", "row_count", "names");
    heap_print_row_paths(out, report);
    if (json_object_get(report, "figures")) {
        fputc('\n', out);
        print_figures(out, report);
    }
}

void diff_print_csv(FILE *out, const json_t *report)
{
    if (report_is_of_heaps(report))
        heap_diff_print_csv(out, report);
    else if (json_get_text(report, "figure"))
        table_print_csv(out, &figure_verdict_table, report);
    else if (has_only_figures(report))
        table_print_csv(out, &figures_table, report);
    else
        table_print_csv(out, &(Table){"rows", columns}, report);
}

void diff_write_section(Document document, const json_t *report)
{
    g_autoptr(json_t) lines = summary_lines(report, false);
    document_list(document, lines);
    Table table = table_of(report);
    document_table(document, &table, report);
    size_t shown = json_array_size(json_object_get(report, "rows"));
    if (json_get_number(report, "row_count") > (double)shown)
        document_paragraph(document, "These are %zu of %.0f names.", shown,
                           json_get_number(report, "row_count"));
    if (json_object_get(report, "figures"))
        document_table(document, &figures_table, report);
    g_autoptr(json_t) paths = heap_row_paths(report);
    if (json_array_size(paths) > 0)
        document_list(document, paths);
}

void diff_print_markdown(FILE *out, const json_t *report)
{
    Document document = {out};
    g_autofree char *title = g_strconcat("Profile diff", has_verdicts(report) ? ": " : NULL,
                                         json_get_text(report, "outcome"), NULL);
    document_begin(document, title);
    diff_write_section(document, report);
    if (json_array_size(json_object_get(report, "warnings")) > 0)
        document_heading(document, 2, "Warnings");
    document_list(document, json_object_get(report, "warnings"));
}

char *diff_describe_row(const json_t *report, const json_t *row)
{
    if (report_is_of_heaps(report))
        return heap_diff_describe_row(report, row);
    g_autofree char *base = report_amount(report, row, "base");
    g_autofree char *test = report_amount(report, row, "test");
    if (json_get_text(report, "figure"))
        return g_strdup_printf("From %s to %s.", base, test);
    g_autofree char *own = report_amount(report, row, "exclusive_delta");
    GString *text = g_string_new(NULL);
    g_string_printf(text, "From %.2f%% to %.2f%% of the total, and from %s to %s a capture",
                    json_get_number(row, "base_percent"), json_get_number(row, "test_percent"),
                    base, test);
    g_string_append_printf(text, " (its own cost: %s%s)",
                           json_get_number(row, "exclusive_delta") > 0 ? "+" : "", own);
    if (json_is_number(json_object_get(row, "p")))
        g_string_append_printf(text, "; p = %.2g", json_get_number(row, "p"));
    return g_string_free(g_string_append_c(text, '.'), false);
}

/* `result` is "failure", "error" or "skipped"; NULL for a pass. */
static void print_case(FILE *out, const char *name, const char *result, const char *message,
                       const json_t *stack)
{
    fputs("    <testcase classname=\"fleetprof.diff\" name=\"", out);
    print_markup(out, name);
    if (!result) {
        fputs("\"/>\n", out);
        return;
    }
    fprintf(out, "\">\n      <%s message=\"", result);
    print_markup(out, message);
    fputs("\">", out);
    for (size_t i = 0; i < json_array_size(stack); i++) {
        print_markup(out, json_nth_text(stack, i) ?: "");
        fputc('\n', out);
    }
    fprintf(out, "</%s>\n    </testcase>\n", result);
}

static size_t count_rows(const json_t *rows, VerdictKind verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count +=
            !g_strcmp0(json_get_text(json_array_get(rows, i), "verdict"), verdict_name(verdict));
    return count;
}

void diff_print_junit(FILE *out, const json_t *report)
{
    const json_t *rows = json_object_get(report, "rows");
    const char *reason = json_get_text(report, "reason");
    fprintf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite "
        "name=\"fleetprof diff\" tests=\"%zu\" failures=\"%zu\" errors=\"%d\" skipped=\"%zu\">\n",
        json_array_size(rows) + 1, count_rows(rows, VERDICT_REGRESSED), reason != NULL,
        count_rows(rows, VERDICT_INCONCLUSIVE));
    print_case(out, "enough data to judge", reason ? "error" : NULL, reason, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *verdict = json_get_text_or(row, "verdict", "");
        const char *result = !strcmp(verdict, verdict_name(VERDICT_REGRESSED))      ? "failure"
                             : !strcmp(verdict, verdict_name(VERDICT_INCONCLUSIVE)) ? "skipped"
                                                                                    : NULL;
        g_autofree char *message = diff_describe_row(report, row);
        print_case(out, json_get_text_or(row, "name", ""), result, message,
                   json_object_get(row, "stack"));
    }
    fputs("    <system-err>", out);
    const json_t *warnings = json_object_get(report, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        print_markup(out, json_nth_text(warnings, i) ?: "");
        fputc('\n', out);
    }
    fputs("</system-err>\n  </testsuite>\n</testsuites>\n", out);
}
