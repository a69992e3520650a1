/* retention, pin, unpin and rm. */
#include "lib/spec/retention.h"
#include "cli/consent.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static Error *add_size(json_t *body, const Options *options)
{
    uint64_t bytes = 0;
    TRY(options_size(options, "max-bytes", &bytes));
    if (options_has(options, "max-bytes") && bytes == 0)
        return error_hint(error_new(ERROR_MISUSE, "--max-bytes 0 would delete every artefact"),
                          "leave the option out for no such limit");
    if (bytes)
        json_object_set_new(body, "max_bytes", json_integer(MIN(bytes, INT64_MAX)));
    return NULL;
}

static Error *set_rule(Invocation *invocation)
{
    const Options *options = invocation->options;
    const char *text = options_argument(options, 1);
    g_autoptr(Selector) selector = NULL;
    if (text)
        TRY(selector_parse(text, &selector));
    g_autoptr(json_t) body = json_pack("{so sb}", "selector", json_text(text), "ceiling",
                                       options_has(options, "ceiling"));
    TRY(body_add_lifetime(body, options, "artefacts"));
    TRY(body_add_lifetime(body, options, "profiles"));
    TRY(add_size(body, options));
    int64_t keep_last = 0;
    TRY(options_integer(options, "keep-last", 1, MAX_KEEP_LAST, &keep_last));
    if (keep_last)
        json_object_set_new(body, "keep_last", json_integer(keep_last));

    g_autofree char *path = NULL;
    TRY(command_path(invocation, "retention/rules", "", "", &path));
    return consent_call(invocation, (HttpRequest){"PUT", path, .json = body}, "The rule is set");
}

static Error *remove_rule(Invocation *invocation)
{
    g_autofree char *path = NULL;
    TRY(command_path(invocation, "retention/rules", "", "", &path));
    return consent_call(invocation, (HttpRequest){"DELETE", path}, "The rule is removed");
}

static Error *list_rules(Invocation *invocation)
{
    g_autoptr(json_t) report = NULL;
    TRY(connection_call(invocation, "GET", "/retention/rules", NULL, &report));
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(report, "overrides"), index, row)
        if (!wants_json(invocation) && json_get_integer(json_object_get(row, "usage"), "captures"))
            json_array_append(json_object_get(report, "rules"), row);
    command_print(invocation, report);
    return NULL;
}

static Error *run_sweep(Invocation *invocation)
{
    bool dry_run = options_has(invocation->options, "dry-run");
    g_autoptr(json_t) query = json_pack("{ss}", "dry-run", dry_run ? "true" : "false");
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) done = NULL;
    TRY(connection_open(invocation, &client));
    HttpRequest call = {"POST", "/retention/sweeps", query, .patience_s = RETENTION_PATIENCE_S};
    TRY(http_send(client, &call, &done));
    g_autofree char *summary = deletions_format(done);
    command_confirm(invocation, done, "%s %s.", dry_run ? "This would erase" : "Erased",
                    summary ?: "nothing");
    return NULL;
}

static const Column rule_columns[] = {
    {"RULE", "name"},
    {"SELECTOR", "selector"},
    {"CEILING", "ceiling"},
    {"ARTEFACTS", "artefacts"},
    {"PROFILES", "profiles"},
    {"MAX-BYTES", "max_bytes", CELL_BYTES, .optional = true},
    {"KEEP-LAST", "keep_last", CELL_NUMBER, .optional = true},
    {"CAPTURES", "usage.captures", CELL_NUMBER, .optional = true},
    {"HISTORY", "usage.profile_bytes", CELL_BYTES, .optional = true},
    {"FILES", "usage.artefacts", CELL_NUMBER, .optional = true},
    {"FILE-SIZE", "usage.artefact_bytes", CELL_BYTES, .optional = true},
    {0},
};

static const Table rule_table = {"rules", rule_columns};

static void print_fate(const char *what, const json_t *fate, bool kept)
{
    const json_t *at = json_object_get(fate, "expires_at");
    g_autofree char *time = table_format_cell(CELL_TIME, at, NULL);
    const char *verb = !*time ? "has no expiry" : kept ? "is kept until " : "expired at ";
    const char *why = json_get_text(fate, "why");
    text_print_line(stdout, "%s %s%s%s%s%s", what, verb, time, why ? " (" : "", why ?: "",
                    why ? ")." : ".");
}

