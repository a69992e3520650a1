#include "cli/pausing.h"

#include "cli/consent.h"
#include "lib/base/text.h"
#include "lib/spec/pause.h"

const OptionSpec pausing_options[] = {
    {"yes", NULL, "do not ask before pausing several processes for a heap or dump", 'y'},
    {0},
};

static const Column plan_columns[] = {
    {"HOST", "host"},
    {"PID", "pid"},
    {"SERVICE", "labels.service"},
    {NULL, "state"},
    {"EST. PAUSE", "estimate.pause_ms", CELL_MILLISECONDS},
    {"EST. SIZE", "estimate.bytes", CELL_BYTES},
    {"EST. FILE", "estimate.stored_bytes", CELL_BYTES},
    {"WOULD BE REFUSED", "error", .optional = true},
    {0},
};

static const Table plan_table = {"captures", plan_columns};

void pausing_print_plan(const Invocation *invocation, const json_t *plan)
{
    print_warnings(plan);
    if (wants_json(invocation))
        print_json(plan);
    else
        (wants_csv(invocation) ? table_print_csv : table_print_text)(stdout, &plan_table, plan);
}

static bool may_need_consent(const Invocation *invocation, const json_t *job)
{
    return !options_has(invocation->options, "yes") &&
           settings_pause_target(json_get_text(job, "kind"), json_object_get(job, "options"));
}

/* Gives no plan when nothing matches: a rule may do so later, and a capture says so itself. */
static Error *fetch_plan(const Invocation *invocation, const json_t *job, json_t **ret)
{
    json_t *question = json_copy((json_t *)job);
    json_object_set_new(question, "dry_run", json_true());
    g_autoptr(Error) error = connection_call(invocation, "POST", "/jobs", question, ret);
    return error && error->code != ERROR_NOT_FOUND ? g_steal_pointer(&error) : NULL;
}

Error *pausing_confirm_standing(const Invocation *invocation, const json_t *job)
{
    if (!may_need_consent(invocation, job))
        return NULL;
    g_autoptr(json_t) plan = NULL;
    TRY(fetch_plan(invocation, job, &plan));
    size_t count = json_array_size(json_object_get(plan, "captures"));
    text_print_line(stderr,
                    "This would pause each process that it fires on: %zu now, and any that "
                    "matches later.",
                    count);
    if (count > 0)
        table_print_text(stderr, &plan_table, plan);
    return consent_ask(invocation);
}

Error *pausing_confirm(const Invocation *invocation, const json_t *job, const char *outlook)
{
    if (!may_need_consent(invocation, job))
        return NULL;
    g_autoptr(json_t) plan = NULL;
    TRY(fetch_plan(invocation, job, &plan));
    size_t count = json_array_size(json_object_get(plan, "captures"));
    if (count < 2)
        return NULL;

    int parallel = (int)json_get_integer(job, "parallel");
    g_autofree char *pace = parallel ? g_strdup_printf("up to %d at a time", parallel)
                                     : g_strdup("one of a service at a time");
    text_print_line(stderr, "This would pause %zu processes%s, %s:", count, outlook, pace);
    table_print_text(stderr, &plan_table, plan);
    return consent_ask(invocation);
}

void pausing_explain_dumps(const json_t *job)
{
    const char *id = NULL, *graph = NULL;
    size_t index;
    json_t *target;
    json_array_foreach (json_object_get(job, "captures"), index, target) {
        if (g_strcmp0(json_get_text(json_object_get(target, "labels"), "kind"), "heap") == 0)
            graph = graph ?: json_get_text(target, "id");
        else
            id = id ?: json_get_text(target, "id");
    }
    if (graph)
        print_note("Each heap graph is a capture of its own, and stays: fleetprof heap capture:%s",
                   graph);
    if (!id)
        return;
    print_note("A dump holds the process's secrets, and is soon erased. To open one:");
    print_note("  fleetprof get %s --unpack -o app.dmp && fleetprof info app.dmp", id);
}
