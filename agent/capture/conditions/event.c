/* Any event, by its provider and its name or id, and perhaps by its fields. */
#include <string.h>

#include "agent/capture/conditions/watch.h"
#include "lib/base/units.h"
#include "lib/spec/runtime_events.h"

enum { SILENCE_S = 60 };

typedef struct {
    int64_t started_ns;
    bool is_known; /* the provider has written something, or the user has been told */
} Source;

static Error *start(Watch *watch, Needs *needs)
{
    const Condition *condition = watch->condition;
    ((Source *)watch->state)->is_known = catalogue_find(condition->provider) != NULL;
    if (strcmp(condition->provider, PROVIDER_RUNTIME) == 0)
        return needs_add_runtime_event(needs, condition->name);
    if (strcmp(condition->provider, PROVIDER_LOGGING) == 0)
        return needs_add_logs(needs, UINT64_MAX);
    return needs_add(needs, &(Provider){condition->provider, UINT64_MAX, LEVEL_VERBOSE});
}

static bool is_the_event(Watch *watch, EventType *type)
{
    const Condition *condition = watch->condition;
    if (strcmp(type->provider, condition->provider) != 0)
        return false;
    ((Source *)watch->state)->is_known = true;
    if (strcmp(condition->provider, PROVIDER_RUNTIME) == 0)
        return type->id == runtime_event_find(condition->name)->id;
    g_autofree char *id = g_strdup_printf("%u", type->id);
    return event_names_agree(type->name, condition->name) || strcmp(id, condition->name) == 0;
}

/* The fields read NAME=VALUE, between spaces. */
static void judge(Watch *watch, const LiveEvent *event)
{
    g_autoptr(json_t) fields = live_event_fields(event);
    g_autoptr(GString) text = g_string_new(NULL);
    const char *name;
    json_t *value;
    json_object_foreach (fields, name, value) {
        g_autofree char *spelled = json_is_string(value) ? NULL : json_to_text(value);
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", name,
                               spelled ?: json_string_value(value));
    }
    watch_fire_on_match(watch, NULL, text->str, (Sighting){event->at_ns});
}

/* The runtime accepts any provider, so a misspelt one shows only as silence. */
static void notice_silence(Watch *watch, int64_t now_ns)
{
    Source *source = watch->state;
    source->started_ns = source->started_ns ?: now_ns;
    if (source->is_known || now_ns - source->started_ns < SILENCE_S * NS_PER_S)
        return;
    source->is_known = true;
    watch_warn(watch, "%s wrote no event in %ds; if it should have, check its spelling and case",
               watch->condition->provider, SILENCE_S);
}

const Watcher event_watcher = {sizeof(Source), start, notice_silence, is_the_event, judge};
