/* Routes for standing triggers. */

#include "collector/store/triggers.h"
#include "collector/api/jobs.h"
#include "collector/control/targets.h"
#include "collector/policy/webhook.h"
#include "collector/store/firings.h"
#include "collector/store/rules.h"
#include "lib/base/clock.h"
#include "lib/base/labels.h"
#include "lib/base/units.h"
#include "lib/spec/standing.h"
#include "lib/wire/envelope.h"

static void word_window(json_t *trigger)
{
    int64_t window_ms = json_get_integer(trigger, "fleet_window_ms");
    g_autofree char *window = window_ms ? duration_format(window_ms * NS_PER_MS) : NULL;
    json_object_set_new(trigger, "fleet_window", json_text(window));
    json_object_del(trigger, "fleet_window_ms");
}

/* Even an admin gets a webhook whole only by asking for that one trigger. */
static Error *list_triggers(Request *request)
{
    Page page;
    TRY(request_page(request, &page));
    TRY(store_list_triggers(request->api->store, &page, &request->answer));
    size_t index;
    json_t *trigger;
    json_array_foreach (json_object_get(request->answer, "triggers"), index, trigger) {
        word_window(trigger);
        webhook_redact(trigger);
    }
    return NULL;
}

static Error *show_trigger(Request *request)
{
    json_t *firings = NULL, *firing;
    TRY(store_get_trigger(request->api->store, request_name(request, 0), &request->answer));
    TRY(store_list_firings(request->api->store, request_name(request, 0), &firings));
    json_object_set_new(request->answer, "firings", firings);
    word_window(request->answer);
    if (request->principal->role == ROLE_ADMIN)
        return NULL;
    webhook_redact(request->answer);
    size_t index;
    json_array_foreach (firings, index, firing) { /* these are event payloads */
        json_object_set_new(firing, "message", json_null());
        json_object_set_new(firing, "path", json_null());
    }
    return NULL;
}

static Error *read_labels(const Request *request, const char *kind, json_t *trigger)
{
    json_t *given = json_object_get(request->body, "labels");
    TRY(targets_check_labels(given));
    if (json_object_get(given, "trigger"))
        return error_new(ERROR_MISUSE,
                         "the label trigger is the trigger's name, and cannot be set");
    json_t *labels = json_copy(given) ?: json_object();
    labels_set(labels, "trigger", request_name(request, 0));
    labels_set(labels, "kind", kind);
    json_object_set_new(trigger, "labels", labels);
    return labels_check(labels);
}

static Error *read_capture(const Request *request, json_t *trigger)
{
    g_autoptr(Options) options = options_new();
    g_autoptr(CaptureSpec) spec = NULL;
    const char *kind = NULL, *selector = NULL;
    TRY(request_kind(request, options, &kind));
    if (!json_object_get(json_object_get(request->body, "options"), "duration"))
        json_object_del(options->values, "duration"); /* a preset's */
    TRY(request_text(request, "selector", true, &selector));
    const json_t *count = json_object_get(request->body, "count");
    g_autoptr(json_t) own = json_pack("{sO* sO*}", "when", json_object_get(request->body, "when"),
                                      "count", json_is_null(count) ? NULL : count);
    TRY(options_add_json(options, OPTION_GROUPS(standing_options, spec_options), own));
    TRY(standing_spec_parse(kind, options, &spec));

    json_t *conditions = json_array();
    for (char **text = spec->trigger.stop_on; *text; text++)
        json_array_append_new(conditions, json_text(*text));
    json_object_update_new(trigger,
                           json_pack("{ss ss so so si}", "kind", kind, "selector", selector,
                                     "settings", standing_settings(spec), "conditions", conditions,
                                     "count", (int)spec->trigger.count));
    return read_labels(request, kind, trigger);
}

