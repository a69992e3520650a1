#include "collector/control/targets.h"

#include "collector/store/fleet.h"
#include "lib/base/labels.h"
#include "lib/base/text.h"
#include "lib/spec/choice.h"

enum { MAX_NAMED = 8 };

static Error *list(Store *store, ProcessQuery query, int64_t limit, json_t **ret)
{
    g_autoptr(json_t) page = NULL;
    TRY(store_list_processes(store, &query, &(Page){.limit = limit}, &page));
    *ret = json_incref(json_object_get(page, "processes"));
    return NULL;
}

/* The first few values of a label, as "a, b, c". */
static char *some_values(const json_t *processes, const char *label)
{
    g_autoptr(json_t) values = json_array();
    for (size_t i = 0; i < json_array_size(processes) && json_array_size(values) <= MAX_NAMED;
         i++) {
        const char *value =
            json_get_text(json_object_get(json_array_get(processes, i), "labels"), label);
        if (value)
            json_append_once(values, "%s", value);
    }
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(values); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "",
                               i < MAX_NAMED ? json_nth_text(values, i) : "…");
    return g_string_free(text, false);
}

static bool reaches_native(const TargetQuery *query)
{
    return kind_reaches_native(query->kind, json_get_text(query->settings, "engine"));
}

static Error *explain_no_match(Store *store, const TargetQuery *query)
{
    const char *text = query->selector;
    g_autoptr(Selector) selector = NULL;
    TRY(selector_parse(text, &selector));
    g_autoptr(json_t) native = NULL;
    TRY(list(store, (ProcessQuery){selector, .native = true}, 1, &native));
    if (json_array_size(native) > 0)
        return error_hint(
            error_new(ERROR_NOT_FOUND, "no .NET process matches %s, only native ones", text),
            reaches_native(query)
                ? "name one by service, process or pid, as 'fleetprof ps --all' shows them, or add "
                  "runtime=\"\" to take them all"
                : "for those, capture cpu, wall or native with the kernel engine");

    g_autoptr(Selector) everything = selector_everything();
    g_autoptr(json_t) running = NULL;
    g_autoptr(json_t) any = NULL;
    TRY(list(store, (ProcessQuery){everything}, 1000, &running));
    TRY(list(store, (ProcessQuery){everything, .native = true}, 1, &any));
    Error *error = error_new(ERROR_NOT_FOUND, "no process matches %s", text);
    if (json_array_size(any) == 0)
        return error_hint(error, "no agent is online; see 'fleetprof hosts'");
    g_autofree char *services = some_values(running, "service");
    if (!*services)
        return error_hint(error, "no .NET process is running on any online host; 'fleetprof ps "
                                 "--all' lists native ones");
    return error_hint(error, "these services are running: %s; see 'fleetprof ps'", services);
}

