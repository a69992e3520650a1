#include "lib/spec/trigger.h"

#include <string.h>

#include "lib/base/units.h"
#include "lib/spec/condition.h"
#include "lib/spec/spec.h"

enum { DEFAULT_SUSTAINED_S = 3, DEFAULT_AFTER_S = 5, PAUSE_COOLDOWN_S = 60 };
enum { MAX_DAYS = 30 };

/* Only a ring can hold anything of a process that has ended. */
static Error *refuse_exits(const Conditions *conditions, bool pauses)
{
    for (const Condition *row = conditions->rows; row < conditions->rows + conditions->count; row++)
        if (row->kind == CONDITION_EXIT || row->kind == CONDITION_CRASH)
            return error_hint(error_new(ERROR_MISUSE, "after '%s' there is no process left to %s",
                                        row->text, pauses ? "pause" : "record"),
                              "a trace kind with --stop-on keeps its last seconds");
    return NULL;
}

static Error *parse_conditions(const Options *options, const char *name, bool pauses, char ***list)
{
    size_t count = options_count(options, name);
    if (count == 0)
        return NULL;
    *list = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++)
        (*list)[i] = g_strdup(options_nth(options, name, i));
    g_autoptr(Conditions) conditions = NULL;
    TRY(conditions_parse(*list, &conditions));
    for (size_t i = 0; i < count; i++)
        g_strstrip((*list)[i]);
    return pauses || strcmp(name, "start-on") == 0 ? refuse_exits(conditions, pauses) : NULL;
}

static Error *parse_time(const Options *options, const char *name, int default_s, int64_t *ret_ms)
{
    int64_t ns = default_s * NS_PER_S;
    TRY(options_duration(options, name, &ns));
    if (ns > NS_PER_DAY * MAX_DAYS)
        return error_new(ERROR_MISUSE, "--%s must be at most %dd, not '%s'", name, MAX_DAYS,
                         options_text(options, name));
    *ret_ms = ns / NS_PER_MS;
    return NULL;
}

static Error *refuse_stray_options(const Options *options)
{
    g_auto(GStrv) names = g_strsplit(TRIGGER_OPTIONS, " ", 0);
    for (char **name = names; *name; name++)
        if (options_has(options, *name))
            return error_new(ERROR_MISUSE, "--%s needs a condition: --stop-on or --start-on",
                             *name);
    return NULL;
}

Error *trigger_spec_parse(const Options *options, bool pauses, TriggerSpec *trigger)
{
    *trigger = (TriggerSpec){0};
    TRY(parse_conditions(options, "start-on", pauses, &trigger->start_on));
    TRY(parse_conditions(options, "stop-on", pauses, &trigger->stop_on));
    if (!trigger_is_set(trigger))
        return refuse_stray_options(options);
    int64_t count = 1;
    TRY(options_integer(options, "count", 1, MAX_SNAPSHOTS, &count));
    trigger->count = count;
    TRY(parse_time(options, "sustained", DEFAULT_SUSTAINED_S, &trigger->sustained_ms));
    TRY(parse_time(options, "after", pauses ? 0 : DEFAULT_AFTER_S, &trigger->after_ms));
    return parse_time(options, "cooldown", pauses ? PAUSE_COOLDOWN_S : 0, &trigger->cooldown_ms);
}

void trigger_spec_clear(TriggerSpec *trigger)
{
    g_clear_pointer(&trigger->start_on, g_strfreev);
    g_clear_pointer(&trigger->stop_on, g_strfreev);
}

static void put_conditions(json_t *settings, const char *name, char *const *list)
{
    if (!list)
        return;
    g_autoptr(json_t) texts = json_array();
    for (; *list; list++)
        json_array_append_new(texts, json_text(*list));
    json_object_set(settings, name, json_array_size(texts) > 1 ? texts : json_array_get(texts, 0));
}

static void put_time(json_t *settings, const char *name, int64_t ms)
{
    g_autofree char *text = duration_format(ms * NS_PER_MS);
    json_object_set_new(settings, name, json_text(text));
}

void trigger_spec_settings(const TriggerSpec *trigger, json_t *settings)
{
    if (!trigger_is_set(trigger))
        return;
    put_conditions(settings, "start-on", trigger->start_on);
    put_conditions(settings, "stop-on", trigger->stop_on);
    put_time(settings, "sustained", trigger->sustained_ms);
    put_time(settings, "after", trigger->after_ms);
    put_time(settings, "cooldown", trigger->cooldown_ms);
    json_object_set_new(settings, "count", json_sprintf("%u", trigger->count));
}

bool settings_have_conditions(const json_t *settings)
{
    return json_object_get(settings, "start-on") || json_object_get(settings, "stop-on");
}

static bool reads_logs(const json_t *list)
{
    for (size_t i = 0; json_nth_text(list, i); i++) {
        g_autoptr(Conditions) parsed = NULL;
        g_autoptr(Error) error =
            conditions_parse((char *[]){(char *)json_nth_text(list, i), NULL}, &parsed);
        if (!error && parsed->rows[0].kind == CONDITION_LOG)
            return true;
    }
    return false;
}

void settings_warn_of_cost(const json_t *settings, json_t *warnings)
{
    if (reads_logs(json_object_get(settings, "start-on")) ||
        reads_logs(json_object_get(settings, "stop-on")))
        json_append_once(warnings,
                         "a log condition makes a .NET process trace each ILogger message; where "
                         "every request logs, that can cost a quarter of its throughput");
}

static void append_conditions(GString *text, const json_t *list)
{
    for (size_t i = 0; json_nth_text(list, i); i++) {
        const char *link = text->len ? ", and then " : "";
        g_string_append_printf(text, "%s%s", i ? " or " : link, json_nth_text(list, i));
    }
}

char *settings_word_conditions(const json_t *settings)
{
    GString *text = g_string_new(NULL);
    append_conditions(text, json_object_get(settings, "start-on"));
    append_conditions(text, json_object_get(settings, "stop-on"));
    return g_string_free(text, text->len == 0);
}

static char *word_value(const json_t *trigger)
{
    if (!json_is_number(json_object_get(trigger, "value")))
        return NULL;
    double value = json_get_number(trigger, "value");
    const char *unit = json_get_text_or(trigger, "unit", "");
    if (strcmp(unit, "bytes") == 0 && value >= 0 && value < 0x1p63)
        return size_format((uint64_t)value);
    return g_strdup_printf("%.6g%s%s", value, g_ascii_isalpha(*unit) ? " " : "", unit);
}

char *trigger_word_cause(const json_t *trigger)
{
    const char *condition = json_get_text(trigger, "condition");
    if (!condition)
        return NULL;
    /* A message has the value in it, but not everyone may read it. */
    g_autofree char *detail = g_strdup(json_get_text(trigger, "message")) ?: word_value(trigger);
    const char *path = json_get_text(trigger, "path");
    if (path && detail && !strstr(detail, path))
        return g_strdup_printf("%s (%s: %s)", condition, path, detail);
    return detail || path ? g_strdup_printf("%s (%s)", condition, detail ?: path)
                          : g_strdup(condition);
}