static Error *read_limits(const Request *request, json_t *trigger)
{
    const char *webhook = NULL;
    StandingLimits limits;
    TRY(request_text(request, "webhook", false, &webhook));
    if (webhook)
        TRY(webhook_check(webhook));
    TRY(standing_limits_parse(request->body, &limits));
    int64_t now_us = clock_now_us();
    g_autofree char *now = time_format(now_us);
    int64_t expires_us =
        limits.expires_ms ? now_us + limits.expires_ms * 1000 : limits.expires_at_us;
    g_autofree char *expires = expires_us ? time_format(expires_us) : NULL;
    json_object_update_new(trigger, json_pack("{ss ss? ss?}", "set_at", now, "expires_at", expires,
                                              "webhook", webhook));
    if (limits.fleet_limit)
        json_object_update_new(trigger,
                               json_pack("{sI sI}", "fleet_limit", (json_int_t)limits.fleet_limit,
                                         "fleet_window_ms", (json_int_t)limits.fleet_window_ms));
    return NULL;
}

static Error *check_reach(Store *store, const json_t *trigger, json_t *warnings)
{
    TargetQuery query = {json_get_text(trigger, "selector"), .kind = json_get_text(trigger, "kind"),
                         .settings = json_object_get(trigger, "settings")};
    TRY(targets_preview(store, &query, warnings));
    return store_warn_of_old_agents(store, ABILITY_TRIGGERS, "arm triggers", warnings);
}

static Error *set_trigger(Request *request)
{
    const char *name = request_name(request, 0);
    TRY(check_name("trigger", name));
    TRY(request_check_members(
        request, (const char *[]){"kind", "selector", "when", "options", "count", "labels",
                                  "fleet_limit", "fleet_window", "expires", "webhook", NULL}));
    g_autoptr(json_t) warnings = json_array();
    g_autoptr(json_t) trigger =
        json_pack("{ss ss so}", "name", name, "set_by", request->principal->name, "collector_url",
                  json_text(request->base_url));
    TRY(read_capture(request, trigger));
    TRY(read_limits(request, trigger));
    TRY(check_reach(request->api->store, trigger, warnings));
    g_autoptr(json_t) armed = json_pack("{sO}", "stop-on", json_object_get(trigger, "conditions"));
    settings_warn_of_cost(armed, warnings);
    bool counts_anew = false;
    TRY(store_set_trigger(request->api->store, trigger, &counts_anew));
    dispatch_wake(request->api->dispatch);

    json_t *details = json_copy(request->body);
    if (json_get_text(details, "webhook"))
        webhook_redact(details);
    TRY(request_audit(request, "trigger.set", name, details));
    TRY(show_trigger(request));
    webhook_redact(request->answer);
    if (!counts_anew && json_get_integer(request->answer, "fired") > 0)
        json_append_once(warnings,
                         "it has fired before, and its counts go on; to begin them again, run "
                         "'fleetprof trigger rm %s' first",
                         name);
    if (g_strcmp0(json_get_text(request->answer, "state"), "expired") == 0)
        json_append_once(warnings, "it has expired already");
    json_object_set(request->answer, "warnings", warnings);
    return NULL;
}

static Error *remove_trigger(Request *request)
{
    const char *name = request_name(request, 0);
    TRY(store_remove_trigger(request->api->store, name));
    dispatch_wake(request->api->dispatch);
    request->answer = json_pack("{ss}", "removed", name);
    return request_audit(request, "trigger.rm", name, NULL);
}

const Route trigger_routes[] = {
    {"GET", API_ROOT "/triggers", READERS, list_triggers,
     "List triggers, each with the processes that it matches", OPTION_GROUPS(page_options)},
    {"GET", API_ROOT "/triggers/{name}", READERS, show_trigger,
     "A trigger, with its processes and its latest firings"},
    {"PUT", API_ROOT "/triggers/{name}", ROLE_ADMIN, set_trigger, "Create or replace a trigger",
     .body = "{kind, selector, when[], options?, count?, labels?, fleet_limit?, fleet_window?, "
             "expires?, webhook?}"},
    {"DELETE", API_ROOT "/triggers/{name}", ROLE_ADMIN, remove_trigger,
     "Disarm and remove a trigger; its captures stay"},
    {0},
};
