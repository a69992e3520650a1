/* Routes for retention rules and the sweep. */
#include "collector/api/retention.h"

#include "collector/policy/retention.h"
#include "collector/store/erasure.h"
#include "collector/store/retention.h"

static Error *read_positive(const Request *request, const char *member, int64_t max, int64_t *ret)
{
    int64_t value = -1;
    TRY(request_count(request, member, max, &value));
    if (value == 0)
        return error_hint(error_new(ERROR_MISUSE, "'%s' cannot be 0", member),
                          "leave it out for no such limit");
    *ret = MAX(value, 0);
    return NULL;
}

static Error *audit(const Request *request, const char *action)
{
    g_autofree char *subject = g_strconcat("rule:", request_name(request, 0), NULL);
    return request_audit_change(request, action, subject);
}

Error *request_rule(const Request *request, RetentionRule *ret, Selector **ret_selector,
                    const char **ret_selector_text)
{
    RetentionRule rule = {request_name(request, 0)};
    const char *text = NULL;
    TRY(check_name("rule", rule.name));
    TRY(request_check_members(request,
                              (const char *[]){"selector", "artefacts", "profiles", "max_bytes",
                                               "keep_last", "ceiling", NULL}));
    TRY(request_lifetime(request, "artefacts", &rule.limits.artefacts_ms));
    TRY(request_lifetime(request, "profiles", &rule.limits.profiles_ms));
    TRY(read_positive(request, "max_bytes", INT64_MAX, &rule.limits.max_bytes));
    TRY(read_positive(request, "keep_last", MAX_KEEP_LAST, &rule.limits.keep_last));
    const json_t *ceiling = json_object_get(request->body, "ceiling");
    if (ceiling && !json_is_boolean(ceiling))
        return error_new(ERROR_MISUSE, "'ceiling' must be true or false");
    rule.ceiling = json_is_true(ceiling);

    g_autoptr(Selector) selector = NULL;
    TRY(request_text(request, "selector", false, &text));
    if (text)
        TRY(selector_parse(text, &selector));
    rule.selector = selector;
    TRY(retention_check_rule(&rule));
    *ret = rule;
    *ret_selector = g_steal_pointer(&selector);
    *ret_selector_text = text;
    return NULL;
}

static Error *set_rule(Request *request)
{
    RetentionRule rule;
    g_autoptr(Selector) selector = NULL;
    const char *text = NULL;
    TRY(request_rule(request, &rule, &selector, &text));
    TRY(store_set_rule(request->api->store, &rule, text, request_consent(request),
                       &request->answer));
    return audit(request, "retention.set");
}

static Error *remove_rule(Request *request)
{
    return store_remove_rule(request->api->store, request_name(request, 0),
                             request_consent(request), &request->answer)
               ?: audit(request, "retention.rm");
}

static Error *list_rules(Request *request)
{
    return store_list_rules(request->api->store, &request->answer);
}

static Error *sweep(Request *request)
{
    Store *store = request->api->store;
    bool dry_run = request_consent(request).dry_run;
    TRY(dry_run ? store_count_expired(store, &request->answer)
                : retention_run(store, request->principal->name, &request->answer));
    json_object_set_new(request->answer, "dry_run", json_boolean(dry_run));
    return NULL;
}

const Route retention_routes[] = {
    {"GET", API_ROOT "/retention/rules", READERS, list_rules,
     "List the retention rules, with what each keeps"},
    {"PUT", API_ROOT "/retention/rules/{name}", ROLE_ADMIN, set_rule, "Create or replace a rule",
     OPTION_GROUPS(consent_options),
     "{selector?, artefacts?, profiles?, max_bytes?, keep_last?, ceiling?}"},
    {"DELETE", API_ROOT "/retention/rules/{name}", ROLE_ADMIN, remove_rule, "Remove a rule",
     OPTION_GROUPS(consent_options)},
    {"POST", API_ROOT "/retention/sweeps", ROLE_ADMIN, sweep,
     "Erase now what has expired, and reclaim what is unused", OPTION_GROUPS(consent_options)},
    {0},
};
