#include "lib/views/findings.h"

#include <string.h>

#include "lib/profile/verdict.h"
#include "lib/views/diff_output.h"
#include "lib/views/report.h"
#include "lib/views/reproduce.h"

enum { MAX_HOT_METHODS = 5 };
#define HOT_SHARE 0.01

/* `command` may be NULL. The callers of the method always follow it. */
static void add(const Findings *findings, const char *kind, const json_t *row, const char *title,
                const char *detail, const char *command)
{
    const char *name = json_get_text(row, "name");
    json_t *commands = json_array(), *stack = json_object_get(row, "stack");
    if (command)
        json_array_append_new(commands, json_text(command));
    if (json_array_size(stack) > 0) {
        g_autofree char *callers =
            reproduce_command("callers", findings->source, name, findings->options);
        json_array_append_new(commands, json_text(callers));
    }
    g_autofree char *heading = g_strdup_printf("%s: %s", title, name);
    json_array_append_new(findings->list,
                          json_pack("{ss so so so sO* so}", "kind", kind, "name", json_text(name),
                                    "title", json_text(heading), "detail", json_text(detail),
                                    "stack", stack, "commands", commands));
}

void findings_add_changes(const Findings *findings, const json_t *diff, const char *sources)
{
    g_autofree char *command = reproduce_command("diff", sources, NULL, findings->options);
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(diff, "rows"), index, row) {
        g_autofree char *detail = diff_describe_row(diff, row);
        const char *verdict = json_get_text_or(row, "verdict", "");
        g_autoptr(json_t) shown = json_copy(row);
        if (json_get_number(row, "test") == 0)
            json_object_del(shown, "stack"); /* it is gone, and has no callers to show */
        if (strcmp(verdict, verdict_name(VERDICT_REGRESSED)) == 0)
            add(findings, "regression", shown, "Regressed", detail, command);
        else if (strcmp(verdict, verdict_name(VERDICT_IMPROVED)) == 0)
            add(findings, "improvement", shown, "Improved", detail, command);
    }
}

void findings_add_outliers(const Findings *findings, const json_t *outliers)
{
    g_autofree char *command =
        reproduce_command("outliers", findings->source, NULL, findings->options);
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(outliers, "rows"), index, row) {
        g_autofree char *title = g_strconcat("Outlier ", json_get_text(row, "host"), NULL);
        g_autofree char *own = report_amount(outliers, row, "value");
        g_autofree char *usual = report_amount(outliers, row, "peers");
        g_autofree char *detail =
            json_object_get(row, "peers")
                ? g_strdup_printf("It holds %s of it, and its peers %s.", own, usual)
                : g_strdup_printf("It spends %.2f%% of its total there, and its peers %.2f%%.",
                                  json_get_number(row, "host_percent"),
                                  json_get_number(row, "peers_percent"));
        add(findings, "outlier", row, title, detail, command);
    }
}

static void add_hot(const Findings *findings, const Analysis *analysis, const CallTree *tree,
                    const json_t *report, StackId heaviest, double cost)
{
    g_autoptr(json_t) row =
        json_pack("{so so}", "name", json_text(tree_name(tree->names, tree->nodes[heaviest].frame)),
                  "stack", analysis_stack(tree, heaviest));
    analysis_set_cost(analysis, row, "exclusive", cost);
    g_autofree char *amount = report_amount(report, row, "exclusive");
    g_autofree char *detail = g_strdup_printf("Its own cost is %s, %.1f%% of the total.", amount,
                                              json_get_number(row, "exclusive_percent"));
    add(findings, "hot", row, "Hot", detail, NULL);
}

void findings_add_hot(const Findings *findings, const Analysis *analysis, const CallTree *tree,
                      const json_t *report)
{
    g_autofree double *own = tree_exclusive(tree), *costs = g_new0(double, tree->names->count);
    g_autofree StackId *heaviest = g_new0(StackId, tree->names->count);
    for (StackId node = 1; node < tree->node_count; node++) {
        FrameId name = tree->nodes[node].frame;
        costs[name] += own[node];
        if (!heaviest[name] || own[node] > own[heaviest[name]])
            heaviest[name] = node;
    }
    for (int rank = 0; rank < MAX_HOT_METHODS; rank++) {
        FrameId hottest = 0;
        for (FrameId name = 1; name < tree->names->count; name++)
            hottest = costs[name] > costs[hottest] ? name : hottest;
        if (!hottest || costs[hottest] < HOT_SHARE * analysis->test.total)
            return;
        add_hot(findings, analysis, tree, report, heaviest[hottest], costs[hottest]);
        costs[hottest] = 0;
    }
}
