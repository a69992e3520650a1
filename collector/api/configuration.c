/*
 * Routes for the whole configuration. Each entry goes through its own route, all within one
 * transaction. Retention rules are judged together, because expiry is final and a set of rules that
 * is only half changed must expire nothing.
 */
#include "collector/api/definition.h"
#include "collector/api/retention.h"
#include "collector/store/definitions.h"
#include "collector/store/retention.h"
#include "lib/spec/spec.h"

/* A preset comes before what may name it. */
static const char *const sections[] = {"presets", "schedules", "triggers", "retention", NULL};

static const OptionSpec prune_options[] = {
    {"prune", NULL, "remove what the given sections do not name"}, {0}};

typedef struct {
    const Request *request;
    Db *db; /* the transaction */
    json_t *changes, *warnings;
} Application;

static bool is_retention(const char *section)
{
    return g_str_equal(section, "retention");
}

static Error *export_configuration(Request *request)
{
    g_autoptr(Db) snapshot = NULL;
    TRY(db_begin(request->api->store->db, &snapshot));
    TRY(db_script(snapshot, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"));
    request->answer = json_object();
    for (const char *const *section = sections; *section; section++) {
        json_t *definitions = NULL;
        TRY(store_find_definitions(snapshot, *section, NULL, &definitions));
        json_object_set_new(request->answer, *section, definitions);
    }
    return NULL;
}

static Error *change_rule(const Request *request, Db *db)
{
    const char *text = NULL;
    g_autoptr(Selector) selector = NULL;
    g_autoptr(Ledger) ledger = NULL;
    RetentionRule rule;
    if (!request->body)
        return retention_drop_rule(db, request_name(request, 0));
    TRY(request_rule(request, &rule, &selector, &text));
    TRY(ledger_peek(request->api->store, &ledger));
    return retention_put_rule(db, ledger, &rule, text);
}

/* A NULL body removes the entry. */
static Error *call_route(const Application *self, Db *db, const char *section, const char *name,
                         json_t *body, json_t **ret)
{
    Store store = *self->request->api->store;
    Api api = *self->request->api;
    Request request = *self->request;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    store.db = db;
    api.store = &store;
    request.api = &api;
    request.names = names;
    request.body = body;
    request.answer = NULL;
    if (is_retention(section)) {
        g_ptr_array_add(names, g_strdup(name));
        return change_rule(&request, db);
    }
    const Route *route = NULL;
    g_autofree char *path = g_strjoin("/", API_ROOT, section, name, NULL);
    Error *error =
        route_find(body ? "PUT" : "DELETE", path, names, &route) ?: route->handle(&request);
    *ret = request.answer;
    return error;
}

static bool pauses_processes(const char *section, const json_t *definition)
{
    g_autoptr(Options) options = options_new();
    g_autoptr(CaptureSpec) spec = NULL;
    const char *kind = json_get_text(definition, "kind");
    if (!kind || g_str_equal(section, "presets"))
        return false;
    g_autoptr(json_t) providers = json_pack(
        "{sO*}", "provider", json_object_get(json_object_get(definition, "options"), "provider"));
    g_autoptr(Error) error = options_add_json(options, OPTION_GROUPS(spec_options), providers)
                                 ?: spec_parse(kind, options, &spec);
    return !error && spec_pauses(spec);
}

/* What changes nothing is rolled back, so that it is not audited, and no count or time restarts. */
static Error *apply_entry(const Application *self, const char *section, const char *name,
                          const json_t *entry, const json_t *before)
{
    g_autoptr(json_t) body = NULL, answer = NULL, found = NULL;
    g_autoptr(Db) step = NULL;
    if (entry)
        TRY(check_name("entry", name) ?: definition_to_body(entry, &body));
    TRY(db_begin(self->db, &step) ?: call_route(self, step, section, name, body, &answer));
    TRY(store_find_definitions(step, section, name, &found));
    const json_t *after = json_object_get(found, name),
                 *warnings = json_object_get(answer, "warnings");
    for (size_t i = 0; json_nth_text(warnings, i); i++)
        json_append_once(self->warnings, "%s.%s: %s", section, name, json_nth_text(warnings, i));
    if (json_equal(before, after))
        return NULL;
    const char *change = !before ? "created" : after ? "changed" : "removed";
    json_array_append_new(self->changes,
                          json_pack("{ss ss ss sb}", "section", section, "name", name, "change",
                                    change, "pauses", pauses_processes(section, after)));
    return db_commit(step);
}

/* Leaving out `dumps` must not lift the ceiling on process memory. */
static bool is_built_in(const char *section, const char *name)
{
    return is_retention(section) &&
           g_strv_contains((const char *[]){DEFAULT_RULE, "heaps", "dumps", NULL}, name);
}

static Error *apply_section(const Application *self, const char *section, json_t *entries)
{
    if (!json_is_object(entries) && !json_is_null(entries))
        return error_hint(error_new(ERROR_MISUSE, "%s must map names to their settings", section),
                          "'fleetprof config export' shows the form");
    g_autoptr(json_t) present = NULL;
    TRY(store_find_definitions(self->db, section, NULL, &present));
    const char *name;
    json_t *entry;
    json_object_foreach (present, name, entry)
        if (options_has(self->request->options, "prune") && !json_object_get(entries, name) &&
            !is_built_in(section, name))
            TRY(apply_entry(self, section, name, NULL, entry));
    json_object_foreach (entries, name, entry)
        TRY(error_wrap(apply_entry(self, section, name, entry, json_object_get(present, name)),
                       "%s.%.100s", section, name));
    return NULL;
}

static Error *apply_retention(const Application *self, Ledger *ledger, json_t *rules)
{
    size_t earlier = json_array_size(self->changes);
    if (rules)
        TRY(apply_section(self, "retention", rules));
    return json_array_size(self->changes) > earlier ? ledger_judge_all(ledger) : NULL;
}

static Error *check_pauses(const json_t *changes, Consent consent)
{
    for (size_t i = 0; i < json_array_size(changes) && !consent.dry_run && !consent.confirmed;
         i++) {
        const json_t *change = json_array_get(changes, i);
        if (json_get_flag(change, "pauses"))
            return error_hint(error_new(ERROR_CONFLICT, "%s.%s would pause processes",
                                        json_get_text(change, "section"),
                                        json_get_text(change, "name")),
                              "'dry-run' shows all that would change, and 'yes' goes ahead");
    }
    return NULL;
}

static Error *apply_configuration(Request *request)
{
    TRY(request_check_members(request, sections));
    g_autoptr(json_t) changes = json_array(), warnings = json_array();
    g_autoptr(Db) transaction = NULL;
    TRY(db_begin(request->api->store->db, &transaction));
    TRY(db_script(transaction, "SELECT pg_advisory_xact_lock(hashtext('fleetprof config'))"));
    Application self = {request, transaction, changes, warnings};
    for (const char *const *section = sections; !is_retention(*section); section++)
        if (json_object_get(request->body, *section))
            TRY(apply_section(&self, *section, json_object_get(request->body, *section)));

    g_autoptr(Ledger) ledger = NULL;
    Consent consent = request_consent(request);
    TRY(ledger_adopt(g_steal_pointer(&transaction), &ledger));
    TRY(apply_retention(&self, ledger, json_object_get(request->body, "retention")));
    TRY(check_pauses(changes, consent) ?: ledger_close(ledger, consent, &request->answer));
    dispatch_wake(request->api->dispatch);
    json_object_set(request->answer, "changes", changes);
    json_array_extend(json_object_get(request->answer, "warnings"), warnings);
    if (consent.dry_run || json_array_size(changes) == 0)
        return NULL;
    json_t *deletes = json_copy(json_object_get(request->answer, "deletes"));
    json_object_del(deletes, "groups");
    return request_audit(request, "config.apply", "config",
                         json_pack("{sO so sO*}", "changes", changes, "deletes", deletes,
                                   "retention", json_object_get(request->body, "retention")));
}

const Route configuration_routes[] = {
    {"GET", API_ROOT "/config", ROLE_ADMIN, export_configuration,
     "The presets, schedules, triggers and retention rules, as PUT takes them"},
    {"PUT", API_ROOT "/config", ROLE_ADMIN, apply_configuration,
     "Create, change and remove any of those, all or nothing",
     OPTION_GROUPS(consent_options, prune_options),
     "{presets?, schedules?, triggers?, retention?}, each mapping a name to the body of its own "
     "PUT"},
    {0},
};
