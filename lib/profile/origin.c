#include "lib/profile/origin.h"

#include <string.h>

#include "lib/base/units.h"

enum { MAX_TRIGGER_TEXT_BYTES = 1024 };

void origin_init(Origin *origin)
{
    *origin = (Origin){
        .quality.complete = true,
        .labels = json_object(),
        .settings = json_object(),
        .providers = json_object(),
        .processes = json_array(),
        .directories = json_object(),
        .warnings = json_array(),
        .figures = json_object(),
        .answer = json_object(),
        .trigger = json_object(),
    };
}

void origin_clear(Origin *origin)
{
    g_free(origin->format);
    g_free(origin->kind);
    json_decref(origin->labels);
    json_decref(origin->settings);
    json_decref(origin->providers);
    json_decref(origin->processes);
    json_decref(origin->directories);
    json_decref(origin->warnings);
    json_decref(origin->figures);
    json_decref(origin->answer);
    json_decref(origin->trigger);
}

static json_t *text_within_limit(const char *text)
{
    g_autofree char *start = g_strndup(text, MAX_TRIGGER_TEXT_BYTES);
    return json_text(start);
}

static json_t *pick_members(const json_t *trigger, const char *const *names)
{
    json_t *picked = json_object();
    for (; *names; names++) {
        json_t *value = json_object_get(trigger, *names);
        if (json_is_string(value))
            json_object_set_new(picked, *names, text_within_limit(json_string_value(value)));
        else if (json_is_number(value))
            json_object_set(picked, *names, value);
    }
    return picked;
}

#define PUBLIC_TRIGGER_MEMBERS "condition", "at", "offset_ms", "value", "unit"

void origin_set_trigger(Origin *origin, const json_t *trigger)
{
    if (!json_get_text(trigger, "condition"))
        return;
    json_decref(origin->trigger);
    origin->trigger =
        pick_members(trigger, (const char *[]){PUBLIC_TRIGGER_MEMBERS, "message", "path", NULL});
}

void origin_date_trigger(Origin *origin)
{
    int64_t at_us = time_from_rfc3339(json_get_text(origin->trigger, "at"));
    if (at_us && origin->started_at_us && !json_object_get(origin->trigger, "offset_ms"))
        json_object_set_new(origin->trigger, "offset_ms",
                            json_integer(MIN(at_us / 1000 - origin->started_at_us / 1000, 0)));
}

json_t *trigger_without_payload(const json_t *trigger)
{
    return pick_members(trigger, (const char *[]){PUBLIC_TRIGGER_MEMBERS, NULL});
}

void quality_add(Quality *sum, const Quality *quality)
{
    sum->samples += quality->samples;
    sum->events += quality->events;
    sum->lost_events += quality->lost_events;
    sum->cut_stacks += quality->cut_stacks;
    sum->frames += quality->frames;
    sum->unnamed_frames += quality->unnamed_frames;
    sum->sampled_cpu_ns += quality->sampled_cpu_ns;
    sum->kernel_cpu_ns += quality->kernel_cpu_ns;
    sum->pause_ms = MAX(sum->pause_ms, quality->pause_ms);
}

json_t *quality_to_json(const Quality *quality)
{
    json_t *object = json_object();
    json_object_set_new(object, "complete", json_boolean(quality->complete));
    json_object_set_new(object, "samples", json_amount(quality->samples));
    json_object_set_new(object, "events", json_amount(quality->events));
    json_object_set_new(object, "lost_events", json_amount(quality->lost_events));
    json_object_set_new(object, "cut_stacks", json_amount(quality->cut_stacks));
    json_object_set_new(object, "frames", json_amount(quality->frames));
    json_object_set_new(object, "unnamed_frames", json_amount(quality->unnamed_frames));
    json_object_set_new(object, "sampled_cpu_ns", json_amount(quality->sampled_cpu_ns));
    json_object_set_new(object, "kernel_cpu_ns", json_amount(quality->kernel_cpu_ns));
    if (quality->pause_ms)
        json_object_set_new(object, "pause_ms", json_integer(quality->pause_ms));
    return object;
}

static Quality quality_from_json(const json_t *object)
{
    return (Quality){
        .complete = json_get_flag(object, "complete"),
        .samples = json_get_number(object, "samples"),
        .events = json_get_integer(object, "events"),
        .lost_events = json_get_integer(object, "lost_events"),
        .cut_stacks = json_get_number(object, "cut_stacks"),
        .frames = json_get_number(object, "frames"),
        .unnamed_frames = json_get_number(object, "unnamed_frames"),
        .sampled_cpu_ns = json_get_number(object, "sampled_cpu_ns"),
        .kernel_cpu_ns = json_get_number(object, "kernel_cpu_ns"),
        .pause_ms = json_get_integer(object, "pause_ms"),
    };
}

json_t *origin_to_json(const Origin *origin)
{
    json_t *object = json_object();
    json_object_set_new(object, "format", json_text(origin->format));
    json_object_set_new(object, "kind", json_text(origin->kind));
    json_object_set_new(object, "started_at_us", json_integer(origin->started_at_us));
    json_object_set_new(object, "duration_ns", json_integer(origin->duration_ns));
    json_object_set_new(object, "quality", quality_to_json(&origin->quality));
    if (origin->merged)
        json_object_set_new(object, "merged", json_integer(origin->merged));
    json_object_set(object, "labels", origin->labels);
    json_object_set(object, "settings", origin->settings);
    json_object_set(object, "providers", origin->providers);
    json_object_set(object, "processes", origin->processes);
    json_object_set(object, "directories", origin->directories);
    json_object_set(object, "warnings", origin->warnings);
    if (json_object_size(origin->figures) > 0)
        json_object_set(object, "figures", origin->figures);
    if (json_object_size(origin->answer) > 0)
        json_object_set(object, "answer", origin->answer);
    if (json_object_size(origin->trigger) > 0)
        json_object_set(object, "trigger", origin->trigger);
    return object;
}

static void share_member(json_t **to, const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    if (!member || json_typeof(member) != json_typeof(*to))
        return;
    json_decref(*to);
    *to = json_incref((json_t *)member);
}

void origin_share_json(Origin *origin, const json_t *object)
{
    origin->format = g_strdup(json_get_text(object, "format"));
    origin->kind = g_strdup(json_get_text(object, "kind"));
    origin->started_at_us = json_get_integer(object, "started_at_us");
    origin->duration_ns = json_get_integer(object, "duration_ns");
    origin->merged = CLAMP(json_get_integer(object, "merged"), 0, MAX_MERGED);
    origin->quality = quality_from_json(json_object_get(object, "quality"));
    share_member(&origin->labels, object, "labels");
    share_member(&origin->settings, object, "settings");
    share_member(&origin->providers, object, "providers");
    share_member(&origin->processes, object, "processes");
    share_member(&origin->directories, object, "directories");
    share_member(&origin->warnings, object, "warnings");
    share_member(&origin->figures, object, "figures");
    origin_set_trigger(origin, json_object_get(object, "trigger"));
    json_object_update(origin->answer, json_object_get(object, "answer"));
}

void origin_from_json(Origin *origin, const json_t *object)
{
    g_autoptr(json_t) copy = json_object();
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)object, key, member)
        json_object_set_new(
            copy, key, strcmp(key, "answer") == 0 ? json_incref(member) : json_deep_copy(member));
    origin_clear(origin);
    origin_init(origin);
    origin_share_json(origin, copy);
}

void origin_copy(Origin *to, const Origin *from)
{
    g_autoptr(json_t) object = origin_to_json(from);
    origin_from_json(to, object);
}