/* At random, so that repeated jobs do not always burden the same hosts; capturable ones first. */
static json_t *pick(const json_t *processes, size_t count)
{
    size_t total = json_array_size(processes);
    g_autofree size_t *order = g_new(size_t, total);
    for (size_t i = 0; i < total; i++) {
        size_t other = g_random_int_range(0, (gint32)i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
    json_t *picked = json_array();
    for (int troubled = 0; troubled <= 1; troubled++) {
        for (size_t i = 0; i < total && json_array_size(picked) < count; i++) {
            json_t *process = json_array_get(processes, order[i]);
            if ((json_get_text(process, "problem") != NULL) == troubled)
                json_array_append(picked, process);
        }
    }
    return picked;
}

static Error *sort_out(const json_t *matches, const TargetQuery *query, json_t *online,
                       json_t *offline)
{
    const char *allowed_text = query->allowed;
    g_autoptr(Selector) allowed = NULL;
    TRY(selector_parse(allowed_text ?: "{}", &allowed));
    size_t index;
    json_t *process;
    json_array_foreach (matches, index, process) {
        if (!selector_matches(allowed, json_object_get(process, "labels")))
            return error_hint(
                error_new(ERROR_FORBIDDEN,
                          "this token may capture only %s, and the selector matches more",
                          allowed_text),
                "add that to the selector");
        /* The kernel engine can do without a runtime's diagnostics, so there the agent decides. */
        json_object_set(process, "error",
                        reaches_native(query) ? json_null() : json_object_get(process, "problem"));
        json_array_append(json_get_flag(process, "online") ? online : offline, process);
    }
    return NULL;
}

static json_t *keep_chosen(const json_t *matches, NativeChoice *choice)
{
    json_t *kept = json_array(), *process;
    size_t index;
    json_array_foreach (matches, index, process)
        if (json_get_flag(process, "dotnet"))
            native_choice_note_dotnet(choice, json_object_get(process, "labels"));
    json_array_foreach (matches, index, process)
        if (json_get_flag(process, "dotnet") ||
            native_choice_takes(choice, json_object_get(process, "labels")))
            json_array_append(kept, process);
    return kept;
}

Error *targets_match(Store *store, const TargetQuery *query, json_t *online, json_t *offline)
{
    g_autoptr(Selector) selector = NULL;
    TRY(selector_parse(query->selector, &selector));
    g_autoptr(json_t) matches = NULL;
    g_autoptr(NativeChoice) choice = reaches_native(query) ? native_choice_new(selector) : NULL;
    TRY(list(store, (ProcessQuery){selector, .native = choice, .offline = true}, MAX_TARGETS + 1,
             &matches));
    if (json_array_size(matches) > MAX_TARGETS)
        return error_new(ERROR_LIMIT, "more than %d processes match", MAX_TARGETS);
    g_autoptr(json_t) chosen = keep_chosen(matches, choice);
    return sort_out(chosen, query, online, offline);
}

Error *targets_find(Store *store, const TargetQuery *query, json_t *warnings, json_t **ret)
{
    g_autoptr(json_t) online = json_array();
    g_autoptr(json_t) offline = json_array();
    TRY(targets_match(store, query, online, offline));
    if (json_array_size(online) + json_array_size(offline) == 0)
        return explain_no_match(store, query);
    g_autofree char *absent = some_values(offline, "host");
    if (json_array_size(online) == 0)
        return error_hint(error_new(ERROR_NOT_FOUND,
                                    "%s matches only on hosts that are offline: %s",
                                    query->selector, absent),
                          "check their agents; see 'fleetprof hosts'");
    if (*absent)
        json_append_once(warnings, "left out hosts that had a match but are offline: %s", absent);

    size_t count = json_array_size(online);
    *ret = query->max_targets && (size_t)query->max_targets < count
               ? pick(online, query->max_targets)
               : json_incref(online);
    return NULL;
}

Error *targets_preview(Store *store, const TargetQuery *query, json_t *warnings)
{
    g_autoptr(json_t) targets = NULL;
    g_autoptr(Error) error = targets_find(store, query, warnings, &targets);
    if (!error || error->code != ERROR_NOT_FOUND)
        return g_steal_pointer(&error);
    json_append_once(warnings, "at present, %s", error->message);
    return NULL;
}

static Error *label_is_taken(const char *name)
{
    return error_new(ERROR_MISUSE, "the label %s comes from the target, and cannot be set", name);
}

Error *targets_check_labels(const json_t *extra)
{
    static const char *const fixed[] = {"host", "pid", "kind", "engine"};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        if (json_object_get(extra, fixed[i]))
            return label_is_taken(fixed[i]);
    if (json_object_get(extra, "schedule"))
        return error_new(ERROR_MISUSE,
                         "the label schedule is the schedule's name, and cannot be set");
    return extra ? labels_check(extra) : NULL;
}

Error *targets_label(const json_t *targets, const char *kind, const json_t *settings,
                     const json_t *extra, bool may_replace)
{
    for (size_t i = 0; i < json_array_size(targets); i++) {
        json_t *labels = json_object_get(json_array_get(targets, i), "labels");
        json_object_del(labels, "schedule"); /* or a host's own would enter that one's watch */
        labels_set(labels, "kind", kind);
        labels_set(labels, "engine", json_get_text(settings, "engine"));
        if (g_strcmp0(json_get_text(labels, "engine"), "auto") == 0)
            json_object_del(labels, "engine"); /* the agent chooses, and ingest learns it */
        const char *name;
        json_t *value;
        json_object_foreach ((json_t *)extra, name, value) {
            if (!may_replace && json_object_get(labels, name))
                return label_is_taken(name);
            json_object_set(labels, name, value);
        }
        TRY(labels_check(labels));
    }
    return NULL;
}