static Error *explain(Invocation *invocation)
{
    g_autofree char *path = NULL;
    g_autoptr(json_t) report = NULL;
    TRY(command_path(invocation, "captures", "capture:", "/retention", &path));
    TRY(connection_call(invocation, "GET", path, NULL, &report));
    if (wants_json(invocation)) {
        print_json(report);
        return NULL;
    }
    g_autofree char *end = table_format_cell(CELL_TIME, json_object_get(report, "ended_at"), NULL);
    const json_t *artefact = json_object_get(report, "artefact");
    text_print_line(stdout, "Its age counts from %s.", end);
    print_fate("The artefact", artefact, json_get_flag(artefact, "kept"));
    print_fate("The profile", json_object_get(report, "profile"), true);
    size_t index;
    json_t *baseline;
    json_array_foreach (json_object_get(report, "baselines"), index, baseline) {
        g_autofree char *what =
            g_strconcat("The copy in the baseline ", json_get_text_or(baseline, "name", ""), NULL);
        print_fate(what, baseline, true);
    }
    puts("\nRules that apply:");
    table_print_text(stdout, &rule_table, report);
    return NULL;
}

static Error *pin(Invocation *invocation)
{
    g_autofree char *path = NULL;
    g_autoptr(json_t) answer = NULL;
    TRY(command_path(invocation, "captures", "capture:", "/pin", &path));
    TRY(connection_call(invocation, "PUT", path, NULL, &answer));
    command_confirm(invocation, answer, "The capture is pinned.");
    return NULL;
}

static Error *unpin(Invocation *invocation)
{
    g_autofree char *path = NULL;
    TRY(command_path(invocation, "captures", "capture:", "/pin", &path));
    return consent_call(invocation, (HttpRequest){"DELETE", path}, "The pin is removed");
}

static Error *remove_capture(Invocation *invocation)
{
    g_autofree char *path = NULL;
    TRY(command_path(invocation, "captures", "capture:", "", &path));
    return consent_call(invocation, (HttpRequest){"DELETE", path}, "The capture is removed");
}

static const OptionSpec rule_options[] = {
    {"artefacts", "D", "keep the files this long after a capture's end, or forever"},
    {"profiles", "D", "keep the profiles, and so the captures, this long"},
    {"max-bytes", "SIZE", "remove the rule's oldest artefacts beyond this size"},
    {"keep-last", "N", "keep the newest N of each service and kind, whatever their age"},
    {"ceiling", NULL, "make the limits a maximum that also beats pins, baselines and --ttl"},
    {0},
};

const Command retention_commands[] = {
    {"pin", "ID", 1, 1, "Keep a capture whatever the rules say, up to any ceiling", .run = pin},
    {"unpin", "ID", 1, 1, "Hand a capture back to the rules",
     .options = OPTION_GROUPS(consent_options), .run = unpin},
    {"rm", "ID", 1, 1, "Delete a capture", .options = OPTION_GROUPS(consent_options),
     .run = remove_capture},
    {"retention set", "NAME [SELECTOR]", 1, 2, "Create or replace a retention rule",
     .details = "Of the rules that match a capture, the longest keeps it. The rule 'default'\n"
                "takes no selector: it applies where no other matches, and fills in omitted\n"
                "limits.\n",
     .examples = "fleetprof retention set default --artefacts 3d --profiles 180d\n"
                 "fleetprof retention set orders service=orders --artefacts 30d --max-bytes 50G\n"
                 "fleetprof retention set gdpr 'namespace=~eu-.*' --profiles 30d --ceiling",
     .options = OPTION_GROUPS(rule_options, consent_options), .run = set_rule},
    {"retention list", "", 0, 0, "List the rules, and what each keeps", .table = &rule_table,
     .run = list_rules},
    {"retention rm", "NAME", 1, 1, "Remove a rule", .options = OPTION_GROUPS(consent_options),
     .run = remove_rule},
    {"retention run", "", 0, 0, "Erase now what has expired, and reclaim what is unused",
     .details =
         "The collector does so by itself. Only what has expired goes, so this never asks.\n",
     .options = OPTION_GROUPS(consent_options), .run = run_sweep},
    {"retention explain", "ID", 1, 1, "Say until when a capture is kept, and why", .run = explain},
    {0},
};
